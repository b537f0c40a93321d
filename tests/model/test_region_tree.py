import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spacy_nested_ner.model.heads.hire import merge_regions


def merge_literally(coherences):
    """Level by level, join the regions at each gap that beats the gaps beside it."""
    regions = [(word, word + 1) for word in range(len(coherences) + 1)]
    made, level = {}, 1
    while len(regions) > 1:
        level += 1
        gaps = [-np.inf, *(coherences[end - 1] for _, end in regions[:-1]), -np.inf]
        merged = regions[:1]
        for k, region in enumerate(regions[1:], start=1):
            if gaps[k] > gaps[k - 1] and gaps[k] >= gaps[k + 1]:
                merged[-1] = (merged[-1][0], region[1])
                made[region[0] - 1] = (*merged[-1], level)
            else:
                merged.append(region)
        regions = merged
    return [made[gap] for gap in range(len(coherences))]


@given(st.lists(st.integers(0, 3), max_size=14) | st.lists(st.floats(-9, 9), max_size=14))
def test_the_stack_builds_the_tree_of_the_merge_rule(coherences):
    regions = merge_regions(np.array(coherences, dtype=float))
    assert list(zip(*regions, strict=True)) == merge_literally(coherences)
