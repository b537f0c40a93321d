"""The text of `nested-ner check`."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from wasabi import table

from ...data.document import PARTS, Document, nest
from ...io.options import Options
from ...io.report import Report, list_places
from ..converting import blank_pipeline
from ..doubts import UNREACHED
from ..reading import Data, read_documents
from .alignment import Gold, measure
from .findings import Finding, best_recall, find_across_parts, find_in_part, find_unreached
from .tokenizer import advise


@dataclass
class Check:
    """What `nested-ner check` finds. As a string, it is the command's report."""

    counts: dict[str, dict[str, int]]  # by part
    findings: list[Finding]  # each has a title, advice and places
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def check(
    train: Data,
    dev: Data | None = None,
    test: Data | None = None,
    *,
    lang: str = "xx",
    options: Options,
    verbose: bool = False,
) -> Check:
    nlp, report = blank_pipeline(lang), Report()
    documents = read_documents(train, options, report)
    found = {part: _part(documents, part) for part in PARTS}
    if not found["train"]:
        found = {"train": documents}
    for part, data in ("dev", dev), ("test", test):
        if data is not None:
            documents = read_documents(data, options, report)
            found[part] = _part(documents, part) or documents
    parts = [measure(part, found[part], nlp) for part in PARTS if found.get(part)]
    findings = [finding for gold in parts for finding in find_in_part(gold, parts[0])]
    findings += [*find_across_parts(parts), find_unreached(parts)]
    findings = [finding for finding in findings if finding.places]
    if findings and UNREACHED in findings[-1].advice:  # so that it is said once
        for warning in [each for each in report.warnings if UNREACHED in each]:
            del report.warnings[warning]
    counts = {gold.name: _sizes(gold) for gold in parts}
    paragraphs = [] if report.is_lossless else [report.describe(verbose)]
    paragraphs += _count_tables(parts, counts)
    paragraphs += [
        "\n".join([f"{title}: {len(places):,}", f"  {advice}", *list_places(places, verbose)])
        for title, advice, places in findings
    ] or ["No findings."]
    if any(gold.off_edges for gold in parts[:2]):  # the test part chooses no setting
        paragraphs.append("\n".join(_tokenizer_advice(parts[:2], lang)))
    paragraphs.append("\n".join(best_recall(gold, parts[0]) for gold in parts))
    return Check(counts, findings, "\n\n".join(paragraphs))


def _sizes(gold: Gold) -> dict[str, int]:
    return {
        "Documents": len(gold.documents),
        "With no mentions": sum(each.annotated and not each.mentions for each in gold.documents),
        "Tokens": gold.tokens,
        "Mentions": len(gold),
        "Discontinuous": sum(not mention.is_continuous for _, mention in gold),
        "Longest mention": max((aligned.length(mention) for aligned, mention in gold), default=0),
    }


def _part(documents: list[Document], part: str) -> list[Document]:
    """As in `prepare`, documents of no part are training data."""
    return [document for document in documents if (document.part or "train") == part]


def _tokenizer_advice(parts: list[Gold], lang: str) -> Iterator[str]:
    advice = advise(parts, lang)
    if advice is None:
        yield "No infix rule of the tokenizer would save the mentions that are off token edges."
        yield "  Correct their edges, or check that --lang is the language of the texts."
        return
    yield (
        f"These infix rules would save {advice.lost_before - advice.lost_after:,} of the "
        f"{advice.lost_before:,} mentions that are off token edges, "
        f"for {advice.extra_tokens:.1%} more tokens:"
    )
    yield "\n[initialize.before_init]"
    yield '@callbacks = "spacy-nested-ner.add_infixes.v1"'
    yield f"infixes = {json.dumps(advice.rules)}\n"
    yield "  The project adds such rules by itself. For `spacy train`, put them in your config."


def _count_tables(parts: list[Gold], counts: dict[str, dict[str, int]]) -> Iterator[str]:
    lengths = [[aligned.length(mention) for aligned, mention in gold] for gold in parts]
    sizes = {name: [own[name] for own in counts.values()] for name in counts["train"]}
    yield _table("", parts, sizes)
    yield _table("Label", parts, _counts([m.label for _, m in gold] for gold in parts))
    yield _table("Depth (0 is outermost)", parts, _counts(map(_depths, parts)))
    powers = ([(length - 1).bit_length() for length in each] for each in lengths)
    yield _table("Length in tokens", parts, _counts(powers, _lengths))


def _depths(gold: Gold) -> Iterator[int]:
    for document in gold.documents:
        yield from nest(document.mentions)[1]


def _lengths(power: int) -> str:
    return str(2**power) if power < 2 else f"{2 ** (power - 1) + 1}-{2**power}"


def _counts(columns: Iterable[Any], name: Callable[[Any], str] = str) -> dict[str, list[int]]:
    counters = [Counter(values) for values in columns]
    keys = sorted(set().union(*counters))
    return {name(key): [counter[key] for counter in counters] for key in keys}


def _table(title: str, parts: list[Gold], rows: dict[str, list[int]]) -> str:
    data = [(name, *(f"{count:,}" for count in counts)) for name, counts in rows.items()]
    header = (title, *(gold.name for gold in parts))
    text = table(data, header=header, divider=True, aligns=["l", *"r" * len(parts)], max_col=200)
    return text.strip("\n")
