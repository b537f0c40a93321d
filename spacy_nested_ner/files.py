"""Output that appears whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import NestedNERError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that replaces `path` if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        with explain_full_disk(path, "Free some space and run the command again."):
            yield scratch / path.name
            move_into_place(scratch / path.name, path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def move_into_place(source: Path, target: Path) -> None:
    """Rename a file over a file, or a folder over an empty folder, which Windows would refuse."""
    if source.is_dir() and target.is_dir():
        target.rmdir()
    os.replace(source, target)


@contextmanager
def explain_full_disk(place: Path | str, cure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise NestedNERError(f"The disk that holds {place} is full. {cure}") from error
