"""Two models on the same documents: the paired difference in F1, and what changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..data.document import Mention
from .comparison import Comparison
from .intervals import Interval, find_intervals, resample_f1
from .metrics import score_by_label, score_overall
from .tables import format_interval

BETTER, WORSE, NOISE, UNKNOWN = "better", "worse", "within noise", "too few documents"
_FEWEST_DOCUMENTS = 5  # a bootstrap over fewer takes any agreement among them for proof


class Change(NamedTuple):
    kind: str  # "fixed", "broke", "still_wrong" or "correct"
    gold: Mention | None
    before: Mention | None
    predicted: Mention | None


def find_changes(before: Comparison, after: Comparison) -> Iterator[Change]:
    """One for each mention that the gold or either model has."""
    sides = [{m: m for m in side} for side in (after.gold, before.predicted, after.predicted)]
    for mention in sorted(set().union(*sides)):
        gold, old, new = (side.get(mention) for side in sides)
        was_right, is_right = bool(old) == bool(gold), bool(new) == bool(gold)
        kinds = ("still_wrong", "fixed"), ("broke", "correct")
        yield Change(kinds[was_right][is_right], gold, old, new)


def score_difference(a: Sequence[Comparison], b: Sequence[Comparison]) -> dict[str, Any]:
    """F1 of b less that of a, overall and by label."""
    rows = [score_by_label(a), score_by_label(b)]
    labels = sorted({*rows[0], *rows[1]})
    first, second = resample_f1(a, labels), resample_f1(b, labels)
    intervals = find_intervals(None if first is None else second - first, 1 + len(labels))
    nothing = score_overall([])
    pairs = [(score_overall(a), score_overall(b))]
    pairs += [(rows[0].get(label, nothing), rows[1].get(label, nothing)) for label in labels]
    overall, *by_label = (
        {
            "a": old["f"],
            "b": new["f"],
            "difference": new["f"] - old["f"],
            "interval": interval,
            "verdict": _verdict(interval) if len(a) >= _FEWEST_DOCUMENTS else UNKNOWN,
            "support": new["support"],
        }
        for (old, new), interval in zip(pairs, intervals, strict=True)
    )
    kinds = Counter(
        change.kind for pair in zip(a, b, strict=True) for change in find_changes(*pair)
    )
    return {
        "overall": overall,
        "by_label": dict(zip(labels, by_label, strict=True)),
        "changes": {kind: kinds[kind] for kind in ("fixed", "broke", "still_wrong")},
    }


def build_difference_tables(report: dict[str, Any]) -> list[list[list[str]]]:
    groups = {"Mentions": {"overall": report["overall"]}, "Label": report["by_label"]}
    header = ["F1 of A", "F1 of B", "B - A", "95% interval", "B is", "Support"]
    return [
        [[title, *header], *([name, *_cells(row)] for name, row in rows.items())]
        for title, rows in groups.items()
        if rows
    ]


def describe_difference(row: dict[str, Any]) -> str:
    size = f"{100 * row['difference']:+.1f} F1"
    if row["verdict"] == UNKNOWN:
        return f"B - A is {size}, but there are too few documents to tell that from noise."
    size += f" (95% interval {format_interval(row['interval'], '+')})"
    if row["verdict"] == NOISE:
        return (
            f"B - A is {size}. That is within the noise: this data does not show which is better."
        )
    return f"B is {row['verdict']} than A: {size}. That is more than the noise of the sample."


def _verdict(interval: Interval) -> str:
    if interval is None:
        return UNKNOWN
    return BETTER if interval[0] > 0 else WORSE if interval[1] < 0 else NOISE


def _cells(row: dict[str, Any]) -> list[str]:
    scores = [f"{100 * row['a']:.1f}", f"{100 * row['b']:.1f}", f"{100 * row['difference']:+.1f}"]
    return [*scores, format_interval(row["interval"], "+"), row["verdict"], f"{row['support']:,}"]
