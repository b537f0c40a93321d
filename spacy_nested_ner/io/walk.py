"""The files of an input: a file, a folder, an archive or standard input."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from ..data.document import InputError, Place
from ..errors import NestedNERError
from . import limits
from .source import BUFFER_BYTES, Source, unpacking

STANDARD_INPUT = Path("-")
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_HIDDEN = re.compile(r"\.[^.].*|__MACOSX|~\$.*|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_BACKUP = re.compile(r"(~|\.bak|\.orig)(/|$)", re.IGNORECASE)


def single_file(path: Path) -> Source:
    if path == STANDARD_INPUT:
        return Source("standard input", PurePosixPath("stdin"), lambda: sys.stdin.buffer)
    if not path.exists():
        raise NestedNERError(f"There is no file or folder at {path}. Check the path.")
    if path.is_file() and path.suffix.lower() != ".xlsx":
        with path.open("rb") as file:
            if file.read(4) == b"PK\x03\x04":  # a download may have lost its extension
                return _on_disk(path, f"{path.name}.zip")
    return _on_disk(path, path.name)


def walk(folder: Path, *, once: bool = False) -> Iterator[Source | InputError]:
    """Its files in order of name. With `once`, a folder that is also linked to counts once."""

    def visit(inside: Path, seen: set[Path]) -> Iterator[Source | InputError]:
        real = (folder / inside).resolve()
        if real in seen:
            return
        seen.add(real)
        try:
            names = sorted(os.listdir(real))
        except OSError as error:
            yield Place(str(folder / inside)).error(error.strerror or str(error))
            return
        for name in names:
            if _HIDDEN.fullmatch(name):
                continue
            if os.path.isdir(real / name):
                yield from visit(inside / name, seen if once else set(seen))
            else:
                yield _on_disk(folder / inside / name, (inside / name).as_posix())

    return visit(Path(), set())


def is_archive(source: Source) -> bool:
    return bool(_ARCHIVE.search(source.path.name))


def members(
    archive: Source, folder: str = "", on_entry: Callable[[int], None] | None = None
) -> Iterator[Source]:
    """Its regular files, as if in `folder`. Each can be opened only until the next is asked for.

    Nothing is written and no link is followed. `on_entry` is told the size of every entry.
    """
    with archive.open_seekable() as stream, unpacking(archive.name):
        for name, size, open_entry in _entries(stream):
            if on_entry:
                on_entry(size)
            path = PurePosixPath(name.replace("\\", "/").lstrip("/"))
            if open_entry and path.stem and not any(map(_HIDDEN.fullmatch, path.parts)):
                yield _source(f"{archive.name}/{path}", folder / path, open_entry, size)


def list_sources(path: Path) -> list[Source]:
    """For annotations, which are read whole: the input's files in natural order."""
    if path.is_dir():
        found = list(walk(path, once=True))
        if error := next((each for each in found if isinstance(each, InputError)), None):
            raise error
        return _ordered(s for s in found if isinstance(s, Source) and os.path.isfile(s.name))
    source = single_file(path)
    if is_archive(source):
        return unpack([source], keep_names=False)
    if source.suffix not in (".ann", ".txt"):
        return [source]
    # Either file of a brat pair stands for both.
    pair = [
        _on_disk(file, file.name)
        for file in path.parent.iterdir()
        if file.stem.lower() == path.stem.lower() and file.suffix.lower() in (".ann", ".txt")
    ]
    if len(pair) > 1 and (config := path.with_name("annotation.conf")).is_file():
        pair.append(_on_disk(config, config.name))
    return pair or [source]


def files_around(file: Path) -> list[Source]:
    """Those in its folder and one level below, which is where a single file's companions lie."""
    found = [*file.parent.glob("*"), *file.parent.glob("*/*")]
    inside = (each.relative_to(file.parent) for each in found if os.path.isfile(each))
    shown = (path for path in inside if not any(map(_HIDDEN.fullmatch, path.parts)))
    return _ordered(_on_disk(file.parent / path, path.as_posix()) for path in shown)


def unpack(archives: list[Source], *, keep_names: bool = True) -> list[Source]:
    """Their files in memory, each archive standing as a folder."""
    sources, total, count = [], 0, 0

    def check_limits(archive: Source, size: int) -> None:
        nonlocal total, count
        total, count = total + size, count + 1
        if total > limits.ARCHIVE_BYTES or count > limits.ARCHIVE_FILES:
            raise archive.at().error(
                f"the archive holds more than the limit of {limits.ARCHIVE_BYTES >> 30} GB "
                f"or {limits.ARCHIVE_FILES:,} files. Unpack it and pass the folder."
            )

    for archive in archives:
        folder = str(archive.path) if keep_names else ""
        for member in members(archive, folder, partial(check_limits, archive)):
            # It stays compressed, if it is, because a stray file is never unpacked.
            member.opener = partial(io.BytesIO, replace(member, unpacker=nullcontext).data)
            sources.append(member)
    return _ordered(sources)


def _entries(stream: Any) -> Iterator[tuple[str, int, Callable[[], Any] | None]]:
    is_zip = stream.read(2) == b"PK"
    stream.seek(0)
    if is_zip:
        with zipfile.ZipFile(stream) as zipped:
            for info in sorted(zipped.infolist(), key=lambda info: info.filename.split("/")):
                opener = None if info.is_dir() else partial(zipped.open, info)
                yield info.filename, info.file_size, opener
        return
    with tarfile.open(fileobj=stream) as tar:
        for entry in tar:
            extract = partial(tar.extractfile, entry) if entry.isfile() else None
            yield entry.name, entry.size, extract
        # tarfile takes a header that is cut off for the end of the archive.
        stream = tar.fileobj
        stream.seek(tar.offset)
        if not stream.read(BUFFER_BYTES).startswith(bytes(tarfile.BLOCKSIZE)):
            raise EOFError("no end mark")


def _on_disk(file: Path, inside: str) -> Source:
    size = file.stat().st_size if os.path.isfile(file) else 0
    return _source(str(file), PurePosixPath(inside), partial(file.open, "rb", BUFFER_BYTES), size)


def _source(name: str, path: PurePosixPath, opener: Callable[[], Any], size: int) -> Source:
    unpacker = _UNPACKERS.get(path.suffix.lower())
    if unpacker is None or _ARCHIVE.search(path.name):
        return Source(name, path, opener, size=size)
    return Source(name, path.with_suffix(""), opener, unpacker, size)


def _ordered(sources: Iterable[Source]) -> list[Source]:
    """Without editors' backups, which would repeat the annotations."""

    def natural(source: Source) -> tuple[str, str]:
        name = str(source.path)
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()), name

    return sorted((each for each in sources if not _BACKUP.search(str(each.path))), key=natural)
