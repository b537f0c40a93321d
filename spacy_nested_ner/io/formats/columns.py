"""One token a line, with a column of tags for each layer or type."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice, pairwise
from typing import NamedTuple

from ...data.document import Document, Mention, Place
from ..format import Format
from ..options import Options
from ..report import Report
from ..source import CUT_IN_LINE, Source
from ..tokens import TagDecoder, document_from_tokens, parse_cell

_NEW_DOCUMENT = re.compile(
    r"-DOCSTART-([\s,;].*)?|#+ ?(?:newdoc(?: id)?|doc_id|document_id|MEDLINE)\b ?[=:]? ?(?P<id>.*)",
    re.IGNORECASE,
)
_SAMPLE_ROWS = 5000
_ENOUGH_ROWS = 8  # to tell a column of numbers from a sentence that happens to have some
_MAX_COLUMNS = 200
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_CHUNKS |= {"NC", "PC", "VC"}
_NOTHING = {"_", "-", "", "0"}
_BLANKS = re.compile(r"[ \t]+")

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


class Sentence(NamedTuple):
    document: tuple[int, str] | None  # its number and id, in a file that marks documents
    rows: list[list[str]]
    places: list[Place]


def matches(source: Source) -> bool:
    return find_layout(source) is not None


def read(source: Source, options: Options, report: Report) -> list[Document]:
    layout = find_layout(source)
    if layout is None:
        raise source.at(1).error("no column holds tags such as O and B-ORG.")
    sentences = [sentence for sentence in _sentences(source, layout, report) if sentence.rows]
    _check_whole(source, sentences)
    decoder = TagDecoder()
    if any(sentence.document for sentence in sentences):
        groups = [list(group) for _, group in groupby(sentences, lambda s: s.document)]
    else:
        groups = [[sentence] for sentence in sentences]
    documents = []
    for number, group in enumerate(groups, 1):
        rows: list[list[str]] = []
        mentions: list[Mention] = []
        starts = []
        for sentence in group:
            starts.append(len(rows))
            mentions += _mentions(sentence, len(rows), layout, decoder, options)
            rows += sentence.rows
        id = group[0].document[1] if group[0].document else ""
        documents.append(
            document_from_tokens(
                id or f"{source.path.stem}:{number}",
                [row[layout.token] for row in rows],
                mentions,
                group[0].places[0],
                tags=None if layout.pos is None else [row[layout.pos] for row in rows],
                sentence_starts=starts,
            )
        )
    decoder.finish()
    return documents


def _mentions(
    sentence: Sentence, offset: int, layout: Layout, decoder: TagDecoder, options: Options
) -> Iterator[Mention]:
    width = max(map(len, sentence.rows))
    for column in layout.tag_columns(width):
        cells = [row[column] if column < len(row) else "O" for row in sentence.rows]
        for mention in decoder.decode(cells, sentence.places, offset):
            # Columns are levels of one annotation, so all are read unless one is asked for.
            mention.layer = str(column + 1) if options.layer else ""
            yield mention


def _sentences(source: Source, layout: Layout, report: Report) -> Iterator[Sentence]:
    sentence = Sentence(None, [], [])
    header: list[str] | None = None
    group = ""
    for number, line in source.lines():
        cells = layout.cells(line) if line.strip() else []
        marker = _NEW_DOCUMENT.fullmatch(line.strip()) if line.startswith(("#", "-")) else None
        if marker or not any(cells):
            yield sentence
            document = (number, (marker["id"] or "").strip()) if marker else sentence.document
            sentence = Sentence(document, [], [])
        elif layout.fits(cells):
            if layout.sentence is not None and cells[layout.sentence] not in ("", group):
                yield sentence
                sentence, group = Sentence(sentence.document, [], []), cells[layout.sentence]
            sentence.rows.append(cells)
            sentence.places.append(source.at(number))
            header = header or []
        elif cells[0].startswith("#") or cells == header:
            continue
        elif header is None and _is_heading(cells, layout):
            report.notes["lines above the first token were left out"].append(source.at(number))
            header = cells if len(cells) >= layout.width else None
        else:
            raise source.at(number).error(
                f"{line[:60]!r} should have a token in column {layout.token + 1} and tags such as "
                f"O or B-ORG from column {layout.tags[0] + 1} on. "
                "The line is cut off, or a column is missing."
            )
    yield sentence


def _is_heading(cells: list[str], layout: Layout) -> bool:
    return len(cells) > 1 and not any(
        re.match(r"O$|[BIELSU](-|$)", cell) for cell in cells[layout.token + 1 :]
    )


def _check_whole(source: Source, sentences: list[Sentence]) -> None:
    """A last line with no line end is cut off if it is shorter than those before it."""
    rows = [row for sentence in sentences for row in sentence.rows]
    if len(rows) < 2 or source.text.rstrip(" \t").endswith(("\n", "\r")):
        return
    *others, last = rows
    endings = {cell[2:] for row in others for cell in row[1:]}
    tag = parse_cell(last[-1])
    label = last[-1][2:] if tag and tag[-1] else None
    if len(last) < min(map(len, others)) or (
        label and label not in endings and any(other.startswith(label) for other in endings)
    ):
        raise sentences[-1].places[-1].error(CUT_IN_LINE)


def find_layout(source: Source) -> Layout | None:
    """None if no column holds tags."""
    lines = islice((line for _, line in source.lines() if line.strip()), _SAMPLE_ROWS)
    sample = [line for line in lines if not line.startswith(("#", '"#', "-DOCSTART-"))]
    sheets = [partial(_split_as_spreadsheet, delimiter) for delimiter in "\t,;"]
    splitters: list[Splitter] = [_split_at_tabs, _split_at_blanks, *sheets]
    # Tabs allow a token with a space, and blanks allow a mix of tabs and spaces.
    if len({len(_split_at_blanks(line)) for line in sample}) == 1:
        splitters.insert(0, _split_at_blanks)
    return next(filter(None, (_layout(sample, split) for split in splitters)), None)


def _split_at_tabs(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if "\t" in line:
        return [cell.strip(" ") for cell in line.split("\t")]
    return _split_at_blanks(line)


def _split_at_blanks(line: str) -> list[str]:
    return _BLANKS.split(line.strip(" \t"))


def _split_as_spreadsheet(delimiter: str, line: str) -> list[str]:
    try:
        return [cell.strip(" ") for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return [line]


def _layout(lines: list[str], split: Splitter) -> Layout | None:
    rows = [row for row in map(split, lines) if any(row)]
    if not rows:
        return None
    width = Counter(map(len, rows)).most_common(1)[0][0]
    widest = min(max(map(len, rows)), _MAX_COLUMNS)
    columns = [[row[index] for row in rows if index < len(row)] for index in range(widest)]
    tagged = [index for index in range(1, widest) if _holds_tags(columns[index])]
    if not tagged or _is_prose(rows, tagged[0]):
        return None
    before = range(tagged[0])
    token = next((index for index in before if _holds_words(columns[index])), None)
    if token is None and len(rows) >= _ENOUGH_ROWS:
        return None
    token = before[-1] if token is None else token
    tags = [index for index in tagged if not _holds_chunks(columns[index])] or tagged
    tags += [i for i in range(tags[0], widest) if set(columns[i]) <= _NOTHING - {"0"}]
    return Layout(
        split,
        width,
        widest,
        token,
        sorted(tags),
        pos=token + 1 if token + 1 in before and _holds_pos(columns[token + 1]) else None,
        sentence=next((i for i in range(token) if _repeats(columns[i])), None),
        indexed=token > 0 and _mostly(list(map(str.isdigit, columns[0]))) and all(columns[0]),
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


def _holds_chunks(cells: list[str]) -> bool:
    labels = {tag[1].upper() for cell in set(cells) for tag in parse_cell(cell) or () if tag}
    return bool(labels) and labels <= _CHUNKS


def _holds_pos(cells: list[str]) -> bool:
    tags = sum(cell == cell.upper() and not cell.isdigit() for cell in cells)
    return tags * 10 >= len(cells) * 9 and any(cell.isupper() for cell in cells)


def _holds_words(cells: list[str]) -> bool:
    return not (_mostly([not cell.strip("0123456789-") for cell in cells]) or _repeats(cells))


def _repeats(cells: list[str]) -> bool:
    """As the number of a sentence does, on each of its rows or only on the first."""
    same = [after in (before, "") for before, after in pairwise(cells)]
    return len(cells) >= _ENOUGH_ROWS and _mostly(same)


FORMAT = Format("columns", "tag columns", matches=matches, read=read)
