"""A pair of torch LSTMs as one ONNX node, in float32 or int8.

The int8 operator scales its input, and its state at each step, by the extremes of the whole batch.
So that a text's result does not depend on its batch, we hand it those extremes ourselves: an input
that is always 1, and two units whose states grow as fast as any can, one up and one down.
"""

import numpy as np
from onnx import TensorProto
from torch import nn

from ..arrays import Floats
from .graph import Graph, round_columns

# torch has input, forget, cell, output; ONNX has input, output, forget, cell.
_GATE_ORDER = [0, 3, 1, 2]
_WIDE_OPEN = 30.0


def add_bilstm(graph: Graph, inputs: str, lengths: str, *directions: nn.LSTM) -> str:
    def weights(name: str) -> Floats:
        """(directions, gates, units, ...)"""
        both = np.stack([getattr(lstm, f"{name}_l0").numpy(force=True) for lstm in directions])
        return both.reshape(2, 4, width, *both.shape[2:])[:, _GATE_ORDER]

    width, lengths = directions[0].hidden_size, graph.add("Cast", lengths, to=TensorProto.INT32)
    parts = weights("weight_ih"), weights("weight_hh"), weights("bias_ih") + weights("bias_hh")
    if (key := directions[0].weight_ih_l0) in graph.in_int8:
        states = _int8(graph, inputs, lengths, graph.in_int8[key], *parts)
    else:
        matrices = (each.reshape(2, 4 * width, -1) for each in parts[:2])
        operands = inputs, *matrices, _biases(parts[2]), lengths
        states = graph.add("LSTM", *operands, direction="bidirectional", hidden_size=width)
    return graph.add("Reshape", graph.add("Transpose", states, perm=[0, 2, 1, 3]), [0, 0, -1])


def _int8(
    graph: Graph,
    inputs: str,
    lengths: str,
    input_range: Floats | None,
    from_input: Floats,
    from_state: Floats,
    bias: Floats,
) -> str:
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
