"""WebAnno TSV 3, as INCEpTION and WebAnno export it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...data.document import Document, Mention
from ..options import Options
from ..report import Report
from ..source import Source
from .webanno_text import Row, read_text, unescape

_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]*)(.*)", re.IGNORECASE)
_STACKED = re.compile(r"(?:\\.|[^|\\])+")
_NUMBERED = re.compile(r"((?:\\.|[^\\])*?)(?:\[(\d+)\])?")
_TOKEN_LAYERS = {"POS", "Lemma", "Stem", "MorphologicalFeatures", "SurfaceForm"}
_LABEL_FEATURES = ("value", "label", "type", "category", "tag", "class", "posvalue")
_NO_LABEL = "*"


class Layer(NamedTuple):
    name: str
    columns: dict[str, int]  # by feature


def matches(source: Source) -> bool:
    return source.text.lstrip()[:19].lower() == "#format=webanno tsv"


def read(source: Source, options: Options, report: Report) -> list[Document]:
    layers, width = _header(source)
    record, rows = read_text(source, width, report)
    layers.sort(key=lambda layer: layer.name in _TOKEN_LAYERS)
    names = []
    for layer in layers:
        asked = [f for f in layer.columns if options.layer == f"{layer.name}:{f}"]
        names.append(f"{layer.name}:{asked[0]}" if asked else layer.name)
        column = layer.columns[asked[0]] if asked else _label_column(layer, rows)
        record.mentions += _mentions(rows, column, names[-1], report)
    record.layers = names
    if unlabelled := [m.place for m in record.mentions if m.label == _NO_LABEL]:
        report.notes[f"spans without a label have the label {_NO_LABEL}"] += unlabelled
    # A project's export has annotation/DOCUMENT/USER.tsv and curation/DOCUMENT/CURATION_USER.tsv.
    folders = source.path.parent.parts
    top = next((i for i, f in enumerate(folders[:-1]) if f in ("annotation", "curation")), None)
    if top is None:
        record.annotator = str(source.path.parent)
    else:
        record.id, record.annotator = folders[top + 1], source.path.stem
        record.curated = folders[top] == "curation"
        if record.annotator == "INITIAL_CAS":
            record.skipped = "not annotated"
    return [record]


def _header(source: Source) -> tuple[list[Layer], int]:
    """The span layers, and the number of annotation columns that they take."""
    layers, width = [], 0
    for number, line in source.lines():
        line = line.strip()
        if line.lower().startswith("#format=") and not re.search(r"TSV 3", line, re.IGNORECASE):
            raise source.at(number).error("only WebAnno TSV 3 is read. Export it as TSV 3.3.")
        if line.lower().startswith("#text="):
            break
        if (match := _LAYER.fullmatch(line)) and match[1].upper() == "SP":
            features = match[3].strip("|").split("|")
            columns = {feature: width + index for index, feature in enumerate(features)}
            layers.append(Layer(match[2].rpartition(".")[2], columns))
            width += len(features)
    return layers, width


def _values(cell: str) -> Iterator[tuple[str, str | None]]:
    """The label and number of each annotation that is stacked in a cell."""
    if cell != "_":
        for piece in _STACKED.findall(cell):
            match = _NUMBERED.fullmatch(piece)
            yield (unescape(match[1]), match[2]) if match else (piece, None)


def _label_column(layer: Layer, rows: list[Row]) -> int:
    """The file does not say which feature is the label: go by its name, then by its use."""

    def rank(feature: str) -> tuple[bool, bool, int]:
        labels = [label for row in rows for label, _ in _values(row.cells[layer.columns[feature]])]
        filled = sum(label not in (_NO_LABEL, "true", "false") for label in labels)
        is_link = feature == "identifier" or feature.startswith("ROLE_") or "." in feature
        return not is_link, bool(filled) and feature.lower() in _LABEL_FEATURES, filled

    return layer.columns[max(layer.columns, key=rank)]


def _mentions(rows: list[Row], column: int, layer: str, report: Report) -> list[Mention]:
    """A span reaches over all the tokens and sub-tokens that list its number."""
    mentions: dict[object, Mention] = {}
    for row in rows:
        for index, (label, number) in enumerate(_values(row.cells[column])):
            key = number or (row.place, index)
            if (mention := mentions.get(key)) is None:
                mentions[key] = Mention(
                    ((row.start, row.end),), label, place=row.place, layer=layer
                )
                continue
            if mention.start <= row.start and row.end <= mention.end:
                note = "spans listed on both a token and its sub-token cover the whole token"
                report.notes[note].append(row.place)
            mention.fragments = ((min(mention.start, row.start), max(mention.end, row.end)),)
    return list(mentions.values())
