"""From collections of text to a lexicon."""

import re
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, pairwise
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from tqdm import tqdm

from ..corpus.converting import blank_pipeline, explain_language
from ..data.docs import from_doc, to_doc
from ..data.document import BATCH_CHARACTERS, Document, batch_documents
from ..files import explain_full_disk
from ..io.options import TextOptions
from ..io.texts import Texts
from ..lexicon import Lexicon
from ..lexicon.build import build_from_scan, check_settings
from ..lexicon.counting import (
    Chunk,
    Scan,
    Sentence,
    count_vocabulary,
    encode_chunks,
    join_chunks,
    spooled,
)
from ..pipeline.tagger import Tagger

_LINE_END = re.compile(r"[\r\n]+")


@dataclass(frozen=True)
class LexiconReport:
    lexicon: Lexicon
    threshold: float
    n_words: int
    notes: list[str]


@dataclass(frozen=True)
class Encoder:
    """Turns documents into chunks. It tokenises and tags only those that lack tokens or tags."""

    lang: str
    tagger: Tagger | None

    @cached_property
    def nlp(self) -> Language:
        # Only when there is raw text, because any pipeline imports every plugin, and so torch.
        return blank_pipeline(self.lang)

    def __call__(self, documents: list[Document]) -> list[Chunk]:
        documents = [self._tokenise(each) if each.tokens is None else each for each in documents]
        if self.tagger is not None:
            untagged = [document for document in documents if document.tags is None]
            docs = [to_doc(each, self.nlp) if each.doc is None else each.doc for each in untagged]
            for document, doc, tags in zip(untagged, docs, self.tagger(docs), strict=True):
                document.tags = list(compress(tags, (token.text.strip() for token in doc)))
        return list(encode_chunks(line for each in documents for line in _split_lines(each)))

    def _tokenise(self, document: Document) -> Document:
        return from_doc(self.nlp.tokenizer(document.text.removeprefix("\ufeff")))


def _split_lines(document: Document) -> Iterator[Sentence]:
    """The words of each line. One with a gap in its tags is untagged."""
    text, tokens = document.text, document.tokens or ()
    words = [text[start:end] for start, end in tokens]
    breaks = [bisect_left(tokens, match.span()) for match in _LINE_END.finditer(text)]
    for first, stop in pairwise([0, *breaks, len(words)]):
        if first < stop:
            tags = list(document.tags[first:stop]) if document.tags else None
            yield words[first:stop], tags if tags and all(tags) else None


def run_lexicon_job(
    corpus: Path,
    texts: Sequence[Path],
    *,
    lang: str,
    kind: str = "auto",
    tagger: str = "",
    threshold: float | None = None,
    text_column: str = "text",
    encoding: str | None = None,
    run: Callable[..., Iterator[Any]] = map,
) -> LexiconReport:
    wanted = check_settings("tag-pmi" if kind == "auto" else kind, threshold)
    with explain_language(lang):
        spacy.util.get_lang_class(lang)
    options = TextOptions(text_column=text_column, encoding=encoding, passage_size=BATCH_CHARACTERS)
    inputs = [Texts(path, options) for path in (corpus, *texts)]
    encoder = Encoder(lang, Tagger(tagger) if tagger and wanted.uses_tags else None)
    batches = run(encoder, batch_documents(chain.from_iterable(map(Texts.strictly, inputs))))
    chunks = join_chunks(chunk for batch in batches for chunk in batch)
    hint = "Free 8 bytes for each word of the text, or set TMPDIR to a folder on another disk."
    with explain_full_disk(tempfile.gettempdir(), hint), spooled(chunks, run) as quiet_scan:
        scan = _with_progress(quiet_scan)
        vocabulary = count_vocabulary(scan)
        n_words, n_tagged = int(vocabulary.words.counts.sum()), int(vocabulary.tags.counts.sum())
        settings = wanted
        notes = [note for each in inputs for note in each.notes()]
        if wanted.uses_tags and not n_tagged:
            settings = check_settings(wanted.kind.replace("tag-", "word-"), threshold)
            why = (
                f"{tagger} set no tags"
                if tagger
                else "The text has no tags and no --tagger is named"
            )
            notes.append(f"{why}, so the kind is {settings.kind}.")
        elif kind == "auto":
            notes.append("The text has tags, so the kind is tag-pmi.")
        if settings.uses_tags and n_tagged < n_words:
            notes.append(
                f"{n_words - n_tagged:,} words have no tags. They feed the vectors, and their "
                "n-grams are chosen by word statistics. Name a --tagger to tag them."
            )
        if tagger and not wanted.uses_tags:
            notes.append(f"The kind {kind} uses no tags, so {tagger} was not run.")
        lexicon = build_from_scan(scan, vocabulary, settings)
    return LexiconReport(lexicon, settings.threshold, n_words, notes)


def _with_progress(scan: Scan) -> Scan:
    return lambda work: tqdm(scan(work), "Counting", unit=" chunks", leave=False, disable=None)
