"""Discontinuous mentions as paths through their cover, the span from first word to last.

A path lists edges, counted from the cover's start: 0, the first fragment's end, the next one's
start, and so on to the cover's end. Each step has a probability of its own, so several mentions
can share a cover or a fragment. A mention's probability is its cover's times those of its steps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ..decoding import ScoredMention
from ..features import Floats, Ints, ragged_range
from ..gold import Edges
from ..operations import Dropout, span_means

Labeller = Callable[[Tensor, list[Edges]], Tensor]  # words' vectors, mentions -> labels' logits

SHORTEST_COVER = 3
_PATHS_A_COVER = 16
_LEAST_PROBABILITY = 0.02  # whatever the threshold, as the paths below it have no end
_COVERS_AT_ONCE = 256
_WIDTH_BUCKETS = np.array([0, 1, 2, 3, 4, 6, 8, 12])
_N_PARTS = 6


class Step(NamedTuple):
    cover: int
    path: Edges
    edge: int  # the one that it adds


class PathScorer(nn.Module):
    """A step reads the cover's first and last word, the words either side of the new edge, and the
    first and the mean of the words that it passes. Fragments and gaps have weights of their own.
    """

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.project = nn.Linear(input_width, 2 * _N_PARTS * hidden_width)
        self.widths = nn.Parameter(torch.zeros(2, 2, len(_WIDTH_BUCKETS) + 1, hidden_width))
        self.dropout = Dropout()
        self.output = nn.Linear(hidden_width, 2)

    def forward(self, vectors: Tensor, starts: Ints, ends: Ints) -> Callable[[list[Step]], Tensor]:
        """A function from steps through these covers to their logits."""
        words, _ = ragged_range(starts, ends)
        lengths = ends - starts
        offsets = lengths.cumsum() - lengths
        projected = self.project(vectors[words]).unflatten(1, (_N_PARTS, 2, -1))
        tables = projected.permute(1, 2, 0, 3).flatten(1, 2)  # (parts, 2 * words, width)

        def score(steps: list[Step]) -> Tensor:
            rows = [(cover, len(path) % 2, path[-1], edge) for cover, path, edge in steps]
            cover, kind, old, new = np.array(rows).T
            first, last = offsets[cover] + kind * len(words), lengths[cover] - 1
            places = first + np.stack([0 * last, last, old, new - 1, np.minimum(new, last)])
            hidden = tables[np.arange(len(places))[:, None], places].sum(0)
            hidden = hidden + span_means(tables[-1], first + old, first + new)
            buckets = _WIDTH_BUCKETS.searchsorted([new - old, last + 1 - new])
            hidden = hidden + self.widths[np.arange(2)[:, None], kind, buckets].sum(0)
            logits = self.output(self.dropout(nn.functional.gelu(hidden, approximate="tanh")))
            return logits[np.arange(len(steps)), kind]

        return score

    def loss(
        self, vectors: Tensor, gold: Sequence[tuple[Edges, int]], label_logits: Labeller
    ) -> Tensor:
        mentions, labels = zip(*gold, strict=True)
        covers = {cover: k for k, cover in enumerate(sorted({(m[0], m[-1]) for m in mentions}))}
        steps, is_taken = training_steps(
            (covers[edges[0], edges[-1]], tuple(edge - edges[0] for edge in edges))
            for edges in mentions
        )
        logits = self(vectors, *np.array(list(covers)).T)(steps)
        loss = binary_cross_entropy_with_logits(
            logits, logits.new_tensor(is_taken), reduction="sum"
        )
        scores = label_logits(vectors, list(mentions)).log_softmax(1)
        return loss - scores[np.arange(len(labels)), labels].sum()

    def find(
        self,
        vectors: Floats,
        starts: Ints,
        ends: Ints,
        covers: Floats,
        threshold: float,
        label_logits: Labeller,
    ) -> list[ScoredMention]:
        """The mentions within these spans. `covers` says how likely each span is to be a cover."""
        least = max(threshold, _LEAST_PROBABILITY)
        (likely,) = ((covers >= least) & (ends - starts >= SHORTEST_COVER)).nonzero()
        found: list[ScoredMention] = []
        for first in range(0, len(likely), _COVERS_AT_ONCE):
            some = likely[first : first + _COVERS_AT_ONCE]
            rows = torch.as_tensor(vectors, device=self.widths.device)
            found += self._find(rows, starts[some], ends[some], covers[some], least, label_logits)
        return found

    @torch.no_grad()
    def _find(
        self,
        vectors: Tensor,
        starts: Ints,
        ends: Ints,
        covers: Floats,
        least: float,
        label_logits: Labeller,
    ) -> list[ScoredMention]:
        score = self(vectors, starts, ends)
        lengths = (ends - starts).tolist()
        paths = find_paths(lengths, covers.tolist(), lambda s: score(s).sigmoid().tolist(), least)
        if not paths:
            return []
        mentions = [tuple(edge + starts.item(k) for edge in path) for k, path, _ in paths]
        labels = label_logits(vectors, mentions).softmax(1).tolist()
        return [
            (edges, label, p * own)
            for edges, (*_, p), row in zip(mentions, paths, labels, strict=True)
            for label, own in enumerate(row)
            if p * own >= least
        ]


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
