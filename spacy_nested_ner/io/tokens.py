"""Records for the formats that count tokens instead of characters."""

from collections.abc import Sequence

from ..data.document import Document, Mention, Place
from .notes import Notes
from .options import Options

ENDS = ("end-exclusive", "end-inclusive")


def record_from_tokens(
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
    for index, word in enumerate(words):
        space = index < len(words) - 1 if spaces is None else bool(spaces[index])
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


def make_half_open(
    sentences: Sequence[tuple[Sequence[str], list[Mention]]],
    inclusive: bool,
    options: Options,
    report: Notes,
) -> None:
    """Settle whether one file's ends are inclusive, starting from its format's convention."""
    pairs = [(w, m) for w, mentions in sentences for m in mentions if not m.dropped]
    if not pairs:
        return
    if options.offsets in ENDS:
        inclusive = options.offsets == "end-inclusive"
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
    if inclusive and beyond and not empty:
        odd, cause = beyond[0], "ends after the last token if its end is included"
    elif not inclusive and len(empty) * 10 > len(pairs) and not beyond:
        odd, cause = empty[0], "is empty unless its end is included"
    else:
        return inclusive
    raise odd.place.error(
        f"the ends of the mentions are ambiguous. They should be {ENDS[inclusive]} in this "
        f"format, but {odd.start}-{odd.end} {cause}. Choose with --offsets {' or '.join(ENDS)}."
    )
