"""Scores the steps of the paths in `model/gaps.py`."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Ints, ragged_range
from ..gaps import Step
from .operations import span_means

_WIDTH_BUCKETS = np.array([0, 1, 2, 3, 4, 6, 8, 12])
_N_PARTS = 6


class GapScorer(nn.Module):
    """A step reads the cover's first and last word, the words either side of the new edge, and the
    first and the mean of the words that it passes. Fragments and gaps have weights of their own.
    """

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.project = nn.Linear(input_width, 2 * _N_PARTS * hidden_width)
        self.widths = nn.Parameter(torch.zeros(2, 2, len(_WIDTH_BUCKETS) + 1, hidden_width))
        self.output = nn.Linear(hidden_width, 2)

    def forward(
        self, vectors: Tensor, starts: Ints, ends: Ints, dropout: nn.Module
    ) -> Callable[[list[Step]], Tensor]:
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
            logits = self.output(dropout(nn.functional.gelu(hidden, approximate="tanh")))
            return logits[np.arange(len(steps)), kind]

        return score
