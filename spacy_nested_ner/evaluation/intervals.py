"""How far F1 would move on another sample of documents: a percentile bootstrap."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .comparison import Comparison

LEVEL = 0.95
_RESAMPLES, _AT_ONCE = 2000, 100
_FEWEST_GROUPS = 5
Interval = list[float] | None


def resample_f1(comparisons: Sequence[Comparison], labels: Sequence[str]) -> NDArray | None:
    """(resamples, 1 + labels): F1 overall and by label, or NaN where a resample has no mention.

    The draws depend on the documents alone, so two models' results can be paired.
    """
    units = _units(comparisons)
    if (size := max(units, default=0) + 1) < 2:
        return None
    columns = {label: column for column, label in enumerate(labels, 1)}
    counts = np.zeros((size, 2, 1 + len(labels)))  # twice the right mentions, and both sides' all
    for unit, each in zip(units, comparisons, strict=True):
        for mention in (*each.gold, *each.predicted):
            counts[unit, 0, columns[mention.label]] += (
                mention in each.gold and mention in each.predicted
            )
            counts[unit, 1, columns[mention.label]] += 1
    counts[:, :, 0] = counts.sum(2)
    random, chances = np.random.default_rng(0), np.full(size, 1 / size)
    sums = np.concatenate(
        [
            np.tensordot(random.multinomial(size, chances, _AT_ONCE), counts, 1)
            for _ in range(_RESAMPLES // _AT_ONCE)
        ]
    )
    with np.errstate(invalid="ignore"):
        return sums[:, 0] / sums[:, 1]


def find_intervals(samples: NDArray | None, count: int) -> list[Interval]:
    """One for each of the `count` columns."""
    if samples is None:
        return [None] * count
    columns = (column[~np.isnan(column)] for column in samples.T)
    ends = (1 - LEVEL) / 2, (1 + LEVEL) / 2
    return [np.quantile(column, ends).tolist() if len(column) else None for column in columns]


def _units(comparisons: Sequence[Comparison]) -> list[int]:
    """A group, or a document's sentences, are drawn together, unless that leaves too few."""
    documents = [each.document for each in comparisons]
    for names in [each.group or each.id for each in documents], [each.id for each in documents]:
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        if len(numbers) >= _FEWEST_GROUPS:
            return [numbers[name] for name in names]
    return list(range(len(documents)))
