"""What the encoders share: vectors for words out of context, and windows over a long text."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Floats, Ints, ragged_range
from ..windows import Window, cut_windows, group_windows

_OWN_ROW_BELOW = 384  # the Latin alphabets; other characters share the remaining rows
_CHARACTER_ROWS = 1024
_TAG_ROWS = (251, 241)
WORDS_AT_ONCE = 4096
Embedder = Callable[[Ints], Tensor]  # places in the batch, of any shape -> (..., width)
_WINDOW, _CONTEXT = 128, 24
LONGEST_WINDOW = _WINDOW + 2 * _CONTEXT
_PADDED_WORDS = 2048


class Words(NamedTuple):
    """The words of several texts, laid end to end."""

    lengths: Ints  # (texts,)
    types: Ints  # (words,): a place in each field that is of (types,)
    texts: list[str]  # (types,)
    keys: Ints  # (types,): hashes of the lower-cased texts
    static_vectors: Floats | None  # (types, width)
    tags: Ints  # (words,): hashes, 0 for none
    terms: Floats | None = None  # (types, width): what a term list says


class KeyedTable(nn.Module):
    """Finds rows by hash. Row 0 is for unknown keys."""

    keys: Tensor

    def __init__(self, n_keys: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(n_keys, dtype=torch.int64))  # sorted

    def forward(self, keys: Ints) -> Tensor:
        wanted = torch.as_tensor(keys, device=self.keys.device).contiguous()
        if len(self.keys) == 0:
            return torch.zeros_like(wanted)
        rows = torch.searchsorted(self.keys, wanted).clamp(max=len(self.keys) - 1)
        return (rows + 1) * (self.keys[rows] == wanted)


class CharacterCNN(nn.Module):
    """The maximum over a word of a convolution three characters wide."""

    def __init__(self, *, character_width: int, output_width: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(_CHARACTER_ROWS, character_width)
        self.convolution = nn.Linear(3 * character_width, output_width)

    def forward(self, words: Sequence[str]) -> Tensor:
        blocks = range(0, len(words), WORDS_AT_ONCE)
        return torch.cat([self._embed(words[k : k + WORDS_AT_ONCE]) for k in blocks])

    def _embed(self, words: Sequence[str]) -> Tensor:
        device = self.convolution.weight.device
        trigrams, offsets = (torch.as_tensor(a, device=device) for a in character_trigrams(words))
        features = self.convolution(self.characters(trigrams).flatten(1))
        everything = torch.arange(len(features), device=device)
        return nn.functional.embedding_bag(everything, features, offsets, mode="max")


def character_trigrams(words: Sequence[str]) -> tuple[Ints, Ints]:
    """The rows of each character and its neighbours, and where each word's trigrams begin."""
    text = "\0".join(["", *words, ""]).encode("utf-32-le", "surrogatepass")
    rows = np.frombuffer(text, dtype="<u4").astype(np.int64)
    rare = rows >= _OWN_ROW_BELOW
    rows[rare] = _OWN_ROW_BELOW + rows[rare] % (_CHARACTER_ROWS - _OWN_ROW_BELOW)
    lengths = np.fromiter(map(len, words), dtype=np.int64, count=len(words))
    separators_before = np.arange(len(words)).repeat(lengths)
    firsts = np.arange(len(separators_before)) + separators_before
    return rows[firsts[:, None] + np.arange(3)], lengths.cumsum() - lengths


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

    def forward(self, keys: Ints) -> Tensor:
        rows = self.find(keys)
        if self.training:
            rows = rows * (torch.rand(len(rows), device=rows.device) >= self.word_dropout)
        return self.rows(rows)


class FixedVectors(nn.Module):
    """The lexicon's word vectors. They are never trained, so unlabelled words stay comparable."""

    rows: Tensor

    def __init__(self, *, n_words: int, width: int) -> None:
        super().__init__()
        self.find = KeyedTable(n_words)
        self.register_buffer("rows", torch.zeros(n_words + 1, width))

    def forward(self, keys: Ints) -> Tensor:
        return self.rows[self.find(keys)]


def unit_variance(vectors: Tensor) -> Tensor:
    """Rescale rows, whatever their source, to the size of the other inputs."""
    return nn.functional.normalize(vectors, dim=1) * vectors.shape[1] ** 0.5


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
        for group in group_windows(text_windows(words.lengths), max_words=_PADDED_WORDS):
            starts, stops, own_starts, own_stops = np.array(group).T
            longest = group[0].size
            places = np.minimum(starts[:, None] + np.arange(longest), stops[:, None] - 1)
            encoded = self.encode(embed(places), stops - starts).flatten(0, 1)
            owned, window = ragged_range(own_starts, own_stops)
            kept = torch.as_tensor(window * longest + owned - starts[window], device=output.device)
            target = torch.as_tensor(rows[owned], device=output.device)
            output.index_copy_(0, target, encoded.index_select(0, kept).float())
        return output
