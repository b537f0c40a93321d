"""brat standoff: https://brat.nlplab.org/standoff.html"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from ...data.document import Document, InputError, Mention, tidy_fragments
from .. import brat_config
from ..format import NO_LABEL, Format, Setup, Writer, free_path
from ..offsets import to_code_points
from ..options import Options
from ..report import Report
from ..source import Source
from ..tables import spell_fragments

_OFFSETS = r"\d{1,12} +\d{1,12}(?: ?; ?\d{1,12} +\d{1,12})*"
# The label may hold spaces and digits, so a tab after the offsets is what tells them apart.
_ENTITY = re.compile(rf"T\S*\s+(\S[^\t]{{0,200}}?)[ \t]({_OFFSETS}) *(?:\t(.*))?", re.DOTALL)
_ENTITY_NO_TABS = re.compile(rf"T\S* +(\S.{{0,200}}?) +({_OFFSETS})(?: +(.*))?", re.DOTALL)
_ENTITY_ID = re.compile(r"T(\d\S*(\s|$)|\S*\t|$)")
_OTHER = re.compile(r"([REAMN#]\d\S*|[REAMN#]\S*(?=\t)|\*)\s")
_REFERENCE = re.compile(r"(?<=[ :])[TRE]\d\S*")
_LINE = re.compile(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")  # as str.splitlines has it


def read(source: Source, options: Options, report: Report) -> list[Document]:
    if source.companion is None:
        raise source.at().error(
            f"its text, {source.path.with_suffix('.txt').name}, is missing. "
            "Put that file beside it."
        )
    text = source.companion.text
    mentions: list[Mention] = []
    stray, links = [], []
    for number, line in source.lines():
        line = line.lstrip()
        if _ENTITY_ID.match(line):
            mentions.append(_mention(source, number, line))
        elif _OTHER.match(line):
            links.append(line)
        elif line and mentions and _continues(mentions[-1], line):
            mentions[-1].text = f"{mentions[-1].text} {line}"
        elif line:
            stray.append(source.at(number))
    if stray and not (mentions or links):
        raise stray[0].error("not brat standoff. A line looks like 'T1<tab>ORG 0 4<tab>Sony'.")
    if stray:
        report.notes["lines that are not brat annotations were left out"] += stray
    if mentions:
        _check_whole(source, mentions, text)
    document = Document(source.path.stem, text, mentions, source.at(), links=links)
    with suppress(InputError):  # the annotations stand without an annotation.conf that is not text
        config = source.config.text if source.config else ""
        report.brat_config = report.brat_config or config
        labels = brat_config.read_labels(config)
        for mention in mentions:
            mention.label = labels.get(mention.label, mention.label)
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
    return Mention(
        fragments, label, text=surface or None, place=source.at(number), id=line.split()[0]
    )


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
    files = [(each.id, each.text, list(_entities(each)), whole_links(each)) for each in documents]
    return json.dumps(files).encode("ascii")


def _entities(document: Document) -> Iterable[tuple[str, str, str]]:
    """(id, label, the rest of the line). A mention keeps the id that it had in brat."""
    taken, text = {mention.id for mention in document.mentions}, document.text
    fresh = (name for number in count(1) if (name := f"T{number}") not in taken)
    unused = taken - {""}
    for mention in document.mentions:
        # An annotation is one line, so brat makes a fragment of each line of a mention.
        lines = (line.span() for ends in mention.fragments for line in _LINE.finditer(text, *ends))
        pieces = [piece for line in lines for piece in tidy_fragments(text, [line])]
        name = mention.id if mention.id in unused else next(fresh)
        unused.discard(name)
        if surface := " ".join(text[start:end] for start, end in pieces):
            yield name, mention.label or NO_LABEL, f"{spell_fragments(pieces)}\t{surface}"


def whole_links(document: Document) -> list[str]:
    """Its relations, events, attributes and notes, less those of mentions that were dropped."""
    links = [line for line in document.links if len(line.split()) > 1]
    while True:
        ids = {mention.id for mention in document.mentions} | {line.split()[0] for line in links}
        kept = [each for each in links if ids.issuperset(_REFERENCE.findall(_arguments(each)))]
        if kept == links:
            return links
        links = kept


def _arguments(line: str) -> str:
    return line.split(maxsplit=1)[1].partition("\t")[0]


def join(parts: Iterable[bytes], target: Path, setup: Setup) -> None:
    target.mkdir()
    types, all_links = brat_config.name_types(setup.labels, setup.brat_config), []
    files = (file for part in parts for file in json.loads(part))
    for number, (id, text, entities, links) in enumerate(files, 1):
        path = free_path(target, id, ".ann", number)
        lines = [*(f"{name}\t{types[label]} {rest}" for name, label, rest in entities), *links]
        path.write_bytes("".join(f"{line}\n" for line in lines).encode("utf-8"))
        path.with_suffix(".txt").write_bytes(text.encode("utf-8"))
        all_links += links
    config = brat_config.write_config(types, setup.brat_config, all_links)
    (target / brat_config.FILE_NAME).write_bytes(config.encode("utf-8"))
    if renamed := {label: name for label, name in types.items() if name != label}:
        (target / "visual.conf").write_bytes(brat_config.write_visual_config(renamed).encode())


FORMAT = Format("brat", "brat", (".ann",), read=read, writer=Writer(encode, join, is_folder=True))
