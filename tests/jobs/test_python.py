"""Training from Python, the learning curve and cross-validation."""

import json
from xml.etree import ElementTree

import pytest
import spacy

import spacy_nested_ner as nested

from .toy import FLAGS, QUICK, ROOT, rows


def test_unlabelled_text_enters_the_lexicon_unless_it_is_held_out(folder, tmp_path):
    docs = nested.convert(folder / "first.jsonl", lang="en")
    held_out = "The zebras of Quito were counted twice by the wardens of the northern park."
    dev = nested.convert([docs[0], spacy.blank("en")(held_out)], lang="en")
    text = [f"{line} {k}" for line in ("Some quokkas sleep all day.", held_out) for k in range(5)]
    nlp = nested.train(docs[1:20], dev=dev, text=text, overrides={"training.max_steps": 1})
    keys = nlp.get_pipe("nested_ner").model.head.lexicon.keys.view("uint64").tolist()
    assert nlp.vocab.strings["quokkas"] in keys and nlp.vocab.strings["zebras"] not in keys


def test_a_long_document_is_known_though_it_was_trained_on_in_pieces(nlp, folder):
    long = spacy.tokens.Doc.from_docs(
        nested.convert(folder / "mixed.jsonl", lang="en")[20:], exclude=["user_data"]
    )
    grown = nested.train([long], dev=folder / "first.jsonl", base=folder / "model-best", epochs=1)
    assert nested.evaluate(grown, [long])["training_text"]["documents"] == 1
    assert nested.evaluate(grown, folder / "first.jsonl")["training_text"]["documents"] == 50


def test_a_training_text_is_known_in_another_spelling(nlp, folder, write):
    def spelled(word):
        texts = [row | {"text": f"{row['text']} {word}"} for row in rows(range(200, 205))]
        return nested.convert(write("a.jsonl", texts), lang="en")

    own, *others = map(spelled, ["cafe\u0301", "café", "ca\xadfé", "cafe"])
    grown = nested.train(own, dev=folder / "first.jsonl", base=folder / "model-best", epochs=1)
    known = [nested.evaluate(grown, docs)["training_text"]["documents"] for docs in (own, *others)]
    assert known == [5, 5, 5, 0]
    assert len(nested.suggest(grown, [docs[0].text for docs in (own, *others)])) == 1


def test_the_learning_curve(write, run, tmp_path):
    train, dev = write("a.jsonl", rows(range(48))), write("b.jsonl", rows(range(50, 80)))
    config = ROOT / "configs/default.cfg"
    printed = run("curve", config, train, dev, tmp_path, "--epochs", 2, *FLAGS)
    curve = json.loads((tmp_path / "curve.json").read_text())
    assert [point["documents"] for point in curve["points"]] == [6, 12, 24, 48]
    half, full = (point["overall"]["f"] for point in curve["points"][-2:])
    assert curve["last_doubling"]["overall"]["difference"] == pytest.approx(full - half)
    assert curve["last_doubling"]["overall"]["pays"] == "yes" and "More would pay" in printed
    assert "<LOC>" in ElementTree.parse(tmp_path / "curve.svg").getroot().itertext()
    again = nested.curve(train, dev=dev, output=tmp_path, epochs=2, overrides=QUICK)
    assert again == curve and "<td>&lt;LOC&gt;" in again._repr_html_().replace("th>", "td>")


def test_bad_arguments_are_named(nlp, folder):
    for call, message in [
        (lambda: nested.evaluate(nlp, ["a text"]), "holds str"),
        (lambda: nested.train([]), "holds nothing"),
        (lambda: nested.train(folder / "first.jsonl", config="frozn"), "one of default, frozen"),
        (lambda: nested.check(folder / "first.jsonl", lable="x"), "no reading flag 'lable'"),
    ]:
        with pytest.raises(nested.NestedNERError, match=message):
            call()
