"""JSON Lines for a sequence labelling project in doccano. `json_characters` reads them."""

import json
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from ...data.document import Document
from ..format import Format, Writer, tool_mentions
from ..offsets import UNIT_KEY, utf16_offsets

_COLOURS = ("#1f77b4", "#d62728", "#2e7d32", "#9467bd", "#b35900", "#8c564b", "#00796b", "#c2185b")


def encode(documents: Sequence[Document]) -> bytes:
    lines = (json.dumps(_record(each), ensure_ascii=False) + "\n" for each in documents)
    return "".join(lines).encode()


def _record(document: Document) -> dict[str, Any]:
    """doccano passes the other keys through to its export, which then says what it counts."""
    record: dict[str, Any] = {"id": document.id, "text": document.text, UNIT_KEY: "utf-16"}
    if document.annotated:
        at = utf16_offsets(document.text)
        record["label"] = [[at[m.start], at[m.end], m.label] for m in tool_mentions(document)]
    return record


def list_labels(labels: Sequence[str]) -> str:
    entries = [
        {"text": label, "background_color": colour, "text_color": "#ffffff"}
        for label, colour in zip(labels, cycle(_COLOURS))
    ]
    return json.dumps(entries, indent=2, ensure_ascii=False) + "\n"


_WRITER = Writer(encode, holds_fragments=False, label_config=(".labels.json", list_labels))
FORMAT = Format("doccano", "doccano", writer=_WRITER)
