"""Predictions as a folder of brat standoff: https://brat.nlplab.org/standoff.html"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .mentions import Prediction, Row

_NAME_BYTES = 200
_CONFIG = """[entities]
{labels}

[relations]
<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>

[events]

[attributes]
"""


def encode_brat(predictions: Sequence[Prediction]) -> bytes:
    documents = [
        {
            "id": document.id,
            "text": document.text,
            "labels": sorted({_label(row) for row in rows}),
            "ann": "".join(_annotation(number, row) for number, row in enumerate(rows, 1)),
        }
        for document, _, rows in predictions
    ]
    return json.dumps(documents).encode("ascii")


def join_brat(parts: Iterable[bytes], target: Path) -> None:
    target.mkdir()
    labels: set[str] = set()
    documents = (document for part in parts for document in json.loads(part))
    for number, document in enumerate(documents, 1):
        name = _file_name(document["id"])
        if (target / f"{name}.ann").exists():
            name += f"~{number}"
        (target / f"{name}.txt").write_bytes(document["text"].encode("utf-8"))
        (target / f"{name}.ann").write_bytes(document["ann"].encode("utf-8"))
        labels.update(document["labels"])
    config = _CONFIG.format(labels="\n".join(sorted(labels)))
    (target / "annotation.conf").write_bytes(config.encode("utf-8"))


def _label(row: Row) -> str:
    return row.label or "Entity"


def _annotation(number: int, row: Row) -> str:
    surface = re.sub(r"[\r\n]", " ", row.text)  # an annotation is one line
    return f"T{number}\t{_label(row)} {row.start} {row.end}\t{surface}\n"


def _file_name(document_id: str) -> str:
    """An id is any text. It must not lead out of the folder, hide the file or be too long."""
    name = re.sub(r"^\.|[^\w.-]", "_", document_id.removesuffix(".txt"))
    return name.encode("utf-8")[:_NAME_BYTES].decode("utf-8", "ignore") or "_"
