"""The default head: a boundary filter, then a span scorer with attention over the lexicon."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ..backend import Backend
from ..decoding import Candidates, ScoredMention, crosses_any
from ..features import Bags, Bools, Floats, Ints, covered, ragged_range
from ..gold import LEAST_MAX_WIDTH, Edges, Gold
from ..operations import Dropout, pool, take, to_device
from ..tracing import InInt8
from .discontinuous import SHORTEST_COVER, PathScorer
from .head import Classes, Grouped, Head, Matches, Pairs, SpanAttention, SpanEncoder, WordBatch

_WIDTH_BUCKETS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32])
_NGRAM_LENGTHS = 4
_SPANS_AT_ONCE = 1024
_MIN_LOGIT = math.log(0.02 / 0.98)
_MAX_ENDS_PER_START = 16
# In training, edges also pass by chance. The filter soon knows its training text by heart, and
# the scorer would never meet the near misses that new text brings.
_CHANCES = (0.1, 0.1, 0.4)


class _Ngrams(NamedTuple):
    word_vectors: Floats  # the lexicon's, for each word of the batch
    words: Bags
    lasts: Ints
    grouped: Grouped


class _Spans(NamedTuple):
    words: Bags
    firsts: Ints
    lasts: Ints
    buckets: Ints
    pairs: Pairs | None


class FilteredChartHead(Head):
    """hidden = gelu(S . h_first + E . h_last + M . mean(h) + width embedding + attention)

    An n-gram is embedded from its words' fixed lexicon vectors. Free n-gram embeddings memorise
    the training set, and they stay untrained for n-grams that only unlabelled text has.

    Its auxiliary outputs say whether a mention lies in another (`inner`), whether it crosses
    another (`crossing`), and whether a span runs from the first word of a discontinuous mention to
    its last (`cover`). The mean and the attention read at most `max_pooled` words of a span, so
    that their memory does not grow with its width. Spans can be `headroom` times the longest gold.
    """

    is_traceable = True

    def __init__(
        self,
        *,
        input_width: int,
        hidden_width: int,
        attention_width: int,
        lexicon_width: int = 0,
        crossing: bool = False,
        cover: bool = False,
        max_pooled: int | None = None,
        headroom: int = 1,
        **settings: Any,
    ) -> None:
        super().__init__(hidden_width=hidden_width, **settings)
        self.max_pooled, self.headroom = max_pooled, headroom
        self.filter = BoundaryFilter(input_width=input_width, hidden_width=hidden_width // 2)
        self.dropout = Dropout()
        self.inner = nn.Linear(hidden_width, 1)
        self.project = nn.Linear(input_width, 3 * hidden_width)
        self.widths = nn.Parameter(torch.zeros(len(_WIDTH_BUCKETS) + 1, hidden_width))
        if lexicon_width:
            self.queries = nn.Linear(input_width, 2 * attention_width, bias=False)
            self.ngrams = nn.Linear(2 * lexicon_width, attention_width)
            self.attention = SpanAttention(
                width=attention_width,
                output_width=hidden_width,
                n_lengths=_NGRAM_LENGTHS,
                delta=0.1,
            )
        self.auxiliary = ("inner", *["crossing"] * crossing, *["cover"] * cover)
        for name in self.auxiliary[1:]:
            setattr(self, name, layer := nn.Linear(hidden_width, 1))
            nn.init.constant_(layer.bias, -4.0)
        if cover:
            self.gaps = PathScorer(input_width=input_width, hidden_width=hidden_width // 2)

    def forward(
        self, vectors: Floats, batch: WordBatch, run: Backend, min_probability: float | None
    ) -> Candidates:
        starts, ends = passing_spans(run(self.filter.forward, vectors), batch.limits)
        terms, parts = batch.classes.terms, []
        for first in range(0, len(starts), _SPANS_AT_ONCE):
            some = starts[first : first + _SPANS_AT_ONCE], ends[first : first + _SPANS_AT_ONCE]
            words = covered(*some)  # most words lie in no candidate, and need not be read
            matches = batch.matcher(batch.keys.take(words))
            ngrams = self._index_ngrams(matches)
            spans = self._index_spans(matches, ngrams, *map(words.searchsorted, some))
            parts.append(run(self._outputs, vectors.take(words, 0), ngrams, spans))
        if not parts:
            return Candidates(starts, ends, terms[:0])
        outputs = parts[0] if len(parts) == 1 else np.concatenate(parts)
        extra = dict(zip(self.auxiliary, outputs.T[len(terms) :], strict=True))
        found: list[ScoredMention] = []
        if "cover" in extra and min_probability is not None:
            covers = starts, ends, extra["cover"]
            found = self.gaps.find(vectors, *covers, min_probability, self._label_logits)
        scores = outputs[:, : len(terms)] @ terms
        return Candidates(starts, ends, scores, extra["inner"], extra.get("crossing"), found)

    def loss(self, vectors: Tensor, batch: WordBatch, gold: Gold) -> Tensor:
        vectors = self.dropout(vectors)
        edges = self.filter(vectors)
        passing = passing_spans(edges.numpy(force=True), batch.limits, by_chance=self.training)
        starts, ends = gold.with_known_spans(*passing)
        encode = self._span_encoder(vectors, batch.matcher(batch.keys))
        truth = self._truth(encode, starts, ends, gold, batch.classes)
        seen = np.asarray(~gold.unannotated.all(1), dtype=np.float32)
        loss = self.filter.loss(edges, starts, ends, truth, seen)
        loss = loss + self.span_loss(encode, starts, ends, gold, batch.classes)
        for name in self.auxiliary:
            *spans, are_so = _auxiliary_targets(name, gold, starts, ends)
            logits = self._read_out(getattr(self, name), encode, *spans)[:, 0]
            targets = logits.new_tensor(are_so)
            loss = loss + binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        if gold.discontinuous:
            loss = loss + self.gaps.loss(vectors, gold.discontinuous, self._label_logits)
        return loss

    def max_width(self, longest_gold: int) -> int:
        # Width costs nothing here, so leave room for mentions longer than any seen.
        return max(LEAST_MAX_WIDTH, self.headroom * longest_gold)

    def int8_weights(self) -> InInt8:
        """Those that read the encoder's output, which are nearly all of the work."""
        queries = [self.queries.weight] if hasattr(self, "queries") else []
        return dict.fromkeys([self.filter.hidden.weight, self.project.weight, *queries])

    @torch.no_grad()
    def _truth(
        self, encode: SpanEncoder, starts: Ints, ends: Ints, gold: Gold, classes: Classes
    ) -> Floats:
        """How surely each span is a mention. Where the gold cannot say, the scorer guesses."""
        allowed = gold.allowed_classes(starts, ends, classes.labels)
        truth = (~allowed[:, 0]).astype(np.float32)
        unsure = np.flatnonzero(allowed[:, 0] & allowed[:, 1:].any(1))
        scores = self.scores(encode, starts[unsure], ends[unsure], classes).cpu()
        null = scores.masked_fill(torch.as_tensor(~allowed[unsure]), -torch.inf).softmax(1)[:, 0]
        truth[unsure] = np.minimum(1 - null.numpy(), 0.99)  # only the gold is certain
        if gold.discontinuous:  # the filter must let their covers through
            truth[gold.known_covers(starts, ends)[0]] = 1
        return truth

    def _outputs(self, vectors: Tensor, ngrams: _Ngrams | None, spans: _Spans) -> Tensor:
        """A kernel: the output layer's values, and then each auxiliary probability."""
        hidden = self._read_words(vectors, ngrams)(spans)
        auxiliary = (getattr(self, name)(hidden).sigmoid() for name in self.auxiliary)
        return torch.cat([self.output(hidden), *auxiliary], dim=1)

    def _label_logits(self, vectors: Tensor, mentions: list[Edges]) -> Tensor:
        """With its gaps closed, a mention is labelled as a continuous one would be."""
        edges = np.concatenate(mentions)
        words, _ = ragged_range(edges[::2], edges[1::2])
        lengths = np.array([sum(each[1::2]) - sum(each[::2]) for each in mentions])
        encode = self._span_encoder(vectors[words], None)
        return self.output(encode(lengths.cumsum() - lengths, lengths.cumsum()))[:, 1:]

    def _span_encoder(self, vectors: Tensor, matches: Matches | None) -> SpanEncoder:
        ngrams = self._index_ngrams(matches)
        encode = self._read_words(vectors, ngrams)
        return lambda starts, ends: encode(self._index_spans(matches, ngrams, starts, ends))

    def _index_ngrams(self, matches: Matches | None) -> _Ngrams | None:
        if matches is None:
            return None
        vectors = matches.word_vectors.take(matches.words, 0)
        ends = matches.starts + matches.lengths
        words = Bags.of_spans(matches.starts, ends)
        return _Ngrams(vectors, words, ends - 1, self.attention.group(matches))

    def _index_spans(
        self, matches: Matches | None, ngrams: _Ngrams | None, starts: Ints, ends: Ints
    ) -> _Spans:
        words, pairs = Bags.of_spans(starts, ends, self.max_pooled), None
        if matches and ngrams:
            pairs = self.attention.pair(matches, ngrams.grouped, starts, ends, starts + words.sizes)
        return _Spans(words, starts, ends - 1, _WIDTH_BUCKETS.searchsorted(ends - starts), pairs)

    def _read_words(self, vectors: Tensor, ngrams: _Ngrams | None) -> Callable[[_Spans], Tensor]:
        from_start, from_last, from_all = self.project(vectors).chunk(3, dim=1)
        if ngrams is not None:
            queries = self.queries(vectors).chunk(2, dim=1)
            words = to_device(ngrams.word_vectors, vectors)
            parts = torch.cat([pool(words, ngrams.words, "mean"), take(words, ngrams.lasts)], dim=1)
            embeddings = self.ngrams(parts * (self.ngrams.in_features / 2) ** 0.5).tanh()
            attend = self.attention(ngrams.grouped, embeddings, *queries)

        def encode(spans: _Spans) -> Tensor:
            hidden = pool(from_all, spans.words, "mean") + take(from_start, spans.firsts)
            hidden = hidden + take(from_last, spans.lasts) + take(self.widths, spans.buckets)
            if spans.pairs is not None:
                hidden = hidden + attend(spans.pairs)
            return self.dropout(nn.functional.gelu(hidden, approximate="tanh"))

        return encode


def _auxiliary_targets(name: str, gold: Gold, starts: Ints, ends: Ints) -> tuple[Ints, Ints, Bools]:
    """The spans for which the gold settles an auxiliary output, and its value for each."""
    if name == "inner":
        return gold.known_nesting()
    if name == "crossing":
        spans = sorted({mention[:2] for mention in gold.mentions})
        starts, ends = np.array(spans, dtype=np.int64).reshape(-1, 2).T
        return starts, ends, crosses_any(starts, ends, spans)
    is_cover, known = gold.known_covers(starts, ends)
    known &= ends - starts >= SHORTEST_COVER
    return starts[known], ends[known], is_cover[known]


class BoundaryFilter(nn.Module):
    """For each word: does a mention start here, end here, or go on to the next word?

    A mention is no likelier than its start, its end or any of its inner gaps. So a span with one
    improbable part can be left out.
    """

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(input_width, hidden_width)
        self.output = nn.Linear(hidden_width, 3)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.output(self.hidden(vectors).relu())

    def loss(self, logits: Tensor, starts: Ints, ends: Ints, truth: Floats, seen: Floats) -> Tensor:
        """`truth` says how surely each span is a mention; `seen`, which words were annotated."""
        targets = np.zeros(logits.shape, dtype=np.float32)
        gaps, span = ragged_range(starts, ends - 1)
        np.maximum.at(targets[:, 0], starts, truth)
        np.maximum.at(targets[:, 1], ends - 1, truth)
        np.maximum.at(targets[:, 2], gaps, truth[span])
        weights = np.maximum(seen[:, None], targets == 1)
        return binary_cross_entropy_with_logits(
            logits, logits.new_tensor(targets), logits.new_tensor(weights), reduction="sum"
        )


def passing_spans(logits: Floats, limits: Ints, *, by_chance: bool = False) -> tuple[Ints, Ints]:
    """The spans whose parts all pass the filter. A start with too many keeps its likeliest ends."""
    passes = logits > _MIN_LOGIT
    if by_chance:
        passes |= np.random.random(passes.shape) < _CHANCES
    passes[-1, 2] = False
    (starts,), (lasts,) = passes[:, 0].nonzero(), passes[:, 1].nonzero()
    (breaks,) = (~passes[:, 2]).nonzero()
    limits = np.minimum(breaks[breaks.searchsorted(starts)] + 1, limits.take(starts))
    first, stop = lasts.searchsorted(starts), lasts.searchsorted(limits)
    cut = np.minimum(stop, first + _MAX_ENDS_PER_START)
    last, start = ragged_range(first, cut)
    for crowded in (cut < stop).nonzero()[0].tolist():
        order = np.argsort(-logits[lasts[first[crowded] : stop[crowded]], 1], kind="stable")
        at = start.searchsorted(crowded)
        last[at : at + _MAX_ENDS_PER_START] = first[crowded] + np.sort(order[:_MAX_ENDS_PER_START])
    return starts[start], lasts[last] + 1
