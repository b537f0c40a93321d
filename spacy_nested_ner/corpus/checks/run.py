"""The text of `nested-ner check`."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from wasabi import table

from ...data.document import Document
from ...data.nesting import depths
from ...io.options import Options
from ...io.report import Report, list_places
from ..converting import blank_pipeline
from ..reading import read_documents
from .alignment import Gold, measure
from .findings import best_recall, find_across_parts, find_in_part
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
    documents = read_documents(train_path, options, report)
    found = {"train": _part(documents, "train") or documents, "dev": []}
    if dev_path:
        documents = read_documents(dev_path, options, report)
        found["dev"] = _part(documents, "dev") or documents
    elif found["train"] is not documents:
        found["dev"] = _part(documents, "dev")
    if not report.is_lossless:
        yield report.describe(verbose)
    parts = [measure(name, documents, nlp) for name, documents in found.items() if documents]
    yield from _count_tables(parts)
    findings = [finding for gold in parts for finding in find_in_part(gold)]
    findings += find_across_parts(parts[0], parts[1] if parts[1:] else None)
    for title, advice, places in findings:
        if places:
            lines = list_places(places, verbose)
            yield "\n".join([f"{title}: {len(places):,}", f"  {advice}", *lines])
    if not any(finding.places for finding in findings):
        yield "No findings."
    if any(gold.off_edges for gold in parts):
        yield "\n".join(_tokenizer_advice(parts, lang))
    yield "\n".join(best_recall(gold, parts[0]) for gold in parts)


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


def _count_tables(parts: list[Gold]) -> Iterator[str]:
    lengths = [[aligned.length(mention) for aligned, mention in gold] for gold in parts]
    sizes = {
        "Documents": [len(gold.documents) for gold in parts],
        "Tokens": [gold.tokens for gold in parts],
        "Mentions": [len(gold) for gold in parts],
        "Longest mention": [max(each, default=0) for each in lengths],
    }
    yield _table("", parts, sizes)
    yield _table("Label", parts, _counts([m.label for _, m in gold] for gold in parts))
    yield _table("Depth (0 is outermost)", parts, _counts(map(_depths, parts)))
    powers = ([(length - 1).bit_length() for length in each] for each in lengths)
    yield _table("Length in tokens", parts, _counts(powers, _lengths))


def _depths(gold: Gold) -> Iterator[int]:
    for document in gold.documents:
        yield from depths([mention.extent for mention in document.mentions])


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
