"""Prediction on a CPU through ONNX Runtime, from graphs that are traced from the torch network.

Nothing is stored: a graph takes milliseconds to make, from the weights as they are. torch's own
exporter takes seconds, and cannot run beside other threads.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from torch import nn

from ..arrays import Floats
from ..network.bilstm import BiLSTMEncoder
from ..network.filtered_head import FilteredChartHead
from .graph import Graph
from .session import open_session
from .tracing import Traced


class Runtime:
    """Runs a module's kernels. Each is traced at its first call."""

    def __init__(self, ranges: dict[nn.Module, Floats | None] | None = None) -> None:
        self._ranges = ranges or {}
        self._sessions: dict[Any, Any] = {}

    def __call__(self, kernel: Any, *arguments: Any) -> Floats:
        if kernel.__name__ not in self._sessions:
            self._sessions[kernel.__name__] = self._trace(kernel, arguments)
        session, names, tables = self._sessions[kernel.__name__]
        inputs = dict(zip(names, _leaves(arguments), strict=True), **tables)
        return session.run(["output"], inputs)[0]

    def _trace(self, kernel: Callable, arguments: tuple) -> tuple[Any, list[str], dict[str, Any]]:
        graph, numbers = Graph(self._ranges), count()

        def stand_in(value: Any) -> Any:
            if isinstance(value, tuple):
                return type(value)(*map(stand_in, value))
            return None if value is None else Traced(graph, graph.input(f"x{next(numbers)}", value))

        stand_ins = [*map(stand_in, arguments)]
        session = open_session(graph.finish(kernel(*stand_ins).name))
        return session, [each.name for each in _leaves(stand_ins)], graph.tables


def runtime_for(module: nn.Module) -> Runtime | None:
    """None for what keeps torch: a GPU, the papers' networks, and tags or upstream vectors."""
    if next(module.parameters()).device.type != "cpu":
        return None
    if isinstance(module, FilteredChartHead):
        return Runtime()
    if not isinstance(module, BiLSTMEncoder) or module.tags is not None or module.upstream_width:
        return None
    if module.input_range is None:
        return Runtime()
    first, *others = module.forwards
    return Runtime({first: module.input_range.numpy(), **dict.fromkeys(others)})


def _leaves(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple):
            yield from _leaves(value)
        elif value is not None:
            yield value
