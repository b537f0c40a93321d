"""N-grams that are frequent, as words or as tags.

An n-gram is no more frequent than its parts. So each pass counts one length, and only where both
parts one shorter were frequent: the rare n-grams, which are nearly all, never reach memory.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .chunks import Chunk, Scan
from .counting import Tally, Vocabulary, add_up, tally
from .settings import LONGEST, Settings
from .trie import NO_ID, descend, pack, spell_nodes

# A chunk's ids, with NO_ID wherever no n-gram can be.
Reader = Callable[[Chunk], np.ndarray]
# Which of some n-grams count, given their starts and their length.
Filter = Callable[[Chunk, np.ndarray, int], np.ndarray]


def extract_by_frequency(
    scan: Scan, vocabulary: Vocabulary, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Padded n-grams and their counts. A tag kind takes any n-gram of an untagged sentence."""
    read_words = partial(_read_words, vocabulary)
    if settings.uses_tags:
        tag_levels, _ = _grow_trie(scan, partial(_read_tags, vocabulary), settings.threshold)
        keep = partial(_has_frequent_tags, vocabulary, tag_levels)
        levels, counts = _grow_trie(scan, read_words, settings.min_count, keep)
    else:
        levels, counts = _grow_trie(scan, read_words, max(settings.threshold, settings.min_count))
    return spell_nodes(levels, LONGEST), np.concatenate(counts)


def _grow_trie(
    scan: Scan, read: Reader, least: float, keep: Filter | None = None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    levels: list[np.ndarray] = []
    level_counts = []
    for _ in range(LONGEST):
        keys, counts = add_up(scan(partial(_count_next_level, read, keep, tuple(levels))))
        levels.append(keys[counts >= least])
        level_counts.append(counts[counts >= least])
        if not len(levels[-1]):
            break
    return levels, level_counts


def _count_next_level(
    read: Reader, keep: Filter | None, levels: tuple[np.ndarray, ...], chunk: Chunk
) -> Tally:
    ids = read(chunk)
    starts, nodes = descend(levels, ids, np.flatnonzero(ids != NO_ID))
    if levels:
        has_suffix = np.flatnonzero(np.diff(starts) == 1)
        starts, nodes = starts[has_suffix], nodes[has_suffix]
    keys = pack(nodes, ids[starts + len(levels)])
    return tally(keys if keep is None else keys[keep(chunk, starts, len(levels) + 1)])


def _read_words(vocabulary: Vocabulary, chunk: Chunk) -> np.ndarray:
    words = vocabulary.word_ids(chunk)
    return np.where(vocabulary.is_barrier[words], NO_ID, words)


def _read_tags(vocabulary: Vocabulary, chunk: Chunk) -> np.ndarray:
    is_barrier = vocabulary.is_barrier[vocabulary.word_ids(chunk)]
    return np.where(is_barrier, NO_ID, vocabulary.tag_ids(chunk))


def _has_frequent_tags(
    vocabulary: Vocabulary,
    tag_levels: list[np.ndarray],
    chunk: Chunk,
    starts: np.ndarray,
    length: int,
) -> np.ndarray:
    tags = vocabulary.tag_ids(chunk)
    counts_here = tags == NO_ID
    if length <= len(tag_levels):
        counts_here[descend(tag_levels[:length], tags, starts)[0]] = True
    return counts_here[starts]
