"""Mentions from sequences of IOB, IOB2, BILOU or BIOES tags."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from ..data.document import Mention, Place

_TAG = re.compile(r"([BIMELSU])[-_](\S.*)", re.IGNORECASE)
_STACK = re.compile(r"[|+](?=[BIMELSU][-_]|O(?:$|[|+]))", re.IGNORECASE)
_OUTSIDE = ("O", "o", "0", "_", "-", "")
_NO_BEGINNING = "began with an I- tag"

Tag = tuple[str, str]  # prefix and label, both as written


@lru_cache(maxsize=4096)
def parse_cell(cell: str) -> tuple[Tag | None, ...] | None:
    """A cell's tags, of which "B-ORG|U-GPE" has two. None if it holds something else."""
    tags: list[Tag | None] = []
    for piece in _STACK.split(cell):
        match = _TAG.fullmatch(piece)
        if not match and piece not in _OUTSIDE:
            return None
        tags.append((match[1], match[2]) if match else None)
    return tuple(tags)


class TagDecoder:
    """Decodes the sentences of one file. `finish` settles what only the whole file can tell."""

    def __init__(self) -> None:
        self.mentions: list[Mention] = []
        self.spellings: dict[str, Counter[str]] = defaultdict(Counter)
        self.begins_after_gap = 0

    def decode(self, cells: Sequence[str], places: Sequence[Place], offset: int) -> list[Mention]:
        """One column of one sentence, whose first token has the index `offset`."""
        mentions = []
        running: dict[int, Mention] = {}
        for index, cell in enumerate(cells, offset):
            if cell == "O" and not running:
                continue
            tags = parse_cell(cell)
            if tags is None:
                raise places[index - offset].error(
                    f"{cell[:60]!r} is not a tag such as O or B-ORG. "
                    "The line is cut off, or its columns are out of place."
                )
            before, running = running, {}
            for level, tag in enumerate(tags):
                if tag is None:
                    continue
                prefix, label = tag[0].upper(), tag[1]
                mention = before.get(level)
                if mention is None or mention.label.casefold() != label.casefold():
                    mention = None
                    self.begins_after_gap += prefix == "B"
                if mention is None or prefix in "BSU":
                    mention = Mention(((index, index),), label, place=places[index - offset])
                    mention.adjusted = "" if prefix in "BSU" else _NO_BEGINNING
                    mentions.append(mention)
                    # In "b-org" the label's own letter case is lost.
                    if not (tag[0] + label).islower():
                        self.spellings[label.casefold()][label] += 1
                mention.fragments = ((mention.start, index + 1),)
                if prefix in "BIM":
                    running[level] = mention
        self.mentions += mentions
        return mentions

    def finish(self) -> None:
        usual = {key: counts.most_common(1)[0][0] for key, counts in self.spellings.items()}
        for mention in self.mentions:
            if not self.begins_after_gap:  # IOB1, where that is the rule
                mention.adjusted = ""
            label = usual.get(mention.label.casefold(), mention.label.upper())
            if label != mention.label:
                mention.label, mention.adjusted = label, "letter case of the label"
