"""The records of a JSON or JSON Lines file, each with its line, and their common fields."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..data.document import Mention, Place
from . import limits
from .source import Source

_BLANK = re.compile(r"[\s\ufeff]*")
_PAIR = re.compile(r'\[\s*"')  # [text, annotations] is one record and not a list of them
_WRAPPERS = ("annotations", "data", "examples", "documents", "records", "tasks")
_IDS = ("id", "doc_id", "doc_key", "document_id", "org_id", "orig_id")
_STARTS = ("start", "start_offset", "start_char", "begin")
_ENDS = ("end", "end_offset", "end_char")
_LABELS = ("label", "type", "entity_type", "labels", "tag", "entity", "entity_group")
_DECODER = json.JSONDecoder(strict=False)


class Item(NamedTuple):
    place: Place
    value: Any
    id: str  # the record's own, or else the file's name and the record's number


def read_items(source: Source) -> list[Item]:
    values = list(_Scanner(source).values())
    if len(values) == 1 and (inner := _unwrap(values[0][1])):
        place = values[0][0]
        values = [(place._replace(detail=f"record {n}"), v) for n, v in enumerate(inner, 1)]
    elif len({place.line for place, _ in values}) < len(values):
        values = [(p._replace(detail=f"record {n}"), v) for n, (p, v) in enumerate(values, 1)]
    return [
        Item(place, value, _own_id(value) or f"{source.path.stem}:{number}")
        for number, (place, value) in enumerate(values, 1)
        if value is not None
    ]


def first_of(value: Any, keys: Iterable[str], kind: type | tuple[type, ...] = object) -> Any:
    """The first of an object's `keys` that holds a `kind`, or None."""
    if isinstance(value, dict):
        for key in keys:
            if value.get(key) is not None and isinstance(value[key], kind):
                return value[key]
    return None


def is_mention(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) >= 3 and _offset(value[0]) is not None
    return first_of(value, _STARTS) is not None


def read_mentions(value: Any, place: Place, layer: str = "") -> list[Mention]:
    """[start, end, label], or an object with such fields, as one mention for each label."""
    start = end = label = None
    if isinstance(value, list) and len(value) >= 3:
        start, end, label = value[:3]
    elif isinstance(value, dict):
        start, end = first_of(value, _STARTS), first_of(value, _ENDS)
        label = first_of(value, _LABELS)
    start, end = _offset(start), _offset(end)
    labels = (label or [""]) if isinstance(label, list) else ["" if label is None else label]
    if start is None or end is None or not all(isinstance(x, str | int) for x in labels):
        raise place.error(
            f"{json.dumps(value)[:80]} is not a mention. "
            "One needs whole numbers for its start and end, and a label."
        )
    text = first_of(value, ("text",), str) or None
    return [Mention(((start, end),), str(x), text=text, place=place, layer=layer) for x in labels]


def _offset(value: Any) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"\s*-?\d{1,12}\s*", value):
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def _own_id(value: Any) -> str:
    for holder, keys in (value, _IDS), (first_of(value, ("meta",)), _IDS), (value, ["_input_hash"]):
        if (id := first_of(holder, keys, (str, int))) is not None:
            return str(id)
    return ""


def _unwrap(value: Any) -> list[Any] | None:
    """The records in a wrapper such as {"classes": [...], "annotations": [...]}."""
    if first_of(value, ("text", "data"), (str, dict)) is not None:
        return None
    return first_of(value, _WRAPPERS, list)


class _Scanner:
    """Decodes the elements of a top-level list one by one, to know the line of each."""

    def __init__(self, source: Source) -> None:
        self.source, self.text = source, source.text
        self.position = 0
        self.line, self.counted = 1, 0
        self.line_end = "\n" if "\n" in self.text else "\r"

    def values(self) -> Iterator[tuple[Place, Any]]:
        while self.peek():
            if self.peek() != "[" or _PAIR.match(self.text, self.position):
                yield self.value()
                continue
            self.position += 1
            while self.peek() != "]":
                yield self.value()
                if self.peek() == ",":
                    self.position += 1
                elif self.peek() != "]":
                    raise self.damaged(self.place(), "Expecting ',' or ']'")
            self.position += 1

    def peek(self) -> str:
        self.position = _BLANK.match(self.text, self.position).end()  # type: ignore[union-attr]
        return self.text[self.position : self.position + 1]

    def place(self) -> Place:
        self.line += self.text.count(self.line_end, self.counted, self.position)
        self.counted = self.position
        return self.source.at(self.line)

    def value(self) -> tuple[Place, Any]:
        place = self.place()
        try:
            value, self.position = _DECODER.raw_decode(self.text, self.position)
            _check_depth(value)
        except json.JSONDecodeError as error:
            # In JSON Lines, a line that is cut off only fails somewhere in the next one.
            if not self.text.startswith('{"', self.position):
                self.position = min(error.pos, max(len(self.text.rstrip()), self.position))
            raise self.damaged(self.place(), error.msg.removesuffix(" at")) from None
        except RecursionError:
            raise place.error(
                f"the JSON nests deeper than the limit of {limits.NESTING}."
            ) from None
        except ValueError:
            raise self.damaged(place, "A number is too long") from None
        return place, value

    def damaged(self, place: Place, cause: str) -> Exception:
        return place.error(f"the JSON is cut off or damaged ({cause}). Copy or export it again.")


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
    raise RecursionError
