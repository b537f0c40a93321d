"""The figures of an evaluation, as the plain data that `evaluate --output` writes."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from operator import itemgetter
from statistics import fmean
from typing import Any

from ..data.document import Mention
from .comparison import Comparison, find_depths
from .outcomes import ERROR_KINDS, find_outcomes

FORMAT_VERSION = 1
BIN_COUNT = 10
# The longest mention of each band, in tokens. The last band is open.
LENGTH_LIMITS = (1, 2, 3, 4, 8, 16)
LENGTH_BANDS = ("1", "2", "3", "4", "5-8", "9-16", "17+")

Scores = dict[str, float]
# Gives each mention of one side, gold or predicted, the name of its group.
Grouping = Callable[[Set[Mention], Comparison], dict[Mention, Any]]


def build_report(
    comparisons: Sequence[Comparison], *, model: str, data: str, spans_key: str, unannotated: int
) -> dict[str, Any]:
    kinds = Counter(outcome.kind for each in comparisons for outcome in find_outcomes(each))
    nesting, bands = _score_groups(comparisons, _is_inner), _score_groups(comparisons, _bands)
    depths = _score_groups(comparisons, lambda side, _: find_depths(side))
    report = {
        "format_version": FORMAT_VERSION,
        "model": model,
        "data": data,
        "spans_key": spans_key,
        "documents": {"scored": len(comparisons), "unannotated": unannotated},
        "overall": score_overall(comparisons),
        "unlabelled": _score_sets(
            ({m.fragments for m in each.gold}, {m.fragments for m in each.predicted})
            for each in comparisons
        ),
        "by_label": score_by_label(comparisons),
        "by_depth": {str(depth): scores for depth, scores in depths.items()},
        "by_nesting": {
            side: nesting.get(side == "inner", _scores()) for side in ("outer", "inner")
        },
        "by_length": {LENGTH_BANDS[band]: scores for band, scores in bands.items()},
        "calibration": _score_calibration(comparisons),
        "errors": {kind: kinds[kind] for kind in ERROR_KINDS},
        "unjudged": kinds["unjudged"],
    }
    return {**report, "notes": list(_notes(report))}


def score_overall(comparisons: Iterable[Comparison]) -> Scores:
    return _score_sets((each.gold, each.predicted) for each in comparisons)


def score_by_label(comparisons: Iterable[Comparison]) -> dict[str, Scores]:
    return _score_groups(comparisons, lambda side, _: {mention: mention.label for mention in side})


def _scores(support: int = 0, predicted: int = 0, correct: int = 0) -> Scores:
    return {
        "p": correct / predicted if correct else 0.0,
        "r": correct / support if correct else 0.0,
        "f": 2 * correct / (support + predicted) if correct else 0.0,
        "support": support,
        "predicted": predicted,
        "correct": correct,
    }


def _score_sets(pairs: Iterable[tuple[Set, Set]]) -> Scores:
    counts = [(len(gold), len(predicted), len(gold & predicted)) for gold, predicted in pairs]
    return _scores(*map(sum, zip(*counts, strict=True)))


def _score_groups(comparisons: Iterable[Comparison], group: Grouping) -> dict[Any, Scores]:
    """Sort each side into groups on its own, then score each group as a set of its own."""
    gold_names, guess_names, correct_names = [], [], []
    for each in comparisons:
        gold, guesses = group(each.gold, each), group(each.predicted, each)
        gold_names += list(gold.values())
        guess_names += list(guesses.values())
        correct_names += [name for mention, name in guesses.items() if gold.get(mention) == name]
    support, predicted, correct = map(Counter, (gold_names, guess_names, correct_names))
    names = sorted(support + predicted)
    return {name: _scores(support[name], predicted[name], correct[name]) for name in names}


def _is_inner(side: Set[Mention], _: Comparison) -> dict[Mention, bool]:
    return {mention: depth > 0 for mention, depth in find_depths(side).items()}


def _bands(side: Set[Mention], comparison: Comparison) -> dict[Mention, int]:
    """A length is the number of gold tokens that a mention touches: one ruler for both sides."""
    tokens = comparison.document.tokens or ()

    def count(start: int, end: int) -> int:
        first = bisect_right(tokens, start, key=itemgetter(1))
        return bisect_left(tokens, end, key=itemgetter(0)) - first

    return {m: bisect_left(LENGTH_LIMITS, sum(count(*part) for part in m.fragments)) for m in side}


def _score_calibration(comparisons: Iterable[Comparison]) -> dict[str, Any]:
    """ECE = the sum over bins of (the bin's share of mentions) * |accuracy - mean score|."""
    members: list[list[tuple[float, bool]]] = [[] for _ in range(BIN_COUNT)]
    for each in comparisons:
        for score, right in each.calibration_pairs():
            # A bin holds its lower edge, and the last one holds 1 too.
            members[min(int(score * BIN_COUNT), BIN_COUNT - 1)].append((score, right))
    scored = sum(map(len, members))
    gap = sum(abs(sum(score - right for score, right in pairs)) for pairs in members)
    bins = [
        {
            "low": index / BIN_COUNT,
            "high": (index + 1) / BIN_COUNT,
            "count": len(pairs),
            "mean_score": fmean(score for score, _ in pairs) if pairs else None,
            "accuracy": fmean(right for _, right in pairs) if pairs else None,
        }
        for index, pairs in enumerate(members)
    ]
    return {"ece": gap / scored if scored else None, "scored": scored, "bins": bins}


def _notes(report: dict[str, Any]) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    overall, documents = report["overall"], report["documents"]
    if left_out := documents["unannotated"]:
        yield (
            f"Left out as unannotated: {left_out:,} of {left_out + documents['scored']:,} "
            "documents, which lack the gold span group. An empty group means 'no entities'."
        )
    if unjudged := report["unjudged"]:
        yield f"Not judged: {unjudged:,} predicted mention(s) in text marked as unannotated."
    if not overall["support"]:
        yield "The data has no gold mentions, so these scores say nothing about the model."
    elif not overall["correct"]:
        yield (
            "The model has learned nothing that works on this data: it found none of the "
            f"{overall['support']:,} gold mentions. {_what_to_try(report)}"
        )
    scored = report["calibration"]["scored"]
    if 0 < scored < overall["predicted"]:
        yield (
            f"Calibration covers only {scored:,} of {overall['predicted']:,} predicted mentions. "
            'The others lack a probability in attrs["scores"], or touch unannotated text.'
        )


def _what_to_try(report: dict[str, Any]) -> str:
    gold = [label for label, scores in report["by_label"].items() if scores["support"]]
    predicted = [label for label, scores in report["by_label"].items() if scores["predicted"]]
    if not predicted:
        return (
            "It predicted no spans at all. Check that the training data has its gold under "
            f"doc.spans[{report['spans_key']!r}], train for more steps or on more data, or lower "
            "the component's threshold."
        )
    if set(gold).isdisjoint(predicted):
        return (
            f"It predicts the labels {', '.join(map(repr, predicted))}, but the data has "
            f"{', '.join(map(repr, gold))}. Evaluate on data with the model's labels, or train "
            "on this data."
        )
    return (
        "Train for more steps or on more data, and check that the model's language and "
        "tokenizer suit this text. --html shows what it predicts."
    )
