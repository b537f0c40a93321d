"""The whole model, any encoder under any head, as the component sees it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from spacy.tokens import Doc
from thinc.api import Model, deserialize_attr, serialize_attr
from thinc.types import Floats2d

from .._compat import torch_modules
from ..errors import NestedNERError
from ..lexicon import Lexicon
from ..lexicon.merging import merge_lexicons
from .chart import Chart
from .encoder import BiLSTMLayer
from .head import HeadLayer
from .network.terms import Terms
from .shim import TorchLayer, has_bfloat16
from .transformer import load_transformers_safely
from .words import Tok2Vec, TrainingData, sample_width

When = Literal["never", "training", "always"]


class NestedModel(Model[list[Doc], Chart]):
    def __init__(self, tok2vec: Tok2Vec, head: Model, bfloat16: When) -> None:
        # spaCy's set_output looks for the first, and thinc saves the second.
        attrs = {"resize_output": _resize_output, "trained_on": Fingerprints()}
        super().__init__("nested_ner", _forward, layers=[tok2vec, head], attrs=attrs)
        self.bfloat16 = bfloat16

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
        return any(layer.name.endswith("transformer") for layer in self.tok2vec.walk())

    def copy(self) -> "NestedModel":
        return deepcopy(self)  # thinc's own copy would be a plain Model

    def build_from(
        self, docs: list[Doc], lexicon: Lexicon, n_labels: int, cache: Path | None, terms: Terms
    ) -> None:
        """Size every layer from the training texts, and give it fresh weights."""
        sample = [Doc(docs[0].vocab, words=["a", "sample", "text"])]
        data = TrainingData(docs, sample, lexicon, cache, terms)
        if terms and not any(isinstance(layer, BiLSTMLayer) for layer in self.tok2vec.walk()):
            raise NestedNERError(
                "Only the BiLSTMEncoder reads a term list. Leave out --vars.terms, or use the "
                "default, frozen, transformer or hire config."
            )
        self.trained_on.clear()
        load_transformers_safely(self.tok2vec)
        for layer in self.tok2vec.walk(order="dfs_post"):
            if isinstance(layer, TorchLayer):
                layer.prepare(data)
        self.head.build(sample_width(self.tok2vec, sample), n_labels, lexicon)

    def extend_lexicon(self, addition: Lexicon) -> tuple[Lexicon, Lexicon]:
        """Merge `addition` into a trained model's lexicon. Return the lexicon before and after."""
        old = self.head.lexicon
        if old is None or not self.head.shim.sizes.get("lexicon_width"):
            raise NestedNERError(
                "Only a FilteredChartHead that was trained with use_lexicon can take more text. "
                "Train this model again, with the text in --vars.text."
            )
        merged = self.head.lexicon = merge_lexicons(old, addition)
        for layer in self.tok2vec.walk():
            if isinstance(layer, BiLSTMLayer):
                layer.set_lexicon(merged)
        return old, merged


class Fingerprints(set[int]):
    """Those of the annotated texts that the model has learned from."""


@serialize_attr.register(Fingerprints)
def _serialize(_: Fingerprints, value: Fingerprints, name: str, model: Model) -> bytes:
    return np.array(sorted(value), dtype="<i8").tobytes()


@deserialize_attr.register(Fingerprints)
def _deserialize(_: Fingerprints, value: bytes, name: str, model: Model) -> Fingerprints:
    return Fingerprints(np.frombuffer(value, dtype="<i8").tolist())


def _forward(model: NestedModel, docs: list[Doc], is_train: bool) -> tuple[Chart, Callable]:
    vectors: Any
    backprop_tok2vec: Callable
    if not is_train and isinstance(model.tok2vec, BiLSTMLayer) and model.tok2vec.has_runtime:
        model.head.shim.follow_encoder(is_int8=model.tok2vec.head_is_int8)
        vectors, backprop_tok2vec = model.tok2vec(docs, False)
    # With no words there is nothing to find, and a listener would fail on the empty batch.
    elif not is_train and (model.has_transformer or all(t.is_space for doc in docs for t in doc)):
        # A transformer's vectors are wide, so the chart asks for a part of the batch at a time.
        vectors, backprop_tok2vec = partial(_encode, model), list
    else:
        with _bfloat16_products(model.tok2vec, model.bfloat16, is_train):
            vectors, backprop_tok2vec = model.tok2vec(docs, is_train)
    chart, backprop_head = model.head((docs, vectors), is_train)

    def backprop(loss: torch.Tensor) -> Any:
        # Even with zeros: the last listener to report sets off a shared encoder's update.
        return backprop_tok2vec(backprop_head(loss))

    return chart, backprop


def _encode(model: NestedModel, docs: list[Doc]) -> list[Floats2d]:
    with _bfloat16_products(model.tok2vec, model.bfloat16, False):
        return model.tok2vec.predict(docs)


def _resize_output(model: NestedModel, n_labels: int) -> None:
    model.head.resize(n_labels)


@contextmanager
def _bfloat16_products(encoder: Model, when: When, is_train: bool) -> Iterator[None]:
    """bfloat16 matrix products on the processors that have them. Weights stay float32."""
    with ExitStack() as stack:
        if (when == "always" or (when == "training" and is_train)) and has_bfloat16():
            stack.enter_context(torch.autocast("cpu", torch.bfloat16))
            for module in torch_modules(encoder):
                stack.enter_context(module.register_forward_hook(_as_float32))
        yield


def _as_float32(module: Any, inputs: Any, output: Any) -> Any:
    """thinc hands outputs to numpy, which has no bfloat16."""
    if isinstance(output, torch.Tensor):
        return output.float() if output.dtype == torch.bfloat16 else output
    if isinstance(output, dict):
        for key in output:
            output[key] = _as_float32(module, inputs, output[key])
    elif type(output) in (tuple, list):
        return type(output)(_as_float32(module, inputs, part) for part in output)
    return output
