"""A list of terms as an input of the BiLSTM."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ...lexicon.trie import NO_ID, Trie, walk
from ..features import Bools, Floats, Ints, Terms, ragged_range
from .encoder import KeyedTable

# One of these inputs must teach as quickly as the hundred of a word's spelling.
TERM_STRENGTH = 12.0
# In training. A list that was made from the training data is better there than it will be in use.
_HIDDEN_TERMS = 0.25


class TermTable(nn.Module):
    """For each of the list's labels: does a term start at the word, end at it, hold it, or is it
    the word alone? The list's labels need not be the model's, which learns what they are worth.
    """

    rows: Tensor
    labels: Tensor

    def __init__(self, *, n_words: int, n_terms: int, longest: int, n_labels: int) -> None:
        super().__init__()
        self.find, self.width = KeyedTable(n_words), 4 * n_labels
        self.register_buffer("rows", torch.zeros(n_terms, longest, dtype=torch.int32))
        self.register_buffer("labels", torch.zeros(n_terms, n_labels, dtype=torch.bool))

    @staticmethod
    def sizes(terms: Terms) -> dict[str, int]:
        return {
            "n_words": len({key for term in terms for key in term}),
            "n_terms": len(terms),
            "longest": max(map(len, terms)),
            "n_labels": len(set().union(*terms.values())),
        }

    def fill(self, terms: Terms) -> None:
        keys = sorted({key for term in terms for key in term})
        numbers = {key: number for number, key in enumerate(keys)}
        names = sorted(set().union(*terms.values()))
        rows = np.full(self.rows.shape, NO_ID, dtype=np.int32)
        for row, term in zip(rows, terms, strict=True):
            row[: len(term)] = [numbers[key] for key in term]
        self.find.keys.copy_(torch.as_tensor(keys))
        self.rows.copy_(torch.as_tensor(rows))
        self.labels.copy_(
            torch.as_tensor([[name in own for name in names] for own in terms.values()])
        )

    @cached_property
    def _trie(self) -> tuple[Trie, Bools]:
        return Trie(self.rows.cpu().numpy()), self.labels.cpu().numpy()

    def forward(self, keys: Ints, lengths: Ints) -> Floats:
        """(words, width), for the words of texts laid end to end."""
        trie, labels = self._trie
        ids, text_ends = self.find(keys) - 1, lengths.cumsum().repeat(lengths)
        features = np.zeros((4, len(keys), labels.shape[1]), dtype=bool)
        for size, (starts, nodes) in enumerate(walk(trie.levels, ids, np.arange(len(ids))), 1):
            if not len(starts):
                break
            terms = trie.row_of_node[size - 1][nodes]
            kept = (terms != NO_ID) & (starts + size <= text_ends[starts])
            if self.training:
                kept &= np.random.random(len(kept)) >= _HIDDEN_TERMS
            starts, own = starts[kept], labels[terms[kept]]
            if size == 1:
                features[0, starts] = own
                continue
            features[1, starts] |= own
            features[2, starts + size - 1] |= own
            words, match = ragged_range(starts, starts + size)
            np.logical_or.at(features[3], words, own[match])
        return np.concatenate(features, axis=1, dtype=np.float32) * TERM_STRENGTH
