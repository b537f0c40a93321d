"""Tell the JSON formats apart by their records."""

from ...data.document import Document
from ..format import Format
from ..json_values import read_items
from ..notes import Notes
from ..options import Options
from ..source import Source
from . import json_characters, json_tokens, label_studio

SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines")


def matches(source: Source) -> bool:
    start = "".join(source.text.lstrip()[:200].split())
    return source.suffix in SUFFIXES or start.startswith(('{"', "[{", "[[", '["'))


def read(source: Source, options: Options, report: Notes) -> list[Document]:
    """There are no documents if this JSON holds no annotations."""
    items = read_items(source)
    for reader in label_studio, json_tokens, json_characters:
        name = next(filter(None, (reader.name_of(item.value) for item in items)), None)
        if name and not (reader is json_tokens and json_tokens.counts_characters(items)):
            source.dialect = name
            return reader.read(items, options, report)
    return []


FORMAT = Format("json", "JSON", matches=matches, read=read)
