"""Excel workbooks: every sheet that has the text's column."""

import math
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from ...errors import NestedNERError
from .. import limits
from ..format import Format, Stream
from ..options import TextOptions
from ..report import Report
from ..source import Source
from ..tables import (
    HEAD_ROWS,
    TITLE_NOTE,
    Columns,
    FindHeader,
    Row,
    as_row,
    filled,
    find_header,
    holds_data,
)

_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, SyntaxError, TypeError, ValueError),
)


def stream(source: Source, options: TextOptions, report: Report) -> Stream:
    with _open(source) as sheets:
        yield from _read_sheets(sheets, source, options, report)


def read_rows(source: Source, find: FindHeader, report: Report) -> Iterator[Row]:
    """For annotations: the rows of every sheet in which `find` finds a header."""
    with _open(source, limits.FILE_BYTES) as sheets:
        for sheet in sheets:
            rows, place = _rows(sheet), f"sheet {sheet.title!r}"
            head = list(islice(rows, HEAD_ROWS))
            if (index := find(head)) is None:
                continue
            if any(map(filled, head[:index])):
                report.notes[TITLE_NOTE].append(source.at(detail=place))
            for number, row in enumerate(chain(head[index + 1 :], rows), index + 2):
                if holds_data(row, head[index]):
                    yield as_row(head[index], row, source.at(detail=f"{place}, row {number}"))


@contextmanager
def _open(source: Source, max_bytes: float = math.inf) -> Iterator[Any]:
    from openpyxl import load_workbook

    try:
        with source.open_seekable() as file:
            if sum(entry.file_size for entry in ZipFile(file).infolist()) > max_bytes:
                raise source.too_large()
            with warnings.catch_warnings(action="ignore"):  # about styles and charts
                book = load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                yield book.worksheets
    except NestedNERError:
        raise
    except _DAMAGE as error:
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
            if holds_data(row, columns.header):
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
