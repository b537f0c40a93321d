"""The things that character offsets can count."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import regex

from ..errors import NestedNERError

_WIDTHS: dict[str, Callable[[str], int]] = {
    "code-points": len,
    "utf-16": lambda piece: 2 if piece > "\uffff" else 1,
    "graphemes": lambda piece: 1,
    "bytes": lambda piece: len(piece.encode("utf-8", "surrogatepass")),
}
_LINE_ENDS = ("crlf-as-one", "lf-as-two")


class Unit(NamedTuple):
    base: str = "code-points"
    line_end: str = ""
    bom: bool = False

    def __str__(self) -> str:
        return ",".join(filter(None, [self.base, self.line_end, "bom" * self.bom]))

    @classmethod
    def parse(cls, name: str) -> "Unit":
        words = set(name.lower().replace(" ", "").split(","))
        bases, line_ends = words & _WIDTHS.keys(), words.intersection(_LINE_ENDS)
        if len(bases) > 1 or len(line_ends) > 1 or words - bases - line_ends - {"bom"}:
            raise NestedNERError(
                f"--offsets {name} is not known. Give one of {', '.join(_WIDTHS)}, and after a "
                f"comma {' or '.join(_LINE_ENDS)}, or bom, if they apply. Formats that count "
                "tokens take end-exclusive or end-inclusive."
            )
        return cls(min(bases, default="code-points"), min(line_ends, default=""), "bom" in words)

    def positions(self, text: str) -> Sequence[int]:
        """For each offset in this unit, the offset in code points, or -1."""
        if self == Unit():
            return range(len(text) + 1)
        positions, index = [0] * self.bom * (3 if self.base == "bytes" else 1), 0
        width_of = _WIDTHS[self.base]
        if self.base == "graphemes":
            pieces = regex.findall(r"\X", text)
        else:
            pieces = regex.findall(r"(?s)\r\n|.", text) if self.line_end else text
        for piece in pieces:
            if self.line_end and piece in ("\n", "\r\n"):
                positions += [index] * (1 if self.line_end == "crlf-as-one" else 2)
            else:
                positions += [index] + [-1] * (width_of(piece) - 1)
            index += len(piece)
        return [*positions, index]


def plausible_units(texts: list[str], *, graphemes: bool, stored: bool) -> Iterator[Unit]:
    """The units that could differ on these texts, likeliest first.

    Some are so rare that only `stored` strings are evidence enough for them.
    """
    yield Unit()
    wide = [text for text in texts if not text.isascii()]
    bases, line_ends = ["code-points"], [""]
    if any(max(text) > "\uffff" for text in wide):
        bases.append("utf-16")
    if (graphemes or stored) and any(map(_has_clusters, wide)):
        bases.append("graphemes")
    if stored and wide:
        bases.append("bytes")
    if any("\r\n" in text for text in texts):
        line_ends.append("crlf-as-one")
    if stored and any("\n" in text for text in texts):
        line_ends.append("lf-as-two")
    for bom, line_end, base in product([False, True][: 1 + stored], line_ends, bases):
        if Unit(base, line_end, bom) != Unit():
            yield Unit(base, line_end, bom)


def _has_clusters(text: str) -> bool:
    return len(regex.findall(r"\X", text)) < len(text) - text.count("\r\n")
