"""The plain record that every reader yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import NestedNERError

SPANS_KEY = "sc"
PARTS = ("train", "dev", "test")


class Place(NamedTuple):
    """Where something stands in the input. Binary files have documents instead of lines."""

    file: str
    line: int = 0
    detail: str = ""

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        return ", ".join(filter(None, [self.file, line, self.detail]))

    def error(self, message: str) -> NestedNERError:
        return NestedNERError(f"{self}: {message}")


@dataclass(slots=True)
class Mention:
    """A label on the half-open character range [start, end)."""

    start: int
    end: int
    label: str
    place: Place
    surface: str | None = None  # the covered text, where the file stores it
    fragments: Sequence[tuple[int, int]] = ()  # set if the mention is written in several pieces
    layer: str = ""  # set by formats that have several span layers
    adjusted: str = ""  # why it is no longer as the file gives it
    dropped: str = ""  # why it cannot be gold


@dataclass(slots=True)
class Record:
    """One text with its mentions. All offsets are code points into `text`."""

    id: str  # shared by the sentences of one document
    text: str
    mentions: list[Mention]
    place: Place
    tokens: Sequence[tuple[int, int]] | None = None
    tags: Sequence[str] | None = None  # one part-of-speech tag for each of `tokens`
    sentence_starts: Sequence[int] | None = None
    layers: Sequence[str] = ()  # the span layers of its file, in order, if the file lists them
    annotated: bool = True  # false if nobody has said whether the text has entities
    annotator: str | None = None  # set where one text may come in several versions
    skipped: str = ""  # why the record is not gold
    rejected: str = ""  # how the annotator turned it down
    curated: bool = False  # the agreed version, which goes before those of single annotators
    part: str | None = None  # one of PARTS
    doc: Any = field(default=None, repr=False)  # the Doc itself, if the input was one
