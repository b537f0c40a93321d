"""A Doc's mentions for users: as a list, as plain JSON, and through `span._.nested_*`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup
from spacy.vocab import Vocab

from ..data.document import ENTS_KEY, SPANS_KEY, Mention, nest, tidy_fragments
from ..data.nesting import Extent, depths_of, parents
from ..data.spans import (
    SCORES,
    exact_extent,
    fragments_key,
    mention_keys,
    mentions_under,
    own_id,
    read_spans,
    store_score,
    stored_scores,
    write_mentions,
)
from ..errors import NestedNERError

_CACHE_ABOVE = 200


def get_mentions(doc: Doc, spans_key: str = SPANS_KEY) -> list[Mention]:
    """The gold or predicted mentions, by their start and with outer ones first."""
    mentions = mentions_under(spans_key, doc, doc.text)
    return sorted(mentions, key=lambda mention: (mention.start, -mention.end))


def set_mentions(
    doc: Doc,
    mentions: Iterable[Mention | tuple[Sequence[Extent], str]],
    spans_key: str = SPANS_KEY,
) -> None:
    """Replace a Doc's mentions. Each is a Mention, or its fragments and its label."""
    if spans_key == ENTS_KEY:
        raise NestedNERError("doc.ents cannot hold mentions that nest. Name a key of doc.spans.")
    text, checked = doc.text, []
    for given in mentions:
        try:
            mention = given if isinstance(given, Mention) else Mention(tuple(given[0]), given[1])
            is_inside = all(0 <= start < end <= len(text) for start, end in mention.fragments)
        except (TypeError, ValueError, LookupError):
            raise NestedNERError(
                f'{given!r} is not a mention. Write it as ([(0, 6), (16, 22)], "LABEL").'
            ) from None
        if not is_inside or not (fragments := tidy_fragments(text, mention.fragments)):
            raise NestedNERError(
                f"The mention {list(mention.fragments)} is blank, or lies outside the Doc's "
                f"{len(text):,} characters. Give offsets in characters, with the end excluded."
            )
        checked.append(replace(mention, fragments=fragments))
    write_mentions(doc, spans_key, checked)


def mentions_to_json(doc: Doc, spans_key: str = SPANS_KEY) -> list[dict[str, Any]]:
    """`get_mentions` as plain JSON. "parent" and "children" are places in the list."""
    mentions = get_mentions(doc, spans_key)
    parent_of, depths = nest(mentions)
    entries: list[dict[str, Any]] = [
        {
            "start": mention.start,
            "end": mention.end,
            "fragments": list(map(list, mention.fragments)),
            "label": mention.label,
            "text": mention.text,
            "score": mention.score,
            "depth": depth,
            "parent": parent,
            "children": [],
        }
        for mention, parent, depth in zip(mentions, parent_of, depths, strict=True)
    ]
    for child, parent in enumerate(parent_of):
        if parent is not None:
            entries[parent]["children"].append(child)
    return entries


def doc_to_json(doc: Doc) -> dict[str, Any]:
    """`doc.to_json()`, with a "score" and an "id" in each span that has one."""
    data = doc.to_json()
    for key in mention_keys(doc):
        entries = iter([*data["spans"][key], *data["spans"].get(fragments_key(key), ())])
        for spans, _ in read_spans(doc, key):
            score = stored_scores(spans).get(key)
            for span, entry in zip(spans, entries, strict=False):
                entry |= {"id": span.id_} if span.id else {}
                entry |= {} if score is None else {"score": score}
    return data


def doc_from_json(vocab: Vocab, data: dict[str, Any]) -> Doc:
    """The Doc that `doc_to_json` was given."""
    register_extensions()
    doc = Doc(vocab).from_json(data)
    for key, entries in data.get("spans", {}).items():
        spans = list(doc.spans[key])  # type: ignore[call-overload]
        for span, entry in zip(spans, entries, strict=True):
            span.id = vocab.strings.add(entry.get("id", ""))
        doc.spans[key] = spans
        if all("score" in entry for entry in entries):
            scores = [entry["score"] for entry in entries]
            doc.spans[key].attrs["scores"] = np.array(scores, dtype=np.float32)
    for key in mention_keys(doc):
        entries = iter([*data["spans"][key], *data["spans"].get(fragments_key(key), ())])
        for spans, _ in read_spans(doc, key):
            first, *_ = islice(entries, len(spans))
            store_score(spans, key, first.get("score"))
    return doc


def register_extensions() -> None:
    Span.set_extension(SCORES, default=None, force=True)
    Span.set_extension("nested_score", getter=_score, force=True)
    Span.set_extension("nested_parent", getter=_parent, force=True)
    Span.set_extension("nested_children", getter=_children, force=True)
    Span.set_extension("nested_depth", getter=_depth, force=True)


def _score(span: Span) -> float | None:
    return next(iter(stored_scores([span]).values()), None)


def _parent(span: Span) -> Span | None:
    if (found := _locate(span)) is None:
        return None
    tree, place = found
    return None if (parent := tree.parents[place]) is None else tree.group[parent]


def _children(span: Span) -> list[Span]:
    if (found := _locate(span)) is None:
        return []
    tree, _ = found
    return [tree.group[place] for place in tree.children.get(exact_extent(span), ())]


def _depth(span: Span) -> int | None:
    return None if (found := _locate(span)) is None else found[0].depths[found[1]]


class _Tree:
    def __init__(self, group: SpanGroup) -> None:
        self.group = group
        self.keys = [_key(span) for span in group]  # type: ignore[attr-defined]
        self.places = {key: place for place, key in enumerate(self.keys)}
        extents = [key[0] for key in self.keys]
        self.parents = parents(extents)
        self.depths = depths_of(self.parents)
        self.children: dict[Extent, list[int]] = {}
        for place in sorted(range(len(extents)), key=extents.__getitem__):
            if (parent := self.parents[place]) is not None:
                self.children.setdefault(extents[parent], []).append(place)

    def still_has(self, group: SpanGroup, span: Span) -> bool:
        if group is not self.group or len(group) != len(self.keys) or _key(span) not in self.places:
            return False
        place = self.places[_key(span)]
        relatives = [place, self.parents[place], *self.children.get(self.keys[place][0], ())]
        return all(k is None or _key(group[k]) == self.keys[k] for k in relatives)


# Without these, a walk over a long document would take quadratic time.
_large_trees: WeakKeyDictionary[Doc, dict[str, _Tree]] = WeakKeyDictionary()


def _locate(span: Span) -> tuple[_Tree, int] | None:
    """The tree of the group as it stands now, so that sorting and filtering are followed."""
    groups = span.doc.spans
    for key in dict.fromkeys([*stored_scores([span]), *mention_keys(span.doc)]):
        if key not in groups:
            continue
        group = groups[key]
        tree = _large_trees.get(span.doc, {}).get(key)
        if tree is None or not tree.still_has(group, span):
            tree = _Tree(group)
        if _key(span) in tree.places:
            if len(group) > _CACHE_ABOVE:
                _large_trees.setdefault(span.doc, {})[key] = tree
            return tree, tree.places[_key(span)]
    return None


def _key(span: Span) -> tuple[Extent, int, str]:
    return exact_extent(span), span.label, own_id(span)
