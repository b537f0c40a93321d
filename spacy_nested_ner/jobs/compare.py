"""Two pipelines on the same gold."""

from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from ..evaluation.comparison import Comparison
from ..evaluation.difference import describe_difference, score_difference
from ..evaluation.webpage import render_difference_page
from ..io.report import Report
from ..pipeline.loading import Pipeline
from .evaluate import Gold, evaluate, write_results

FORMAT_VERSION = 1


class Contest(NamedTuple):
    report: dict[str, Any]
    a: list[Comparison]
    b: list[Comparison]


def compare(a: Pipeline, b: Pipeline, gold: Gold, *, spans_key: str | None = None) -> Contest:
    """Texts that either model was trained on are left out, unless there are no others."""
    first = evaluate(a, gold, spans_key=spans_key)
    second = evaluate(b, gold._replace(account=Report()), spans_key=spans_key)
    is_fair = [old and new for old, new in zip(first.unseen, second.unseen, strict=True)]
    total, n_fair = len(is_fair), sum(is_fair)
    sides = [
        list(compress(each.comparisons, is_fair)) or each.comparisons for each in (first, second)
    ]
    seen = {
        name: each.report["training_text"] and each.report["training_text"]["documents"]
        for name, each in (("a", first), ("b", second))
    }
    report = {
        "format_version": FORMAT_VERSION,
        "a": first.report["model"],
        "b": second.report["model"],
        "data": gold.source,
        "documents": {"compared": len(sides[0]), "training_text": seen},
        **score_difference(*sides),
    }
    report["verdict"], notes = describe_difference(report["overall"]), []
    if n_fair < total:
        counts = f"A was trained on {seen['a'] or 0:,} and B on {seen['b'] or 0:,}"
        scores = (f"{100 * each.report['overall']['f']:.1f}" for each in (first, second))
        outcome = (
            f"They are left out, and the figures are for the other {n_fair:,}. With them, A would "
            "seem to have F1 {} and B {}.".format(*scores)
        )
        if not n_fair:
            outcome = "No others are left, so these figures are not fair. Compare on held-out data."
            report["verdict"] = "This data cannot show which is better, as it is all training text."
        notes.append(f"Training text: {counts} of the {total:,} documents. {outcome}")
    for name in (name for name, count in seen.items() if count is None):
        notes.append(
            f"{name.upper()} keeps no record of its training text, so it may know this data."
        )
    notes += [note for note in second.report["notes"] if note.startswith(("Dropped", "Left out"))]
    return Contest(report | {"notes": notes}, *sides)


def write_contest(contest: Contest, output: Path | None, page: Path | None) -> None:
    write_results(contest.report, output, partial(render_difference_page, *contest), page)
