"""A report as rows of text: the one source of the tables in the terminal and on the page."""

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
    groups |= {title: report[key] for key, title in BREAKDOWNS.items()}
    return [
        [[title, *COLUMNS], *([name, *_cells(scores)] for name, scores in rows.items())]
        for title, rows in groups.items()
        if rows
    ]


def format_report(report: dict[str, Any]) -> str:
    tables = build_tables(report)
    # The same widths for all, so that the columns line up down the screen.
    columns = zip(*(row for rows in tables for row in rows), strict=True)
    widths = [max(map(len, column)) for column in columns]
    aligns: list[Literal["l", "r"]] = ["r"] * len(widths)
    aligns[0] = "l"
    text = "".join(
        table(rows, header=header, divider=True, widths=widths, aligns=aligns)
        for header, *rows in tables
    )
    errors = (f"{count:,} {kind.replace('_', ' ')}" for kind, count in report["errors"].items())
    ece = report["calibration"]["ece"]
    calibration = "not measured, as no predicted span has a score" if ece is None else f"{ece:.3f}"
    return (
        f"Scores of {report['model']} on {report['data']}\n{text}\n"
        f"Documents scored: {report['documents']['scored']:,}\nErrors: {', '.join(errors)}\n"
        f"Expected calibration error: {calibration}"
    )


def _cells(scores: Scores) -> list[str]:
    support, predicted = scores["support"], scores["predicted"]
    # A share of nothing is shown as a dash, not as a failure.
    shares = (scores["p"], predicted), (scores["r"], support), (scores["f"], support + predicted)
    percentages = [f"{100 * share:.2f}" if total else "-" for share, total in shares]
    return [*percentages, f"{support:,}", f"{predicted:,}"]
