"""Parquet tables."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from ..format import Format, Stream, Writer, import_extra
from ..options import TextOptions
from ..report import Report
from ..source import Source
from ..tables import MENTION_COLUMNS, Columns
from . import json_file

_ROW_GROUP = 16_384


def _import_arrow() -> Any:
    import_extra("pyarrow.parquet", extra="parquet", needed_by="Parquet")
    return import_extra("pyarrow", extra="parquet", needed_by="Parquet")


def stream(source: Source, options: TextOptions, report: Report) -> Stream:
    arrow, number = _import_arrow(), 0
    with source.open_seekable() as opened:
        try:
            # Without a buffer size, a row group is read whole, and that can be the whole file.
            file = arrow.parquet.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False)
            names = file.schema_arrow.names
            columns = Columns(names, options, source.at())
            wanted = [name for at, name in enumerate(names) if at in (columns.text, columns.id)]
            for batch in file.iter_batches(batch_size=256, columns=wanted, use_threads=False):
                for record in batch.to_pylist():
                    number += 1
                    row, place = list(map(record.get, names)), source.at(detail=f"row {number}")
                    yield columns.document(row, place, f"{source.path}:{number}")
        except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise source.at().error(
                f"it cannot be read as Parquet from row {number + 1} on ({error}). Export it again."
            ) from error


def join(parts: Iterable[bytes], target: Path) -> None:
    arrow = _import_arrow()
    schema = arrow.schema(MENTION_COLUMNS.items())
    rows = (json.loads(line) for part in parts for line in part.splitlines())
    with target.open("wb") as file, arrow.parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


_WRITER = Writer(json_file.encode, join, check=_import_arrow)
FORMAT = Format("parquet", "Parquet", (".parquet",), stream=stream, writer=_WRITER)
