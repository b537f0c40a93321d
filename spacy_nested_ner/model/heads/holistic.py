"""The span scorer of Yang, Li and Zhao, "Nested NER as Holistic Structure Parsing"."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..features import Ints, ragged_range
from .head import Head, SpanAttention, SpanEncoder, WordBatch


class HolisticHead(Head):
    """Scores every span: W2 . relu(norm(W1 . [f_j - f_i; attention] + b1)) + b2 (Eq. 6-8, 14)."""

    def __init__(
        self,
        *,
        input_width: int,
        hidden_width: int,
        n_ngrams: int = 0,
        longest_ngram: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__(hidden_width=hidden_width, **settings)
        self.text_edges = nn.Parameter(torch.zeros(input_width))
        self.project = nn.Linear(input_width, hidden_width, bias=False)
        self.bias = nn.Parameter(torch.zeros(hidden_width))
        self.norm = nn.LayerNorm(hidden_width)
        if n_ngrams:
            self.ngrams = nn.Embedding(n_ngrams, input_width, sparse=True)
            nn.init.normal_(self.ngrams.weight, std=input_width**-0.5)
            self.attention = SpanAttention(
                width=input_width, output_width=hidden_width, n_lengths=longest_ngram, delta=1.0
            )

    def fenceposts(self, words: Tensor, lengths: Ints) -> tuple[Tensor, Tensor]:
        """The fencepost before each word, and the one after it.

        A fencepost joins the forward half of the word on its left to the negated backward half of
        the word on its right (Kitaev and Klein 2018). A learned vector stands beyond the edges.
        """
        half, is_last = words.shape[1] // 2, words.new_zeros(len(words), 1, dtype=torch.bool)
        is_last[lengths.cumsum() - 1] = True
        previous = torch.where(is_last, self.text_edges, words).roll(1, 0)
        following = torch.where(is_last, self.text_edges, words.roll(-1, 0))
        return (
            torch.cat([previous[:, :half], -words[:, half:]], dim=1),
            torch.cat([words[:, :half], -following[:, half:]], dim=1),
        )

    def read(self, vectors: Tensor, batch: WordBatch) -> tuple[Ints, Ints, SpanEncoder]:
        before, after = self.fenceposts(vectors, batch.lengths)
        from_start, from_last = self.bias - self.project(before), self.project(after)
        if (matches := batch.matcher(batch.keys)) is not None:
            grouped = self.attention.group(matches)
            embeddings = self.ngrams(torch.as_tensor(matches.ngrams, device=vectors.device))
            attend = self.attention(grouped, embeddings, -before, after)

        def encode(starts: Ints, ends: Ints) -> Tensor:
            hidden = from_start[starts] + from_last[ends - 1]
            if matches is not None:
                hidden = hidden + attend(self.attention.pair(matches, grouped, starts, ends, ends))
            return self.norm(hidden).relu()

        lasts, starts = ragged_range(np.arange(len(vectors)), batch.limits)
        return starts, lasts + 1, encode
