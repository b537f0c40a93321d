"""What each call in a kernel becomes in ONNX.

Weights are rearranged in numpy, because torch can hang in a forked process.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, numpy_helper
from torch import Tensor, nn

from ..network import operations
from ..network.operations import Bags
from .graph import Graph, round_columns
from .lstm import add_bilstm


class Traced:
    """Stands in for a tensor or an array, and adds to the graph whatever is done with it."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    @classmethod
    def __torch_function__(
        cls, function: Callable, types: Any, arguments: tuple = (), options: Any = None
    ) -> "Traced":
        first = arguments[0] if isinstance(arguments[0], list) else arguments
        graph = next(each.graph for each in first if isinstance(each, Traced))
        return cls(graph, _FUNCTIONS[function](graph, *map(_names, arguments), **(options or {})))

    def _then(self, operator: str, *others: Any, **attributes: Any) -> "Traced":
        inputs = self.name, *map(_names, others)
        return Traced(self.graph, self.graph.add(operator, *inputs, **attributes))

    def __add__(self, other: Any) -> "Traced":
        return self._then("Add", other)

    def __mul__(self, other: Any) -> "Traced":
        return self._then("Mul", other)

    def relu(self) -> "Traced":
        return self._then("Relu")

    def sigmoid(self) -> "Traced":
        return self._then("Sigmoid")

    def tanh(self) -> "Traced":
        return self._then("Tanh")

    def reshape(self, *shape: int) -> "Traced":
        return self._then("Reshape", shape)

    def flatten(self, *axes: int) -> "Traced":
        return self._then("Flatten", axis={(1,): 1, (0, -2): -1}[axes])

    def transpose(self, *axes: int) -> "Traced":
        return self._then("Transpose", perm={(0, 1): [1, 0, 2]}[axes[0], axes[1]])

    def chunk(self, count: int, dim: int) -> list["Traced"]:
        names = self.graph.add_many("Split", count, self.name, axis=dim, num_outputs=count)
        return [Traced(self.graph, name) for name in names]

    def contiguous(self) -> "Traced":
        return self

    float = contiguous


def _names(value: Any) -> Any:
    if isinstance(value, Bags):
        return Bags(*map(_names, value))
    if isinstance(value, list):
        return [*map(_names, value)]
    return value.name if isinstance(value, Traced) else value


def _linear(graph: Graph, inputs: str, weight: Tensor, bias: Tensor | None) -> str:
    biases = [] if bias is None else [bias]
    if weight not in graph.in_int8:
        return graph.add("Gemm", inputs, weight, *biases, transB=1)
    step, middle = 1 / 127, np.uint8(128)
    rounded, steps = round_columns(weight.numpy(force=True).T)
    parts = graph.add("QuantizeLinear", inputs, step, middle), rounded, step, steps, middle, ""
    return graph.add("MatMulIntegerToFloat", *parts, *biases, domain="com.microsoft")


def _pool(graph: Graph, table: str, bags: Any, mode: str, weights: str | None = None) -> str:
    rows = graph.add("Gather", table, bags.rows)
    if weights is not None:
        rows = graph.add("Mul", rows, graph.add("Unsqueeze", weights, [1]))
    sizes = graph.add("Shape", bags.sizes), graph.add("Shape", table, start=1)
    shape = graph.add("Concat", *sizes, axis=0)
    pooled = _reduce(graph, rows, bags.owners, shape, "max" if mode == "max" else "add")
    if mode != "mean":
        return pooled
    counts = graph.add("Cast", graph.add("Unsqueeze", bags.sizes, [1]), to=TensorProto.FLOAT)
    return graph.add("Div", pooled, counts)


def _reduce(graph: Graph, values: str, owners: str, shape: str, reduction: str) -> str:
    start = np.array([-np.inf if reduction == "max" else 0], dtype=np.float32)
    blank = graph.add("ConstantOfShape", shape, value=numpy_helper.from_array(start))
    places = graph.add("Unsqueeze", owners, [1])
    return graph.add("ScatterND", blank, places, values, reduction=reduction)


def _unit_variance(graph: Graph, vectors: str) -> str:
    width = graph.add("Cast", graph.add("Shape", vectors, start=1), to=TensorProto.FLOAT)
    norms = graph.add("Max", graph.add("ReduceL2", vectors, [1]), 1e-12)
    return graph.add("Mul", vectors, graph.add("Div", graph.add("Sqrt", width), norms))


def _dots(graph: Graph, left: str, left_rows: str, right: str, right_rows: str) -> str:
    pairs = graph.add("Gather", left, left_rows), graph.add("Gather", right, right_rows)
    return graph.add("ReduceSum", graph.add("Mul", *pairs), [1], keepdims=0)


def _grouped_softmax(graph: Graph, logits: str, groups: str) -> str:
    highest_group = graph.add("ReduceMax", graph.add("Concat", groups, [0], axis=0))
    count = graph.add("Add", highest_group, 1)
    highest = graph.add("Gather", _reduce(graph, logits, groups, count, "max"), groups)
    weights = graph.add("Exp", graph.add("Sub", logits, highest))
    sums = graph.add("Gather", _reduce(graph, weights, groups, count, "add"), groups)
    return graph.add("Div", weights, sums)


_FUNCTIONS: dict[Any, Callable[..., str]] = {
    torch.cat: lambda graph, parts, dim: graph.add("Concat", *parts, axis=dim),
    nn.functional.gelu: lambda graph, inputs, **options: graph.add("Gelu", inputs, **options),
    nn.functional.linear: _linear,
    operations.beside: lambda graph, values, other: values,
    operations.bilstm: add_bilstm,
    operations.dots: _dots,
    operations.grouped_softmax: _grouped_softmax,
    operations.pool: _pool,
    operations.take: lambda graph, table, rows: graph.add("Gather", graph.table(table), rows),
    operations.unit_variance: _unit_variance,
}
