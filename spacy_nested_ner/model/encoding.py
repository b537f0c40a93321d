"""Runs one of our encoders on Docs: in torch, or in numpy where that gives the same."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.training.batchers import minibatch_by_words
from spacy.vocab import Vocab
from thinc.api import Model, to_numpy
from thinc.types import Floats2d

from ..errors import NestedNERError
from .arrays import Floats, Ints
from .network.word_embedding import Words
from .words import DocWords, join

Encoder = Model[list[Doc], list[Floats2d]]

_CHARACTERS_AT_ONCE = 3000
_FEW_WORDS = 40  # looking for repeats among so few costs more than it saves


def _static_vectors(vocab: Vocab, texts: list[str], width: int) -> Floats:
    vectors = vocab.vectors
    if vocab.vectors_length != width:
        raise NestedNERError(
            f"This model was trained with static vectors {width} wide, but the pipeline's are "
            f"{vocab.vectors_length} wide. Give the pipeline the vectors that it was trained with."
        )
    if getattr(vectors, "mode", None) != "default":
        return to_numpy(vectors.get_batch(texts))
    rows = to_numpy(vectors.find(keys=texts))
    rows = np.where(rows < 0, to_numpy(vectors.find(keys=[text.lower() for text in texts])), rows)
    return to_numpy(vectors.data[rows]) * (rows >= 0)[:, None]


def _distinct_words(found: DocWords, vocab: Vocab, static_width: int) -> Words:
    orths, keys, types = found.orths, found.keys, np.arange(len(found))
    if len(found) > _FEW_WORDS:
        orths, firsts, types = np.unique(orths, return_index=True, return_inverse=True)
        keys = keys[firsts]
    texts = [vocab.strings[orth] for orth in orths.view(np.uint64).tolist()]
    static = _static_vectors(vocab, texts, static_width) if static_width else None
    return Words(found.lengths, types, texts, keys, static, found.tags)


def _predict_by_length(encoder: Encoder, docs: list[Doc], n_words: Ints) -> list[Floats2d]:
    """A transformer pads a batch to its longest text, so give it texts of like length."""
    outputs: dict[int, Floats2d] = {}
    sizes = [doc[-1].idx + len(doc[-1]) if len(doc) else 0 for doc in docs]
    # It would fail on a group that has no words.
    order = sorted(n_words.nonzero()[0].tolist(), key=sizes.__getitem__)
    for group in minibatch_by_words(order, _CHARACTERS_AT_ONCE, get_length=sizes.__getitem__):
        outputs.update(zip(group, encoder.predict([docs[k] for k in group]), strict=True))
    width = outputs[order[0]].shape[1] if order else 0
    blank = encoder.ops.alloc2f
    return [outputs[k] if n_words[k] else blank(len(doc), width) for k, doc in enumerate(docs)]


def encode_docs(model: Any, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    shim, found = model.shims[0], DocWords(docs)
    shim.set_mode(is_train, model.attrs["dropout_rate"])
    # Whitespace tokens keep a row of zeros.
    if found and shim.fast and not torch.is_autocast_enabled("cpu"):
        array = np.zeros((found.token_edges[-1], shim.fast.width), dtype=np.float32)
        words = _distinct_words(found, docs[0].vocab, shim.module.static_width)
        shim.fast(words, found.tokens, array)
        return found.split(array, model), list
    output = torch.zeros(found.token_edges[-1], shim.module.output_width, device=shim.device)
    inputs, backprop_upstream = [], None
    if model.layers and is_train:
        inputs, backprop_upstream = model.layers[0].begin_update(docs)
    elif model.layers:
        inputs = _predict_by_length(model.layers[0], docs, found.lengths)
    upstream = None
    if len(found):
        upstream = join(inputs, shim.device).requires_grad_(is_train) if inputs else None
        with torch.set_grad_enabled(is_train):
            words = _distinct_words(found, docs[0].vocab, shim.module.static_width)
            word_rows = None if upstream is None else upstream[found.tokens]
            output = shim.module(words, found.tokens, output, word_rows)

    def backprop(gradients: list[Floats2d]) -> list[Doc]:
        if output.requires_grad:
            output.backward(join(gradients, shim.device))
        if backprop_upstream is not None:
            backprop_upstream(found.gradients(upstream, inputs, model))
        return []

    return found.split(output, model), backprop
