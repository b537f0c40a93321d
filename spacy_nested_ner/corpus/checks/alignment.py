"""A corpus as the model will see it: on the tokens of its own tokenizer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from spacy.language import Language

from ...data.docs import token_ranges
from ...data.document import Document, Mention


class Alignment:
    """How one document's mentions lie on the model's tokens."""

    def __init__(self, document: Document, nlp: Language) -> None:
        self.document = document
        # Such a Doc has no raw text, so training takes its tokens as they are.
        given = document.doc is not None and document.doc.has_unknown_spaces
        tokens = (given and document.tokens) or token_ranges(document, nlp)
        self.starts, self.ends = [start for start, _ in tokens], [end for _, end in tokens]

    def length(self, mention: Mention) -> int:
        """In tokens, with those that it covers only in part."""
        return bisect_left(self.starts, mention.end) - bisect_right(self.ends, mention.start)

    def cuts(self, mention: Mention) -> list[int]:
        """Those of its edges that lie inside a token."""
        edges: list[tuple[int, int]] = []
        for start, end in mention.fragments:
            first, last = bisect_right(self.ends, start), bisect_left(self.starts, end) - 1
            edges += (start, self.starts[first]), (end, self.ends[last])
        return [edge for edge, token_edge in edges if edge != token_edge]

    def show(self, mention: Mention, *, placed: bool = True) -> str:
        offsets = ", ".join(f"{start}-{end}" for start, end in mention.fragments)
        shown = f"{quote(mention.surface_text(self.document.text))} ({mention.label}, {offsets})"
        return f"{mention.place}: {shown}" if placed else shown


@dataclass
class Gold:
    """One part of a corpus. Iterating gives each mention after its document's alignment."""

    name: str
    documents: list[Document]
    alignments: list[Alignment]

    def __iter__(self) -> Iterator[tuple[Alignment, Mention]]:
        return ((each, mention) for each in self.alignments for mention in each.document.mentions)

    def __len__(self) -> int:
        return sum(len(document.mentions) for document in self.documents)

    @property
    def tokens(self) -> int:
        return sum(len(each.starts) for each in self.alignments)

    @property
    def off_edges(self) -> int:
        return sum(bool(aligned.cuts(mention)) for aligned, mention in self)


def measure(name: str, documents: list[Document], nlp: Language) -> Gold:
    return Gold(name, documents, [Alignment(document, nlp) for document in documents])


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:35]} ... {text[-20:]}")
