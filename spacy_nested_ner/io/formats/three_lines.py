"""Tokens, part-of-speech tags and mentions ("0,2 ORG|1,2 GPE") on a line each."""

import re
from itertools import islice, pairwise

from ...data.document import Document, Mention, Place
from ..format import Format
from ..options import Options
from ..report import Report
from ..source import Source
from ..tokens import document_from_tokens, make_half_open
from . import columns

_MENTION = re.compile(r"\s*(\d{1,9},\d{1,9}(?:,\d{1,9},\d{1,9})*)\s+([^\s|]+)\s*")
_WORD = re.compile(r"[^ \t]+")


def matches(source: Source) -> bool:
    lines = [line.strip() for _, line in islice(source.lines(), 2000)]
    last_lines = (line for line, after in pairwise([*lines[1:], ""]) if not after)
    return any(map(_is_mention_line, last_lines)) and not columns.matches(source)


def read(source: Source, options: Options, report: Report) -> list[Document]:
    lines = [line.strip(" \t") for _, line in source.lines()] + [""] * 4
    sentences, uneven = [], []
    index = 0
    while index < len(lines):
        if not lines[index]:
            index += 1
            continue
        place, words = source.at(index + 1), _WORD.findall(lines[index])
        index += 1
        tags = None
        if not _is_mention_line(lines[index]):
            tags = _WORD.findall(lines[index]) or None
            if tags and len(tags) != len(words):
                uneven.append(source.at(index + 1))
            index += 1
        mentions = []
        # After an empty line, a line of text is the next sentence.
        if lines[index] and (
            lines[index - 1] or (_is_mention_line(lines[index]) and not lines[index + 1])
        ):
            pieces = lines[index].rstrip("|").split("|")
            mentions = [_mention(piece, source.at(index + 1)) for piece in pieces]
            index += 1
        sentences.append((place, words, tags, mentions))
    # A published GENIA file has a few such lines. Many of them mean that lines are out of step.
    if uneven and (
        len(uneven) * 10 > len(sentences) or uneven[-1] == source.at_offset(len(source.text))
    ):
        raise uneven[-1].error(
            "this line should have a part-of-speech tag for each token of the line above. "
            "The file is cut off, or a line is missing."
        )
    if uneven:
        report.notes["part-of-speech tags left out, as they do not match the tokens"] += uneven
    if len(sentences) > 1 and sentences[-2][2] and not sentences[-1][2]:
        raise sentences[-1][0].error("the file is cut off: this sentence has no line of tags.")
    make_half_open([(words, found) for _, words, _, found in sentences], False, options, report)
    return [
        document_from_tokens(
            f"{source.path.stem}:{number}",
            words,
            mentions,
            place,
            tags=tags if len(tags or ()) == len(words) else None,
            sentence_starts=[0],
        )
        for number, (place, words, tags, mentions) in enumerate(sentences, 1)
    ]


def _is_mention_line(line: str) -> bool:
    return bool(_MENTION.fullmatch(line.partition("|")[0]))


def _mention(piece: str, place: Place) -> Mention:
    match = _MENTION.fullmatch(piece)
    if not match:
        raise place.error(
            f"{piece[:60]!r} is not a mention such as '0,2 ORG'. "
            "The file is cut off, or the empty line before a sentence is missing."
        )
    numbers = [int(number) for number in match[1].split(",")]
    pieces = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    start, end = pieces[0]
    # In ACE's files a second range, inside the first, is the mention's head.
    is_whole = all(start <= first and last <= end for first, last in pieces)
    # GENIA's prefix goes, so that its labels are those that its XML gives.
    label = match[2].removeprefix("G#")
    return Mention(pieces[:1] if is_whole else pieces, label, place=place)


FORMAT = Format("three-lines", "three lines per sentence", matches=matches, read=read)
