"""Prediction on a CPU through ONNX Runtime, from graphs that are traced from the torch network.

Nothing is stored: a graph takes milliseconds to make, from the weights as they are. torch's own
exporter takes seconds, and cannot run beside other threads.
"""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

from torch import nn

from ..._compat import unchecked_run
from ..arrays import Floats
from ..network.bilstm import BiLSTMEncoder
from ..network.filtered_head import FilteredChartHead
from .graph import Graph, InInt8
from .session import open_session
from .tracing import Traced


class Runtime:
    """Runs a module's kernels. Each is traced at its first call."""

    def __init__(self, in_int8: InInt8) -> None:
        self._in_int8 = in_int8
        self._sessions: dict[str, Any] = {}

    def __call__(self, kernel: Any, *arguments: Any) -> Floats:
        if kernel.__name__ not in self._sessions:
            self._sessions[kernel.__name__] = self._trace(kernel, arguments)
        run, names, tables = self._sessions[kernel.__name__]
        return run(["output"], dict(zip(names, _leaves(arguments), strict=True), **tables), None)[0]

    def _trace(self, kernel: Callable, arguments: tuple) -> tuple[Any, list[str], dict[str, Any]]:
        graph, numbers = Graph(self._in_int8), count()

        def stand_in(value: Any) -> Any:
            if isinstance(value, tuple):
                return type(value)(*map(stand_in, value))
            return None if value is None else Traced(graph, graph.input(f"x{next(numbers)}", value))

        stand_ins = [*map(stand_in, arguments)]
        session = open_session(graph.finish(kernel(*stand_ins).name))
        return unchecked_run(session), [each.name for each in _leaves(stand_ins)], graph.tables


def runtime_for(module: nn.Module, *, int8: bool) -> Runtime | None:
    """None for what keeps torch: a GPU, the papers' networks, and tags or upstream vectors."""
    if next(module.parameters()).device.type != "cpu":
        return None
    if isinstance(module, FilteredChartHead):
        return Runtime(dict.fromkeys(module.weights_on_words() if int8 else ()))
    if not isinstance(module, BiLSTMEncoder) or module.tags is not None or module.upstream_width:
        return None
    if module.input_range is None:
        return Runtime({})
    first, *others = (lstm.weight_ih_l0 for lstm in module.forwards)
    return Runtime({first: module.input_range.numpy(), **dict.fromkeys(others)})


def _leaves(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, tuple):
            found += _leaves(value)
        elif value is not None:
            found.append(value)
    return found
