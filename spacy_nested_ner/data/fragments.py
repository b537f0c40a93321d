"""How a Doc holds discontinuous mentions: in a span group beside that of the continuous ones.

Each fragment is a span with its mention's label. A mention's fragments follow each other, with
the kb_ids "1/2" and "2/2". All of spaCy's ways to store, copy and join Docs keep that much.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span, SpanGroup

from ..errors import NestedNERError
from .nesting import Extent

_SUFFIX = "_fragments"
_NUMBER = re.compile(r"\d+/(\d{1,6})")


class DiscontinuousSpan(NamedTuple):
    fragments: tuple[Extent, ...]  # in tokens
    label: str
    score: float | None


def fragments_key(key: str) -> str:
    return key + _SUFFIX


def mention_keys(doc: Doc) -> list[str]:
    """The Doc's span groups, less those that hold another's fragments."""
    return [key for key in doc.spans if not (key.endswith(_SUFFIX) and _is_ours(doc.spans[key]))]


def group_scores(spans: Any) -> Sequence[float | None]:
    given = spans.attrs.get("scores", ()) if isinstance(spans, SpanGroup) else ()
    # After a later component adds or removes spans, the scores no longer say whose they are.
    return list(map(float, given)) if len(given) == len(spans) else [None] * len(spans)


def read_fragments(doc: Doc, key: str) -> list[tuple[list[Span], float | None]]:
    """The fragments and the score of each discontinuous mention that belongs to doc.spans[key]."""
    group: Any = doc.spans.get(fragments_key(key))
    if not _is_ours(group):
        return []
    spans, scores, found, first = list(group), group_scores(group), [], 0
    while first < len(spans):
        size = int(match[1]) if (match := _NUMBER.fullmatch(spans[first].kb_id_)) else 0
        own = spans[first : first + size]
        expected = [(f"{number}/{size}", spans[first].label) for number in range(1, size + 1)]
        if not own or [(span.kb_id_, span.label) for span in own] != expected:
            raise NestedNERError(
                f"doc.spans[{fragments_key(key)!r}] was sorted or filtered, so "
                f"{spans[first].text!r} has lost its other fragments. Change mentions with "
                "get_mentions and set_mentions."
            )
        found.append((own, scores[first]))
        first += size
    return found


def write_fragments(doc: Doc, key: str, mentions: Sequence[DiscontinuousSpan]) -> None:
    """A Doc with no discontinuous mentions has no such group."""
    name = fragments_key(key)
    if not mentions:
        if _is_ours(doc.spans.get(name)):
            del doc.spans[name]
        return
    spans = [
        Span(doc, start, end, label, kb_id=f"{number}/{len(fragments)}")
        for fragments, label, _ in mentions
        for number, (start, end) in enumerate(fragments, 1)
    ]
    scores = [score for fragments, _, score in mentions for _ in fragments]
    attrs = {} if None in scores else {"scores": scores}
    doc.spans[name] = SpanGroup(doc, name=name, spans=spans, attrs=attrs)


def _is_ours(group: Any) -> bool:
    return bool(group and _NUMBER.fullmatch(group[0].kb_id_))
