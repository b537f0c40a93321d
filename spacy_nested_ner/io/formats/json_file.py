"""JSON and JSON Lines: annotations, told apart by their records, or a table of texts."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from ...data.document import NOWHERE, Document, InputError
from ..format import Format, Stream, Writer
from ..json_values import (
    TEXT_KEYS,
    WORD_KEYS,
    Item,
    is_mention,
    keep_records,
    list_keys,
    looks_like_json,
    pick,
    read_items,
    with_lower_keys,
    with_named_fields,
)
from ..options import Options, TextOptions
from ..report import Report
from ..source import Source
from ..tables import MENTION_COLUMNS, Columns, mention_rows
from ..tag_names import find_names
from . import json_characters, json_tokens, label_studio

_MENTION_KEYS = {*json_characters.KEYS, *json_tokens.KEYS}


def read(source: Source, options: Options, report: Report) -> list[Document]:
    return read_records(read_items(source), source, options, report)


def read_records(
    items: list[Item], source: Source, options: Options, report: Report, metadata: Any = None
) -> list[Document]:
    """There are no documents if they hold no annotations. `metadata` may name integer tags."""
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
    if not (options.mentions_field or options.start_field) and name_by(label_studio.name_of):
        return label_studio.read(items, options, report)
    items = [_with_usual_keys(item, options) for item in items]
    if name_by(json_tokens.name_of) and not json_tokens.counts_characters(items):
        names_of = partial(find_names, source=source, options=options, report=report)
        return json_tokens.read(items, options, report, partial(names_of, metadata=metadata))
    if name_by(json_characters.name_of):
        return json_characters.read(items, options, report)
    return []


def _with_usual_keys(item: Item, options: Options) -> Item:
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
        if isinstance(record[key], list) and (
            options.start_field or options.end_field or options.label_field
        ):
            record[key] = [with_named_fields(mention, options) for mention in record[key]]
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


def stream(source: Source, options: TextOptions, report: Report) -> Stream:
    columns_of = lru_cache(lambda keys: Columns(keys, options, NOWHERE))
    with source.open_text() as lines:
        for number, line in enumerate(lines, 1):
            place, line = source.at(number), line.removeprefix("\ufeff")
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                if not isinstance(record, dict):
                    raise place.error('it is not an object. Write it as {"text": "..."}.')
                columns = columns_of(tuple(record))
            except InputError as error:
                yield place.error(error.reason)
            except (ValueError, RecursionError) as error:
                yield place.error(f"it is not JSON ({error}). Give one object a line.")
            else:
                yield columns.document(list(record.values()), place, f"{source.path}:{number}")


def encode(documents: Sequence[Document]) -> bytes:
    rows = (dict(zip(MENTION_COLUMNS, row, strict=True)) for row in mention_rows(documents))
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode("utf-8")


FORMATS = (
    Format("json", "JSON", matches=looks_like_json, read=read),
    Format("jsonl", "JSON Lines", (".jsonl", ".ndjson"), stream=stream, writer=Writer(encode)),
)
