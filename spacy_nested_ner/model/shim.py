"""Holds a torch module for thinc: optimising, averaging, moving and saving."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import safetensors.torch
import srsly
import torch
from thinc.api import Model, Optimizer, Shim, get_torch_default_device, torch2xp, xp2torch

from ..errors import NestedNERError, check_at_least
from .runtime import runtime_for
from .words import TrainingData

FORMAT_VERSION = 1


class ModuleShim(Shim):
    """The module's sizes come from the data, so it is built late and they are saved beside it."""

    saved_as = torch.float32
    saves_weights = True
    _reads_int8 = False

    def __init__(self, build: Callable[..., torch.nn.Module], learn_rate_scale: float) -> None:
        super().__init__(None)
        check_at_least(0, learn_rate_scale=learn_rate_scale)
        self._module: Any = None
        self.sparse_optimizer: torch.optim.Optimizer | None = None
        self.sizes: dict[str, Any] = {}
        self._build = build
        self._learn_rate_scale = learn_rate_scale

    @property
    def is_built(self) -> bool:
        return self._module is not None

    @property
    def module(self) -> Any:
        if self._module is None:
            raise NestedNERError(
                "The nested_ner model has no weights yet. Load a trained pipeline, or call "
                "nlp.initialize() with training examples."
            )
        return self._module

    @property
    def device(self) -> torch.device:
        return next(self.module.parameters()).device

    @cached_property
    def runtime(self) -> Any:
        """What predicts in place of torch, if anything can and the module is not training."""
        return None if self.module.training else runtime_for(self.module, int8=self._reads_int8)

    def follow_encoder(self, *, is_int8: bool) -> None:
        """The encoder knows whether the head predicts in int8."""
        if is_int8 != self._reads_int8:
            self._reads_int8 = is_int8
            self.forget_runtime()

    def forget_runtime(self) -> None:
        """Call this whenever the weights change."""
        vars(self).pop("runtime", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "runtime"}

    def build(self, **sizes: Any) -> None:
        self.forget_runtime()
        self.sizes = sizes
        self._module = self._build(**sizes).to(get_torch_default_device()).eval()
        # thinc's optimizer would step through a whole table for the few rows that were used.
        sparse = [each.weight for each in self._module.modules() if getattr(each, "sparse", False)]
        self.sparse_optimizer = torch.optim.SparseAdam(sparse) if sparse else None
        # A new id keeps an optimizer's records of the old weights away from the new ones.
        with Shim.global_id_lock:
            Shim.global_id += 1
            self.id = Shim.global_id

    def set_mode(self, is_train: bool, dropout: float) -> None:
        if not is_train and not self.module.training:
            return
        self.forget_runtime()
        self.module.train(is_train)
        for layer in self.module.modules():
            if isinstance(layer, torch.nn.Dropout):
                layer.p = dropout

    def finish_update(self, optimizer: Optimizer) -> None:
        self.forget_runtime()
        # nlp.rehearse passes a plain function, which takes no scale.
        scale: Any = (
            {"lr_scale": self._learn_rate_scale} if isinstance(optimizer, Optimizer) else {}
        )
        for key, weight in self._keyed_weights():
            if weight.grad is None or weight.grad.is_sparse:
                continue
            values, gradient = torch2xp(weight.data), torch2xp(weight.grad.contiguous())
            values, _ = optimizer(key, values, gradient, **scale)  # type: ignore[arg-type]
            # Assigning instead would chain each step's views to the last, and memory would grow.
            weight.data.copy_(xp2torch(values))
            weight.grad = None
        if self.sparse_optimizer:
            self.sparse_optimizer.param_groups[0]["lr"] = (
                optimizer.learn_rate * self._learn_rate_scale
            )
            self.sparse_optimizer.step()
            self.sparse_optimizer.zero_grad()

    @contextmanager
    def use_params(self, params: dict) -> Iterator[None]:
        swapped = [(key, w, w.data) for key, w in self._keyed_weights() if key in params]
        for key, weight, _ in swapped:
            weight.data = xp2torch(params[key], device=weight.device)
        self.forget_runtime()
        try:
            yield
        finally:
            self.forget_runtime()
            for _, weight, own_values in swapped:
                weight.data = own_values

    def to_device(self, device_type: str, device_id: int) -> None:
        self.forget_runtime()
        if self.is_built:
            gpu = "mps" if torch.backends.mps.is_available() else f"cuda:{device_id}"
            self._module.to("cpu" if device_type == "cpu" else gpu)

    def to_bytes(self) -> bytes:
        sizes = self.sizes if self.saves_weights else {}
        state = self._module.state_dict() if sizes else {}
        # Copies, because safetensors refuses views, such as a GPU's flattened LSTM weights.
        weights = safetensors.torch.save(
            {
                name: w.to("cpu", self.saved_as if w.is_floating_point() else w.dtype, copy=True)
                for name, w in state.items()
            }
        )
        saved = {"version": FORMAT_VERSION, "sizes": sizes, "weights": weights}
        return srsly.msgpack_dumps({**saved, "checksum": _checksum(sizes, weights)})

    def from_bytes(self, data: bytes) -> "ModuleShim":
        saved = srsly.msgpack_loads(data)
        if saved["version"] > FORMAT_VERSION:
            raise NestedNERError(
                f"The weights have format {saved['version']}, which is newer than this release "
                f"reads ({FORMAT_VERSION}). Upgrade spacy-nested-ner."
            )
        if saved["checksum"] != _checksum(saved["sizes"], saved["weights"]):
            raise NestedNERError(
                "The weights are damaged: their checksum does not match. Install or copy the "
                "pipeline again."
            )
        if saved["sizes"]:
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
                self.build(**saved["sizes"])
            self._module.load_state_dict(safetensors.torch.load(saved["weights"]))
        return self

    def _keyed_weights(self) -> Iterator[tuple[tuple[int, str], torch.nn.Parameter]]:
        # With the shape in its key, a layer that grows starts afresh in the optimizer.
        for name, weight in self._module.named_parameters() if self.is_built else ():
            yield (self.id, f"{name}{tuple(weight.shape)}"), weight


class TorchLayer(Model):
    """A thinc layer around one torch module."""

    def __init__(self, name: str, forward: Callable, shim: ModuleShim, **parts: Any) -> None:
        super().__init__(name, forward, shims=[shim], attrs={"dropout_rate": 0.0}, **parts)
        self.shim = shim

    def prepare(self, data: TrainingData) -> None:
        """Size the module from the training data, and give it fresh weights."""
        raise NotImplementedError

    def set_mode(self, is_train: bool) -> None:
        self.shim.set_mode(is_train, self.attrs["dropout_rate"])  # as set_dropout_rate left it


@cache
def has_bfloat16() -> bool:
    """Emulated bfloat16 is slower than float32."""
    features: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _checksum(sizes: dict[str, Any], weights: bytes) -> str:
    return hashlib.sha256(json.dumps(sizes, sort_keys=True).encode() + weights).hexdigest()
