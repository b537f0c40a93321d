"""A list of terms, each with a label or none: a table, or one a line."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from ..data.document import InputError, Place
from .report import Report
from .tables import HEAD_ROWS, Row, Table, filled, read_whole_tables
from .walk import single_file

_PLAIN_HEADINGS = ("term", "terms", "pattern")  # the others may well be terms themselves
_TERM = (*_PLAIN_HEADINGS, "phrase", "name", "text", "entity", "word", "synonym")
_LABEL = ("label", "labels", "type", "entity type", "category", "class", "tag", "kind")
_ID = ("id", "code", "cui")
_CSV_HEADER = re.compile(rf'"?({"|".join(_TERM)})"?[,;] ?"?({"|".join(_LABEL)})"?\s*[\r\n]', re.I)
_LABEL_STYLE = re.compile("[A-Z_-]+")
_MOST_LABELS, _MOST_LABELS_A_TERM, _MOST_CHARACTERS = 64, 10, 2000
_ADD_HEADER = "Add a header that names `term` and `label`"


def read_terms(path: Path, lang: str = "xx") -> list[tuple[Place, str, str]]:
    """(place, term, label). The label may be empty. `lang` narrows the guess at an encoding."""
    if path.is_dir():
        raise Place(str(path)).error("a term list is one file, and this is a folder.")
    source = single_file(path)
    source.lang = lang
    if source.suffix in (".json", ".jsonl"):
        raise source.at().error("a term list is a table or has one term a line. Save it as CSV.")
    kind = source.suffix[1:] if source.suffix in (".csv", ".xlsx") else "tsv"
    if kind == "tsv" and _CSV_HEADER.match(source.text):
        kind = "csv"
    tables = read_whole_tables(source, kind, lambda _: None, Report())
    sheets = [(rows, _find_header(rows)) for rows in map(_check_rows, tables) if rows]
    with_header = [(rows, head) for rows, head in sheets if head is not None]
    with_labels = [(rows, head) for rows, head in sheets if any(_cell(row, 1) for row in rows)]
    chosen = with_header or with_labels or sheets  # the others hold notes
    terms = [term for rows, head in chosen for term in _terms(rows, head, kind)]
    for place, text, _ in terms:
        if not text:
            raise place.error("this row has no term. Fill it in, or delete the row.")
        if len(text) > _MOST_CHARACTERS:
            raise place.error(
                f"this term is longer than the limit of {_MOST_CHARACTERS:,} characters. Delete it."
            )
    if not terms:
        raise source.at().error("it has no terms. Give one a line, or a column named `term`.")
    if (count := len({name for *_, name in terms})) > _MOST_LABELS:
        raise source.at().error(
            f"its terms have {count:,} labels, and the limit is {_MOST_LABELS}. If those are ids, "
            "or parts of terms with commas, add a header that names `term`, or save it as .txt."
        )
    return terms


def _check_rows(table: Table) -> list[Row]:
    rows = []
    for row in table.rows:
        if isinstance(row, InputError):
            raise row
        if not table.sheet and (breaks := "".join(row.cells).strip().count("\n")):
            last = row.number + breaks
            raise row.place.error(f"it runs on to line {last}, as a quotation mark is not closed.")
        rows.append(row._replace(cells=[cell.lstrip("\ufeff").strip() for cell in row.cells]))
    return [row for row in rows if not row.cells[0].startswith("# ")]  # comments


def _terms(rows: list[Row], head: int | None, kind: str) -> list[tuple[Place, str, str]]:
    header = [] if head is None else rows[head].cells
    rows = [row for row in rows[0 if head is None else head + 1 :] if row.cells != header]
    if wide := next((row for row in rows if filled(row.cells[len(header) or 2 :])), None):
        raise wide.place.error(
            "it has more cells than the header. Put a term with a comma in quotation marks."
            if header
            else f"it has over two columns. {_ADD_HEADER}."
        )
    labelled = [row for row in rows if _cell(row, 1)]
    if kind == "csv" and not header and 0 < len(labelled) * 2 < len(rows):
        raise labelled[0].place.error(
            f"few lines have a comma, so it may be part of this term. {_ADD_HEADER}, or save the "
            "list as .txt."
        )
    if not header and len(labelled) > 2 and labelled == rows[1:]:
        raise rows[0].place.error(
            f"only this line has no label, so it may be a title. {_ADD_HEADER}, or delete the line."
        )
    endings = [re.findall(r"[,;](\S[^,;]*)$", _cell(row, 0)) for row in rows]
    endings_repeat = all(endings) and 0 < len({*chain(*endings)}) * 2 <= len(rows)
    if kind == "tsv" and not labelled and endings_repeat:
        raise rows[0].place.error("each line seems to end in a label. Save the list as .csv.")
    term, label = (_column(header, _TERM), _column(header, _LABEL)) if header else _order(rows)
    return [(row.place, _cell(row, term), _cell(row, label)) for row in rows]


def _find_header(rows: list[Row]) -> int | None:
    """A line such as "name" or "Ana, NAME" is a term, so one heading alone is seldom enough."""
    for index, (place, _, cells) in enumerate(rows[:HEAD_ROWS]):
        if (term := _column(cells, _TERM)) is not None:
            label = _column(cells, _LABEL)
            other = int(not term) if label is None else label
            below = {_cell(row, other) for row in rows[index + 1 :] if row.cells != cells} - {""}
            if (cell := _cell(rows[index], other)) in below:
                return None
            if label is not None or filled(cells) > 2 or _column(cells, _ID) is not None:
                return index
            if cells[term].casefold() in _PLAIN_HEADINGS and not index:
                return index
            if cell and not term and not all(map(str.isupper, [cell, *below])):
                raise place.error(f"this line may be a term or a header. {_ADD_HEADER}.")
        if filled(cells) > 1:  # only titles stand above a header
            return None
    return None


def _order(rows: list[Row]) -> tuple[int, int]:
    """The columns of the term and the label. Labels repeat, and are often in capitals."""
    first, second = ({_cell(row, column) for row in rows} - {""} for column in (0, 1))
    styles = [all(map(_LABEL_STYLE.fullmatch, cells)) for cells in (first, second)]
    if len(second) <= 2 * len(first) or (styles == [False, True] and len(second) <= _MOST_LABELS):
        return 0, 1
    if len(first) > 1 or len(second) > _MOST_LABELS_A_TERM or styles == [True, False]:
        return 1, 0
    raise rows[0].place.error(f"either column may hold the terms. {_ADD_HEADER}.")


def _column(header: Sequence[str], names: Sequence[str]) -> int | None:
    plain = [cell.casefold().replace("_", " ") for cell in header]
    return next((plain.index(name) for name in names if name in plain), None)


def _cell(row: Row, column: int | None) -> str:
    return row.cells[column] if column is not None and column < len(row.cells) else ""
