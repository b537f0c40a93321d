"""The default head: a boundary filter, then a span scorer with attention over the lexicon."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ..arrays import Bools, Floats, Ints, ragged_range
from ..gold import Gold
from ..windows import MIN_REACH
from .batch import Matches, WordBatch
from .dropout import Dropout
from .head import Head, LossName, SpanEncoder
from .operations import Bags, Run, beside, pool, take
from .span_attention import Grouped, Pairs, SpanAttention

_WIDTH_BUCKETS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32])
_NGRAM_LENGTHS = 4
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
    """

    roles: tuple[str, ...] = ("inner",)

    def __init__(
        self,
        *,
        input_width: int,
        n_labels: int,
        lexicon_width: int,
        hidden_width: int,
        attention_width: int,
        loss: LossName,
    ) -> None:
        super().__init__(hidden_width=hidden_width, n_labels=n_labels, loss=loss)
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

    def reach(self, longest_gold: int) -> int:
        # Width costs nothing here, so leave room for mentions longer than any seen.
        return max(MIN_REACH, longest_gold)

    def read(self, batch: WordBatch) -> tuple[Ints, Ints, SpanEncoder]:
        starts, ends = self.filter.candidates(self.filter(batch.vectors), batch)
        return starts, ends, self._span_encoder(batch)

    def loss(self, batch: WordBatch, gold: Gold, classes: Bools) -> Tensor:
        batch = batch._replace(vectors=self.dropout(batch.vectors))
        edges = self.filter(batch.vectors)
        starts, ends = gold.with_known_spans(*self.filter.candidates(edges, batch))
        encode = self._span_encoder(batch)
        truth = self._truth(encode, starts, ends, gold, classes)
        seen = np.asarray(~gold.unannotated.all(1), dtype=np.float32)
        edge_loss = self.filter.loss(edges, starts, ends, truth, seen)
        span_loss = self.span_loss(encode, starts, ends, gold, classes)
        return edge_loss + span_loss + self.role_loss(batch, encode, starts, ends, gold)

    def role_loss(
        self, batch: WordBatch, encode: SpanEncoder, starts: Ints, ends: Ints, gold: Gold
    ) -> Tensor:
        return self._binary_loss("inner", encode, *gold.known_nesting())

    def _binary_loss(
        self, role: str, encode: SpanEncoder, starts: Ints, ends: Ints, truth: Bools
    ) -> Tensor:
        logits = self._read_out(getattr(self, role), encode, starts, ends)[:, 0]
        return binary_cross_entropy_with_logits(logits, logits.new_tensor(truth), reduction="sum")

    @torch.no_grad()
    def _truth(
        self, encode: SpanEncoder, starts: Ints, ends: Ints, gold: Gold, classes: Bools
    ) -> Floats:
        """How surely each span is a mention. Where the gold cannot say, the scorer guesses."""
        allowed = gold.allowed_classes(starts, ends, classes)
        truth = (~allowed[:, 0]).astype(np.float32)
        unsure = np.flatnonzero(allowed[:, 0] & allowed[:, 1:].any(1))
        scores = self.scores(encode, starts[unsure], ends[unsure], classes).cpu()
        null = scores.masked_fill(torch.as_tensor(~allowed[unsure]), -torch.inf).softmax(1)[:, 0]
        truth[unsure] = np.minimum(1 - null.numpy(), 0.99)  # only the gold is certain
        if gold.gapped:  # the filter must let their covers through
            truth[gold.known_covers(starts, ends)[0]] = 1
        return truth

    def weights_on_words(self) -> list[Tensor]:
        """Those that read the encoder's output, which are nearly all of the work."""
        queries = [self.queries.weight] if hasattr(self, "queries") else []
        return [self.filter.hidden.weight, self.project.weight, *queries]

    def predict(
        self, vectors: Floats, matches: Matches | None, starts: Ints, ends: Ints, run: Run
    ) -> Floats:
        """For each span, the output layer's values and then the probability of each role."""
        ngrams = self._index_ngrams(matches)
        return run(self._outputs, vectors, ngrams, self._index_spans(matches, ngrams, starts, ends))

    def _outputs(self, vectors: Tensor, ngrams: _Ngrams | None, spans: _Spans) -> Tensor:
        hidden = self._read_words(vectors, ngrams)(spans)
        roles = (getattr(self, role)(hidden).sigmoid() for role in self.roles)
        return torch.cat([self.output(hidden), *roles], dim=1)

    def _span_encoder(self, batch: WordBatch) -> SpanEncoder:
        ngrams = self._index_ngrams(batch.matches)
        encode = self._read_words(batch.vectors, ngrams)
        return lambda starts, ends: encode(self._index_spans(batch.matches, ngrams, starts, ends))

    def _index_ngrams(self, matches: Matches | None) -> _Ngrams | None:
        if matches is None:
            return None
        vectors, ends = (
            matches.word_vectors.take(matches.words, 0),
            matches.starts + matches.lengths,
        )
        words = Bags.of_spans(matches.starts, ends)
        return _Ngrams(vectors, words, ends - 1, self.attention.group(matches))

    def _index_spans(
        self, matches: Matches | None, ngrams: _Ngrams | None, starts: Ints, ends: Ints
    ) -> _Spans:
        words = Bags.of_spans(starts, ends)
        pairs = matches and ngrams and self.attention.pair(matches, ngrams.grouped, starts, ends)
        return _Spans(words, starts, ends - 1, _WIDTH_BUCKETS.searchsorted(words.sizes), pairs)

    def _read_words(self, vectors: Tensor, ngrams: _Ngrams | None) -> Callable[[_Spans], Tensor]:
        from_start, from_last, from_all = self.project(vectors).chunk(3, dim=1)
        if ngrams is not None:
            queries = self.queries(vectors).chunk(2, dim=1)
            words = beside(ngrams.word_vectors, vectors)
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

    def candidates(self, logits: Tensor, batch: WordBatch) -> tuple[Ints, Ints]:
        table = logits.detach().cpu().numpy()
        return passing_spans(table, batch.lengths, batch.max_width, by_chance=self.training)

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


def passing_spans(
    logits: Floats, lengths: Ints, max_width: int, *, by_chance: bool = False
) -> tuple[Ints, Ints]:
    passes = logits > _MIN_LOGIT
    if by_chance:
        passes |= np.random.random(passes.shape) < _CHANCES
    passes[lengths.cumsum() - 1, 2] = False
    (starts,), (lasts,) = passes[:, 0].nonzero(), passes[:, 1].nonzero()
    (breaks,) = (~passes[:, 2]).nonzero()
    limits = np.minimum(breaks[breaks.searchsorted(starts)] + 1, starts + max_width)
    first, stop = lasts.searchsorted(starts), lasts.searchsorted(limits)
    last, start = ragged_range(first, stop)
    starts, lasts = starts[start], lasts[last]
    if len(starts) > _MAX_ENDS_PER_START and (stop - first).max() > _MAX_ENDS_PER_START:
        starts, lasts = _likeliest_ends(starts, lasts, logits)
    return starts, lasts + 1


def _likeliest_ends(starts: Ints, lasts: Ints, logits: Floats) -> tuple[Ints, Ints]:
    order = np.lexsort((-logits[lasts, 1], starts))
    ranks = np.arange(len(starts)) - np.searchsorted(starts, starts)
    kept = np.sort(order[ranks < _MAX_ENDS_PER_START])
    return starts[kept], lasts[kept]
