"""What each release stored and offered still works. Only public interfaces are used here."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import spacy
import weasel.cli.run
from spacy.tokens import DocBin
from spacy.training import Corpus

from spacy_nested_ner import doc_from_json, doc_to_json
from spacy_nested_ner.lexicon import Lexicon

from .pin import NARROW, describe, describe_lexicon, list_interface, run

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
each_config = pytest.mark.parametrize("config", NARROW)


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def expected(release):
    return json.loads((release / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def unpack(release, tmp_path):
    def unpack(name):
        with zipfile.ZipFile(release / f"{name}.zip") as archive:
            archive.extractall(tmp_path / "unpacked" / name)
        return tmp_path / "unpacked" / name

    return unpack


def assert_same_mentions(docs, expected):
    found = [describe(doc) for doc in docs]
    assert [[m[:-1] for m in ms] for ms in found] == [[m[:-1] for m in ms] for ms in expected]
    scores = pytest.approx([mention[-1] for mentions in expected for mention in mentions], abs=1e-4)
    assert [mention[-1] for mentions in found for mention in mentions] == scores
    assert [score for doc in docs for score in doc.spans["sc"].attrs["scores"]] == scores


@each_config
def test_a_pipeline_predicts_the_same_also_when_saved_again(unpack, expected, config, tmp_path):
    nlp = spacy.load(unpack(config))
    assert_same_mentions(list(nlp.pipe(expected["texts"])), expected["mentions"][config])
    nlp.to_disk(tmp_path / "again")
    nlp = spacy.load(tmp_path / "again")
    assert_same_mentions([nlp(text) for text in expected["texts"]], expected["mentions"][config])


@each_config
def test_updates_continue_from_a_pipelines_weights(release, unpack, config):
    spacy.util.fix_random_seed(0)
    nlp = spacy.load(unpack(config))
    examples = list(Corpus(release / "gold.spacy")(nlp))[:20]
    before = nlp.evaluate(examples)["spans_sc_f"]
    optimizer = nlp.resume_training()
    optimizer.learn_rate = 0.002
    losses = [nlp.update(examples, sgd=optimizer)["nested_ner"] for _ in range(8)]
    assert losses[-1] < losses[0]
    # Eight steps from new weights would find next to nothing.
    assert nlp.evaluate(examples)["spans_sc_f"] >= before - 0.05 > 0.3


def test_fit_continues_from_a_pipeline(release, unpack, tmp_path):
    base, gold = unpack("default"), release / "gold.spacy"
    config = unpack("project") / "configs/default.cfg"
    run("fit", config, gold, gold, tmp_path / "training", "--base", base, "--epochs", 4)
    old, new = spacy.load(base), spacy.load(tmp_path / "training/model-best")
    old_f, new_f = (nlp.evaluate(list(Corpus(gold)(nlp)))["spans_sc_f"] for nlp in (old, new))
    assert new_f >= old_f - 0.05 > 0.3
    assert new.get_pipe("nested_ner").to_bytes() != old.get_pipe("nested_ner").to_bytes()


def test_the_lexicon_opens_whole(release, expected):
    from_disk = Lexicon.from_disk(release / "lexicon")
    for lexicon in from_disk, Lexicon.from_bytes(from_disk.to_bytes()):
        assert describe_lexicon(lexicon) == expected["lexicon"]
    assert np.any(expected["lexicon"]["vectors"]) and all(expected["lexicon"]["matches"])


def test_stored_docs_keep_their_scores(release, expected):
    vocab = spacy.blank("en").vocab
    docs = list(DocBin(store_user_data=True).from_disk(release / "scored.spacy").get_docs(vocab))
    assert [doc.text for doc in docs] == expected["texts"]
    assert_same_mentions(docs, expected["mentions"]["default"])
    doc = doc_from_json(vocab, expected["json_doc"])
    number = expected["texts"].index(doc.text)
    assert_same_mentions([doc], [expected["mentions"]["default"][number]])
    assert doc_to_json(doc)["spans"] == expected["json_doc"]["spans"]


def test_the_project_folder_runs_its_workflow(release, unpack, monkeypatch):
    def run_command(command, capture):
        assert command[1:3] == ["-m", "spacy_nested_ner"]
        run(*command[3:])

    monkeypatch.setattr(weasel.cli.run, "run_command", run_command)
    project = unpack("project")
    quick = "training.optimizer.learn_rate.initial_rate=0.02"
    variables = {"vars.epochs": 6, "vars.overrides": f"{NARROW['default']} {quick}"}
    weasel.cli.run.project_run(project, "train", overrides=variables)
    assert json.loads((project / "training/metrics.json").read_text())["overall"]["f"] > 0.2
    assert (project / "training/errors.html").exists()


def test_the_project_folders_configs_build_their_pipelines(unpack):
    for path in unpack("project").glob("configs/*.cfg"):
        nlp = spacy.util.load_model_from_config(spacy.util.load_config(path), auto_fill=True)
        assert nlp.pipe_names == ["nested_ner"] and nlp.create_optimizer()


def test_everything_that_was_offered_still_exists(release, unpack, tmp_path):
    offered = (release / "interface.txt").read_text(encoding="utf-8").splitlines()
    assert sorted(set(offered) - set(list_interface(unpack("default"), tmp_path))) == []
