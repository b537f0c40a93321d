"""What all heads share: the output layer, the two losses, the lexicon, and the thinc layer.

Scores are (spans, classes). Class 0 is null, and it always scores 0. `allowed` marks the classes
that agree with the gold: one a span, unless annotation is partial.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from thinc.api import Model, deserialize_attr, serialize_attr
from thinc.layers.noop import forward as pass_through
from torch import Tensor, nn

from ...data.nesting import Extent
from ...errors import check_at_least
from ...lexicon import Lexicon
from ...lexicon.trie import Trie
from ..backend import Backend, ModuleShim, Network, TorchLayer
from ..decoding import (
    Candidates,
    Proposals,
    ScoredMention,
    best_tree,
    choose,
    largest_non_crossing,
    propose,
)
from ..features import BLANK_LINE, Bags, Bools, Floats, Ints, Words, ragged_range, run_ends
from ..gold import Edges, Gold, Skipped, class_table, is_crossing_meant, shared_spans
from ..operations import dots, grouped_softmax, pool, take

LossName = Literal["cross_entropy", "hinge"]
SpanEncoder = Callable[[Ints, Ints], Tensor]  # starts, ends -> (spans, hidden_width)

_SPANS_AT_ONCE = 8192
# A model that finds nothing has a hinge loss of 2 a mention, and a weaker one is drawn to that
# point and is slow to leave. So a warm start uses cross-entropy on batches not well below it.
_WARM_UNTIL = 1.5
_NEW_LABEL_BIAS = -6.0  # so unlikely that predictions stay as they are


class Classes(NamedTuple):
    """The sets of labels that a span can have."""

    labels: Bools  # (classes, labels)
    terms: Floats  # (1 + labels, classes): how often each output counts towards each class


@lru_cache(16)
def make_classes(n_labels: int, *label_sets: tuple[int, ...]) -> Classes:
    table = class_table(n_labels, label_sets)
    extra_labels = np.maximum(table.sum(1, keepdims=True) - 1, 0)
    return Classes(table, np.concatenate([extra_labels, table], axis=1, dtype=np.float32).T)


class WordBatch(NamedTuple):
    """What a head is told about the words of several texts, laid end to end."""

    lengths: Ints  # (texts,), none of them 0
    limits: Ints  # (words,): the furthest end of a span that starts at the word
    keys: Ints
    matcher: "Matcher"
    classes: Classes


class Head(Network):
    """Proposes candidate spans and scores their classes.

    A class scores the sum of its labels' scores, plus a shared term for each label past the
    first. So a new combination of labels needs no new weights.
    """

    auxiliary: tuple[str, ...] = ()  # the layers that each give a span one more probability

    def __init__(
        self,
        *,
        hidden_width: int,
        n_labels: int,
        loss: LossName,
        warm_start: bool = False,
        within_paragraphs: bool = False,
    ) -> None:
        super().__init__()
        self.loss_name, self.warm_start = loss, warm_start
        self.within_paragraphs = within_paragraphs  # whether a blank line ends every span
        self.output = nn.Linear(hidden_width, 1 + n_labels)  # the shared term, then the labels
        nn.init.constant_(self.output.bias, -2.0)

    @torch.no_grad()
    def forward(
        self, vectors: Floats, batch: WordBatch, run: Backend, min_probability: float | None
    ) -> Candidates:
        """With `min_probability`, a head that can also finds discontinuous mentions."""
        starts, ends, encode = self.read(torch.as_tensor(vectors, device=self.device), batch)
        return Candidates(starts, ends, run(self.scores, encode, starts, ends, batch.classes))

    def loss(self, vectors: Tensor, batch: WordBatch, gold: Gold) -> Tensor:
        starts, ends, encode = self.read(vectors, batch)
        return self.span_loss(encode, *gold.with_known_spans(starts, ends), gold, batch.classes)

    def decode(
        self,
        parts: Iterable[Candidates],
        classes: Classes,
        threshold: float | None,
        fixed: Sequence[Extent],
        tree_only: bool,
    ) -> list[ScoredMention]:
        """The mentions among the candidates of all parts. They cross no `fixed` span."""
        proposals: list[Proposals] = []
        discontinuous: list[ScoredMention] = []
        for part in parts:
            discontinuous += part.discontinuous
            if len(part.starts):
                proposals.append(propose(part, classes.labels, threshold))
        if len(proposals) > 1:
            proposals = [Proposals(*map(np.concatenate, zip(*proposals, strict=True)))]
        spans = choose(proposals[0], fixed, tree_only=tree_only) if proposals else []
        return spans + discontinuous

    def max_width(self, longest_gold: int) -> int:
        """Of a candidate, when the user has set no bound."""
        return longest_gold

    def read(self, vectors: Tensor, batch: WordBatch) -> tuple[Ints, Ints, SpanEncoder]:
        """The candidates' starts and ends, and a function that encodes any spans of the batch."""
        raise NotImplementedError

    def scores(self, encode: SpanEncoder, starts: Ints, ends: Ints, classes: Classes) -> Tensor:
        """(spans, classes)"""
        terms = self.output.weight.new_tensor(classes.terms)
        return self._read_out(self.output, encode, starts, ends) @ terms

    def _read_out(self, layer: nn.Linear, encode: SpanEncoder, starts: Ints, ends: Ints) -> Tensor:
        blocks = [slice(k, k + _SPANS_AT_ONCE) for k in range(0, len(starts), _SPANS_AT_ONCE)]
        rows = [layer(encode(starts[block], ends[block])) for block in blocks]
        return torch.cat(rows) if rows else layer.weight.new_zeros(0, layer.out_features)

    def span_loss(
        self, encode: SpanEncoder, starts: Ints, ends: Ints, gold: Gold, classes: Classes
    ) -> Tensor:
        allowed = torch.as_tensor(gold.allowed_classes(starts, ends, classes.labels)).to(
            self.device
        )
        if self.loss_name == "cross_entropy":
            return cross_entropy(self.scores(encode, starts, ends, classes), allowed)
        with torch.set_grad_enabled(self.warm_start):
            scores = self.scores(encode, starts, ends, classes)
        violations = margin_violations(scores.detach(), allowed)
        spans, chosen = worst_tree(starts, ends, violations)
        if self.warm_start and violations[spans, chosen].sum() > _WARM_UNTIL * len(gold.mentions):
            return cross_entropy(scores, allowed)
        # Few spans are in the worst tree or in the gold, and only they need a gradient.
        scores = self.scores(encode, starts[spans], ends[spans], classes)
        return margin_violations(scores, allowed[spans])[np.arange(len(spans)), chosen].sum()


def cross_entropy(scores: Tensor, allowed: Tensor) -> Tensor:
    """The sum over spans of -log p(any allowed class)."""
    return (scores.logsumexp(1) - scores.masked_fill(~allowed, -torch.inf).logsumexp(1)).sum()


def margin_violations(scores: Tensor, allowed: Tensor) -> Tensor:
    """s(span, class) + cost - s(span, gold class), where the cost is 1 for a wrong class."""
    return scores + ~allowed - scores.masked_fill(~allowed, -torch.inf).amax(1, keepdim=True)


def worst_tree(starts: Ints, ends: Ints, violations: Tensor) -> tuple[Ints, Ints]:
    """Cost-augmented decoding: the spans and classes whose violations add up to the hinge loss."""
    table = violations.cpu().numpy()
    gains = table - table[:, :1]
    tree = best_tree(starts, ends, gains.max(1))
    chosen = np.zeros(len(starts), dtype=np.int64)
    chosen[tree] = gains[tree].argmax(1)
    # A gold span that the tree leaves out counts too, with the null class.
    spans = np.flatnonzero((chosen > 0) | (table[:, 0] != 0))
    return spans, chosen[spans]


class Matches(NamedTuple):
    """Occurrences of lexicon n-grams, sorted by start."""

    starts: Ints
    lengths: Ints
    ngrams: Ints  # numbers in the lexicon
    words: Ints  # (all words,): each word's row in `word_vectors`, or -1
    word_vectors: Floats


class Matcher:
    """Finds the lexicon's n-grams among a batch's words."""

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon and lexicon.without_words()  # a model holds no training text
        if lexicon:
            self._ids = np.append(np.argsort(lexicon.keys), -1)  # so that every search lands
            self._keys = np.append(np.sort(lexicon.keys), np.iinfo(np.int64).max)

    @cached_property
    def _trie(self) -> Trie:
        assert self.lexicon
        return Trie(self.lexicon.ngrams)

    def __call__(self, keys: Ints) -> Matches | None:
        """A match may run from one text into the next. No span will hold it."""
        if self.lexicon is None:
            return None
        places = self._keys.searchsorted(keys)
        places[self._keys.take(places) != keys] = -1
        words = self._ids.take(places)
        return Matches(*self._trie.match(words), words, self.lexicon.vectors)


@serialize_attr.register(Matcher)
def _serialize(_: Matcher, value: Matcher, name: str, model: Model) -> bytes:
    return b"" if value.lexicon is None else value.lexicon.to_bytes()


@deserialize_attr.register(Matcher)
def _deserialize(_: Matcher, value: bytes, name: str, model: Model) -> Matcher:
    return Matcher(Lexicon.from_bytes(value, source="The lexicon") if value else None)


class Pairs(NamedTuple):
    """Each span with each match inside it."""

    matches: Bags  # one a span
    firsts: Ints  # (pairs,): the span's first word
    lasts: Ints
    groups: Ints  # (pairs,): the same for pairs that share a softmax


class Grouped(NamedTuple):
    """The group of each match, by its length."""

    groups: Ints
    rows: Ints  # in a table that has a row for each match and group


class SpanAttention(nn.Module):
    """Attention over the n-grams inside a span (Yang, Li and Zhao, Eq. 12-14):

    W . concat over lengths u of (delta_u * sum over n-grams v of softmax_u(r . e_v) * e_v)

    W is the part of the scorer's first layer that reads the attention. It is applied to each
    n-gram before pooling, so the wide concatenation is never built. A length with no n-gram in
    the span adds nothing. N-grams longer than `n_lengths` join the last group.
    """

    def __init__(self, *, width: int, output_width: int, n_lengths: int, delta: float) -> None:
        super().__init__()
        self.delta = nn.Parameter(torch.full((n_lengths,), delta))
        self.project = nn.Linear(width, n_lengths * output_width, bias=False)
        self.n_lengths, self.output_width = n_lengths, output_width

    def group(self, matches: Matches) -> Grouped:
        groups = np.minimum(matches.lengths, self.n_lengths) - 1
        return Grouped(groups, np.arange(len(groups)) * self.n_lengths + groups)

    def pair(
        self, matches: Matches, grouped: Grouped, starts: Ints, ends: Ints, stops: Ints
    ) -> Pairs:
        """Matches that start at a span's `stops` or later are left out."""
        match, span = ragged_range(*map(matches.starts.searchsorted, (starts, stops)))
        inside = (matches.starts + matches.lengths)[match] <= ends[span]
        match, span = match[inside], span[inside]
        bags = Bags(match, span, np.bincount(span, minlength=len(starts)))
        groups = span * self.n_lengths + grouped.groups[match]
        return Pairs(bags, starts[span], ends[span] - 1, groups)

    def forward(
        self, grouped: Grouped, embeddings: Tensor, from_start: Tensor, from_last: Tensor
    ) -> Callable[[Pairs], Tensor]:
        """A function of spans. The query r of span (i, j) is from_start[i] + from_last[j - 1]."""
        values = take(self.project(embeddings).reshape(-1, self.output_width), grouped.rows)
        values = values * take(self.delta[:, None], grouped.groups)

        def attend(pairs: Pairs) -> Tensor:
            logits = dots(from_start, pairs.firsts, embeddings, pairs.matches.rows)
            logits = logits + dots(from_last, pairs.lasts, embeddings, pairs.matches.rows)
            return pool(values, pairs.matches, "sum", grouped_softmax(logits, pairs.groups))

        return attend


class HeadLayer(TorchLayer[Head]):
    """Keeps a head with its lexicon and what the gold has shown it. The `Chart` calls its module.

    thinc saves a layer's attrs, so they are read only here.
    """

    def __init__(
        self,
        shim: ModuleShim[Any],
        max_width: int | None,
        lexicon_sizes: Sequence[str] = (),
        beyond_trees: bool = False,
        **sizes: Any,
    ) -> None:
        """A new module is built with `sizes`, and with those of the lexicon that are named."""
        check_at_least(1, max_width=max_width)
        super().__init__("nested_ner_head", pass_through, shim, dims={"nI": None})
        self.attrs.update(matcher=Matcher(), n_labels=0, label_sets=[], longest_gold=1)
        self._max_width, self._beyond_trees, self._sizes = max_width, beyond_trees, sizes
        self._lexicon_sizes = lexicon_sizes

    @property
    def lexicon(self) -> Lexicon | None:
        return self.attrs["matcher"].lexicon

    @lexicon.setter
    def lexicon(self, lexicon: Lexicon | None) -> None:
        self.attrs["matcher"] = Matcher(lexicon)

    @property
    def takes_any_ngram(self) -> bool:
        """Whether it embeds an n-gram from its words, and so can be given more."""
        return "lexicon_width" in self._lexicon_sizes

    @property
    def classes(self) -> Classes:
        return make_classes(self.attrs["n_labels"], *map(tuple, self.attrs["label_sets"]))

    @property
    def max_width(self) -> int:
        return self._max_width or self.module.max_width(self.attrs["longest_gold"])

    def build(self, input_width: int, n_labels: int, lexicon: Lexicon) -> None:
        self.lexicon = lexicon if self._lexicon_sizes and len(lexicon.ngrams) else None
        self.attrs.update(n_labels=n_labels, label_sets=[], longest_gold=1)
        self.set_dim("nI", input_width, force=True)
        count, longest = lexicon.ngrams.shape
        width = lexicon.vectors.shape[1]
        known = {"lexicon_width": width, "n_ngrams": count, "longest_ngram": longest}
        sizes = {name: known[name] for name in self._lexicon_sizes if self.lexicon}
        sizes |= self._sizes
        self.shim.build(input_width=input_width, n_labels=n_labels, within_paragraphs=True, **sizes)

    def resize(self, n_labels: int) -> None:
        output, count = self.module.output, n_labels - self.attrs["n_labels"]
        weight = nn.functional.pad(output.weight.data, (0, 0, 0, count))
        bias = nn.functional.pad(output.bias.data, (0, count), value=_NEW_LABEL_BIAS)
        self.shim.resize({"output.weight": weight, "output.bias": bias}, n_labels=n_labels)
        self.attrs["n_labels"] = n_labels

    def batch(self, words: Words, places: Ints, lengths: Ints) -> WordBatch:
        """The words at `places`, as texts of these lengths."""
        ends = lengths.cumsum().repeat(lengths)
        following = np.arange(1, len(places) + 1)
        if self.module.within_paragraphs and words.has_whitespace_tokens:
            ends = run_ends((words.gaps.take(places) == BLANK_LINE) | (ends == following))
        limits = np.minimum(ends, following + (self.max_width - 1))
        keys = words.keys.take(places)
        return WordBatch(lengths, limits, keys, self.attrs["matcher"], self.classes)

    def scan(
        self, words: Words, gold: Sequence[Gold], is_corpus: bool
    ) -> tuple[list[Gold], list[Skipped]]:
        """Resize for each text's gold. Return what the head can learn of it, and what it cannot."""
        trees = [set(largest_non_crossing([m[:2] for m in each.mentions])) for each in gold]
        n_mentions = sum(len(each.mentions) for each in gold)
        # Only a whole corpus can show whether crossing mentions are meant.
        needs = {
            "crossing": is_corpus
            and is_crossing_meant(n_mentions - sum(map(len, trees)), n_mentions),
            "cover": any(each.discontinuous for each in gold),
        }
        for name, is_needed in needs.items():
            if is_needed and self._beyond_trees and name not in self.module.auxiliary:
                self.shim.resize({}, **{name: True})
        kept, skipped = [], []
        for text, (own, tree) in enumerate(zip(gold, trees, strict=True)):
            mentions = []
            for number, (edges, label) in enumerate(own.with_edges()):
                if reason := self._why_skipped(edges, is_in_tree=number in tree):
                    skipped.append(Skipped(text, edges, label, reason))
                else:
                    mentions.append((edges, label))
            kept.append(own.with_mentions(mentions))
            self._admit(kept[-1], words.gaps[words.word_edges[text] : words.word_edges[text + 1]])
        return kept, skipped

    def _why_skipped(self, edges: Edges, is_in_tree: bool) -> Any:
        if len(edges) > 2 and "cover" not in self.module.auxiliary:
            return "discontinuous"
        if len(edges) == 2 and not is_in_tree and "crossing" not in self.module.auxiliary:
            return "crossing"
        return "too_long" if self._max_width and edges[-1] - edges[0] > self._max_width else None

    def _admit(self, gold: Gold, gaps: Ints) -> None:
        """Allow the widths, the label sets and the blank lines of one text's mentions."""
        spans, attrs = gold.mentions + gold.covers(), self.attrs
        attrs["longest_gold"] = max([attrs["longest_gold"], *(j - i for i, j, _ in spans)])
        attrs["label_sets"] += [
            s for s in shared_spans(gold.mentions) if s not in attrs["label_sets"]
        ]
        is_blank = gaps == BLANK_LINE
        may_end = self.module.within_paragraphs and is_blank.any()
        if may_end and any(is_blank[start : end - 1].any() for start, end, _ in spans):
            self.shim.resize({}, within_paragraphs=False)
