"""What the encoders share: reading a text of any length."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Ints, ragged_range
from ..windows import Window, cut_windows, group_windows
from .word_embedding import Words

Embedder = Callable[[Ints], Tensor]  # places in the batch, of any shape -> (..., width)

_WINDOW, _CONTEXT = 128, 24
LONGEST_WINDOW = _WINDOW + 2 * _CONTEXT
_WORDS_AT_ONCE = 2048


def text_windows(lengths: Ints) -> list[Window]:
    return cut_windows(lengths.tolist(), size=_WINDOW, context=_CONTEXT)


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
        for group in group_windows(text_windows(words.lengths), max_words=_WORDS_AT_ONCE):
            starts, stops, own_starts, own_stops = np.array(group).T
            longest = group[0].size
            places = np.minimum(starts[:, None] + np.arange(longest), stops[:, None] - 1)
            encoded = self.encode(embed(places), stops - starts).flatten(0, 1)
            owned, window = ragged_range(own_starts, own_stops)
            kept = torch.as_tensor(window * longest + owned - starts[window], device=output.device)
            target = torch.as_tensor(rows[owned], device=output.device)
            output.index_copy_(0, target, encoded.index_select(0, kept).float())
        return output
