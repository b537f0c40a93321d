"""The encoder of Yang, Li and Zhao, section 2.2."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..backend import Backend
from ..features import Ints, Words
from ..operations import Dropout, take, unit_variance
from .encoder import CONTEXT, WINDOW, Encoder, Inputs, TagEmbedding, WordTable, WordTypes


class SelfAttentionEncoder(Encoder):
    """Self-attention layers with the norm after the residual, over word + tag + position."""

    def __init__(
        self,
        *,
        n_words: int,
        upstream_width: int,
        static_width: int,
        width: int,
        depth: int,
        n_heads: int,
        feed_forward_width: int,
        use_tags: bool,
        word_dropout: float,
    ) -> None:
        super().__init__()
        self.output_width, self.static_width = width, static_width
        if upstream_width:
            self.upstream = nn.Linear(upstream_width, width)
        else:
            self.words = WordTable(
                n_words=n_words, width=width, word_dropout=word_dropout, scale=0.3
            )
        if static_width:
            self.static = nn.Linear(static_width, width, bias=False)
        self.tags = TagEmbedding(width) if use_tags else None
        self.positions = nn.Parameter(_sinusoids(WINDOW + 2 * CONTEXT, width))
        self.dropout = Dropout()
        self.layers = nn.ModuleList(
            _Layer(width, n_heads, feed_forward_width, depth) for _ in range(depth)
        )

    def read(self, words: Words) -> tuple[WordTypes, Inputs]:
        distinct, types = self.word_types(words)
        return distinct, Inputs(types, tags=words.tags if self.tags else None)

    def embed(self, types: WordTypes, run: Backend) -> Any:
        return run(self._embed, types.keys, types.static_vectors)

    def _embed(self, keys: Ints, static_vectors: Tensor | None) -> Tensor:
        if hasattr(self, "words"):
            table = self.words(self.words.find(keys))
        else:
            table = self.positions.new_zeros(len(keys), self.output_width)
        return (
            table if static_vectors is None else table + self.static(unit_variance(static_vectors))
        )

    def encode(
        self, table: Tensor, inputs: Inputs, upstream: Tensor | None, lengths: Ints, kept: Ints
    ) -> Tensor:
        states = take(table, inputs.types)
        if upstream is not None:
            states = states + self.upstream(upstream)
        if self.tags:
            states = states + self.tags(inputs.tags)
        states = self.dropout(states + self.positions[: states.shape[1]])
        visible = np.arange(states.shape[1]) < lengths[:, None, None, None]
        mask = torch.as_tensor(visible, device=states.device)
        for layer in self.layers:
            states = layer(states, mask)
        return take(states.flatten(0, -2), kept).float()


class _Layer(nn.Module):
    """y = norm(x + attention(x)), then norm(y + feed_forward(y)) (Eq. 4-5)"""

    def __init__(self, width: int, n_heads: int, feed_forward_width: int, depth: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.split, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand = nn.Linear(width, feed_forward_width)
        self.contract = nn.Linear(feed_forward_width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.dropout = Dropout()
        # Small residual branches let a deep stack with late norms learn from its first steps.
        for layer in (self.merge, self.contract):
            layer.weight.data *= (2 * depth) ** -0.5

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        # (3, windows, heads, words, width of a head)
        parts = self.split(states).unflatten(2, (3, self.n_heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(parts[0], parts[1], parts[2], mask)
        attended = self.merge(attended.transpose(1, 2).flatten(2))
        states = self.norms[0](states + self.dropout(attended))
        return self.norms[1](states + self.dropout(self.contract(self.expand(states).relu())))


def _sinusoids(length: int, width: int) -> Tensor:
    """A start for the learned positions from which neighbours are easy to find."""
    angles = torch.arange(length)[:, None] / 1000 ** (torch.arange(width) // 2 * 2 / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())
