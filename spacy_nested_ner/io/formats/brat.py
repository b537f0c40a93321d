"""brat standoff: https://brat.nlplab.org/standoff.html"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...data.document import Document, Mention
from ..format import Format, Writer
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
_NAME_BYTES = 200
_NO_LABEL = "Entity"
_CONFIG = """[entities]
{labels}

[relations]
<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>

[events]

[attributes]
"""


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
    document = Document(source.path.stem, text, mentions, source.at())
    document.annotator = str(source.path.parent)
    to_code_points([document], options, report)
    for mention in mentions:
        if mention.dropped and mention.end > len(text) + 1:
            raise mention.place.error(
                f"the mention ends at {mention.end}, but {source.companion.name} has only "
                f"{len(text)} characters. That file is cut off or is another text: restore it."
            )
    return [document]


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


def encode(documents: Sequence[Document]) -> bytes:
    files = [
        {
            "id": document.id,
            "text": document.text,
            "labels": sorted({mention.label or _NO_LABEL for mention in document.mentions}),
            "ann": "".join(_annotations(document)),
        }
        for document in documents
    ]
    return json.dumps(files).encode("ascii")


def _annotations(document: Document) -> Iterable[str]:
    for number, mention in enumerate(document.mentions, 1):
        start, end = mention.extent
        surface = re.sub(r"[\r\n]", " ", document.text[start:end])  # an annotation is one line
        yield f"T{number}\t{mention.label or _NO_LABEL} {start} {end}\t{surface}\n"


def join(parts: Iterable[bytes], target: Path) -> None:
    target.mkdir()
    labels: set[str] = set()
    documents = (document for part in parts for document in json.loads(part))
    for number, document in enumerate(documents, 1):
        name = _file_name(document["id"])
        if (target / f"{name}.ann").exists():
            name += f"~{number}"
        (target / f"{name}.txt").write_bytes(document["text"].encode("utf-8"))
        (target / f"{name}.ann").write_bytes(document["ann"].encode("utf-8"))
        labels.update(document["labels"])
    config = _CONFIG.format(labels="\n".join(sorted(labels)))
    (target / "annotation.conf").write_bytes(config.encode("utf-8"))


def _file_name(document_id: str) -> str:
    """An id is any text. It must not lead out of the folder, hide the file or be too long."""
    name = re.sub(r"^\.|[^\w.-]", "_", document_id.removesuffix(".txt"))
    return name.encode("utf-8")[:_NAME_BYTES].decode("utf-8", "ignore") or "_"


FORMAT = Format("brat", "brat", (".ann",), read=read, writer=Writer(encode, join, is_folder=True))
