"""Index arithmetic for ragged data."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]
Bools = NDArray[np.bool_]


def ragged_range(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """All of range(starts[k], stops[k]), joined, and for each value the k that it came from."""
    sizes = np.maximum(stops - starts, 0)
    owners = np.arange(len(sizes)).repeat(sizes)
    return np.arange(len(owners)) + (stops - sizes.cumsum()).take(owners), owners


def covered(starts: Ints, stops: Ints) -> Ints:
    """The values in any range(starts[k], stops[k]), in order."""
    reach = np.zeros(max(stops.tolist()), dtype=np.int64)
    np.maximum.at(reach, starts, stops)
    return (np.maximum.accumulate(reach) > np.arange(len(reach))).nonzero()[0]


def no_ints() -> Ints:
    return np.zeros(0, dtype=np.int64)
