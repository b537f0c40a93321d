"""What a file in `formats/` provides. It fills in the parts that its format has."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..data.document import Document, InputError
from ..errors import NestedNERError
from .options import Options, TextOptions
from .report import Report
from .source import Source

# A bad line or row is yielded as an error and costs only itself. A bad file raises one.
Stream = Iterator[Document | InputError]


def join_bytes(parts: Iterable[bytes], target: Path) -> None:
    with target.open("wb") as file:
        file.writelines(parts)


@dataclass(frozen=True)
class Writer:
    """Each batch of documents is encoded apart, perhaps by a worker, and the parts are joined."""

    encode: Callable[[Sequence[Document]], bytes]
    join: Callable[[Iterable[bytes], Path], None] = join_bytes
    check: Callable[[], object] | None = None  # raises if a library is missing
    is_folder: bool = False
    max_words: int | None = None


@dataclass(frozen=True)
class Format:
    name: str  # as flags take it
    title: str  # as messages give it
    suffixes: tuple[str, ...] = ()
    matches: Callable[[Source], bool] | None = None  # if None, the suffix alone decides
    read: Callable[[Source, Options, Report], list[Document]] | None = None  # with the mentions
    stream: Callable[[Source, TextOptions, Report], Stream] | None = None  # the texts alone
    writer: Writer | None = None


def import_extra(module: str, *, extra: str, needed_by: str) -> Any:
    """A module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NestedNERError(
            f"{needed_by} needs the {extra} extra ({error}). Install it with "
            f'`pip install ".[{extra}]"` in a clone of spacy-nested-ner.'
        ) from error
