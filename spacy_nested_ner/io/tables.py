"""Tables in any file format: a row for each text on the way in, and for each mention out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from ..data.document import Document, InputError, Place, nest
from .options import TextOptions

HEAD_ROWS = 50  # the header is looked for in so many rows
TITLE_NOTE = "rows above the header were left out"
MENTION_COLUMNS = {
    "doc_id": "string",
    "start": "int64",
    "end": "int64",
    "label": "string",
    "text": "string",
    "score": "float64",
    "depth": "int64",
    "parent": "int64",  # counts the document's rows from 0
    "fragments": "pairs",  # only a discontinuous mention has any
}

Row = tuple[Place, dict[str, Any]]  # its cells by heading
FindHeader = Callable[[Sequence[Sequence[str]]], int | None]


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Sequence[Sequence[str]], options: TextOptions) -> int | None:
    """The first row that names the text's column, below any titles and empty rows."""
    widest = 0
    for index, row in enumerate(rows):
        if _named(options.text_column, row):
            # Below a row as full as itself, it may be data in which a cell says "text".
            if filled(row) > widest or _named(options.id_column or "id", row):
                return index
            if widest == 1 and not filled(rows[index - 1]):
                return index
        widest = max(widest, filled(row))
    return None


class Columns:
    """Where a table has its texts and ids."""

    def __init__(self, header: Sequence[str], options: TextOptions, place: Place) -> None:
        self.header = header
        texts, ids = _named(options.text_column, header), _named(options.id_column or "id", header)
        repeated = [name for name, count in Counter(header).items() if count > 1 and name.strip()]
        repeated += [header[found[0]] for found in (texts, ids) if len(found) > 1]
        if repeated:
            raise place.error(f"it has several columns named {repeated[0]!r}. Rename one.")
        asked = ("text", options.text_column, texts), ("id", options.id_column, ids)
        for kind, name, found in asked:
            if name is not None and not found:
                raise place.error(
                    f"it has no column {name!r}, only {str(list(header))[:500]}. "
                    f"Choose one with --{kind}-column."
                )
        self.text, self.id = texts[0], next(iter(ids), None)

    def document(self, row: Sequence[Any], place: Place, default_id: str) -> Document | InputError:
        text, given_id = row[self.text], None if self.id is None else row[self.id]
        if not isinstance(text, str):
            return place.error(f"its {self.header[self.text]!r} is {text!r:.40}, not a string.")
        return Document(default_id if given_id in (None, "") else str(given_id), text, place=place)


def holds_data(row: Sequence[str], header: Sequence[str]) -> bool:
    """Tables that were joined end to end repeat their header."""
    return any(map(str.strip, row)) and (row != header or len(row) == 1)


def as_row(header: Sequence[str], cells: Sequence[str], place: Place) -> Row:
    names = [name.strip() for name in header]
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise place.error(f"the table has several columns named {repeated[0]!r}. Rename one.")
    return place, dict(zip(names, chain(cells, repeat("")), strict=False))


def _named(name: str, header: Sequence[str]) -> list[int]:
    """The columns of that name or, failing that, of that name in another letter case."""
    exact = [index for index, cell in enumerate(header) if cell == name]
    wanted = name.strip().casefold()
    return exact or [i for i, cell in enumerate(header) if cell.strip().casefold() == wanted]


def mention_rows(documents: Iterable[Document]) -> Iterator[tuple[Any, ...]]:
    """The values of MENTION_COLUMNS."""
    for document in documents:
        for mention, parent, depth in zip(document.mentions, *nest(document.mentions), strict=True):
            start, end = mention.extent
            text = document.text[start:end]
            score = None if mention.score is None else round(mention.score, 4)
            fragments = None if mention.is_continuous else mention.fragments
            yield document.id, start, end, mention.label, text, score, depth, parent, fragments


def spell_fragments(fragments: Iterable[tuple[int, int]]) -> str:
    """As brat has them."""
    return ";".join(f"{start} {end}" for start, end in fragments)
