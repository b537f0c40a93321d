"""A bounded sample of unlabelled text, in short passages, with none of the held-out text."""

import hashlib
import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ..data.document import Document

_LONGEST = 700  # characters: about the length of the pieces that training cuts
# Where to cut, best first.
_BREAKS = [re.compile(each) for each in (r"\n\s*\n|[.!?][\"'”’)]*\s+|[。！？।]", r"\n", r"\s+")]
# Scripts without spaces have a word for about every two characters.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|\S+")
_NOT_LETTER = re.compile(r"[\W_]+")
_PREFIX, _PROBE, _STRIDE = 15, 40, 10


class Sample(NamedTuple):
    passages: list[Document]  # in an order that is as good as random
    n_words: int
    n_words_read: int
    n_held_out: int  # passages


def sample_passages(documents: Iterable[Document], held_out: Iterable[str], limit: int) -> Sample:
    """At most `limit` words, drawn from the whole input by a hash, so a repeat is taken once."""
    overlap = _Overlap(held_out)
    heap: list[tuple[int, int]] = []  # the lowest rank is the first to go
    chosen: dict[int, Document] = {}
    n_words = n_words_read = n_held_out = lowest_rank = 0
    for document in documents:
        text = document.text
        for start, end in pairwise([0, *_cuts(text), len(text)]):
            passage = text[start:end].strip().lstrip("\ufeff")
            size = count_words(passage)
            n_words_read += size
            rank = int.from_bytes(hashlib.sha256(passage.encode()).digest()[:8])
            if not size or rank in chosen or rank <= lowest_rank:
                continue
            # With its surroundings, as a cut may leave little of a held-out text on one side.
            if overlap.is_in(text[max(start - 2 * _PROBE, 0) : end + 2 * _PROBE]):
                n_held_out += 1
                continue
            chosen[rank] = Document(f"{document.id}:{start}", passage, place=document.place)
            heapq.heappush(heap, (rank, size))
            n_words += size
            while n_words > limit:
                lowest_rank, size = heapq.heappop(heap)
                n_words -= size
                del chosen[lowest_rank]
    passages = [chosen[rank] for rank in sorted(chosen, reverse=True)]
    return Sample(passages, n_words, n_words_read, n_held_out)


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def _cuts(text: str) -> Iterator[int]:
    start = 0
    while len(text) - start > _LONGEST:
        first, last = start + _LONGEST // 4, start + _LONGEST
        found = ([match.end() for match in each.finditer(text, first, last)] for each in _BREAKS)
        start = next(filter(None, found), [last])[-1]
        yield start


class _Overlap:
    """Compares letters and digits alone, so case, wrapping and tokenising do not hide a copy.

    It finds any 50 of them in a row, a shorter text as a whole, and one of under 15 as a line.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._lines: set[str] = set()
        self._probes: dict[str, set[str]] = defaultdict(set)
        for letters in filter(None, map(_letters, texts)):
            if len(letters) < _PREFIX:
                self._lines.add(letters)
                continue
            for start in range(0, max(len(letters) - _PROBE, 0) + 1, _STRIDE):
                probe = letters[start : start + _PROBE]
                self._probes[probe[:_PREFIX]].add(probe)

    def is_in(self, text: str) -> bool:
        letters, probes = _letters(text), self._probes
        return not self._lines.isdisjoint(map(_letters, [text, *text.splitlines()])) or any(
            letters.startswith(probe, start)
            for start in range(len(letters) if probes else 0)
            for probe in probes.get(letters[start : start + _PREFIX], ())
        )


def _letters(text: str) -> str:
    return _NOT_LETTER.sub("", text).casefold()
