import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..arrays import Ints, ragged_range


def span_means(vectors: Tensor, starts: Ints, ends: Ints) -> Tensor:
    """The mean of vectors[start:end] for each span.

    Differences of running sums would be cheaper, but their rounding depends on the batch.
    """
    rows, _ = ragged_range(starts, ends)
    offsets = np.cumsum(ends - starts) - (ends - starts)
    device = vectors.device
    return embedding_bag(
        torch.as_tensor(rows, device=device), vectors, torch.as_tensor(offsets, device=device)
    )
