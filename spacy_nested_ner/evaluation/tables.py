"""A report as rows of text: the one source of the tables in the terminal and on the page."""

from collections.abc import Sequence
from typing import Any, Literal

from wasabi import table

from .metrics import Scores

COLUMNS = ("Precision", "Recall", "F1", "Support", "Predicted")
BREAKDOWNS = {
    "by_label": "Label",
    "by_nesting": "Nesting",
    "by_depth": "Depth",
    "by_length": "Length in tokens",
}


def build_tables(report: dict[str, Any]) -> list[list[list[str]]]:
    """Each table is a header row and then its rows. Tables with no rows are left out."""
    groups = {"Mentions": {name: report[name] for name in ("overall", "unlabelled")}}
    shapes = report["by_shape"].items()
    groups["Mentions"] |= {name: row for name, row in shapes if row["support"] or row["predicted"]}
    if (seen := report["training_text"]) and seen["documents"]:
        groups["Mentions"]["not trained on"] = seen["rest"]
    groups |= {title: report[key] for key, title in BREAKDOWNS.items()}
    return [
        [[title, *COLUMNS], *([name, *_cells(scores)] for name, scores in rows.items())]
        for title, rows in groups.items()
        if rows
    ]


def format_tables(tables: list[list[list[str]]]) -> str:
    # The same widths for all, so that the columns line up down the screen.
    columns = zip(*(row for rows in tables for row in rows), strict=True)
    widths = [max(map(len, column)) for column in columns]
    aligns: list[Literal["l", "r"]] = ["r"] * len(widths)
    aligns[0] = "l"
    return "".join(
        table(rows, header=header, divider=True, widths=widths, aligns=aligns)
        for header, *rows in tables
    )


def format_interval(interval: Sequence[float] | None, sign: str = "") -> str:
    return "-" if interval is None else " to ".join(f"{100 * end:{sign}.1f}" for end in interval)


def format_report(report: dict[str, Any]) -> str:
    text, interval = format_tables(build_tables(report)), report["intervals"]["overall"]
    spread = "too few documents for an interval"
    if interval:
        spread = f"95% interval over documents: {format_interval(interval)}"
    lost = sum(report["dropped"].values())
    seen = report["training_text"]
    trained = (
        "not known, as the model keeps no record" if seen is None else f"{seen['documents']:,}"
    )
    errors = (f"{count:,} {kind.replace('_', ' ')}" for kind, count in report["errors"].items())
    ece = report["calibration"]["ece"]
    calibration = "not measured, as no predicted span has a score" if ece is None else f"{ece:.3f}"
    return (
        f"Scores of {report['model']} on {report['data']}\n{text}\n"
        f"F1: {100 * report['overall']['f']:.1f} ({spread})\n"
        f"Documents scored: {report['documents']['scored']:,}\n"
        f"Of those, training text: {trained}\n"
        f"Gold mentions dropped on reading: {lost:,}\nErrors: {', '.join(errors)}\n"
        f"Expected calibration error: {calibration}"
    )


def _cells(scores: Scores) -> list[str]:
    support, predicted = scores["support"], scores["predicted"]
    # A share of nothing is shown as a dash, not as a failure.
    shares = (scores["p"], predicted), (scores["r"], support), (scores["f"], support + predicted)
    percentages = [f"{100 * share:.2f}" if total else "-" for share, total in shares]
    return [*percentages, f"{support:,}", f"{predicted:,}"]
