"""Exact CKY decoding over the spans that score above the null label."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ..data.nesting import Extent
from .arrays import Bools, Floats, Ints

# A persistent list of span numbers: (number, the spans inside it, the spans before it).
_Tree = tuple[int, "_Tree", "_Tree"] | None


def best_tree(starts: Ints, ends: Ints, gains: Floats, may_nest: Bools | None = None) -> Ints:
    """Indices of the non-crossing spans with the highest total gain. Spans must be distinct.

    Only the spans marked in `may_nest` can lie inside another, and by default all can.
    The null label scores 0, so a span with no gain is left out, and the chart needs cells only
    for the others. Those fall into small overlapping groups, each decoded alone.
    """
    useful = (gains > 0).nonzero()[0]
    useful = useful[np.lexsort((-ends[useful], starts[useful]))]
    spans = list(zip(starts[useful].tolist(), ends[useful].tolist(), strict=True))
    weights = gains[useful].tolist()
    nestable = [True] * len(spans) if may_nest is None else may_nest[useful].tolist()
    chosen: list[int] = []
    for first, last, crossing in _overlapping_groups(spans):
        if crossing or not all(nestable[first + 1 : last]):
            group = _decode(spans[first:last], weights[first:last], nestable[first:last])
            chosen.extend(first + k for k in group)
        else:
            chosen.extend(range(first, last))
    return useful[sorted(chosen)]


def largest_non_crossing(spans: Sequence[Extent]) -> list[int]:
    """Indices of a largest subset in which no two spans cross. Equal spans stay together."""
    counts = Counter(spans)
    starts, ends = np.array(list(counts), dtype=np.int64).reshape(-1, 2).T
    tree = best_tree(starts, ends, np.array(list(counts.values()), dtype=float))
    kept = set(zip(starts[tree].tolist(), ends[tree].tolist(), strict=True))
    return [index for index, span in enumerate(spans) if span in kept]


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


def _overlapping_groups(spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int, bool]]:
    """Cut spans, sorted outer first, where none is open. Say if any two of a group cross."""
    first, reach, crossing = 0, 0, False
    open_ends: list[int] = []
    for number, (start, end) in enumerate(spans):
        if start >= reach and number > first:
            yield first, number, crossing
            first, crossing = number, False
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        crossing = crossing or bool(open_ends and open_ends[-1] < end)
        open_ends.append(end)
        reach = max(reach, end)
    yield first, len(spans), crossing


def _decode(
    spans: Sequence[tuple[int, int]], gains: Sequence[float], may_nest: Sequence[bool]
) -> list[int]:
    """best(i, j) = gain(i, j) + max over k of best(i, k) + best(k, j), a row i at a time.

    Splitting only where the last child starts gives the same optimum, in time that grows with the
    number of spans and not with the cube of the length.
    """
    posts = sorted({post for span in spans for post in span})
    ending_at: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    reach: dict[int, int] = {}
    for number, (start, end) in reversed(list(enumerate(spans))):
        ending_at[end].append((start, number))  # the innermost first
        reach[start] = end
    top = posts[0] - 1  # a last row, for the spans that lie in no other
    reach[top] = posts[-1]

    inside: dict[int, tuple[float, _Tree]] = {}
    for left in sorted(reach, reverse=True):
        total: float = 0.0
        tree: _Tree = None
        row = {left: (total, tree)}
        for right in posts[bisect_right(posts, left) : bisect_right(posts, reach[left])]:
            for start, number in ending_at[right]:
                if start < left:
                    break
                if start == left:
                    inside[number] = (total + gains[number], tree)
                if (may_nest[number] or left == top) and row[start][0] + inside[number][0] > total:
                    total = row[start][0] + inside[number][0]
                    tree = (number, inside[number][1], row[start][1])
            row[right] = (total, tree)
    return _flatten(tree)


def _flatten(tree: _Tree) -> list[int]:
    numbers, pending = [], [tree]
    while pending:
        if (node := pending.pop()) is not None:
            numbers.append(node[0])
            pending.extend(node[1:])
    return numbers
