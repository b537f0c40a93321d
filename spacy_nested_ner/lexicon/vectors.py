"""Word vectors from positive PMI, with the smoothing of Levy, Goldberg and Dagan (2015)."""

from functools import partial

import numpy as np

from .chunks import Chunk, Scan
from .counting import Tally, Vocabulary, add_up, tally
from .svd import embed_rows
from .trie import NO_ID, pack, unpack

MIN_WORD_COUNT = 2
CONTEXT_WORDS = 2000
OFFSETS = (-2, -1, 1, 2)
SMOOTHING = 0.75


def build_vectors(scan: Scan, vocabulary: Vocabulary, n_words: int, width: int) -> np.ndarray:
    """Unit vectors for the first `n_words` words. A context is a frequent word at one offset."""
    rows, columns, values = _positive_pmi(add_up(scan(partial(_count_contexts, vocabulary))))
    n_columns = len(OFFSETS) * min(CONTEXT_WORDS, len(vocabulary.words.index))
    vectors = embed_rows(rows, columns, values, (n_words, n_columns), width)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    # A row that the kept directions miss is rounding noise, which scaling would magnify.
    return np.divide(vectors, norms, out=np.zeros_like(vectors), where=norms > 1e-4)


def _count_contexts(vocabulary: Vocabulary, chunk: Chunk) -> Tally:
    words = vocabulary.word_ids(chunk)
    sentence = np.cumsum(words == NO_ID)
    has_vector = (words != NO_ID) & (words < vocabulary.words.n_seen(MIN_WORD_COUNT))
    is_context = (words != NO_ID) & (words < CONTEXT_WORDS)
    keys = []
    for slot, offset in enumerate(OFFSETS):
        left, right = slice(None, -abs(offset)), slice(abs(offset), None)
        here, there = (left, right) if offset > 0 else (right, left)
        counted = has_vector[here] & is_context[there] & (sentence[here] == sentence[there])
        keys.append(pack(words[here][counted], words[there][counted] * len(OFFSETS) + slot))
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
