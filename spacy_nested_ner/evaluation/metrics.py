"""The figures of an evaluation, as the plain data that `evaluate --output` writes."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from operator import itemgetter
from statistics import fmean
from typing import Any

from ..data.document import Mention
from ..data.nesting import crossing_pairs
from .comparison import Comparison, find_depths
from .intervals import find_intervals, resample_f1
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
    comparisons: Sequence[Comparison],
    *,
    model: str,
    data: str,
    spans_key: str,
    unannotated: int,
    unseen: Sequence[Comparison] | None = None,
) -> dict[str, Any]:
    """`unseen` are those whose texts the model was not trained on, if it can tell."""
    labels, shapes = score_by_label(comparisons), _score_groups(comparisons, _shapes)
    overall, *intervals = find_intervals(resample_f1(comparisons, list(labels)), 1 + len(labels))
    dropped = sum((Counter(each.document.lost) for each in comparisons), Counter())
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
        "intervals": {"overall": overall, "by_label": dict(zip(labels, intervals, strict=True))},
        "training_text": None if unseen is None else _training_text(comparisons, unseen),
        "dropped": dict(dropped),
        "by_label": labels,
        "by_shape": {name: shapes.get(name, _scores()) for name in ("discontinuous", "crossing")},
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


def _training_text(
    comparisons: Sequence[Comparison], unseen: Sequence[Comparison]
) -> dict[str, Any]:
    labels = list(score_by_label(unseen)) if len(unseen) < len(comparisons) else None
    return {
        "documents": len(comparisons) - len(unseen),
        "mentions": score_overall(comparisons)["support"] - score_overall(unseen)["support"],
        "rest": score_overall(unseen),
        "rest_interval": find_intervals(resample_f1(unseen, labels), 1)[0] if labels else None,
    }


def _shapes(side: Set[Mention], _: Comparison) -> dict[Mention, str]:
    whole = [mention for mention in side if mention.is_continuous]
    pairs = crossing_pairs([mention.extent for mention in whole])
    shapes = {mention: "discontinuous" for mention in side if not mention.is_continuous}
    return shapes | {whole[index]: "crossing" for pair in pairs for index in pair}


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
    if (seen := report["training_text"]) and seen["documents"]:
        rest = "Nothing else is left to score. Evaluate on held-out data."
        if seen["documents"] < documents["scored"]:
            rest = f"On the rest, F1 is {100 * seen['rest']['f']:.1f}."
        yield (
            f"Training text: the model was trained on {seen['documents']:,} of these "
            f"{documents['scored']:,} documents, with {seen['mentions']:,} of the "
            f"{overall['support']:,} gold mentions, which flatters its scores. {rest}"
        )
    if lost := sum(report["dropped"].values()):
        causes = "; ".join(f"{count:,} {cause}" for cause, count in report["dropped"].items())
        f1 = 2 * overall["correct"] / (overall["support"] + lost + overall["predicted"])
        yield (
            f"Dropped on reading, and so not scored: {lost:,} gold mention(s) ({causes}). With "
            f"those as misses, F1 is {100 * f1:.1f}."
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
