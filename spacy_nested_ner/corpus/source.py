"""One input file, wherever it lies, and its text."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ..data.document import Place

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_LINE_END = re.compile(r"\r{0,2}\n|\r")
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{5}|[\x80-\xff]{8}")


@dataclass
class Source:
    name: str  # for messages
    path: PurePosixPath  # inside the input folder or archive
    load: Callable[[], bytes]
    encoding: str | None = None  # the user's choice
    companion: "Source | None" = None  # the text of a brat .ann file
    guessed_encoding: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def at(self, line: int = 0, detail: str = "") -> Place:
        return Place(self.name, line, detail)

    @cached_property
    def data(self) -> bytes:
        return self.load()

    @cached_property
    def text(self) -> str:
        """The decoded file, with its line ends as they are and no byte-order mark."""
        text = self._decode().lstrip("\ufeff")
        # Stray control characters occur in text taken from PDF files, but never NUL.
        if "\x00" in text or len(_CONTROL.findall(text[:2000])) > 2 + len(text[:2000]) // 20:
            raise self._binary(text)
        return text

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines. Unlike str.splitlines, only CR and LF end one."""
        start = number = 0
        for number, match in enumerate(_LINE_END.finditer(self.text), 1):
            yield number, self.text[start : match.start()].lstrip("\ufeff")
            start = match.end()
        if start < len(self.text):
            yield number + 1, self.text[start:]

    def at_offset(self, offset: int) -> Place:
        return self.at(len(_LINE_END.findall(self.text, 0, offset)) + 1)

    def _decode(self) -> str:
        encoding = self.encoding or json.detect_encoding(self.data)
        try:
            return self.data.decode(encoding)
        except UnicodeError as error:
            valid = self.data[: getattr(error, "start", 0)]
        if self.encoding is None and encoding == "utf-8":
            if b"\x00" in self.data:
                raise self._binary(self.data.decode("latin-1"))
            # Damaged UTF-8 and other alphabets must not pass for Windows-1252.
            if self.data.decode("utf-8", "ignore").isascii() and not _NOT_WESTERN.search(self.data):
                text = self.data.decode("cp1252", "replace")
                if "\ufffd" not in text:
                    self.guessed_encoding = True
                    return text
        raise self.at(valid.count(b"\n") + 1).error(
            f"not valid {encoding} text. The file is cut off, binary or in another encoding: "
            "save it again as UTF-8, or name its encoding with --encoding."
        )

    def _binary(self, text: str) -> Exception:
        first = _CONTROL.search(text)
        return self.at(text.count("\n", 0, first.start() if first else 0) + 1).error(
            "binary data, not text. Export the annotations again in a text format."
        )
