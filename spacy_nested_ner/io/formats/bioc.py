"""BioC, as XML or JSON. Passages and sentences have offsets into a text that is not stored."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from ...data.document import Document, Mention, Place
from ..format import Format
from ..json_values import first_of, has_key, objects, read_items, whole_number, with_lower_keys
from ..offsets import join_documents, to_code_points
from ..options import Options
from ..report import Report
from ..source import Source
from ..xml_tree import Element, looks_like_xml, parse_xml

_LABELS = ("type", "entity_type", "entitytype", "class", "label", "category")
_LISTS = ("passage", "sentence", "annotation", "location")


def matches(source: Source) -> bool:
    if looks_like_xml(source):
        return "<offset>" in source.text and bool(re.search(r"<passage[\s>]", source.text))
    return has_key(source, "passages") and has_key(source, "offset")


def read(source: Source, options: Options, report: Report) -> list[Document]:
    if looks_like_xml(source):
        elements = [each for each in parse_xml(source).walk() if each.name == "document"]
        records = [(source.at(each.line), _as_json(each, source)) for each in elements]
    else:
        records = [(p, each) for p, value, _ in read_items(source) for each in _documents(value)]
    source.advice = "If the label is not the infon 'type', name it with --label-field"
    pieces = []
    for number, (place, record) in enumerate(records, 1):
        id = first_of(record, ("id",), (str, int)) or f"{source.path.stem}:{number}"
        pieces.append(_pieces(str(id).strip(), record, place, options))
    # Each piece is measured apart, since offsets in bytes do not say where it starts in characters.
    to_code_points([piece for each in pieces for piece in each], options, report)
    return list(map(join_documents, pieces))


def _documents(value: Any) -> Iterator[dict[str, Any]]:
    """Those in a collection, or in whatever a web service has wrapped around them."""
    if isinstance(value, dict) and "passages" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _documents(each)


def _as_json(element: Element, source: Source) -> dict[str, Any]:
    value: dict[str, Any] = {name: element.text_of(name) for name in ("id", "offset", "text")}
    infons = element.children("infon")
    value["infons"] = {each.attributes.get("key", ""): each.text for each in infons}
    for name in _LISTS:
        value[f"{name}s"] = [_as_json(child, source) for child in element.children(name)]
    return value | element.attributes | {"place": source.at(element.line)}


def _pieces(name: str, record: dict[str, Any], place: Place, options: Options) -> list[Document]:
    """A document's passages or sentences, each with its mentions counted from its own start."""
    holders, with_text = [record], []
    for passage in objects(record.get("passages"), place, "a document's passages"):
        sentences = objects(passage.get("sentences"), place, "a passage's sentences")
        holders += [passage, *sentences]
        has_text = first_of(passage, ("text",), str)
        with_text += [passage] if has_text else [s for s in sentences if first_of(s, ["text"], str)]
    pieces = [Document(name, holder["text"], [], place) for holder in with_text]
    starts = [whole_number(holder.get("offset")) or 0 for holder in with_text]
    index_of = {id(holder): index for index, holder in enumerate(with_text)}
    pieces, starts = pieces or [Document(name, "", [], place)], starts or [0]
    for holder in holders:
        annotations = objects(holder.get("annotations"), place, "annotations")
        mentions = [_mention(annotation, place, options) for annotation in annotations]
        own = index_of.get(id(holder))
        # Against the specification, some files count from the start of the passage.
        early = sum(own is not None and m.start < starts[own] for m in mentions if not m.dropped)
        for mention in mentions:
            index = max(bisect_right(starts, mention.start) - 1, 0) if own is None else own
            shift = 0 if early * 2 > len(mentions) else starts[index]
            mention.fragments = tuple((a - shift, b - shift) for a, b in mention.fragments)
            pieces[index].mentions.append(mention)
    return pieces


def _mention(annotation: dict[str, Any], place: Place, options: Options) -> Mention:
    place = first_of(annotation, ("place",), Place) or place
    infons = with_lower_keys(annotation.get("infons"))
    label = first_of(infons, [options.label_field] if options.label_field else _LABELS, (str, int))
    fragments = []
    for location in objects(annotation.get("locations"), place, "an annotation's locations"):
        start, length = whole_number(location.get("offset")), whole_number(location.get("length"))
        if start is None or length is None:
            raise place.error("a location needs whole numbers for its offset and length.")
        fragments.append((start, start + length))
    mention = Mention(tuple(sorted(fragments)) or ((0, 0),), str(label or ""), place=place)
    if all(start == end for start, end in fragments):
        mention.dropped = "about the whole document, with no location"
    elif len(fragments) == 1:  # corpora spell the gaps between fragments in many ways
        mention.text = first_of(annotation, ("text",), str) or None
    return mention


FORMAT = Format("bioc", "BioC", matches=matches, read=read)
