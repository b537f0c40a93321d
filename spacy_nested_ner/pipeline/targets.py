"""An Example's annotation, moved onto the words that the model sees."""

import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..errors import NestedNERError, NestedNERWarning
from ..model.cky import largest_non_crossing
from ..model.gold import Gold, LabelledSpan

_OFF_EDGES = (
    "do not start and end on the edges of the pipeline's tokens. Make the tokenizer split there: "
    "`nested-ner check` suggests a setting"
)
_CROSSING = (
    "cross another mention, and a tree holds only one of the two. Correct them, or train a second "
    "component with its own spans_key for the labels that cross"
)
_TOO_LONG = "are longer than the head's max_width. Raise it, or set it to null"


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
    labels = {span.label_ for eg in examples for span in eg.reference.spans.get(key, ())}
    if "" in labels:
        span = next(s for eg in examples for s in eg.reference.spans.get(key, ()) if not s.label_)
        raise NestedNERError(
            f"The gold span {span.text!r} in {span.doc.text[:60]!r} has no label. Give it one."
        )
    return sorted(labels)


def check_gold_is_under(key: str, examples: Sequence[Example], ignored: Sequence[str]) -> None:
    """Refuse a corpus whose annotation is all somewhere else."""
    found: Counter[str] = Counter()
    for example in examples:
        found["doc.ents"] += len(example.reference.ents)
        for name, group in example.reference.spans.items():
            found[f'doc.spans["{name}"]'] += len(group) * (name not in ignored)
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
    make_room: Callable[[list[list[LabelledSpan]]], int],
    unreachable: Unreachable,
) -> list[Gold]:
    """Each Example's gold. `make_room` is shown the mentions, and says how long one may be."""
    numbers = {label: number for number, label in enumerate(cfg["labels"])}
    read = [_read(example, cfg, numbers, unreachable) for example in examples]
    reach = make_room([list(sources) for _, sources in read])
    for gold, sources in read:
        for mention, span in sources.items():
            if mention[1] - mention[0] > reach:
                unreachable.add(_TOO_LONG, span)
            else:
                gold.mentions.append(mention)
    return [gold for gold, _ in read]


def _read(
    example: Example, cfg: Mapping[str, Any], numbers: dict[str, int], unreachable: Unreachable
) -> tuple[Gold, dict[LabelledSpan, Span]]:
    groups = example.reference.spans
    ours, theirs = Offsets(example.predicted), Offsets(example.reference)
    unannotated = np.full((ours.n_words, len(numbers)), cfg["spans_key"] not in groups)
    for span in groups.get(cfg["unannotated_spans_key"], ()):
        first, stop = ours.words_touching(*theirs.of(span))
        if not span.label_:
            unannotated[first:stop] = True
        elif span.label_ in numbers:
            unannotated[first:stop, numbers[span.label_]] = True

    incorrect = [
        (*words, numbers[span.label_])
        for span in groups.get(cfg["incorrect_spans_key"], ())
        if span.label_ in numbers and (words := ours.words_exactly(*theirs.of(span)))
    ]
    sources = {}
    for span in groups.get(cfg["spans_key"], ()):
        if words := ours.words_exactly(*theirs.of(span)):
            sources[(*words, numbers[span.label_])] = span
        else:
            unreachable.add(_OFF_EDGES, span)
    mentions = list(sources)
    kept = set(largest_non_crossing([mention[:2] for mention in mentions]))
    for place, mention in enumerate(mentions):
        if place not in kept:
            unreachable.add(_CROSSING, sources.pop(mention))
    return Gold([], incorrect, unannotated), sources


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
