"""Label Studio's JSON and JSON-MIN exports, whose field names are the user's own."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...data.document import Document, Mention, Place
from ..json_values import Item, first_of, objects, read_mentions
from ..offsets import to_code_points
from ..options import Options
from ..report import Report

_OTHER_REGIONS = ("hypertextlabels", "paragraphlabels", "timeserieslabels")
_ANNOTATIONS = ("annotations", "completions")
_BOOKKEEPING = ("annotator", "created_at", "updated_at")
_LINK = re.compile(r"(https?|s3|gs|azure-blob)://\S+|/data/\S+")


class Version(NamedTuple):
    """One annotator's work on one task, before it is known which field is the text."""

    data: dict[str, Any]
    document: Document
    target: Any = None  # the name of the text in the labelling interface


def name_of(value: Any) -> str | None:
    task = _task(value)
    if first_of(task, ("data",), dict) and first_of(task, _ANNOTATIONS, list) is not None:
        return "Label Studio"
    if isinstance(value, dict) and ("annotation_id" in value or _min_layers(value)):
        return "Label Studio MIN"
    return None


def read(items: list[Item], options: Options, report: Report) -> list[Document]:
    versions: list[Version] = []
    for item in items:
        if not isinstance(item.value, dict):
            raise item.place.error("this record is not a Label Studio task like the others.")
        is_full = first_of(_task(item.value), ("data",), dict) is not None
        versions += _full(item) if is_full else [_min(item)]
    votes = Counter(_text_field(version) for version in versions if version.document.mentions)
    usual = [options.text_field or "", *(field for field, _ in votes.most_common())]
    for version in versions:
        field = next((field for field in usual if field and field in version.data), None)
        text = version.data.get(field or _text_field(version))
        if not isinstance(text, str) or (_LINK.fullmatch(text) and version.document.mentions):
            raise version.document.place.error(
                "the task holds no text, or only a link to it (valueType=url). "
                "Put each text into its task's data."
            )
        version.document.text = text
    return to_code_points([version.document for version in versions], options, report)


def _task(value: Any) -> Any:
    """Cloud storage gets one annotation a file, with the task inside it."""
    if first_of(value, ("task",), dict) and "result" in value:
        return {**value["task"], "annotations": [value]}
    return value


def _full(item: Item) -> Iterator[Version]:
    task = _task(item.value)
    id = str(task.get("id", item.id))
    annotations = objects(first_of(task, _ANNOTATIONS), item.place, "a task's annotations")
    if not annotations:
        yield Version(task["data"], Document(id, "", [], item.place, skipped="not annotated"))
    for number, annotation in enumerate(annotations, 1):
        results = objects(annotation.get("result"), item.place, "an annotation's result")
        spans = [result for result in results if _is_span(result.get("value"))]
        mentions = [
            mention
            for span in spans
            for mention in _mentions(span["value"], item.place, str(span.get("from_name", "")))
        ]
        document = Document(id, "", mentions, item.place)
        document.annotator = _user(annotation.get("completed_by")) or f"#{number}"
        accepted = _review(annotation)
        document.standing = 2 if annotation.get("ground_truth") else int(bool(accepted))
        if accepted is False and not document.standing:
            document.rejected = "rejected in review"
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            document.rejected = "cancelled"
        yield Version(task["data"], document, spans[0].get("to_name") if spans else None)


def _min(item: Item) -> Version:
    mentions = [
        mention
        for layer, spans in _min_layers(item.value).items()
        for span in spans
        for mention in _mentions(span, item.place, layer)
    ]
    document = Document(item.id, "", mentions, item.place)
    document.annotator = _user(item.value.get("annotator"))
    if not mentions and item.value.get("annotation_id") in (None, ""):
        document.skipped = "not annotated"
    return Version({k: v for k, v in item.value.items() if k not in _BOOKKEEPING}, document)


def _min_layers(task: dict[str, Any]) -> dict[str, list[Any]]:
    lists = {name: values for name, values in task.items() if isinstance(values, list)}
    spans = {name: list(filter(_is_span, values)) for name, values in lists.items()}
    return {name: values for name, values in spans.items() if values}


def _is_span(value: Any) -> bool:
    kinds = ("labels", "taxonomy", *_OTHER_REGIONS)
    return first_of(value, kinds, list) is not None and "start" in value


def _mentions(value: dict[str, Any], place: Place, layer: str) -> list[Mention]:
    if "startOffset" in value or first_of(value, _OTHER_REGIONS) is not None:
        return [
            Mention(((0, 0),), "", place=place, layer=layer, dropped="not a span of plain text")
        ]
    if "labels" not in value:
        paths = [path for path in value["taxonomy"] if isinstance(path, list) and path]
        value = {**value, "labels": [path[-1] for path in paths]}
    return read_mentions(value, place, layer)


def _text_field(version: Version) -> str:
    """The field that fits the mentions best, since the export does not name it."""

    def fit(field: str) -> tuple[int, ...]:
        text = version.data[field]
        mentions = version.document.mentions[:100]
        return (
            sum(text[mention.start : mention.end] == mention.text for mention in mentions),
            sum(mention.text in text for mention in mentions if mention.text),
            field == version.target,
            field == "text",
            len(text),
        )

    fields = [field for field, value in version.data.items() if isinstance(value, str)]
    return max(fields, key=fit, default="")


def _review(annotation: dict[str, Any]) -> bool | None:
    """Whether a reviewer accepted the annotation as it now stands. None if nobody has said."""
    action = annotation.get("last_action")
    if action in ("accepted", "fixed_and_accepted", "rejected"):
        return action != "rejected"
    reviews = [r for r in first_of(annotation, ("reviews",), list) or () if isinstance(r, dict)]
    if not reviews or action in ("updated", "deleted_review"):
        return None
    return bool(max(reviews[::-1], key=lambda each: str(each.get("created_at"))).get("accepted"))


def _user(value: Any) -> str:
    user = first_of(value, ("email", "id")) if isinstance(value, dict) else value
    return "" if user is None else str(user)
