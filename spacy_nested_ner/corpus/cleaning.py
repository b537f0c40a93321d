"""Which layers, labels and mentions are gold. Each mention is entered in the report once."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from math import prod

from ..data.document import NOT_GOLD, SPANS_KEY, Document, Mention, tidy_fragments
from ..data.nesting import Extent
from ..errors import NestedNERError
from ..io import limits
from ..io.offsets import cuts_a_word, snap_to_words
from ..io.options import ALL, Options, split_list
from ..io.report import Report
from .versions import SUBMITTED, UNCONFIRMED, FileRead

NOT_YET_ANNOTATED = (
    "If they are not yet annotated, training would learn from them to find nothing: pass --empty "
    "unannotated or --empty drop. If they have no entities, pass --empty negative"
)
_USUAL_ADVICE = "Check that the export includes the annotations, or choose others with --layer"
_SURROGATE = re.compile("[\ud800-\udfff]")
_ENTITY_LAYER = re.compile(r"(?i:entit|mention|^spans$|(?<![a-z])ner?(?![a-z]))|NER")
_OTHER_LAYER = re.compile(
    r"(?i)^([ux]?pos|lemma|stem|ents|sents)$"
    r"|morph|surfaceform|token|chunk|sentence|paragraph|section|heading|layout|comment"
)
_LABELS_SHOWN = 40
_MANY_EMPTY = 0.2  # of the documents
_BY_CHANCE = 0.005  # how often a run of that length may come of shuffling the documents
_LONG_RUN, _MANY_MENTIONS = 4, 5


def choose_layers(groups: Mapping[tuple[str, str], list[Document]], options: Options) -> None:
    """Drop the mentions of all but one layer. A group, by format and file, shares its layers.

    The flag does not apply to a format that lacks its layer, such as that of a later round.
    """
    if options.layer == ALL:
        return
    layers = {key: _layers(documents) for key, documents in groups.items()}
    formats = {
        key[0]
        for key, documents in groups.items()
        if options.layer in layers[key] or any(options.layer in each.layers for each in documents)
    }
    if options.layer and not formats:
        known = dict.fromkeys(repr(name) for names in layers.values() for name in names)
        raise NestedNERError(
            f"--layer {options.layer}: no such layer. The input has "
            f"{', '.join(known) or 'only one, without a name'}."
        )
    for key, documents in groups.items():
        chosen = options.layer if key[0] in formats else _entity_layer(layers[key], documents[0])
        for document in documents:
            for mention in document.mentions:
                if mention.layer not in (chosen, ""):
                    mention.dropped = f"in layer {mention.layer!r}, not {chosen!r} (see --layer)"


def _entity_layer(names: list[str], first: Document) -> str:
    """The only one that is named for entities, or else that is not named for something else."""
    if len(names) < 2 or names[0] == SPANS_KEY:
        return next(iter(names), "")
    likely = [name for name in names if not _OTHER_LAYER.search(name)]
    likely = [name for name in likely if _ENTITY_LAYER.search(name)] or likely
    # Whether a Doc is annotated has been settled by its first key.
    if len(likely) == 1 and (first.doc is None or likely[0] == names[0]):
        return likely[0]
    raise first.place.error(
        f"there are several span layers: {', '.join(map(repr, names))}. Name that of the entities, "
        f"as in --layer {(likely or names)[0]}, or read them all with --layer all."
    )


def _layers(documents: list[Document]) -> list[str]:
    """The layers that have mentions. A file may leave out the ones that it does not use."""
    rank: dict[str, int] = {}
    for document in documents:
        for index, name in enumerate(document.layers):
            rank[name] = max(index, rank.get(name, 0))
    used = dict.fromkeys(m.layer for document in documents for m in document.mentions if m.layer)
    return sorted(used, key=lambda name: rank.get(name, 0))


def map_labels(documents: list[Document], options: Options) -> None:
    """Renaming comes first. The other two flags take a label's old name or its new one."""
    keep, drop = split_list(options.keep_labels), split_list(options.drop_labels)
    names = _parse_renaming(options.rename_labels)
    if not (keep or drop or names):
        return
    mentions = [m for document in documents for m in document.mentions]
    found = {mention.label.strip() for mention in mentions if mention.label}
    known = found | set(names.values())
    for flag, unknown in (
        ("rename", names.keys() - found),
        ("keep", keep - known),
        ("drop", drop - known),
    ):
        if unknown:
            raise NestedNERError(
                f"--{flag}-labels: no mention has the label {min(unknown)!r}. The input has "
                f"{', '.join(map(repr, sorted(found)[:_LABELS_SHOWN])) or 'none'}."
            )
    for mention in mentions:
        old = mention.label.strip()
        new = names.get(old, old)
        if drop & {old, new}:
            mention.dropped = f"label {old!r} (see --drop-labels)"
        elif keep and not keep & {old, new}:
            mention.dropped = f"label {old!r} (see --keep-labels)"
        elif new != old and not mention.dropped:
            mention.label, mention.adjusted = new, f"label {old!r} renamed {new!r}"
    for hint in (hint for each in documents for hint in (*each.unannotated, *each.incorrect)):
        hint.label = names.get(hint.label, hint.label)


def _parse_renaming(flag: str | None) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in sorted(split_list(flag)):
        old, _, new = map(str.strip, pair.partition("="))
        if not (old and new) or names.setdefault(old, new) != new:
            raise NestedNERError(
                f"--rename-labels: cannot read {pair!r}. Give each label one new name, as in "
                "PERSON=PER,CITY=LOC."
            )
    return names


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
            if not NOT_GOLD.search(mention.dropped):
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


def note_warnings(
    gold: list[Document], files: Mapping[str, FileRead], options: Options, report: Report
) -> None:
    """Signs that a file was misread, which no single reader can see. `files` is by name."""
    has_mentions = {files[each.place.file].format for each in gold if each.mentions}
    for name, own in groupby(gold, lambda each: each.place.file):
        documents, file = list(own), files[name]
        cuts = [cuts_a_word(each.text, mention) for each in documents for mention in each.mentions]
        if sum(cuts) * 2 > len(cuts):
            report.warnings[
                "most mentions start or end inside a word. The offsets may count in another way "
                "(see --offsets, such as end-inclusive or utf-16), or the text was changed"
            ].append(file.source.at())
        elif cuts or (options.empty not in ("stop", "warn") and file.format in has_mentions):
            continue
        elif len(documents) > 1 or file.format not in has_mentions:
            advice = file.source.advice or _USUAL_ADVICE
            report.warnings[f"files that yield no mentions. {advice}"].append(file.source.at())


def check_empty(
    gold: list[Document], files: Mapping[str, FileRead], options: Options, report: Report
) -> None:
    """Stop where documents with no mentions look unfinished, and their files cannot tell."""
    for each in gold:
        each.is_negative |= is_doubtful(each) and files[each.place.file].format in SUBMITTED
    if not (empty := [each for each in gold if is_doubtful(each)]):
        return
    if not look_unfinished(gold):
        places = [each.place for each in empty if files[each.place.file].format in UNCONFIRMED]
        for place in places:
            report.notes["documents taken to have no entities (see --empty)"].append(place)
    # A Doc says that it is not annotated by having no span group.
    elif options.empty == "warn" or all(each.doc is not None for each in empty):
        warning = f"documents with no mentions. {NOT_YET_ANNOTATED}"
        report.warnings[warning] += [each.place for each in empty]
    else:
        raise empty[-1].place.error(
            f"{len(empty):,} of the {len(gold):,} documents have no mentions, such as this one, "
            f"and the files do not say why. {NOT_YET_ANNOTATED}."
        )


def is_doubtful(document: Document) -> bool:
    return document.annotated and not (document.mentions or document.is_negative)


def look_unfinished(documents: Sequence[Document]) -> bool:
    """Whether the documents with no mentions come in a run, or are too long to have none."""
    empty = [document for document in documents if is_doubtful(document)]
    marked = [document for document in documents if document.mentions]
    if not marked or len(empty) < 2:
        return False
    sizes = Counter(each.place.file for each in documents)
    homes = {file: file if size > 1 else os.path.dirname(file) for file, size in sizes.items()}
    last = {homes[each.place.file]: each for each in documents}.values()
    ends = {id(each) for each in last if each.tokens is None or each.sentence_starts}
    for run in (list(run) for is_empty, run in groupby(documents, is_doubtful) if is_empty):
        # Real text has its stretches without entities, so a run must be large, or else end a
        # file or folder that is not of tokenised sentences.
        is_last = id(run[-1]) in ends
        if len(run) > 2 and (is_last or len(run) >= _MANY_EMPTY * len(documents)):
            chance = prod((len(empty) - k) / (len(documents) - k) for k in range(len(run)))
            chance *= len(ends) if is_last else len(marked) + 1  # the places where it could be
            if chance < _BY_CHANCE or len(run) == len(empty) >= _LONG_RUN:
                return True
    rate = sum(len(each.mentions) for each in marked) / sum(len(each.text) for each in marked)
    expected = rate * sum(len(each.text) for each in empty) / len(empty)
    return expected >= _MANY_MENTIONS and len(empty) >= _MANY_EMPTY * len(documents)
