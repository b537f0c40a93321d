"""The model's output: span scores for a batch, worked out when a loss or a tree is asked for.

Which spans need a score depends on the question, since training adds the gold to the candidates.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from thinc.api import to_numpy
from thinc.types import Floats2d

from ..data.nesting import Extent
from .arrays import Bools, Floats, Ints, ragged_range
from .decoding import Candidates, Proposals, ScoredSpan, choose, propose
from .gold import Gold
from .head import HeadLayer
from .network.batch import Matches, WordBatch
from .windows import cut_windows, pack_windows
from .words import DocWords, join

_WORDS_AT_ONCE = 4096
# One array a Doc, with a row a token, or an encoder that is to make them.
Vectors = Sequence[Floats2d] | Callable[[list[Doc]], list[Floats2d]]


def score_spans(
    head: HeadLayer, inputs: tuple[list[Doc], Vectors], is_train: bool
) -> tuple["Chart", Callable]:
    """The forward function of every head."""
    head.set_mode(is_train)
    chart = Chart(head, *inputs)
    return chart, chart.backprop


class Chart:
    def __init__(self, head: HeadLayer, docs: Sequence[Doc], vectors: Vectors) -> None:
        self._head, self._shim, self._docs = head, head.shim, docs
        self._encode = vectors if callable(vectors) else None
        self._arrays = [] if callable(vectors) else vectors
        self._words = DocWords(docs)

    @cached_property
    def _vectors(self) -> Any:
        return join(self._arrays, self._shim.device).requires_grad_() if self._words else None

    @cached_property
    def _array(self) -> Floats:
        arrays = [to_numpy(array) for array in self._arrays if len(array)]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    # These two are read late, because the gold of this very batch can widen them.
    @cached_property
    def _classes(self) -> Bools:
        return self._head.classes

    @cached_property
    def _reach(self) -> int:
        return self._head.reach

    def loss(self, gold: Sequence[Gold]) -> torch.Tensor:
        """The loss against each Doc's gold, which counts words and not whitespace tokens."""
        if self._vectors is None:
            return torch.zeros(())
        lengths = self._words.lengths
        places, lengths = np.arange(len(self._words)), lengths[lengths > 0]
        batch = self._batch(self._rows(places), places, lengths)
        return self._shim.module.loss(batch, Gold.join(gold), self._classes)

    def backprop(self, loss: torch.Tensor) -> list[Floats2d]:
        if loss.requires_grad:
            loss.backward()
        return self._words.gradients(self._vectors, self._arrays, self._head)

    def find(self, threshold: float | None, fixed: Sequence[Extent] = ()) -> list[ScoredSpan]:
        """The best tree around and inside the `fixed` spans, counted in the batch's words."""
        scored = (part for part in self.scored_spans() if len(part.starts))
        parts = [propose(part, self._classes, threshold) for part in scored]
        if len(parts) > 1:
            parts = [Proposals(*map(np.concatenate, zip(*parts, strict=True)))]
        return choose(parts[0], fixed) if parts else []

    def decode(
        self, threshold: float | None, fixed: Sequence[Sequence[Extent]] = ()
    ) -> list[list[ScoredSpan]]:
        """The same for each Doc, counted in that Doc's tokens."""
        tokens, edges = self._words.tokens, self._words.token_edges.tolist()
        in_words = [
            (int(tokens.searchsorted(first + start)), int(tokens.searchsorted(first + end)))
            for spans, first in zip(fixed, edges, strict=False)
            for start, end in spans
        ]
        found: list[list[ScoredSpan]] = [[] for _ in edges[1:]]
        doc = 0
        for first_word, stop, label, probability in self.find(threshold, in_words):
            start, end = tokens.item(first_word), tokens.item(stop - 1) + 1
            while start >= edges[doc + 1]:
                doc += 1
            found[doc].append((start - edges[doc], end - edges[doc], label, probability))
        return found

    def scored_spans(self) -> Iterator[Candidates]:
        """The candidates and their scores, a bounded part of the batch at a time.

        A span's score depends on its own words and the one either side. So windows that overlap
        by more than the widest span give just what the whole text would.
        """
        score = self._score_fast if self._shim.fast else self._score
        lengths = self._words.lengths
        if 0 < len(self._words) <= _WORDS_AT_ONCE:
            yield score(np.arange(len(self._words)), lengths[lengths > 0], None)
            return
        windows = cut_windows(lengths.tolist(), size=_WORDS_AT_ONCE, context=self._reach + 1)
        for group in pack_windows(windows, max_words=_WORDS_AT_ONCE):
            firsts, stops, own_starts, own_stops = np.array(group).T
            places, window = ragged_range(firsts, stops)
            owned = (places >= own_starts[window]) & (places < own_stops[window])
            found = score(places, stops - firsts, owned)
            yield found._replace(starts=places[found.starts], ends=places[found.ends - 1] + 1)

    @torch.no_grad()
    def _score(self, places: Ints, lengths: Ints, owned: Bools | None) -> Candidates:
        head = self._shim.module
        rows = self._rows(places) if self._encode is None else self._encoded(places, lengths)
        starts, ends, encode = head.read(self._batch(rows, places, lengths))
        starts, ends = _starting_in(owned, starts, ends)
        scores = head.scores(encode, starts, ends, self._classes).cpu().numpy()
        return Candidates(starts, ends, scores, head.inner_probabilities(encode, starts, ends))

    def _score_fast(self, places: Ints, lengths: Ints, owned: Bools | None) -> Candidates:
        head = self._shim.fast
        if self._encode is None:
            vectors = self._array.take(self._words.tokens[places], 0)
        else:
            vectors = self._encoded(places, lengths).numpy()
        starts, ends = _starting_in(owned, *head.spans(vectors, lengths, self._reach))
        matches = self._matches(places, lengths) if len(starts) else None
        return head.score(vectors, matches, starts, ends, self._classes)

    def _rows(self, places: Ints) -> torch.Tensor:
        rows = torch.as_tensor(self._words.tokens[places], device=self._vectors.device)
        return self._vectors.index_select(0, rows)

    def _encoded(self, places: Ints, lengths: Ints) -> torch.Tensor:
        """The vectors of these words, with each window read as a Doc."""
        assert self._encode is not None
        words, docs = self._words, []
        for stop, length in zip(lengths.cumsum().tolist(), lengths.tolist(), strict=True):
            first, last = words.tokens[places[[stop - length, stop - 1]]].tolist()
            number = int(words.token_edges.searchsorted(first, "right")) - 1
            doc, offset = self._docs[number], int(words.token_edges[number])
            is_whole = length == words.lengths[number]
            docs.append(doc if is_whole else doc[first - offset : last + 1 - offset].as_doc())
        return join(self._encode(docs), self._shim.device)[DocWords(docs).tokens]

    def _batch(self, vectors: torch.Tensor, places: Ints, lengths: Ints) -> WordBatch:
        return WordBatch(vectors, lengths, self._reach, self._matches(places, lengths))

    def _matches(self, places: Ints, lengths: Ints) -> Matches | None:
        text_ends = lengths.cumsum().repeat(lengths)
        return self._head.matcher(self._words.keys[places], text_ends)


def _starting_in(owned: Bools | None, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    return (starts, ends) if owned is None else (starts[owned[starts]], ends[owned[starts]])
