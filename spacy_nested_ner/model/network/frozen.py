"""A pretrained transformer that is never trained, read in windows."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from ..arrays import Ints, ragged_range
from ..windows import Window, cut_windows

_WINDOW, _CONTEXT = 192, 24  # wordpieces
_PIECES_AT_ONCE = 512
# A window's padding follows from its own size. Rounding to int8 would magnify any other effect
# that a batch had on it.
_PADDED_TO = 4
# A longer word is read from its beginning.
_WORD_CHARACTERS, _WORD_PIECES = 100, 24


class FrozenTransformer(nn.Module):
    """A word's vector is the mean of its wordpieces over the last `n_states` hidden states.

    `config` and `tokenizer` are JSON, so the saved model needs no other file.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, *, config: str, tokenizer: str, n_states: int) -> None:
        super().__init__()
        self.transformer = AutoModel.from_config(AutoConfig.for_model(**json.loads(config)))
        self.transformer.pooler = None
        self.requires_grad_(False)
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.n_states, self.width = n_states, self.transformer.config.hidden_size
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("scale", torch.ones(self.width))
        sample = self.tokenizer.encode("a")
        own = np.flatnonzero(np.equal(sample.special_tokens_mask, 0))
        self.opening, self.closing = sample.ids[: own[0]], sample.ids[own[-1] + 1 :]
        # RoBERTa counts positions from 2.
        positions = getattr(self.transformer.config, "max_position_embeddings", 0)
        room = positions - 2 - len(self.opening + self.closing) - _PADDED_TO
        shrink = min(1, room / (_WINDOW + 2 * _CONTEXT)) if room > 0 else 1
        self.window, self.context = int(_WINDOW * shrink), int(_CONTEXT * shrink)

    def wordpieces(self, words: Sequence[str]) -> list[list[int]]:
        """Each word as if a space came before it, so that a corpus of tokens suits raw text."""
        self.tokenizer.encode_special_tokens = True  # "<s>" in a text is text
        encode = partial(self.tokenizer.encode, add_special_tokens=False)
        distinct = {
            word: encode(" " + word[:_WORD_CHARACTERS]).ids[:_WORD_PIECES] for word in set(words)
        }
        return [distinct[word] for word in words]

    @torch.no_grad()
    def forward(self, texts: Sequence[Sequence[str]], copy: Any = None) -> list[Tensor]:
        """Each text's vectors, not yet standardised. `copy` may stand in for the transformer."""
        pieces = self.wordpieces([word for text in texts for word in text])
        sizes = np.array([len(word) for word in pieces], dtype=np.int64)
        ids = np.array([piece for word in pieces for piece in word], dtype=np.int64)
        word_of = torch.as_tensor(np.arange(len(sizes)).repeat(sizes), device=self.mean.device)
        text_ends = np.append(0, sizes.cumsum())[np.cumsum([0, *map(len, texts)])]
        windows = cut_windows(np.diff(text_ends).tolist(), size=self.window, context=self.context)
        sums = self.mean.new_zeros(len(sizes), self.width)
        for group in _group(windows):
            starts, _, own_starts, own_stops = np.array(group).T
            owned, window = ragged_range(own_starts, own_stops)
            states = self._states(copy or self.transformer, ids, group)
            states = states[window, owned - starts[window] + len(self.opening)]
            sums.index_add_(0, word_of[owned], states.float())
        sums /= sums.new_tensor(np.maximum(sizes, 1))[:, None]
        return list(sums.split([len(text) for text in texts]))

    def run_sample(self, transformer: nn.Module) -> None:
        """On pieces from all over the vocabulary, so that no language or corpus is assumed."""
        ids = np.linspace(0, self.tokenizer.get_vocab_size() - 1, self.window + 1, dtype=np.int64)
        self._states(transformer, ids[1:], [Window(0, self.window, 0, self.window)])

    def _states(self, transformer: nn.Module, ids: Ints, group: list[Window]) -> Tensor:
        rows = [[*self.opening, *ids[each.start : each.stop], *self.closing] for each in group]
        padding = self.transformer.config.pad_token_id or 0
        inputs = torch.full(
            (len(rows), len(self.opening + self.closing) + _padded(group[0])), padding
        )
        mask = torch.zeros_like(inputs)
        for number, row in enumerate(rows):
            inputs[number, : len(row)], mask[number, : len(row)] = torch.as_tensor(np.array(row)), 1
        device = self.mean.device
        output: Any = transformer(
            inputs.to(device), attention_mask=mask.to(device), output_hidden_states=True
        )
        return torch.stack(output.hidden_states[-self.n_states :]).mean(0)


def _padded(window: Window) -> int:
    return -(-window.size // _PADDED_TO) * _PADDED_TO


def _group(windows: list[Window]) -> Iterator[list[Window]]:
    for size, found in groupby(sorted(windows, key=_padded), _padded):
        same, count = list(found), max(_PIECES_AT_ONCE // size, 1)
        yield from (same[first : first + count] for first in range(0, len(same), count))
