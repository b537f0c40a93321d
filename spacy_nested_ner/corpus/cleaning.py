"""Decide which layers, versions and mentions are gold, and enter each in the report once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ..data.document import Document, Mention
from ..errors import NestedNERError
from ..io import limits
from ..io.options import Options
from .report import Report

ALL = "all"
_SURROGATE = re.compile("[\ud800-\udfff]")


def skip_rejected(records: list[Document], options: Options) -> None:
    for record in records:
        if record.rejected and options.rejected == "drop":
            record.skipped = f"{record.rejected} (see --rejected)"


def choose_layers(groups: list[list[Document]], options: Options) -> None:
    """Drop the mentions of all but one layer. The records of a group share their layers."""
    if options.layer == ALL:
        return
    layers = [_layers(records) for records in groups]
    known = dict.fromkeys(name for names in layers for name in names)
    declared = {name for records in groups for record in records for name in record.layers}
    if options.layer and options.layer not in known.keys() | declared:
        raise NestedNERError(
            f"--layer {options.layer}: no such layer. The input has "
            f"{', '.join(map(repr, known)) or 'only one, without a name'}."
        )
    for records, names in zip(groups, layers, strict=True):
        chosen = options.layer or next(iter(names), "")
        for record in records:
            for mention in record.mentions:
                if mention.layer not in (chosen, ""):
                    mention.dropped = f"in layer {mention.layer!r}, not {chosen!r} (see --layer)"


def _layers(records: list[Document]) -> list[str]:
    """The layers that have mentions. A file may leave out the ones that it does not use."""
    rank: dict[str, int] = {}
    for record in records:
        for index, name in enumerate(record.layers):
            rank[name] = max(index, rank.get(name, 0))
    used = dict.fromkeys(m.layer for record in records for m in record.mentions if m.layer)
    return sorted(used, key=lambda name: rank.get(name, 0))


def choose_annotators(records: list[Document], options: Options) -> list[Document]:
    """One record for each text that comes in several versions. The others are marked skipped."""
    versions: dict[object, list[Document]] = defaultdict(list)
    for record in records:
        if record.annotator is not None and not record.skipped:
            versions[record.part, record.id, record.text].append(record)
    names = dict.fromkeys(record.annotator for group in versions.values() for record in group)
    if options.annotator not in (None, ALL, *names):
        raise NestedNERError(
            f"--annotator {options.annotator}: no such annotator. The input names "
            f"{', '.join(repr(name) for name in names if name) or 'none'}."
        )
    merged = set()
    for group in versions.values():
        # Tools also export the texts that an annotator has not reached, with no mentions.
        first = max(group, key=lambda r: (r.curated, any(not m.dropped for m in r.mentions)))
        chosen = options.annotator or first.annotator
        kept = [record for record in group if chosen in (ALL, record.annotator)]
        for record in group:
            if chosen not in (ALL, record.annotator):
                record.skipped = f"by {record.annotator!r}, not {chosen!r} (see --annotator)"
        # One annotator may see a text several times, as in a pass for each label.
        for record in kept[1:]:
            kept[0].mentions += record.mentions
            merged.add(id(record))
    return [record for record in records if id(record) not in merged]


def clean(records: list[Document], options: Options, report: Report) -> list[Document]:
    """The records that are gold, with their mentions trimmed and sorted, outer ones first."""
    gold = []
    for record in records:
        report.read += len(record.mentions)
        if not record.skipped and not record.text.strip() and record.doc is None:
            record.skipped = "no text"
        if record.skipped:
            report.skipped_records[record.skipped].append(record.place)
            for mention in record.mentions:
                report.dropped[f"record skipped, {record.skipped}"].append(mention.place)
            continue
        _check_text(record, report)
        mentions = _clean_mentions(record, options, report)
        record.mentions = sorted(mentions, key=lambda mention: (mention.start, -mention.end))
        _check_nesting(record.mentions)
        gold.append(record)
    report.documents += len(gold)
    return gold


def _clean_mentions(record: Document, options: Options, report: Report) -> Iterator[Mention]:
    seen: set[tuple[tuple[int, int], str]] = set()
    for mention in record.mentions:
        mention.label = _SURROGATE.sub("\ufffd", mention.label.strip())
        if not mention.label:
            mention.dropped = mention.dropped or "no label"
        ranges = [] if mention.dropped else _ranges(record.text, mention, options)
        if options.duplicates == "drop" and ranges:
            ranges = [piece for piece in ranges if (piece, mention.label) not in seen]
            seen.update((piece, mention.label) for piece in ranges)
            mention.dropped = "" if ranges else "duplicate (see --duplicates)"
        if mention.dropped:
            report.dropped[mention.dropped].append(mention.place)
        elif mention.adjusted:
            report.adjusted[mention.adjusted].append(mention.place)
        else:
            report.kept += 1
        for piece in ranges:
            same = (piece,) == mention.fragments
            yield mention if same else replace(mention, fragments=(piece,))


def _ranges(text: str, mention: Mention, options: Options) -> list[tuple[int, int]]:
    """The ranges that a mention becomes. Sets its reason if that is not the range it had."""
    ranges = [mention.extent]
    if not mention.is_continuous:
        # brat writes a mention that runs over a line end as one fragment a line.
        joinable = _only_blanks_between(text, mention.fragments)
        if options.discontinuous == "split":
            ranges = list(mention.fragments)
            mention.adjusted = "discontinuous, split into its fragments"
        elif options.discontinuous == "cover" or (options.discontinuous == "join" and joinable):
            mention.adjusted = "discontinuous, covered by one span"
        elif joinable:
            mention.dropped = "discontinuous across whitespace (--discontinuous join keeps these)"
            return []
        else:
            mention.dropped = "discontinuous (see --discontinuous)"
            return []
    trimmed = []
    for start, end in ranges:
        covered = text[start:end]
        if stripped := covered.strip():
            start += len(covered) - len(covered.lstrip())
            trimmed.append((start, start + len(stripped)))
    if not trimmed:
        mention.dropped = "empty or only whitespace"
    elif trimmed != ranges:
        mention.adjusted = mention.adjusted or "whitespace trimmed from an edge"
    return trimmed


def _only_blanks_between(text: str, fragments: Sequence[tuple[int, int]]) -> bool:
    return not any(text[end:start].strip() for (_, end), (start, _) in pairwise(fragments))


def _check_text(record: Document, report: Report) -> None:
    if len(record.text) > limits.TEXT_CHARACTERS:
        raise record.place.error(
            f"the text is longer than the limit of {limits.TEXT_CHARACTERS:,} characters. "
            "Divide it into several documents."
        )
    record.id = _SURROGATE.sub("\ufffd", record.id)
    record.text, count = _SURROGATE.subn("\ufffd", record.text)
    if count:
        report.notes["half an emoji, which spaCy cannot store, became U+FFFD"].append(record.place)


def _check_nesting(mentions: list[Mention]) -> None:
    open_ends: list[int] = []
    for mention in mentions:
        open_ends = [end for end in open_ends if end > mention.start] + [mention.end]
        if len(open_ends) > limits.NESTING:
            raise mention.place.error(
                f"more mentions overlap here than the limit of {limits.NESTING}. "
                "Check that these are entities and not candidate spans."
            )
