"""An ONNX graph, as it is being built."""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper
from torch import Tensor

from ..arrays import Floats

_LARGE = 100_000  # values
# The weights to round, each with the range of its inputs, or None for an LSTM's states: -1 to 1.
InInt8 = dict[Any, Floats | None]
# AVX2 adds pairs of products in 16 bits, which overflows with wider weights.
LARGEST_WEIGHT = 63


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
    steps = np.maximum(np.abs(weights).max(-2), 1e-12) / LARGEST_WEIGHT
    return np.round(weights / steps[..., None, :]).astype(np.int8), steps
