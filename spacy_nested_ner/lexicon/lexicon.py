"""The lexicon, and its file: a signature, a SHA-256 of the rest, a version, then safetensors."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..errors import NestedNERError
from ..files import atomic_write
from .trie import NO_ID, Trie

SIGNATURE = b"spacy-nested-ner lexicon\n"
FORMAT_VERSION = 2
_DIGEST_SIZE = 32
_VERSION_SIZE = 4
_RIDGE = 1.0
_HINT = "Build it again with `nested-ner lexicon`, or restore it from a copy."


class Lexicon:
    """Word n-grams chosen by corpus statistics, and a fixed vector for each word.

    kind: the statistic that chose the n-grams.
    words: lower-cased, most frequent first. A word's id is its index. A model's copy has none.
    keys: (n_words,) the words' hashes, as spaCy has them, but signed.
    ngrams: (n_ngrams, longest) word ids, padded with -1.
    counts: (n_ngrams,) how often each n-gram was extracted.
    vectors: (n_words, width) rows of unit length, or zeros for a word that has no vector.
    """

    def __init__(
        self,
        *,
        kind: str,
        words: Sequence[str] = (),
        keys: np.ndarray | None = None,
        ngrams: np.ndarray,
        counts: np.ndarray,
        vectors: np.ndarray,
    ) -> None:
        self.kind = kind
        self.words = list(words)
        if keys is not None:
            self.keys = np.ascontiguousarray(keys, dtype=np.int64)
        self.ngrams = np.ascontiguousarray(ngrams, dtype=np.int32)
        self.counts = np.ascontiguousarray(counts, dtype=np.int64)
        self.vectors = np.ascontiguousarray(vectors, dtype=np.float32)

    @cached_property
    def keys(self) -> np.ndarray:
        from spacy.strings import get_string_id  # slow to import, and counting does without it

        return np.array([*map(get_string_id, self.words)], dtype=np.uint64).view(np.int64)

    def without_words(self) -> "Lexicon":
        """All that matching needs, and no readable text."""
        return Lexicon(kind=self.kind, keys=self.keys, **self._arrays)

    @property
    def _arrays(self) -> dict[str, Any]:
        return {"ngrams": self.ngrams, "counts": self.counts, "vectors": self.vectors}

    @cached_property
    def _trie(self) -> Trie:
        return Trie(self.ngrams)

    def match(self, word_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every occurrence of every n-gram, as (starts, lengths, n-gram ids).

        In `word_ids`, -1 is an unknown word or a separator. Sorted by start, then by length.
        """
        return self._trie.match(np.asarray(word_ids, dtype=np.int64))

    def to_bytes(self) -> bytes:
        text = json.dumps({"kind": self.kind, "words": self.words}).encode("ascii")
        arrays = self._arrays if self.words else self._arrays | {"keys": self.keys}
        tensors = safetensors.numpy.save({"description": np.frombuffer(text, np.uint8), **arrays})
        body = FORMAT_VERSION.to_bytes(_VERSION_SIZE, "little") + tensors
        return SIGNATURE + hashlib.sha256(body).digest() + body

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "The lexicon") -> "Lexicon":
        if not data.startswith(SIGNATURE):
            raise NestedNERError(f"{source} is not a lexicon, or it is damaged. {_HINT}")
        body_start = len(SIGNATURE) + _DIGEST_SIZE
        digest, body = data[len(SIGNATURE) : body_start], data[body_start:]
        if hashlib.sha256(body).digest() != digest:
            raise NestedNERError(f"{source} is damaged: its checksum does not match. {_HINT}")
        version = int.from_bytes(body[:_VERSION_SIZE], "little")
        if version > FORMAT_VERSION:
            raise NestedNERError(
                f"{source} has lexicon format {version}, which is newer than this release reads "
                f"({FORMAT_VERSION}). Upgrade spacy-nested-ner."
            )
        arrays: dict[str, Any] = safetensors.numpy.load(body[_VERSION_SIZE:])
        return cls(**json.loads(arrays.pop("description").tobytes()), **arrays)

    def to_disk(self, path: str | Path) -> None:
        with atomic_write(Path(path)) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def from_disk(cls, path: str | Path) -> "Lexicon":
        if not Path(path).is_file():
            raise NestedNERError(
                f"There is no lexicon file at {path}. Build one with `nested-ner lexicon`."
            )
        return cls.from_bytes(Path(path).read_bytes(), source=str(path))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_trie"}

    def __repr__(self) -> str:
        return f"<Lexicon {self.kind}: {len(self.ngrams)} n-grams, {len(self.vectors)} words>"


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
