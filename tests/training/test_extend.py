import random

import numpy as np
import pytest
import spacy
from spacy.training import Example

from spacy_nested_ner import NestedNERError
from spacy_nested_ner.lexicon import build_lexicon
from spacy_nested_ner.lexicon.lexicon import merge_lexicons
from spacy_nested_ner.training.extending import extend_pipeline

PLACES, PEOPLE = ["oslo", "lyon", "bonn", "kiev", "rome"], ["ana", "bob", "eve", "kim", "lee"]


def lexicon_of(places, people, seed):
    rng = random.Random(seed)
    lines = [f"she flew to {rng.choice(places)} by night" for _ in range(200)]
    lines += [f"dear {rng.choice(people)} wrote a letter" for _ in range(200)]
    return build_lexicon(lambda: ((line.split(), None) for line in lines), vector_width=12)


OLD, NEW = lexicon_of(PLACES, PEOPLE, 0), lexicon_of([*PLACES, "graz"], [*PEOPLE, "zoe"], 1)


def spelled(lexicon):
    return [tuple(lexicon.keys[k] for k in row if k >= 0) for row in lexicon.ngrams]


def test_old_entries_stay_and_new_words_land_among_their_like():
    merged = merge_lexicons(OLD, NEW)
    assert np.array_equal(merged.keys[: len(OLD.words)], OLD.keys)
    assert np.array_equal(merged.vectors[: len(OLD.words)], OLD.vectors)
    assert spelled(merged) == list(dict.fromkeys(spelled(OLD) + spelled(NEW)))
    for word, like in ("graz", PLACES), ("zoe", PEOPLE):
        key = NEW.keys[NEW.words.index(word)]
        nearest = (OLD.vectors @ merged.vectors[merged.keys == key][0]).argmax()
        assert OLD.words[nearest] in like


def test_lexicons_with_nothing_in_common_are_refused():
    with pytest.raises(NestedNERError, match="share only 0 word vectors"):
        merge_lexicons(OLD, build_lexicon(lambda: [(["x", "y"], None)] * 3))


def save_untrained(folder, head):
    OLD.to_disk(folder / "old")
    NEW.to_disk(folder / "new")
    nlp = spacy.blank("en")
    model = {"head": {"@architectures": f"spacy-nested-ner.{head}.v1"}}
    pipe = nlp.add_pipe("nested_ner", config={"model": model})
    gold = nlp.make_doc("oslo")
    gold.spans["sc"] = [gold.char_span(0, 4, "GPE")]
    pipe.initialize(lambda: [Example(nlp.make_doc("oslo"), gold)], lexicon=folder / "old")
    nlp.to_disk(folder / "model")
    return str(folder / "model")


def test_the_saved_pipeline_reads_new_words_anew_and_old_ones_as_before(tmp_path):
    model = save_untrained(tmp_path, "FilteredChartHead")
    assert extend_pipeline(model, tmp_path / "new", tmp_path / "out")[0] == 2
    pipelines = [spacy.load(path) for path in (model, tmp_path / "out")]

    def same_vectors(text):
        encoders = [nlp.get_pipe("nested_ner").model.layers[0] for nlp in pipelines]
        return np.allclose(*(each.predict([pipelines[0].make_doc(text)]) for each in encoders))

    assert same_vectors("she flew to oslo") and not same_vectors("she flew to graz")
    assert "sc" in pipelines[1]("she flew to graz by night").spans
    with pytest.raises(NestedNERError, match="exists already"):
        extend_pipeline(model, tmp_path / "new", tmp_path / "out")


def test_a_head_with_a_row_for_each_ngram_is_refused(tmp_path):
    model = save_untrained(tmp_path, "HolisticHead")
    with pytest.raises(NestedNERError, match="Train this model again"):
        extend_pipeline(model, tmp_path / "new", tmp_path / "out")
    assert not (tmp_path / "out").exists()
