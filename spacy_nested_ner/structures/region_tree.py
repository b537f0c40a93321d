"""HiRe's hierarchy of regions."""

from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints


class Regions(NamedTuple):
    """Region k is the one made by merging across gap k, which lies after word k."""

    starts: Ints
    ends: Ints
    levels: Ints  # single words are level 1, so these start at 2


def merge_regions(coherences: Floats) -> Regions:
    """Merge neighbours bottom-up, across each gap that beats the two gaps beside it.

    A gap wins a tie with the gap on its right. The result is the Cartesian tree of the
    coherences, which one stack builds in linear time.
    """
    values = coherences.tolist()
    count = len(values)
    starts, ends, levels = [0] * count, [0] * count, [0] * count
    unmerged: list[int] = []
    for gap in range(count + 1):
        level = 1
        while unmerged and (gap == count or values[unmerged[-1]] >= values[gap]):
            done = unmerged.pop()
            ends[done] = gap + 1
            level = levels[done] = max(levels[done], level) + 1
        if gap < count:
            starts[gap] = unmerged[-1] + 1 if unmerged else 0
            levels[gap] = level  # of its left half, until it merges
            unmerged.append(gap)
    return Regions(*(np.array(column, dtype=np.int64) for column in (starts, ends, levels)))
