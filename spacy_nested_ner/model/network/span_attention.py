"""Attention over the lexicon n-grams that lie inside a span (Yang, Li and Zhao, Eq. 12-14)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Ints, ragged_range
from .batch import Matches
from .operations import Bags, dots, grouped_softmax, pool, take


class Pairs(NamedTuple):
    """Each span with each match inside it."""

    matches: Bags  # one a span
    firsts: Ints  # (pairs,): the span's first word
    lasts: Ints
    groups: Ints  # (pairs,): the same for pairs that share a softmax


class Grouped(NamedTuple):
    """The group of each match, by its length."""

    groups: Ints
    rows: Ints  # in a table that has a row for each match and group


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
        self.n_lengths, self.output_width = n_lengths, output_width

    def group(self, matches: Matches) -> Grouped:
        groups = np.minimum(matches.lengths, self.n_lengths) - 1
        return Grouped(groups, np.arange(len(groups)) * self.n_lengths + groups)

    def pair(self, matches: Matches, grouped: Grouped, starts: Ints, ends: Ints) -> Pairs:
        match, span = ragged_range(*map(matches.starts.searchsorted, (starts, ends)))
        inside = (matches.starts + matches.lengths)[match] <= ends[span]
        match, span = match[inside], span[inside]
        bags = Bags(match, span, np.bincount(span, minlength=len(starts)))
        groups = span * self.n_lengths + grouped.groups[match]
        return Pairs(bags, starts[span], ends[span] - 1, groups)

    def forward(
        self, grouped: Grouped, embeddings: Tensor, from_start: Tensor, from_last: Tensor
    ) -> Callable[[Pairs], Tensor]:
        """A function of spans. The query r of span (i, j) is from_start[i] + from_last[j - 1]."""
        values = take(self.project(embeddings).reshape(-1, self.output_width), grouped.rows)
        values = values * take(self.delta[:, None], grouped.groups)

        def attend(pairs: Pairs) -> Tensor:
            logits = dots(from_start, pairs.firsts, embeddings, pairs.matches.rows)
            logits = logits + dots(from_last, pairs.lasts, embeddings, pairs.matches.rows)
            return pool(values, pairs.matches, "sum", grouped_softmax(logits, pairs.groups))

        return attend
