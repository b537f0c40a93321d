"""The error page: the files in page/ and the data, joined into one self-contained file."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from ..data.document import Document, Mention
from .comparison import Comparison, find_depths
from .outcomes import Outcome, find_outcomes
from .tables import build_tables

SCRIPTS = ("dom.js", "spans.js", "errors.js", "confusion.js", "scores.js", "main.js")
# In characters. Past the first a passage ends with its sentence, past the second at any token.
PREFERRED_LENGTH = 250
LONG_LENGTH = 800
SENTENCE_END = re.compile(r"(\n\s*|[.!?][\"'”’)]?\s+|[。！？])\Z")


def render_page(report: dict[str, Any], comparisons: Sequence[Comparison]) -> str:
    # The sentences of one document share its id, so those are numbered.
    totals = Counter(each.document.id for each in comparisons)
    seen: Counter[str] = Counter()
    passages: list[dict[str, Any]] = []
    for each in comparisons:
        name = each.document.id
        seen[name] += 1
        passages += _describe(each, name if totals[name] == 1 else f"{name} #{seen[name]}")
    data = {"report": report, "tables": build_tables(report), "passages": passages}
    # The data is the only user text in the file. With no "<" it cannot close its script element.
    data_json = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(
        style=_read("page.css"), data=data_json, script="\n".join(map(_read, SCRIPTS))
    )


def cut_passages(
    document: Document, outcomes: list[Outcome]
) -> Iterator[tuple[int, int, list[Outcome]]]:
    """(start, end, outcomes) of passages that keep gold and prediction side by side.

    They cover the whole text and cut no outcome. `outcomes` are in reading order.
    """
    start = first = taken = reach = 0
    for cut, _ in document.tokens or ():
        while taken < len(outcomes) and outcomes[taken].start < cut:
            reach = max(reach, outcomes[taken].end)
            taken += 1
        if reach > cut or cut - start < PREFERRED_LENGTH:
            continue
        if cut - start >= LONG_LENGTH or SENTENCE_END.search(document.text, cut - 8, cut):
            yield start, cut, outcomes[first:taken]
            start, first = cut, taken
    yield start, len(document.text), outcomes[first:]


def _describe(comparison: Comparison, name: str) -> Iterator[dict[str, Any]]:
    gold_depths = find_depths(comparison.gold)
    # As in the scores, a judged mention is no deeper for lying in one that is not judged.
    depths = find_depths(comparison.predicted | comparison.unjudged)
    depths |= find_depths(comparison.predicted)
    passages = list(cut_passages(comparison.document, find_outcomes(comparison)))
    for number, (start, end, outcomes) in enumerate(passages, 1):
        entries = []
        for kind, gold, guess in outcomes:
            entry: dict[str, Any] = {"kind": kind}
            if gold:
                entry["gold"] = _mention(gold, start, gold_depths[gold])
            if guess:
                entry["predicted"] = _mention(guess, start, depths[guess])
                if guess.score is not None:
                    entry["predicted"]["score"] = round(guess.score, 4)
            entries.append(entry)
        part = f", part {number} of {len(passages)}" if len(passages) > 1 else ""
        text = comparison.document.text[start:end]
        yield {"name": name + part, "text": text, "outcomes": entries}


def _mention(mention: Mention, origin: int, depth: int) -> dict[str, Any]:
    start, end = mention.start - origin, mention.end - origin
    return {"start": start, "end": end, "label": mention.label, "depth": depth}


def _read(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")
