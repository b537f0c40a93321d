"""Label Studio's CSV and TSV exports: JSON-MIN's records, with the spans as JSON in a cell."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ...data.document import Document, Place
from ..format import Format
from ..json_values import as_item, keep_records, looks_like_json
from ..options import Options
from ..report import Report
from ..source import Source
from . import delimited, label_studio

_OWN = {"annotation_id", "annotator", "id"}
_SPANS = re.compile(r'""(?:labels|taxonomy)"": ?\[')


def matches(source: Source) -> bool:
    if looks_like_json(source):
        return False
    has_columns = _is_header(re.findall(r"\w+", source.text[:2000].partition("\n")[0]))
    return has_columns or bool(_SPANS.search(source.text, 0, 1_000_000))


def read(source: Source, options: Options, report: Report) -> list[Document]:
    items = []
    for place, row in delimited.read_rows(source, _find_header, report):
        record = {
            name.lower() if name.lower() in _OWN else name: _decode(cell, place)
            for name, cell in row.items()
        }
        items.append(as_item(record, place, f"{source.path.stem}:{place.line}"))
    documents = label_studio.read(items, options, report)
    keep_records(documents, items, options)
    return documents


def _is_header(names: Sequence[str]) -> bool:
    return {name.strip().lower() for name in names} >= _OWN


def _find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Old exports have no annotation_id."""
    named = (i for i, row in enumerate(rows) if "id" in (name.strip().lower() for name in row))
    return next(named, None)


def _decode(cell: str, place: Place) -> Any:
    if not cell.lstrip().startswith('[{"'):
        return cell
    try:
        return json.loads(cell, strict=False)
    except (ValueError, RecursionError):
        raise place.error(
            f"the spans in the cell {cell[:40]!r} are cut off or damaged. A spreadsheet cuts long "
            "cells, so export the file again."
        ) from None


FORMAT = Format("label-studio-csv", "Label Studio CSV", matches=matches, read=read)
