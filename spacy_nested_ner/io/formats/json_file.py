"""Annotations as records, in JSON, JSON Lines or Parquet, told apart by their keys."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from ...data.document import Document
from ..format import Format
from ..json_values import (
    TEXT_KEYS,
    WORD_KEYS,
    Item,
    as_item,
    first_of,
    is_mention,
    keep_records,
    list_keys,
    looks_like_json,
    objects,
    pick,
    read_items,
    with_label_name,
    with_lower_keys,
    with_named_fields,
)
from ..options import Options
from ..report import Report
from ..source import Source
from ..tables import open_parquet, parquet_records
from ..tag_names import Names, find_names
from . import json_characters, json_tokens, label_studio

_MENTION_KEYS = {*json_characters.KEYS, *json_tokens.KEYS}


def read(source: Source, options: Options, report: Report) -> list[Document]:
    """There are no documents if the records hold no annotations."""
    metadata = None  # it may name integer tags
    if source.suffix == ".parquet":
        with open_parquet(source) as file:
            records = enumerate(parquet_records(file, source), 1)
            items = [
                as_item(record, place, f"{source.path.stem}:{n}") for n, (place, record) in records
            ]
            stored = (file.schema_arrow.metadata or {}).get(b"huggingface", b"")
        with suppress(ValueError, RecursionError):
            metadata = json.loads(stored)
    else:
        items = read_items(source)
    documents = _read_dialect(items, source, options, report, metadata)
    keep_records(documents, items, options)
    return documents


def _read_dialect(
    items: list[Item], source: Source, options: Options, report: Report, metadata: Any
) -> list[Document]:
    def name_by(name_of: Callable[[Any], str | None]) -> str:
        source.dialect = next(filter(None, (name_of(item.value) for item in items)), "")
        return source.dialect

    keys = list_keys(item.value for item in items[:100])
    source.advice = keys and (
        f"Its records have the keys {keys}. Name those of the text and the mentions with "
        "--text-field and --mentions-field"
    )
    if not (options.mentions_field or options.start_field):
        if name_by(label_studio.name_of):
            return label_studio.read(items, options, report)
        if name_by(_name_argilla):
            versions = [version for item in items for version in _responses(item, options)]
            return json_characters.read(versions, options, report)
    names_of = cache(partial(find_names, source, options, report, metadata))
    items = [_with_usual_keys(item, options, names_of) for item in items]
    if name_by(json_tokens.name_of) and not json_tokens.counts_characters(items):
        return json_tokens.read(items, options, report, names_of)
    if name_by(json_characters.name_of):
        return json_characters.read(items, options, report)
    return []


def _name_argilla(value: Any) -> str | None:
    return "Argilla" if first_of(value, ["fields"], dict) and "responses" in value else None


def _responses(item: Item, options: Options) -> Iterator[Item]:
    """Each user's answers to an Argilla record, in Prodigy's shape. Suggestions are no gold."""
    fields = first_of(item.value, ["fields"], dict) or {}
    name = options.text_field or (next(iter(fields)) if len(fields) == 1 else "text")
    if (text := first_of(fields, [name.removeprefix("fields.")], str)) is None:
        raise item.place.error(f"name its text with --text-field: {list_keys([fields])}.")
    responses = item.value.get("responses")
    if isinstance(responses, dict):  # by question in Argilla 2, and by user before it
        responses = [
            each | {"values": {question: each}}
            for question, answers in responses.items()
            for each in objects(answers, item.place, "a question's responses")
        ]
    by_user: dict[str, dict[str, Any]] = {}
    for response in objects(responses, item.place, "the responses"):
        user, status = (
            str(response.get("user_id")),
            response.get("status", item.value.get("status")),
        )
        record = by_user.setdefault(user, {"text": text, "_annotator_id": user, "spans": {}})
        record["answer"] = "accept" if status in (None, "submitted", "completed") else "ignore"
        for question, answer in (first_of(response, ["values"], dict) or {}).items():
            record["spans"][question] = first_of(answer, ["value"])
    return (item._replace(value=record) for record in by_user.values() or [{"text": text}])


def _with_usual_keys(item: Item, options: Options, names_of: Callable[..., Names]) -> Item:
    """A record with its fields where the readers look, whatever the file calls them."""
    if not isinstance(item.value, dict):
        return item
    record = dict(with_lower_keys(item.value))
    if options.text_field:
        text = pick(item.value, options.text_field)
        record = {key: record[key] for key in record if key not in TEXT_KEYS + WORD_KEYS}
        record["tokens" if isinstance(text, list) else "text"] = text
    if options.mentions_field:
        record = {key: record[key] for key in record if key not in _MENTION_KEYS}
        key = "ner" if options.mentions_field == "ner" else "entities"  # "ner" implies its ends
        record[key] = pick(item.value, options.mentions_field)
    for key in _MENTION_KEYS & record.keys():
        if isinstance(record[key], dict):
            record[key] = _as_list(record[key], options)
        mentions = record[key]
        if isinstance(mentions, list) and mentions and isinstance(mentions[0], dict | list):
            if options.start_field or options.end_field or options.label_field:
                mentions = [with_named_fields(mention, options) for mention in mentions]
            names = partial(names_of, options.mentions_field or key)
            record[key] = [with_label_name(mention, names, item.place) for mention in mentions]
    id = pick(item.value, options.id_field) if options.id_field else None
    return Item(item.place, record, item.id if id is None else str(id))


def _as_list(mentions: dict[str, Any], options: Options) -> Any:
    """Mentions that an object holds, or that object if it holds something else."""
    values = list(mentions.values())
    if all(isinstance(value, dict) for value in values):  # CLUENER: {label: {string: [range]}}
        listed = [
            {"span": extent, "label": label, "text": string}
            for label, strings in mentions.items()
            for string, extents in strings.items()
            for extent in (extents if isinstance(extents, list) else [None])
        ]
        return listed if all(map(is_mention, listed)) else mentions
    # Hugging Face stores a list of objects as an object of lists.
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        listed = [dict(zip(mentions, row, strict=True)) for row in zip(*values, strict=True)]
        sample = with_named_fields(listed[0] if listed else dict.fromkeys(mentions, 0), options)
        if is_mention(sample):
            return listed
    return mentions


FORMAT = Format("json", "JSON", matches=looks_like_json, read=read)
PARQUET = Format(
    "parquet", "Parquet", matches=lambda source: source.suffix == ".parquet", read=read
)
