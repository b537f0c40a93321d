"""A head as a thinc layer: its torch module, its lexicon, and what the gold has shown it."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
from thinc.api import Model, deserialize_attr, serialize_attr

from ..errors import check_at_least
from ..lexicon import Lexicon
from .arrays import Bools, Floats, Ints
from .gold import LabelledSpan, class_table, shared_spans
from .network.batch import Matches
from .network.general_head import GeneralHead
from .network.head import class_terms
from .shim import ModuleShim, TorchLayer


class HeadLayer(TorchLayer):
    """thinc saves a layer's attrs, so all that must be saved is kept there and read only here."""

    def __init__(
        self,
        forward: Callable,
        shim: ModuleShim,
        lexicon_sizes: Sequence[str],
        use_lexicon: bool,
        max_width: int | None,
    ) -> None:
        """`lexicon_sizes` names the sizes of the lexicon that the module is built with."""
        check_at_least(1, max_width=max_width)
        super().__init__("nested_ner_head", forward, shim, dims={"nI": None})
        self.attrs.update(matcher=Matcher(), n_labels=0, label_sets=[], longest_gold=1)
        self.lexicon_sizes, self.use_lexicon, self.max_width = lexicon_sizes, use_lexicon, max_width

    @property
    def matcher(self) -> "Matcher":
        return self.attrs["matcher"]

    @property
    def lexicon(self) -> Lexicon | None:
        return self.matcher.lexicon

    @lexicon.setter
    def lexicon(self, lexicon: Lexicon | None) -> None:
        self.attrs["matcher"] = Matcher(lexicon)

    @property
    def classes(self) -> Bools:
        return _classes(self.attrs["n_labels"], *map(tuple, self.attrs["label_sets"]))[0]

    @property
    def class_terms(self) -> Floats:
        return _classes(self.attrs["n_labels"], *map(tuple, self.attrs["label_sets"]))[1]

    @property
    def reach(self) -> int:
        """The widest span that can be found."""
        return self.max_width or self.shim.module.reach(self.attrs["longest_gold"])

    def build(self, input_width: int, n_labels: int, lexicon: Lexicon) -> None:
        self.lexicon = lexicon if self.use_lexicon and len(lexicon.ngrams) else None
        self.attrs.update(n_labels=n_labels, label_sets=[], longest_gold=1)
        self.set_dim("nI", input_width, force=True)
        count, longest = lexicon.ngrams.shape
        known = {
            "lexicon_width": lexicon.vectors.shape[1],
            "n_ngrams": count,
            "longest_ngram": longest,
        }
        sizes = {name: known[name] if self.lexicon else 0 for name in self.lexicon_sizes}
        self.shim.build(input_width=input_width, n_labels=n_labels, **sizes)

    def resize(self, n_labels: int) -> None:
        self.shim.module.add_labels(n_labels - self.attrs["n_labels"])
        self.shim.forget_runtime()
        self.shim.sizes["n_labels"] = self.attrs["n_labels"] = n_labels

    def has_role(self, role: str) -> bool:
        return role in self.shim.module.roles

    def grow(self, role: str) -> None:
        """Take on crossing mentions ("crossing") or discontinuous ones ("cover"), if it can."""
        if not self.has_role(role) and isinstance(self.shim.module, GeneralHead):
            self.shim.module.grow(role)
            self.shim.sizes[role] = True
            self.shim.forget_runtime()

    def make_room(self, mentions: Iterable[list[LabelledSpan]], longest_cover: int = 0) -> int:
        """Admit the lengths and label sets of each text's mentions, and return the reach."""
        label_sets = self.attrs["label_sets"]
        self.attrs["longest_gold"] = max(self.attrs["longest_gold"], longest_cover)
        for spans in mentions:
            widest = max((end - start for start, end, _ in spans), default=1)
            self.attrs["longest_gold"] = max(self.attrs["longest_gold"], widest)
            label_sets.extend([each for each in shared_spans(spans) if each not in label_sets])
        return self.reach


@lru_cache(16)
def _classes(n_labels: int, *label_sets: tuple[int, ...]) -> tuple[Bools, Floats]:
    table = class_table(n_labels, label_sets)
    return table, class_terms(table)


class Matcher:
    """Finds the lexicon's n-grams among a batch's words."""

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon and lexicon.without_words()  # a model holds no training text
        keys = lexicon.keys if lexicon else np.zeros(0, dtype=np.int64)
        self._ids = np.append(np.argsort(keys), -1)  # one more, so that every search lands
        self._keys = np.append(np.sort(keys), np.iinfo(np.int64).max)

    def __call__(self, keys: Ints, text_ends: Ints | None = None) -> Matches | None:
        if self.lexicon is None:
            return None
        places = self._keys.searchsorted(keys)
        places[self._keys.take(places) != keys] = -1
        words = self._ids.take(places)
        starts, lengths, ngrams = self.lexicon.match(words)
        if text_ends is not None:
            kept = starts + lengths <= text_ends[starts]
            starts, lengths, ngrams = starts[kept], lengths[kept], ngrams[kept]
        return Matches(starts, lengths, ngrams, words, self.lexicon.vectors)


@serialize_attr.register(Matcher)
def _serialize(_: Matcher, value: Matcher, name: str, model: Model) -> bytes:
    return b"" if value.lexicon is None else value.lexicon.to_bytes()


@deserialize_attr.register(Matcher)
def _deserialize(_: Matcher, value: bytes, name: str, model: Model) -> Matcher:
    return Matcher(Lexicon.from_bytes(value, source="The lexicon") if value else None)
