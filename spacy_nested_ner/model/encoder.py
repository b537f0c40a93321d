"""Our encoders as thinc layers. They run in torch, or predict in the runtime."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.training.batchers import minibatch_by_words
from spacy.vocab import Vocab
from thinc.api import to_numpy
from thinc.types import Floats2d

from ..errors import NestedNERError
from ..lexicon import Lexicon
from .arrays import Floats, Ints
from .network.encoder import FixedVectors, Words
from .network.terms import TERM_STRENGTH, TermTable
from .shim import ModuleShim, TorchLayer
from .words import DocWords, SplitTable, Tok2Vec, TrainingData, join, sample_width

_MAX_WORDS = 30_000  # every row costs time in every step of the optimizer
_CHARACTERS_AT_ONCE = 3000
_FEW_WORDS = 100  # looking for repeats among so few costs more than it saves


class EncoderLayer(TorchLayer):
    """It must be embedded in nested_ner, which gives it its words."""

    def __init__(
        self,
        name: str,
        shim: ModuleShim,
        *,
        width: int | None,
        upstream: Tok2Vec | None,
        use_static_vectors: bool,
        use_lexicon: bool = False,
    ) -> None:
        layers = [] if upstream is None else [upstream]
        super().__init__(name, _forward, shim, init=_check_built, dims={"nO": width}, layers=layers)
        self.use_static_vectors, self.use_lexicon = use_static_vectors, use_lexicon

    def build(self, data: TrainingData, **sizes: Any) -> None:
        keys, counts = np.unique(DocWords(data.docs).keys, return_counts=True)
        best = np.argsort(-counts, kind="stable")[:_MAX_WORDS]
        keys = np.sort(keys[best[counts[best] > 1]])
        static_width = data.sample[0].vocab.vectors_length if self.use_static_vectors else 0
        if self.use_static_vectors and not static_width:
            raise NestedNERError(
                "include_static_vectors is on, but the pipeline has no vectors. Name a pipeline "
                "that has them in [initialize] vectors (--vars.vectors), or turn the setting off."
            )
        upstream_width = sample_width(self.layers[0], data.sample) if self.layers else 0
        self.shim.build(
            n_words=len(keys), upstream_width=upstream_width, static_width=static_width, **sizes
        )
        if hasattr(self.shim.module, "words"):
            self.shim.module.words.find.keys.copy_(torch.as_tensor(keys))


class SelfAttentionLayer(EncoderLayer):
    def prepare(self, data: TrainingData) -> None:
        self.build(data)


class BiLSTMLayer(EncoderLayer):
    def prepare(self, data: TrainingData) -> None:
        width = data.lexicon.vectors.shape[1] if self.use_lexicon else 0
        sizes = {"terms": TermTable.sizes(data.terms)} if data.terms else {}
        self.build(data, n_lexicon_words=0, lexicon_width=width, **sizes)
        if data.terms:
            self.shim.module.terms.fill(data.terms)
        self.set_lexicon(data.lexicon)

    def set_lexicon(self, lexicon: Lexicon) -> None:
        if not self.use_lexicon:
            return
        shim, keys = self.shim, lexicon.keys
        order = np.argsort(keys)
        table = FixedVectors(n_words=len(keys), width=lexicon.vectors.shape[1])
        table.find.keys.copy_(torch.as_tensor(keys[order]))
        table.rows[1:] = torch.as_tensor(lexicon.vectors[order])
        shim.module.lexicon, shim.sizes["n_lexicon_words"] = table.to(shim.device), len(keys)
        shim.forget_runtime()

    @property
    def has_runtime(self) -> bool:
        self.set_mode(is_train=False)
        return self.shim.runtime is not None

    @property
    def is_int8(self) -> bool:
        return bool(self.shim.sizes.get("int8"))

    @property
    def head_is_int8(self) -> bool:
        return self.is_int8 and self.shim.sizes["int8"] != "encoder"

    def use_int8(self, docs: Sequence[Doc], *, with_head: bool = True) -> bool:
        """Predict in int8, scaled for words like those of the docs. False if it cannot."""
        if not self.has_runtime or not (found := DocWords(docs)):
            return False
        module = self.shim.module
        table = module.embed(_distinct_words(found, docs[0].vocab, module), self.shim.runtime)
        extremes = np.stack([table.min(0), table.max(0)])
        if module.terms is not None:  # the docs may have no term of some label
            extremes[:, -module.terms.width :] = [[0], [TERM_STRENGTH]]
        module.input_range = torch.from_numpy(extremes)
        self.shim.sizes["int8"] = "all" if with_head else "encoder"
        self.shim.forget_runtime()
        return True

    def use_float32(self) -> None:
        if self.shim.sizes.pop("int8", False):
            self.shim.module.input_range = None
            self.shim.forget_runtime()

    def set_mode(self, is_train: bool) -> None:
        if is_train:  # int8 was checked for the old weights
            self.use_float32()
        super().set_mode(is_train)


def _check_built(model: EncoderLayer, X: Any = None, Y: Any = None) -> None:
    if not model.shim.is_built:
        raise NestedNERError(
            f"The {model.name} takes its words from the nested_ner component and cannot be "
            "shared. Move its block to [components.nested_ner.model.tok2vec]."
        )


def _forward(
    model: EncoderLayer, docs: list[Doc], is_train: bool
) -> tuple[list[Floats2d], Callable]:
    shim, found = model.shim, DocWords(docs)
    model.set_mode(is_train)
    # Whitespace tokens keep a row of zeros.
    if found and shim.runtime:
        module = shim.module
        array = np.zeros((found.token_edges[-1], module.output_width), dtype=np.float32)
        words = _distinct_words(found, docs[0].vocab, module)
        module.forward(words, found.tokens, array, None, shim.runtime)
        is_numpy = model.ops.xp is np
        return SplitTable(found, array) if is_numpy else found.split(
            torch.from_numpy(array), model
        ), list
    output = torch.zeros(found.token_edges[-1], shim.module.output_width, device=shim.device)
    inputs: list[Floats2d] = []
    backprop_upstream = None
    if model.layers and is_train:
        inputs, backprop_upstream = model.layers[0].begin_update(docs)
    elif model.layers:
        inputs = _predict_by_length(model.layers[0], docs, found.lengths)
    upstream = None
    if len(found):
        upstream = join(inputs, shim.device).requires_grad_(is_train) if inputs else None
        with torch.set_grad_enabled(is_train):
            words = _distinct_words(found, docs[0].vocab, shim.module)
            word_rows = None if upstream is None else upstream[found.tokens]
            output = shim.module(words, found.tokens, output, word_rows)

    def backprop(gradients: list[Floats2d]) -> list[Doc]:
        if output.requires_grad:
            output.backward(join(gradients, shim.device))
        if backprop_upstream is not None:
            backprop_upstream(found.gradients(upstream, inputs, model))
        return []

    return found.split(output, model), backprop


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


def _distinct_words(found: DocWords, vocab: Vocab, module: Any) -> Words:
    orths, keys, types = found.orths, found.keys, np.arange(len(found))
    terms = module.terms(keys, found.lengths) if module.terms else None
    if len(found) > _FEW_WORDS:
        # A word in a term is one of a kind.
        kinds = orths if terms is None else np.where(terms.any(1), -1 - types, orths)
        _, firsts, types = np.unique(kinds, return_index=True, return_inverse=True)
        orths, keys, terms = orths[firsts], keys[firsts], None if terms is None else terms[firsts]
    texts: list[Any] = [*map(vocab.strings.__getitem__, orths.view(np.uint64).tolist())]
    static = _static_vectors(vocab, texts, module.static_width) if module.static_width else None
    return Words(found.lengths, types, texts, keys, static, module.tags and found.tags, terms)


def _predict_by_length(encoder: Tok2Vec, docs: list[Doc], n_words: Ints) -> list[Floats2d]:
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
