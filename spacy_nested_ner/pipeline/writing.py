"""Putting predicted mentions on a Doc."""

from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from ..model.cky import largest_non_crossing
from .extensions import store_scores


class Mention(NamedTuple):
    start: int  # tokens
    end: int
    label: str
    score: float


def rule_mentions(doc: Doc, key: str | None) -> list[Mention]:
    """The spans of an earlier component that the tree must hold, without edge whitespace."""
    if not key or key not in doc.spans:
        return []
    found = set()
    for span in doc.spans[key]:  # type: ignore[attr-defined]
        if words := [token.i for token in span if not token.is_space]:
            found.add(Mention(words[0], words[-1] + 1, span.label_, 1.0))
    rules = sorted(found)
    return [rules[k] for k in largest_non_crossing([(rule.start, rule.end) for rule in rules])]


def write_mentions(doc: Doc, key: str, mentions: list[Mention]) -> None:
    mentions = sorted(mentions, key=lambda m: (m.start, -m.end, -m.score, m.label))
    spans = [Span(doc, mention.start, mention.end, mention.label) for mention in mentions]
    scores = np.array([mention.score for mention in mentions], dtype=np.float32)
    doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs={"scores": scores})
    store_scores(doc, key, zip(spans, scores.tolist(), strict=True))


def write_ents(doc: Doc, mentions: list[Mention], level: str) -> None:
    """Add the outermost or innermost mentions that fit beside the entities already there."""
    sign = -1 if level == "outermost" else 1
    # 0 is free; spaCy marks a blocked token as the start of an entity with no label.
    taken = bytearray(token.ent_iob_ in ("B", "I") for token in doc)
    ents = []
    for start, end, label, _ in sorted(
        mentions, key=lambda m: (sign * (m.end - m.start), -m.score)
    ):
        if label and not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            ents.append(Span(doc, start, end, label))
    doc.set_ents(ents, default="unmodified")
