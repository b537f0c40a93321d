"""Losses over class scores (spans, classes). Class 0 is null, and it always scores 0.

`allowed` marks the classes that agree with the gold: one a span, unless annotation is partial.
"""

import numpy as np
import torch
from torch import Tensor

from ..arrays import Ints
from ..cky import best_tree


def cross_entropy(scores: Tensor, allowed: Tensor) -> Tensor:
    """The sum over spans of -log p(any allowed class)."""
    return (scores.logsumexp(1) - scores.masked_fill(~allowed, -torch.inf).logsumexp(1)).sum()


def margin_violations(scores: Tensor, allowed: Tensor) -> Tensor:
    """s(span, class) + cost - s(span, gold class), where the cost is 1 for a wrong class."""
    return scores + ~allowed - scores.masked_fill(~allowed, -torch.inf).amax(1, keepdim=True)


def worst_tree(starts: Ints, ends: Ints, violations: Tensor) -> tuple[Ints, Ints]:
    """Cost-augmented decoding: the spans and classes whose violations add up to the hinge loss."""
    table = violations.cpu().numpy()
    gains = table - table[:, :1]
    tree = best_tree(starts, ends, gains.max(1))
    chosen = np.zeros(len(starts), dtype=np.int64)
    chosen[tree] = gains[tree].argmax(1)
    # A gold span that the tree leaves out counts too, with the null class.
    spans = np.flatnonzero((chosen > 0) | (table[:, 0] != 0))
    return spans, chosen[spans]
