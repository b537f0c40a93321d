import pickle
import random

import pytest
import spacy

from spacy_nested_ner.data import tokenizer
from spacy_nested_ner.data.segmentation import SEGMENTER

RUNS = ["can't", "(IL-2)", "U.S.", "e.g.,", "well-known,", "5km", "a", ":)", "\n", "x.org/a", "'s"]


@pytest.fixture
def nlp():
    return spacy.blank("en", config={"nlp": {"tokenizer": SEGMENTER}})


def count_searches(nlp):
    """spaCy asks for a suffix only where its cache has no answer."""
    asked, find = [], nlp.tokenizer.find_suffix
    nlp.tokenizer.find_suffix = lambda run: asked.append(run) or find(run)
    return asked


def tokens(doc):
    return [(token.text, token.whitespace_, token.norm_) for token in doc]


def test_the_tokens_are_spacys_in_and_out_of_memory_zones(nlp):
    stock, draw = spacy.blank("en"), random.Random(0)
    for number in range(60):
        runs = ("".join(draw.choices(RUNS, k=draw.randint(1, 2))) for _ in range(5 * number))
        expected = tokens(stock(text := " ".join(runs)))
        if number < 30:
            with nlp.memory_zone():
                assert tokens(nlp(text)) == expected
        else:
            assert tokens(nlp(text)) == expected


def test_a_long_text_is_cached_after_a_special_case(nlp):
    asked = count_searches(nlp)
    nlp("It can't\n" + "recur " * 200)
    assert asked.count("recur") == 1


def test_zones_cache_common_words_and_forget_rare_ones(nlp):
    asked = count_searches(nlp)
    for number in range(20):
        with nlp.memory_zone():
            nlp(f"Patient can't swallow id{number}x")
    assert asked.count("swallow") == 4
    assert "swallow" in nlp.vocab.strings and "id7x" not in nlp.vocab.strings
    assert not pickle.loads(pickle.dumps(nlp.tokenizer))._cached


def test_what_zones_keep_is_bounded(nlp, monkeypatch):
    monkeypatch.setattr(tokenizer, "CACHE_SIZE", 10)
    before = sum(1 for _ in nlp.vocab)
    for number in range(200):
        with nlp.memory_zone():
            nlp(f"id{number // 4}x {'y' * 100}")
    assert sum(1 for _ in nlp.vocab) == before + 10 and len(nlp.tokenizer._n_zones) <= 12
