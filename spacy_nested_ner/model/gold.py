"""What is known about a text's mentions, and which answers agree with it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..data.nesting import parents
from .features import Bools, Ints

LabelledSpan = tuple[int, int, int]  # start, end, label number
Edges = tuple[int, ...]  # the start and end of each of a mention's fragments
# The default head finds mentions of 64 words, or of twice the longest that it was trained on.
LEAST_MAX_WIDTH, HEADROOM = 64, 2
# Fewer crossing mentions than this are taken for annotation errors, and the model keeps to a tree.
_FEWEST_CROSSING, _LEAST_CROSSING_SHARE = 3, 0.002


class Gold(NamedTuple):
    mentions: list[LabelledSpan]
    incorrect: list[LabelledSpan]
    unannotated: Bools  # (words, labels): nobody looked for this label at this word
    discontinuous: Sequence[tuple[Edges, int]] = ()  # the discontinuous mentions, with their labels

    @classmethod
    def join(cls, parts: Sequence["Gold"]) -> "Gold":
        """The gold of texts laid end to end."""
        mentions: list[tuple[Edges, int]] = []
        incorrect: list[LabelledSpan] = []
        shift = 0
        for part in parts:
            mentions += [(tuple(i + shift for i in edges), k) for edges, k in part.with_edges()]
            incorrect += [(i + shift, j + shift, k) for i, j, k in part.incorrect]
            shift += len(part.unannotated)
        unannotated = np.concatenate([part.unannotated for part in parts])
        return cls([], incorrect, unannotated).with_mentions(mentions)

    def with_edges(self) -> list[tuple[Edges, int]]:
        """All the mentions, each as its edges and its label."""
        return [*(((start, end), k) for start, end, k in self.mentions), *self.discontinuous]

    def with_mentions(self, mentions: Sequence[tuple[Edges, int]]) -> "Gold":
        """The same, with these mentions in place of its own."""
        return self._replace(
            mentions=[(edges[0], edges[1], k) for edges, k in mentions if len(edges) == 2],
            discontinuous=[mention for mention in mentions if len(mention[0]) > 2],
        )

    def covers(self) -> list[LabelledSpan]:
        """The span from each discontinuous mention's first word to its last."""
        return [(edges[0], edges[-1], label) for edges, label in self.discontinuous]

    def known_covers(self, starts: Ints, ends: Ints) -> tuple[Bools, Bools]:
        """Which of `with_known_spans` are covers, and for which the annotation can tell."""
        is_cover = np.asarray(self._marks(starts, ends, self.covers()).any(1))
        before = np.pad(self.unannotated.any(1).cumsum(), (1, 0))
        return is_cover, is_cover | (before[ends] == before[starts])

    def with_known_spans(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """The given spans and those that the gold speaks of, distinct and sorted."""
        known = np.array(self.mentions + self.incorrect + self.covers(), np.int64).reshape(-1, 3)
        keys = np.union1d(self._keys(starts, ends), self._keys(known[:, 0], known[:, 1]))
        return np.divmod(keys, len(self.unannotated) + 1)

    def allowed_classes(self, starts: Ints, ends: Ints, classes: Bools) -> Bools:
        """(spans, classes): the label sets that agree with the gold, for `with_known_spans`."""
        required = self._marks(starts, ends, self.mentions)
        possible = required.copy()
        if self.unannotated.any():
            before = np.pad(self.unannotated.cumsum(0), ((1, 0), (0, 0)))
            possible |= (before[ends] > before[starts]) & ~self._marks(starts, ends, self.incorrect)
        members = classes.T.astype(np.float32)
        return required @ (1 - members) + ~possible @ members == 0

    def known_nesting(self) -> tuple[Ints, Ints, Bools]:
        """Mentions, and whether each lies inside another, where the annotation can tell."""
        spans = sorted({mention[:2] for mention in self.mentions})
        starts, ends = np.array(spans, dtype=np.int64).reshape(-1, 2).T
        is_inner = np.array([parent is not None for parent in parents(spans)], dtype=bool)
        # A mention around this one would hold one of its neighbouring words.
        unsure = np.pad(self.unannotated.any(1), 1)
        known = is_inner | ~(unsure[starts] | unsure[ends + 1])
        return starts[known], ends[known], is_inner[known]

    def _keys(self, starts: Ints, ends: Ints) -> Ints:
        return starts * (len(self.unannotated) + 1) + ends

    def _marks(self, starts: Ints, ends: Ints, spans: list[LabelledSpan]) -> Bools:
        marks = np.zeros((len(starts), self.unannotated.shape[1]), dtype=bool)
        first, last, label = np.array(spans, dtype=np.int64).reshape(-1, 3).T
        marks[np.searchsorted(self._keys(starts, ends), self._keys(first, last)), label] = True
        return marks


class Skipped(NamedTuple):
    """A gold mention that the model cannot learn."""

    text: int  # its place in the batch
    edges: Edges
    label: int
    reason: Literal["crossing", "discontinuous", "too_long"]


def is_crossing_meant(n_outside_tree: int, n_mentions: int) -> bool:
    return n_outside_tree >= max(_FEWEST_CROSSING, _LEAST_CROSSING_SHARE * n_mentions)


def long_mention_width(widths: Sequence[int]) -> int:
    """Nine in ten of the mentions' words are in one no wider, so a stray long one counts little."""
    ordered = np.sort([0, *widths])
    return ordered.item(ordered.cumsum().searchsorted(0.9 * ordered.sum()))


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
