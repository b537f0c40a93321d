"""JSON that counts characters: Prodigy, doccano, spaCy v2 style and Doc.to_json."""

from collections import defaultdict
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from ...data.document import Document, Mention
from ..json_values import Item, first_of, is_mention, read_mentions
from ..offsets import to_code_points
from ..options import Options
from ..report import Report

_TEXTS = ("text", "data", "content", "sentence")
_MENTIONS = ("spans", "entities", "label", "labels", "annotations", "entity_mentions", "ents")
_PRODIGY = ("answer", "_input_hash", "_view_id")
_BINARY_VIEWS = ("ner", "spans")


def name_of(value: Any) -> str | None:
    fields = _fields(value)
    if first_of(fields, _TEXTS, str) is None:
        return None
    if first_of(value, _PRODIGY) is not None:
        return "Prodigy"
    if not (layers := _layers(fields)):
        return None
    if isinstance(value, list):
        return "spaCy v2 style"
    return "JSON by character" if "spans" in fields or "ents" in layers else "doccano"


def read(items: list[Item], options: Options, report: Report) -> list[Document]:
    documents = [document for item in items for document in _documents(item, report)]
    is_doccano = any(name_of(item.value) == "doccano" for item in items)
    return to_code_points(documents, options, report, graphemes=is_doccano)


def _fields(value: Any) -> Any:
    """[text, {"entities": ...}] as an object like the others."""
    if isinstance(value, list) and len(value) >= 2:
        annotations = value[1] if isinstance(value[1], dict) else {"entities": value[1]}
        return {**annotations, "text": value[0]}
    return value


def _layers(fields: dict[str, Any]) -> dict[str, list[Any]]:
    groups = first_of(fields, ("spans",), dict) or {}
    keys = sorted(groups, key=lambda key: key != "sc")
    candidates = {key: groups[key] for key in keys} | {key: fields.get(key) for key in _MENTIONS}
    return {
        key: values
        for key, values in candidates.items()
        # A list of strings or numbers is the categories of the whole text.
        if isinstance(values, list)
        and (not values or any(map(is_mention, values)) or key in ("spans", "entities"))
    }


def _documents(item: Item, report: Report) -> list[Document]:
    fields = _fields(item.value)
    text = first_of(fields, _TEXTS, str)
    if text is None:
        raise item.place.error("this record lacks the text that the others have.")
    layers = _layers(fields)
    annotator = first_of(fields, ("_annotator_id", "_session_id"), (str, int))
    if annotator is None and first_of(fields, ("id", "_input_hash")) is not None:
        # doccano writes a file for each annotator.
        annotator = "" if "_input_hash" in fields else PurePosixPath(item.place.file).stem
    by_user: dict[Any, list[Mention]] = defaultdict(list)
    for layer, values in layers.items():
        for value in values:
            user = first_of(value, ("user",), (str, int))
            for mention in read_mentions(value, item.place, layer):
                mention.text = mention.text or _from_tokens(value, fields.get("tokens"))
                if first_of(value, ("answer",)) in ("reject", "ignore"):
                    mention.dropped = "the span was rejected"
                by_user[annotator if user is None else user].append(mention)
    answer = str(fields.get("answer") or "accept").lower()
    if answer == "accept" and fields.get("_view_id") in _BINARY_VIEWS:
        report.notes[
            "yes-or-no answers, whose unmarked entities training will take for non-entities"
        ].append(item.place)
    documents = []
    for user, mentions in (by_user or {annotator: []}).items():
        document = Document(item.id, text, mentions, item.place, layers=list(layers))
        document.annotator = None if user is None else str(user)
        if answer != "accept":
            document.rejected = f"answer is {answer[:20]}"
        elif not layers and "answer" not in fields:
            document.skipped = "not annotated"
        documents.append(document)
    return documents


def _from_tokens(span: Any, tokens: Any) -> str | None:
    """Prodigy often stores no string with a span, but its tokens spell one."""
    try:
        covered = tokens[span["token_start"] : span["token_end"] + 1]
        if (covered[0]["start"], covered[-1]["end"]) != (span["start"], span["end"]):
            return None
        words = [a["text"] + " " * (b["start"] > a["end"]) for a, b in pairwise(covered)]
        return "".join([*words, covered[-1]["text"]])
    except (TypeError, LookupError):
        return None
