"""Decide which layers, versions and mentions are gold, and enter each in the report once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..data.document import Document, Mention, tidy_fragments
from ..data.nesting import Extent
from ..errors import NestedNERError
from ..io import limits
from ..io.offsets import snap_to_words
from ..io.options import Options
from ..io.report import Report

ALL = "all"
# Reasons for dropping a mention that say that it is no gold, and not that gold was lost.
_NOT_GOLD = re.compile(r"duplicate|rejected|see --(layer|keep-labels|drop-labels)")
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
        first = max(group, key=lambda r: (r.review_status, any(not m.dropped for m in r.mentions)))
        chosen = options.annotator or first.annotator
        kept = [document for document in group if chosen in (ALL, document.annotator)]
        best = max((document.review_status for document in kept if chosen != ALL), default=0)
        for document in kept:
            if document.review_status < best:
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
        if document.annotated and not (document.mentions or document.skipped):
            _settle_empty(document, options, report)
        if document.skipped:
            report.skipped_records[document.skipped].append(document.place)
            for mention in document.mentions:
                report.dropped[f"record skipped, {document.skipped}"].append(mention.place)
            continue
        _check_text(document, report)
        mentions = _clean_mentions(document, options, report)
        document.mentions = sorted(mentions, key=lambda mention: (mention.start, -mention.end))
        _check_nesting(document.mentions)
        report.empty += document.annotated and not document.mentions
        gold.append(document)
    report.documents += len(gold)
    return gold


def _settle_empty(document: Document, options: Options, report: Report) -> None:
    if options.empty == "drop":
        document.skipped = "no mentions (see --empty)"
    elif options.empty == "unannotated":
        document.annotated = False
        report.notes["documents with no mentions, taken as unannotated"].append(document.place)
    elif options.empty == "negative":
        document.is_negative = True


def _clean_mentions(document: Document, options: Options, report: Report) -> Iterator[Mention]:
    seen: set[tuple[tuple[Extent, ...], str]] = set()
    for mention in document.mentions:
        mention.label = _SURROGATE.sub("\ufffd", mention.label.strip())
        if not mention.label:
            mention.dropped = mention.dropped or "no label"
        shapes = [] if mention.dropped else _shapes(document.text, mention, options)
        if options.duplicates == "drop" and shapes:
            shapes = [shape for shape in shapes if (shape, mention.label) not in seen]
            seen.update((shape, mention.label) for shape in shapes)
            mention.dropped = "" if shapes else "duplicate (see --duplicates)"
        if mention.dropped:
            report.dropped[mention.dropped].append(mention.place)
            if not _NOT_GOLD.search(mention.dropped):
                document.lost = document.lost | {
                    mention.dropped: document.lost.get(mention.dropped, 0) + 1
                }
        elif mention.adjusted:
            report.adjusted[mention.adjusted].append(mention.place)
        else:
            report.kept += 1
        for shape in shapes:
            report.discontinuous += len(shape) > 1
            yield mention if shape == mention.fragments else replace(mention, fragments=shape)


def _shapes(text: str, mention: Mention, options: Options) -> list[tuple[Extent, ...]]:
    """The fragments of each mention that it becomes. Sets its reason if it changes."""
    shapes, choice = [mention.fragments], options.discontinuous
    if not mention.is_continuous:
        # brat writes a mention that runs over a line end as one fragment a line.
        joinable = len(tidy_fragments(text, mention.fragments)) <= 1
        if choice == "split":
            shapes = [(fragment,) for fragment in mention.fragments]
            mention.adjusted = "discontinuous, split into its fragments"
        elif choice == "cover" or (choice == "join" and joinable):
            shapes = [(mention.extent,)]
            mention.adjusted = "discontinuous, covered by one span"
        elif choice != "keep":
            mention.dropped = "discontinuous (see --discontinuous)"
            if joinable:
                mention.dropped = "discontinuous across whitespace (see --discontinuous)"
            return []
    tidy = [each for shape in shapes if (each := tidy_fragments(text, shape))]
    if not tidy:
        mention.dropped = "empty or only whitespace"
    elif len(tidy[0]) < len(shapes[0]):
        mention.adjusted = mention.adjusted or "fragments that only whitespace parts, joined"
    elif tidy != shapes:
        mention.adjusted = mention.adjusted or "whitespace trimmed from an edge"
    if options.snap:
        snapped = [tidy_fragments(text, [snap_to_words(text, *f) for f in shape]) for shape in tidy]
        if snapped != tidy:
            tidy, mention.adjusted = snapped, "snapped to the edges of its words"
    return tidy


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
