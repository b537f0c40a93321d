"""span._.nested_parent, nested_children, nested_depth and nested_score, and JSON with scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup
from spacy.vocab import Vocab

from ..data.nesting import depths, parents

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
    """Replace the scores that are stored for the group `key`."""
    data: dict[Any, Any] = doc.user_data
    for place, groups in data.items():
        if isinstance(place, tuple) and place[:2] == ("._.", _STORE) and groups:
            data[place] = {name: own for name, own in groups.items() if name != key}
    for span, score in scored:
        groups = data[_place(span)] = data.get(_place(span)) or {}
        groups.setdefault(key, {})[span.label_] = score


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
        self.parents, self.depths = parents(extents), depths(extents)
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


# Without the last large tree, a walk over a long document would take quadratic time.
_last_large_tree: list[_Tree] = []


def _locate(span: Span) -> tuple[_Tree, int] | None:
    """The tree of the group as it stands now, so that sorting and filtering are followed."""
    groups = span.doc.spans
    for key in dict.fromkeys([*_scores_by_group(span), *groups]):
        if key not in groups:
            continue
        group = groups[key]
        tree = next((old for old in _last_large_tree if old.still_has(group, span)), None)
        tree = tree or _Tree(group)
        if _key(span) in tree.places:
            if len(group) > _CACHE_ABOVE:
                _last_large_tree[:] = [tree]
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
