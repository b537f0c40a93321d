import random
from itertools import permutations

import numpy as np
import pytest

from spacy_nested_ner.lexicon import vectors

STOP, RARE = 5, 65


def positive_pmi(counts):
    counts = counts.reshape(len(counts), -1)
    counts = counts[:, counts.any(axis=0)]
    smoothed = counts.sum(axis=0) ** 0.75
    ratio = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) / (smoothed / smoothed.sum())
    return np.log(np.maximum(ratio, 1))


def dense_vectors(lines, words, n_contexts, width):
    near, topic = np.zeros((len(words), n_contexts, 5)), np.zeros((len(words), n_contexts))
    seen = " ".join(lines).split()
    for line in lines:
        ids = [words.index(word) for word in line.split()]
        for (i, word), (j, other) in permutations(enumerate(ids), 2):
            if abs(j - i) <= 2 and other < n_contexts:
                near[word, other, j - i + 2] += 1
        for (i, word), (j, other) in permutations(enumerate(k for k in ids if k >= STOP), 2):
            if abs(j - i) <= 4 and other < n_contexts and seen.count(words[word]) <= RARE:
                topic[word, other] += 1
    table = np.hstack([positive_pmi(near), 0.7 * positive_pmi(topic)])
    left, singular, _ = np.linalg.svd(table, full_matrices=False)
    rows = (left * np.sqrt(singular))[:, :width]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize(("n_words", "width", "error"), [(30, 64, 1e-3), (70, 8, 0.005)])
def test_similarities_equal_those_of_a_dense_svd(build, monkeypatch, n_words, width, error):
    monkeypatch.setattr(vectors, "CONTEXT_WORDS", 20)
    monkeypatch.setattr(vectors, "STOP_WORDS", STOP)
    monkeypatch.setattr(vectors, "RARE_UP_TO", RARE)
    rng = random.Random(0)
    lines = [
        " ".join(f"w{rng.randrange(n_words)}" for _ in range(rng.randint(1, 9))) for _ in range(400)
    ]
    lexicon = build(lines, vector_width=width)
    expected = dense_vectors(lines, lexicon.words, 20, width)
    assert lexicon.vectors.shape == (n_words, width)
    assert lexicon.vectors.dtype == np.float32
    assert np.abs(lexicon.vectors @ lexicon.vectors.T - expected @ expected.T).max() < error


def test_a_word_seen_once_or_only_alone_has_a_zero_row(build):
    lexicon = build(["the cat sat", "the cat ran", "alone", "alone"], min_count=1)
    norms = dict(zip(lexicon.words, np.linalg.norm(lexicon.vectors, axis=1), strict=True))
    assert norms == pytest.approx({"the": 1, "cat": 1, "sat": 0, "ran": 0, "alone": 0})
