"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from ...data.document import Document, InputError
from ..format import Format, Setup, Stream, Writer, join_bytes
from ..options import TextOptions
from ..report import Report
from ..source import Source
from ..tables import (
    HEAD_ROWS,
    MENTION_COLUMNS,
    TITLE_NOTE,
    Columns,
    FindHeader,
    Row,
    as_row,
    filled,
    find_header,
    holds_data,
    mention_rows,
    spell_fragments,
)

_DECLARED = re.compile(r'"?sep=([^"\r])"?[\s,;]*', re.IGNORECASE)  # a first line that Excel obeys
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def stream(source: Source, options: TextOptions, report: Report, **usual: Any) -> Stream:
    """`usual` is the csv dialect that the format's name suggests."""
    with _open(source, partial(find_header, options=options), report, usual) as (header, rows):
        columns = Columns(header, options, source.at())
        for row in rows:
            if isinstance(row, InputError):
                yield row
            elif holds_data(row[1], header):
                yield columns.document(row[1], source.at(row[0]), f"{source.path}:{row[0]}")


def read_rows(source: Source, find: FindHeader, report: Report) -> Iterator[Row]:
    """For annotations, where a bad row stops all. There are none if `find` finds no header."""
    usual = {"delimiter": "\t" if source.suffix == ".tsv" else ","}
    with _open(source, find, report, usual, io.StringIO(source.text, newline="")) as (header, rows):
        for row in rows if find([header]) == 0 else ():
            if isinstance(row, InputError):
                raise row
            if holds_data(row[1], header):
                yield as_row(header, row[1], source.at(row[0]))


@contextmanager
def _open(
    source: Source,
    find: FindHeader,
    report: Report,
    usual: dict[str, Any],
    opened: IO[str] | None = None,
) -> Iterator[tuple[list[str], Iterator[tuple[int, list[str]] | InputError]]]:
    """The header, and the rows below it."""
    csv.field_size_limit(2**31 - 1)
    with opened or source.open_text(cr_ends_line=True) as file:
        head = [line.removeprefix("\ufeff") for line in islice(file, 1)]
        head += islice(file, HEAD_ROWS)
        if not any(map(str.strip, head)):
            raise source.at().error("it is empty, or has no header in its first lines.")
        delimiters = usual["delimiter"] + ",\t;|"
        if declared := _DECLARED.fullmatch(head[0]):
            delimiters, head[0] = declared[1], "\n"
        tried = [_try_header(head, usual | {"delimiter": each}, find) for each in delimiters]
        _, dialect, rows, done = min(tried, key=lambda attempt: attempt[0])
        if any(map(filled, rows[:-1])):
            report.notes[TITLE_NOTE].append(source.at())
        yield rows[-1], _rows(chain(head[done:], file), done + 1, dialect, rows[-1], source)


def _try_header(
    head: list[str], dialect: dict[str, Any], find: FindHeader
) -> tuple[tuple[int, ...], dict[str, Any], list[list[str]], int]:
    """How badly a dialect fits, the dialect, the rows down to the header, and their lines."""
    reader = csv.reader(head, **dialect, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    found = find(rows)
    index = next((i for i, row in enumerate(rows) if filled(row)), -1) if found is None else found
    if index < 0:
        return (True, 0, 0), dialect, [[]], 0
    line = head[ends[index] - 1]
    if line.count(dialect["delimiter"] + " ") == len(rows[index]) - 1 > 0:  # typed as "id, text"
        dialect = dialect | {"skipinitialspace": True}
    misfit = found is None, 0 if found is None else ends[index], -len(rows[index])
    return misfit, dialect, list(rows[: index + 1]), ends[index]


def _rows(
    lines: Iterator[str], first: int, dialect: dict[str, Any], header: Sequence[str], source: Source
) -> Iterator[tuple[int, list[str]] | InputError]:
    """Each row with its first line. Many TSV files quote nothing, so a quote there may be text."""
    taken: list[str] = []
    again: deque[str] = deque()
    width = max(index for index, name in enumerate(header, 1) if name.strip())

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    def is_whole_row(line: str) -> bool:
        return dialect["delimiter"] == "\t" and line.count("\t") == len(header) - 1

    while True:
        first += len(taken)
        taken.clear()
        try:
            row = next(csv.reader(feed(), **dialect, strict=True), None)
        except csv.Error as error:
            row, fault = [], f"it is not a valid row ({error}). Check its quotation marks."
            if is_whole_row(taken[0]):
                row, fault = taken[0].rstrip("\r\n").split("\t"), ""
                again.extendleft(reversed(taken[1:]))
                del taken[1:]
        else:
            if row is None:
                return
            fault = ""
            later = [line for line in taken[1:] if line.strip()]
            if filled(row) and (len(row) < width or filled(row[len(header) :])):
                fault = (
                    f"it is not a valid row ({len(row)} cells under {len(header)} headings). "
                    "Check its quotation marks."
                )
            elif later and width > 1 and all(map(is_whole_row, [taken[0], *later])):
                fault = (
                    "quotation marks join these lines into one row, but each is a whole row. If "
                    "the file uses no quoting, pass --input-format unquoted-tsv. Otherwise save "
                    "it as CSV."
                )
        if not fault:
            yield first, row
        elif len(taken) == 1:
            yield source.at(first).error(fault)
        else:  # an open quote swallows the lines after it, so the message names them all
            yield source.at(detail=f"lines {first}-{first + len(taken) - 1}").error(fault)


def encode(documents: Sequence[Document]) -> bytes:
    lines = io.StringIO()
    # A leading apostrophe stops a spreadsheet from running a cell as a formula.
    csv.writer(lines).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        + [spell_fragments(fragments or ())]
        for *row, fragments in mention_rows(documents)
    )
    return lines.getvalue().encode("utf-8")


def without_guard(cell: str) -> str:
    """A cell as it was before `encode` kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def join(parts: Iterable[bytes], target: Path, setup: Setup) -> None:
    join_bytes(chain([",".join(MENTION_COLUMNS).encode() + b"\r\n"], parts), target, setup)


_tabs = partial(stream, delimiter="\t")
FORMATS = (
    Format(
        "csv", "CSV", (".csv",), stream=partial(stream, delimiter=","), writer=Writer(encode, join)
    ),
    Format("tsv", "TSV", (".tsv",), stream=_tabs),
    Format("unquoted-tsv", "TSV with no quoting", stream=partial(_tabs, quoting=csv.QUOTE_NONE)),
)
