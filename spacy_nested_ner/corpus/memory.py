"""What the working directory remembers of its rounds of annotation. It holds no text."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypedDict

from filelock import FileLock

from ..errors import NestedNERError
from ..files import atomic_write

FOLDER = Path(".nested-ner")
_FILE = FOLDER / "rounds.json"
_FORMAT_VERSION = 1


class Batch(TypedDict):
    """What `suggest` has sent to one output."""

    sent: list[str]  # every text
    last: list[str]  # those of the last run, best first
    written: str  # the fingerprint of the output, as that run left it


@dataclass
class Memory:
    """Texts, sets of mentions and the names of input files are known by their fingerprints."""

    round: int = 0  # how often a corpus has been prepared
    # By text, mentions and file: the round in which that version of the text arrived.
    versions: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    guesses: dict[str, list[str]] = field(default_factory=dict)  # by text, the mentions sent out
    batches: dict[str, Batch] = field(default_factory=dict)  # by output
    shares: dict[str, list[float]] = field(default_factory=dict)  # of dev and test, by corpus

    @classmethod
    def load(cls) -> Self:
        if not _FILE.is_file():
            return cls()
        try:
            stored = dict(json.loads(_FILE.read_bytes()))
            if stored.pop("format_version") == _FORMAT_VERSION:
                return cls(**stored)
        except (ValueError, TypeError, KeyError):
            raise NestedNERError(
                f"{_FILE} is damaged. Restore it, or delete it to forget which texts are out with "
                "an annotator and in which order the exports came."
            ) from None
        raise NestedNERError(f"{_FILE} is from a later spacy-nested-ner. Upgrade the package.")

    @classmethod
    @contextmanager
    def update(cls) -> Iterator[Self]:
        """Yield the memory, and save it if the block finishes."""
        FOLDER.mkdir(exist_ok=True)
        with FileLock(_FILE.with_suffix(".lock")):
            yield (memory := cls.load())
            with atomic_write(_FILE) as scratch:
                scratch.write_text(json.dumps({"format_version": _FORMAT_VERSION, **vars(memory)}))
