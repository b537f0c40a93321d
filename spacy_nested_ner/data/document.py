"""A text and its mentions, as every reader yields them and every comparison and writer takes them.

Importing this module does not import spaCy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ..errors import NestedNERError
from .nesting import Extent

SPANS_KEY = "sc"
ENTS_KEY = "ents"  # as a spans key, it stands for doc.ents
UNANNOTATED_KEY = "unannotated"
INCORRECT_KEY = "incorrect"
# The component reads these groups as hints about the gold. They are carried over as they are.
HINT_KEYS = (UNANNOTATED_KEY, INCORRECT_KEY)
ID_KEY = "id"  # in Doc.user_data
PARTS = ("train", "dev", "test")


class Place(NamedTuple):
    """Where something stands in the input. Binary files have documents instead of lines."""

    file: str
    line: int = 0
    detail: str = ""

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        return ", ".join(filter(None, [self.file, line, self.detail]))

    def error(self, message: str) -> "InputError":
        return InputError(self, message)


NOWHERE = Place("")


class InputError(NestedNERError):
    """A fault at a place in the input."""

    def __init__(self, place: Place, reason: str) -> None:
        super().__init__(place, reason)
        self.place, self.reason = place, reason

    def __str__(self) -> str:
        return ": ".join(filter(None, [str(self.place), self.reason]))


@dataclass(slots=True, order=True, unsafe_hash=True)
class Mention:
    """A label on one or more half-open character ranges, in the order of the text.

    Mentions compare, sort and hash by their fragments and label alone. Readers correct those two
    in place, which nothing may do once a mention is in a set.
    """

    fragments: tuple[Extent, ...]
    label: str
    score: float | None = field(default=None, compare=False)
    text: str | None = field(default=None, compare=False)  # as its file or Doc has it
    place: Place = field(default=NOWHERE, compare=False, repr=False)
    # What reading finds out: its span layer, why it was changed, and why it cannot be gold.
    layer: str = field(default="", compare=False, repr=False)
    adjusted: str = field(default="", compare=False, repr=False)
    dropped: str = field(default="", compare=False, repr=False)

    @classmethod
    def continuous(cls, start: int, end: int, label: str, **fields: Any) -> Self:
        return cls(((start, end),), label, **fields)

    @property
    def is_continuous(self) -> bool:
        return len(self.fragments) == 1

    @property
    def start(self) -> int:
        return self.fragments[0][0]

    @property
    def end(self) -> int:
        fragments = self.fragments
        return fragments[0][1] if len(fragments) == 1 else max(end for _, end in fragments)

    @property
    def extent(self) -> Extent:
        """The range that covers all fragments."""
        return self.fragments[0] if len(self.fragments) == 1 else (self.start, self.end)


@dataclass(slots=True)
class Document:
    """One text with its mentions. All offsets are code points into `text`."""

    id: str  # shared by the sentences of one document
    text: str
    mentions: list[Mention] = field(default_factory=list)
    place: Place = NOWHERE
    tokens: Sequence[Extent] | None = None  # the words, without the whitespace between them
    tags: Sequence[str] | None = None  # one part-of-speech tag for each of `tokens`
    sentence_starts: Sequence[int] | None = None
    annotated: bool = True  # false if nobody has said whether the text has entities
    # Partial annotation: stretches that nobody checked for a label (or for any, if the label is
    # empty), and mentions that are known to be wrong.
    unannotated: list[Mention] = field(default_factory=list)
    incorrect: list[Mention] = field(default_factory=list)
    part: str | None = None  # one of PARTS
    doc: Any = field(default=None, compare=False, repr=False)  # the Doc that it was made from
    # What reading finds out.
    layers: Sequence[str] = ()  # the span layers of its file, in order, if the file lists them
    annotator: str | None = None  # set where one text may come in several versions
    standing: int = 0  # which version goes first: 2 is the agreed one, and 1 passed a review
    rejected: str = ""  # how the annotator turned it down
    skipped: str = ""  # why it is not gold
