"""What a head reads: the words of several texts, laid end to end."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..arrays import Floats, Ints, ragged_range


class Matches(NamedTuple):
    """Occurrences of lexicon n-grams, sorted by start."""

    starts: Ints
    lengths: Ints
    ngrams: Ints  # numbers in the lexicon
    words: Ints  # (all words,): each word's row in `word_vectors`, or -1
    word_vectors: Floats


class WordBatch(NamedTuple):
    vectors: Tensor  # (words, width)
    lengths: Ints  # (texts,), none of them 0
    max_width: int  # of a candidate span
    matches: Matches | None = None

    def text_ends(self) -> Ints:
        """For each word, where its text ends."""
        return np.repeat(self.lengths.cumsum(), self.lengths)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.vectors.device)


def span_means(vectors: Tensor, starts: Ints, ends: Ints) -> Tensor:
    """The mean of vectors[start:end] for each span.

    Differences of running sums would be cheaper, but their rounding depends on the batch.
    """
    rows, _ = ragged_range(starts, ends)
    offsets = np.cumsum(ends - starts) - (ends - starts)
    device = vectors.device
    return embedding_bag(
        torch.as_tensor(rows, device=device), vectors, torch.as_tensor(offsets, device=device)
    )
