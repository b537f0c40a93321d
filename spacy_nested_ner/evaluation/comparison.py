"""The plain record that everything in this package reads: one text, its gold and a prediction."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..data.nesting import depths


class Mention(NamedTuple):
    """Offsets count characters, so that two tokenizers need not agree."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Comparison:
    name: str
    text: str
    # The offsets of the gold Doc's tokens, apart from whitespace.
    token_starts: Sequence[int]
    token_ends: Sequence[int]
    gold: frozenset[Mention]
    # Each predicted mention has its score, or None.
    predicted: dict[Mention, float | None]

    @cached_property
    def gold_depths(self) -> dict[Mention, int]:
        return _depths(self.gold)

    @cached_property
    def predicted_depths(self) -> dict[Mention, int]:
        return _depths(self.predicted)

    def length(self, mention: Mention) -> int:
        """How many gold tokens the mention touches: one ruler for both sides."""
        first = bisect_right(self.token_ends, mention.start)
        return max(1, bisect_left(self.token_starts, mention.end) - first)


def _depths(mentions: Collection[Mention]) -> dict[Mention, int]:
    spans = sorted({(start, end) for start, end, _ in mentions})
    depth_of = dict(zip(spans, depths(spans), strict=True))
    return {mention: int(depth_of[mention.start, mention.end]) for mention in mentions}
