"""Find out what a file's offsets count, and turn them into code points."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import regex

from ..errors import NestedNERError
from .options import Options
from .record import Mention, Record
from .report import Report

_WIDTHS: dict[str, Callable[[str], int]] = {
    "code-points": len,
    "utf-16": lambda piece: 2 if piece > "\uffff" else 1,
    "graphemes": lambda piece: 1,
    "bytes": lambda piece: len(piece.encode("utf-8", "surrogatepass")),
}
_LINE_ENDS = ("crlf-as-one", "lf-as-two")
_INSIDE_WORD = regex.compile(r"(?<=\w)\w")
_FULL_FIT = 2

Range = tuple[int, int] | None  # None: outside the text, or inside one character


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


def to_code_points(records: list[Record], options: Options, report: Report) -> list[Record]:
    """Rewrite the offsets of one file's mentions, and mark those that do not fit their text."""
    pairs = [(record.text, mention) for record in records for mention in record.mentions]
    if not pairs:
        return records
    unit = Unit.parse(options.offsets) if options.offsets else _detect(records, pairs)
    report.units[str(unit)].append(records[0].place._replace(line=0, detail=""))
    for record in records:
        positions = unit.positions(record.text) if record.mentions else ()
        for mention in record.mentions:
            ranges = [_map(positions, *piece) for piece in _pieces(mention)]
            if None in ranges:
                mention.dropped = mention.dropped or "offsets outside the text"
            elif mention.surface is not None and not _fit(record.text, mention, ranges):
                mention.dropped = mention.dropped or "the stored string differs from the text"
            else:
                pieces = sorted(filter(None, ranges))
                mention.start, mention.end = pieces[0][0], max(end for _, end in pieces)
                mention.fragments = pieces if mention.fragments else ()
    return records


def _detect(records: list[Record], pairs: list[tuple[str, Mention]]) -> Unit:
    def read_as(unit: Unit) -> list[list[Range]]:
        return [
            [_map(positions, *piece) for piece in _pieces(mention)]
            for record in records
            if record.mentions
            for positions in [unit.positions(record.text)]
            for mention in record.mentions
        ]

    stored = any(mention.surface is not None for _, mention in pairs)
    all_stored = all(mention.surface is not None for _, mention in pairs)
    readings, fits = {}, {}
    for unit in _candidates([record.text for record in records if record.mentions], stored):
        readings[unit] = read_as(unit)
        fits[unit] = [_fit(*pair, r) for pair, r in zip(pairs, readings[unit], strict=True)]
        if all_stored and min(fits[unit]) == _FULL_FIT:
            return unit
    best = max(fits, key=lambda unit: sum(fits[unit]))
    for rival in fits:
        disputed = [
            index
            for index, (ours, theirs) in enumerate(
                zip(readings[best], readings[rival], strict=True)
            )
            # A reading that leaves the text, or contradicts the stored string, is no rival.
            if ours != theirs
            and None not in theirs
            and (pairs[index][1].surface is None or fits[rival][index])
        ]
        wins = sum(a > b for a, b in zip(fits[best], fits[rival], strict=True))
        losses = sum(a < b for a, b in zip(fits[best], fits[rival], strict=True))
        if disputed and wins <= 4 * losses:
            index = next((i for i in disputed if fits[rival][i] > fits[best][i]), disputed[0])
            text, mention = pairs[index]
            ours, theirs = (_slice(text, readings[unit][index]) for unit in (best, rival))
            raise mention.place.error(
                f"the unit of the offsets is ambiguous, because the text has {_cause(best, rival)}"
                f": {mention.start}-{mention.end} is {ours[:60]!r} as {best} and {theirs[:60]!r} "
                f"as {rival}. Choose with --offsets {best} or --offsets {rival}."
            )
    misfits = [
        index
        for index, (_, mention) in enumerate(pairs)
        if not fits[best][index] and (mention.surface is not None or None in readings[best][index])
    ]
    if len(misfits) * 2 > len(pairs):
        text, mention = pairs[misfits[0]]
        found = _slice(text, readings[best][misfits[0]])
        raise mention.place.error(
            f"{len(misfits)} of {len(pairs)} mentions do not fit the text in any unit: "
            f"{mention.start}-{mention.end} is {repr(found[:60]) if found else 'outside the text'}"
            + (f", not {mention.surface[:60]!r}" if mention.surface else "")
            + ". Restore the text that was annotated, or pass --offsets to drop these mentions."
        )
    return best


def _candidates(texts: list[str], stored: bool) -> Iterator[Unit]:
    """The units that could differ on these texts, likeliest first."""
    yield Unit()
    wide = [text for text in texts if not text.isascii()]
    bases, line_ends = ["code-points"], [""]
    if any(max(text) > "\uffff" for text in wide):
        bases.append("utf-16")
    if any(len(regex.findall(r"\X", t)) < len(t) - t.count("\r\n") for t in wide):
        bases.append("graphemes")
    if any("\r\n" in text for text in texts):
        line_ends.append("crlf-as-one")
    # These leave no trace in the text, so only stored strings are evidence enough for them.
    if stored:
        bases += ["bytes"] * bool(wide)
        line_ends += ["lf-as-two"] * any("\n" in text for text in texts)
    for bom, line_end, base in product([False, True][: 1 + stored], line_ends, bases):
        if Unit(base, line_end, bom) != Unit():
            yield Unit(base, line_end, bom)


def _pieces(mention: Mention) -> Sequence[tuple[int, int]]:
    return mention.fragments or [(mention.start, mention.end)]


def _map(positions: Sequence[int], start: int, end: int) -> Range:
    if 0 <= start <= end < len(positions) and min(positions[start], positions[end]) >= 0:
        return positions[start], positions[end]
    return None


def _slice(text: str, ranges: Sequence[Range]) -> str:
    return " ".join(text[start:end] for start, end in filter(None, ranges))


def _fit(text: str, mention: Mention, ranges: Sequence[Range]) -> int:
    """How well a reading agrees with the stored string or, without one, with word edges."""
    if None in ranges:
        return 0
    found = _slice(text, ranges)
    if mention.surface is not None:
        if found == mention.surface or _squeeze(found, " ") == _squeeze(mention.surface, " "):
            # With blanks left out, a reading that is off by one could match too.
            return _FULL_FIT if found[:1].isspace() == mention.surface[:1].isspace() else 1
        return int(_squeeze(found, "") == _squeeze(mention.surface, ""))
    if any(_INSIDE_WORD.match(text, edge) for piece in filter(None, ranges) for edge in piece):
        return 0
    return _FULL_FIT if found and found == found.strip() else 1


def _squeeze(text: str, blank: str) -> str:
    # Tools store a line break inside a mention as a space or as backslash-n.
    words = text.replace("\\n", " ").replace("\ufeff", "").split()
    return unicodedata.normalize("NFC", blank.join(words))


def _cause(first: Unit, second: Unit) -> str:
    if first.line_end != second.line_end:
        return "line ends that may count as one or as two"
    if first.base != second.base:
        return "emoji or other characters that tools count in different ways"
    return "a byte-order mark that may or may not count"
