"""A frozen transformer's vectors on disk, so that each text is computed once."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import NestedNERError
from .arrays import Floats


class VectorCache:
    """float16 vectors by a hash of their words. Without a path, the file is a temporary one."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._table = sqlite3.connect(path or "", timeout=60, check_same_thread=False)
            self._table.execute("PRAGMA page_size = 16384")
            self._table.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, rows BLOB)")

    def get(self, words: Sequence[str]) -> Floats | None:
        with self._explained():
            query = self._table.execute("SELECT rows FROM vectors WHERE key = ?", [_key(words)])
            found = query.fetchone()
        return found and np.frombuffer(found[0], dtype="<f2").reshape(len(words), -1)

    def add(self, texts: Sequence[Sequence[str]], vectors: Sequence[Floats]) -> None:
        rows = [(_key(w), v.astype("<f2").tobytes()) for w, v in zip(texts, vectors, strict=True)]
        with self._explained(), self._table:
            self._table.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def __reduce__(self) -> tuple:
        return type(None), ()  # a copy of the model, or another process, goes without

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            hint = "Delete it, and it is made again."
            if "full" in str(error) or "I/O" in str(error):
                hint = "Free about 2 KB for each word of the corpus, and run the command again."
            place = self.path or "a temporary file"
            raise NestedNERError(f"Cannot keep vectors in {place}: {error}. {hint}") from error


def _key(words: Sequence[str]) -> bytes:
    return hashlib.sha256(json.dumps(words).encode("ascii")).digest()
