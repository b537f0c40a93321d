"""The registered encoders. They must be embedded in nested_ner, which gives them their words."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from thinc.api import Model

from ..errors import NestedNERError
from ..lexicon import Lexicon
from .arrays import Ints
from .encoding import Encoder, encode_docs
from .network.bilstm import BiLSTMEncoder
from .network.self_attention import SelfAttentionEncoder
from .network.word_embedding import FixedVectors
from .settings import check_at_least, check_fraction, check_multiple
from .shim import ModuleShim
from .words import DocWords, TrainingData, sample_width, word_keys

_MAX_WORDS = 30_000  # every row costs time in every step of the optimizer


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
        encode_docs,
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
