"""Finished batches on disk, from which a broken run resumes.

A part is named by a hash of the model, the settings and its batch's documents. So a run needs no
record of where it stopped, and can never reuse a part after any of those has changed.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..data.document import Document
from ..errors import NestedNERError
from ..files import fingerprint, move_into_place

_FORMAT_VERSION = 2


class Summary(NamedTuple):
    n_words: int
    n_mentions: int
    n_discontinuous: int
    labels: list[str]
    spans_keys: list[str]
    failures: list[tuple[int, str]]  # a document's place in the batch, and the reason


class Part(NamedTuple):
    summary: Summary
    payload: bytes


class PartStore:
    def __init__(self, output: Path, job: object) -> None:
        """`job` is JSON that holds all that decides the output, apart from the documents."""
        self.output = output
        self.folder = output.with_name(f".{output.name}.parts")
        self._job = job
        try:  # now, rather than after the first batch
            self.folder.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise NestedNERError(
                f"Cannot write in {output.parent} ({error.strerror}). Choose another place."
            ) from error

    def name(self, batch: list[Document]) -> str:
        texts = [(each.id, each.text) for each in batch]
        return fingerprint([_FORMAT_VERSION, self._job, texts])[:32]

    def save(self, name: str, part: Part) -> None:
        body = json.dumps(part.summary).encode("ascii") + b"\n" + part.payload
        (self.folder / name).write_bytes(hashlib.sha256(body).digest() + body)

    def load(self, name: str) -> Part | None:
        """The part, unless it is missing or damaged, as it can be after a kill or a full disk."""
        try:
            data = (self.folder / name).read_bytes()
        except FileNotFoundError:
            return None
        digest, body = data[:32], data[32:]
        if hashlib.sha256(body).digest() != digest:
            return None
        summary, _, payload = body.partition(b"\n")
        return Part(Summary(*json.loads(summary)), payload)

    def finish(self, names: Iterable[str], join: Callable[[Iterable[bytes], Path], None]) -> None:
        """Join the parts into the output, which appears in one step, and delete them."""
        # Inside the store, so that what a killed run leaves behind goes with it.
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            joined = Path(scratch, "output")
            join(map(self._payload, names), joined)
            if joined.is_file():
                with joined.open("rb+") as file:
                    os.fsync(file.fileno())
            move_into_place(joined, self.output)
        self.remove()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.folder.rmdir()

    def _payload(self, name: str) -> bytes:
        if part := self.load(name):
            return part.payload
        raise NestedNERError(
            f"{self.folder / name} was removed or changed during the run. Is another run writing "
            f"{self.output}? Run the command again."
        )
