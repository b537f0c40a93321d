"""How spans lie in each other. Each function takes (start, end) pairs in any order."""

from collections.abc import Sequence

Extent = tuple[int, int]


def parents(spans: Sequence[Extent]) -> list[int | None]:
    """For each span, the index of the smallest strictly larger one around it, or None."""
    found: list[int | None] = [None] * len(spans)
    still_open: list[int] = []
    for index in sorted(range(len(spans)), key=lambda k: (spans[k][0], -spans[k][1])):
        start, end = spans[index]
        still_open = [k for k in still_open if spans[k][1] > start]
        around = [k for k in still_open if spans[k][1] >= end and spans[k] != spans[index]]
        found[index] = min(around, key=lambda k: spans[k][1] - spans[k][0], default=None)
        still_open.append(index)
    return found


def depths(spans: Sequence[Extent]) -> list[int]:
    """For each span, the number of its ancestors: 0 for an outermost one."""
    parent_of = parents(spans)
    found = [0] * len(spans)
    for index in sorted(range(len(spans)), key=lambda k: spans[k][0] - spans[k][1]):
        if (parent := parent_of[index]) is not None:
            found[index] = found[parent] + 1
    return found
