"""A corpus's mentions as the model will see them: on the tokens of its own tokenizer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from spacy.language import Language

from ...data.docs import token_ranges
from ...data.document import Document, Mention
from ...data.nesting import depths


@dataclass(slots=True, eq=False)
class GoldMention:
    record: Document
    mention: Mention
    length: int  # in tokens, with those that it covers only in part
    depth: int  # 0 for an outermost mention
    cuts: list[int]  # those of its edges that lie inside a token

    @property
    def extent(self) -> tuple[int, int]:
        return self.mention.start, self.mention.end

    @property
    def label(self) -> str:
        return self.mention.label

    def quoted(self) -> str:
        start, end = self.extent
        return f"{quote(self.record.text[start:end])} ({self.label}, {start}-{end})"

    def __str__(self) -> str:
        return f"{self.mention.place}: {self.quoted()}"


@dataclass
class Gold:
    name: str
    records: list[Document]
    by_record: list[list[GoldMention]]
    tokens: int

    def __iter__(self) -> Iterator[GoldMention]:
        return (mention for mentions in self.by_record for mention in mentions)

    def __len__(self) -> int:
        return sum(map(len, self.by_record))


def measure(name: str, records: list[Document], nlp: Language) -> Gold:
    by_record, count = [], 0
    for record in records:
        tokens = _model_tokens(record, nlp)
        count += len(tokens)
        starts, ends = [start for start, _ in tokens], [end for _, end in tokens]
        levels = depths([(mention.start, mention.end) for mention in record.mentions])
        measured = []
        for mention, level in zip(record.mentions, levels, strict=True):
            first, stop = bisect_right(ends, mention.start), bisect_left(starts, mention.end)
            edges = (mention.start, starts[first]), (mention.end, ends[stop - 1])
            cuts = [edge for edge, token_edge in edges if edge != token_edge]
            measured.append(GoldMention(record, mention, stop - first, level, cuts))
        by_record.append(measured)
    return Gold(name, records, by_record, count)


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:35]} ... {text[-20:]}")


def _model_tokens(record: Document, nlp: Language) -> list[tuple[int, int]]:
    doc = record.doc
    if doc is None or not doc.has_unknown_spaces:
        return token_ranges(record, nlp)
    # Such a Doc has no raw text, so training takes its tokens as they are.
    return [(token.idx, token.idx + len(token)) for token in doc if token.text.strip()]
