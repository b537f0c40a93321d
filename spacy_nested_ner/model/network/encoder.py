"""What the encoders share: vectors for words out of context, and windows over a long text."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Floats, Ints, ragged_range
from ..windows import cut_windows, group_windows
from .operations import Bags, Run, in_torch, pool, take

_OWN_ROW_BELOW = 384  # the Latin alphabets; other characters share the remaining rows
_CHARACTER_ROWS = 1024
_CHARACTER_ROW = np.resize(np.arange(_OWN_ROW_BELOW, _CHARACTER_ROWS, dtype=np.int32), 0x110000)
_CHARACTER_ROW[:_OWN_ROW_BELOW] = np.arange(_OWN_ROW_BELOW)
_AROUND = np.arange(3)
_TAG_ROWS = (251, 241)
# (the places of the words in some padded windows, their lengths, which of them to keep) -> vectors
WindowReader = Callable[[Ints, Ints, Ints], Any]
_WINDOW, _CONTEXT = 128, 24
LONGEST_WINDOW = _WINDOW + 2 * _CONTEXT
_PADDED_WORDS = 2048
_PADDED_IN_RUNTIME = 512  # so that they stay in the cache


class Words(NamedTuple):
    """The words of several texts, laid end to end."""

    lengths: Ints  # (texts,)
    types: Ints  # (words,): a place in each field that is of (types,)
    texts: list[str]  # (types,)
    keys: Ints  # (types,): hashes of the lower-cased texts
    static_vectors: Floats | None  # (types, width)
    tags: Ints  # (words,): hashes, 0 for none. Only for an encoder that reads them
    terms: Floats | None = None  # (types, width): what a term list says


class KeyedTable(nn.Module):
    """Finds rows by hash. Row 0 is for unknown keys."""

    keys: Tensor

    def __init__(self, n_keys: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(n_keys, dtype=torch.int64))  # sorted

    @cached_property
    def _array(self) -> Ints:
        # One more key, so that every search lands somewhere.
        return np.append(self.keys.numpy(force=True), np.iinfo(np.int64).max)

    def __call__(self, keys: Ints) -> Ints:
        places = self._array.searchsorted(keys)
        return (places + 1) * (self._array.take(places) == keys)


class CharacterCNN(nn.Module):
    """The maximum over a word of a convolution three characters wide."""

    def __init__(self, *, character_width: int, output_width: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(_CHARACTER_ROWS, character_width)
        self.convolution = nn.Linear(3 * character_width, output_width)

    def forward(self, trigrams: Ints, words: Bags) -> Tensor:
        features = self.convolution(take(self.characters.weight, trigrams).flatten(1))
        return pool(features, words, "max")


def character_trigrams(words: Sequence[str]) -> tuple[Ints, Bags]:
    """The rows of each character and its neighbours, and each word's trigrams."""
    text = "\0".join(["", *words, ""]).encode("utf-32-le", "surrogatepass")
    rows: np.ndarray = _CHARACTER_ROW.take(np.frombuffer(text, dtype="<u4"))
    lengths = np.array([*map(len, words)])
    owners = np.arange(len(words)).repeat(lengths)
    numbers = np.arange(len(owners))
    return rows.take((numbers + owners)[:, None] + _AROUND), Bags(numbers, owners, lengths)


def without_repeats(trigrams: Ints, words: Bags) -> tuple[Ints, Bags]:
    keys = trigrams @ _CHARACTER_ROWS**_AROUND
    distinct, rows = np.unique(keys.astype(np.int32), return_inverse=True)
    parts = distinct[:, None] // _CHARACTER_ROWS**_AROUND % _CHARACTER_ROWS
    return parts.astype(trigrams.dtype), words._replace(rows=rows)


class TagEmbedding(nn.Module):
    """Two hashed rows a tag, so that no tag set has to be known in advance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rows = nn.Parameter(torch.randn(sum(_TAG_ROWS), width) * 0.5)

    def forward(self, tags: Ints) -> Tensor:
        rows = torch.as_tensor(tags[:, None] % _TAG_ROWS + (0, _TAG_ROWS[0]))
        return nn.functional.embedding_bag(rows.to(self.rows.device), self.rows, mode="sum")


class WordTable(nn.Module):
    """Learned vectors for the training words. Some are hidden in training, as new words will be."""

    def __init__(self, *, n_words: int, width: int, word_dropout: float, scale: float) -> None:
        super().__init__()
        self.find = KeyedTable(n_words)
        self.rows = nn.Embedding(n_words + 1, width)
        nn.init.normal_(self.rows.weight, std=scale)
        self.word_dropout = word_dropout

    def forward(self, rows: Ints) -> Tensor:
        """`rows` are from `find`."""
        if self.training:
            rows = rows * (torch.rand(len(rows)) >= self.word_dropout).numpy()
        return take(self.rows.weight, rows)


class FixedVectors(nn.Module):
    """The lexicon's word vectors. They are never trained, so unlabelled words stay comparable."""

    rows: Tensor

    def __init__(self, *, n_words: int, width: int) -> None:
        super().__init__()
        self.find = KeyedTable(n_words)
        self.register_buffer("rows", torch.zeros(n_words + 1, width))


class WindowedEncoder(nn.Module):
    """Reads a long text in overlapping windows, so that time and memory grow linearly."""

    output_width: int
    static_width: int

    def reader(self, words: Words, upstream: Tensor | None, run: Run) -> WindowReader:
        raise NotImplementedError

    def forward(
        self, words: Words, rows: Ints, output: Any, upstream: Tensor | None, run: Run = in_torch
    ) -> Any:
        """Write word k's vector to output[rows[k]]."""
        read = self.reader(words, upstream, run)
        windows = cut_windows(words.lengths.tolist(), size=_WINDOW, context=_CONTEXT)
        if len(windows) == 1:
            places = np.arange(len(rows))
            output[rows] = read(places[None], np.array([len(rows)]), places)
            return output
        at_once = _PADDED_WORDS if run is in_torch else _PADDED_IN_RUNTIME
        for group in group_windows(windows, max_words=at_once):
            starts, stops, own_starts, own_stops = np.array(group).T
            longest = group[0].size
            places = np.minimum(starts[:, None] + np.arange(longest), stops[:, None] - 1)
            owned, window = ragged_range(own_starts, own_stops)
            kept = window * longest + owned - starts[window]
            output[rows[owned]] = read(places, stops - starts, kept)
        return output
