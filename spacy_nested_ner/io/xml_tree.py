"""An XML file as a tree whose elements know their line. No entity is expanded and no DTD read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

from . import limits
from .source import Source

# XML 1.1 may refer to control characters, which expat refuses. Noncharacters stand in for them.
_STAND_INS = 0xFDD0
_RESTORE = {_STAND_INS + code: code for code in range(32)}
_CONTROL = re.compile(r"&#(?:([1-8]|1[124-9]|2\d|3[01])|x0*([1-8BCEF]|1[0-9A-F]));", re.IGNORECASE)
# Some Java versions write an emoji as references to its two halves.
_HALVES = re.compile(r"&#(5[56]\d{3});&#(5[67]\d{3});")
_BARE_AMPERSAND = re.compile(r"&(?!#?\w{1,30};)")


@dataclass(slots=True)
class Element:
    name: str  # without its prefix
    prefix: str
    attributes: dict[str, str]
    line: int
    content: list["Element | str"]

    def children(self, name: str | None = None) -> list["Element"]:
        elements = (each for each in self.content if isinstance(each, Element))
        return [each for each in elements if name in (None, each.name)]

    def walk(self) -> Iterator["Element"]:
        """Itself and all elements inside it, in the order of the file."""
        waiting = [self]
        while waiting:
            yield (element := waiting.pop())
            waiting += reversed(element.children())

    @property
    def text(self) -> str:
        return "".join(each if isinstance(each, str) else each.text for each in self.content)

    @property
    def has_own_text(self) -> bool:
        return any(isinstance(each, str) and each.strip() for each in self.content)

    def text_of(self, name: str) -> str | None:
        return next((child.text for child in self.children(name)), None)


def looks_like_xml(source: Source) -> bool:
    return bool(re.match(r"\s*<[?!\w]", source.text))


def parse_xml(source: Source, *, loosely: bool = False) -> Element:
    """The root. With `loosely`, a file that declares nothing may lack one, as SGML corpora do."""
    xml = source.text.lstrip()  # expat allows nothing before the declaration
    lines_before = source.text.count("\n", 0, len(source.text) - len(xml))
    if loosely and not re.search(r"<\?xml|<!DOCTYPE|<!\[CDATA", xml, re.IGNORECASE):
        xml = f"<file>{_BARE_AMPERSAND.sub('&amp;', xml)}</file>"
    xml = _HALVES.sub(_join_halves, xml)
    xml, controls = _CONTROL.subn(lambda m: chr(_STAND_INS + int(m[1] or f"0x{m[2]}", 0)), xml)
    parser = expat.ParserCreate("utf-8")
    path = [Element("", "", {}, 0, [])]

    def start(name: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber + lines_before
        if len(path) > limits.NESTING:
            raise source.at(line).error(f"elements nest deeper than the limit of {limits.NESTING}.")
        if controls:
            attributes = {key: value.translate(_RESTORE) for key, value in attributes.items()}
        prefix, _, name = name.rpartition(":")
        path[-1].content.append(element := Element(name, prefix, attributes, line, []))
        path.append(element)

    def characters(data: str) -> None:
        path[-1].content.append(data.translate(_RESTORE) if controls else data)

    def refuse_entity(name: str, *_: object) -> None:
        raise source.at(parser.CurrentLineNumber + lines_before).error(
            f"the XML entity {name!r} is not expanded. Write the characters in its place."
        )

    parser.buffer_text = True
    parser.specified_attributes = True  # a DTD's defaults would multiply with the elements
    parser.StartElementHandler, parser.CharacterDataHandler = start, characters
    parser.EndElementHandler = lambda _: path.pop()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(xml.encode("utf-8", "surrogatepass"), True)
    except expat.ExpatError as error:
        raise source.at(error.lineno + lines_before).error(
            f"the XML is cut off or damaged ({expat.ErrorString(error.code)}). "
            "Copy or export it again."
        ) from None
    return path[0].children()[0]


def _join_halves(match: re.Match[str]) -> str:
    halves = (chr(int(match[1])) + chr(int(match[2]))).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "surrogatepass")
