"""The default head, with what it grows for mentions that a tree cannot hold."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ..arrays import Floats, Ints, ragged_range
from ..cky import crosses_any
from ..gaps import SHORTEST_COVER, Gapped, find_paths, training_steps
from ..gold import Edges, Gold
from .batch import WordBatch
from .filtered_head import FilteredChartHead
from .gap_scorer import GapScorer
from .head import SpanEncoder

_LEAST_PROBABILITY = 0.02  # whatever the threshold, as the paths below it have no end
_COVERS_AT_ONCE = 256


class GeneralHead(FilteredChartHead):
    """Until it grows, it is a FilteredChartHead, weight for weight.

    `crossing` says whether a mention crosses another, and `cover` whether a span reaches from the
    first word of a discontinuous mention to its last.
    """

    def __init__(self, *, crossing: bool = False, cover: bool = False, **sizes: Any) -> None:
        super().__init__(**sizes)
        for role, is_wanted in ("crossing", crossing), ("cover", cover):
            if is_wanted:
                self.grow(role)

    def grow(self, role: str) -> None:
        width, device = self.output.in_features, self.output.weight.device
        layer = nn.Linear(width, 1, device=device)
        nn.init.constant_(layer.bias, -4.0)
        setattr(self, role, layer)
        self.roles = (*self.roles, role)
        if role == "cover":
            scorer = GapScorer(input_width=self.project.in_features, hidden_width=width // 2)
            self.gaps = scorer.to(device)

    @torch.no_grad()
    def find_gapped(
        self, vectors: Tensor, starts: Ints, ends: Ints, cover: Floats, threshold: float
    ) -> list[Gapped]:
        least, found = max(threshold, _LEAST_PROBABILITY), []
        likely = np.flatnonzero((cover >= least) & (ends - starts >= SHORTEST_COVER))
        for first in range(0, len(likely), _COVERS_AT_ONCE):
            some = likely[first : first + _COVERS_AT_ONCE]
            found += self._find(vectors, starts[some], ends[some], cover[some], least)
        return found

    def _find(
        self, vectors: Tensor, starts: Ints, ends: Ints, cover: Floats, least: float
    ) -> list[Gapped]:
        score = self.gaps(vectors, starts, ends, self.dropout)
        lengths = (ends - starts).tolist()
        paths = find_paths(lengths, cover.tolist(), lambda s: score(s).sigmoid().tolist(), least)
        if not paths:
            return []
        mentions = [tuple(edge + starts.item(k) for edge in path) for k, path, _ in paths]
        labels = self._label_logits(vectors, mentions).softmax(1).tolist()
        return [
            Gapped(edges, label, p * own)
            for edges, (*_, p), row in zip(mentions, paths, labels, strict=True)
            for label, own in enumerate(row)
            if p * own >= least
        ]

    def role_loss(
        self, batch: WordBatch, encode: SpanEncoder, starts: Ints, ends: Ints, gold: Gold
    ) -> Tensor:
        loss = super().role_loss(batch, encode, starts, ends, gold)
        if "crossing" in self.roles:
            spans = sorted({mention[:2] for mention in gold.mentions})
            firsts, stops = np.array(spans, dtype=np.int64).reshape(-1, 2).T
            crosses = crosses_any(firsts, stops, spans)
            loss = loss + self._binary_loss("crossing", encode, firsts, stops, crosses)
        if "cover" in self.roles:
            is_cover, known = gold.known_covers(starts, ends)
            known &= ends - starts >= SHORTEST_COVER
            loss = loss + self._binary_loss(
                "cover", encode, starts[known], ends[known], is_cover[known]
            )
        return loss + self._gap_loss(batch.vectors, gold) if gold.gapped else loss

    def _gap_loss(self, vectors: Tensor, gold: Gold) -> Tensor:
        mentions, labels = zip(*gold.gapped, strict=True)
        covers = {cover: k for k, cover in enumerate(sorted({(m[0], m[-1]) for m in mentions}))}
        steps, is_taken = training_steps(
            (covers[edges[0], edges[-1]], tuple(edge - edges[0] for edge in edges))
            for edges in mentions
        )
        logits = self.gaps(vectors, *np.array(list(covers)).T, self.dropout)(steps)
        loss = binary_cross_entropy_with_logits(
            logits, logits.new_tensor(is_taken), reduction="sum"
        )
        scores = self._label_logits(vectors, list(mentions)).log_softmax(1)
        return loss - scores[np.arange(len(labels)), labels].sum()

    def _label_logits(self, vectors: Tensor, mentions: list[Edges]) -> Tensor:
        """With its gaps closed, a mention is labelled as a continuous one would be."""
        edges = np.concatenate(mentions)
        words, _ = ragged_range(edges[::2], edges[1::2])
        lengths = np.array([sum(each[1::2]) - sum(each[::2]) for each in mentions])
        encode = self._span_encoder(WordBatch(vectors[words], lengths, 0))
        return self.output(encode(lengths.cumsum() - lengths, lengths.cumsum()))[:, 1:]
