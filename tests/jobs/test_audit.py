"""Finding annotation errors, and scoring models that know some of the text."""

import json

import pytest
import spacy

import spacy_nested_ner as nested

from .toy import FLAGS, PEOPLE, rows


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
