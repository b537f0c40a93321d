"""Which separator and which columns a file of one token a line has."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, pairwise
from statistics import mode

from ..source import Source
from ..tables import DIALECTS, HEAD_ROWS, guess_dialect
from ..tokens import find_completion, parse_cell

_SAMPLE_ROWS = 5000
_ENOUGH_ROWS = 8  # to tell a column of numbers from a sentence that happens to have some
_MAX_COLUMNS = 200
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_CHUNKS |= {"NC", "PC", "VC"}
_NOTHING = {"_", "-", "", "0"}
_BLANKS = re.compile(r"[ \t]+")
_LABEL_STUDIO = re.compile(r"[ \t]-X-[ \t]_[ \t]")  # what it writes between a token and its tag
_QUOTED = re.compile(r'"(?:[^"]|"")+"')
_LABEL_WORD = re.compile(r"[^\W\d_][\w'&/()-]*|\d{1,2}|[&/]")
_TAG_HEADING = re.compile(r"(.*[\W_])?(tags?|labels?|ner?|entity|type|class|bio|iob)\b.*", re.I)

Splitter = Callable[[str], list[str]]


@dataclass
class Layout:
    split: Splitter
    width: int  # of most rows
    widest: int
    token: int
    tags: list[int]
    pos: int | None
    sentence: int | None  # a column that numbers the sentences
    indexed: bool  # the first column numbers the tokens
    blank: list[int]  # those of `tags` that have nothing in the sample
    header: list[str] = field(default_factory=list)
    note: str = ""  # what was guessed

    def cells(self, line: str) -> list[str]:
        cells = self.split(line)
        if line.startswith(("#", "\t")) or (len(cells) >= self.width and self.fits(cells)):
            return cells
        # Tabs in one place and spaces in another, or several tabs that line the columns up.
        loose = _split_at_blanks(line)
        if self.fits(cells) and len(loose) != self.width:
            return cells
        end = self.token + max(len(loose) - self.width, 0) + 1  # a token with spaces in it
        joined = [*loose[: self.token], " ".join(loose[self.token : end]), *loose[end:]]
        return next(filter(self.fits, (loose, joined)), cells)

    def fits(self, cells: list[str]) -> bool:
        if len(cells) <= self.tags[0] or (self.indexed and not cells[0][:1].isdigit()):
            return False
        return all(parse_cell(cells[i]) is not None for i in self.tag_columns(len(cells)))

    def tag_columns(self, width: int) -> list[int]:
        # A layer may appear only in rows that are longer than any in the sample.
        return [i for i in self.tags if i < width] + list(range(self.widest, width))


def is_label_studio(source: Source) -> bool:
    lines = [line for _, line in islice(source.lines(), 20) if line.strip()]
    return _mostly([bool(_LABEL_STUDIO.search(line)) for line in lines[1:]])


def find_layout(source: Source) -> Layout | None:
    """None if no column holds tags."""
    lines = islice((line for _, line in source.lines() if line.strip()), _SAMPLE_ROWS)
    sample = [line for line in lines if not line.startswith(("#", '"#', "-DOCSTART-"))]
    if not sample:
        return None
    delimiter = guess_dialect(sample[:HEAD_ROWS], DIALECTS["csv"])[0]["delimiter"]
    sheet = partial(_split_as_spreadsheet, delimiter)
    splitters: list[Splitter] = [_split_at_tabs, _split_at_blanks, sheet]
    # Tabs allow a token with a space, and blanks allow a mix of tabs and spaces.
    if len({len(_split_at_blanks(line)) for line in sample}) == 1:
        splitters.insert(0, _split_at_blanks)
    if is_label_studio(source):
        splitters.insert(0, _split_as_label_studio)
    elif _is_quoted(sample):
        splitters.insert(0, partial(_split_as_spreadsheet, "\t"))
    elif _has_spaced_labels(sample):
        splitters.insert(0, _split_keeping_labels)
    for split in splitters:
        completed = _completing(sample, split)
        if layout := _layout(sample, completed or split):
            if completed:
                layout.note = "tags with no prefix or no label were completed"
            elif split is _split_keeping_labels:
                layout.note = "words after a tag were read as part of its label"
            return layout
    return None


def _is_quoted(lines: list[str]) -> bool:
    """Whether a spreadsheet saved these tabs. Elsewhere a quotation mark is part of its token."""
    cells = [cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell]
    needs_quoting = any(re.search('[",;]', cell[1:-1]) for cell in cells)
    return needs_quoting and all(map(_QUOTED.fullmatch, cells))


def _has_spaced_labels(lines: list[str]) -> bool:
    """Whether only rows of mentions go on after their tag, as in "Dock B-Street Name"."""
    if any("\t" in line for line in lines):
        return False
    rows = list(map(_split_keeping_labels, lines))
    has_spaces = any(" " in row[-1] for row in rows)
    unfinished = sum(parse_cell(row[-1]) is None for row in rows[1:])
    return has_spaces and not unfinished and any(row[-1] == "O" for row in rows)


def _split_keeping_labels(line: str) -> list[str]:
    cells = _split_at_blanks(line)
    end = len(cells)
    while end > 2 and parse_cell(cells[end - 1]) is None and _LABEL_WORD.fullmatch(cells[end - 1]):
        end -= 1
    is_tagged = end > 1 and any(parse_cell(cells[end - 1]) or ())
    return [*cells[: end - 1], " ".join(cells[end - 1 :])] if is_tagged else cells


def _split_as_label_studio(line: str) -> list[str]:
    token, *tag = _LABEL_STUDIO.split(line.strip(" \t"), 1)
    return [token, "_", "_", *tag] if tag else _split_at_blanks(line)


def _completing(lines: list[str], split: Splitter) -> Splitter | None:
    """A splitter that makes tags such as "LOC" or "B" whole, if the file has only such tags."""
    rows = list(map(split, lines))
    is_tabbed = _mostly(["\t" in line for line in lines])
    width = mode(map(len, rows))

    def is_row(line: str, cells: list[str]) -> bool:
        """Comments and titles have words where a tag would be."""
        return len(cells) == width and not line.startswith("#") and ("\t" in line or not is_tabbed)

    rows = [row for line, row in zip(lines, rows, strict=True) if is_row(line, row) and any(row)]
    found = {}
    for index in range(1, min(width, _MAX_COLUMNS)):
        cells = [row[index] for row in rows]
        heading = None
        if cells and cells[0] not in cells[1:] and _TAG_HEADING.fullmatch(cells[0]):
            heading = cells.pop(0)
        complete = find_completion(cells)
        if complete and (cells.count("O") + cells.count("o")) * 4 >= len(cells):
            found[index] = complete, set(cells), heading
        elif not complete and _labels(cells) and _holds_tags(cells):
            return None

    def completed(line: str) -> list[str]:
        cells = split(line)
        is_whole = is_row(line, cells)
        for index in found.keys() & range(len(cells)):
            complete, known, heading = found[index]
            if cells[index] != heading and (is_whole or cells[index] in known):
                cells[index] = complete(cells[index])
        return cells

    return completed if found else None


def _split_at_tabs(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if "\t" in line:
        return [cell.strip(" ") for cell in line.split("\t")]
    return _split_at_blanks(line)


def _split_at_blanks(line: str) -> list[str]:
    return _BLANKS.split(line.strip(" \t"))


def _split_as_spreadsheet(delimiter: str, line: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip(" ") for cell in cells]


def _layout(lines: list[str], split: Splitter) -> Layout | None:
    rows = [row for row in map(split, lines) if any(row)]
    if not rows:
        return None
    width = mode(map(len, rows))
    widest = min(max(map(len, rows)), _MAX_COLUMNS)
    columns = [[row[index] for row in rows if index < len(row)] for index in range(widest)]
    if len(rows) > 1 and _mostly([len(cell) > 1 and cell[-1] in ",;" for cell in columns[0]]):
        return None  # typed as "1, She, O", so the blanks are not what parts the cells
    tagged = [index for index in range(1, widest) if _holds_tags(columns[index])]
    if not tagged or _is_prose(rows, tagged[0]):
        return None
    before = range(tagged[0])
    token = next((index for index in before if _holds_words(columns[index])), None)
    if token is None and len(rows) >= _ENOUGH_ROWS:
        return None
    token = before[-1] if token is None else token
    chunks = [i for i in tagged if (labels := _labels(columns[i])) and labels <= _CHUNKS]
    tags = [index for index in tagged if index not in chunks] or tagged
    blank = [i for i in range(tags[0], widest) if set(columns[i]) <= _NOTHING - {"0"}]
    return Layout(
        split,
        width,
        widest,
        token,
        sorted(tags + blank),
        pos=token + 1 if token + 1 in before and _holds_pos(columns[token + 1]) else None,
        sentence=next((i for i in range(token) if _repeats(columns[i])), None),
        indexed=token > 0 and _mostly(list(map(str.isdigit, columns[0]))) and all(columns[0]),
        blank=blank,
    )


def _is_prose(rows: list[list[str]], column: int) -> bool:
    """A line of running text may have a word like "B-cell" anywhere."""
    if len(rows) == 1:
        return column > 3 or not all(re.match("O$|[BISU]-[A-Z]", c) for c in rows[0][column:])
    return not _mostly([column < len(row) and parse_cell(row[column]) is not None for row in rows])


def _mostly(facts: list[bool]) -> bool:
    return bool(facts) and sum(facts) * 10 >= len(facts) * 6


def _holds_tags(cells: list[str]) -> bool:
    counts = Counter(cell for cell in cells if cell not in _NOTHING)
    tags = sum(count for cell, count in counts.items() if parse_cell(cell) is not None)
    return tags > 0 and tags * 2 >= counts.total()


def _labels(cells: list[str]) -> set[str]:
    return {tag[1].upper() for cell in set(cells) for tag in parse_cell(cell) or () if tag}


def _holds_pos(cells: list[str]) -> bool:
    tags = sum(cell == cell.upper() and not cell.isdigit() for cell in cells)
    return tags * 10 >= len(cells) * 9 and any(cell.isupper() for cell in cells)


def _holds_words(cells: list[str]) -> bool:
    return not (_mostly([not cell.strip("0123456789-") for cell in cells]) or _repeats(cells))


def _repeats(cells: list[str]) -> bool:
    """As the number of a sentence does, on each of its rows or only on the first."""
    same = [after in (before, "") for before, after in pairwise(cells)]
    return len(cells) >= _ENOUGH_ROWS and _mostly(same)
