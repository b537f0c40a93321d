"""All of a Doc's mentions, the discontinuous ones too."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from spacy.tokens import Doc

from ..data.docs import mentions_under, spans_under, write_group
from ..data.document import ENTS_KEY, SPANS_KEY, Mention, tidy_fragments
from ..data.fragments import read_fragments
from ..data.nesting import Extent
from ..errors import NestedNERError
from .extensions import fragments_score, store_scores, stored_score


def get_mentions(doc: Doc, spans_key: str = SPANS_KEY) -> list[Mention]:
    """The gold or predicted mentions, by their start and with outer ones first."""
    mentions = mentions_under(spans_key, doc, doc.text)
    # Unlike a group's own scores, the stored ones follow sorting, filtering and Doc.from_docs.
    stored = [stored_score(span, spans_key) for span in spans_under(spans_key, doc) or ()]
    stored += [fragments_score(spans, spans_key) for spans, _ in read_fragments(doc, spans_key)]
    for mention, score in zip(mentions, stored, strict=False):
        mention.score = mention.score if score is None else score
    return sorted(mentions, key=lambda mention: (mention.start, -mention.end))


def set_mentions(
    doc: Doc,
    mentions: Iterable[Mention | tuple[Sequence[Extent], str]],
    spans_key: str = SPANS_KEY,
) -> None:
    """Replace a Doc's mentions. Each is a Mention, or its fragments and its label."""
    if spans_key == ENTS_KEY:
        raise NestedNERError("doc.ents cannot hold mentions that nest. Name a key of doc.spans.")
    text = doc.text
    edges = {edge for token in doc for edge in (token.idx, token.idx + len(token))}
    checked = []
    for given in mentions:
        try:
            mention = given if isinstance(given, Mention) else Mention(tuple(given[0]), given[1])
            is_inside = all(0 <= start < end <= len(text) for start, end in mention.fragments)
        except (TypeError, ValueError, LookupError):
            raise NestedNERError(
                f'{given!r} is not a mention. Write it as ([(0, 6), (16, 22)], "LABEL").'
            ) from None
        fragments = tidy_fragments(text, mention.fragments) if is_inside else ()
        if not fragments or not all(map(edges.issuperset, fragments)):
            raise NestedNERError(
                f"The mention {list(mention.fragments)} is {mention.surface_text(text)[:80]!r}, "
                "which does not start and end on the edges of the Doc's tokens. Give offsets in "
                "characters, with the end excluded, or split the token with doc.retokenize()."
            )
        checked.append(replace(mention, fragments=fragments))
    write_group(doc, spans_key, checked)
    whole = (mention.score for mention in checked if mention.is_continuous)
    pairs = zip(doc.spans[spans_key], whole, strict=True)  # type: ignore[call-overload]
    store_scores(doc, spans_key, [(span, score) for span, score in pairs if score is not None])
