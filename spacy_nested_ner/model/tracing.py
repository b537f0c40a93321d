"""A kernel as an ONNX graph: the graph, and what each call in the kernel becomes in it.

Nothing is stored: a graph takes milliseconds to make, from the weights as they are. torch's own
exporter takes seconds, and cannot run beside other threads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import ModelProto, TensorProto, helper, numpy_helper
from torch import Tensor, nn

from . import operations
from .features import Bags, Floats

_LARGE = 100_000  # values
# The weights to round, each with the range of its inputs, or None for an LSTM's states: -1 to 1.
InInt8 = dict[Any, Floats | None]
# AVX2 adds pairs of products in 16 bits, which overflows with wider weights.
_LARGEST_WEIGHT = 63
# torch has input, forget, cell, output; ONNX has input, output, forget, cell.
_GATE_ORDER = [0, 3, 1, 2]
_WIDE_OPEN = 30.0


class Graph:
    def __init__(self, in_int8: InInt8) -> None:
        self.in_int8 = in_int8
        self.tables: dict[str, Floats] = {}  # to be passed in with each call
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._constants: list[Any] = []

    def input(self, name: str, example: np.ndarray) -> str:
        kind = helper.np_dtype_to_tensor_dtype(example.dtype)
        self._inputs.append(helper.make_tensor_value_info(name, kind, [None] * example.ndim))
        return name

    def table(self, rows: Tensor | str) -> Tensor | str:
        """A large table is read where it lies. As a constant it would be copied."""
        if isinstance(rows, str) or rows.numel() < _LARGE:
            return rows
        name = f"table{len(self.tables)}"
        self.tables[name] = rows.numpy(force=True)
        return self.input(name, self.tables[name])

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. An input is a name or a constant."""
        return self.add_many(operator, 1, *inputs, **attributes)[0]

    def add_many(self, operator: str, n_outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [f"{operator}{len(self._nodes)}_{k}" for k in range(n_outputs)]
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def finish(self, output: str) -> ModelProto:
        nodes = [*self._nodes, helper.make_node("Identity", [output], ["output"])]
        outputs = [helper.make_tensor_value_info("output", TensorProto.FLOAT, None)]
        graph = helper.make_graph(nodes, "kernel", self._inputs, outputs, self._constants)
        sets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=9, opset_imports=sets)

    def _constant(self, value: Any) -> str:
        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name


def round_columns(weights: Floats) -> tuple[np.ndarray, Floats]:
    """int8 weights, and the step of each column."""
    steps = np.maximum(np.abs(weights).max(-2), 1e-12) / _LARGEST_WEIGHT
    return np.round(weights / steps[..., None, :]).astype(np.int8), steps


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


def _bilstm(graph: Graph, inputs: str, lengths: str, *directions: nn.LSTM) -> str:
    def weights(name: str) -> Floats:
        """(directions, gates, units, ...)"""
        both = np.stack([getattr(lstm, f"{name}_l0").numpy(force=True) for lstm in directions])
        return both.reshape(2, 4, width, *both.shape[2:])[:, _GATE_ORDER]

    width, lengths = directions[0].hidden_size, graph.add("Cast", lengths, to=TensorProto.INT32)
    parts = weights("weight_ih"), weights("weight_hh"), weights("bias_ih") + weights("bias_hh")
    if (key := directions[0].weight_ih_l0) in graph.in_int8:
        states = _int8_bilstm(graph, inputs, lengths, graph.in_int8[key], *parts)
    else:
        matrices = (each.reshape(2, 4 * width, -1) for each in parts[:2])
        operands = inputs, *matrices, _biases(parts[2]), lengths
        states = graph.add("LSTM", *operands, direction="bidirectional", hidden_size=width)
    return graph.add("Reshape", graph.add("Transpose", states, perm=[0, 2, 1, 3]), [0, 0, -1])


def _int8_bilstm(
    graph: Graph,
    inputs: str,
    lengths: str,
    input_range: Floats | None,
    from_input: Floats,
    from_state: Floats,
    bias: Floats,
) -> str:
    """The operator scales its input, and its state at each step, by the extremes of the batch.

    So that a text's result does not depend on its batch, we hand it those extremes ourselves: an
    input that is always 1, and two units whose states grow as fast as any can, one up and one down.
    """
    width, n_inputs = from_input.shape[2:]
    lowest, highest = np.outer([-1, 1], np.ones(n_inputs)) if input_range is None else input_range
    spread = np.maximum(highest - lowest, 1e-3)
    inputs = graph.add("Mul", graph.add("Sub", inputs, lowest), 1 / spread)
    inputs = graph.add("Pad", graph.add("Clip", inputs, 0.0, 1.0), [0, 0, 0, 0, 0, 1], 1.0)

    scaled, steps = _round(np.pad(from_input * spread, [(0, 0), (0, 0), (0, 2), (0, 1)]))
    own, own_steps = _round(np.pad(from_state, [(0, 0), (0, 0), (0, 2), (0, 2)]))
    bias = np.pad(bias + from_input @ (lowest + spread / 2), [(0, 0), (0, 0), (0, 2)])
    bias -= (scaled.sum(1) * steps / 2).reshape(bias.shape)  # exact in the middle of the range
    bias[:, :, width:] = _WIDE_OPEN
    bias[:, 3, -1] = -_WIDE_OPEN
    zeros = np.zeros(steps.shape, dtype=np.int8)
    states = graph.add(
        "DynamicQuantizeLSTM",
        *(inputs, scaled, own, _biases(bias), lengths, "", "", "", steps, zeros, own_steps, zeros),
        domain="com.microsoft",
        direction="bidirectional",
        hidden_size=width + 2,
    )
    return graph.add("Slice", states, [0], [width], [3])


def _round(weights: Floats) -> tuple[np.ndarray, Floats]:
    """(directions, inputs, gates and units), with the step of each column."""
    return round_columns(weights.reshape(2, -1, weights.shape[-1]).transpose(0, 2, 1))


def _biases(bias: Floats) -> Floats:
    """ONNX has one for the input and one for the state."""
    return np.concatenate([bias, 0 * bias], axis=1).reshape(2, -1)


_FUNCTIONS: dict[Any, Callable[..., str]] = {
    torch.cat: lambda graph, parts, dim: graph.add("Concat", *parts, axis=dim),
    nn.functional.gelu: lambda graph, inputs, **options: graph.add("Gelu", inputs, **options),
    nn.functional.linear: _linear,
    operations.to_device: lambda graph, values, other: values,
    operations.bilstm: _bilstm,
    operations.dots: _dots,
    operations.grouped_softmax: _grouped_softmax,
    operations.pool: _pool,
    operations.take: lambda graph, table, rows: graph.add("Gather", graph.table(table), rows),
    operations.unit_variance: _unit_variance,
}
