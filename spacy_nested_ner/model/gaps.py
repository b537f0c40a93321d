"""Discontinuous mentions as paths through their cover, the span from first word to last.

A path lists edges, counted from the cover's start: 0, the first fragment's end, the next one's
start, and so on to the cover's end. Each step has a probability of its own, so several mentions
can share a cover or a fragment. A mention's probability is its cover's times those of its steps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from heapq import nlargest
from typing import NamedTuple

from .gold import Edges

SHORTEST_COVER = 3
_PATHS_A_COVER = 16


class Step(NamedTuple):
    cover: int
    path: Edges
    edge: int  # the one that it adds


class Gapped(NamedTuple):
    edges: Edges
    label: int
    probability: float


def steps_from(cover: int, path: Edges, length: int) -> list[Step]:
    """Each fragment and each gap has a word, and there is a gap."""
    if len(path) % 2:
        edges = [*range(path[-1] + 1, length - 1), *[length] * (len(path) > 1)]
    else:
        edges = [*range(path[-1] + 1, length)]
    return [Step(cover, path, edge) for edge in edges]


def training_steps(paths: Iterable[tuple[int, Edges]]) -> tuple[list[Step], list[bool]]:
    """The steps from every point of these (cover, path) pairs, and whether a path takes each."""
    taken: dict[tuple[int, Edges, int], set[int]] = defaultdict(set)
    for cover, path in paths:
        for size in range(1, len(path)):
            taken[cover, path[:size], path[-1]].add(path[size])
    pairs = [(step, step.edge in edges) for at, edges in taken.items() for step in steps_from(*at)]
    return [step for step, _ in pairs], [is_taken for _, is_taken in pairs]


def find_paths(
    lengths: Sequence[int],
    probabilities: Sequence[float],
    rate: Callable[[list[Step]], Sequence[float]],
    least: float,
) -> list[tuple[int, Edges, float]]:
    """(cover, path, probability) for all whole paths that are at least as likely as `least`.

    A probability can only fall along a path, so the search is exact, up to 16 paths a cover.
    """
    found = []
    unfinished: dict[tuple[int, Edges], float] = {
        (cover, (0,)): p for cover, p in enumerate(probabilities) if p >= least
    }
    while steps := [step for at in unfinished for step in steps_from(*at, lengths[at[0]])]:
        longer = defaultdict(list)
        for (cover, path, edge), own in zip(steps, rate(steps), strict=True):
            if (p := unfinished[cover, path] * own) >= least:
                longer[cover].append((p, (*path, edge)))
        unfinished = {}
        for cover, paths in longer.items():
            for p, path in nlargest(_PATHS_A_COVER, paths):
                if path[-1] == lengths[cover]:
                    found.append((cover, path, p))
                else:
                    unfinished[cover, path] = p
    return found
