"""Output that appears whole or not at all."""

import errno
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import NestedNERError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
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


def replace_folder(source: Path, target: Path) -> None:
    """No system renames over a full folder, so the old one steps aside until the new one is in."""
    for path in filter(Path.is_file, source.rglob("*")):
        with path.open("rb+") as file:  # or a power cut could leave neither of them whole
            os.fsync(file.fileno())
    try:
        if target.exists():
            target.rename(_aside(target))
        source.rename(target)
    finally:
        restore_folder(target)


def restore_folder(target: Path) -> None:
    """Finish or undo a `replace_folder`, also one that was killed between its two renames."""
    aside = _aside(target)
    if aside.exists() and not target.exists():
        aside.rename(target)
    elif aside.is_dir() and not aside.is_symlink():
        shutil.rmtree(aside)
    else:
        aside.unlink(missing_ok=True)


def _aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.old")


def fingerprint(settings: object, paths: Iterable[Path] = ()) -> str:
    """A hash of some JSON, and of the contents of files and folders apart from hidden files."""
    digest = hashlib.sha256(json.dumps(settings).encode("ascii"))
    for top in paths:
        for path in [top, *sorted(top.rglob("*"))]:
            name = path.relative_to(top)
            if path.is_file() and not any(step.startswith((".", "__")) for step in name.parts):
                with path.open("rb") as file:
                    digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@contextmanager
def explain_full_disk(place: Path | str, hint: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # numpy reports a short write by its counts alone.
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if not is_full and " requested and " not in str(error):
            raise
        raise NestedNERError(f"The disk that holds {place} is full. {hint}") from error
