"""The decoders of discontinuous and crossing mentions, against enumeration."""

import math
import random
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_nested_ner.data.document import Mention, nest, tidy_fragments
from spacy_nested_ner.data.nesting import crossing_pairs
from spacy_nested_ner.model.decoding import Candidates, choose, propose
from spacy_nested_ner.model.gold import class_table
from spacy_nested_ner.model.heads.discontinuous import Step, find_paths, training_steps

extents = st.sampled_from(list(combinations(range(8), 2)))


def cross(a, b):
    return a[0] < b[0] < a[1] < b[1] or b[0] < a[0] < b[1] < a[1]


def all_paths(length):
    inner = (edges for size in (2, 4, 6) for edges in combinations(range(1, length), size))
    return [(0, *edges, length) for edges in inner]


@given(st.lists(st.integers(3, 7), max_size=3), st.floats(0.15, 0.6), st.integers(0, 999))
def test_the_search_finds_just_the_likely_paths(lengths, least, seed):
    draw = random.Random(seed)
    covers, own = [draw.uniform(0.3, 1) for _ in lengths], cache(lambda step: draw.random())
    expected = {}
    for cover, length in enumerate(lengths):
        for path in all_paths(length):
            steps = (Step(cover, path[:size], path[size]) for size in range(1, len(path)))
            if (probability := covers[cover] * math.prod(map(own, steps))) >= least:
                expected[cover, path] = probability
    found = find_paths(lengths, covers, lambda steps: list(map(own, steps)), least)
    assert {(cover, path): p for cover, path, p in found} == pytest.approx(expected)


@given(st.sets(st.sampled_from(all_paths(7)), min_size=1, max_size=6))
def test_the_training_targets_decode_to_the_gold(paths):
    targets = dict(zip(*training_steps((0, path) for path in paths), strict=True))
    found = find_paths([7], [1.0], lambda steps: [targets[step] for step in steps], 0.5)
    assert {path for _, path, _ in found} == paths


def test_a_model_that_is_sure_of_every_step_is_decoded_in_bounded_time():
    calls = []
    found = find_paths([64], [1.0], lambda steps: calls.append(len(steps)) or [1.0] * len(steps), 0)
    assert found and sum(calls) < 64 * 16 * 64


@given(st.dictionaries(extents, st.tuples(st.floats(-1, 4), st.booleans()), max_size=8))
def test_crossing_spans_join_the_best_tree(table):
    spans = list(table)
    starts, ends = np.array(spans, dtype=np.int64).reshape(-1, 2).T
    scores, may_cross = np.array(list(table.values())).reshape(-1, 2).T
    candidates = Candidates(starts, ends, np.stack([0 * scores, scores], 1), None, may_cross)
    proposals = propose(candidates, class_table(1, []), None)
    tree, found = ({m[0] for m in choose(proposals, tree_only=each)} for each in (True, False))
    subsets = (s for size in range(len(spans) + 1) for s in combinations(spans, size))
    trees = [s for s in subsets if not any(cross(*pair) for pair in combinations(s, 2))]
    best = max(sum(table[span][0] for span in each) for each in trees)
    assert sum(table[span][0] for span in tree) == pytest.approx(best, abs=1e-5)
    crossed = {span: [other for other in tree if cross(span, other)] for span in spans}
    assert found - tree == {
        span
        for span, others in crossed.items()
        if table[span][0] > 0 and others and all(table[each][1] for each in [span, *others])
    }


@given(st.lists(extents, max_size=7))
def test_crossing_pairs(spans):
    expected = {(a, b) for a, b in combinations(range(len(spans)), 2) if cross(spans[a], spans[b])}
    assert sorted(tuple(sorted(pair)) for pair in crossing_pairs(spans)) == sorted(expected)


@given(st.text("ab \n", min_size=7, max_size=7), st.lists(extents, max_size=4))
def test_tidy_fragments_keep_the_letters_and_have_one_between_them(text, fragments):
    def letters(ranges):
        return {at for ends in ranges for at in range(*ends) if text[at].strip()}

    tidy = tidy_fragments(text, fragments)
    assert letters(tidy) == letters(fragments)
    assert all(text[start:end] == text[start:end].strip() for start, end in tidy)
    assert all(text[a[1] : b[0]].strip() for a, b in pairwise(tidy))


def test_a_discontinuous_mention_has_a_parent_but_is_none():
    fragments = [((0, 2), (6, 9)), ((0, 9),), ((6, 9),), ((0, 2), (6, 12))]
    assert nest([Mention(each, "A") for each in fragments]) == ([1, None, 1, None], [1, 0, 1, 0])
