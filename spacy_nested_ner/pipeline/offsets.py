"""Places in a text that two tokenisations of it agree on."""

from bisect import bisect_left, bisect_right
from itertools import accumulate

from spacy.tokens import Doc, Span


class Offsets:
    """Character offsets that skip whitespace, which an Example's two Docs need not share."""

    def __init__(self, doc: Doc) -> None:
        sizes = [sum(map(len, token.text.split())) for token in doc]
        self._token_edges = list(accumulate(sizes, initial=0))
        self._word_edges = list(accumulate(filter(None, sizes), initial=0))

    @property
    def n_words(self) -> int:
        return len(self._word_edges) - 1

    def of(self, span: Span) -> tuple[int, int]:
        return self._token_edges[span.start], self._token_edges[span.end]

    def words_touching(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self._word_edges, start) - 1, bisect_left(self._word_edges, end)

    def words_exactly(self, start: int, end: int) -> tuple[int, int] | None:
        first, stop = self.words_touching(start, end)
        if start < end and stop <= self.n_words:
            exact = (self._word_edges[first], self._word_edges[stop]) == (start, end)
            return (first, stop) if exact else None
        return None
