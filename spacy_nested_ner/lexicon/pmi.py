"""N-grams as the runs that remain when a text is cut wherever neighbours have a low PMI."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .chunks import Chunk, Scan
from .counting import Symbols, Tally, Vocabulary, add_up, tally
from .settings import DEFAULT_THRESHOLDS, LONGEST, Settings
from .trie import NO_ID, find, pack, unpack

# A padded row of ids, seen as one sortable key.
_ROW = np.dtype(f"S{4 * LONGEST}")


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
