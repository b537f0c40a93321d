"""Decide which layers, versions and mentions are gold, and enter each in the report once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from ..data.document import Document, Mention
from ..errors import NestedNERError
from ..io import limits
from ..io.options import Options
from ..io.report import Report

ALL = "all"
_SURROGATE = re.compile("[\ud800-\udfff]")


def choose_layers(groups: list[list[Document]], options: Options) -> None:
    """Drop the mentions of all but one layer. The documents of a group share their layers."""
    if options.layer == ALL:
        return
    layers = [_layers(documents) for documents in groups]
    known = dict.fromkeys(name for names in layers for name in names)
    declared = {name for documents in groups for document in documents for name in document.layers}
    if options.layer and options.layer not in known.keys() | declared:
        raise NestedNERError(
            f"--layer {options.layer}: no such layer. The input has "
            f"{', '.join(map(repr, known)) or 'only one, without a name'}."
        )
    for documents, names in zip(groups, layers, strict=True):
        chosen = options.layer or next(iter(names), "")
        for document in documents:
            for mention in document.mentions:
                if mention.layer not in (chosen, ""):
                    mention.dropped = f"in layer {mention.layer!r}, not {chosen!r} (see --layer)"


def _layers(documents: list[Document]) -> list[str]:
    """The layers that have mentions. A file may leave out the ones that it does not use."""
    rank: dict[str, int] = {}
    for document in documents:
        for index, name in enumerate(document.layers):
            rank[name] = max(index, rank.get(name, 0))
    used = dict.fromkeys(m.layer for document in documents for m in document.mentions if m.layer)
    return sorted(used, key=lambda name: rank.get(name, 0))


def choose_annotators(documents: list[Document], options: Options) -> list[Document]:
    """One document for each text that comes in several versions. The others are marked skipped."""
    versions: dict[object, list[Document]] = defaultdict(list)
    for document in documents:
        if document.rejected and options.rejected == "drop":
            document.skipped = f"{document.rejected} (see --rejected)"
        if document.annotator is not None and not document.skipped:
            versions[document.part, document.id, document.text].append(document)
    names = dict.fromkeys(document.annotator for group in versions.values() for document in group)
    if options.annotator not in (None, ALL, *names):
        raise NestedNERError(
            f"--annotator {options.annotator}: no such annotator. The input names "
            f"{', '.join(repr(name) for name in names if name) or 'none'}."
        )
    merged = set()
    for group in versions.values():
        # Tools also export the texts that an annotator has not reached, with no mentions.
        first = max(group, key=lambda r: (r.standing, any(not m.dropped for m in r.mentions)))
        chosen = options.annotator or first.annotator
        kept = [document for document in group if chosen in (ALL, document.annotator)]
        best = max((document.standing for document in kept if chosen != ALL), default=0)
        for document in kept:
            if document.standing < best:
                document.skipped = "another version is the ground truth or passed review"
        kept = [document for document in kept if not document.skipped]
        for document in group:
            if chosen not in (ALL, document.annotator):
                document.skipped = f"by {document.annotator!r}, not {chosen!r} (see --annotator)"
        # One annotator may see a text several times, as in a pass for each label.
        for document in kept[1:]:
            kept[0].mentions += document.mentions
            merged.add(id(document))
    return [document for document in documents if id(document) not in merged]


def clean(documents: list[Document], options: Options, report: Report) -> list[Document]:
    """The documents that are gold, with their mentions trimmed and sorted, outer ones first."""
    gold = []
    for document in documents:
        report.read += len(document.mentions)
        if not document.skipped and not document.text.strip() and document.doc is None:
            document.skipped = "no text"
        if options.empty == "drop" and document.annotated and not document.mentions:
            document.skipped = document.skipped or "no mentions (see --empty)"
        if document.skipped:
            report.skipped_records[document.skipped].append(document.place)
            for mention in document.mentions:
                report.dropped[f"record skipped, {document.skipped}"].append(mention.place)
            continue
        _check_text(document, report)
        mentions = _clean_mentions(document, options, report)
        document.mentions = sorted(mentions, key=lambda mention: (mention.start, -mention.end))
        _check_nesting(document.mentions)
        gold.append(document)
    report.documents += len(gold)
    return gold


def _clean_mentions(document: Document, options: Options, report: Report) -> Iterator[Mention]:
    seen: set[tuple[tuple[int, int], str]] = set()
    for mention in document.mentions:
        mention.label = _SURROGATE.sub("\ufffd", mention.label.strip())
        if not mention.label:
            mention.dropped = mention.dropped or "no label"
        ranges = [] if mention.dropped else _ranges(document.text, mention, options)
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
    ranges = list(mention.fragments)
    if len(ranges) > 1:
        # brat writes a mention that runs over a line end as one fragment a line.
        joinable = not any(text[end:start].strip() for (_, end), (start, _) in pairwise(ranges))
        if options.discontinuous == "split":
            mention.adjusted = "discontinuous, split into its fragments"
        elif options.discontinuous == "cover" or (options.discontinuous == "join" and joinable):
            ranges = [mention.extent]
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


def _check_text(document: Document, report: Report) -> None:
    if len(document.text) > limits.TEXT_CHARACTERS:
        raise document.place.error(
            f"the text is longer than the limit of {limits.TEXT_CHARACTERS:,} characters. "
            "Divide it into several documents."
        )
    document.id = _SURROGATE.sub("\ufffd", document.id)
    document.text, count = _SURROGATE.subn("\ufffd", document.text)
    if count:
        note = "half an emoji, which spaCy cannot store, became U+FFFD"
        report.notes[note].append(document.place)


def _check_nesting(mentions: list[Mention]) -> None:
    open_ends: list[int] = []
    for mention in mentions:
        start, stop = mention.extent
        open_ends = [end for end in open_ends if end > start] + [stop]
        if len(open_ends) > limits.NESTING:
            raise mention.place.error(
                f"more mentions overlap here than the limit of {limits.NESTING}. "
                "Check that these are entities and not candidate spans."
            )
