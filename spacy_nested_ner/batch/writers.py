"""Output formats. Workers encode each batch as a part, and the parts are joined at the end."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from spacy.tokens import DocBin
from spacy.util import minibatch

from ..errors import NestedNERError
from .brat import encode_brat, join_brat
from .docbins import ID_KEY, MAX_WORDS, concatenate_docbins
from .extras import import_extra
from .mentions import Prediction, Row

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_ROW_GROUP = 16_384


@dataclass(frozen=True)
class Format:
    name: str
    encode: Callable[[Sequence[Prediction]], bytes]
    join: Callable[[Iterable[bytes], Path], None]
    max_words: int | None = None


def _encode_csv(predictions: Sequence[Prediction]) -> bytes:
    lines = io.StringIO()
    csv.writer(lines).writerows(map(_as_text, row) for each in predictions for row in each.rows)
    return lines.getvalue().encode("utf-8")


def _as_text(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _join_csv(parts: Iterable[bytes], target: Path) -> None:
    _join_bytes(chain([",".join(Row._fields).encode() + b"\r\n"], parts), target)


def _encode_json_lines(predictions: Sequence[Prediction]) -> bytes:
    rows = (row._asdict() for each in predictions for row in each.rows)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode("utf-8")


def _join_bytes(parts: Iterable[bytes], target: Path) -> None:
    with target.open("wb") as file:
        file.writelines(parts)


def _join_parquet(parts: Iterable[bytes], target: Path) -> None:
    import pyarrow as arrow
    import pyarrow.parquet

    types = ("string", "int64", "int64", "string", "string", "float64", "int64", "int64")
    schema = arrow.schema(zip(Row._fields, types, strict=True))
    lines = (line for part in parts for line in part.splitlines())
    with target.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for group in minibatch(lines, _ROW_GROUP):
            writer.write_table(arrow.Table.from_pylist(list(map(json.loads, group)), schema))


def _encode_docbin(predictions: Sequence[Prediction]) -> bytes:
    docbin = DocBin(store_user_data=True)
    for document, doc, _ in predictions:
        # A transformer's activations are large, and of no use in the output.
        doc.user_data.pop(("._.", "trf_data", None, None), None)  # type: ignore[call-overload]
        doc.user_data[ID_KEY] = document.id
        docbin.add(doc)
    return docbin.to_bytes()


FORMATS = {
    each.name: each
    for each in (
        Format("csv", _encode_csv, _join_csv),
        Format("jsonl", _encode_json_lines, _join_bytes),
        Format("parquet", _encode_json_lines, _join_parquet),
        Format("spacy", _encode_docbin, concatenate_docbins, MAX_WORDS),
        Format("brat", encode_brat, join_brat),
    )
}


def choose_format(output: Path, name: str | None) -> Format:
    """The format for `output`, once it is clear that the run's last step can write it."""
    chosen = FORMATS.get(name or output.suffix.lower().removeprefix("."))
    if chosen is None:
        raise NestedNERError(
            f"Cannot tell how to write {output}. End its name in one of "
            f"{', '.join('.' + known for known in FORMATS)}, or give one as --output-format."
        )
    if chosen.name == "parquet":
        import_extra("pyarrow.parquet", extra="parquet", needed_by="Parquet")
    if chosen.name == "brat":
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise NestedNERError(
                f"{output} exists and may hold corrections, so it is not replaced. "
                "Name a new folder."
            )
    elif output.exists() and not output.is_file():
        raise NestedNERError(f"{output} is a folder or a device. Name a file to write.")
    return chosen
