"""The pages of errors, changes and slips: the files in page/ and the data, joined into one."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

from ..data.document import Document, Mention
from .comparison import Comparison, find_depths
from .difference import build_difference_tables, find_changes
from .outcomes import Outcome, find_outcomes
from .tables import build_tables, format_interval

SCRIPTS = ("dom.js", "spans.js", "filters.js", "errors.js", "confusion.js", "scores.js", "main.js")
# In characters. Past the first a passage ends with its sentence, past the second at any token.
PREFERRED_LENGTH = 250
LONG_LENGTH = 800
SENTENCE_END = re.compile(r"(\n\s*|[.!?][\"'”’)]?\s+|[。！？])\Z")
_NESTINGS = ("outer", "inner")


class Entry(NamedTuple):
    """An outcome as the page shows it."""

    kind: str
    sides: Mapping[str, Mention | None]
    nesting: str = ""  # set if it is an outcome among only the inner or only the outer mentions
    more: Mapping[str, Any] = {}

    @property
    def start(self) -> int:
        return min(mention.start for mention in self.sides.values() if mention)

    @property
    def end(self) -> int:
        return max(mention.end for mention in self.sides.values() if mention)


def render_page(report: dict[str, Any], comparisons: Sequence[Comparison]) -> str:
    overall, inner, ece = (
        report["overall"],
        report["by_nesting"]["inner"],
        report["calibration"]["ece"],
    )
    shares = {
        "Precision": (overall["p"], overall["predicted"]),
        "Recall": (overall["r"], overall["support"]),
        "F1": (overall["f"], overall["support"]),
        "Inner F1": (inner["f"], inner["support"]),
    }
    figures = {
        name: f"{100 * share:.2f}" if total else "-" for name, (share, total) in shares.items()
    }
    figures["95% interval of F1"] = format_interval(report["intervals"]["overall"])
    figures["Calibration error"] = "-" if ece is None else f"{ece:.3f}"
    counts = _count(len(comparisons), "document"), _count(overall["support"], "gold mention")
    return _render(
        [(each.document, list(_errors(each))) for each in comparisons],
        mode="evaluation",
        subject=f"{report['model']} on {report['data']}: {', '.join(counts)}",
        figures=figures,
        notes=report["notes"],
        tables=build_tables(report),
        calibration=report["calibration"],
    )


def render_difference_page(
    report: dict[str, Any], a: Sequence[Comparison], b: Sequence[Comparison]
) -> str:
    texts = [
        (
            new.document,
            [
                Entry(kind, _named(("gold", "before", "predicted"), sides))
                for kind, *sides in find_changes(old, new)
            ],
        )
        for old, new in zip(a, b, strict=True)
    ]
    tables, count = build_difference_tables(report), _count(len(a), "document")
    return _render(
        texts,
        mode="comparison",
        subject=f"A is {report['a']} and B is {report['b']}, on {report['data']}: {count}",
        figures=dict(zip(tables[0][0][1:5], tables[0][1][1:5], strict=True)),
        notes=[report["verdict"], *report["notes"]],
        tables=tables,
    )


def render_audit_page(
    report: dict[str, Any],
    documents: Sequence[Document],
    slips: Sequence[tuple[int, Outcome, float, str]],
) -> str:
    found = defaultdict(list)
    for (number, (kind, gold, other), score, reason), row in zip(
        slips, report["slips"], strict=True
    ):
        sides = {"gold": gold, "predicted": other and replace(other, score=None)}
        more = {"score": round(score, 4), "note": f"{reason} {row['place']}"}
        found[number].append(Entry(kind, sides, more=more))
    for number, entries in found.items():
        others = set(documents[number].mentions) - {entry.sides["gold"] for entry in entries}
        entries += [Entry("correct", {"gold": each, "predicted": each}) for each in sorted(others)]
    return _render(
        [(each, found.get(number)) for number, each in enumerate(documents)],
        mode="audit",
        subject=f"{report['data']}: {_count(len(documents), 'document')}",
        figures={"Possible slips": f"{len(slips):,}"},
        notes=[],
        tables=[],
    )


def cut_passages(
    document: Document, entries: Sequence[Any]
) -> Iterator[tuple[int, int, Sequence[Any]]]:
    """(start, end, entries) of passages that keep gold and prediction side by side.

    They cover the whole text and cut no entry. `entries` are in reading order.
    """
    start = first = taken = reach = 0
    for cut, _ in document.tokens or (word.span() for word in re.finditer(r"\S+", document.text)):
        while taken < len(entries) and entries[taken].start < cut:
            reach = max(reach, entries[taken].end)
            taken += 1
        if reach > cut or cut - start < PREFERRED_LENGTH:
            continue
        if cut - start >= LONG_LENGTH or SENTENCE_END.search(document.text, cut - 8, cut):
            yield start, cut, entries[first:taken]
            start, first = cut, taken
    yield start, len(document.text), entries[first:]


def _errors(comparison: Comparison) -> Iterator[Entry]:
    """As in the scores, the inner mentions are also judged by themselves, and so are the outer."""
    views = {"": comparison}
    if any(any(find_depths(side).values()) for side in (comparison.gold, comparison.predicted)):
        views |= {name: comparison.among(is_inner=name == "inner") for name in _NESTINGS}
    for nesting, view in views.items():
        for kind, *sides in find_outcomes(view):
            yield Entry(kind, _named(("gold", "predicted"), sides), nesting)


def _named(names: Sequence[str], mentions: Sequence[Any]) -> dict[str, Mention | None]:
    return dict(zip(names, mentions, strict=True))


def _render(texts: Sequence[tuple[Document, list[Entry] | None]], **data: Any) -> str:
    """A document with None is left out."""
    # The sentences of one document share its id, so those are numbered.
    totals = Counter(document.id for document, _ in texts)
    seen: Counter[str] = Counter()
    data["passages"] = []
    for document, entries in texts:
        name = document.id
        seen[name] += 1
        name += f", text {seen[name]} of {totals[name]}" * (totals[name] > 1)
        data["passages"] += () if entries is None else _describe(document, entries, name)
    # The data is the only user text in the file. With no "<" it cannot close its script element.
    data_json = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(
        style=_read("page.css"), data=data_json, script="\n".join(map(_read, SCRIPTS))
    )


def _describe(document: Document, entries: list[Entry], name: str) -> Iterator[dict[str, Any]]:
    depths = {}
    for side in {side for entry in entries for side in entry.sides}:
        kinds = {mention: each.kind for each in entries if (mention := each.sides[side])}
        # As in the scores, a judged mention is no deeper for lying in one that is not judged.
        judged = [mention for mention, kind in kinds.items() if kind != "unjudged"]
        depths[side] = find_depths(kinds) | find_depths(judged)
    passages = list(cut_passages(document, sorted(entries, key=lambda e: (e.start, -e.end))))
    for number, (start, end, own) in enumerate(passages, 1):
        part = f", part {number} of {len(passages)}" * (len(passages) > 1)
        passage = {"name": name + part, "start": start, "text": document.text[start:end]}
        views: dict[str, list[Any]] = {"outcomes": []}
        for kind, sides, nesting, more in own:
            shown = {side: _mention(m, start, depths[side][m]) for side, m in sides.items() if m}
            views.setdefault(nesting or "outcomes", []).append({"kind": kind, **shown, **more})
        yield passage | views


def _mention(mention: Mention, origin: int, depth: int) -> dict[str, Any]:
    start, end = mention.start - origin, mention.end - origin
    shown: dict[str, Any] = {"start": start, "end": end, "label": mention.label, "depth": depth}
    if not mention.is_continuous:
        shown["fragments"] = [(first - origin, last - origin) for first, last in mention.fragments]
    if mention.score is not None:
        shown["score"] = round(mention.score, 4)
    return shown


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _read(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")
