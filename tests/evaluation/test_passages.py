import random
from itertools import pairwise

import pytest

from spacy_nested_ner.evaluation.outcomes import find_outcomes
from spacy_nested_ner.evaluation.webpage import LONG_LENGTH, cut_passages


def passages_of(evaluation):
    (comparison,) = evaluation.comparisons
    return list(cut_passages(comparison.document, find_outcomes(comparison)))


@pytest.mark.parametrize("seed", range(5))
def test_passages_lose_no_text_and_cut_no_outcome(evaluate_spans, seed):
    rng = random.Random(seed)
    text = "".join(rng.choice(["word ", "word ", "end. "]) for _ in range(800))

    def spans():
        starts = rng.sample(range(780), 60)
        return [(5 * start, 5 * (start + rng.randint(1, 9)) - 1, "A", None) for start in starts]

    evaluation = evaluate_spans([(text, spans(), spans())])
    passages = passages_of(evaluation)
    assert len(passages) > 5
    assert "".join(text[start:end] for start, end, _ in passages) == text
    outcomes = find_outcomes(evaluation.comparisons[0])
    assert [item for *_, members in passages for item in members] == outcomes
    for start, end, members in passages:
        assert all(start <= item.start and item.end <= end for item in members)


def test_passages_end_with_sentences_where_there_are_any(evaluate_marked):
    text = "One two three four five six. " * 50
    passages = passages_of(evaluate_marked((text, text)))
    assert len(passages) > 1 and all(text[:end].endswith("six. ") for _, end, _ in passages)
    text = "word " * 500
    starts = [start for start, *_ in passages_of(evaluate_marked((text, text)))]
    assert {after - before for before, after in pairwise(starts)} == {LONG_LENGTH}
