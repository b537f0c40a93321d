"""Tasks for Prodigy's `spans.manual`. `json_characters` reads them."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from ...data.document import Document
from ..format import Format, Writer, tool_mentions


def encode(documents: Sequence[Document]) -> bytes:
    return "".join(
        json.dumps(_task(each), ensure_ascii=False) + "\n" for each in documents
    ).encode()


def _task(document: Document) -> dict[str, Any]:
    """It has its tokens, because Prodigy refuses a span that misses the edges of its own."""
    text, starts = document.text, [token.idx for token in document.doc]
    tokens = [
        {
            "text": text[token.idx : token.idx + len(token)],
            "start": token.idx,
            "end": token.idx + len(token),
            "id": token.i,
            "ws": bool(token.whitespace_),
        }
        for token in document.doc
    ]
    task: dict[str, Any] = {"text": text, "meta": {"id": document.id}, "tokens": tokens}
    if document.annotated:
        task["spans"] = [
            {
                "text": mention.surface_text(text),
                "start": mention.start,
                "end": mention.end,
                "token_start": bisect_left(starts, mention.start),
                "token_end": bisect_left(starts, mention.end) - 1,
                "label": mention.label,
            }
            for mention in tool_mentions(document)
        ]
        if not document.is_predicted:
            task["answer"] = "accept"
    return task


def list_labels(labels: Sequence[str]) -> str:
    return "".join(f"{label}\n" for label in labels)


_WRITER = Writer(encode, holds_fragments=False, label_config=(".labels.txt", list_labels))
FORMAT = Format("prodigy", "Prodigy", writer=_WRITER)
