"""What all heads share: the output layer and the two losses.

Scores are (spans, classes). Class 0 is null, and it always scores 0. `allowed` marks the classes
that agree with the gold: one a span, unless annotation is partial.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from ..arrays import Bools, Floats, Ints
from ..cky import best_tree
from ..gold import Gold
from .batch import WordBatch

LossName = Literal["cross_entropy", "hinge"]
SpanEncoder = Callable[[Ints, Ints], Tensor]  # starts, ends -> (spans, hidden_width)

_SPANS_AT_ONCE = 8192
# A model that finds nothing has a hinge loss of 2 a mention, and a weaker one is drawn to that
# point and is slow to leave. So a warm start uses cross-entropy on batches not well below it.
_WARM_UNTIL = 1.5


def class_terms(classes: Bools) -> Floats:
    """(1 + labels, classes): how often each output counts towards each class."""
    extra_labels = np.maximum(classes.sum(1, keepdims=True) - 1, 0)
    return np.concatenate([extra_labels, classes], axis=1, dtype=np.float32).T


class Head(nn.Module):
    """Proposes candidate spans and scores their classes.

    A class scores the sum of its labels' scores, plus a shared term for each label past the
    first. So a new combination of labels needs no new weights.
    """

    roles: tuple[str, ...] = ()  # its layers that each give the field of Candidates of that name

    def __init__(
        self, *, hidden_width: int, n_labels: int, loss: LossName, warm_start: bool = False
    ) -> None:
        super().__init__()
        self.loss_name, self.warm_start = loss, warm_start
        self.output = nn.Linear(hidden_width, 1 + n_labels)  # the shared term, then the labels
        nn.init.constant_(self.output.bias, -2.0)

    def reach(self, longest_gold: int) -> int:
        """The widest candidate, when the user has set no bound."""
        return longest_gold

    def read(self, batch: WordBatch) -> tuple[Ints, Ints, SpanEncoder]:
        """The candidates' starts and ends, and a function that encodes any spans of the batch."""
        raise NotImplementedError

    def loss(self, batch: WordBatch, gold: Gold, classes: Bools) -> Tensor:
        starts, ends, encode = self.read(batch)
        return self.span_loss(encode, *gold.with_known_spans(starts, ends), gold, classes)

    def scores(self, encode: SpanEncoder, starts: Ints, ends: Ints, classes: Bools) -> Tensor:
        """(spans, classes)"""
        terms = self.output.weight.new_tensor(class_terms(classes))
        return self._read_out(self.output, encode, starts, ends) @ terms

    def _read_out(self, layer: nn.Linear, encode: SpanEncoder, starts: Ints, ends: Ints) -> Tensor:
        blocks = [slice(k, k + _SPANS_AT_ONCE) for k in range(0, len(starts), _SPANS_AT_ONCE)]
        rows = [layer(encode(starts[block], ends[block])) for block in blocks]
        return torch.cat(rows) if rows else layer.weight.new_zeros(0, layer.out_features)

    def role_probabilities(
        self, encode: SpanEncoder, starts: Ints, ends: Ints
    ) -> dict[str, Floats]:
        logits = (self._read_out(getattr(self, role), encode, starts, ends) for role in self.roles)
        probabilities = (each[:, 0].sigmoid().cpu().numpy() for each in logits)
        return dict(zip(self.roles, probabilities, strict=True))

    def span_loss(
        self, encode: SpanEncoder, starts: Ints, ends: Ints, gold: Gold, classes: Bools
    ) -> Tensor:
        device = self.output.weight.device
        allowed = torch.as_tensor(gold.allowed_classes(starts, ends, classes), device=device)
        if self.loss_name == "cross_entropy":
            return cross_entropy(self.scores(encode, starts, ends, classes), allowed)
        with torch.set_grad_enabled(self.warm_start):
            scores = self.scores(encode, starts, ends, classes)
        violations = margin_violations(scores.detach(), allowed)
        spans, chosen = worst_tree(starts, ends, violations)
        if self.warm_start and violations[spans, chosen].sum() > _WARM_UNTIL * len(gold.mentions):
            return cross_entropy(scores, allowed)
        # Few spans are in the worst tree or in the gold, and only they need a gradient.
        scores = self.scores(encode, starts[spans], ends[spans], classes)
        return margin_violations(scores, allowed[spans])[np.arange(len(spans)), chosen].sum()

    def add_labels(self, count: int) -> None:
        """Make room for labels that start out unlikely, so that predictions stay as they are."""
        weight, bias = self.output.weight.data, self.output.bias.data
        self.output.weight = nn.Parameter(nn.functional.pad(weight, (0, 0, 0, count)))
        self.output.bias = nn.Parameter(nn.functional.pad(bias, (0, count), value=-6.0))
        self.output.out_features += count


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
