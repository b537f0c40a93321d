"""The text and the token rows of a WebAnno TSV 3 file.

Each token is looked up in its sentence, so the unit of the offsets matters only inside a token.
"""

import re
from typing import NamedTuple

from ...data.document import Document, Place
from .. import limits
from ..report import Report
from ..source import Source
from ..units import Unit

_ROW = re.compile(r"\d+-\d+(\.\d+)?[ \t]+(\d{1,12})-(\d{1,12})(?: *\t| +)(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(->|[\\\[\]|_;*tnrf])")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


class Row(NamedTuple):
    place: Place
    start: int
    end: int
    cells: list[str]


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), text)


def read_text(source: Source, width: int, report: Report) -> tuple[Document, list[Row]]:
    builder = _Builder(width)
    for number, line in source.lines():
        place, line = source.at(number), line.lstrip()
        if line[:6].lower() == "#text=":
            builder.waiting.append(unescape(line[6:]))
        elif match := _ROW.fullmatch(line):
            builder.add_row(match, place)
        elif line and not line.startswith("#"):
            raise place.error(
                "the line is cut off or damaged. A token's line starts like '1-1<tab>0-4<tab>Sony'."
            )
    end = source.at_offset(len(source.text.rstrip()))
    if builder.waiting or not builder.rows or builder.sentence[builder.found :].strip():
        raise end.error("the file is cut off before its last token. Export it again.")
    report.units[builder.unit].append(source.at())
    text = "".join([*builder.pieces, builder.sentence[: builder.found]])
    record = Document(source.path.stem, text, [], source.at(), builder.tokens)
    record.sentence_starts = builder.sentence_starts
    return record, builder.rows


class _Builder:
    def __init__(self, width: int) -> None:
        self.width = width
        self.unit = "utf-16"
        self.rows: list[Row] = []
        self.tokens: list[tuple[int, int]] = []
        self.sentence_starts: list[int] = []
        self.pieces: list[str] = []  # the text before the current sentence
        self.waiting: list[str] = []  # the lines of the next sentence
        self.sentence = ""
        self.offset = 0  # of the sentence in the text
        self.found = 0  # where the last token ends in the sentence
        self.written = (0, 0)  # the last token's offsets in the file

    def add_row(self, match: re.Match[str], place: Place) -> None:
        start, end = int(match[2]), int(match[3])
        fields = match[4].split("\t") if "\t" in match.string else match[4].split()
        if "\t" not in match.string and start == end:
            fields.insert(0, "")
        word, cells = "".join(fields[:1]).strip(" "), [cell.strip() for cell in fields[1:]]
        if len(cells) < self.width or not all(cells[: self.width]) or _is_open(cells):
            raise place.error(
                f"the line is cut off: its layers need {self.width} whole columns after the token."
            )
        if match[1]:
            start, end = self.inside_token(start, end, place)
        else:
            start, end = self.add_token(word, start, end, place)
        self.rows.append(Row(place, start, end, cells))

    def add_token(self, word: str, start: int, end: int, place: Place) -> tuple[int, int]:
        if self.waiting:
            self.start_sentence(start, place)
        spelling = next(
            (w for w in (unescape(word), word) if self.sentence.find(w, self.found) >= 0), None
        )
        if spelling is None:
            raise place.error(
                f"the token {word[:60]!r} is not next in the #Text line above it. Export it again."
            )
        first = self.sentence.find(spelling, self.found)
        self.found, self.written = first + len(spelling), (start, end)
        if end - start == len(spelling) and max(spelling, default="") > "\uffff":
            self.unit = "code-points"
        self.tokens.append((self.offset + first, self.offset + self.found))
        return self.tokens[-1]

    def start_sentence(self, start: int, place: Place) -> None:
        # The text between sentences is not stored, so spaces stand in for it.
        rest = self.sentence[self.found :].rstrip()
        gap = start - self.written[1] - len(rest)
        gap = gap if gap >= 0 else 1
        if self.offset + gap > limits.TEXT_CHARACTERS:
            raise place.error(
                f"the offset {start} is past the limit of {limits.TEXT_CHARACTERS:,} characters "
                "for one text. Divide it into several documents."
            )
        self.pieces.append(self.sentence[: self.found] + rest + " " * gap)
        self.offset += len(self.pieces[-1])
        self.sentence_starts.append(self.offset)
        self.sentence, self.found, self.waiting = "\n".join(self.waiting).lstrip(), 0, []

    def inside_token(self, start: int, end: int, place: Place) -> tuple[int, int]:
        if not self.tokens or self.waiting or start > end:
            raise place.error("this sub-token follows no token. Export the file again.")
        first, last = self.tokens[-1]
        word = self.sentence[first - self.offset : last - self.offset]
        positions = Unit(self.unit).positions(word)

        def locate(offset: int) -> int:
            inside = offset - self.written[0]
            if not 0 <= inside < len(positions):  # a span may begin or end in whitespace
                return first if inside < 0 else last
            if positions[inside] < 0:
                raise place.error("this sub-token cuts a character in two. Annotate it again.")
            return first + positions[inside]

        return locate(start), locate(end)


def _is_open(cells: list[str]) -> bool:
    return bool(cells and re.search(r"(?<!\\)(\[\d*|\|)$", cells[-1]))
