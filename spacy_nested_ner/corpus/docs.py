"""Records become Docs whose tokens fit every mention exactly."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span

from .._compat import quick_msgpack
from ..data.document import SPANS_KEY, Record
from ..errors import NestedNERError
from ..files import whole_file
from .report import Report


def blank_pipeline(lang: str) -> Language:
    try:
        return spacy.blank(lang)
    except ImportError as error:
        raise NestedNERError(
            f"--lang {lang}: spaCy cannot load this language. Give a code such as en or de, "
            f"or xx for any language. {error}"
        ) from None


def make_doc(record: Record, nlp: Language, report: Report) -> Doc:
    """A Doc with the gold in spans["sc"] and the id in user_data["id"]."""
    if record.doc is None:
        doc = _build(record, nlp, report)
    else:  # it was read with an empty vocabulary, whose words have no attributes
        doc = Doc(nlp.vocab).from_dict(record.doc.to_dict())
    doc.user_data.setdefault("id", record.id)
    if not record.annotated:
        doc.spans.pop(SPANS_KEY, None)
        return doc
    starts = [token.idx for token in doc] if record.mentions else []
    doc.spans[SPANS_KEY] = [
        Span(doc, bisect_left(starts, m.start + 1) - 1, bisect_left(starts, m.end), m.label)
        for m in record.mentions
    ]
    return doc


def write_docs(outputs: Mapping[Path, Iterable[Doc]]) -> None:
    """Write each path's Docs. If one of the files fails, none appears."""
    with ExitStack() as stack, quick_msgpack():
        for path, docs in outputs.items():
            if path.is_dir():
                raise NestedNERError(f"{path} is a folder. Name a file that ends in .spacy.")
            data = DocBin(docs=docs, store_user_data=True).to_bytes()
            stack.enter_context(whole_file(path)).write_bytes(data)


def _build(record: Record, nlp: Language, report: Report) -> Doc:
    text = record.text
    tokens = record.tokens
    if tokens is None:
        tokens = token_ranges(record, nlp)
    token_edges = {edge for token in tokens for edge in token}
    cuts = set(record.sentence_starts or ())
    for mention in record.mentions:
        cuts.update((mention.start, mention.end))
        if not token_edges.issuperset((mention.start, mention.end)):
            report.notes["mentions kept exact by splitting a token"].append(mention.place)
    pieces = list(_cover(text, tokens, sorted(cuts - token_edges)))
    starts = [start for start, _, _ in pieces]
    sent_starts: list[bool | int | None] | None = None
    if record.sentence_starts is not None:
        firsts = {0, *(bisect_left(starts, start) for start in record.sentence_starts)}
        sent_starts = [index in firsts for index in range(len(pieces))]
    tags = None
    if record.tags is not None:
        tags = ["_SP" if token is None else record.tags[token] for _, _, token in pieces]
    return Doc(
        nlp.vocab,
        words=[text[start:end] for start, end, _ in pieces],
        spaces=[
            end < after
            for (_, end, _), after in zip(pieces, [*starts[1:], len(text)], strict=False)
        ],
        tags=tags,
        sent_starts=sent_starts,
    )


def token_ranges(record: Record, nlp: Language) -> list[tuple[int, int]]:
    """The stock tokens. They are looked up, because some tokenizers change whitespace."""
    doc = nlp.tokenizer(record.text)
    tokens, position = [], 0
    for word in (token.text.strip() for token in doc):
        start = record.text.find(word, position)
        if start < 0:
            raise record.place.error(
                f"the tokenizer of --lang {nlp.lang} changes the text at {word!r}. Use --lang xx."
            )
        position = start + len(word)
        if word:
            tokens.append((start, position))
    return tokens


def _cover(
    text: str, tokens: Sequence[tuple[int, int]], cuts: list[int]
) -> Iterator[tuple[int, int, int | None]]:
    """(start, end, index of the source token) for pieces that leave out only single spaces."""

    def pieces() -> Iterator[tuple[int, int, int | None]]:
        position = 0
        for index, (start, end) in enumerate(tokens):
            yield position, start, None
            yield start, end, index
            position = end
        yield position, len(text), None

    after_word = False
    for first, last, token in pieces():
        inner = cuts[bisect_left(cuts, first + 1) : bisect_left(cuts, last)] if cuts else []
        for start, end in pairwise([first, *inner, last]):
            if start < end and after_word and text[start] == " ":
                start, after_word = start + 1, False
            # A piece that is cut before a mention may end in the space between them.
            stop = start + len(text[start:end].rstrip()) if token is not None else start
            if start < stop:
                yield start, stop, token
                start, after_word = stop + (stop < end and text[stop] == " "), stop == end
            if start < end:
                yield start, end, None
                after_word = False
