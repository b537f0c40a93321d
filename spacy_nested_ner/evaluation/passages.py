"""Cut a text into passages short enough for gold and prediction to stay side by side."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .comparison import Comparison
from .outcomes import Outcome

# In characters. Past the first a passage ends with its sentence, past the second at any token.
PREFERRED_LENGTH = 250
LONG_LENGTH = 800
SENTENCE_END = re.compile(r"(\n\s*|[.!?][\"'”’)]?\s+|[。！？])\Z")


class Passage(NamedTuple):
    start: int
    end: int
    outcomes: list[Outcome]


def cut_passages(comparison: Comparison, outcomes: Sequence[Outcome]) -> Iterator[Passage]:
    """The passages cover the whole text and cut no outcome. `outcomes` are in reading order."""
    start = first = taken = reach = 0
    for cut in comparison.token_starts:
        while taken < len(outcomes) and outcomes[taken].start < cut:
            reach = max(reach, outcomes[taken].end)
            taken += 1
        if reach > cut or cut - start < PREFERRED_LENGTH:
            continue
        if cut - start >= LONG_LENGTH or SENTENCE_END.search(comparison.text, cut - 8, cut):
            yield Passage(start, cut, list(outcomes[first:taken]))
            start, first = cut, taken
    yield Passage(start, len(comparison.text), list(outcomes[first:]))
