"""From class scores to a tree of mentions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.nesting import Extent
from .arrays import Bools, Floats, Ints
from .cky import best_tree, crosses_any

ScoredSpan = tuple[int, int, int, float]  # start, end, label number, probability


class Candidates(NamedTuple):
    starts: Ints
    ends: Ints
    scores: Floats  # (spans, classes)
    inner: Floats  # the probability that the span, if it is a mention, lies inside another


class Proposals(NamedTuple):
    """Spans that are worth more than the null label, each with its best label set."""

    starts: Ints
    ends: Ints
    gains: Floats
    labels: Bools  # (spans, labels)
    probabilities: Floats  # (spans, labels)
    may_nest: Bools


def propose(candidates: Candidates, classes: Bools, threshold: float | None) -> Proposals:
    """Give each span its best class.

    With a threshold t, a class gains p(label) - t for each of its labels, so that the best tree
    has the most expected right mentions at that price. With none, it gains its raw score.

    Two guesses at one mention, such as "human IL-2 gene" and "IL-2 gene", can both pass t, but
    they are not a nest. So a span may lie inside another only if that too is as likely as t.
    """
    starts, ends, scores, inner = candidates
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    members = classes.astype(np.float32)
    probabilities = np.minimum(weights @ members / weights.sum(axis=1, keepdims=True), 1)
    gains = scores
    if threshold is not None:
        margins = probabilities - threshold
        gains = np.where((margins < 0) @ members.T > 0, 0, margins @ members.T)
    best = gains.argmax(axis=1)
    (kept,) = best.nonzero()
    best, may_nest = best[kept], inner[kept] >= (0.5 if threshold is None else threshold)
    return Proposals(
        starts[kept], ends[kept], gains[kept, best], classes[best], probabilities[kept], may_nest
    )


def choose(proposals: Proposals, fixed: Sequence[Extent] = ()) -> list[ScoredSpan]:
    """The best tree around and inside the `fixed` spans."""
    starts, ends, gains, labels, probabilities, may_nest = proposals
    if fixed:
        taken = set(fixed)
        same = [span in taken for span in zip(starts.tolist(), ends.tolist(), strict=True)]
        gains = np.where(crosses_any(starts, ends, fixed) | np.array(same, dtype=bool), 0, gains)
    tree = best_tree(starts, ends, gains, may_nest)
    places, label = np.nonzero(labels[tree])
    span = tree[places]
    columns = (starts[span], ends[span], label, probabilities[span, label])
    return list(zip(*(column.tolist() for column in columns), strict=True))
