"""A file, a folder of files or standard input, as one stream of documents."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from ..errors import NestedNERError
from .documents import Unreadable
from .readers import READERS, Items, Reader, Source

FORMAT_OF_SUFFIX = {
    ".txt": "text",
    ".text": "text",
    ".md": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".spacy": "spacy",
}
STANDARD_INPUT = Path("-")


@dataclass
class Collection:
    """`format` overrides the extensions. `leave_out` keeps a job from reading its own output."""

    path: Path
    format: str | None = None
    text_column: str = "text"
    id_column: str | None = None
    leave_out: Path | None = None
    readers: Mapping[str, Reader] = field(default_factory=READERS.copy)
    passed_over: Counter[str] = field(default_factory=Counter, init=False)  # files by extension
    bytes_read: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in self.readers:
            raise NestedNERError(
                f"There is no input format {self.format!r}. Choose from: {', '.join(self.readers)}."
            )
        if self.path != STANDARD_INPUT and not self.path.exists():
            raise NestedNERError(f"There is no file or folder at {self.path}. Check the path.")
        if self.path.suffix.lower() == ".json" and self.path.is_file() and self.format is None:
            raise NestedNERError(
                f"{self.path} is JSON, which is read only as JSON Lines: write one object a line, "
                "and end the name in .jsonl."
            )

    def progress_bar(self) -> tqdm:
        """A bar over `bytes_read`, shown on a terminal only."""
        bar = tqdm(
            desc=self._place(self.path), unit="B", unit_scale=True, leave=False, disable=None
        )
        if not bar.disable:
            bar.reset(self._size() or None)
        return bar

    def empty_error(self) -> NestedNERError:
        cure = self.describe_passed_over() if self.passed_over else "Check the path."
        return NestedNERError(f"There are no documents in {self._place(self.path)}. {cure}")

    def _size(self) -> int | None:
        if self.path == STANDARD_INPUT:
            return None
        files = self._walk(self.path) if self.path.is_dir() else [self.path]
        return sum(
            file.stat().st_size
            for file in files
            if isinstance(file, Path)
            and (file == self.path or self._format_of(file))
            and os.path.isfile(file)
        )

    def __iter__(self) -> Items:
        if self.path == STANDARD_INPUT or not self.path.is_dir():
            name = "stdin" if self.path == STANDARD_INPUT else self.path.name
            try:
                yield from self._read(self.path, name, self._format_of(self.path) or "text")
            except NestedNERError as error:
                raise NestedNERError(f"Cannot read {self._place(self.path)}: {error}") from error
            return
        for file in self._walk(self.path):
            if isinstance(file, Unreadable):
                yield file
            elif not (file_format := self._format_of(file)):
                self.passed_over[file.suffix or "no extension"] += 1
            elif os.path.exists(file) and not os.path.isfile(file):  # a pipe would block forever
                yield Unreadable(str(file), "it is not a regular file.")
            else:
                try:
                    yield from self._read(file, file.relative_to(self.path).as_posix(), file_format)
                except (NestedNERError, OSError) as error:
                    yield Unreadable(str(file), getattr(error, "strerror", None) or str(error))

    def describe_passed_over(self) -> str:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in self.passed_over.most_common())
        return (
            f"Passed over files in {self.path} ({kinds}). "
            f"The extensions that are read: {' '.join(FORMAT_OF_SUFFIX)}"
        )

    def _format_of(self, file: Path) -> str | None:
        return self.format or FORMAT_OF_SUFFIX.get(file.suffix.lower())

    def _place(self, file: Path) -> str:
        return "standard input" if file == STANDARD_INPUT else str(file)

    def _read(self, file: Path, name: str, file_format: str) -> Items:
        source = Source(name, self._place(file), self.text_column, self.id_column)
        before = self.bytes_read
        with sys.stdin.buffer if file == STANDARD_INPUT else file.open("rb") as stream:
            seekable = stream.seekable()
            for item in self.readers[file_format](stream, source):
                if seekable:
                    self.bytes_read = before + stream.tell()
                yield item

    def _walk(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path | Unreadable]:
        """Files in an order that is the same on every run. Hidden ones are not documents."""
        real = folder.resolve()
        if real in above:  # a link back up the tree, whose files are read anyway
            return
        left_out = self.leave_out and self.leave_out.resolve()
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            yield Unreadable(str(folder), error.strerror or str(error))
            return
        for name in names:
            if name.startswith(".") or real / name == left_out:
                continue
            if os.path.isdir(folder / name):
                yield from self._walk(folder / name, (*above, real))
            else:
                yield folder / name
