"""The files of an input. Archives are read in memory, so they can write nothing."""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ..data.document import Place
from ..errors import NestedNERError
from . import limits
from .source import Source

_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CLUTTER = re.compile(r"\.[^.].*|__MACOSX|~\$.*|.*(~|\.bak|\.orig)|Thumbs\.db|desktop\.ini", re.I)
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


def list_sources(path: Path) -> list[Source]:
    """The file itself, or the files of a folder or archive in natural order."""
    if path.is_dir():
        return _ordered([_on_disk(file, file.relative_to(path)) for file in _walk(path)])
    if not path.exists():
        raise Place(str(path)).error("no such file or folder.")
    source = _on_disk(path, Path(path.name))
    if is_archive(source) or source.data.startswith(b"PK\x03\x04"):
        return unpack([source], keep_names=False)
    if source.suffix not in (".ann", ".txt"):
        return [source]
    # Either file of a brat pair stands for both.
    pair = [
        _on_disk(file, Path(file.name))
        for file in path.parent.iterdir()
        if file.stem.lower() == path.stem.lower() and file.suffix.lower() in (".ann", ".txt")
    ]
    return pair or [source]


def is_archive(source: Source) -> bool:
    return bool(_ARCHIVE.search(source.path.name))


def unpack(archives: list[Source], *, keep_names: bool = True) -> list[Source]:
    """Their regular files, each archive standing as a folder. Links are not followed."""
    sources, total, count = [], 0, 0
    for archive in archives:
        folder, data = archive.path if keep_names else PurePosixPath(), archive.data
        with _unpacking(archive.name):
            for name, size, open_member in _members(data):
                total, count = total + size, count + 1
                if total > limits.ARCHIVE_BYTES or count > limits.ARCHIVE_FILES:
                    raise archive.at().error(
                        f"the archive holds more than the limit of {limits.ARCHIVE_BYTES >> 30} GB "
                        f"or {limits.ARCHIVE_FILES:,} files. Unpack it and pass the folder."
                    )
                path = PurePosixPath(name.replace("\\", "/").lstrip("/"))
                if open_member and path.stem and not any(map(_CLUTTER.fullmatch, path.parts)):
                    shown = f"{archive.name}/{path}"
                    _check_size(size, shown)
                    member = _read(open_member(), shown)
                    sources.append(_source(shown, folder / path, partial(bytes, member)))
    return _ordered(sources)


def _members(data: bytes) -> Iterator[tuple[str, int, Callable[[], Any] | None]]:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            for info in zipped.infolist():
                opener = None if info.is_dir() else partial(zipped.open, info)
                yield info.filename, info.file_size, opener
        return
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        for entry in tar:
            yield (
                entry.name,
                entry.size,
                partial(tar.extractfile, entry) if entry.isfile() else None,
            )
        # tarfile takes a header that is cut off for the end of the archive.
        stream: Any = tar.fileobj
        stream.seek(tar.offset)
        if not stream.read(2**20).startswith(bytes(tarfile.BLOCKSIZE)):
            raise EOFError("no end mark")


def _walk(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _CLUTTER.fullmatch(name))
        paths = (Path(parent, name) for name in files if not _CLUTTER.fullmatch(name))
        yield from filter(Path.is_file, paths)


def _raise(error: OSError) -> None:
    raise error


def _on_disk(file: Path, relative: Path) -> Source:
    def load() -> bytes:
        _check_size(file.stat().st_size, str(file))
        return _read(file.open("rb"), str(file))

    return _source(str(file), PurePosixPath(relative.as_posix()), load)


def _source(name: str, path: PurePosixPath, load: Callable[[], bytes]) -> Source:
    unpacker = _UNPACKERS.get(path.suffix.lower())
    if unpacker is None or _ARCHIVE.search(path.name):
        return Source(name, path, load)

    def decompress() -> bytes:
        packed = io.BytesIO(load())
        with _unpacking(name):
            return _read(unpacker(packed), name)

    return Source(name, path.with_suffix(""), decompress)


def _read(stream: IO[bytes], name: str) -> bytes:
    chunks, size = [], 0
    with stream:
        while chunk := stream.read(2**20):
            size += len(chunk)
            _check_size(size, name)
            chunks.append(chunk)
    return b"".join(chunks)


def _check_size(size: int, name: str) -> None:
    if size > limits.FILE_BYTES:
        raise Place(name).error(
            f"larger than the limit of {limits.FILE_BYTES >> 20} MB for one file. "
            "Split it into several files in one folder."
        )


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except NestedNERError:
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise Place(name).error(
            f"cannot be unpacked ({cause}). It is empty, cut off, damaged or locked: "
            "download or pack it again."
        ) from None


def _ordered(sources: list[Source]) -> list[Source]:
    def natural(source: Source) -> tuple[str, str]:
        name = str(source.path)
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()), name

    return sorted(sources, key=natural)
