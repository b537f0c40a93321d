"""Word vectors from positive PMI, with the smoothing of Levy, Goldberg and Dagan (2015)."""

from functools import partial

import numpy as np

from .counting import Chunk, Counts, Scan, Vocabulary, add_up, count_keys
from .trie import NO_ID, pack, unpack

MIN_WORD_COUNT = 2
CONTEXT_WORDS = 8000
DISTANCES = (1, 2)
N_OFFSETS = 2 * len(DISTANCES)
SMOOTHING = 0.75
# A rare word has too few neighbours to go by, so its topic counts too: the words further off.
RARE_UP_TO = 200
STOP_WORDS = 50
TOPIC_OFFSETS = (-4, -3, -2, -1, 1, 2, 3, 4)
TOPIC_WEIGHT = 0.7
_TOLERANCE = 1e-3
_ROUNDING = 1e-6  # of float32, as a share of the largest eigenvalue


def build_vectors(scan: Scan, vocabulary: Vocabulary, n_words: int, width: int) -> np.ndarray:
    """Unit vectors for the first `n_words` words, from their neighbours and their topic."""
    n_contexts = min(CONTEXT_WORDS, len(vocabulary.words.index))
    neighbours = add_up(scan(partial(_count_neighbours, vocabulary)))
    near = _positive_pmi(_as_contexts(neighbours, vocabulary.words.n_seen(MIN_WORD_COUNT)))
    rows, columns, values = _positive_pmi(add_up(scan(partial(_count_topics, vocabulary))))
    topic = rows, columns + N_OFFSETS * n_contexts, values * TOPIC_WEIGHT
    rows, columns, values = map(np.concatenate, zip(near, topic, strict=True))
    shape = max(n_words, width + 1), (N_OFFSETS + 1) * n_contexts
    vectors = _embed_rows(rows, columns, values, shape, width)[:n_words]
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    # A row that the kept directions miss is rounding noise, which scaling would magnify.
    return np.divide(vectors, norms, out=np.zeros_like(vectors), where=norms > 1e-4)


def _count_neighbours(vocabulary: Vocabulary, chunk: Chunk) -> Counts:
    """Each pair of words at each distance, counted once for both of them."""
    words = vocabulary.word_ids(chunk)
    sentence, keys = np.cumsum(words == NO_ID), []
    for slot, distance in enumerate(DISTANCES):
        left, right = words[:-distance], words[distance:]
        lower = np.minimum(left, right)
        counted = (lower != NO_ID) & (lower < CONTEXT_WORDS)
        counted &= sentence[:-distance] == sentence[distance:]
        keys.append(pack(left[counted], right[counted] * len(DISTANCES) + slot))
    return count_keys(np.concatenate(keys))


def _as_contexts(neighbours: Counts, n_words: int) -> Counts:
    """Each of a pair as the other's context, which is a word at one offset."""
    left, rest = unpack(neighbours[0])
    right, slot = np.divmod(rest, len(DISTANCES))
    keys, counts = [], []
    sides = (right, left, len(DISTANCES) - 1 - slot), (left, right, len(DISTANCES) + slot)
    for word, other, offset in sides:
        counted = (word < n_words) & (other < CONTEXT_WORDS)
        keys.append(pack(word, other * N_OFFSETS + offset)[counted])
        counts.append(neighbours[1][counted])
    return np.concatenate(keys), np.concatenate(counts)


def _count_topics(vocabulary: Vocabulary, chunk: Chunk) -> Counts:
    """A context is a word at any of the offsets, once the stop words are taken out."""
    words = vocabulary.word_ids(chunk)
    words = words[(words == NO_ID) | (words >= STOP_WORDS)]
    sentence, keys, n_seen = np.cumsum(words == NO_ID), [], vocabulary.words.n_seen
    is_counted = (words >= n_seen(RARE_UP_TO + 1)) & (words < n_seen(MIN_WORD_COUNT))
    is_context = (words != NO_ID) & (words < CONTEXT_WORDS)
    for offset in TOPIC_OFFSETS:
        left, right = slice(None, -abs(offset)), slice(abs(offset), None)
        here, there = (left, right) if offset > 0 else (right, left)
        counted = is_counted[here] & is_context[there] & (sentence[here] == sentence[there])
        keys.append(pack(words[here][counted], words[there][counted]))
    return count_keys(np.concatenate(keys))


def _positive_pmi(contexts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entries of ln(P(context | word) / smoothed P(context)) that are above zero."""
    keys, counts = contexts
    rows, columns = (ids.astype(np.int32) for ids in unpack(keys))
    smoothed = np.bincount(columns, weights=counts) ** SMOOTHING
    pmi = counts / np.bincount(rows, weights=counts)[rows]
    pmi *= smoothed.sum() / smoothed[columns]
    positive = np.log(pmi, out=pmi) > 0
    return rows[positive], columns[positive], pmi[positive].astype(np.float32)


def _embed_rows(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int], width: int
) -> np.ndarray:
    """U * sqrt(S) for the `width` largest singular values, with zeros beyond the table's rank."""
    from scipy import sparse  # slow to import, and prediction does without it

    if not len(values):
        return np.zeros((shape[0], width), dtype=np.float32)
    table = sparse.csr_array((values, (rows, columns)), shape=shape)
    # svds does the same, but does not pass its seed on.
    gram = sparse.linalg.aslinearoperator(table) @ sparse.linalg.aslinearoperator(table.T)
    squares, directions = sparse.linalg.eigsh(gram, width, tol=_TOLERANCE, rng=0)
    kept = np.flatnonzero(squares > _ROUNDING * squares.max())[::-1]
    found = gram @ (directions[:, kept] * squares[kept] ** -0.75)  # so an empty row is exactly zero
    # A singular vector's sign is arbitrary.
    found *= np.where(found.max(axis=0) < -found.min(axis=0), -1, 1)
    return np.pad(found, ((0, 0), (0, width - len(kept))))
