"""Word vectors from positive PMI, with the smoothing of Levy, Goldberg and Dagan (2015)."""

from functools import partial

import numpy as np

from .chunks import Chunk, Scan
from .counting import Tally, Vocabulary, add_up, tally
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
_EXTRA_DIRECTIONS = 32
_ITERATIONS = 5
_BLOCK_ENTRIES = 4096  # keeps the gathered rows in the processor's cache


def build_vectors(scan: Scan, vocabulary: Vocabulary, n_words: int, width: int) -> np.ndarray:
    """Unit vectors for the first `n_words` words, from their neighbours and their topic."""
    n_contexts = min(CONTEXT_WORDS, len(vocabulary.words.index))
    neighbours = add_up(scan(partial(_count_neighbours, vocabulary)))
    near = _positive_pmi(_as_contexts(neighbours, vocabulary.words.n_seen(MIN_WORD_COUNT)))
    rows, columns, values = _positive_pmi(add_up(scan(partial(_count_topics, vocabulary))))
    topic = rows, columns + N_OFFSETS * n_contexts, values * TOPIC_WEIGHT
    rows, columns, values = map(np.concatenate, zip(near, topic, strict=True))
    shape = n_words, (N_OFFSETS + 1) * n_contexts
    vectors = embed_rows(rows, columns, values, shape, width)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    # A row that the kept directions miss is rounding noise, which scaling would magnify.
    return np.divide(vectors, norms, out=np.zeros_like(vectors), where=norms > 1e-4)


def _count_neighbours(vocabulary: Vocabulary, chunk: Chunk) -> Tally:
    """Each pair of words at each distance, counted once for both of them."""
    words = vocabulary.word_ids(chunk)
    sentence, keys = np.cumsum(words == NO_ID), []
    for slot, distance in enumerate(DISTANCES):
        left, right = words[:-distance], words[distance:]
        lower = np.minimum(left, right)
        counted = (lower != NO_ID) & (lower < CONTEXT_WORDS)
        counted &= sentence[:-distance] == sentence[distance:]
        keys.append(pack(left[counted], right[counted] * len(DISTANCES) + slot))
    return tally(np.concatenate(keys))


def _as_contexts(neighbours: Tally, n_words: int) -> Tally:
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


def _count_topics(vocabulary: Vocabulary, chunk: Chunk) -> Tally:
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
    return tally(np.concatenate(keys))


def _positive_pmi(contexts: Tally) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entries of ln(P(context | word) / smoothed P(context)) that are above zero."""
    keys, counts = contexts
    rows, columns = (ids.astype(np.int32) for ids in unpack(keys))
    smoothed = np.bincount(columns, weights=counts) ** SMOOTHING
    pmi = counts / np.bincount(rows, weights=counts)[rows]
    pmi *= smoothed.sum() / smoothed[columns]
    positive = np.log(pmi, out=pmi) > 0
    return rows[positive], columns[positive], pmi[positive].astype(np.float32)


class SparseMatrix:
    """Rows with equally many entries form dense blocks, which numpy multiplies quickly."""

    def __init__(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, n_rows: int
    ) -> None:
        self.n_rows = n_rows
        self.blocks = []
        by_row = rows.argsort(kind="stable")
        sizes = np.bincount(rows, minlength=n_rows)
        firsts = sizes.cumsum() - sizes
        for size in np.unique(sizes[sizes > 0]):
            members = np.flatnonzero(sizes == size)
            step = max(1, _BLOCK_ENTRIES // size)
            for block in np.split(members, range(step, len(members), step)):
                entries = by_row[firsts[block, None] + np.arange(size)]
                self.blocks.append((block, columns[entries], values[entries][:, None, :]))

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        dense = np.ascontiguousarray(dense, dtype=np.float32)
        product = np.zeros((self.n_rows, dense.shape[1]), dtype=np.float32)
        for rows, columns, values in self.blocks:
            product[rows] = (values @ dense.take(columns, axis=0))[:, 0]
        return product


def embed_rows(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int], width: int
) -> np.ndarray:
    """U * sqrt(S) for the `width` largest singular values, with zeros beyond the matrix's rank.

    A seeded truncated SVD, by subspace iteration (Halko et al. 2011).
    """
    embedded = np.zeros((shape[0], width), dtype=np.float32)
    if not len(values):
        return embedded
    matrix = SparseMatrix(rows, columns, values, shape[0])
    transposed = SparseMatrix(columns, rows, values, shape[1])
    basis = np.random.default_rng(0).standard_normal((shape[1], width + _EXTRA_DIRECTIONS))
    for _ in range(_ITERATIONS):
        basis = _singular_vectors(transposed @ (matrix @ basis), power=0, floor=1e-6)
    found = _singular_vectors(matrix @ basis, power=0.5, floor=3e-4)[:, :width]
    embedded[:, : found.shape[1]] = found
    # A singular vector's sign is arbitrary, and libraries choose differently.
    return np.where(embedded.max(axis=0) < -embedded.min(axis=0), -embedded, embedded)


def _singular_vectors(tall: np.ndarray, power: float, floor: float) -> np.ndarray:
    """U * S ** power, largest first. Under `floor` times the largest S is float32 rounding."""
    tall = tall.astype(np.float64)
    squares, directions = np.linalg.eigh(tall.T @ tall)  # ten times as fast as a QR or an SVD
    kept = np.flatnonzero(squares > floor**2 * squares[-1])[::-1]
    return tall @ (directions[:, kept] * squares[kept] ** ((power - 1) / 2))
