"""One reader per input format. A bad record becomes an Unreadable; a bad file raises."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from ..errors import NestedNERError
from .docbins import parse_docbin, stored_ids, stored_tokens
from .documents import BATCH_CHARACTERS, Document, Unreadable
from .extras import import_extra

Items = Iterator[Document | Unreadable]
_NOT_UTF8 = "it is not UTF-8 text. Convert it to UTF-8, for example with iconv."


@dataclass(frozen=True)
class Source:
    """One file. `name` goes into document ids, and `place` into messages."""

    name: str
    place: str
    text_column: str = "text"
    id_column: str | None = None

    def check_columns(self, columns: Sequence[str]) -> None:
        for flag, column in ("--text-column", self.text_column), ("--id-column", self.id_column):
            if column is not None and column not in columns:
                raise NestedNERError(
                    f"it has no column {column!r}, only {list(columns)}. Choose one with {flag}."
                )

    def from_record(self, record: Mapping[str, Any], unit: str, at: int) -> Document | Unreadable:
        place = f"{self.place}, {unit} {at}"
        try:
            self.check_columns(list(record))
        except NestedNERError as error:
            return Unreadable(place, str(error))
        text, given_id = record[self.text_column], record.get(self.id_column or "id")
        if not isinstance(text, str):
            return Unreadable(place, f"its {self.text_column!r} is {text!r:.40}, not a string.")
        return _checked(Document(self.document_id(given_id, at), text, place))

    def document_id(self, given: Any, at: int) -> str:
        return f"{self.name}:{at}" if given in (None, "") else str(given)


def read_text(stream: BinaryIO, source: Source) -> Items:
    yield _from_bytes(stream.read(), source.name, source.place)


def read_lines(stream: BinaryIO, source: Source) -> Items:
    for number, line in enumerate(stream, 1):
        if line.strip():
            place = f"{source.place}, line {number}"
            yield _from_bytes(line.rstrip(b"\r\n"), f"{source.name}:{number}", place)


def read_passages(stream: BinaryIO, source: Source) -> Items:
    """A text file of any size, some whole lines at a time."""
    first = 1
    while lines := stream.readlines(BATCH_CHARACTERS):
        place = f"{source.place}, lines {first}-{first + len(lines) - 1}"
        yield _from_bytes(b"".join(lines), f"{source.name}:{first}", place)
        first += len(lines)


def read_json_lines(stream: BinaryIO, source: Source) -> Items:
    for number, line in enumerate(stream, 1):
        if not line.strip():
            continue
        place = f"{source.place}, line {number}"
        try:
            record = json.loads(line.decode("utf-8-sig"))
        except UnicodeDecodeError:
            yield Unreadable(place, _NOT_UTF8)
        except (ValueError, RecursionError) as error:
            yield Unreadable(place, f"it is not JSON ({error}). Give one object a line.")
        else:
            if isinstance(record, dict):
                yield source.from_record(record, "line", number)
            else:
                yield Unreadable(place, 'it is not an object. Write it as {"text": "..."}.')


def read_table(stream: BinaryIO, source: Source, *, delimiter: str) -> Items:
    csv.field_size_limit(2**31 - 1)
    # Escaping bad bytes confines them to their row, where `_checked` finds them.
    with io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape", newline="") as lines:
        rows = csv.reader(lines, delimiter=delimiter, strict=True)
        try:
            header = next(rows, [])
        except csv.Error as error:
            raise NestedNERError(f"its header is not valid CSV ({error}).") from error
        source.check_columns(header)
        while True:
            first = rows.line_num + 1
            try:
                row = next(rows)
                if row and len(row) != len(header):
                    raise csv.Error(f"{len(row)} cells under {len(header)} headings")
            except StopIteration:
                return
            except csv.Error as error:
                # An open quote swallows the lines after it, so the message names them all.
                lost = (
                    f"lines {first}-{rows.line_num}" if rows.line_num > first else f"line {first}"
                )
                reason = f"it is not a valid row ({error}). Check its quotation marks."
                yield Unreadable(f"{source.place}, {lost}", reason)
            else:
                if row:
                    yield source.from_record(dict(zip(header, row, strict=True)), "line", first)


def read_parquet(stream: BinaryIO, source: Source) -> Items:
    arrow = import_extra("pyarrow", extra="parquet", needed_by="Parquet")
    parquet = import_extra("pyarrow.parquet", extra="parquet", needed_by="Parquet")
    number = 0
    try:
        # Without a buffer size, a row group is read whole, and that can be the whole file.
        file = parquet.ParquetFile(
            stream if stream.seekable() else io.BytesIO(stream.read()),
            buffer_size=1 << 20,
            pre_buffer=False,
        )
        names = file.schema_arrow.names
        source.check_columns(names)
        wanted = [name for name in names if name in (source.text_column, source.id_column or "id")]
        for batch in file.iter_batches(batch_size=256, columns=wanted, use_threads=False):
            for record in batch.to_pylist():
                number += 1
                yield source.from_record(record, "row", number)
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise NestedNERError(
            f"it cannot be read as Parquet from row {number + 1} on ({error}). Export it again."
        ) from error


def read_docbin(stream: BinaryIO, source: Source) -> Items:
    docbin = parse_docbin(stream.read())
    stored = zip(stored_tokens(docbin), stored_ids(docbin), strict=True)
    for number, (tokens, given_id) in enumerate(stored, 1):
        pieces = zip(tokens.words, tokens.spaces, strict=True)
        text = "".join([word + " " if space else word for word, space in pieces])
        place = f"{source.place}, document {number}"
        yield Document(source.document_id(given_id, number), text, place, tokens)


def _from_bytes(data: bytes, document_id: str, place: str) -> Document | Unreadable:
    if b"\0" in data:  # UTF-16 or binary, either of which can pass for UTF-8
        return Unreadable(place, _NOT_UTF8)
    return _checked(Document(document_id, data.decode("utf-8", "surrogateescape"), place))


def _checked(document: Document) -> Document | Unreadable:
    for part, value in ("id", document.id), ("text", document.text):
        try:
            value.encode("utf-8")
        except UnicodeEncodeError as error:
            reason = f"at character {error.start} of its {part}, {_NOT_UTF8}"
            return Unreadable(document.place, reason)
    return document


Reader = Callable[[BinaryIO, Source], Items]
READERS: dict[str, Reader] = {
    "text": read_text,
    "lines": read_lines,
    "jsonl": read_json_lines,
    "csv": partial(read_table, delimiter=","),
    "tsv": partial(read_table, delimiter="\t"),
    "parquet": read_parquet,
    "spacy": read_docbin,
}
