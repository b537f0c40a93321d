"""A frozen transformer as a thinc layer: downloaded once, cut, standardised and cached."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.training.batchers import minibatch_by_words
from thinc.api import Model
from thinc.types import Floats2d
from tqdm import tqdm

from ..errors import NestedNERError
from .arrays import Floats
from .runtime.int8_linear import int8_copy
from .shim import ModuleShim, TorchLayer, has_bfloat16
from .vector_cache import VectorCache
from .words import DocWords, TrainingData

Precision = Literal["int8", "bfloat16", "float32"]

_CACHE_VERSION = 1  # a change to how vectors are computed must raise it
_WORDS_AT_ONCE = 4096
_SAMPLE_WORDS = 20_000
_SPREAD = 0.5  # of each dimension, once standardised


class FrozenShim(ModuleShim):
    saved_as = torch.float16

    @cached_property
    def runtime(self) -> Any:
        return int8_copy(self.module.transformer, self.module.run_sample)

    def finish_update(self, optimizer: Any) -> None:
        """Nothing here learns."""

    def __reduce__(self) -> tuple:
        # transformers leaves hooks on a model that has run, and pickle refuses them.
        return _unpickle_shim, (self.to_bytes(),)


class FrozenLayer(TorchLayer):
    def __init__(self, name: str, depth: int | None, n_states: int, precision: Precision) -> None:
        super().__init__("frozen_transformer", _forward, FrozenShim(_build, 0), dims={"nO": None})
        self.source, self.depth, self.n_states, self.precision = name, depth, n_states, precision
        self.cache: VectorCache | None = None

    def prepare(self, data: TrainingData) -> None:
        self.load()
        self.use_cache(data.cache)
        texts = [words for doc in data.docs if (words := words_of(doc))]
        n_words = sum(map(len, texts))
        with tqdm(
            desc="Transformer", total=n_words, unit=" words", leave=False, disable=None
        ) as bar:
            for batch in minibatch_by_words(sorted(texts, key=len), _WORDS_AT_ONCE):
                self.vectors(batch, keep=True)
                bar.update(sum(map(len, batch)))
        sample = texts[:: 1 + n_words // _SAMPLE_WORDS] or [words_of(data.sample[0])]
        rows = np.concatenate([each[:_WORDS_AT_ONCE] for each in self.vectors(sample, keep=True)])
        module, table = self.shim.module, torch.from_numpy(rows).float()
        # Rounded as they will be saved, so that a loaded model gives the same.
        module.mean.copy_(table.mean(0).half())
        module.scale.copy_((_SPREAD / table.std(0, correction=0).clamp(min=1e-3)).half())

    def load(self) -> None:
        """Download the transformer, and keep the layers that are used."""
        from transformers import AutoModel, AutoTokenizer

        with loading(self.source):
            tokenizer: Any = AutoTokenizer.from_pretrained(self.source)
            pretrained = AutoModel.from_pretrained(self.source, dtype=torch.float32)
        config = pretrained.config
        if config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
            raise NestedNERError(
                f"{self.source} is not an encoder with a fast tokenizer. Name one like BERT."
            )
        config.num_hidden_layers = kept_layers(config.num_hidden_layers, self.depth)
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[: config.num_hidden_layers]
        config.name_or_path = ""
        self.shim.build(
            config=config.to_json_string(use_diff=False),
            tokenizer=tokenizer.backend_tokenizer.to_str(),
            n_states=self.n_states,
        )
        weights = pretrained.state_dict()
        for name, tensor in self.shim.module.transformer.state_dict().items():
            tensor.copy_(weights[name].half() if tensor.is_floating_point() else weights[name])
        self.set_dim("nO", config.hidden_size, force=True)

    def use_cache(self, folder: Path | None) -> None:
        """Each model has a file of its own in the folder, named by a hash of its weights."""
        settings = [_CACHE_VERSION, self.precision, sorted(self.shim.sizes.items())]
        digest = hashlib.sha256(repr(settings).encode())
        for tensor in self.shim.module.transformer.state_dict().values() if folder else ():
            digest.update(tensor.cpu().numpy())
        self.cache = VectorCache(folder and folder / f"{digest.hexdigest()[:16]}.sqlite")

    def vectors(self, texts: Sequence[tuple[str, ...]], *, keep: bool) -> list[Floats]:
        """float16, and not yet standardised. With `keep`, the new ones enter the cache."""
        found: dict[tuple[str, ...], Any] = {
            words: self.cache and self.cache.get(words) for words in texts
        }
        if missing := [words for words, rows in found.items() if rows is None]:
            computed = [rows.half().cpu().numpy() for rows in self._compute(missing)]
            found.update(zip(missing, computed, strict=True))
            if keep and self.cache:
                self.cache.add(missing, computed)
        return [found[words] for words in texts]

    def _compute(self, texts: Sequence[tuple[str, ...]]) -> list[torch.Tensor]:
        is_int8 = self.precision == "int8" and self.shim.device.type == "cpu"
        is_bfloat16 = self.precision == "bfloat16" and has_bfloat16()
        with torch.autocast("cpu", torch.bfloat16, enabled=is_bfloat16):
            return self.shim.module(texts, self.shim.runtime if is_int8 else None)


def kept_layers(n_layers: int, depth: int | None) -> int:
    """By default the last third is left out, as it serves mainly the pretraining task."""
    return min(depth or max(round(n_layers * 2 / 3), 6), n_layers)


@contextmanager
def loading(source: str) -> Iterator[None]:
    from transformers import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list every weight that is left out
    try:
        yield
    except (OSError, ValueError) as error:
        raise NestedNERError(
            f"Cannot load the transformer {source}. Check its name and your connection, or name "
            f"a folder that holds one (--vars.transformer). {error}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def frozen_layers(model: Model) -> list[FrozenLayer]:
    return [layer for layer in model.walk() if isinstance(layer, FrozenLayer)]


@contextmanager
def without_frozen_weights(models: Sequence[Model]) -> Iterator[None]:
    """Models saved in the block lack them, and loading those leaves them as they are."""
    shims = [layer.shim for model in models for layer in frozen_layers(model)]
    for shim in shims:
        shim.saves_weights = False
    try:
        yield
    finally:
        for shim in shims:
            shim.saves_weights = True


def words_of(doc: Doc) -> tuple[str, ...]:
    return tuple(token.text for token in doc if not token.is_space)


def _build(**sizes: Any) -> torch.nn.Module:
    from .network.frozen import FrozenTransformer  # transformers is slow to import

    return FrozenTransformer(**sizes)


def _unpickle_shim(data: bytes) -> ModuleShim:
    return FrozenShim(_build, 0).from_bytes(data)


def _forward(
    model: FrozenLayer, docs: list[Doc], is_train: bool
) -> tuple[list[Floats2d], Callable]:
    module, found = model.shim.module, DocWords(docs)
    if is_train and not model.cache:
        model.use_cache(None)
    output = module.mean.new_zeros(found.token_edges[-1], module.width)
    if found:
        # Only a cache that was asked for takes the texts of predictions, which have no end.
        keep = is_train or bool(model.cache and model.cache.path)
        rows = model.vectors([words for doc in docs if (words := words_of(doc))], keep=keep)
        table = torch.as_tensor(np.concatenate(rows), device=output.device).float()
        output[found.tokens] = table.sub_(module.mean).mul_(module.scale)
    return found.split(output, model), lambda gradients: []
