"""Training, comparing, suggesting and auditing, from Python and as commands."""

import json
import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

import spacy_nested_ner as nested
from spacy_nested_ner.data.document import Document
from spacy_nested_ner.io.formats import TOOLS
from spacy_nested_ner.jobs.suggest import Candidate, rank

ROOT = Path(__file__).parents[2]
MODEL = "components.nested_ner.model"
QUICK = {f"{MODEL}.tok2vec.width": 32, "training.optimizer.learn_rate.initial_rate": 0.02}
QUICK |= {"training.batcher.size": 100, "training.eval_frequency": 100_000}
FLAGS = ["--overrides", " ".join(f"{key}={value}" for key, value in QUICK.items())]
CITIES, PEOPLE = ["Oslo", "Lyon", "Accra", "Lima"], ["Ana", "Bo", "Kim"]


def rows(numbers):
    found = []
    for number in numbers:
        draw = random.Random(number)
        person, city = draw.choice(PEOPLE), draw.choice(CITIES)
        text = f"{person} saw the Bank of {city} on day {number}"
        start, end = text.index("Bank"), text.index(" on")
        label = [[0, len(person), "PER"], [start, end, "ORG"], [end - len(city), end, "<LOC>"]]
        found.append({"id": f"d{number}", "text": text, "label": label})
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("round")
    for name, numbers in ("first", range(60)), ("mixed", range(40, 100)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows(numbers))))
    return folder


@pytest.fixture(scope="module")
def nlp(folder):
    docs = nested.convert(folder / "first.jsonl", lang="en")
    return nested.train(docs[:50], dev=docs[50:], epochs=25, overrides=QUICK, output=folder)


@pytest.fixture(scope="module")
def rules():
    nlp = spacy.blank("en")
    patterns = [{"label": "PER", "pattern": name} for name in (*PEOPLE, "day")]
    nlp.add_pipe("span_ruler", config={"spans_key": "sc"}).add_patterns(patterns)
    return nlp


def test_evaluate_gives_the_metrics_file_and_scores_unseen_text_apart(nlp, folder, run, tmp_path):
    metrics = nested.evaluate(nlp, nested.convert(folder / "mixed.jsonl", lang="en"))
    assert metrics["overall"]["f"] > 0.9
    seen = metrics["training_text"]
    assert (seen["documents"], seen["mentions"], seen["rest"]["support"]) == (10, 30, 150)
    assert "trained on 10 of these 60 documents" in metrics["notes"][0]
    printed = run(
        "evaluate", folder / "model-best", folder / "mixed.jsonl", "--output", tmp_path / "m"
    )
    assert "not trained on" in printed and "95% interval" in printed
    names = {"model": "", "data": ""}
    assert json.loads((tmp_path / "m").read_text()) | names == metrics | names


def test_the_model_holds_no_training_text(nlp, folder):
    assert not any(
        b"on day 17" in path.read_bytes()
        for path in folder.glob("model-best/**/*")
        if path.is_file()
    )


def test_a_long_document_is_known_though_it_was_trained_on_in_pieces(nlp, folder):
    long = spacy.tokens.Doc.from_docs(
        nested.convert(folder / "mixed.jsonl", lang="en")[20:], exclude=["user_data"]
    )
    grown = nested.train([long], dev=folder / "first.jsonl", base=folder / "model-best", epochs=1)
    assert nested.evaluate(grown, [long])["training_text"]["documents"] == 1
    assert nested.evaluate(grown, folder / "first.jsonl")["training_text"]["documents"] == 50


def test_compare_leaves_out_training_text(nlp, rules, folder, run, tmp_path):
    result = nested.compare(rules, nlp, folder / "mixed.jsonl")
    assert result["documents"] == {"compared": 50, "training_text": {"a": None, "b": 10}}
    assert result["overall"]["verdict"] == result["by_label"]["ORG"]["verdict"] == "better"
    assert result["overall"]["a"] == pytest.approx(0.4) and result["changes"]["fixed"] > 130
    assert "B on 10 of the 60" in result["notes"][0] and "A keeps no record" in result["notes"][1]
    model = folder / "model-best"
    printed = run("compare", model, model, folder / "mixed.jsonl", "--html", tmp_path / "p.html")
    assert "within the noise" in printed and (tmp_path / "p.html").exists()
    only_trained = nested.convert(folder / "first.jsonl")[:50]
    assert "all training text" in nested.compare(rules, nlp, only_trained)["verdict"]


def test_suggest_prefers_the_unknown_and_skips_what_is_done(nlp, folder):
    strange = "Zyx met the Union of Qwer Port near Lima Kim"
    pool = [row["text"] for row in rows(range(40, 70))] + [strange, strange + "\n", " "]
    docs = nested.suggest(nlp, pool, 100, exclude=folder / "first.jsonl")
    assert docs[0].text == strange and docs[0].user_data["id"] == "31"
    assert sorted(doc.text for doc in docs[1:]) == sorted(pool[20:30])
    assert all(doc.spans["sc"] for doc in docs[1:])
    with pytest.raises(nested.NestedNERError, match="10 of its 10 are annotated already"):
        nested.suggest(nlp, pool[:10])


@given(
    st.lists(
        st.dictionaries(st.integers(0, 5), st.floats(0.01, 1), min_size=1), min_size=1, max_size=7
    )
)
def test_each_pick_is_the_best_that_is_left(texts):
    candidates = [
        Candidate(
            Document(str(k), ""),
            len(own),
            *map(np.array, ([*own], [1] * len(own), [*own.values()])),
        )
        for k, own in enumerate(texts)
    ]
    weights = {word: sum(word in own for own in texts) ** 0.5 for word in range(6)}
    left = dict(enumerate(texts))
    for pick in rank(candidates):
        worth = {
            k: sum(weights[w] * d for w, d in own.items()) / (len(own) + 5)
            for k, own in left.items()
        }
        assert worth[int(pick.document.id)] == pytest.approx(max(worth.values()))
        for word in left.pop(int(pick.document.id)):
            weights[word] *= 0.8
    assert not left


@pytest.mark.parametrize("tool", TOOLS)
def test_suggestions_go_to_each_tool_and_come_back(nlp, folder, run, read, tmp_path, tool):
    output = tmp_path / ("next" if tool in ("brat", "webanno") else "next.json")
    printed = run(
        "suggest", folder / "model-best", folder / "mixed.jsonl", output, "-n", 4, "--to", tool
    )
    assert "10 are annotated already" in printed and "Wrote 4 texts" in printed
    flags = {}
    if tool == "labelstudio":
        assert {key for task in json.loads(output.read_text()) for key in task} == {
            "data",
            "predictions",
        }
        with pytest.raises(nested.NestedNERError, match="--annotator predictions"):
            read(output)
        flags = {"annotator": "predictions"}
    records = read(output, **flags).records
    assert len(records) == 4
    for record in records:
        assert record.text.endswith(record.id[1:])
        assert set(record.mentions) == set(nested.get_mentions(nlp(record.text)))


@pytest.mark.parametrize(
    "flags", [["--folds", 0], ["--folds", 2, "--epochs", 25, *FLAGS], ["--model"]]
)
def test_the_audit_ranks_planted_slips_first(nlp, folder, write, run, tmp_path, flags):
    data = rows(range(100, 160))
    data[3]["label"][0][2] = "ORG"
    del data[8]["label"][1]
    flags = flags + [folder / "model-best"] * (flags == ["--model"])
    output, page = tmp_path / "slips.json", tmp_path / "slips.html"
    printed = run("audit", write("a.jsonl", data), "--output", output, "--html", page, *flags)
    top = json.loads(output.read_text())["slips"][:2]
    assert sorted((s["place"][-6:], s["kind"], s["suggested"]["label"]) for s in top) == [
        ("line 4", "another label", "PER"),
        ("line 9", "not marked", "ORG"),
    ]
    assert "a.jsonl, line 4" in printed and page.exists()
    assert ("A model finds it" in top[0]["reason"]) == (flags[-1] != 0)


def test_the_learning_curve(write, run, tmp_path):
    train, dev = write("a.jsonl", rows(range(48))), write("b.jsonl", rows(range(50, 80)))
    config = ROOT / "configs/default.cfg"
    printed = run("curve", config, train, dev, tmp_path, "--epochs", 4, *FLAGS)
    curve = json.loads((tmp_path / "curve.json").read_text())
    assert [point["documents"] for point in curve["points"]] == [6, 12, 24, 48]
    half, full = (point["overall"]["f"] for point in curve["points"][-2:])
    assert curve["last_doubling"]["overall"]["difference"] == pytest.approx(full - half)
    assert curve["last_doubling"]["overall"]["pays"] == "yes" and "More would pay" in printed
    assert "<LOC>" in ElementTree.parse(tmp_path / "curve.svg").getroot().itertext()


def test_bad_arguments_are_named(nlp, folder):
    for call, message in [
        (lambda: nested.evaluate(nlp, ["a text"]), "holds str"),
        (lambda: nested.train([]), "holds nothing"),
        (lambda: nested.train(folder / "first.jsonl", config="frozn"), "one of default, frozen"),
        (lambda: nested.check(folder / "first.jsonl", lable="x"), "no reading flag 'lable'"),
    ]:
        with pytest.raises(nested.NestedNERError, match=message):
            call()
