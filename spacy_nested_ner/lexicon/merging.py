"""Adds one lexicon to another, for a model that was trained with the first."""

import numpy as np

from ..errors import NestedNERError
from .lexicon import Lexicon
from .trie import NO_ID

_RIDGE = 1.0


def merge_lexicons(old: Lexicon, new: Lexicon) -> Lexicon:
    """All of `old`, unchanged, then the words and n-grams that only `new` has, as hashes."""
    keys = list(dict.fromkeys([*old.keys.tolist(), *new.keys.tolist()]))
    index = {key: number for number, key in enumerate(keys)}
    ids = np.array([*map(index.__getitem__, new.keys.tolist()), NO_ID])
    vectors = np.pad(old.vectors, ((0, len(keys) - len(old.keys)), (0, 0)))
    _fill_in(vectors, ids[:-1], new.vectors)

    longest = max(old.ngrams.shape[1], new.ngrams.shape[1])
    padded = [
        np.pad(rows, ((0, 0), (0, longest - rows.shape[1])), constant_values=NO_ID)
        for rows in (old.ngrams, ids[new.ngrams])
    ]
    ngrams, counts = np.concatenate(padded), np.concatenate([old.counts, new.counts])
    kept = np.sort(np.unique(ngrams, axis=0, return_index=True)[1])
    return Lexicon(
        kind=old.kind,
        keys=np.array(keys),
        ngrams=ngrams[kept],
        counts=counts[kept],
        vectors=vectors,
    )


def _fill_in(vectors: np.ndarray, rows: np.ndarray, new: np.ndarray) -> None:
    """Each SVD has axes of its own, so map `new` by the linear fit on the words that both have."""
    in_old, in_new = vectors[rows].any(axis=1), new.any(axis=1)
    sources, targets = new[in_old & in_new], vectors[rows[in_old & in_new]]
    if len(sources) < new.shape[1]:
        raise NestedNERError(
            f"The two lexicons share only {len(sources)} word vectors, and {new.shape[1]} are "
            "needed to align them. Build the new one from the training corpus and the new text."
        )
    gram = sources.T @ sources + _RIDGE * np.eye(new.shape[1])
    mapped = new[~in_old & in_new] @ np.linalg.solve(gram, sources.T @ targets)
    norms = np.linalg.norm(mapped, axis=1, keepdims=True)
    vectors[rows[~in_old & in_new]] = mapped / np.maximum(norms, 1e-12)
