"""One input file, wherever it lies, as bytes or as text."""

import codecs
import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any

from charset_normalizer import from_bytes

from ..data.document import InputError, Place
from ..errors import NestedNERError
from . import limits

BUFFER_BYTES = 2**20
NOT_TEXT = (
    "The file is cut off, binary or in another encoding: save it again as UTF-8, or name its "
    "encoding with --encoding."
)
CUT_IN_LINE = "the file is cut off in this line. Copy it again or, if it is whole, end the line."
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_LINE_END = re.compile(r"\r{0,2}\n|\r")
# A stream is judged by its first line that is not ASCII, so that a bad byte in a later line
# costs only that line.
_SAMPLE = re.compile(rb"[\x00-\x7f]*[^\n]*")
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32"]
# Offered only where there is a zero byte, because short UTF-8 would pass for them.
_UNMARKED = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


@dataclass(eq=False, repr=False)
class Source:
    name: str  # for messages
    path: PurePosixPath  # inside the input folder or archive, without .gz and the like
    opener: Callable[[], Any]
    unpacker: Callable[[Any], Any] = nullcontext  # or gzip.open and the like
    size: int = 0  # on disk or in its archive
    encoding: str | None = None  # the user's choice
    lang: str = "xx"  # the user's, whose code pages the file may be in
    companion: "Source | None" = None  # the text of a brat .ann file
    config: "Source | None" = None  # and its annotation.conf
    beside: Callable[[], list["Source"]] = list  # the files around it, for formats that need some
    # What reading finds out.
    guessed_encoding: str = "utf-8"
    dialect: str = ""  # the tool that wrote it, where a format has several
    advice: str = ""  # what to try if it yields no mentions
    is_used: bool = False  # as the texts or the tag names of another file
    _opened: Any = None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def encoding_note(self) -> str:
        name = self.guessed_encoding.upper().replace("CP", "Windows-")
        return "" if name == "UTF-8" else f"not UTF-8, read as {name} (see --encoding)"

    def at(self, line: int = 0, detail: str = "") -> Place:
        return Place(self.name, line, detail)

    def at_offset(self, offset: int) -> Place:
        return self.at(len(_LINE_END.findall(self.text, 0, offset)) + 1)

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        with unpacking(self.name):
            self._opened = self.opener()
        with self._opened as file, self.unpacker(file) as stream:
            if type(stream) is not io.BufferedReader or not stream.seekable():
                stream = io.BufferedReader(_Unpacked(stream, self.name), BUFFER_BYTES)
            yield stream

    def position(self) -> int:
        """How much of `size` has been read."""
        file = self._opened
        return file.tell() if file and not file.closed and file.seekable() else self.size

    @cached_property
    def data(self) -> bytes:
        """The whole file, unless it is past the limit for annotations."""
        chunks, size = [], 0
        with unpacking(self.name), self.opener() as file, self.unpacker(file) as stream:
            while max(size, self.size) <= limits.FILE_BYTES:
                chunks.append(stream.read(BUFFER_BYTES))
                if not chunks[-1]:
                    return b"".join(chunks)
                size += len(chunks[-1])
        raise self.too_large()

    def too_large(self) -> InputError:
        return self.at().error(
            f"larger than the limit of {limits.FILE_BYTES >> 20} MB for one file. "
            "Split it into several files in one folder."
        )

    @cached_property
    def text(self) -> str:
        """The whole file, with its line ends as they are and no byte-order mark."""
        text = self.decode(self.data).lstrip("\ufeff")
        # Stray control characters occur in text taken from PDF files, but never NUL.
        if "\x00" in text or len(_CONTROL.findall(text[:2000])) > 2 + len(text[:2000]) // 20:
            line = text.count("\n", 0, next(_CONTROL.finditer(text)).start()) + 1
            raise self.at(line).error(f"binary data, not text. {NOT_TEXT}")
        return text

    def lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines of `text`. Unlike str.splitlines, only CR and LF end one."""
        start = number = 0
        for number, match in enumerate(_LINE_END.finditer(self.text), 1):
            yield number, self.text[start : match.start()].lstrip("\ufeff")
            start = match.end()
        if start < len(self.text):
            yield number + 1, self.text[start:]

    def decode(self, data: bytes) -> str:
        try:
            return data.decode(self._encoding_of(data))
        except UnicodeError as error:
            raise self._not_text(data.count(b"\n", 0, getattr(error, "start", 0)) + 1) from None

    @contextmanager
    def open_text(self, *, cr_ends_line: bool = False) -> Iterator[IO[str]]:
        """A stream with the line ends as they are. A bad byte becomes a lone surrogate."""
        with self.open() as stream:
            head = stream.peek()
            sample = next(_SAMPLE.finditer(head))[0]
            encoding = self._encoding_of(sample + b"\n" * (len(sample) % 2))  # whole UTF-16 units
            newline = "" if cr_ends_line or b"\n" not in head else "\n"
            try:
                with io.TextIOWrapper(stream, encoding, "surrogateescape", newline) as lines:
                    yield lines
            except UnicodeError:
                raise self._not_text() from None

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """For formats that are not read from start to end."""
        with self.open() as stream:
            if stream.seekable():
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy

    def _encoding_of(self, sample: bytes) -> str:
        """Where none fits it stays UTF-8, so that decoding fails at the place of the fault."""
        if self.encoding is None:
            allowed = _ENCODINGS + _UNMARKED * (b"\0" in sample)
            # Any bytes pass for cp1252, so one whole character of UTF-8 rules it out.
            allowed += ["cp1252"] * sample.decode("utf-8", "ignore").isascii()
            match = from_bytes(sample, cp_isolation=allowed, preemptive_behaviour=False).best()
            if match and match.encoding != "ascii":
                self.guessed_encoding = codecs.lookup(match.encoding).name
        return self.encoding or self.guessed_encoding

    def _not_text(self, line: int = 0) -> InputError:
        encoding = self.encoding or self.guessed_encoding
        return self.at(line).error(f"not valid {encoding} text. {NOT_TEXT}")


class _Unpacked(io.RawIOBase):
    """A stream that fills each read, as a pipe does not, and whose faults name its file."""

    def __init__(self, stream: Any, name: str) -> None:
        self.stream, self.name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with unpacking(self.name):
            return self.stream.readinto(buffer)


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (NestedNERError, FileNotFoundError, PermissionError):
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise Place(name).error(
            f"cannot be unpacked ({cause}). It is empty, cut off, damaged or locked: "
            "download or pack it again."
        ) from None
