"""Parquet tables: of texts, of mentions, or of records such as JSON would hold."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from ...data.document import Document
from .. import limits
from ..format import Format, Setup, Stream, Writer, import_extra
from ..json_values import as_item
from ..options import Options, TextOptions
from ..report import Report
from ..source import Source
from ..tables import MENTION_COLUMNS, Columns, FindHeader, Row
from . import json_file

_ROW_GROUP = 16_384


def _import_arrow() -> Any:
    import_extra("pyarrow.parquet", extra="parquet", needed_by="Parquet")
    return import_extra("pyarrow", extra="parquet", needed_by="Parquet")


@contextmanager
def _open(source: Source) -> Iterator[Any]:
    arrow = _import_arrow()
    with source.open_seekable() as opened:
        try:
            # Without a buffer size, a row group is read whole, and that can be the whole file.
            yield arrow.parquet.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False)
        except (arrow.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
            cause = " ".join(str(error).split())
            raise source.at().error(
                f"it cannot be read as Parquet, or not to its end ({cause}). Export it again."
            ) from error


def stream(source: Source, options: TextOptions, report: Report) -> Stream:
    with _open(source) as file:
        names = file.schema_arrow.names
        columns = Columns(names, options, source.at())
        wanted = [name for at, name in enumerate(names) if at in (columns.text, columns.id)]
        batches = file.iter_batches(batch_size=256, columns=wanted, use_threads=False)
        for number, record in enumerate((r for each in batches for r in each.to_pylist()), 1):
            row, place = list(map(record.get, names)), source.at(detail=f"row {number}")
            yield columns.document(row, place, f"{source.path}:{number}")


def read_rows(source: Source, find: FindHeader, report: Report) -> Iterator[Row]:
    """For annotations. There are none if `find` does not take the columns' names for a header."""
    with _open(source) as file:
        size = number = 0
        if find([file.schema_arrow.names]) is None:
            return
        for batch in file.iter_batches(batch_size=256, use_threads=False):
            if (size := size + batch.nbytes) > limits.FILE_BYTES:
                raise source.too_large()
            for record in batch.to_pylist():
                number += 1
                yield source.at(detail=f"row {number}"), record


def matches(source: Source) -> bool:
    return source.suffix == ".parquet"


def read(source: Source, options: Options, report: Report) -> list[Document]:
    with _open(source) as file:
        stored = (file.schema_arrow.metadata or {}).get(b"huggingface", b"null")
    try:
        metadata = json.loads(stored)
    except (ValueError, RecursionError):
        metadata = None
    items = [
        as_item(record, place, f"{source.path.stem}:{number}")
        for number, (place, record) in enumerate(read_rows(source, lambda _: 0, report), 1)
    ]
    return json_file.read_records(items, source, options, report, metadata)


def join(parts: Iterable[bytes], target: Path, setup: Setup) -> None:
    arrow = _import_arrow()
    schema = arrow.schema(MENTION_COLUMNS | {"fragments": arrow.list_(arrow.list_(arrow.int64()))})
    rows = (json.loads(line) for part in parts for line in part.splitlines())
    with target.open("wb") as file, arrow.parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


_WRITER = Writer(json_file.encode, join, check=_import_arrow)
FORMAT = Format("parquet", "Parquet", (".parquet",), matches, read, stream, _WRITER)
