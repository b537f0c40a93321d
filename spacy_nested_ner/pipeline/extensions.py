"""span._.nested_parent, nested_children, nested_depth and nested_score, and JSON with scores."""

from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup
from spacy.vocab import Vocab

from ..data.fragments import fragments_key, mention_keys, read_fragments
from ..data.nesting import depths_of, parents

# A stored extension, because those alone survive Doc.from_docs. It is keyed by offsets, so it holds
# {spans key: {label: score}} for all the mentions on the same tokens.
_STORE = "nested_scores_by_group"
_CACHE_ABOVE = 200


def register_extensions() -> None:
    Span.set_extension(_STORE, default=None, force=True)
    Span.set_extension("nested_score", getter=stored_score, force=True)
    Span.set_extension("nested_parent", getter=_parent, force=True)
    Span.set_extension("nested_children", getter=_children, force=True)
    Span.set_extension("nested_depth", getter=_depth, force=True)


def store_scores(doc: Doc, key: str, scored: Iterable[tuple[Span, float]]) -> None:
    """Replace the scores stored for the group `key`. Its fragments' come from their own group."""
    data: dict[Any, Any] = doc.user_data
    for place, groups in data.items():
        if isinstance(place, tuple) and place[:2] == ("._.", _STORE) and groups:
            data[place] = {name: own for name, own in groups.items() if name != key}
    named = [(span, span.label_, score) for span, score in scored]
    for spans, own in read_fragments(doc, key):
        if own is not None:
            named.append((spans[0], _name(spans), own))
    for span, name, score in named:
        groups = data[_place(span)] = data.get(_place(span)) or {}
        groups.setdefault(key, {})[name] = score


def fragments_score(spans: Sequence[Span], key: str) -> float | None:
    groups = spans[0].doc.user_data.get(_place(spans[0])) or {}
    return groups.get(key, {}).get(_name(spans))


def _name(spans: Sequence[Span]) -> str:
    """For a discontinuous mention, whose score is stored with its first fragment."""
    origin = spans[0].start_char
    others = (f"{span.start_char - origin} {span.end_char - origin}" for span in spans[1:])
    return "\t".join([spans[0].label_, *others])


def stored_score(span: Span, key: str | None = None) -> float | None:
    scores = _scores_by_group(span)
    return next(iter(scores.values()), None) if key is None else scores.get(key)


def _place(span: Span) -> Any:
    return "._.", _STORE, span.start_char, span.end_char


def _scores_by_group(span: Span) -> dict[str, float]:
    groups = span.doc.user_data.get(_place(span)) or {}
    return {key: scores[span.label_] for key, scores in groups.items() if span.label_ in scores}


class _Tree:
    def __init__(self, group: SpanGroup) -> None:
        self.group = group
        self.keys = [_key(span) for span in group]  # type: ignore[attr-defined]
        self.places = {key: place for place, key in enumerate(self.keys)}
        extents = [key[:2] for key in self.keys]
        self.parents = parents(extents)
        self.depths = depths_of(self.parents)
        self.children: dict[tuple[int, int], list[int]] = {}
        for place in sorted(range(len(extents)), key=extents.__getitem__):
            if (parent := self.parents[place]) is not None:
                self.children.setdefault(extents[parent], []).append(place)

    def still_has(self, group: SpanGroup, span: Span) -> bool:
        if group is not self.group or len(group) != len(self.keys) or _key(span) not in self.places:
            return False
        place = self.places[_key(span)]
        relatives = [place, self.parents[place], *self.children.get(self.keys[place][:2], ())]
        return all(k is None or _key(group[k]) == self.keys[k] for k in relatives)


# Without these, a walk over a long document would take quadratic time.
_large_trees: WeakKeyDictionary[Doc, dict[str, _Tree]] = WeakKeyDictionary()


def _locate(span: Span) -> tuple[_Tree, int] | None:
    """The tree of the group as it stands now, so that sorting and filtering are followed."""
    groups = span.doc.spans
    for key in dict.fromkeys([*_scores_by_group(span), *mention_keys(span.doc)]):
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


def _key(span: Span) -> tuple[int, int, int]:
    return span.start, span.end, span.label


def _parent(span: Span) -> Span | None:
    if (found := _locate(span)) is None:
        return None
    tree, place = found
    return None if (parent := tree.parents[place]) is None else tree.group[parent]


def _children(span: Span) -> list[Span]:
    if (found := _locate(span)) is None:
        return []
    tree, _ = found
    return [tree.group[place] for place in tree.children.get((span.start, span.end), ())]


def _depth(span: Span) -> int | None:
    return None if (found := _locate(span)) is None else found[0].depths[found[1]]


def doc_to_json(doc: Doc) -> dict[str, Any]:
    """`doc.to_json()`, with a "score" in each span that has one."""
    data = doc.to_json()
    for key in mention_keys(doc):
        scores = {key: [stored_score(span, key) for span in doc.spans[key]]}  # type: ignore[attr-defined]
        if broken := [spans for spans, _ in read_fragments(doc, key)]:
            scores[fragments_key(key)] = [fragments_score(s, key) for s in broken for _ in s]
        for name, own in scores.items():
            for entry, score in zip(data["spans"][name], own, strict=True):
                if score is not None:
                    entry["score"] = score
    return data


def doc_from_json(vocab: Vocab, data: dict[str, Any]) -> Doc:
    """The Doc that `doc_to_json` was given."""
    register_extensions()
    doc = Doc(vocab).from_json(data)
    for key, entries in data.get("spans", {}).items():
        if all("score" in entry for entry in entries):
            scores = [entry["score"] for entry in entries]
            doc.spans[key].attrs["scores"] = np.array(scores, dtype=np.float32)
    for key in mention_keys(doc):
        pairs = zip(doc.spans[key], data["spans"][key], strict=True)  # type: ignore[call-overload]
        store_scores(doc, key, [(span, each["score"]) for span, each in pairs if "score" in each])
    return doc
