"""A Doc's spans as the rows of a table."""

from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from ..data.nesting import depths, parents
from .documents import Document

_SPAN_FINDERS = ("nested_ner", "spacy_nested_ner", "spancat", "spancat_singlelabel")


class Row(NamedTuple):
    doc_id: str
    start: int
    end: int
    label: str
    text: str
    score: float | None
    depth: int
    parent: int | None  # counts the document's rows from 0


class Prediction(NamedTuple):
    document: Document
    doc: Doc
    rows: list[Row]


def find_spans_key(nlp: Language) -> str:
    for factory in _SPAN_FINDERS:
        for name in nlp.pipe_names:
            if nlp.get_pipe_meta(name).factory == factory:
                return nlp.get_pipe_config(name)["spans_key"]
    return "sc"


def to_rows(document: Document, doc: Doc, spans_key: str) -> list[Row]:
    """Sorted by start, with outer mentions first."""
    if spans_key not in doc.spans:
        return []
    group = doc.spans[spans_key]
    given = group.attrs.get("scores", ())
    # After a later component adds or removes spans, the scores no longer say whose they are.
    scores = [round(float(score), 4) for score in given] if len(given) == len(group) else None
    found = [
        (span.start_char, span.end_char, span.label_, scores[index] if scores else None)
        for index, span in enumerate(group)
    ]
    found.sort(key=lambda mention: (mention[0], -mention[1], mention[2]))
    extents = [(start, end) for start, end, _, _ in found]
    nesting = zip(found, depths(extents), parents(extents), strict=True)
    return [
        Row(document.id, start, end, label, document.text[start:end], score, depth, parent)
        for (start, end, label, score), depth, parent in nesting
    ]
