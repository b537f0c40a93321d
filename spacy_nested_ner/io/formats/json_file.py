"""JSON and JSON Lines: annotations, told apart by their records, or a table of texts."""

import json
from collections.abc import Sequence
from functools import lru_cache

from ...data.document import NOWHERE, Document, InputError
from ..format import Format, Stream, Writer
from ..json_values import read_items
from ..options import Options, TextOptions
from ..report import Report
from ..source import Source
from ..tables import MENTION_COLUMNS, Columns, mention_rows
from . import json_characters, json_tokens, label_studio

SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines")


def matches(source: Source) -> bool:
    start = "".join(source.text.lstrip()[:200].split())
    return source.suffix in SUFFIXES or start.startswith(('{"', "[{", "[[", '["'))


def read(source: Source, options: Options, report: Report) -> list[Document]:
    """There are no documents if this JSON holds no annotations."""
    items = read_items(source)
    for reader in label_studio, json_tokens, json_characters:
        name = next(filter(None, (reader.name_of(item.value) for item in items)), None)
        if name and not (reader is json_tokens and json_tokens.counts_characters(items)):
            source.dialect = name
            return reader.read(items, options, report)
    return []


def stream(source: Source, options: TextOptions, report: Report) -> Stream:
    columns_of = lru_cache(lambda keys: Columns(keys, options, NOWHERE))
    with source.open_text() as lines:
        for number, line in enumerate(lines, 1):
            place, line = source.at(number), line.removeprefix("\ufeff")
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                if not isinstance(record, dict):
                    raise place.error('it is not an object. Write it as {"text": "..."}.')
                columns = columns_of(tuple(record))
            except InputError as error:
                yield place.error(error.reason)
            except (ValueError, RecursionError) as error:
                yield place.error(f"it is not JSON ({error}). Give one object a line.")
            else:
                yield columns.document(list(record.values()), place, f"{source.path}:{number}")


def encode(documents: Sequence[Document]) -> bytes:
    rows = (dict(zip(MENTION_COLUMNS, row, strict=True)) for row in mention_rows(documents))
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode("utf-8")


FORMATS = (
    Format("json", "JSON", matches=matches, read=read),
    Format("jsonl", "JSON Lines", (".jsonl", ".ndjson"), stream=stream, writer=Writer(encode)),
)
