"""A network's linear layers in 8-bit integers, which a CPU multiplies about twice as fast.

Each row of an input gets a scale of its own, so a text's result does not depend on its batch.
"""

import os
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from typing import Any

import onnx.parser
import torch
from torch import Tensor, nn

from .graph import round_columns
from .session import open_session

_GRAPH = """
<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
linear (float[rows, n] inputs, float[n] center, int8[n, m] weight, float[m] weight_step)
    => (float[rows, m] products, float[rows] step)
<float largest = {127.0}, float tiny = {1e-12}, float one = {1.0}, uint8 middle = {128}>
{
    centered = Sub(inputs, center)
    highest = ReduceMax<axes = [1], keepdims = 0>(centered)
    lowest = ReduceMin<axes = [1], keepdims = 0>(centered)
    negated = Neg(lowest)
    size = Max(highest, negated, tiny)
    step = Div(size, largest)
    count = Shape(step)
    middles = Expand(middle, count)
    rounded = QuantizeLinear<axis = 0>(centered, step, middles)
    products = com.microsoft.MatMulIntegerToFloat(rounded, weight, one, weight_step, middle)
}
"""


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, center: Tensor) -> None:
        """`center` is a typical input. A transformer keeps a few dimensions far from 0."""
        super().__init__()
        self.weight = linear.weight  # some networks ask it for its type
        weight = linear.weight.detach()
        self._offset = weight @ center + (0 if linear.bias is None else linear.bias.detach())
        rounded, steps = round_columns(weight.T.contiguous().numpy())
        self._constants = {"center": center.numpy(), "weight": rounded, "weight_step": steps}

    def forward(self, inputs: Tensor) -> Tensor:
        session = _session(os.getpid(), torch.get_num_threads())
        rows = inputs.reshape(-1, inputs.shape[-1]).numpy()
        products, step = map(
            torch.from_numpy, session.run(None, {"inputs": rows, **self._constants})
        )
        torch.addcmul(self._offset, products, step[:, None], out=products)
        return products.view(*inputs.shape[:-1], -1)


@torch.no_grad()
def int8_copy(network: nn.Module, run_sample: Callable[[nn.Module], object]) -> nn.Module:
    """The copy shares the other weights. `run_sample` calls a network on a typical input."""
    copy = deepcopy(network, {id(weight): weight for weight in network.parameters()})
    linears = {layer: name for name, layer in copy.named_modules() if type(layer) is nn.Linear}
    centers: dict[Any, Tensor] = {}

    def note_center(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        centers[layer] = inputs[0].flatten(0, -2).median(0).values.half().float()

    for layer in linears:
        layer.register_forward_pre_hook(note_center)
    run_sample(copy)
    for layer, center in centers.items():
        copy.set_submodule(linears[layer], Int8Linear(layer, center))
    return copy


@cache
def _session(process: int, threads: int) -> Any:
    """One for each process, as a forked one lacks its parent's threads."""
    return open_session(onnx.parser.parse_model(_GRAPH), threads)
