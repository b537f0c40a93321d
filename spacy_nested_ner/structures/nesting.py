"""How spans lie in each other. Each function takes (start, end) pairs in any order."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from .arrays import Bools, Ints
from .cky import best_tree

Extent = tuple[int, int]


def largest_non_crossing(spans: Sequence[Extent]) -> list[int]:
    """Indices of a largest subset in which no two spans cross. Equal spans stay together."""
    counts = Counter(spans)
    starts, ends = np.array(list(counts), dtype=np.int64).reshape(-1, 2).T
    tree = best_tree(starts, ends, np.array(list(counts.values()), dtype=float))
    kept = set(zip(starts[tree].tolist(), ends[tree].tolist(), strict=True))
    return [index for index, span in enumerate(spans) if span in kept]


def parents(spans: Sequence[Extent]) -> list[int | None]:
    """For each span, the index of the smallest strictly larger one around it, or None."""
    found: list[int | None] = [None] * len(spans)
    for index, around in _enclosing(spans):
        found[index] = min(around, key=lambda k: spans[k][1] - spans[k][0], default=None)
    return found


def depths(spans: Sequence[Extent]) -> list[int]:
    """For each span, the number of its ancestors: 0 for an outermost one."""
    parent_of = parents(spans)
    found = [0] * len(spans)
    for index in sorted(range(len(spans)), key=lambda k: spans[k][0] - spans[k][1]):
        if (parent := parent_of[index]) is not None:
            found[index] = found[parent] + 1
    return found


def crosses_any(starts: Ints, ends: Ints, others: Sequence[Extent]) -> Bools:
    """For each span, whether it overlaps one of `others` with neither inside the other."""
    size = max([int(ends.max(initial=0)), *(end for _, end in others)]) + 1
    # The tightest bounds that `others` put on a span with an edge at each position.
    latest_end = np.full(size, size)
    earliest_start = np.zeros(size, dtype=np.int64)
    for start, end in others:
        within = slice(start + 1, end)
        latest_end[within] = np.minimum(latest_end[within], end)
        earliest_start[within] = np.maximum(earliest_start[within], start)
    return (ends > latest_end[starts]) | (starts < earliest_start[ends])


def _enclosing(spans: Sequence[Extent]) -> Iterator[tuple[int, list[int]]]:
    still_open: list[int] = []
    for index in sorted(range(len(spans)), key=lambda k: (spans[k][0], -spans[k][1])):
        start, end = spans[index]
        still_open = [k for k in still_open if spans[k][1] > start]
        yield index, [k for k in still_open if spans[k][1] >= end and spans[k] != spans[index]]
        still_open.append(index)
