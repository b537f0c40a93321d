"""The registered encoders. They must be embedded in nested_ner, which gives them their words."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.training.batchers import minibatch_by_words
from spacy.vocab import Vocab
from thinc.api import Model, to_numpy
from thinc.types import Floats2d

from ..errors import NestedNERError
from ..lexicon import Lexicon
from ..nn.bilstm import BiLSTMEncoder
from ..nn.self_attention import SelfAttentionEncoder
from ..nn.word_embedding import FixedVectors, Words
from ..structures.arrays import Floats, Ints
from .settings import check_at_least, check_fraction, check_multiple
from .shim import ModuleShim
from .words import DocWords, TrainingData, join, sample_width, word_keys

Encoder = Model[list[Doc], list[Floats2d]]

_MAX_WORDS = 30_000  # every row costs time in every step of the optimizer
_CHARACTERS_AT_ONCE = 3000
_FEW_WORDS = 40  # looking for repeats among so few costs more than it saves


def build_bilstm_encoder_v1(
    width: int = 256,
    depth: int = 1,
    word_width: int = 64,
    character_width: int = 96,
    tag_width: int = 0,
    word_dropout: float = 0.3,
    character_dropout: float = 0.3,
    use_lexicon: bool = True,
    include_static_vectors: bool = False,
    word_embedding: Encoder | None = None,
    learn_rate_scale: float = 1.0,
) -> Encoder:
    check_at_least(
        1, width=width, depth=depth, word_width=word_width, character_width=character_width
    )
    check_at_least(0, tag_width=tag_width, learn_rate_scale=learn_rate_scale)
    check_multiple("width", width, 2)
    check_fraction(word_dropout=word_dropout, character_dropout=character_dropout)
    build = partial(
        BiLSTMEncoder,
        width=width,
        depth=depth,
        word_width=word_width,
        character_width=character_width,
        tag_width=tag_width,
        word_dropout=word_dropout,
        character_dropout=character_dropout,
    )
    prepare = partial(_prepare_bilstm, use_lexicon=use_lexicon, static=include_static_vectors)
    shim = ModuleShim(build, learn_rate_scale)
    known_width = None if word_embedding else width
    encoder = _encoder("bilstm_encoder", shim, prepare, known_width, word_embedding)
    if use_lexicon:
        encoder.attrs["set_lexicon"] = _set_lexicon
    return encoder


def build_self_attention_encoder_v1(
    width: int = 128,
    depth: int = 8,
    n_heads: int = 4,
    feed_forward_width: int = 256,
    use_tags: bool = False,
    word_dropout: float = 0.05,
    include_static_vectors: bool = False,
    word_embedding: Encoder | None = None,
    learn_rate_scale: float = 1.0,
) -> Encoder:
    check_at_least(
        1, width=width, depth=depth, n_heads=n_heads, feed_forward_width=feed_forward_width
    )
    check_at_least(0, learn_rate_scale=learn_rate_scale)
    check_multiple("width", width, n_heads)
    check_fraction(word_dropout=word_dropout)
    build = partial(
        SelfAttentionEncoder,
        width=width,
        depth=depth,
        n_heads=n_heads,
        feed_forward_width=feed_forward_width,
        use_tags=use_tags,
        word_dropout=word_dropout,
    )
    prepare = partial(_prepare_self_attention, static=include_static_vectors)
    shim = ModuleShim(build, learn_rate_scale)
    return _encoder("self_attention_encoder", shim, prepare, width, word_embedding)


def _encoder(
    name: str, shim: ModuleShim, prepare: Callable, width: int | None, upstream: Encoder | None
) -> Encoder:
    return Model(
        name,
        _forward,
        init=_check_prepared,
        dims={"nO": width},
        layers=[] if upstream is None else [upstream],
        shims=[shim],
        attrs={"prepare": prepare, "dropout_rate": 0.0},
    )


def _check_prepared(model: Any, X: Any = None, Y: Any = None) -> None:
    if not model.shims[0].is_built:
        raise NestedNERError(
            f"The {model.name} takes its words from the nested_ner component and cannot be "
            "shared. Move its block to [components.nested_ner.model.tok2vec]."
        )


def _prepare_bilstm(model: Any, data: TrainingData, *, use_lexicon: bool, static: bool) -> None:
    keys, lexicon = _frequent_words(data), data.lexicon
    model.shims[0].build(
        n_words=len(keys),
        n_lexicon_words=0,
        lexicon_width=lexicon.vectors.shape[1] if use_lexicon else 0,
        upstream_width=sample_width(model.layers[0], data.sample) if model.layers else 0,
        static_width=_static_width(data) if static else 0,
    )
    model.shims[0].module.words.find.keys.copy_(torch.as_tensor(keys))
    if use_lexicon:
        _set_lexicon(model, lexicon)


def _set_lexicon(model: Any, lexicon: Lexicon) -> None:
    shim, keys = model.shims[0], word_keys(lexicon.words)
    order = np.argsort(keys)
    table = FixedVectors(n_words=len(keys), width=lexicon.vectors.shape[1])
    table.find.keys.copy_(torch.as_tensor(keys[order]))
    table.rows[1:] = torch.as_tensor(lexicon.vectors[order])
    shim.module.lexicon, shim.sizes["n_lexicon_words"] = table.to(shim.device), len(keys)
    shim.forget_fast()


def _prepare_self_attention(model: Any, data: TrainingData, *, static: bool) -> None:
    keys = _frequent_words(data)
    model.shims[0].build(
        n_words=len(keys),
        upstream_width=sample_width(model.layers[0], data.sample) if model.layers else 0,
        static_width=_static_width(data) if static else 0,
    )
    if not model.layers:
        model.shims[0].module.words.find.keys.copy_(torch.as_tensor(keys))


def _frequent_words(data: TrainingData) -> Ints:
    keys, counts = np.unique(DocWords(data.docs).keys, return_counts=True)
    best = np.argsort(-counts, kind="stable")[:_MAX_WORDS]
    return np.sort(keys[best[counts[best] > 1]])


def _static_width(data: TrainingData) -> int:
    if not (width := data.sample[0].vocab.vectors_length):
        raise NestedNERError(
            "include_static_vectors is on, but the pipeline has no vectors. Name a pipeline that "
            "has them in [initialize] vectors (--vars.vectors), or turn the setting off."
        )
    return width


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


def _predict_by_length(encoder: Encoder, docs: list[Doc]) -> list[Floats2d]:
    """A transformer pads a batch to its longest text, so give it texts of like length."""
    outputs = [encoder.ops.alloc2f(0, 0)] * len(docs)
    sizes = [doc[-1].idx + len(doc[-1]) if len(doc) else 0 for doc in docs]
    order = sorted(filter(sizes.__getitem__, range(len(docs))), key=sizes.__getitem__)
    for group in minibatch_by_words(order, _CHARACTERS_AT_ONCE, get_length=sizes.__getitem__):
        for number, output in zip(group, encoder.predict([docs[k] for k in group]), strict=True):
            outputs[number] = output
    return outputs


def _forward(model: Any, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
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
        inputs = _predict_by_length(model.layers[0], docs)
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
