"""An Example's annotation, moved onto the words that the model sees."""

import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..data.fragments import mention_keys, read_fragments
from ..errors import NestedNERError, NestedNERWarning
from ..model.gold import Edges, Gold
from ..model.nested import NestedModel

_OFF_EDGES = (
    "do not start and end on the edges of the pipeline's tokens. Make the tokenizer split there: "
    "`nested-ner check` suggests a setting"
)
_CROSSING = (
    "cross another mention, and this model finds a tree, which holds only one of the two. Correct "
    "them if they are slips. The head FilteredChartHead.v2 learns them if the training corpus has "
    "at least 3, and they are 0.2% of its mentions"
)
_OLD_HEAD = (
    "are discontinuous, and this head finds only continuous ones. Train a model "
    "whose head is spacy-nested-ner.FilteredChartHead.v2, as in the shipped default.cfg"
)
_TOO_LONG = "are longer than the head's max_width. Raise it, or set it to null"
_REASONS = {"crossing": _CROSSING, "discontinuous": _OLD_HEAD, "too_long": _TOO_LONG}


class Unreachable:
    """Counts the gold mentions that the model cannot learn, by reason."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, reason: str, span: Span) -> None:
        self.counts[reason] += 1
        self._first.setdefault(reason, f"{span.text[:80]!r} ({span.label_})")

    def warn(self, among: str, already_told: set[str]) -> None:
        for reason in [reason for reason in self.counts if reason not in already_told]:
            already_told.add(reason)
            warnings.warn(
                f"{self.counts[reason]} gold mention(s) in {among} cannot be learned, such as "
                f"{self._first[reason]}. They {reason}.",
                NestedNERWarning,
                stacklevel=2,
            )


def gold_labels(examples: Sequence[Example], key: str) -> list[str]:
    spans = [span for example in examples for span in _all_spans(example.reference, key)]
    if span := next((span for span in spans if not span.label), None):
        raise NestedNERError(
            f"The gold span {span.text!r} in {span.doc.text[:60]!r} has no label. Give it one."
        )
    return sorted({span.label_ for span in spans})


def _all_spans(doc: Doc, key: str) -> list[Span]:
    return [*doc.spans.get(key, ()), *(span for own, _ in read_fragments(doc, key) for span in own)]


def check_gold_is_under(key: str, examples: Sequence[Example], ignored: Sequence[str]) -> None:
    """Refuse a corpus whose annotation is all somewhere else."""
    found: Counter[str] = Counter()
    for example in examples:
        found["doc.ents"] += len(example.reference.ents)
        for name in (name for name in mention_keys(example.reference) if name not in ignored):
            found[f'doc.spans["{name}"]'] += len(_all_spans(example.reference, name))
    if not found[f'doc.spans["{key}"]'] and found.total():
        places = ", ".join(f"{count} in {place}" for place, count in (+found).items())
        raise NestedNERError(
            f'The training data has no mentions in doc.spans["{key}"], but it has {places}. Set '
            "spans_key in [components.nested_ner] to the group that holds the gold, or move the "
            'gold to doc.spans["sc"] with `nested-ner convert IN.spacy OUT.spacy`.'
        )


def read_gold(
    examples: Sequence[Example],
    cfg: Mapping[str, Any],
    model: NestedModel,
    unreachable: Unreachable,
    *,
    is_corpus: bool,
) -> list[Gold]:
    """Each Example's gold, for which the model is resized."""
    numbers = {label: number for number, label in enumerate(cfg["labels"])}
    read = [_read(example, cfg, numbers, unreachable) for example in examples]
    docs = [example.predicted for example in examples]
    gold, skipped = model.scan(docs, [own for own, _ in read], is_corpus=is_corpus)
    for text, edges, label, reason in skipped:
        unreachable.add(_REASONS[reason], read[text][1][edges, label])
    return gold


def _read(
    example: Example, cfg: Mapping[str, Any], numbers: dict[str, int], unreachable: Unreachable
) -> tuple[Gold, dict[tuple[Edges, int], Span]]:
    doc, key = example.reference, cfg["spans_key"]
    ours, theirs = Offsets(example.predicted), Offsets(doc)
    unannotated = np.full((ours.n_words, len(numbers)), key not in doc.spans)
    for span in _all_spans(doc, cfg["unannotated_spans_key"]):
        first, stop = ours.words_touching(*theirs.of(span))
        if not span.label_:
            unannotated[first:stop] = True
        elif span.label_ in numbers:
            unannotated[first:stop, numbers[span.label_]] = True

    incorrect = [
        (*words, numbers[span.label_])
        for span in doc.spans.get(cfg["incorrect_spans_key"], ())
        if span.label_ in numbers and (words := ours.words_exactly(*theirs.of(span)))
    ]
    sources = {}
    broken = [own for own, _ in read_fragments(doc, key)]
    for spans in [*([span] for span in doc.spans.get(key, ())), *broken]:
        edges, label = ours.edges([theirs.of(span) for span in spans]), numbers[spans[0].label_]
        if not edges:
            unreachable.add(_OFF_EDGES, spans[0])
        else:
            sources[edges, label] = spans[0]
    return Gold([], incorrect, unannotated).with_mentions(list(sources)), sources


class Offsets:
    """Character offsets that skip whitespace, which an Example's two Docs need not share."""

    def __init__(self, doc: Doc) -> None:
        sizes = [sum(map(len, token.text.split())) for token in doc]
        self._token_edges = list(accumulate(sizes, initial=0))
        self._word_edges = list(accumulate(filter(None, sizes), initial=0))

    @property
    def n_words(self) -> int:
        return len(self._word_edges) - 1

    def of(self, span: Span) -> tuple[int, int]:
        return self._token_edges[span.start], self._token_edges[span.end]

    def words_touching(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self._word_edges, start) - 1, bisect_left(self._word_edges, end)

    def words_exactly(self, start: int, end: int) -> tuple[int, int] | None:
        first, stop = self.words_touching(start, end)
        if start < end and stop <= self.n_words:
            exact = (self._word_edges[first], self._word_edges[stop]) == (start, end)
            return (first, stop) if exact else None
        return None

    def edges(self, fragments: list[tuple[int, int]]) -> Edges:
        """In words, with fragments that touch joined. There are none if one cuts a word."""
        edges: list[int] = []
        for fragment in sorted(fragments):
            if not (words := self.words_exactly(*fragment)):
                return ()
            if edges and words[0] <= edges[-1]:
                edges[-1] = max(edges[-1], words[1])
            else:
                edges += words
        return tuple(edges)
