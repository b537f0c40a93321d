"""bfloat16 matrix products on the processors that have them. Weights stay float32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Literal

import torch
from thinc.api import Model, PyTorchShim

When = Literal["never", "training", "always"]


@contextmanager
def bfloat16_products(encoder: Model, when: When, is_train: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if (when == "always" or (when == "training" and is_train)) and _has_bfloat16():
            stack.enter_context(torch.autocast("cpu", torch.bfloat16))
            for shim in (shim for layer in encoder.walk() for shim in layer.shims):
                if isinstance(shim, PyTorchShim):
                    stack.enter_context(shim._model.register_forward_hook(_as_float32))
        yield


@cache
def _has_bfloat16() -> bool:
    """Emulated bfloat16 is slower than float32."""
    features: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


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
