"""From class scores to a tree of mentions, and those that cross it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.nesting import Extent
from .arrays import Bools, Floats, Ints
from .cky import best_tree, crosses_any
from .gaps import Gapped

ScoredSpan = tuple[int, int, int, float]  # start, end, label number, probability


class Candidates(NamedTuple):
    starts: Ints
    ends: Ints
    scores: Floats  # (spans, classes)
    # Probabilities, from the heads that have them: that the span, if it is a mention, lies inside
    # another, or crosses another; and that it is the cover of a discontinuous mention.
    inner: Floats | None = None
    crossing: Floats | None = None
    cover: Floats | None = None


class Proposals(NamedTuple):
    """Spans that are worth more than the null label, each with its best label set."""

    starts: Ints
    ends: Ints
    gains: Floats
    labels: Bools  # (spans, labels)
    probabilities: Floats  # (spans, labels)
    may_nest: Bools
    may_cross: Bools


class Found(NamedTuple):
    spans: list[ScoredSpan]
    gapped: list[Gapped]


def propose(candidates: Candidates, classes: Bools, threshold: float | None) -> Proposals:
    """Give each span its best class.

    With a threshold t, a class gains p(label) - t for each of its labels, so that the best tree
    has the most expected right mentions at that price. With none, it gains its raw score.

    Two guesses at one mention, such as "human IL-2 gene" and "IL-2 gene", can both pass t, but
    they are not a nest. So a span may lie inside another only if that too is as likely as t.
    The same goes for crossing another.
    """
    starts, ends, scores, inner, crossing, _ = candidates
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    members = classes.astype(np.float32)
    probabilities = np.minimum(weights @ members / weights.sum(axis=1, keepdims=True), 1)
    gains = scores
    if threshold is not None:
        margins = probabilities - threshold
        gains = np.where((margins < 0) @ members.T > 0, 0, margins @ members.T)
    best = gains.argmax(axis=1)
    (kept,) = best.nonzero()
    best, least = best[kept], 0.5 if threshold is None else threshold
    may_nest = np.ones(len(kept), dtype=bool) if inner is None else inner[kept] >= least
    may_cross = np.zeros(len(kept), dtype=bool) if crossing is None else crossing[kept] >= least
    columns = starts[kept], ends[kept], gains[kept, best], classes[best], probabilities[kept]
    return Proposals(*columns, may_nest, may_cross)


def choose(
    proposals: Proposals, fixed: Sequence[Extent] = (), *, tree_only: bool = False
) -> list[ScoredSpan]:
    """The best tree around and inside the `fixed` spans, and the spans that may cross it."""
    starts, ends, gains, labels, probabilities, may_nest, may_cross = proposals
    if fixed:
        taken = set(fixed)
        same = [span in taken for span in zip(starts.tolist(), ends.tolist(), strict=True)]
        gains = np.where(crosses_any(starts, ends, fixed) | np.array(same, dtype=bool), 0, gains)
    tree = best_tree(starts, ends, gains, may_nest)
    if not tree_only and may_cross.any():
        tree = np.union1d(tree, _across(starts, ends, may_cross & (gains > 0), tree))
        tree = tree[np.lexsort((-ends[tree], starts[tree]))]
    places, label = np.nonzero(labels[tree])
    span = tree[places]
    columns = (starts[span], ends[span], label, probabilities[span, label])
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _across(starts: Ints, ends: Ints, may_cross: Bools, tree: Ints) -> Ints:
    """The spans that cross the tree, where they and all that they cross may do so."""

    def crossing(spans: Ints) -> Bools:
        others = list(zip(starts[spans].tolist(), ends[spans].tolist(), strict=True))
        return crosses_any(starts, ends, others)

    return np.flatnonzero(may_cross & crossing(tree) & ~crossing(tree[~may_cross[tree]]))
