"""The text of `nested-ner check`."""

import json
from collections.abc import Iterator
from pathlib import Path

from ...data.document import Document
from ..converting import blank_pipeline
from ..options import Options
from ..reading import read_records
from ..report import Report, list_places
from .counts import count_tables
from .findings import best_recall, find_across_parts, find_in_part
from .gold import Gold, measure
from .tokenizer import advise


def check(
    train_path: Path,
    dev_path: Path | None,
    lang: str,
    options: Options,
    *,
    verbose: bool = False,
) -> Iterator[str]:
    """The paragraphs of the report."""
    nlp, report = blank_pipeline(lang), Report()
    records = read_records(train_path, options, report)
    found = {"train": _part(records, "train") or records, "dev": []}
    if dev_path:
        records = read_records(dev_path, options, report)
        found["dev"] = _part(records, "dev") or records
    elif found["train"] is not records:
        found["dev"] = _part(records, "dev")
    if not report.is_lossless:
        yield report.describe(verbose)
    parts = [measure(name, records, nlp) for name, records in found.items() if records]
    yield from count_tables(parts)
    findings = [finding for gold in parts for finding in find_in_part(gold)]
    findings += find_across_parts(parts[0], parts[1] if parts[1:] else None)
    for title, advice, places in findings:
        if places:
            lines = list_places(places, verbose)
            yield "\n".join([f"{title}: {len(places):,}", f"  {advice}", *lines])
    if not any(finding.places for finding in findings):
        yield "No findings."
    if any(mention.cuts for gold in parts for mention in gold):
        yield "\n".join(_tokenizer_advice(parts, lang))
    yield "\n".join(best_recall(gold, parts[0]) for gold in parts)


def _part(records: list[Document], part: str) -> list[Document]:
    """As in `prepare`, records of no part are training data."""
    return [record for record in records if (record.part or "train") == part]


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
