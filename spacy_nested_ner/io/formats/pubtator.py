"""PubTator: "ID|t|title", "ID|a|abstract", then a line for each mention or relation."""

import re
from functools import partial

from ...data.document import Document, Mention, Place
from ..format import Format
from ..offsets import to_code_points
from ..options import Options
from ..report import Report
from ..source import CUT_IN_LINE, Source

_TITLE = re.compile(r"^[ \t]*[^\s|]+\|t\|", re.IGNORECASE | re.MULTILINE)
_PASSAGE = re.compile(r"([^\s|]+)\|([A-Za-z_]\w{0,30})\|(.*)", re.DOTALL)
_MENTION = re.compile(r"(\S+)[ \t]+(\d{1,12})[ \t]+(\d{1,12})[ \t](.*)", re.DOTALL)
_RELATION = re.compile(r"(\S+)[ \t]+[^\s\d]\S*[ \t]+\S.*", re.DOTALL)
_CUT_OFF = "the line is cut off or damaged. A mention is ID, start, end, text and type, with tabs."


def matches(source: Source) -> bool:
    return bool(_TITLE.search(source.text, 0, 2000))


def read(source: Source, options: Options, report: Report) -> list[Document]:
    documents: list[Document] = []
    trimmed: list[str] = []  # each record's text without the blanks at its lines' ends
    last = ""
    for number, line in source.lines():
        place, line = source.at(number), line.lstrip()
        if not line or (line.startswith("#") and not _PASSAGE.fullmatch(line)):
            continue
        last = line
        match = _PASSAGE.fullmatch(line) or _MENTION.fullmatch(line) or _RELATION.fullmatch(line)
        if not match:
            raise place.error(_CUT_OFF)
        if match.re is _PASSAGE and match[2].lower() == "t":
            documents.append(Document(match[1], match[3], [], place))
            trimmed.append(match[3].rstrip())
        elif not documents or documents[-1].id != match[1]:
            raise place.error(
                f"this line of document {match[1][:60]} does not follow its title line, "
                f"'{match[1][:60]}|t|...'. Restore that line, or join a text that was wrapped."
            )
        elif match.re is _PASSAGE:
            documents[-1].text += f" {match[3]}" if match[3] else ""
            trimmed[-1] += f" {match[3]}".rstrip()
        elif match.re is _MENTION:
            documents[-1].mentions.append(_mention(int(match[2]), int(match[3]), match[4], place))
    if documents and not source.text.endswith(("\n", "\r")) and _is_cut_off(last, documents):
        raise source.at_offset(len(source.text)).error(CUT_IN_LINE)
    for document, text in zip(documents, trimmed, strict=True):
        # The blanks may be part of the text, or an editor's, which the offsets do not count.
        document.text = max(document.text, text, key=partial(_count_fitting, document.mentions))
    return to_code_points(documents, options, report)


def _count_fitting(mentions: list[Mention], text: str) -> int:
    return sum(text[mention.start : mention.end] == mention.text for mention in mentions)


def _mention(start: int, end: int, rest: str, place: Place) -> Mention:
    if "\t" in rest.strip():
        surface, label = rest.split("\t")[:2]
    else:
        # With spaces for tabs, only the offsets tell where the text ends.
        words = rest.split()
        count = len(rest.lstrip()[: end - start].split())
        surface, label = " ".join(words[:count]), "".join(words[count : count + 1])
    if not label.strip():
        raise place.error(_CUT_OFF)
    return Mention.continuous(start, end, label, text=surface, place=place)


def _is_cut_off(last_line: str, documents: list[Document]) -> bool:
    if _PASSAGE.fullmatch(last_line):
        return not last_line.rstrip().endswith((".", "?", "!", "|", ")", "]", '"'))
    labels = [mention.label for document in documents for mention in document.mentions]
    return (
        bool(labels)
        and last_line.endswith(labels[-1])
        and labels.count(labels[-1]) == 1
        and any(label.startswith(labels[-1]) for label in labels[:-1])
    )


FORMAT = Format("pubtator", "PubTator", matches=matches, read=read)
