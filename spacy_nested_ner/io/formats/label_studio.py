"""Label Studio's JSON and JSON-MIN exports, whose field names are the user's own, and its tasks."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

from ...data.document import Document, Mention, Place
from ..format import Format, Setup, Writer, tool_mentions
from ..json_values import Item, first_of, objects, read_mentions
from ..offsets import to_code_points
from ..options import Options
from ..report import Report

_OTHER_REGIONS = ("hypertextlabels", "paragraphlabels", "timeserieslabels")
_ANNOTATIONS = ("annotations", "completions")
_PREDICTIONS = "predictions"
_OUR_ID = "source_id"  # in a task's data, because Label Studio numbers the tasks itself
_BOOKKEEPING = ("annotator", "created_at", "updated_at", _OUR_ID)
_LINK = re.compile(r"(https?|s3|gs|azure-blob)://\S+|/data/\S+")


class Version(NamedTuple):
    """One annotator's work on one task, before it is known which field is the text."""

    data: dict[str, Any]
    document: Document
    target: Any = None  # the name of the text in the labelling interface


def name_of(value: Any) -> str | None:
    task = _task(value)
    if (
        first_of(task, ("data",), dict)
        and first_of(task, (*_ANNOTATIONS, _PREDICTIONS), list) is not None
    ):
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
        versions += _full(item, options) if is_full else [_min(item)]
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


def _full(item: Item, options: Options) -> Iterator[Version]:
    task = _task(item.value)
    id = str(task["data"].get(_OUR_ID, task.get("id", item.id)))
    is_predicted = options.annotator == _PREDICTIONS
    found = first_of(task, [_PREDICTIONS] if is_predicted else _ANNOTATIONS)
    annotations = objects(found, item.place, "a task's annotations")[: 1 if is_predicted else None]
    if not annotations:
        reason = "not annotated"
        if task.get(_PREDICTIONS):
            reason += f" (--annotator {_PREDICTIONS} reads a model's predictions)"
        yield Version(task["data"], Document(id, "", [], item.place, skipped=reason))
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
        if is_predicted:
            document.annotator = _PREDICTIONS
        accepted = _review(annotation)
        document.review_status = 2 if annotation.get("ground_truth") else int(bool(accepted))
        if accepted is False and not document.review_status:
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
    document = Document(str(item.value.get(_OUR_ID, item.id)), "", mentions, item.place)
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


def encode(documents: Sequence[Document]) -> bytes:
    return ",\n".join(json.dumps(_as_task(each), ensure_ascii=False) for each in documents).encode()


def _as_task(document: Document) -> dict[str, Any]:
    results = []
    for number, mention in enumerate(tool_mentions(document), 1):
        value = {
            "start": mention.start,
            "end": mention.end,
            "text": mention.surface_text(document.text),
        }
        result: dict[str, Any] = {"id": f"m{number}", "from_name": "label", "to_name": "text"}
        result |= {"type": "labels", "value": value | {"labels": [mention.label]}}
        if document.is_predicted and mention.score is not None:
            result["score"] = round(mention.score, 4)
        results.append(result)
    task = {"data": {"text": document.text, _OUR_ID: document.id}}
    if not document.is_predicted:
        return task | {"annotations": [{"result": results}] * document.annotated}
    prediction: dict[str, Any] = {"model_version": "spacy-nested-ner", "result": results}
    if scores := [result["score"] for result in results if "score" in result]:
        prediction["score"] = round(fmean(scores), 4)
    return task | {_PREDICTIONS: [prediction]}


def join(parts: Iterable[bytes], target: Path, setup: Setup) -> None:
    with target.open("wb") as file:
        file.write(b"[\n")
        for number, part in enumerate(filter(None, parts)):
            file.write(b",\n" * bool(number) + part)
        file.write(b"\n]\n")


def draw_interface(labels: Sequence[str]) -> str:
    lines = "".join(f"    <Label value={quoteattr(label)}/>\n" for label in labels)
    return (
        f'<View>\n  <Labels name="label" toName="text">\n{lines}  </Labels>\n'
        '  <Text name="text" value="$text"/>\n</View>\n'
    )


_WRITER = Writer(encode, join, holds_fragments=False, label_config=(".labels.xml", draw_interface))
FORMAT = Format("labelstudio", "Label Studio", writer=_WRITER)
