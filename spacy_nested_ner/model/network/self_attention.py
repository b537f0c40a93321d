"""The encoder of Yang, Li and Zhao, section 2.2."""

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Ints
from .dropout import Dropout
from .encoder import LONGEST_WINDOW, TagEmbedding, WindowedEncoder, WindowReader, Words, WordTable
from .operations import Run, take, unit_variance


class SelfAttentionEncoder(WindowedEncoder):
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
        self.terms = None
        self.positions = nn.Parameter(_sinusoids(LONGEST_WINDOW, width))
        self.dropout = Dropout()
        self.layers = nn.ModuleList(
            _Layer(width, n_heads, feed_forward_width, depth) for _ in range(depth)
        )

    def reader(self, words: Words, upstream: Tensor | None, run: Run) -> WindowReader:
        if upstream is None:
            inputs = self.words(self.words.find(words.keys))[words.types]
        else:
            inputs = self.upstream(upstream)
        if words.static_vectors is not None:
            static = torch.as_tensor(words.static_vectors, device=inputs.device)
            inputs = inputs + self.static(unit_variance(static))[words.types]
        if self.tags is not None:
            inputs = inputs + self.tags(words.tags)
        return lambda places, lengths, kept: take(self._encode(inputs[places], lengths), kept)

    def _encode(self, inputs: Tensor, lengths: Ints) -> Tensor:
        inputs = inputs + self.positions[: inputs.shape[1]]
        visible = np.arange(inputs.shape[1]) < lengths[:, None, None, None]
        mask, states = torch.as_tensor(visible, device=inputs.device), self.dropout(inputs)
        for layer in self.layers:
            states = layer(states, mask)
        return states.flatten(0, -2).float()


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
