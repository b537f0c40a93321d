import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spacy_nested_ner.model.features import covered, cut_windows


@given(st.lists(st.integers(0, 60), max_size=5), st.integers(1, 12), st.integers(0, 5))
def test_each_word_is_owned_once_and_sees_its_context(lengths, size, context):
    texts = [text for text, length in enumerate(lengths) for _ in range(length)]
    owned = []
    for window in cut_windows(lengths, size=size, context=context):
        assert window.size <= size + 2 * context
        assert len(set(texts[window.start : window.stop])) == 1
        for word in range(window.own_start, window.own_stop):
            owned.append(word)
            near = [k for k, t in enumerate(texts) if t == texts[word] and abs(k - word) <= context]
            assert window.start <= near[0] and near[-1] < window.stop
    assert owned == list(range(len(texts)))


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8)), min_size=1))
def test_the_words_under_any_span_equal_brute_force(spans):
    starts, lengths = np.array(spans).T
    expected = {word for start, length in spans for word in range(start, start + length)}
    assert covered(starts, starts + lengths).tolist() == sorted(expected)
