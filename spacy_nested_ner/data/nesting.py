"""How spans lie in each other. Each function takes (start, end) pairs in any order."""

from collections.abc import Container, Iterator, Sequence

Extent = tuple[int, int]


def parents(spans: Sequence[Extent], leaves: Container[int] = ()) -> list[int | None]:
    """For each span, the index of the smallest strictly larger one around it, or None.

    The spans whose indices are in `leaves` have gaps: they hold nothing, and are smaller than a
    whole span with the same edges.
    """
    found: list[int | None] = [None] * len(spans)
    still_open: list[int] = []
    for index in sorted(range(len(spans)), key=lambda k: (spans[k][0], -spans[k][1], k in leaves)):
        (start, end), is_leaf = spans[index], index in leaves
        still_open = [k for k in still_open if spans[k][1] > start]
        around = [
            k for k in still_open if spans[k][1] >= end and (is_leaf or spans[k] != spans[index])
        ]
        found[index] = min(around, key=lambda k: spans[k][1] - spans[k][0], default=None)
        if not is_leaf:
            still_open.append(index)
    return found


def depths_of(parent_of: Sequence[int | None]) -> list[int]:
    """For each span, the number of its ancestors: 0 for an outermost one."""
    found = [0] * len(parent_of)
    for index, parent in enumerate(parent_of):
        while parent is not None:
            found[index], parent = found[index] + 1, parent_of[parent]
    return found


def crossing_pairs(spans: Sequence[Extent]) -> Iterator[tuple[int, int]]:
    """The indices of each two spans that overlap with neither inside the other."""
    still_open: list[int] = []
    for index in sorted(range(len(spans)), key=lambda k: (spans[k][0], -spans[k][1])):
        start, end = spans[index]
        still_open = [k for k in still_open if spans[k][1] > start]
        yield from ((k, index) for k in still_open if spans[k][1] < end)
        still_open.append(index)
