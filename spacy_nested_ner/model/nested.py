"""The whole model, any encoder under any head, as the component sees it.

Prediction is `Words(docs)`, then the `Chart`: encode the words, score the spans, decode.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from spacy.tokens import Doc
from thinc.api import Model, deserialize_attr, serialize_attr

from ..data.nesting import Extent
from ..errors import NestedNERError
from ..lexicon import Lexicon
from ..lexicon.lexicon import merge_lexicons
from .backend import has_bfloat16
from .decoding import Candidates, ScoredMention, Thresholds, min_probability
from .encoders.bilstm import BiLSTMLayer
from .encoders.encoder import (
    FittedLayer,
    Tok2Vec,
    TrainingData,
    begin_update,
    has_transformer,
    predict_words,
    sample_width,
)
from .encoders.transformer import bfloat16_products, load_transformers_safely
from .features import Floats, Ints, Terms, Words, cut_windows, pack_windows, ragged_range
from .gold import Gold, Skipped
from .heads.head import HeadLayer

When = Literal["never", "training", "always"]

_WORDS_AT_ONCE = 4096


class Chart:
    """The model's output for a batch. Spans are scored when mentions or a loss are asked for,
    since training adds the gold to the candidates.
    """

    def __init__(
        self, model: "NestedModel", words: Words, in_training: torch.Tensor | None = None
    ) -> None:
        """`in_training` are the words' vectors, where a gradient is wanted."""
        self.words, self._model, self._head = words, model, model.head
        self._in_training = in_training

    def decode(
        self,
        thresholds: Thresholds,
        fixed: Sequence[Sequence[Extent]] = (),
        *,
        tree_only: bool = False,
    ) -> list[list[ScoredMention]]:
        """Each Doc's mentions, which cross none of its `fixed` spans. Both count its tokens."""
        tokens, firsts = self.words.tokens, self.words.token_edges.tolist()
        in_words = [
            (int(tokens.searchsorted(first + start)), int(tokens.searchsorted(first + end)))
            for spans, first in zip(fixed, firsts, strict=False)
            for start, end in spans
        ]
        found: list[list[ScoredMention]] = [[] for _ in firsts[1:]]
        for edges, label, probability in self._mentions(thresholds, in_words, tree_only):
            doc = bisect_right(firsts, tokens.item(edges[0])) - 1
            # An end follows its last word, whatever whitespace comes after that.
            own = [tokens.item(edge - k % 2) + k % 2 - firsts[doc] for k, edge in enumerate(edges)]
            found[doc].append((tuple(own), label, probability))
        return found

    def _mentions(
        self, thresholds: Thresholds, fixed: Sequence[Extent] = (), tree_only: bool = False
    ) -> list[ScoredMention]:
        """The same for the whole batch, in words."""
        parts = self._score(None if tree_only else min_probability(thresholds.discontinuous))
        head = self._head
        return head.module.decode(parts, head.classes, thresholds.continuous, fixed, tree_only)

    def _score(self, min_probability: float | None = None) -> Iterator[Candidates]:
        """The candidates, a bounded part of the batch at a time.

        A span's score depends on its own words and the one either side. So windows that overlap
        by more than the widest span give just what the whole text would.
        """
        words, head = self.words, self._head
        run = head.backend(int8=self._model.int8 == "all")
        if 0 < len(words) <= _WORDS_AT_ONCE:
            batch = head.batch(words, np.arange(len(words)), words.lengths[words.lengths > 0])
            yield head.module(self._vectors, batch, run, min_probability)
            return
        lengths = words.lengths.tolist()
        windows = cut_windows(lengths, size=_WORDS_AT_ONCE, context=head.max_width + 1)
        for group in pack_windows(windows, max_words=_WORDS_AT_ONCE):
            starts, stops, own_starts, own_stops = np.array(group).T
            places, window = ragged_range(starts, stops)
            batch = head.batch(words, places, stops - starts)
            # A span belongs to the window that owns its first word.
            batch.limits[(places < own_starts[window]) | (places >= own_stops[window])] = 0
            vectors = self._window_vectors(places, starts, stops)
            yield head.module(vectors, batch, run, min_probability).at(places)

    @cached_property
    def _vectors(self) -> Floats:
        return self._model.encode(self.words)

    def _window_vectors(self, places: Ints, starts: Ints, stops: Ints) -> Floats:
        """A transformer's vectors are wide, so it is given only these windows, each as a Doc."""
        if not self._model.has_transformer:
            is_run = places[-1] + 1 - places[0] == len(places) and (starts[1:] == stops[:-1]).all()
            return self._vectors[starts[0] : stops[-1]] if is_run else self._vectors.take(places, 0)
        words, docs = self.words, []
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            number = int(words.word_edges.searchsorted(start, "right")) - 1
            first, last = (words.tokens[[start, stop - 1]] - words.token_edges[number]).tolist()
            doc, is_whole = words.docs[number], stop - start == words.lengths[number]
            docs.append(doc if is_whole else doc[first : last + 1].as_doc())
        return self._model.encode(Words(docs))

    def loss(self, gold: Sequence[Gold]) -> torch.Tensor:
        """The loss against each Doc's gold, which counts words and not whitespace tokens."""
        words, head, vectors = self.words, self._head, self._in_training
        if not words:
            return torch.zeros(())
        head.backend(is_train=vectors is not None)
        if vectors is None:
            vectors = torch.as_tensor(self._vectors, device=head.module.device)
        batch = head.batch(words, np.arange(len(words)), words.lengths[words.lengths > 0])
        return head.module.loss(vectors, batch, Gold.join(gold)) + self._imitation_loss(vectors)

    def _imitation_loss(self, vectors: torch.Tensor) -> torch.Tensor | int:
        model = self._model
        if model.teacher is None or not isinstance(model.tok2vec, BiLSTMLayer):
            return 0
        targets = predict_words(model.teacher, self.words)
        with model.precision(is_train=True):
            return model.tok2vec.module.imitation_loss(vectors, targets)

    def as_gold(self, thresholds: Thresholds, n_labels: int) -> list[Gold]:
        """The mentions, for `loss`. They say nothing of the labels that this model lacks."""
        is_new = np.arange(n_labels) >= self._head.classes.labels.shape[1]
        gold = Gold([], [], np.tile(is_new, (len(self.words), 1)))
        return [gold.with_mentions([mention[:2] for mention in self._mentions(thresholds)])]

    def uncertainty(self) -> Floats:
        """For each word of the batch, its share of the errors that the model itself expects."""
        shares = np.zeros(len(self.words))
        for starts, ends, scores, *_ in self._score():
            errors = 1 - 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)
            words, span = ragged_range(starts, ends)
            np.add.at(shares, words, (errors / (ends - starts))[span])
        return shares


class NestedModel(Model[list[Doc], Chart]):
    def __init__(self, tok2vec: Tok2Vec, head: Model, bfloat16: When) -> None:
        # spaCy's set_output looks for the first, and thinc saves the second.
        attrs = {"resize_output": NestedModel.resize, "trained_on": Fingerprints()}
        super().__init__("nested_ner", _forward, layers=[tok2vec, head], attrs=attrs)
        self.bfloat16 = bfloat16
        self.teacher: Tok2Vec | None = None  # no layer of ours, so it is never saved

    @property
    def tok2vec(self) -> Tok2Vec:
        return self.layers[0]  # looked up each time, because replace_listeners swaps it

    @property
    def head(self) -> HeadLayer:
        return self.layers[1]  # type: ignore[return-value]

    @property
    def trained_on(self) -> "Fingerprints":
        return self.attrs["trained_on"]

    @property
    def listens(self) -> bool:
        """Whether the encoder is another component's."""
        return any(layer.name.endswith("listener") for layer in self.tok2vec.walk())

    @property
    def has_transformer(self) -> bool:
        return has_transformer(self.tok2vec)

    @property
    def is_built(self) -> bool:
        return self.head.shim.is_built

    @property
    def int8(self) -> str:
        """Where it predicts in int8: nowhere (""), in the "encoder", or in "all"."""
        return self.tok2vec.module.int8 if isinstance(self.tok2vec, BiLSTMLayer) else ""

    def encode(self, words: Words) -> Floats:
        with self.precision(is_train=False):
            return predict_words(self.tok2vec, words)

    def precision(self, *, is_train: bool) -> AbstractContextManager:
        """The block in which the encoder runs."""
        is_wanted = self.bfloat16 == "always" or (self.bfloat16 == "training" and is_train)
        return bfloat16_products(self.tok2vec) if is_wanted and has_bfloat16() else nullcontext()

    def copy(self) -> "NestedModel":
        return deepcopy(self)  # thinc's own copy would be a plain Model

    def build_from(
        self, docs: list[Doc], lexicon: Lexicon, n_labels: int, cache: Path | None, terms: Terms
    ) -> None:
        """Size every layer from the training texts, and give it fresh weights."""
        sample = [Doc(docs[0].vocab, words=["a", "sample", "text"])]
        data = TrainingData(docs, sample, lexicon, cache, terms)
        if terms and not self._bilstms():
            raise NestedNERError(
                "Only the BiLSTMEncoder reads a term list. Leave out --terms, or use the "
                "default, subword, frozen, transformer or hire config."
            )
        self.trained_on.clear()
        load_transformers_safely(self.tok2vec)
        for layer in self.tok2vec.walk(order="dfs_post"):
            if isinstance(layer, FittedLayer):
                layer.prepare(data)
        self.head.build(sample_width(self.tok2vec, sample), n_labels, lexicon)

    def resize(self, n_labels: int) -> None:
        """Add labels. A model that is not built yet gets its number from `build_from`."""
        if self.is_built:
            self.head.resize(n_labels)

    def imitate(self, teacher: Tok2Vec | None) -> None:
        """From now on, also learn to predict this encoder's vectors. None ends that."""
        if teacher is not self.teacher and isinstance(self.tok2vec, BiLSTMLayer):
            self.tok2vec.shim.resize({}, teacher_width=teacher.get_dim("nO") if teacher else 0)
            self.teacher = teacher

    def scan(
        self, docs: Sequence[Doc], gold: Sequence[Gold], *, is_corpus: bool
    ) -> tuple[list[Gold], list[Skipped]]:
        """Resize for the gold of a batch or a corpus. Return what can be learned, and the rest."""
        words = Words(docs)
        gold, skipped = self.head.scan(words, gold, is_corpus)
        for layer in self._bilstms() if is_corpus and words else ():
            layer.scan(words, Gold.join(gold))
        return gold, skipped

    def extend_lexicon(self, addition: Lexicon) -> tuple[Lexicon, Lexicon]:
        """Merge `addition` into a trained model's lexicon. Return the lexicon before and after."""
        old = self.head.lexicon
        if old is None or not self.head.takes_any_ngram:
            raise NestedNERError(
                "Only a FilteredChartHead that was trained with use_lexicon can take more text. "
                "Train this model again, with the text in --text."
            )
        merged = self.head.lexicon = merge_lexicons(old, addition)
        for layer in self._bilstms():
            layer.set_lexicon(merged)
        return old, merged

    def _bilstms(self) -> list[BiLSTMLayer]:
        return [layer for layer in self.tok2vec.walk() if isinstance(layer, BiLSTMLayer)]


class Fingerprints(set[int]):
    """Those of the annotated texts that the model has learned from."""


@serialize_attr.register(Fingerprints)
def _serialize(_: Fingerprints, value: Fingerprints, name: str, model: Model) -> bytes:
    return np.array(sorted(value), dtype="<i8").tobytes()


@deserialize_attr.register(Fingerprints)
def _deserialize(_: Fingerprints, value: bytes, name: str, model: Model) -> Fingerprints:
    return Fingerprints(np.frombuffer(value, dtype="<i8").tolist())


def _forward(model: NestedModel, docs: list[Doc], is_train: bool) -> tuple[Chart, Callable]:
    words = Words(docs)
    if not is_train:
        return Chart(model, words), list
    with model.precision(is_train=True):
        vectors, backprop_encoder = begin_update(model.tok2vec, words, model.head.module.device)

    def backprop(loss: torch.Tensor) -> Any:
        if loss.requires_grad:
            loss.backward()
        return backprop_encoder()

    return Chart(model, words, vectors), backprop
