"""Prediction in numpy against the torch modules that were trained."""

import pickle
import random

import numpy as np
import pytest
from spacy_nested_ner.model.fast.layers import one_blas_thread
from thinc.api import Adam
from threadpoolctl import threadpool_info, threadpool_limits

from spacy_nested_ner.model import shim

BILSTM = {"@architectures": "spacy-nested-ner.BiLSTMEncoder.v1", "width": 48}


def texts_for(kit, nlp):
    rng = random.Random(0)
    known = [example.text for example in kit.examples(nlp)]
    words = [*" ".join(known).split(), "\n", "語", "unseen", "x" * 300]
    shuffled = [" ".join(rng.choices(words, k=size)) for size in (1, 2, 7, 41, 176, 177, 5000)]
    return [*known, "", " ", *shuffled]


def predictions(nlp, texts):
    docs = [*nlp.pipe(texts), *map(nlp, texts), *nlp.pipe(["", "Oslo", " "])]
    groups = [doc.spans["sc"] for doc in docs]
    spans = [[(span.start, span.end, span.label_) for span in group] for group in groups]
    return spans, np.concatenate([group.attrs["scores"] for group in groups])


def assert_fast_equals_plain(kit, nlp, monkeypatch):
    texts = texts_for(kit, nlp)
    spans, scores = predictions(nlp, texts)
    assert all(layer.shim.fast for layer in nlp.get_pipe("nested_ner").model.layers)
    with monkeypatch.context() as patch:
        patch.setattr(shim, "fast_copy", lambda module: None)
        plain = pickle.loads(pickle.dumps(nlp))
        plain_spans, plain_scores = predictions(plain, texts)
    assert not any(layer.shim.fast for layer in plain.get_pipe("nested_ner").model.layers)
    assert spans == plain_spans and len(scores) > 100
    assert scores == pytest.approx(plain_scores, abs=1e-4)


@pytest.mark.parametrize(
    ("encoder", "head"),
    [
        ({}, {}),
        ({"depth": 2, "use_lexicon": False}, {"use_lexicon": False}),
        ({"include_static_vectors": True}, {"max_width": 7}),
    ],
)
def test_the_same_spans_and_scores(kit, monkeypatch, encoder, head):
    nlp = kit.pipeline(BILSTM | encoder, head_settings=head)
    for seed, word in enumerate(["Oslo", "the", "of"]):
        nlp.vocab.set_vector(word, np.random.default_rng(seed).random(8, dtype="f"))
    assert_fast_equals_plain(kit, kit.train(nlp, steps=40), monkeypatch)


def test_the_callers_thread_count_comes_back(trained):
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with one_blas_thread():
            assert {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"} <= {1}
        trained("He met Ana Silva in Oslo.")
        assert threadpool_info() == before


def test_it_follows_the_weights(kit, monkeypatch):
    nlp = kit.train(kit.pipeline(), steps=40)
    optimizer = Adam(0.01, use_averages=True)
    for _ in range(3):
        nlp.update(kit.examples(nlp), sgd=False)
        nlp("A prediction between the gradient and the step.")
        nlp.get_pipe("nested_ner").finish_update(optimizer)
    assert_fast_equals_plain(kit, nlp, monkeypatch)
    with nlp.use_params(optimizer.averages):
        assert_fast_equals_plain(kit, nlp, monkeypatch)
    assert_fast_equals_plain(kit, nlp, monkeypatch)
    nlp.get_pipe("nested_ner").add_label("NEW")
    assert_fast_equals_plain(kit, nlp, monkeypatch)
