"""Doc.to_json and Doc.from_json, with the scores that they would lose."""

from typing import Any

import numpy as np
from spacy.tokens import Doc
from spacy.vocab import Vocab

from .extensions import register_extensions, store_scores, stored_score


def doc_to_json(doc: Doc) -> dict[str, Any]:
    """`doc.to_json()`, with a "score" in each span that has one."""
    data = doc.to_json()
    for key, group in doc.spans.items():
        for span, entry in zip(group, data["spans"][key], strict=True):
            if (score := stored_score(span, key)) is not None:
                entry["score"] = score
    return data


def doc_from_json(vocab: Vocab, data: dict[str, Any]) -> Doc:
    """The Doc that `doc_to_json` was given."""
    register_extensions()
    doc = Doc(vocab).from_json(data)
    for key, entries in data.get("spans", {}).items():
        pairs = zip(doc.spans[key], entries, strict=True)
        scored = [(span, entry["score"]) for span, entry in pairs if "score" in entry]
        store_scores(doc, key, scored)
        if len(scored) == len(entries):
            doc.spans[key].attrs["scores"] = np.array([s for _, s in scored], dtype=np.float32)
    return doc
