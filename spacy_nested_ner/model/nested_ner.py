"""The one architecture: any encoder under any head."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from spacy.tokens import Doc
from thinc.api import Model
from thinc.types import Floats2d

from ..errors import NestedNERError
from ..lexicon import Lexicon
from ..lexicon.merging import merge_lexicons
from .chart import Chart
from .gold import LabelledSpan, shared_spans
from .matcher import Matcher
from .precision import When, bfloat16_products
from .words import TrainingData, sample_width


def build_nested_ner_v1(
    tok2vec: Model[list[Doc], list[Floats2d]], head: Model, bfloat16: When = "never"
) -> Model[list[Doc], Chart]:
    # The component reaches the model through these attrs alone, as spaCy does with resize_output.
    attrs = {
        "build_from": _build_from,
        "resize_output": _resize_output,
        "make_room": _make_room,
        "is_built": _is_built,
        "extend_lexicon": _extend_lexicon,
    }
    forward = partial(_forward, bfloat16=bfloat16)
    return Model("nested_ner", forward, layers=[tok2vec, head], attrs=attrs)


def _forward(
    model: Model, docs: list[Doc], is_train: bool, *, bfloat16: When
) -> tuple[Chart, Callable]:
    tok2vec, head = model.layers  # fetched here, because replace_listeners swaps layers
    # With no words there is nothing to find, and a transformer would fail on the empty batch.
    skip = not is_train and all(token.is_space for doc in docs for token in doc)
    with bfloat16_products(tok2vec, bfloat16, is_train):
        vectors, backprop_tok2vec = ([], list) if skip else tok2vec(docs, is_train)
    chart, backprop_head = head((docs, vectors), is_train)

    def backprop(loss: torch.Tensor) -> Any:
        # Even with zeros: the last listener to report sets off a shared encoder's update.
        return backprop_tok2vec(backprop_head(loss))

    return chart, backprop


def _build_from(model: Model, docs: list[Doc], lexicon: Lexicon, n_labels: int) -> None:
    """Size every layer from the training texts, and give it fresh weights."""
    tok2vec, head = model.layers
    sample = [Doc(docs[0].vocab, words=["a", "sample", "text"])]
    for layer in model.walk():
        if "prepare" in layer.attrs:
            layer.attrs["prepare"](layer, TrainingData(docs, sample, lexicon, n_labels))
    head.set_dim("nI", sample_width(tok2vec, sample), force=True)
    head.initialize()


def _extend_lexicon(model: Any, addition: Lexicon) -> tuple[Lexicon, Lexicon]:
    """Merge `addition` into a trained model's lexicon. Return the lexicon before and after."""
    head = model.layers[1]
    if not head.shims[0].sizes.get("lexicon_width"):
        raise NestedNERError(
            "Only a FilteredChartHead that was trained with use_lexicon can take more text. "
            "Train this model again, with the text in --vars.text."
        )
    old = head.attrs["matcher"].lexicon
    merged = merge_lexicons(old, addition)
    head.attrs["matcher"] = Matcher(merged)
    for layer in model.walk():
        if "set_lexicon" in layer.attrs:
            layer.attrs["set_lexicon"](layer, merged)
    return old, merged


def _is_built(model: Any) -> bool:
    return model.layers[1].shims[0].is_built


def _resize_output(model: Any, n_labels: int) -> None:
    head = model.layers[1]
    head.shims[0].module.add_labels(n_labels - head.attrs["n_labels"])
    head.shims[0].forget_fast()
    head.shims[0].sizes["n_labels"] = head.attrs["n_labels"] = n_labels


def _make_room(model: Model, mentions: Iterable[list[LabelledSpan]]) -> int:
    """Admit the lengths and label sets of each text's mentions. Return the widest span allowed."""
    head = model.layers[1]
    label_sets = head.attrs["label_sets"]
    for spans in mentions:
        widths = (end - start for start, end, _ in spans)
        head.attrs["longest_gold"] = max(head.attrs["longest_gold"], max(widths, default=1))
        label_sets.extend([labels for labels in shared_spans(spans) if labels not in label_sets])
    return head.attrs["reach"](head)
