"""Words in context: a BiLSTM, and the holistic paper's self-attention encoder."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ..structures.arrays import Ints, ragged_range
from ..structures.windows import cut_windows, group_windows
from .word_embedding import (
    CharacterCNN,
    FixedVectors,
    TagEmbedding,
    Words,
    WordTable,
    unit_variance,
)

Embedder = Callable[[Ints], Tensor]  # places in the batch, of any shape -> (..., width)

_WINDOW, _CONTEXT = 128, 24
_WORDS_AT_ONCE = 2048


class WindowedEncoder(nn.Module):
    """Reads a long text in overlapping windows, so that time and memory grow linearly."""

    output_width: int
    static_width: int

    def embedder(self, words: Words, upstream: Tensor | None) -> Embedder:
        raise NotImplementedError

    def encode(self, inputs: Tensor, lengths: Ints) -> Tensor:
        """(windows, longest, input width) -> (windows, longest, output width)"""
        raise NotImplementedError

    def forward(self, words: Words, rows: Ints, output: Tensor, upstream: Tensor | None) -> Tensor:
        """Write word k's vector to output[rows[k]]."""
        embed = self.embedder(words, upstream)
        windows = cut_windows(words.lengths.tolist(), size=_WINDOW, context=_CONTEXT)
        for group in group_windows(windows, max_words=_WORDS_AT_ONCE):
            starts, stops, own_starts, own_stops = np.array(group).T
            longest = group[0].size
            places = np.minimum(starts[:, None] + np.arange(longest), stops[:, None] - 1)
            encoded = self.encode(embed(places), stops - starts).flatten(0, 1)
            owned, window = ragged_range(own_starts, own_stops)
            kept = torch.as_tensor(window * longest + owned - starts[window], device=output.device)
            target = torch.as_tensor(rows[owned], device=output.device)
            output.index_copy_(0, target, encoded.index_select(0, kept))
        return output


class BiLSTMEncoder(WindowedEncoder):
    """A BiLSTM over [word; characters; lexicon vector; static vector; tag]."""

    def __init__(
        self,
        *,
        n_words: int,
        n_lexicon_words: int,
        lexicon_width: int,
        static_width: int,
        width: int,
        depth: int,
        word_width: int,
        character_width: int,
        tag_width: int,
        word_dropout: float,
    ) -> None:
        super().__init__()
        self.output_width, self.static_width = width, static_width
        self.words = WordTable(
            n_words=n_words, width=word_width, word_dropout=word_dropout, scale=0.1
        )
        self.characters = CharacterCNN(character_width=32, output_width=character_width)
        self.lexicon = FixedVectors(n_words=n_lexicon_words, width=lexicon_width)
        self.tags = TagEmbedding(tag_width) if tag_width else None
        self.dropout = nn.Dropout()
        inputs = [word_width + character_width + lexicon_width + static_width + tag_width]
        inputs += [width] * (depth - 1)
        # Two one-way LSTMs over padding are exact, and far quicker on a CPU than packed sequences.
        self.forwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in inputs)
        self.backwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in inputs)

    def embedder(self, words: Words, upstream: Tensor | None) -> Embedder:
        parts = [self.words(words.keys), self.characters(words.texts)]
        device = parts[0].device
        parts.append(unit_variance(self.lexicon(words.keys)))
        if words.static_vectors is not None:
            parts.append(unit_variance(torch.as_tensor(words.static_vectors, device=device)))
        table = torch.cat(parts, dim=1)

        def embed(places: Ints) -> Tensor:
            inputs = nn.functional.embedding(torch.as_tensor(words.types[places]).to(device), table)
            if self.tags is None:
                return inputs
            tags = self.tags(words.tags[places].ravel()).unflatten(0, places.shape)
            return torch.cat([inputs, tags], dim=2)

        return embed

    def encode(self, inputs: Tensor, lengths: Ints) -> Tensor:
        count, longest, _ = inputs.shape
        steps = np.arange(longest)[:, None]
        mirrored = np.where(steps < lengths, lengths - 1 - steps, steps) * count + np.arange(count)
        order = torch.as_tensor(mirrored.ravel(), device=inputs.device)

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, order).unflatten(0, (longest, count))

        states = inputs.transpose(0, 1).contiguous()  # (longest, windows, width)
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            states = self.dropout(states)
            states = torch.cat([forwards(states)[0], reverse(backwards(reverse(states))[0])], 2)
        return states.transpose(0, 1)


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
        self.positions = nn.Parameter(_sinusoids(_WINDOW + 2 * _CONTEXT, width))
        self.dropout = nn.Dropout()
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, n_heads, feed_forward_width, batch_first=True)
            for _ in range(depth)
        )
        # Small residual branches let a deep stack with late norms learn from its first steps.
        for name, weight in self.layers.named_parameters():
            if name.endswith(("out_proj.weight", "linear2.weight")):
                weight.data *= (2 * depth) ** -0.5

    def embedder(self, words: Words, upstream: Tensor | None) -> Embedder:
        if upstream is None:
            inputs = self.words(words.keys)[words.types]
        else:
            inputs = self.upstream(upstream)
        if words.static_vectors is not None:
            static = torch.as_tensor(words.static_vectors, device=inputs.device)
            inputs = inputs + self.static(unit_variance(static))[words.types]
        if self.tags is not None:
            inputs = inputs + self.tags(words.tags)
        return lambda places: inputs[places] + self.positions[: places.shape[1]]

    def encode(self, inputs: Tensor, lengths: Ints) -> Tensor:
        padding = torch.as_tensor(np.arange(inputs.shape[1]) >= lengths[:, None])
        states = self.dropout(inputs)
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=padding.to(inputs.device))
        return states


def _sinusoids(length: int, width: int) -> Tensor:
    """A start for the learned positions from which neighbours are easy to find."""
    angles = torch.arange(length)[:, None] / 1000 ** (torch.arange(width) // 2 * 2 / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())
