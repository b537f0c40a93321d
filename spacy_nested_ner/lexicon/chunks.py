"""Text as arrays of ids, in chunks that can be counted apart: here, or on other machines."""

import itertools
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import NestedNERError
from .trie import NO_ID

Sentence = tuple[Sequence[str], Sequence[str] | None]
CHUNK_WORDS = 250_000


@dataclass(frozen=True)
class Column:
    """The words or the tags of a chunk. NO_ID ends each sentence and stands for a missing tag."""

    symbols: list[str]
    ids: np.ndarray

    @classmethod
    def encode(cls, items: Sequence[str | None]) -> "Column":
        index: dict[str | None, int] = defaultdict(itertools.count().__next__, {None: NO_ID})
        ids = np.fromiter(map(index.__getitem__, items), dtype=np.int32, count=len(items))
        return cls([symbol for symbol in index if symbol is not None], ids)

    @classmethod
    def join(cls, columns: Sequence["Column"]) -> "Column":
        index: dict[str, int] = defaultdict(itertools.count().__next__)
        ids = np.concatenate([column.renumber(index) for column in columns])
        return cls(list(index), ids)

    def renumber(self, index: dict[str, int]) -> np.ndarray:
        """The ids in another numbering."""
        # The last entry is the one that NO_ID selects.
        return np.array([*map(index.__getitem__, self.symbols), NO_ID], dtype=np.int32)[self.ids]


@dataclass(frozen=True)
class Chunk:
    words: Column
    tags: Column


# One pass over the text: calls the function on every chunk and yields the results in any order.
Scan = Callable[[Callable[[Chunk], Any]], Iterable[Any]]


def encode_chunks(sentences: Iterable[Sentence], size: int = CHUNK_WORDS) -> Iterator[Chunk]:
    """Chunks of whole sentences, of about `size` words."""
    words: list[str | None] = []
    tags: list[str | None] = []
    for sentence_words, sentence_tags in sentences:
        if sentence_tags is not None and len(sentence_tags) != len(sentence_words):
            raise NestedNERError(
                f"The sentence that starts {list(sentence_words[:5])} has {len(sentence_words)} "
                f"words and {len(sentence_tags)} tags. Give one tag a word, or None for no tags."
            )
        words += sentence_words
        tags += [None] * len(sentence_words) if sentence_tags is None else sentence_tags
        words.append(None)
        tags.append(None)
        if len(words) >= size:
            yield _encode_chunk(words, tags)
            words, tags = [], []
    if words:
        yield _encode_chunk(words, tags)


def _encode_chunk(words: list[str | None], tags: list[str | None]) -> Chunk:
    cased = Column.encode(words)
    return Chunk(Column([word.lower() for word in cased.symbols], cased.ids), Column.encode(tags))


def join_chunks(chunks: Iterable[Chunk], size: int = CHUNK_WORDS) -> Iterator[Chunk]:
    """Small chunks joined up to about `size` words, since every pass pays a price per chunk."""
    remaining = iter(chunks)
    for first in remaining:
        group, n_words = [first], len(first.words.ids)
        while n_words < size and (chunk := next(remaining, None)):
            group.append(chunk)
            n_words += len(chunk.words.ids)
        yield Chunk(
            Column.join([chunk.words for chunk in group]),
            Column.join([chunk.tags for chunk in group]),
        )


@contextmanager
def spooled(chunks: Iterable[Chunk], run: Callable[..., Iterable[Any]] = map) -> Iterator[Scan]:
    """Keep the chunks in a temporary file, so that many passes cost one tokenising and tagging.

    `run` is `map`, or a stand-in that hands the chunks to other processes.
    """
    with tempfile.TemporaryFile() as spool:
        n_chunks = 0
        for chunk in chunks:
            pickle.dump(chunk, spool)
            n_chunks += 1

        def scan(count: Callable[[Chunk], Any]) -> Iterable[Any]:
            spool.seek(0)
            return run(count, (pickle.load(spool) for _ in range(n_chunks)))

        yield scan
