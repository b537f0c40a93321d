"""The frozen transformer: its vectors, its cache, and what a saved pipeline holds."""

import pickle
import shutil

import numpy as np
import pytest
import spacy
import torch

from spacy_nested_ner import NestedNERError
from spacy_nested_ner.model import nested
from spacy_nested_ner.model.encoders import frozen
from spacy_nested_ner.model.encoders.frozen import frozen_layers
from spacy_nested_ner.model.encoders.pretrained import FrozenTransformer


def pipeline(kit, folder, cache=None, **settings):
    embedding = {"@architectures": "spacy-nested-ner.FrozenTransformer.v1", "name": str(folder)}
    encoder = {"@architectures": "spacy-nested-ner.BiLSTMEncoder.v1", "width": 32}
    nlp = kit.pipeline({**encoder, "word_embedding": embedding | settings})
    nlp.config["initialize"]["components"]["nested_ner"] = {"cache": cache and str(cache)}
    return nlp


def spaced(words):
    return tuple(" " + word for word in words)


def layer_of(nlp):
    return frozen_layers(nlp.get_pipe("nested_ner").model)[0]


@pytest.fixture
def computed(monkeypatch):
    """The texts of each call of the transformer."""
    calls, forward = [], FrozenTransformer.forward

    def recorded(self, texts, int8):
        calls.append(["".join(words).strip() for words in texts if words != (" a",)])
        return forward(self, texts, int8)

    monkeypatch.setattr(FrozenTransformer, "forward", recorded)
    return calls


def test_a_vector_is_the_mean_of_a_words_pieces_over_the_last_states(kit, tiny_bert):
    from transformers import AutoModel, AutoTokenizer

    folder = tiny_bert(depth=4, dtype=torch.float16)
    layer = layer_of(kit.train(pipeline(kit, folder, depth=3, n_states=2), steps=0))
    texts = [["He", "met", "Ana"], ["Oslo"], ["a", "much", "longer", "text", "語", "."]]
    whole = AutoModel.from_pretrained(folder, dtype=torch.float32)
    for words, vectors in zip(texts, layer.module(list(map(spaced, texts))), strict=True):
        pieces = AutoTokenizer.from_pretrained(folder)(
            words, is_split_into_words=True, return_tensors="pt"
        )
        states = torch.cat(whole(**pieces, output_hidden_states=True).hidden_states[2:4]).mean(0)
        owners = np.array(pieces.word_ids())
        expected = torch.stack([states[owners == k].mean(0) for k in range(len(words))])
        assert vectors.numpy() == pytest.approx(expected.detach().numpy(), abs=1e-4)


def test_it_learns_and_loads_without_its_source_or_its_unused_layers(kit, tiny_bert, tmp_path):
    folder = tiny_bert(depth=3)
    nlp = kit.train(pipeline(kit, folder, tmp_path / "cache", depth=2), steps=60)
    nlp.to_disk(tmp_path / "model")
    shutil.rmtree(folder)
    text = "Ana Silva left the Bank of Lyon board last year."
    before = nlp(text)
    for copy in spacy.load(tmp_path / "model"), pickle.loads(pickle.dumps(nlp)):
        kit.assert_knows_the_texts(copy)
        after = copy(text)
        assert after.spans["sc"].attrs["scores"] == pytest.approx(
            before.spans["sc"].attrs["scores"]
        )
        assert len(layer_of(copy).module.transformer.encoder.layer) == 2
        assert layer_of(copy).cache is None
    assert [len(doc.spans["sc"]) for doc in nlp.pipe(["", " \n"])] == [0, 0]
    kit.train(copy, kit.examples(copy, ["", " ", "[GPE Oslo]"]), steps=1, initialize=False)


def test_each_text_is_computed_once_for_each_model(kit, tiny_bert, tmp_path, computed):
    def round_of_training(texts, **model):
        computed.clear()
        nlp = pipeline(kit, tiny_bert(**model), tmp_path / "cache")
        kit.train(nlp, kit.examples(nlp, texts), steps=3)
        for _ in range(2):
            nlp("A dev text")
        return {text for call in computed for text in call}, sum(map(len, computed))

    first, count = round_of_training(kit.texts)
    assert count == len(first) == len(kit.texts) + 2  # with the dev text and a sample
    assert round_of_training([*kit.texts, "New [GPE Lyon]"]) == ({"New Lyon"}, 1)
    assert round_of_training(kit.texts, seed=1) == (first, count)


def test_without_a_folder_only_the_training_texts_are_kept(kit, tiny_bert, computed):
    nlp = kit.train(pipeline(kit, tiny_bert()), steps=0)
    computed.clear()
    kit.train(nlp, steps=2, initialize=False)
    nlp("Served"), nlp("Served")
    assert computed == [["Served"], ["Served"]]


def test_a_damaged_cache_is_named(kit, tiny_bert, tmp_path):
    kit.train(pipeline(kit, tiny_bert(), tmp_path / "cache"), steps=0)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(b"x" * 5000)
    with pytest.raises(NestedNERError, match=f"{file.name}.*Delete it"):
        kit.train(pipeline(kit, tiny_bert(), tmp_path / "cache"), steps=0)


def test_a_long_text_goes_through_in_bounded_parts(kit, tiny_bert, monkeypatch, computed):
    nlp = pipeline(kit, tiny_bert(max_length=None, positions=60))
    unit = "and [ORG the Bank of [GPE Ghana]] said so ,"
    kit.train(nlp, kit.examples(nlp, [" ".join([unit] * n) for n in (1, 4, 9)]), steps=60)
    long = kit.example(nlp, " \n".join([unit] * 120))
    monkeypatch.setattr(nested, "_WORDS_AT_ONCE", 200)
    computed.clear()
    docs = list(nlp.pipe([long.text, "x" * 5000 + " [SEP] \x00", long.text]))
    assert kit.mentions(docs[0]) == kit.mentions(docs[2]) == kit.mentions(long.reference)
    assert max(sum(len(text.split()) for text in call) for call in computed) <= 200 + 2 * 65


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_a_lower_precision_gives_nearly_the_same_vectors(kit, tiny_bert, monkeypatch, precision):
    monkeypatch.setattr(frozen, "has_bfloat16", lambda: True)
    exact, rounded = (
        layer_of(kit.train(pipeline(kit, tiny_bert(), precision=each), steps=0)).vectors(
            [(" Unseen", " words")], keep=False
        )[0]
        for each in ("float32", precision)
    )
    assert (exact != rounded).any() and rounded == pytest.approx(exact, abs=0.05)


def test_int8_vectors_do_not_depend_on_the_batch(kit, tiny_bert):
    layer = layer_of(kit.train(pipeline(kit, tiny_bert(depth=3)), steps=0))
    texts = [tuple(f" {word}{n}" for word in text.split()) for text in kit.texts for n in (1, 22)]
    for text, together in zip(texts, layer.vectors(texts, keep=False), strict=True):
        assert (layer.vectors([text], keep=False)[0] == together).all()


def test_a_transformer_that_cannot_be_loaded_is_named(kit, tmp_path):
    with pytest.raises(NestedNERError, match=r"Cannot load the transformer.*--transformer"):
        kit.train(pipeline(kit, tmp_path), steps=0)
