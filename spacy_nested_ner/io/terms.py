"""A list of terms, each with a label or none: a table, or one a line."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from ..data.document import Place
from .formats import workbook
from .report import Report
from .source import Source
from .tables import HEAD_ROWS, filled
from .walk import single_file

_TERM = ("term", "terms", "pattern", "phrase", "name", "text", "entity", "word", "synonym")
_LABEL = ("label", "type", "category", "class", "tag")
_MOST_LABELS = 64
Row = tuple[Place, list[str]]


def read_terms(path: Path) -> list[tuple[Place, str, str]]:
    """(place, term, label). The label may be empty."""
    if path.is_dir():
        raise Place(str(path)).error("a term list is one file, and this is a folder.")
    source = single_file(path)
    rows = [row for row in _read_rows(source) if filled(row[1])]
    head = _find_header([cells for _, cells in rows[:HEAD_ROWS]])
    if head is not None:
        header, rows = rows[head][1], [row for row in rows[head + 1 :] if row[1] != rows[head][1]]
        term, label = _column(header, _TERM) or 0, _column(header, _LABEL)
    else:
        if wide := next((place for place, cells in rows if filled(cells[2:])), None):
            raise wide.error("it has over two columns. Add a header that names `term` and `label`.")
        counts = [len({_cell(cells, column) for _, cells in rows}) for column in (0, 1)]
        term, label = (1, 0) if counts[1] > 2 * counts[0] else (0, 1)  # labels repeat
    terms = [(place, _cell(cells, term), _cell(cells, label)) for place, cells in rows]
    if bare := next((place for place, text, _ in terms if not text), None):
        raise bare.error("this row has no term. Fill it in, or delete the row.")
    if not terms:
        raise source.at().error("it has no terms. Give one a line, or a column named `term`.")
    if (count := len({name for *_, name in terms})) > _MOST_LABELS:
        raise source.at().error(
            f"its terms have {count:,} labels, and the limit is {_MOST_LABELS}. If those are ids, "
            "or parts of terms with commas, add a header that names `term`, or save it as .txt."
        )
    return terms


def _read_rows(source: Source) -> list[Row]:
    if source.suffix == ".xlsx":
        found = list(workbook.read_rows(source, _find_header, Report()))
        cells = [(place, [str(cell) for cell in row.values()]) for place, row in found]
        return [(source.at(), list(found[0][1])), *cells] if found else []
    text = source.text.removeprefix("\ufeff")
    if source.suffix not in (".csv", ".tsv"):  # commas and quotation marks are part of a term
        return [
            (source.at(number), line.lstrip("\ufeff").split("\t"))
            for number, line in source.lines()
        ]
    lines = text.splitlines()[:HEAD_ROWS]
    usual = "\t" if source.suffix == ".tsv" else "\t;|,"
    delimiter = max(usual, key=lambda each: sum(each in line for line in lines))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            if "\n" in "".join(row).strip():
                raise csv.Error("a quotation mark joins it to the lines before")
            rows.append((source.at(reader.line_num), row))
    except csv.Error as error:
        raise source.at(reader.line_num).error(f"it is not a valid row ({error}).") from None
    return rows


def _find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Further down, "name" is a term, unless a label's heading stands beside it."""
    for index, row in enumerate(rows):
        if _column(row, _TERM) is not None and (not index or _column(row, _LABEL) is not None):
            return index
    return None


def _column(header: Sequence[str], names: Sequence[str]) -> int | None:
    plain = [cell.strip().casefold() for cell in header]
    return next((plain.index(name) for name in names if name in plain), None)


def _cell(cells: Sequence[str], column: int | None) -> str:
    return cells[column].strip() if column is not None and column < len(cells) else ""
