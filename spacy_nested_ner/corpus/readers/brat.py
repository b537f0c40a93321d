"""brat standoff: https://brat.nlplab.org/standoff.html"""

import re

from ...data.document import Document, Mention
from ..offsets import to_code_points
from ..options import Options
from ..report import Report
from ..source import Source

_OFFSETS = r"\d{1,12} +\d{1,12}(?: ?; ?\d{1,12} +\d{1,12})*"
# The label may hold spaces and digits, so a tab after the offsets is what tells them apart.
_ENTITY = re.compile(rf"T\S*\s+(\S[^\t]{{0,200}}?)[ \t]({_OFFSETS}) *(?:\t(.*))?", re.DOTALL)
_ENTITY_NO_TABS = re.compile(rf"T\S* +(\S.{{0,200}}?) +({_OFFSETS})(?: +(.*))?", re.DOTALL)
_ENTITY_ID = re.compile(r"T(\d\S*(\s|$)|\S*\t|$)")
_OTHER = re.compile(r"([REAMN#]\d\S*|[REAMN#]\S*(?=\t)|\*)\s")


def read(source: Source, options: Options, report: Report) -> list[Document]:
    if source.companion is None:
        raise source.at().error(
            f"its text, {source.path.with_suffix('.txt').name}, is missing. "
            "Put that file beside it."
        )
    text = source.companion.text
    mentions: list[Mention] = []
    stray, known = [], False
    for number, line in source.lines():
        line = line.lstrip()
        if _ENTITY_ID.match(line):
            mentions.append(_mention(source, number, line))
        elif _OTHER.match(line):
            known = True
        elif line and mentions and _continues(mentions[-1], line):
            mentions[-1].text = f"{mentions[-1].text} {line}"
        elif line:
            stray.append(source.at(number))
    if stray and not (mentions or known):
        raise stray[0].error("not brat standoff. A line looks like 'T1<tab>ORG 0 4<tab>Sony'.")
    if stray:
        report.notes["lines that are not brat annotations were left out"] += stray
    if mentions:
        _check_whole(source, mentions, text)
    record = Document(source.path.stem, text, mentions, source.at())
    record.annotator = str(source.path.parent)
    to_code_points([record], options, report)
    for mention in mentions:
        if mention.dropped and mention.end > len(text) + 1:
            raise mention.place.error(
                f"the mention ends at {mention.end}, but {source.companion.name} has only "
                f"{len(text)} characters. That file is cut off or is another text: restore it."
            )
    return [record]


def _mention(source: Source, number: int, line: str) -> Mention:
    match = _ENTITY.fullmatch(line) if "\t" in line else None
    match = match or _ENTITY_NO_TABS.fullmatch(line.replace("\t", " "))
    if not match:
        raise source.at(number).error(
            "the line is cut off or damaged. It should look like 'T1<tab>ORG 0 4<tab>Sony'."
        )
    label, offsets, surface = match.groups()
    numbers = [int(digits) for digits in re.findall(r"\d+", offsets)]
    fragments = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    return Mention(fragments, label, text=surface or None, place=source.at(number))


def _missing_characters(mention: Mention) -> int:
    return sum(end - start for start, end in mention.fragments) - len(mention.text or "")


def _continues(mention: Mention, line: str) -> bool:
    """Some tools write a line break inside a mention as it is."""
    return mention.text is not None and _missing_characters(mention) >= len(line)


def _check_whole(source: Source, mentions: list[Mention], text: str) -> None:
    last = mentions[-1]
    if source.text.endswith(("\n", "\r")) or last.place != source.at_offset(len(source.text)):
        return
    if last.text is None:
        cut = len(mentions) == 1 or mentions[0].text is not None
    else:
        covered = text[last.start : last.end].strip()
        cut = covered.startswith(last.text.strip()) and covered != last.text.strip()
    if cut:
        raise last.place.error("the file is cut off in this line. Copy or export it again.")
