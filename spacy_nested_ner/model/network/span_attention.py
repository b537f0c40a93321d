"""Attention over the lexicon n-grams that lie inside a span (Yang, Li and Zhao, Eq. 12-14)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ..arrays import Ints, ragged_range
from .batch import Matches

# One product in a dense matrix costs about this many times less than one between gathered rows.
_DENSE_ADVANTAGE = 60


class SpanAttention(nn.Module):
    """W . concat over lengths u of (delta_u * sum over n-grams v of softmax_u(r . e_v) * e_v)

    W is the part of the scorer's first layer that reads the attention. It is applied to each
    n-gram before pooling, so the wide concatenation is never built. A length with no n-gram in
    the span adds nothing. N-grams longer than `n_lengths` join the last group.
    """

    def __init__(self, *, width: int, output_width: int, n_lengths: int, delta: float) -> None:
        super().__init__()
        self.delta = nn.Parameter(torch.full((n_lengths,), delta))
        self.project = nn.Linear(width, n_lengths * output_width, bias=False)

    def forward(
        self, matches: Matches, embeddings: Tensor, from_start: Tensor, from_last: Tensor
    ) -> Callable[[Ints, Ints], Tensor]:
        """A function of spans. The query r of span (i, j) is from_start[i] + from_last[j - 1]."""
        n_lengths, device = len(self.delta), embeddings.device
        group = np.minimum(matches.lengths, n_lengths) - 1
        values = self.project(embeddings).unflatten(1, (n_lengths, -1))
        values = values[np.arange(len(group)), group] * self.delta[group, None]

        def attend(starts: Ints, ends: Ints) -> Tensor:
            match, span = ngrams_inside(matches, starts, ends)
            logits = _dots(from_start, starts[span], embeddings, match)
            logits = logits + _dots(from_last, ends[span] - 1, embeddings, match)
            softmax = torch.as_tensor(span * n_lengths + group[match], device=device)
            return embedding_bag(
                torch.as_tensor(match, device=device),
                values,
                torch.as_tensor(np.searchsorted(span, np.arange(len(starts))), device=device),
                mode="sum",
                per_sample_weights=_grouped_softmax(logits, softmax, len(starts) * n_lengths),
            )

        return attend


def ngrams_inside(matches: Matches, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """The numbers of a match and of a span that holds it, for each such pair."""
    match, span = ragged_range(*map(matches.starts.searchsorted, (starts, ends)))
    inside = (matches.starts + matches.lengths)[match] <= ends[span]
    return match[inside], span[inside]


def _dots(left: Tensor, left_rows: Ints, right: Tensor, right_rows: Ints) -> Tensor:
    """left[i] . right[k] for each pair of rows."""
    if len(left_rows):
        left, left_rows = _used_stretch(left, left_rows)
        right, right_rows = _used_stretch(right, right_rows)
    if len(left) * len(right) < _DENSE_ADVANTAGE * len(left_rows):
        return (left @ right.T).flatten()[left_rows * len(right) + right_rows]
    return (left[left_rows] * right[right_rows]).sum(1)


def _used_stretch(table: Tensor, rows: Ints) -> tuple[Tensor, Ints]:
    return table[rows.min() : rows.max() + 1], rows - rows.min()


def _grouped_softmax(logits: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    zeros = logits.new_zeros(n_groups)
    highest = zeros.scatter_reduce(0, groups, logits.detach(), "amax", include_self=False)
    weights = (logits - highest[groups]).exp()
    return weights / zeros.index_add(0, groups, weights)[groups]
