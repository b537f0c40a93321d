"""The operations that take numpy indices. `tracing.py` has a counterpart for each of them.

A *kernel* is a method that uses only these and plain torch calls, and never reads a value or a
size from its arguments. A kernel can be traced to ONNX, so the network is written once.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from .features import Bags, Floats, Ints

# One product in a dense matrix costs about this many times less than one between gathered rows.
_DENSE_ADVANTAGE = 60
_traceable = wrap_torch_function(lambda *arguments: arguments)


class Dropout(nn.Dropout):
    """On a CPU it draws one random byte a value. torch's own draws eight, which is slow there."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not (dropped := min(round(256 * self.p), 255)):
            return input
        if not input.is_cpu:  # Apple's GPU cannot draw all 64 bits of an integer
            return nn.functional.dropout(input, self.p)
        bits = input.new_empty(-(-input.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.uint8)[: input.numel()].view(input.shape) >= dropped
        return input * kept.to(input.dtype).mul_(256 / (256 - dropped))


@_traceable
def to_device(values: Floats, other: Tensor) -> Tensor:
    """The values, on the other's device."""
    return torch.as_tensor(values, device=other.device)


@_traceable
def take(table: Tensor, rows: Ints) -> Tensor:
    return nn.functional.embedding(torch.as_tensor(rows, device=table.device), table)


@_traceable
def pool(table: Tensor, bags: Bags, mode: str, weights: Tensor | None = None) -> Tensor:
    """The "sum", "mean" or "max" of each bag's rows. Only a sum takes weights or an empty bag.

    Differences of running sums would be cheaper, but their rounding depends on the batch.
    """
    rows = torch.as_tensor(bags.rows, device=table.device)
    offsets = torch.as_tensor(bags.sizes.cumsum() - bags.sizes, device=table.device)
    return nn.functional.embedding_bag(rows, table, offsets, mode=mode, per_sample_weights=weights)


def span_means(vectors: Tensor, starts: Ints, ends: Ints) -> Tensor:
    return pool(vectors, Bags.of_spans(starts, ends), "mean")


@_traceable
def unit_variance(vectors: Tensor) -> Tensor:
    """Rescale rows, whatever their source, to the size of the other inputs."""
    return nn.functional.normalize(vectors, dim=1) * vectors.shape[1] ** 0.5


@_traceable
def dots(left: Tensor, left_rows: Ints, right: Tensor, right_rows: Ints) -> Tensor:
    """left[i] . right[k] for each pair of rows."""
    if len(left_rows):
        left, left_rows = _used_stretch(left, left_rows)
        right, right_rows = _used_stretch(right, right_rows)
    if len(left) * len(right) < _DENSE_ADVANTAGE * len(left_rows):
        return (left @ right.T).flatten()[left_rows * len(right) + right_rows]
    return (left[left_rows] * right[right_rows]).sum(1)


def _used_stretch(table: Tensor, rows: Ints) -> tuple[Tensor, Ints]:
    return table[rows.min() : rows.max() + 1], rows - rows.min()


@_traceable
def grouped_softmax(logits: Tensor, groups: Ints) -> Tensor:
    zeros = logits.new_zeros(groups.max(initial=0) + 1)
    index = torch.as_tensor(groups, device=logits.device)
    highest = zeros.scatter_reduce(0, index, logits.detach(), "amax", include_self=False)
    weights = (logits - highest[index]).exp()
    return weights / zeros.index_add(0, index, weights)[index]


@_traceable
def bilstm(inputs: Tensor, lengths: Ints, forwards: nn.LSTM, backwards: nn.LSTM) -> Tensor:
    """(longest, texts, width), in and out.

    Two one-way LSTMs over padding are exact, and far quicker on a CPU than packed sequences.
    """
    longest, count, _ = inputs.shape
    steps = np.arange(longest)[:, None]
    mirrored = np.where(steps < lengths, lengths - 1 - steps, steps) * count + np.arange(count)
    order = torch.as_tensor(mirrored.ravel(), device=inputs.device)

    def reverse(states: Tensor) -> Tensor:
        return states.flatten(0, 1).index_select(0, order).unflatten(0, (longest, count))

    return torch.cat([forwards(inputs)[0], reverse(backwards(reverse(inputs))[0])], 2)
