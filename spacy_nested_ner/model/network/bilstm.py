from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Floats, Ints
from .dropout import Dropout
from .encoder import (
    CharacterCNN,
    FixedVectors,
    TagEmbedding,
    WindowedEncoder,
    WindowReader,
    Words,
    WordTable,
    character_trigrams,
    without_repeats,
)
from .operations import Bags, Run, beside, bilstm, take, unit_variance
from .terms import TermTable

_CHARACTERS_AT_ONCE = 32_768
_MANY_WORDS = 200


class BiLSTMEncoder(WindowedEncoder):
    """A BiLSTM over [word; characters; lexicon vector; static vector; terms; tag; upstream].

    `upstream` is the output of another encoder, such as a transformer. It also goes round the
    LSTM, straight to the head.

    `input_range` is the lowest and the highest value of each input. The runtime uses int8 for a
    module that has it.
    """

    input_range: Tensor | None

    def __init__(
        self,
        *,
        n_words: int,
        n_lexicon_words: int,
        lexicon_width: int,
        static_width: int,
        upstream_width: int,
        width: int,
        depth: int,
        word_width: int,
        character_width: int,
        tag_width: int,
        word_dropout: float,
        character_dropout: float,
        terms: dict[str, int] | None = None,
        int8: str = "",
    ) -> None:
        super().__init__()
        self.output_width, self.static_width = width + upstream_width, static_width
        self.upstream_width, self.character_dropout = upstream_width, character_dropout
        self.words = WordTable(
            n_words=n_words, width=word_width, word_dropout=word_dropout, scale=0.1
        )
        self.characters = CharacterCNN(character_width=32, output_width=character_width)
        self.lexicon = FixedVectors(n_words=n_lexicon_words, width=lexicon_width)
        self.tags = TagEmbedding(tag_width) if tag_width else None
        self.dropout = Dropout()
        self.terms = TermTable(**terms) if terms else None
        given = lexicon_width + static_width + upstream_width
        given += self.terms.width if self.terms else 0
        inputs = [word_width + character_width + tag_width + given] + [width] * (depth - 1)
        self.forwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in inputs)
        self.backwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in inputs)
        self.register_buffer("input_range", torch.zeros(2, inputs[0]) if int8 else None)

    def embed(self, words: Words, run: Run) -> Any:
        """A row for each distinct word."""
        if sum(map(len, words.texts)) <= _CHARACTERS_AT_ONCE:
            return self._embed_block(words, slice(None), run)
        ends = np.cumsum([*map(len, words.texts)])
        cuts = np.flatnonzero(np.diff(ends // _CHARACTERS_AT_ONCE)) + 1
        blocks = pairwise([0, *cuts.tolist(), len(ends)])
        parts = [self._embed_block(words, slice(*block), run) for block in blocks]
        return torch.cat(parts) if isinstance(parts[0], Tensor) else np.concatenate(parts)

    def _embed_block(self, words: Words, block: slice, run: Run) -> Any:
        keys = words.keys[block]
        rows = self.words.find(keys), self.lexicon.find(keys)
        given = (
            None if each is None else each[block] for each in (words.static_vectors, words.terms)
        )
        spelling = character_trigrams(words.texts[block])
        if len(keys) > _MANY_WORDS and not self.training:
            spelling = without_repeats(*spelling)
        return run(self._embed, *spelling, *rows, *given)

    def _embed(
        self,
        trigrams: Ints,
        spellings: Bags,
        own_rows: Ints,
        lexicon_rows: Ints,
        static_vectors: Floats | None,
        terms: Floats | None,
    ) -> Tensor:
        spelled = self.characters(trigrams, spellings)
        counted = unit_variance(take(self.lexicon.rows, lexicon_rows))
        if self.training and self.character_dropout:
            # Spelling alone can memorise the training set, and the lexicon would go unused.
            hidden = torch.rand(len(spelled), device=spelled.device) < self.character_dropout
            spelled = spelled * ~(hidden & counted.any(1))[:, None]
        parts = [self.words(own_rows), spelled, counted]
        if static_vectors is not None:
            parts.append(unit_variance(beside(static_vectors, spelled)))
        if terms is not None:
            parts.append(beside(terms, spelled))
        return torch.cat(parts, dim=1)

    def reader(self, words: Words, upstream: Tensor | None, run: Run) -> WindowReader:
        table = self.embed(words, run)

        def read(places: Ints, lengths: Ints, kept: Ints) -> Any:
            more = []
            if self.tags is not None:
                more.append(self.tags(words.tags[places].ravel()).unflatten(0, places.shape))
            if upstream is not None:
                more.append(take(upstream, places))
            return run(self._encode, table, words.types[places], lengths, kept, *more)

        return read

    def _encode(
        self, table: Tensor, types: Ints, lengths: Ints, kept: Ints, *more: Tensor
    ) -> Tensor:
        inputs = torch.cat([take(table, types), *more], dim=2) if more else take(table, types)
        states = inputs.transpose(0, 1).contiguous()  # (longest, windows, width)
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            states = bilstm(self.dropout(states), lengths, forwards, backwards)
        states = states.transpose(0, 1)
        if self.upstream_width:
            states = torch.cat([states, inputs[:, :, -self.upstream_width :]], dim=2)
        return take(states.flatten(0, -2), kept).float()
