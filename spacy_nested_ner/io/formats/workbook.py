"""Excel workbooks: every sheet that has the text's column."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any
from zipfile import BadZipFile

from ...errors import NestedNERError
from ..format import Format, Stream
from ..options import TextOptions
from ..report import Report
from ..source import Source
from ..tables import HEAD_ROWS, TITLE_NOTE, Columns, filled, find_header


def stream(source: Source, options: TextOptions, report: Report) -> Stream:
    from openpyxl import load_workbook

    try:
        with source.open_seekable() as file:
            with warnings.catch_warnings(action="ignore"):  # about styles and charts
                book = load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                yield from _read_sheets(book.worksheets, source, options, report)
    except NestedNERError:
        raise
    except (BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise source.at().error(
            f"it cannot be read as an Excel workbook ({error}). Save it again as .xlsx, with no "
            "password."
        ) from error


def _read_sheets(sheets: Any, source: Source, options: TextOptions, report: Report) -> Stream:
    others: list[list[str]] = []  # the first row of each sheet that has no texts
    is_first = True
    for sheet in sheets:
        rows, place = _rows(sheet), source.at(detail=f"sheet {sheet.title!r}")
        head = list(islice(rows, HEAD_ROWS))
        if (index := find_header(head, options)) is None:
            if first_row := next(filter(filled, head), None):
                others.append(first_row)
                report.notes["sheets without the text's column were left out"].append(place)
            continue
        columns = Columns(head[index], options, place)
        if any(map(filled, head[:index])):
            report.notes[TITLE_NOTE].append(place)
        name, is_first = source.path if is_first else f"{source.path}:{sheet.title}", False
        for number, row in enumerate(chain(head[index + 1 :], rows), index + 2):
            if columns.holds_data(row):
                row += [""] * (len(columns.header) - len(row))
                at = source.at(detail=f"{place.detail}, row {number}")
                yield columns.document(row, at, f"{name}:{number}")
    if is_first and others:
        Columns(others[0], options, source.at())  # raises, and names the columns


def _rows(sheet: Any) -> Iterator[list[str]]:
    from openpyxl.utils.escape import unescape

    def spell(value: Any) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return "" if value is None else unescape(str(value))  # a CR is stored as _x000D_

    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    return (list(map(spell, row)) for row in sheet.iter_rows(values_only=True))


FORMAT = Format("xlsx", "Excel", (".xlsx",), stream=stream)
