import json
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin
from thinc.compat import has_gpu
from typer.testing import CliRunner

from spacy_nested_ner import NestedNERWarning, convert
from spacy_nested_ner.cli import build_app
from spacy_nested_ner.errors import NestedNERError

SAMPLE = Path(__file__).parents[2] / "assets" / "sample"
TEXT = "The Bank of Japan met in Paris."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    nlp = spacy.blank("xx")
    for key, names in ("sc", {"Bank of Japan": "ORG", "Japan": "LOC"}), ("more", {"Paris": "LOC"}):
        ruler = nlp.add_pipe("span_ruler", name=key, config={"spans_key": key})
        ruler.add_patterns([{"label": label, "pattern": name} for name, label in names.items()])
    path = tmp_path_factory.mktemp("model")
    nlp.to_disk(path)
    return path


@pytest.fixture
def run(model, tmp_path, monkeypatch):
    """Runs the command in a folder that holds gold.ann, and gives what it printed and wrote."""
    monkeypatch.chdir(tmp_path)
    Path("gold.txt").write_text(TEXT)
    Path("gold.ann").write_text(
        "T1\tORG 4 17\tBank of Japan\nT2\tLOC 12 17\tJapan\nT3\tLOC 25 30\tParis\n"
        "T4\tORG 4 8;12 17\tBank Japan\n"
    )

    def invoke(*arguments, model=model):
        command = ["evaluate", str(model), "--output", "out/m.json", *map(str, arguments)]
        result = CliRunner().invoke(build_app("evaluate"), command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output, json.loads(Path("out/m.json").read_text())

    return invoke


def test_it_prints_the_tables_and_writes_both_files(run):
    printed, report = run("gold.ann", "--html", "out/errors.html", "--gpu-id", "-1")
    rows = [line.split()[:6] for line in printed.splitlines()]
    assert ["overall", "100.00", "50.00", "66.67", "4", "2"] in rows
    assert ["inner", "100.00", "50.00", "66.67", "2", "1"] in rows  # one is the discontinuous
    assert ["discontinuous", "-", "0.00", "0.00", "1", "0"] in rows
    assert report["format_version"] == 1
    assert (report["overall"]["f"], report["calibration"]["ece"]) == (2 / 3, None)
    assert TEXT in Path("out/errors.html").read_text(encoding="utf-8")


def test_gold_that_was_dropped_is_shown_also_after_converting(run):
    with pytest.warns(NestedNERWarning):
        convert("gold.ann", "gold.spacy", discontinuous="drop")
    printed, report = run("gold.spacy")
    assert (report["overall"]["f"], sum(report["dropped"].values())) == (0.8, 1)
    assert "With those as misses, F1 is 66.7" in printed


def test_the_reading_flags_and_the_spans_key_apply(run):
    _, report = run("gold.ann", "--discontinuous", "split", "--spans-key", "more")
    assert (report["overall"]["correct"], report["overall"]["support"]) == (1, 5)


def test_a_docbin_with_its_own_key_and_an_unannotated_doc(run, ruler):
    docs = [ruler.make_doc(TEXT), ruler.make_doc(TEXT)]
    docs[0].spans["gold"] = [docs[0].char_span(0, 3, "ORG")]
    DocBin(docs=docs).to_disk("gold.spacy")
    printed, report = run("gold.spacy")
    assert report["documents"] == {"scored": 1, "unannotated": 1}
    assert "Warning: The model has learned nothing" in printed


def test_a_corpus_in_parts_is_scored_on_its_test_part(run):
    printed, report = run(SAMPLE)
    assert "(test part)" in printed
    assert report["overall"] == run(SAMPLE / "test.jsonl")[1]["overall"]
    assert run(SAMPLE, "--part", "all")[1]["documents"]["scored"] > report["documents"]["scored"]


def test_a_text_past_spacys_length_limit(run):
    Path("gold.txt").write_text(TEXT + " " * 1_000_000 + "Japan")
    assert run("gold.ann")[1]["overall"]["predicted"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.spacy"], "no file or folder at absent.spacy"),
        (["gold.ann", "--part", "dev"], "no such part. Choose from: all"),
        (["gold.ann", "--html", "."], "is a folder"),
        (["gold.ann", "--html", "gold.ann"], "is an input"),
        (["gold.ann", "--html", "out/m.json"], "named for two outputs"),
        (["gold.ann", "--spans-key", "other"], "It wrote 'more', 'sc'"),
        pytest.param(
            ["gold.ann", "--gpu-id", "0"],
            "-1 for the CPU",
            marks=pytest.mark.skipif(has_gpu, reason="needs a machine with no GPU"),
        ),
    ],
)
def test_bad_input_names_the_cure_and_writes_nothing(run, arguments, message):
    with pytest.raises(NestedNERError, match=message):
        run(*arguments)
    assert not Path("out").exists()


def test_a_missing_model(run):
    with pytest.raises(NestedNERError, match="no spaCy pipeline 'absent'"):
        run("gold.ann", model="absent")
