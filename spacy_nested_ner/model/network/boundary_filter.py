"""A cheap first pass that leaves few spans to score, however long mentions are."""

import math

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ..arrays import Floats, Ints, ragged_range
from .batch import WordBatch

_MIN_LOGIT = math.log(0.02 / 0.98)
_MAX_ENDS_PER_START = 16
# In training, edges also pass by chance. The filter soon knows its training text by heart, and
# the scorer would never meet the near misses that new text brings.
_CHANCES = (0.1, 0.1, 0.4)


class BoundaryFilter(nn.Module):
    """For each word: does a mention start here, end here, or go on to the next word?

    A mention is no likelier than its start, its end or any of its inner gaps. So a span with one
    improbable part can be left out.
    """

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(input_width, hidden_width)
        self.output = nn.Linear(hidden_width, 3)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.output(self.hidden(vectors).relu())

    def candidates(self, logits: Tensor, batch: WordBatch) -> tuple[Ints, Ints]:
        table = logits.detach().cpu().numpy()
        return passing_spans(table, batch.lengths, batch.max_width, by_chance=self.training)

    def loss(self, logits: Tensor, starts: Ints, ends: Ints, truth: Floats, seen: Floats) -> Tensor:
        """`truth` says how surely each span is a mention; `seen`, which words were annotated."""
        targets = np.zeros(logits.shape, dtype=np.float32)
        gaps, span = ragged_range(starts, ends - 1)
        np.maximum.at(targets[:, 0], starts, truth)
        np.maximum.at(targets[:, 1], ends - 1, truth)
        np.maximum.at(targets[:, 2], gaps, truth[span])
        weights = np.maximum(seen[:, None], targets == 1)
        return binary_cross_entropy_with_logits(
            logits, logits.new_tensor(targets), logits.new_tensor(weights), reduction="sum"
        )


def passing_spans(
    logits: Floats, lengths: Ints, max_width: int, *, by_chance: bool
) -> tuple[Ints, Ints]:
    passes = logits > _MIN_LOGIT
    if by_chance:
        passes |= np.random.random(passes.shape) < _CHANCES
    passes[lengths.cumsum() - 1, 2] = False
    (starts,), (lasts,) = passes[:, 0].nonzero(), passes[:, 1].nonzero()
    (breaks,) = (~passes[:, 2]).nonzero()
    limits = np.minimum(breaks[breaks.searchsorted(starts)] + 1, starts + max_width)
    first, stop = lasts.searchsorted(starts), lasts.searchsorted(limits)
    last, start = ragged_range(first, stop)
    starts, lasts = starts[start], lasts[last]
    if len(starts) > _MAX_ENDS_PER_START and (stop - first).max() > _MAX_ENDS_PER_START:
        starts, lasts = _likeliest_ends(starts, lasts, logits)
    return starts, lasts + 1


def _likeliest_ends(starts: Ints, lasts: Ints, logits: Floats) -> tuple[Ints, Ints]:
    order = np.lexsort((-logits[lasts, 1], starts))
    ranks = np.arange(len(starts)) - np.searchsorted(starts, starts)
    kept = np.sort(order[ranks < _MAX_ENDS_PER_START])
    return starts[kept], lasts[kept]
