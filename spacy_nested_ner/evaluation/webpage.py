"""The error page: the files in page/ and the data, joined into one self-contained file."""

import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from .comparison import Comparison, Mention
from .outcomes import Outcome
from .passages import cut_passages
from .tables import build_tables

SCRIPTS = ("dom.js", "spans.js", "errors.js", "confusion.js", "scores.js", "main.js")


def render_page(
    report: dict[str, Any], comparisons: Sequence[Comparison], outcomes: Sequence[Sequence[Outcome]]
) -> str:
    pairs = zip(comparisons, outcomes, strict=True)
    data = {
        "report": report,
        "tables": build_tables(report),
        "passages": [passage for pair in pairs for passage in _passages(*pair)],
    }
    # The data is the only user text in the file. With no "<" it cannot close its script element.
    data_json = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(
        style=_read("page.css"), data=data_json, script="\n".join(map(_read, SCRIPTS))
    )


def _read(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _passages(comparison: Comparison, outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    passages = list(cut_passages(comparison, outcomes))
    for number, (start, end, members) in enumerate(passages, 1):
        part = f", part {number} of {len(passages)}" if len(passages) > 1 else ""
        yield {
            "name": comparison.name + part,
            "text": comparison.text[start:end],
            "outcomes": [_outcome(comparison, outcome, start) for outcome in members],
        }


def _outcome(comparison: Comparison, outcome: Outcome, origin: int) -> dict[str, Any]:
    def describe(mention: Mention, depths: dict[Mention, int]) -> dict[str, Any]:
        start, end = mention.start - origin, mention.end - origin
        return {"start": start, "end": end, "label": mention.label, "depth": depths[mention]}

    entry: dict[str, Any] = {"kind": outcome.kind}
    if outcome.gold:
        entry["gold"] = describe(outcome.gold, comparison.gold_depths)
    if outcome.predicted:
        entry["predicted"] = describe(outcome.predicted, comparison.predicted_depths)
        if (score := comparison.predicted[outcome.predicted]) is not None:
            entry["predicted"]["score"] = round(score, 4)
    return entry
