"""Finds the lexicon's n-grams among a batch's words. Saved with the head, as a thinc attr."""

import numpy as np
from thinc.api import Model, deserialize_attr, serialize_attr

from ..lexicon import Lexicon
from .arrays import Ints
from .network.batch import Matches
from .words import word_keys


class Matcher:
    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon
        keys = word_keys(lexicon.words if lexicon else [])
        self._ids = np.argsort(keys)
        self._keys = keys[self._ids]

    def __call__(self, keys: Ints, text_ends: Ints) -> Matches | None:
        if self.lexicon is None:
            return None
        places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        words = np.where(self._keys[places] == keys, self._ids[places], -1)
        starts, lengths, ngrams = self.lexicon.match(words)
        kept = starts + lengths <= text_ends[starts]
        return Matches(starts[kept], lengths[kept], ngrams[kept], words, self.lexicon.vectors)


@serialize_attr.register(Matcher)
def _serialize(_: Matcher, value: Matcher, name: str, model: Model) -> bytes:
    return b"" if value.lexicon is None else value.lexicon.to_bytes()


@deserialize_attr.register(Matcher)
def _deserialize(_: Matcher, value: bytes, name: str, model: Model) -> Matcher:
    return Matcher(Lexicon.from_bytes(value, source="The lexicon") if value else None)
