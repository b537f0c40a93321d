"""Choose among span layers, annotators and rejected records."""

from collections import defaultdict

from ..data.document import Document
from ..errors import NestedNERError
from .options import Options

ALL = "all"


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
