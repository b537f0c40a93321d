"""A corpus reader that cuts long documents and keeps their gold. spacy.Corpus.v1 would lose it."""

from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from spacy.attrs import LENGTH, SPACY
from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Corpus, Example
from spacy.training.corpus import walk_corpus

from .._compat import quick_msgpack
from ..data.fingerprints import FINGERPRINT_KEY, doc_fingerprint
from ..data.fragments import read_fragments
from ..errors import NestedNERError

_SENTENCE_ENDS = frozenset(".!?。！？।؟")


def create_corpus_v1(
    path: Path | None, max_length: int = 0, limit: int = 0, annotators: Sequence[str] = ()
) -> "PieceCorpus":
    return PieceCorpus(path, max_length, limit, list(annotators))


class PieceCorpus:
    """Reads .spacy files once, and keeps the Examples.

    max_length: cut longer Docs into pieces of at most this many tokens, between mentions.
    limit: read only the first so many Docs.
    annotators: frozen components, such as a tagger, whose predictions the model reads. They run
        once here, which is far cheaper than `annotating_components` in every epoch.
    """

    def __init__(
        self, path: Path | None, max_length: int, limit: int, annotators: list[str]
    ) -> None:
        self._path, self._limit = path, limit
        self._max_length, self._annotators = max_length, annotators
        self._nlp: Language | None = None
        self._examples: list[Example] = []

    def __call__(self, nlp: Language) -> Iterator[Example]:
        if nlp is not self._nlp:
            self._examples, self._nlp = self._read(nlp), nlp
        return iter(self._examples)

    def _read(self, nlp: Language) -> list[Example]:
        if self._path is None:
            raise NestedNERError("The corpus has no path. Pass --paths.train and --paths.dev.")
        files: Any = walk_corpus(self._path, ".spacy")
        docs = Corpus(self._path, limit=self._limit).read_docbin(nlp.vocab, files)
        stretches = _unannotated_keys(nlp)
        with quick_msgpack():
            pieces = [piece for doc in docs for piece in cut_doc(doc, self._max_length, stretches)]
        inputs = [_input_for(piece, nlp) for piece in pieces]
        for name in self._annotators:
            inputs = list(nlp.get_pipe(name).pipe(inputs))  # type: ignore[attr-defined]
        return [Example(*pair) for pair in zip(inputs, pieces, strict=True)]


def _unannotated_keys(nlp: Language) -> set[str]:
    settings = (nlp.get_pipe_config(name) for name in nlp.component_names)
    return {key for each in settings if (key := each.get("unannotated_spans_key"))}


def _input_for(gold: Doc, nlp: Language) -> Doc:
    if gold.has_unknown_spaces:  # there is no raw text to tokenise
        words, spaces = [token.text for token in gold], [bool(t.whitespace_) for t in gold]
        return Doc(nlp.vocab, words=words, spaces=spaces)
    return nlp.make_doc(gold.text)


def cut_doc(doc: Doc, max_length: int, stretches: Container[str] = ()) -> Iterator[Doc]:
    """Pieces that together hold all the Doc's text and spans. Only the groups named in
    `stretches` have spans that may be cut, as those are no mentions.
    """
    fingerprint = doc.user_data[FINGERPRINT_KEY] = doc_fingerprint(doc)
    if not max_length or len(doc) <= max_length:
        yield doc
        return
    columns: Any = [LENGTH, SPACY, *DocBin().attrs]
    table = doc.to_array(columns)
    groups = {
        key: np.array([(s.start, s.end) for s in group], dtype=int).reshape(-1, 2)  # type: ignore[attr-defined]
        for key, group in doc.spans.items()
    }
    fitness = _cut_fitness(doc, stretches)
    start = 0
    while start < len(doc):
        end = _next_cut(fitness, start, max_length)
        piece = doc[start:end].as_doc(array_head=columns, array=table)  # type: ignore[call-arg]
        piece.has_unknown_spaces = doc.has_unknown_spaces
        piece.user_data[FINGERPRINT_KEY] = fingerprint
        for key, extents in groups.items():
            inside = np.flatnonzero((extents[:, 0] < end) & (extents[:, 1] > start)).tolist()
            piece.spans[key] = [
                Span(
                    piece, max(s.start - start, 0), min(s.end, end) - start, s.label, kb_id=s.kb_id
                )
                for s in (doc.spans[key][k] for k in inside)
            ]
        yield piece
        start = end


def _cut_fitness(doc: Doc, stretches: Container[str]) -> np.ndarray:
    """How good a cut before each token is: 0 inside a mention, up to 4 at a known sentence."""
    fitness = np.ones(len(doc) + 1, dtype=int)
    for token in doc[1:]:
        before = doc[token.i - 1]
        if token.is_sent_start:
            fitness[token.i] = 4
        elif before.text in _SENTENCE_ENDS and (before.whitespace_ or not before.is_ascii):
            fitness[token.i] = 3
        elif before.is_space or before.whitespace_:
            fitness[token.i] = 2 + ("\n" in before.text)
    groups = [group for key, group in doc.spans.items() if key not in stretches]
    for span in (span for group in [doc.ents, *groups] for span in group):  # type: ignore[attr-defined]
        fitness[span.start + 1 : span.end] = 0
    for spans, _ in (mention for key in doc.spans for mention in read_fragments(doc, key)):
        fitness[spans[0].start + 1 : spans[-1].end] = 0
    return fitness


def _next_cut(fitness: np.ndarray, start: int, max_length: int) -> int:
    last = start + max_length
    if last >= len(fitness) - 1:
        return len(fitness) - 1
    backwards = fitness[last : start + max_length // 4 : -1]
    if backwards.any():
        return last - int(backwards.argmax())
    return last + int((fitness[last:] > 0).argmax())
