"""One token a line, with a column of tags for each layer or type."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ...data.document import Document, Mention, Place
from ..options import Options
from ..report import Report
from ..source import Source
from ..tokens import record_from_tokens
from .table import Layout, find_layout
from .tags import TagDecoder, parse_cell

_NEW_DOCUMENT = re.compile(
    r"-DOCSTART-([\s,;].*)?|#+ ?(?:newdoc(?: id)?|doc_id|document_id|MEDLINE)\b ?[=:]? ?(?P<id>.*)",
    re.IGNORECASE,
)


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
    records = []
    for number, group in enumerate(groups, 1):
        rows: list[list[str]] = []
        mentions: list[Mention] = []
        starts = []
        for sentence in group:
            starts.append(len(rows))
            mentions += _mentions(sentence, len(rows), layout, decoder, options)
            rows += sentence.rows
        id = group[0].document[1] if group[0].document else ""
        records.append(
            record_from_tokens(
                id or f"{source.path.stem}:{number}",
                [row[layout.token] for row in rows],
                mentions,
                group[0].places[0],
                tags=None if layout.pos is None else [row[layout.pos] for row in rows],
                sentence_starts=starts,
            )
        )
    decoder.finish()
    return records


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
        raise (
            sentences[-1]
            .places[-1]
            .error(
                "the file is cut off in this line. Copy it again or, if it is whole, end the line."
            )
        )
