"""For the formats that count tokens: their ranges, and IOB, IOB2, BILOU or BIOES tags."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from ..data.document import Document, Mention, Place
from ..data.text import is_unspaced
from .offsets import ENDS
from .options import Options
from .report import Report

NO_LABEL = "ENTITY"  # for formats that mark mentions and give them no label
_TAG = re.compile(r"([BIMELSU])[-_](\S.*)", re.IGNORECASE)
_STACK = re.compile(r"[|+](?=[BIMELSU][-_]|O(?:$|[|+]))", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"\|(?:\w+=[^|]*|NoSpaceAfter)(?=\||$)")  # as in B-LOC|SpaceAfter=No
_PAUSE = re.compile("[,;.，。；、]?")  # a token that seldom ends a mention, or none
_OUTSIDE = ("O", "o", "0", "_", "-", "")
_PREFIXES = set("BIMELSU")
_MOSTLY_BARE = 0.6
_NO_BEGINNING = "began with an I- tag"

Tag = tuple[str, str]  # prefix and label, both as written


def document_from_tokens(
    id: str,
    words: Sequence[str],
    mentions: list[Mention],
    place: Place,
    *,
    spaces: Sequence[object] | None = None,
    tags: Sequence[str] | None = None,
    sentence_starts: Sequence[int] | None = None,
) -> Document:
    """Join the words, and turn the mentions' half-open token ranges into characters."""
    pieces, tokens, position = [], [], 0
    for word, space in zip(words, map(bool, spaces or _guess_spaces(words)), strict=False):
        tokens.append((position, position + len(word)))
        pieces.append(word + " " * space)
        position += len(word) + space
    for mention in mentions:
        ranges = mention.fragments
        if any(start == end for start, end in ranges):
            mention.dropped = mention.dropped or "empty or only whitespace"
        elif not all(0 <= start < end <= len(words) for start, end in ranges):
            mention.dropped = mention.dropped or "offsets outside the text"
        else:
            mention.fragments = tuple(sorted((tokens[a][0], tokens[b - 1][1]) for a, b in ranges))
    if sentence_starts is not None:
        sentence_starts = [tokens[index][0] for index in sentence_starts if index < len(tokens)]
    text = "".join(pieces)
    return Document(id, text, mentions, place, tokens, tags, sentence_starts)


def _guess_spaces(words: Sequence[str]) -> list[bool]:
    """Text in a script without spaces has them only between the words of another script."""
    if sum(map(is_unspaced, words)) * 3 <= len(words):
        return [True] * (len(words) - 1) + [False]
    is_word = [word[:1].isalnum() and not is_unspaced(word) for word in words]
    pairs = zip(pairwise(is_word), pairwise(words), strict=True)
    # Where each character is a token, "2", "0" is one number.
    return [all(both) and len("".join(pair)) > 2 for both, pair in pairs] + [False]


def has_space(value: object) -> bool:
    """What a field such as space_after says of its token."""
    return str(value).lower() not in ("", "0", "0.0", "false", "no", "n", "none")


def make_half_open(
    sentences: Sequence[tuple[Sequence[str], list[Mention]]],
    inclusive: bool,
    options: Options,
    report: Report,
) -> None:
    """Settle whether one file's ends are inclusive, starting from its format's convention."""
    pairs = [(w, m) for w, mentions in sentences for m in mentions if not m.dropped]
    if not pairs:
        return
    if options.offset_words.intersection(ENDS):
        inclusive = "end-inclusive" in options.offset_words
    else:
        inclusive = _detect(pairs, inclusive)
    report.units[f"tokens, {ENDS[inclusive]}"].append(Place(pairs[0][1].place.file))
    if inclusive:
        for _, mention in pairs:
            mention.fragments = tuple((start, end + 1) for start, end in mention.fragments)


def _detect(pairs: list[tuple[Sequence[str], Mention]], inclusive: bool) -> bool:
    fits = [
        sum(
            "".join("".join(words[m.start : m.end + extra]).split()) == "".join(m.text.split())
            for words, m in pairs
            if m.text
        )
        for extra in (0, 1)
    ]
    if fits[0] != fits[1]:
        return fits[1] > fits[0]
    empty = [mention for _, mention in pairs if mention.start == mention.end]
    beyond = [mention for words, mention in pairs if mention.end == len(words)]
    # Those whose last token would be punctuation, or whose next one would, with the end included.
    on_pause, before_pause = (
        [m for words, m in pairs if _PAUSE.fullmatch("".join(words[m.end + n : m.end + n + 1]))]
        for n in (0, 1)
    )
    # Where tokens are characters, few mentions have just one, so none need look empty.
    is_characters = all(len(word) == 1 for words, m in pairs for word in words[m.start : m.end])
    if inclusive and not empty and (beyond or len(on_pause) * 10 > len(pairs)):
        odd, cause = (beyond or on_pause)[0], "runs on too far if its end is included"
    elif not inclusive and len(empty) * 10 > len(pairs) and not beyond:
        odd, cause = empty[0], "is empty unless its end is included"
    elif not inclusive and is_characters and not on_pause and len(before_pause) * 10 > len(pairs):
        odd, cause = before_pause[0], "stops one character before its clause does"
    else:
        return inclusive
    raise odd.place.error(
        f"the ends of the mentions are ambiguous. They should be {ENDS[inclusive]} in this "
        f"format, but {odd.start}-{odd.end} {cause}. Choose with --offsets {' or '.join(ENDS)}."
    )


@lru_cache(maxsize=4096)
def parse_cell(cell: str) -> tuple[Tag | None, ...] | None:
    """A cell's tags, of which "B-ORG|U-GPE" has two. None if it holds something else."""
    tags: list[Tag | None] = []
    for piece in _STACK.split(_ATTRIBUTE.sub("", f"|{cell}")[1:] or cell):
        match = _TAG.fullmatch(piece)
        if not match and piece not in _OUTSIDE:
            return None
        tags.append((match[1], match[2]) if match else None)
    return tuple(tags)


def find_completion(cells: Iterable[str]) -> Callable[[str], str] | None:
    """If one file's tags lack their prefix ("LOC") or their label ("B"), what makes them whole."""
    counts = Counter(cell for cell in cells if cell not in _OUTSIDE)
    whole = {cell for cell in counts if parse_cell(cell) is not None}
    bare = counts.keys() - whole
    prefixes = {cell[0].upper() for cell in whole}
    if prefixes & set("BI"):  # a few cells without a prefix are damage
        if sum(counts[cell] for cell in bare) <= _MOSTLY_BARE * counts.total():
            return None
    elif not bare and (not whole or prefixes & set("SU")):  # but "E-MAIL" alone ends nothing
        return None
    if not all(re.match(r"(?![BI][-_]$)[^\W\d]", cell) for cell in counts):
        return None
    letters = {cell for cell in counts if cell.upper() in _PREFIXES}
    # Among these, any other cell is damage, which the decoder will name.
    if letters & set("BIbi") and sum(map(counts.__getitem__, letters)) * 2 > counts.total():
        return lambda cell: f"{cell}-{NO_LABEL}" if cell.upper() in _PREFIXES else cell
    return lambda cell: cell if cell in _OUTSIDE else f"I-{cell}"


class TagDecoder:
    """Decodes the sentences of one file. `finish` settles what only the whole file can tell."""

    def __init__(self) -> None:
        self.mentions: list[Mention] = []
        self.letter_cases: dict[str, Counter[str]] = defaultdict(Counter)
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
                        self.letter_cases[label.casefold()][label] += 1
                mention.fragments = ((mention.start, index + 1),)
                if prefix in "BIM":
                    running[level] = mention
        self.mentions += mentions
        return mentions

    def finish(self) -> None:
        usual = {key: counts.most_common(1)[0][0] for key, counts in self.letter_cases.items()}
        for mention in self.mentions:
            if not self.begins_after_gap:  # IOB1, where that is the rule
                mention.adjusted = ""
            label = usual.get(mention.label.casefold(), mention.label.upper())
            if label != mention.label:
                mention.label, mention.adjusted = label, "letter case of the label"
