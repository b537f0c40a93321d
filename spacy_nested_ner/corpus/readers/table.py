"""The rows of a file of tag columns, and what each column holds."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise

from ..source import Source
from .tags import parse_cell

_SAMPLE_ROWS = 5000
_MAX_COLUMNS = 200
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_CHUNKS |= {"NC", "PC", "VC"}
_BLANKS = re.compile(r"[ \t]+")
_POS = re.compile(r"[^a-z]*[^\da-z][^a-z]*")


@dataclass
class Layout:
    token: int
    pos: int | None
    tags: list[int]
    width: int  # of most rows

    def cells(self, line: str) -> list[str]:
        cells = split_line(line)
        if "\t" in line and not self.has_tags(cells):
            # Tabs in one place and spaces in another, or several tabs to line columns up.
            loose = _BLANKS.split(line.strip(" \t"))
            cells = loose if self.has_tags(loose) and not line.startswith("\t") else cells
        extra = len(cells) - self.width
        if extra > 0 and not self.has_tags(cells):
            end = self.token + extra + 1  # a token with spaces in it
            joined = [*cells[: self.token], " ".join(cells[self.token : end]), *cells[end:]]
            return joined if self.has_tags(joined) and not line.startswith("#") else cells
        return cells

    def has_tags(self, cells: list[str]) -> bool:
        present = [cells[column] for column in self.tags if column < len(cells)]
        return bool(present) and all(parse_cell(cell) is not None for cell in present)


def split_line(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if "\t" in line:
        return [cell.strip(" ") for cell in line.split("\t")]
    return _BLANKS.split(line.lstrip(" "))


def find_layout(source: Source) -> Layout | None:
    """None if no column holds tags."""
    lines = (line for _, line in source.lines() if line.strip())
    sample = [
        line for line in islice(lines, _SAMPLE_ROWS) if not line.startswith(("#", "-DOCSTART-"))
    ]
    return _layout([split_line(line) for line in sample]) or _layout(
        [_BLANKS.split(line.strip(" \t")) for line in sample]
    )


def _layout(rows: list[list[str]]) -> Layout | None:
    if not rows:
        return None
    width = Counter(map(len, rows)).most_common(1)[0][0]
    widest = min(max(map(len, rows)), _MAX_COLUMNS)
    columns = [[row[index] for row in rows if index < len(row)] for index in range(widest)]
    tagged = [index for index in range(1, widest) if _holds_tags(columns[index])]
    if not tagged or _is_prose(rows, tagged[0]):
        return None
    token = 1 if tagged[0] > 1 and _counts_up(columns[0]) else 0
    pos = token + 1 if token + 1 < tagged[0] and _holds_pos(columns[token + 1]) else None
    # A layer may be empty in the sample, or appear only in later, longer rows.
    tags = [
        index
        for index in range(tagged[0], _MAX_COLUMNS)
        if (index in tagged and not _holds_chunks(columns[index])) or index >= widest
    ]
    tags += [i for i in range(tagged[0], widest) if set(columns[i]) <= {"_", "-", ""}]
    if not tags or min(tags) >= widest:
        tags += tagged  # chunks are all there is
    return Layout(token, pos, sorted(set(tags)), width)


def _is_prose(rows: list[list[str]], column: int) -> bool:
    """A line of running text may have a word like "B-cell" anywhere."""
    if len(rows) == 1:
        return column > 3 or not all(re.match("O$|[BISU]-[A-Z]", c) for c in rows[0][column:])
    fitting = sum(column < len(row) and parse_cell(row[column]) is not None for row in rows)
    return fitting * 10 < len(rows) * 6


def _holds_tags(cells: list[str]) -> bool:
    counts = Counter(cell for cell in cells if cell not in ("_", "-", "", "0"))
    tags = sum(count for cell, count in counts.items() if parse_cell(cell) is not None)
    return tags > 0 and tags * 2 >= counts.total()


def _holds_chunks(cells: list[str]) -> bool:
    labels = {tag[1].upper() for cell in set(cells) for tag in parse_cell(cell) or () if tag}
    return bool(labels) and labels <= _CHUNKS


def _holds_pos(cells: list[str]) -> bool:
    tags = sum(bool(_POS.fullmatch(cell)) for cell in cells)
    return tags * 10 >= len(cells) * 9 and any(cell.isupper() for cell in cells)


def _counts_up(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    steps = sum(after in (0, 1, before + 1) for before, after in pairwise([0, *numbers]))
    return steps * 3 >= len(cells) * 2
