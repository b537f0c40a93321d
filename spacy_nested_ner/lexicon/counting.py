"""Counts that merge by addition, so that no result depends on how the text was divided."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .chunks import Chunk, Column, Scan
from .trie import NO_ID

# Distinct keys in sorted order, and how often each was seen.
Tally = tuple[np.ndarray, np.ndarray]


def tally(keys: np.ndarray) -> Tally:
    return np.unique(keys, return_counts=True)


def add_up(tallies: Iterable[Tally], key_type: np.dtype | type = np.int64) -> Tally:
    parts: list[Tally] = [(np.empty(0, dtype=key_type), np.empty(0, dtype=np.int64))]
    waiting = 0
    for part in tallies:
        parts.append(part)
        waiting += len(part[0])
        # Merging only when as much waits as is held keeps the total work near linear.
        if waiting > len(parts[0][0]):
            parts, waiting = [_merge(parts)], 0
    return _merge(parts)


def _merge(parts: list[Tally]) -> Tally:
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()  # frees them before the sort
    if not len(keys):
        return keys, counts
    order = keys.argsort(kind="stable")  # fast on sorted runs
    keys = keys[order]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    return keys[firsts], np.add.reduceat(counts[order], firsts)


@dataclass(frozen=True)
class Symbols:
    """Words or tags, numbered from the most frequent, with ties in alphabetical order."""

    index: dict[str, int]
    counts: np.ndarray

    @classmethod
    def rank(cls, counter: Counter[str]) -> "Symbols":
        ranked = sorted(sorted(counter), key=counter.__getitem__, reverse=True)
        counts = np.array([counter[symbol] for symbol in ranked], dtype=np.int64)
        return cls({symbol: rank for rank, symbol in enumerate(ranked)}, counts)

    def n_seen(self, times: int) -> int:
        """How many were seen at least so many times. They have the lowest ids."""
        return int((self.counts >= times).sum())


@dataclass(frozen=True)
class Vocabulary:
    words: Symbols
    tags: Symbols
    # By word id, with a last entry for NO_ID: punctuation and sentence ends, which no n-gram holds.
    is_barrier: np.ndarray

    def word_ids(self, chunk: Chunk) -> np.ndarray:
        return chunk.words.renumber(self.words.index)

    def tag_ids(self, chunk: Chunk) -> np.ndarray:
        return chunk.tags.renumber(self.tags.index)


def count_vocabulary(scan: Scan) -> Vocabulary:
    words: Counter[str] = Counter()
    tags: Counter[str] = Counter()
    for chunk_words, chunk_tags in scan(_count_symbols):
        words.update(chunk_words)
        tags.update(chunk_tags)
    ranked = Symbols.rank(words)
    is_barrier = np.array([*map(_is_punctuation, ranked.index), True])
    return Vocabulary(ranked, Symbols.rank(tags), is_barrier)


def _count_symbols(chunk: Chunk) -> tuple[Counter[str], Counter[str]]:
    return _count_column(chunk.words), _count_column(chunk.tags)


def _count_column(column: Column) -> Counter[str]:
    counts = np.bincount(column.ids[column.ids != NO_ID], minlength=len(column.symbols))
    counter: Counter[str] = Counter()
    # Lower-casing can leave one symbol under several ids.
    for symbol, count in zip(column.symbols, counts.tolist(), strict=True):
        counter[symbol] += count
    return counter


def _is_punctuation(word: str) -> bool:
    return not word.isalnum() and all(unicodedata.category(char)[0] == "P" for char in word)
