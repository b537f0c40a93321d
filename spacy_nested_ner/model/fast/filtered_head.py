import numpy as np
import torch

from ..arrays import Bools, Floats, Ints
from ..decoding import Candidates
from ..network.batch import Matches
from ..network.filtered_head import WIDTH_BUCKETS, FilteredChartHead, passing_spans
from ..network.head import class_terms
from ..network.span_attention import ngrams_inside
from .layers import Linear, array, gelu, one_blas_thread, span_means

_SPANS_AT_ONCE = 1024


class FastFilteredHead:
    """Few spans pass the filter, so this projects spans where the plain head projects words."""

    def __init__(self, module: FilteredChartHead) -> None:
        self.filter = Linear(module.filter.hidden), Linear(module.filter.output)
        self.output = Linear(module.output)
        self.roles = {role: Linear(getattr(module, role)) for role in module.roles}
        from_start, from_last, from_all = module.project.weight.chunk(3)
        self.project = array(torch.cat([from_start, from_last, from_all], dim=1).T)
        self.widths = array(module.widths + sum(module.project.bias.chunk(3)))
        self.attention = _Attention(module) if hasattr(module, "attention") else None

    @one_blas_thread()
    def spans(self, vectors: Floats, lengths: Ints, max_width: int) -> tuple[Ints, Ints]:
        hidden, output = self.filter
        logits = output(np.maximum(hidden(vectors), 0))
        return passing_spans(logits, lengths, max_width, by_chance=False)

    @one_blas_thread()
    def score(
        self, vectors: Floats, matches: Matches | None, starts: Ints, ends: Ints, classes: Bools
    ) -> Candidates:
        terms, roles = class_terms(classes), np.empty((len(self.roles), len(starts)), np.float32)
        embedded = None if matches is None or not self.attention else self.attention.embed(matches)
        scores = np.empty((len(starts), len(classes)), dtype=np.float32)
        for first in range(0, len(starts), _SPANS_AT_ONCE):
            block = slice(first, first + _SPANS_AT_ONCE)
            i, j = starts[block], ends[block]
            edges = vectors.take(i, 0), vectors.take(j - 1, 0)
            parts = np.concatenate([*edges, span_means(vectors, i, j)], axis=1)
            hidden = parts @ self.project
            hidden += self.widths.take(WIDTH_BUCKETS.searchsorted(j - i), 0)
            if self.attention and matches and embedded is not None:
                hidden += self.attention(matches, embedded, parts, i, j)
            hidden = gelu(hidden)
            scores[block] = self.output(hidden) @ terms
            roles[:, block] = [layer(hidden)[:, 0] for layer in self.roles.values()]
        probabilities = zip(self.roles, 0.5 + 0.5 * np.tanh(roles / 2), strict=True)
        return Candidates(starts, ends, scores, **dict(probabilities))


class _Attention:
    def __init__(self, module: FilteredChartHead) -> None:
        self.queries = array(torch.cat(module.queries.weight.chunk(2), dim=1).T)
        self.ngrams = Linear(module.ngrams)
        self.ngrams.weight = self.ngrams.weight * (module.ngrams.in_features / 2) ** 0.5
        delta, project = module.attention.delta, module.attention.project.weight
        self.n_lengths = len(delta)
        by_length = project.unflatten(0, (len(delta), -1)) * delta[:, None, None]
        self.project = array(by_length.transpose(1, 2).flatten(0, 1))

    def embed(self, matches: Matches) -> Floats:
        words = matches.word_vectors.take(matches.words, 0)
        ends = matches.starts + matches.lengths
        parts = [span_means(words, matches.starts, ends), words.take(ends - 1, 0)]
        return np.tanh(self.ngrams(np.concatenate(parts, axis=1)))

    def __call__(
        self, matches: Matches, embedded: Floats, parts: Floats, starts: Ints, ends: Ints
    ) -> Floats:
        match, span = ngrams_inside(matches, starts, ends)
        queries, ngrams = parts[:, : len(self.queries)] @ self.queries, embedded.take(match, 0)
        logits = np.vecdot(queries.take(span, 0), ngrams)
        groups = span * self.n_lengths + np.minimum(matches.lengths[match], self.n_lengths) - 1
        highest = np.full(len(starts) * self.n_lengths, -np.inf, dtype=np.float32)
        np.maximum.at(highest, groups, logits)
        weights = np.exp(logits - highest[groups])
        ngrams *= (weights / np.bincount(groups, weights)[groups])[:, None]
        width = ngrams.shape[1]
        pooled = np.zeros(len(highest) * width, dtype=np.float32)
        np.add.at(pooled, (groups[:, None] * width + np.arange(width)).ravel(), ngrams.ravel())
        return pooled.reshape(len(starts), -1) @ self.project
