"""Cuts inside words, learned from where the gold's mentions start and end.

Cutting too often costs little, since a mention may have many tokens. Cutting too seldom loses it.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from spacy.strings import get_string_id

from .text import is_mark

_MOST_INFIXES = 8
_LONGEST_AFFIX = 10
# Tokens change only for a gain that would show in the score: so many mentions, and such a share.
_FEWEST_SAVED, _SHARE_FOR_INFIXES, _SHARE_FOR_AFFIXES = 5, 0.002, 0.01
# A script is cut into characters if affixes leave such a share. A syllable says more than a letter.
_SHARE_FOR_SYLLABLES, _SHARE_FOR_LETTERS = 0.02, 0.15
_LETTER = r"[^\W\d_]"
_INSEPARABLE = regex.compile(r"\X|.\p{M}", regex.DOTALL)


class Cuts(NamedTuple):
    """None of these holds a word of the training text."""

    infixes: tuple[str, ...] = ()  # patterns for spaCy's tokenizer, at punctuation and digits
    prefixes: frozenset[int] = frozenset()  # hashes
    suffixes: frozenset[int] = frozenset()
    scripts: frozenset[str] = frozenset()  # those that are cut into characters

    def describe(self) -> str:
        counts = {
            "infix rule(s)": self.infixes,
            "prefix(es)": self.prefixes,
            "suffix(es)": self.suffixes,
        }
        parts = [f"{len(each)} {name}" for name, each in counts.items() if each]
        return ", ".join(
            [*parts, *(f"{name.title()} by character" for name in sorted(self.scripts))]
        )


class Miss(NamedTuple):
    """An edge of a gold mention that lies inside a word."""

    document: int
    place: int  # of the word in the document
    word: str
    offset: int
    is_start: bool


@lru_cache(50_000)
def cut_word(word: str, cuts: Cuts) -> tuple[int, ...]:
    """Offsets inside the word. Affixes are taken off again and again, as they may be stacked, and
    so that a stem is cut alike whatever surrounds it.
    """
    inside = range(1, len(word))
    before, after = [0], [len(word)]
    for offset in inside:
        pieces = (word[start:offset] for start in before[-_LONGEST_AFFIX:])
        if not is_mark(word[offset]) and not cuts.prefixes.isdisjoint(map(_key, pieces)):
            before.append(offset)
    for offset in reversed(inside):
        pieces = (word[offset:end] for end in after[-_LONGEST_AFFIX:])
        if not cuts.suffixes.isdisjoint(map(_key, pieces)):
            after.append(offset)
    between = (
        offset
        for offset in inside
        if cuts.scripts.intersection(map(_script, word[offset - 1 : offset + 1]))
        and not is_mark(word[offset])
    )
    return (*before[1:], *after[1:], *between)


def propose_infixes(misses: Iterable[Miss]) -> tuple[str, ...]:
    """The rules that most misses need. One for a rare cut is likelier to follow an error."""
    needed = Counter(_infix(*word[offset - 1 : offset + 1]) for *_, word, offset, _ in misses)
    rules = [rule for rule, count in needed.most_common() if rule and count * 100 >= needed.total()]
    return tuple(rules[:_MOST_INFIXES])


def are_infixes_worth(n_saved: int, n_mentions: int) -> bool:
    return n_saved >= max(_FEWEST_SAVED, _SHARE_FOR_INFIXES * n_mentions)


def _infix(left: str, right: str) -> str | None:
    if _INSEPARABLE.fullmatch(left + right):
        return None
    if left.islower() and right.isupper() and (left + right).isascii():
        return "(?<=[a-z])(?=[A-Z])"
    kinds = _kind(left), _kind(right)
    # Nothing tells such a cut from the inside of any other word or number.
    if kinds in ((_LETTER, _LETTER), (r"\d", r"\d")) or (is_mark(left) and kinds[1] == _LETTER):
        return None
    return "(?<={})(?={})".format(*kinds)


def _kind(character: str) -> str:
    kinds = (kind for kind in (_LETTER, r"\d") if re.match(kind, character))
    return next(kinds, re.escape(character))


class _Affix(NamedTuple):
    text: str
    is_prefix: bool


def learn_affixes(
    misses: Sequence[Miss], n_mentions: int, words: Callable[[], Iterable[str]]
) -> Cuts:
    """For each script, the prefixes and suffixes that its misses show, or else its characters."""
    chosen: dict[_Affix, int] = {}
    scripts = set()
    for script, stems in _find_affixes(misses).items():
        # What the training set has only once stands for what a new text will have and it has not.
        saved = {
            affix: len(own)
            for affix, own in stems.items()
            if len(affix.text) <= _LONGEST_AFFIX
            and len(set(own) if len(affix.text) > 2 else own) > 1
        }
        left = sum(map(len, stems.values())) - sum(saved.values())
        share = _SHARE_FOR_SYLLABLES if script == "HANGUL" else _SHARE_FOR_LETTERS
        if left >= max(_FEWEST_SAVED, share * n_mentions):
            scripts.add(script)
        elif sum(saved.values()) >= max(_FEWEST_SAVED, _SHARE_FOR_AFFIXES * n_mentions):
            chosen |= {affix: 1 for affix in stems if len(affix.text) <= 2} | saved
    seen: Counter[tuple[str, bool]] = Counter()
    for word, count in Counter(map(str.lower, words()) if chosen else ()).items():
        for size in range(1, min(len(word), _LONGEST_AFFIX + 1)):
            seen.update({(word[:size], True): count, (word[-size:], False): count})
    # An affix that would cut hundreds of words for each mention that it saves is no convention.
    kept = [affix for affix, count in chosen.items() if count * 200 >= seen[affix]]
    prefixes, suffixes = (
        frozenset(_key(text) for text, is_prefix in kept if is_prefix == side)
        for side in (True, False)
    )
    return Cuts((), prefixes, suffixes, frozenset(scripts))


def _find_affixes(misses: Sequence[Miss]) -> dict[str, dict[_Affix, list[str]]]:
    """By script, each piece that lies outside a mention, with the stems that it was seen on."""
    by_word = defaultdict(set)
    for document, place, word, offset, is_start in misses:
        by_word[document, place, word, is_start].add(offset)
    found: dict[str, dict[_Affix, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (*_, word, is_start), offsets in by_word.items():
        edges = [0, *sorted(offsets), len(word)]
        for before, offset, after in zip(edges, edges[1:], edges[2:], strict=False):
            text = word[before:offset] if is_start else word[offset:after]
            stem = word[offset:] if is_start else word[:offset]
            if script := _script(word[offset - is_start]):
                found[script][_Affix(text.lower(), is_start)].append(stem.lower())
    return found


def _script(character: str) -> str:
    """That of a letter or a mark, such as "HANGUL". Other characters have none."""
    is_written = character.isalpha() or is_mark(character)
    return unicodedata.name(character, "").partition(" ")[0] if is_written else ""


def _key(affix: str) -> int:
    return get_string_id(affix.lower())
