import random

import numpy as np
import pytest

from spacy_nested_ner.lexicon import vectors


def dense_vectors(lines, words, n_contexts, width):
    counts = np.zeros((len(words), n_contexts, 5))
    for line in lines:
        ids = [words.index(word) for word in line.split()]
        for i, word in enumerate(ids):
            for j in range(max(0, i - 2), min(len(ids), i + 3)):
                if j != i and ids[j] < n_contexts:
                    counts[word, ids[j], j - i + 2] += 1
    counts = counts.reshape(len(words), -1)
    counts = counts[:, counts.any(axis=0)]
    smoothed = counts.sum(axis=0) ** 0.75
    ratio = counts / counts.sum(axis=1, keepdims=True) / (smoothed / smoothed.sum())
    left, singular, _ = np.linalg.svd(np.log(np.maximum(ratio, 1)), full_matrices=False)
    rows = (left * np.sqrt(singular))[:, :width]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize(("n_words", "width", "error"), [(30, 64, 1e-3), (70, 8, 0.05)])
def test_similarities_equal_those_of_a_dense_svd(build, monkeypatch, n_words, width, error):
    monkeypatch.setattr(vectors, "CONTEXT_WORDS", 20)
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
