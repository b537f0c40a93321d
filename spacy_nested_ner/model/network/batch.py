"""What a head reads: the words of several texts, laid end to end."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import Floats, Ints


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
