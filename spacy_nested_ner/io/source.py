"""One input file, wherever it lies, as bytes or as text."""

import io
import lzma
import math
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, lookup
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import IO, Any

from charset_normalizer import from_bytes

from ..data.document import InputError, Place
from ..errors import NestedNERError
from . import limits

BUFFER_BYTES = 2**20
NOT_TEXT = (
    "The file is cut off, binary or in another encoding: save it again as UTF-8, or name its "
    "language with --lang or its encoding with --encoding."
)
CUT_IN_LINE = "the file is cut off in this line. Copy it again or, if it is whole, end the line."
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_LINE_END = re.compile(r"\r{0,2}\n|\r")
_UNICODE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# What Windows saves each language in, where that is not cp1252. One single-byte code page cannot
# be told from another, so Serbian, which has two, gets none.
_CODE_PAGES = {
    "cp1250": "bs cs dsb hr hsb hu pl ro sk sl sq",
    "cp1251": "be bg ky mk ru tt uk",
    "cp1253": "el grc",
    "cp1254": "az kmr tr",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "iso8859_11": "th",
    "cp932 euc_jp": "ja",
    "gb18030 cp950": "zh",
    "cp949": "ko",
    "utf_8": "sr",
}
_PAGES_OF = {lang: pages.split() for pages, langs in _CODE_PAGES.items() for lang in langs.split()}
DAMAGE = (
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
        return "" if name == "UTF-8" else f"not UTF-8, read as {name} (see --lang, --encoding)"

    def at(self, line: int = 0, detail: str = "") -> Place:
        return Place(self.name, line, detail)

    def at_offset(self, offset: int) -> Place:
        return self.at(len(_LINE_END.findall(self.text, 0, offset)) + 1)

    def default_id(self, number: int) -> str:
        """For a document that has none of its own."""
        return f"{self.path.stem}:{number}"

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

    def stream_lines(self, newline: str = "\n") -> Iterator[str]:
        """Lines with their ends, from a file of any size. A bad byte becomes a lone surrogate."""
        with self.open() as stream:
            head = stream.peek()
            sample = head if len(head) < BUFFER_BYTES else head[: head.rfind(b"\n") + 1] or head
            encoding = self._encoding_of(sample + b"\n" * (len(sample) % 2))  # whole UTF-16 units
            newline = newline if b"\n" in head else ""
            try:
                with io.TextIOWrapper(stream, encoding, "surrogateescape", newline) as file:
                    lines = iter(partial(file.readline, limits.TEXT_CHARACTERS + 1), "")
                    for number, line in enumerate(lines, 1):
                        if len(line) > limits.TEXT_CHARACTERS:
                            raise too_long(self.at(number), "this line")
                        yield line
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
        is_wide = b"\0" in sample or sample.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        if self.encoding is None and (is_wide or not _is_meant_as_utf8(sample)):
            pages = _UNICODE if is_wide else _PAGES_OF.get(self.lang)
            # Greek or Cyrillic tokens beside Latin tags look like a mess, so only cp1252, which
            # any language may be left with, has to give plausible text.
            mess = math.inf if pages and not is_wide else 0.2
            if match := from_bytes(sample, cp_isolation=pages or ["cp1252"], threshold=mess).best():
                self.guessed_encoding = lookup(match.encoding).name
        return self.encoding or self.guessed_encoding

    def _not_text(self, line: int = 0) -> InputError:
        encoding = self.encoding or self.guessed_encoding
        return self.at(line).error(f"not valid {encoding} text. {NOT_TEXT}")


def too_long(place: Place, what: str, hint: str = "Split it into shorter texts.") -> InputError:
    limit = f"{limits.TEXT_CHARACTERS:,} characters"
    return place.error(f"{what} is longer than the limit of {limit}. {hint}")


def _is_meant_as_utf8(data: bytes) -> bool:
    """Any bytes pass for a code page, so one damaged character would garble all the others."""
    text = data.decode("utf-8", "ignore")
    return len(data) - len(text.encode()) <= len(text) - len(text.encode("ascii", "ignore"))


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
def explaining(errors: tuple[type[Exception], ...], place: Place, message: str) -> Iterator[None]:
    """A library's errors as ours. Its own words go where `message` has {}."""
    try:
        yield
    except (NestedNERError, FileNotFoundError, PermissionError):
        raise
    except MemoryError:
        raise place.error("it does not fit in memory. Split it into several files.") from None
    except errors as error:
        raise place.error(message.format(str(error).partition("\n")[0].rstrip(":"))) from None


def unpacking(name: str) -> AbstractContextManager[None]:
    hint = "It is empty, cut off, damaged or locked: download or pack it again."
    return explaining(DAMAGE, Place(name), f"cannot be unpacked ({{}}). {hint}")
