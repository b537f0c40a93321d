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
from .trie import NO_ID, pack, spell_nodes, walk

# A chunk's ids, and for each position the length of the longest n-gram that may start there.
Reader = Callable[[Chunk], tuple[np.ndarray, np.ndarray]]


def extract_by_frequency(
    scan: Scan, vocabulary: Vocabulary, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Padded n-grams and their counts. A tag kind takes any n-gram of an untagged sentence."""
    if settings.uses_tags:
        tag_levels, _ = _grow_trie(scan, partial(_read_tags, vocabulary), settings.threshold)
        read = partial(_read_words_under_tags, vocabulary, tag_levels)
        levels, counts = _grow_trie(scan, read, settings.min_count)
    else:
        least = max(settings.threshold, settings.min_count)
        levels, counts = _grow_trie(scan, partial(_read_words, vocabulary), least)
    return spell_nodes(levels, LONGEST), np.concatenate(counts)


def _grow_trie(scan: Scan, read: Reader, least: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
    levels: list[np.ndarray] = []
    level_counts = []
    for _ in range(LONGEST):
        keys, counts = add_up(scan(partial(_count_next_level, read, tuple(levels))))
        levels.append(keys[counts >= least])
        level_counts.append(counts[counts >= least])
        if not len(levels[-1]):
            break
    return levels, level_counts


def _count_next_level(read: Reader, levels: tuple[np.ndarray, ...], chunk: Chunk) -> Tally:
    ids, reach = read(chunk)
    if not levels:
        return tally(ids[(ids != NO_ID) & (reach > 0)].astype(np.int64))
    *_, (starts, nodes) = walk(levels, ids)
    extends = np.append(np.diff(starts) == 1, False)[: len(starts)] & (reach[starts] > len(levels))
    return tally(pack(nodes[extends], ids[starts[extends] + len(levels)]))


def _read_words(vocabulary: Vocabulary, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    words = vocabulary.word_ids(chunk)
    return np.where(vocabulary.is_barrier[words], NO_ID, words), np.full(len(words), LONGEST)


def _read_tags(vocabulary: Vocabulary, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    words, reach = _read_words(vocabulary, chunk)
    return np.where(words == NO_ID, NO_ID, vocabulary.tag_ids(chunk)), reach


def _read_words_under_tags(
    vocabulary: Vocabulary, tag_levels: list[np.ndarray], chunk: Chunk
) -> tuple[np.ndarray, np.ndarray]:
    words, reach = _read_words(vocabulary, chunk)
    tags = np.where(words == NO_ID, NO_ID, vocabulary.tag_ids(chunk))
    reach[tags != NO_ID] = 0
    for starts, _ in walk(tag_levels, tags):
        reach[starts] += 1
    return words, reach
