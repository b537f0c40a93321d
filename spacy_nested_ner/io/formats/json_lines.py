"""JSON Lines as a table: an object for each text, or for each mention."""

import json
from collections.abc import Sequence
from functools import lru_cache

from ...data.document import NOWHERE, Document, InputError
from ..format import Format, Stream, Writer
from ..notes import Notes
from ..options import TextOptions
from ..source import Source
from ..tables import MENTION_COLUMNS, Columns, mention_rows


def stream(source: Source, options: TextOptions, report: Notes) -> Stream:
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


FORMAT = Format("jsonl", "JSON Lines", (".jsonl", ".ndjson"), stream=stream, writer=Writer(encode))
