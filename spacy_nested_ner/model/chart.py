"""The model's output: span scores for a batch, worked out when a loss or a tree is asked for.

Which spans need a score depends on the question, since training adds the gold to the candidates.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from thinc.api import to_numpy
from thinc.types import Floats2d

from ..data.nesting import Extent
from .arrays import Bools, Floats, Ints, covered, ragged_range
from .decoding import Candidates, Found, Proposals, choose, propose
from .gaps import Gapped
from .gold import Gold
from .head import HeadLayer
from .network.batch import WordBatch
from .network.filtered_head import passing_spans
from .windows import cut_windows, pack_windows
from .words import DocWords, SplitTable, join

_WORDS_AT_ONCE = 4096
_SPANS_AT_ONCE = 1024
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
        if isinstance(vectors, SplitTable):
            self._words, self._array = vectors.words, vectors.table
        else:
            self._words = DocWords(docs)

    @cached_property
    def _vectors(self) -> Any:
        return join(self._arrays, self._shim.device).requires_grad_() if self._words else None

    @cached_property
    def _array(self) -> Floats:
        arrays = [to_numpy(array) for array in self._arrays if len(array)]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def loss(self, gold: Sequence[Gold]) -> torch.Tensor:
        """The loss against each Doc's gold, which counts words and not whitespace tokens."""
        if self._vectors is None:
            return torch.zeros(())
        lengths = self._words.lengths
        places, lengths = np.arange(len(self._words)), lengths[lengths > 0]
        batch = self._batch(self._rows(places), places, lengths)
        return self._shim.module.loss(batch, Gold.join(gold), self._head.classes)

    def backprop(self, loss: torch.Tensor) -> list[Floats2d]:
        if loss.requires_grad:
            loss.backward()
        return self._words.gradients(self._vectors, self._arrays, self._head)

    def find(
        self, threshold: float | None, fixed: Sequence[Extent] = (), *, tree_only: bool = False
    ) -> Found:
        """The mentions, which cross no `fixed` span, counted in the batch's words."""
        parts, gapped = [], []
        for part, own in self.scored_spans(None if tree_only else _least(threshold)):
            gapped += own
            if len(part.starts):
                parts.append(propose(part, self._head.classes, threshold))
        if len(parts) > 1:
            parts = [Proposals(*map(np.concatenate, zip(*parts, strict=True)))]
        return Found(choose(parts[0], fixed, tree_only=tree_only) if parts else [], gapped)

    def decode(
        self,
        threshold: float | None,
        fixed: Sequence[Sequence[Extent]] = (),
        *,
        tree_only: bool = False,
    ) -> list[Found]:
        """The same for each Doc, counted in that Doc's tokens."""
        tokens, edges = self._words.tokens, self._words.token_edges.tolist()
        in_words = [
            (int(tokens.searchsorted(first + start)), int(tokens.searchsorted(first + end)))
            for spans, first in zip(fixed, edges, strict=False)
            for start, end in spans
        ]
        spans, gapped = self.find(threshold, in_words, tree_only=tree_only)
        found, doc = [Found([], []) for _ in edges[1:]], 0
        for first_word, stop, label, probability in spans:
            start, end = tokens.item(first_word), tokens.item(stop - 1) + 1
            while start >= edges[doc + 1]:
                doc += 1
            found[doc].spans.append((start - edges[doc], end - edges[doc], label, probability))
        for mention in gapped:
            own = [tokens.item(edge - k % 2) + k % 2 for k, edge in enumerate(mention.edges)]
            doc = bisect_right(edges, own[0]) - 1
            found[doc].gapped.append(mention._replace(edges=tuple(k - edges[doc] for k in own)))
        return found

    def doubts(self) -> Floats:
        """For each word of the batch, its share of the errors that the model itself expects."""
        doubts = np.zeros(len(self._words))
        for (starts, ends, scores, *_), _ in self.scored_spans():
            errors = 1 - 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)
            words, span = ragged_range(starts, ends)
            np.add.at(doubts, words, (errors / (ends - starts))[span])
        return doubts

    def scored_spans(self, least: float | None = None) -> Iterator[tuple[Candidates, list[Gapped]]]:
        """The candidates, a bounded part of the batch at a time, and with each part its
        discontinuous mentions that are as likely as `least`, if that is given.

        A span's score depends on its own words and the one either side. So windows that overlap
        by more than the widest span give just what the whole text would.
        """
        lengths = self._words.lengths
        if 0 < len(self._words) <= _WORDS_AT_ONCE:
            lengths = lengths if len(lengths) == 1 else lengths[lengths > 0]
            yield self._score(np.arange(len(self._words)), lengths, None, least)
            return
        windows = cut_windows(lengths.tolist(), size=_WORDS_AT_ONCE, context=self._head.reach + 1)
        for group in pack_windows(windows, max_words=_WORDS_AT_ONCE):
            firsts, stops, own_starts, own_stops = np.array(group).T
            places, window = ragged_range(firsts, stops)
            owned = (places >= own_starts[window]) & (places < own_stops[window])
            found, gapped = self._score(places, stops - firsts, owned, least)
            for k, (edges, *_) in enumerate(gapped):
                shift = places.item(edges[0]) - edges[0]
                gapped[k] = gapped[k]._replace(edges=tuple(edge + shift for edge in edges))
            starts, ends = places[found.starts], places[found.ends - 1] + 1
            yield found._replace(starts=starts, ends=ends), gapped

    def _score(
        self, places: Ints, lengths: Ints, owned: Bools | None, least: float | None
    ) -> tuple[Candidates, list[Gapped]]:
        score = self._score_in_runtime if self._shim.runtime else self._score_in_torch
        found, vectors = score(places, lengths, owned)
        if least is None or found.cover is None or not (found.cover >= least).any():
            return found, []
        spans = found.starts, found.ends, found.cover
        return found, self._shim.module.find_gapped(torch.as_tensor(vectors), *spans, least)

    @torch.no_grad()
    def _score_in_torch(
        self, places: Ints, lengths: Ints, owned: Bools | None
    ) -> tuple[Candidates, Any]:
        head = self._shim.module
        rows = self._rows(places) if self._encode is None else self._encoded(places, lengths)
        starts, ends, encode = head.read(self._batch(rows, places, lengths))
        starts, ends = _starting_in(owned, starts, ends)
        scores = head.scores(encode, starts, ends, self._head.classes).cpu().numpy()
        roles = head.role_probabilities(encode, starts, ends)
        return Candidates(starts, ends, scores, **roles), rows

    def _score_in_runtime(
        self, places: Ints, lengths: Ints, owned: Bools | None
    ) -> tuple[Candidates, Any]:
        head, run = self._shim.module, self._shim.runtime
        if self._encode is None:
            rows = self._words.tokens[places]
            first, stop = rows.item(0), rows.item(-1) + 1
            is_run = stop - first == len(rows) and (len(lengths) == 1 or (np.diff(rows) == 1).all())
            vectors = self._array[first:stop] if is_run else self._array.take(rows, 0)
        else:
            vectors = self._encoded(places, lengths).numpy()
        edges = run(head.filter.forward, vectors)
        starts, ends = _starting_in(owned, *passing_spans(edges, lengths, self._head.reach))
        terms, parts = self._head.class_terms, []
        for first in range(0, len(starts), _SPANS_AT_ONCE):
            some = starts[first : first + _SPANS_AT_ONCE], ends[first : first + _SPANS_AT_ONCE]
            # Most words lie in no candidate, and the scorer need not read them.
            words = covered(*some)
            matches = self._head.matcher(self._words.keys.take(places.take(words)))
            spans = map(words.searchsorted, some)
            parts.append(head.predict(vectors.take(words, 0), matches, *spans, run))
        if not parts:
            return Candidates(starts, ends, terms[:0]), vectors
        outputs = parts[0] if len(parts) == 1 else np.concatenate(parts)
        roles = dict(zip(head.roles, outputs.T[len(terms) :], strict=True))
        return Candidates(starts, ends, outputs[:, : len(terms)] @ terms, **roles), vectors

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
        matches = self._head.matcher(self._words.keys[places], lengths.cumsum().repeat(lengths))
        return WordBatch(vectors, lengths, self._head.reach, matches)


def _least(threshold: float | None) -> float:
    return 0.5 if threshold is None else threshold


def _starting_in(owned: Bools | None, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    return (starts, ends) if owned is None else (starts[owned[starts]], ends[owned[starts]])
