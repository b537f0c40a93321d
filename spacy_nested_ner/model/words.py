"""Docs as the model sees them: words, with the whitespace tokens left out."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from spacy.attrs import IS_SPACE, LOWER, ORTH, POS, TAG
from spacy.tokens import Doc
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d

from ..lexicon import Lexicon
from .arrays import Ints
from .network.terms import Terms

Tok2Vec = Model[list[Doc], list[Floats2d]]
_ATTRIBUTES: Any = [IS_SPACE, ORTH, LOWER, TAG, POS]


class TrainingData(NamedTuple):
    """What the layers are sized from."""

    docs: Sequence[Doc]
    sample: list[Doc]  # a few short ones, none of them empty
    lexicon: Lexicon
    cache: Path | None  # a folder for a frozen transformer's vectors
    terms: Terms


class DocWords:
    """The words of a batch, laid end to end. Hashes are signed, as torch needs them."""

    def __init__(self, docs: Sequence[Doc]) -> None:
        tables = [doc.to_array(_ATTRIBUTES) for doc in docs] or [np.zeros((0, 5), dtype=np.uint64)]
        table = (tables[0] if len(tables) == 1 else np.concatenate(tables)).view(np.int64)
        self.token_edges: Ints = np.array([0, *accumulate(map(len, docs))])
        self.tokens: Ints = (table[:, 0] == 0).nonzero()[0]  # each word's place among the tokens
        self.word_edges: Ints = self.tokens.searchsorted(self.token_edges)
        self.lengths: Ints = self.word_edges[1:] - self.word_edges[:-1]
        self.orths, self.keys = table[:, 1].take(self.tokens), table[:, 2].take(self.tokens)
        self._table = table

    @property
    def tags(self) -> Ints:
        fine, coarse = self._table[self.tokens, 3:].T
        return np.where(fine != 0, fine, coarse)

    def __len__(self) -> int:
        return len(self.tokens)

    def split(self, rows: torch.Tensor, model: Model) -> list[Floats2d]:
        """A table with a row a token, as one array a Doc."""
        return list(SplitTable(self, model.ops.asarray(torch2xp(rows.detach()))))

    def gradients(
        self, joined: torch.Tensor | None, arrays: Sequence[Floats2d], model: Model
    ) -> list[Floats2d]:
        """The gradient of the `arrays` that were `joined`, or zeros where there is none."""
        if joined is None or joined.grad is None:
            return [model.ops.alloc2f(*array.shape) for array in arrays]
        return self.split(joined.grad, model)


class SplitTable(list[Floats2d]):
    """One array a Doc, which knows its words and the table that it was cut from."""

    def __init__(self, words: DocWords, table: Any) -> None:
        super().__init__(table[start:stop] for start, stop in pairwise(words.token_edges.tolist()))
        self.words, self.table = words, table


def join(arrays: Sequence[Floats2d], device: torch.device) -> torch.Tensor:
    """One array a Doc as a tensor with a row a token. An empty Doc's array may have any width."""
    tensors = [xp2torch(array, device=device) for array in arrays if len(array)]
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors)


def sample_width(encoder: Model, docs: list[Doc]) -> int:
    """Initialise an encoder and measure it. A listener does not always know its own width."""
    encoder.initialize(X=docs)
    return encoder.predict(docs)[0].shape[1]
