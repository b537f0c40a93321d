"""Which n-grams enter the lexicon: runs of neighbours with a high PMI, or frequent ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import NestedNERError
from .chunks import Chunk, Scan
from .counting import Symbols, Tally, Vocabulary, add_up, tally
from .trie import NO_ID, descend, find, pack, spell_nodes, unpack

# As in Yang, Li and Zhao, "Nested Named Entity Recognition as Holistic Structure Parsing".
DEFAULT_THRESHOLDS = {"word-pmi": 0.0, "word-frequency": 2.0, "tag-pmi": 0.5, "tag-frequency": 5.0}
LONGEST = 9
# A padded row of ids, seen as one sortable key.
_ROW = np.dtype(f"S{4 * LONGEST}")
# A chunk's ids, with NO_ID wherever no n-gram can be.
Reader = Callable[[Chunk], np.ndarray]
# Which of some n-grams count, given their starts and their length.
Filter = Callable[[Chunk, np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Settings:
    kind: str
    threshold: float
    min_count: int
    vector_width: int

    @property
    def uses_tags(self) -> bool:
        return self.kind.startswith("tag-")


def check_settings(
    kind: str, threshold: float | None = None, min_count: int = 2, vector_width: int = 96
) -> Settings:
    if kind not in DEFAULT_THRESHOLDS:
        raise NestedNERError(
            f"There is no lexicon kind {kind!r}. Choose from: {', '.join(DEFAULT_THRESHOLDS)}."
        )
    if threshold is None:
        threshold = DEFAULT_THRESHOLDS[kind]
    if math.isnan(threshold):
        raise NestedNERError("The lexicon's threshold must be a number, not NaN.")
    for name, value in ("min_count", min_count), ("vector_width", vector_width):
        if value < 1:
            raise NestedNERError(f"The lexicon's {name} must be at least 1, not {value}.")
    return Settings(kind, threshold, min_count, vector_width)


def neighbour_pmi(
    scan: Scan, read_ids: Callable[[Chunk], np.ndarray], symbols: Symbols
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of neighbours, packed, and its PMI: ln(N c(xy) / (c(x) c(y))) in N tokens."""
    pairs, pair_counts = add_up(scan(partial(_count_pairs, read_ids)))
    left, right = unpack(pairs)
    counts = symbols.counts.astype(np.float64)
    return pairs, np.log(counts.sum() * pair_counts / (counts[left] * counts[right]))


def extract_by_pmi(
    scan: Scan, vocabulary: Vocabulary, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Padded n-grams and their counts. A tag kind cuts untagged sentences by their words."""
    words, tags = vocabulary.words, vocabulary.tags
    bound_words = bound_tags = np.empty(0, dtype=np.int64)
    if settings.uses_tags:
        pairs, pmi = neighbour_pmi(scan, vocabulary.tag_ids, tags)
        bound_tags = pairs[pmi >= settings.threshold]
    if not settings.uses_tags or tags.counts.sum() < words.counts.sum():
        threshold = DEFAULT_THRESHOLDS["word-pmi"] if settings.uses_tags else settings.threshold
        pairs, pmi = neighbour_pmi(scan, vocabulary.word_ids, words)
        bound_words = pairs[pmi >= threshold]
    count_runs = partial(_count_runs, vocabulary, settings, bound_words, bound_tags)
    runs, counts = add_up(scan(count_runs), _ROW)
    kept = counts >= settings.min_count
    return runs[kept].view(np.int32).reshape(-1, LONGEST), counts[kept]


def _count_pairs(read_ids: Callable[[Chunk], np.ndarray], chunk: Chunk) -> Tally:
    ids = read_ids(chunk)
    pairs = pack(ids[:-1], ids[1:])
    return tally(pairs[pairs >= 0])


def _count_runs(
    vocabulary: Vocabulary,
    settings: Settings,
    bound_words: np.ndarray,
    bound_tags: np.ndarray,
    chunk: Chunk,
) -> Tally:
    words = vocabulary.word_ids(chunk)
    _, joined = find(bound_words, pack(words[:-1], words[1:]))  # one per gap
    if settings.uses_tags:
        tags = vocabulary.tag_ids(chunk)
        _, joined_by_tags = find(bound_tags, pack(tags[:-1], tags[1:]))
        joined = np.where(tags[:-1] == NO_ID, joined, joined_by_tags)
    is_word = ~vocabulary.is_barrier[words]
    joined &= is_word[:-1] & is_word[1:]
    starts = np.flatnonzero(is_word & np.append(True, ~joined))
    lengths = np.flatnonzero(is_word & np.append(~joined, True)) + 1 - starts
    starts, lengths = starts[lengths <= LONGEST], lengths[lengths <= LONGEST]
    offsets = np.arange(LONGEST)
    rows = words.take(starts[:, None] + offsets, mode="clip")
    rows[offsets >= lengths[:, None]] = NO_ID
    # A run is no more frequent than its rarest word, so those need no place in memory.
    rows = rows[rows.max(axis=1) < vocabulary.words.n_seen(settings.min_count)]
    return tally(rows.view(_ROW).ravel())


def extract_by_frequency(
    scan: Scan, vocabulary: Vocabulary, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Padded n-grams and their counts. A tag kind takes any n-gram of an untagged sentence.

    An n-gram is no more frequent than its parts. So each pass counts one length, and only where
    both parts one shorter were frequent: the rare n-grams, nearly all, never reach memory.
    """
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
