"""Putting predicted mentions on a Doc."""

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from ..data.fragments import DiscontinuousSpan, write_fragments
from ..model.decoding import largest_non_crossing
from .extensions import store_scores

TokenSpan = tuple[int, int, str, float]  # start, end, label, score
Prediction = list[TokenSpan | DiscontinuousSpan]


def rule_mentions(doc: Doc, key: str | None) -> list[TokenSpan]:
    """The spans of an earlier component that the tree must hold, without edge whitespace."""
    if not key or key not in doc.spans:
        return []
    found = set()
    for span in doc.spans[key]:  # type: ignore[attr-defined]
        if words := [token.i for token in span if not token.is_space]:
            found.add((words[0], words[-1] + 1, span.label_, 1.0))
    rules = sorted(found)
    return [rules[k] for k in largest_non_crossing([rule[:2] for rule in rules])]


def write_mentions(doc: Doc, key: str, prediction: Prediction) -> None:
    mentions = sorted(_whole(prediction), key=lambda m: (m[0], -m[1], -m[3], m[2]))
    spans = [Span(doc, start, end, label) for start, end, label, _ in mentions]
    scores = np.array([score for *_, score in mentions], dtype=np.float32)
    doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs={"scores": scores})
    write_fragments(
        doc, key, sorted(each for each in prediction if isinstance(each, DiscontinuousSpan))
    )
    store_scores(doc, key, zip(spans, scores.tolist(), strict=True))


def _whole(prediction: Prediction) -> list[TokenSpan]:
    return [each for each in prediction if not isinstance(each, DiscontinuousSpan)]


def write_ents(doc: Doc, prediction: Prediction, level: str) -> None:
    """Add the outermost or innermost mentions that fit beside the entities already there."""
    sign = -1 if level == "outermost" else 1
    # 0 is free; spaCy marks a blocked token as the start of an entity with no label.
    taken = bytearray(token.ent_iob_ in ("B", "I") for token in doc)
    ents, mentions = [], _whole(prediction)
    for start, end, label, _ in sorted(mentions, key=lambda m: (sign * (m[1] - m[0]), -m[3])):
        if label and not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            ents.append(Span(doc, start, end, label))
    doc.set_ents(ents, default="unmodified")
