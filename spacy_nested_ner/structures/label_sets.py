"""A span's class is a set of labels: none, one, or several that the gold has shown together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from .arrays import Bools
from .gold import LabelledSpan


def shared_spans(mentions: Iterable[LabelledSpan]) -> list[list[int]]:
    """The distinct sets of two or more labels that stand on one span."""
    labels_of = defaultdict(set)
    for start, end, label in mentions:
        labels_of[start, end].add(label)
    sets = {tuple(sorted(labels)) for labels in labels_of.values() if len(labels) > 1}
    return [list(labels) for labels in sorted(sets)]


def class_table(n_labels: int, label_sets: Sequence[Sequence[int]]) -> Bools:
    """(classes, labels): the null class, each label alone, then each of `label_sets`."""
    table = np.eye(1 + n_labels + len(label_sets), n_labels, k=-1, dtype=bool)
    for row, labels in enumerate(label_sets, start=1 + n_labels):
        table[row, list(labels)] = True
    return table
