"""Precision, recall and F1, overall and by kind of mention."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypedDict, TypeVar

from .comparison import Comparison, Mention

# The longest mention of each band, in tokens. The last band is open.
LENGTH_LIMITS = (1, 2, 3, 4, 8, 16)
LENGTH_BANDS = ("1", "2", "3", "4", "5-8", "9-16", "17+")

Key = TypeVar("Key", int, str)


class Scores(TypedDict):
    p: float
    r: float
    f: float
    support: int
    predicted: int
    correct: int


def score_mentions(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    by_label = _scores_by(comparisons, lambda _, mention, depth: mention.label)
    by_depth = _scores_by(comparisons, lambda _, mention, depth: depth)
    by_nesting = _scores_by(comparisons, lambda _, mention, depth: "inner" if depth else "outer")
    by_band = _scores_by(
        comparisons,
        lambda comparison, mention, depth: bisect_left(LENGTH_LIMITS, comparison.length(mention)),
    )
    return {
        "overall": _score_sets((item.gold, item.predicted) for item in comparisons),
        "unlabelled": _score_sets(
            (_offsets(item.gold), _offsets(item.predicted)) for item in comparisons
        ),
        "by_label": by_label,
        "by_depth": {str(depth): scores for depth, scores in by_depth.items()},
        "by_nesting": {side: by_nesting.get(side, _scores(0, 0, 0)) for side in ("outer", "inner")},
        "by_length": {LENGTH_BANDS[band]: scores for band, scores in by_band.items()},
    }


def _scores(support: int, predicted: int, correct: int) -> Scores:
    return {
        "p": correct / predicted if correct else 0.0,
        "r": correct / support if correct else 0.0,
        "f": 2 * correct / (support + predicted) if correct else 0.0,
        "support": support,
        "predicted": predicted,
        "correct": correct,
    }


def _offsets(mentions: Iterable[Mention]) -> set[tuple[int, int]]:
    return {(start, end) for start, end, _ in mentions}


def _score_sets(pairs: Iterable[tuple[Collection, Collection]]) -> Scores:
    support = predicted = correct = 0
    for gold, guesses in pairs:
        support += len(gold)
        predicted += len(guesses)
        correct += sum(guess in gold for guess in guesses)
    return _scores(support, predicted, correct)


def _scores_by(
    comparisons: Iterable[Comparison], key: Callable[[Comparison, Mention, int], Key]
) -> dict[Key, Scores]:
    """Sort each side into groups by its own depths, then score each group as a set of its own."""
    support: Counter[Key] = Counter()
    predicted: Counter[Key] = Counter()
    correct: Counter[Key] = Counter()
    for item in comparisons:
        gold = {(key(item, *entry), entry[0]) for entry in item.gold_depths.items()}
        guesses = {(key(item, *entry), entry[0]) for entry in item.predicted_depths.items()}
        for counter, members in (support, gold), (predicted, guesses), (correct, gold & guesses):
            counter.update(group for group, _ in members)
    return {
        group: _scores(support[group], predicted[group], correct[group])
        for group in sorted(support + predicted)
    }
