from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from threadpoolctl import LibController, ThreadpoolController
from torch import Tensor, nn

from ..arrays import Floats, Ints
from ..network import batch as pooling
from ..network.encoder import KeyedTable

_SMALL_TABLE = 4000


def array(tensor: Tensor) -> Floats:
    return np.ascontiguousarray(tensor.detach().numpy())


class Linear:
    def __init__(self, layer: nn.Linear) -> None:
        self.weight, self.bias = array(layer.weight.T), array(layer.bias)

    def __call__(self, inputs: Floats) -> Floats:
        outputs = inputs @ self.weight
        outputs += self.bias
        return outputs


class Table:
    """Rows by hash. Row 0 is for unknown keys."""

    def __init__(self, find: KeyedTable, rows: Tensor) -> None:
        # One more key, so that every search lands somewhere.
        self.keys = np.append(find.keys.numpy(), np.iinfo(np.int64).max)
        self.rows = array(rows)

    def __call__(self, keys: Ints) -> Floats:
        places = self.keys.searchsorted(keys)
        return self.rows.take((places + 1) * (self.keys[places] == keys), axis=0)


def gelu(x: Floats) -> Floats:
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * x * (1 + 0.044715 * x * x)))


def span_means(vectors: Floats, starts: Ints, ends: Ints) -> Floats:
    if len(vectors) * len(starts) > _SMALL_TABLE:
        return pooling.span_means(torch.from_numpy(vectors), starts, ends).numpy()
    places, starts, ends = np.arange(len(vectors)), starts[:, None], ends[:, None]
    return np.divide((starts <= places) & (places < ends), ends - starts, dtype="f") @ vectors


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our products are too small to share out: on a busy machine, threads slow them greatly."""
    # Not ThreadpoolController.limit: two callers at once could leave the count at 1 for good.
    counts = [(library, library.get_num_threads() or 1) for library in _blas_libraries()]
    lowered = [(library, count) for library, count in counts if count > 1]
    for library, _ in lowered:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in lowered:
            library.set_num_threads(count)


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
