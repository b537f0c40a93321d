"""The decoders against enumeration."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_nested_ner.data.nesting import depths_of, parents
from spacy_nested_ner.model.decoding import (
    Candidates,
    best_tree,
    choose,
    largest_non_crossing,
    propose,
)
from spacy_nested_ner.model.gold import Gold, class_table

extents = st.sampled_from(list(combinations(range(8), 2)))


def depths(spans):
    return depths_of(parents(spans))


def cross(a, b):
    return a[0] < b[0] < a[1] < b[1] or b[0] < a[0] < b[1] < a[1]


def is_tree(spans):
    return not any(cross(a, b) for a, b in combinations(spans, 2))


def trees(spans):
    subsets = (s for size in range(len(spans) + 1) for s in combinations(spans, size))
    return filter(is_tree, subsets)


def columns(spans):
    return np.array(list(spans), dtype=np.int64).reshape(-1, 2).T


@given(st.dictionaries(extents, st.integers(-2, 9), max_size=10))
def test_cky_finds_the_best_of_all_trees(gains):
    spans = list(gains)
    chosen = [spans[k] for k in best_tree(*columns(spans), np.array(list(gains.values()), float))]
    assert is_tree(chosen) and chosen == sorted(set(chosen), key=lambda s: (s[0], -s[1]))
    assert sum(map(gains.get, chosen)) == max(sum(map(gains.get, tree)) for tree in trees(spans))


@given(st.dictionaries(extents, st.tuples(st.integers(1, 9), st.booleans()), max_size=9))
def test_cky_keeps_spans_that_may_not_nest_outermost(table):
    spans, (gains, may_nest) = list(table), np.array(list(table.values()), int).reshape(-1, 2).T

    def is_allowed(tree):
        return all(table[s][1] or not depth for s, depth in zip(tree, depths(tree), strict=True))

    chosen = [spans[k] for k in best_tree(*columns(spans), gains, may_nest.astype(bool))]
    best = max(sum(table[span][0] for span in tree) for tree in trees(spans) if is_allowed(tree))
    assert is_tree(chosen) and is_allowed(chosen)
    assert sum(table[span][0] for span in chosen) == best


def test_of_two_guesses_at_one_mention_the_likelier_stays():
    def decode(inner):
        scores = np.log([[1, 0.8], [1, 1.2]])
        candidates = Candidates(*columns([(0, 3), (1, 3)]), scores, np.array([0, inner]))
        return [mention[0] for mention in choose(propose(candidates, class_table(1, []), 0.35))]

    assert (decode(0.2), decode(0.6)) == ([(1, 3)], [(0, 3), (1, 3)])


def test_nesting_is_unknown_beside_unannotated_words():
    unannotated = (np.arange(9) >= 5)[:, None]
    gold = Gold([(0, 2, 0), (1, 2, 0), (4, 5, 0), (6, 9, 0), (7, 8, 0)], [], unannotated)
    assert np.transpose(gold.known_nesting()).tolist() == [[0, 2, 0], [1, 2, 1], [7, 8, 1]]


@pytest.mark.parametrize("seed", range(10))
def test_cky_equals_the_textbook_chart_on_every_span(seed):
    spans = list(combinations(range(15), 2))
    gains = np.random.default_rng(seed).normal(size=len(spans))
    best = {}
    for (i, j), gain in sorted(zip(spans, gains, strict=True), key=lambda x: x[0][1] - x[0][0]):
        splits = (best[i, k] + best[k, j] for k in range(i + 1, j))
        best[i, j] = max(gain, 0) + max(splits, default=0)
    assert gains[best_tree(*columns(spans), gains)].sum() == pytest.approx(best[0, 14])


@given(
    st.lists(extents, unique=True, max_size=8),
    st.lists(extents, unique=True, max_size=3).filter(is_tree),
    st.floats(0.05, 0.6),
    st.integers(0, 99),
)
def test_the_best_tree_around_and_inside_rule_spans(spans, rules, threshold, seed):
    scores = np.random.default_rng(seed).normal(size=(len(spans), 3)) * [0, 2, 2]
    probabilities = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    gains = dict(zip(spans, probabilities[:, 1:].max(1) - threshold, strict=True))
    candidates = Candidates(*columns(spans), scores, np.ones(len(spans)))
    found = choose(propose(candidates, class_table(2, []), threshold), rules)
    assert is_tree([mention[0] for mention in found] + rules)
    free = [span for span in spans if span not in rules]
    best = max(sum(map(gains.get, tree)) for tree in trees(free) if is_tree([*tree, *rules]))
    assert sum(mention[2] - threshold for mention in found) == pytest.approx(best, abs=1e-5)


@given(st.lists(extents, max_size=9))
def test_the_largest_subset_that_does_not_cross(spans):
    kept = [spans[k] for k in largest_non_crossing(spans)]
    assert is_tree(kept) and len(kept) == max(map(len, trees(spans)))


@given(st.lists(extents, max_size=6).filter(is_tree))
def test_parents_and_depths(spans):
    for span, parent, depth in zip(spans, parents(spans), depths(spans), strict=True):
        around = {s for s in spans if s != span and s[0] <= span[0] and span[1] <= s[1]}
        smallest = min(around, key=lambda s: s[1] - s[0], default=None)
        assert (None if parent is None else spans[parent], depth) == (smallest, len(around))
