import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_nested_ner.corpus.passages import count_words, sample_passages
from spacy_nested_ner.data.document import Document


def sentences(count, seed=0):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abcdefghij", k=rng.randint(2, 7))) for _ in range(2000)]
    return [" ".join(rng.choices(words, k=rng.randint(6, 30))) + "." for _ in range(count)]


def sample(texts, held_out=(), limit=10**9):
    return sample_passages([Document(str(k), t) for k, t in enumerate(texts)], held_out, limit)


@given(st.integers(0, 99), st.sampled_from([" ", "\n", "\n\n", ""]))
def test_passages_are_short_and_hold_all_the_text(seed, gap):
    text = gap.join(sentences(30, seed)).replace(" ", gap)
    passages = sorted(sample([text]).passages, key=lambda each: int(each.id.split(":")[1]))
    assert max(len(each.text) for each in passages) <= 500
    assert "".join("".join(each.text.split()) for each in passages) == "".join(text.split())


@pytest.mark.parametrize("limit", [0, 100, 1000, 3000])
def test_the_cap_takes_the_start_of_one_order_whatever_the_inputs(limit):
    texts = sentences(200)
    expected, room = [], limit
    for passage in sample(texts).passages:
        if (room := room - count_words(passage.text)) >= 0:
            expected.append(passage.text)
    taken = sample(texts[::-1] + texts, limit=limit)
    assert [passage.text for passage in taken.passages] == expected
    assert limit - 31 < taken.n_words <= limit


@pytest.mark.parametrize(
    "disguise",
    [str, str.upper, lambda text: text.replace(".", " ."), lambda t: textwrap.fill(t, 30)],
)
def test_no_held_out_sentence_gets_in(disguise):
    texts = sentences(600)
    held_out = [" ".join(texts[100:110]), *texts[200::40]]
    taken = sample([disguise(" ".join(texts))], held_out)
    letters = " ".join("".join(filter(str.isalpha, p.text.lower())) for p in taken.passages)
    found = ["".join(filter(str.isalpha, text)) in letters for text in texts]
    assert not any(found[100:110] + found[200::40]) and sum(found) > 400
    assert taken.n_held_out >= 11


def test_a_very_short_held_out_text_counts_only_as_a_whole_line():
    taken = sample(["Yes.", "One\nyes\ntwo", "Yes, she said."], ["Yes!"])
    assert [passage.text for passage in taken.passages] == ["Yes, she said."]


def test_words_are_counted_in_scripts_without_spaces():
    assert count_words("北京大学 is big") == 4
