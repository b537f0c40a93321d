"""The README's annotation loop, command by command."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import weasel.cli.run

from spacy_nested_ner import convert

QUICK = {
    "vars.epochs": 15,
    "vars.overrides": "training.optimizer.learn_rate.initial_rate=0.02 training.eval_frequency=999",
}


def test_the_annotation_loop(root, run, tmp_path, monkeypatch):
    loop = (root / "README.md").read_text().split("## The annotation loop")[1].split("\n## ")[0]
    blocks = iter(re.findall(r"^```bash\n(.*?)^```", loop, re.DOTALL | re.MULTILINE))
    printed = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        weasel.cli.run, "run_command", lambda command, capture: printed.append(run(*command[3:]))
    )

    def run_next_block():
        printed.clear()
        for words in map(shlex.split, next(blocks).splitlines()):
            match words:
                case ["nested-ner", *arguments]:
                    printed.append(run(*arguments))
                case ["python", "-m", "spacy", "project", "run", name, ".", *flags]:
                    variables = {k[2:]: v for k, v in zip(flags[::2], flags[1::2], strict=True)}
                    weasel.cli.run.project_run(Path(), name, overrides=variables | QUICK)
                case ["cp", "-r", source, target]:
                    shutil.copytree(source, target)
                case ["cd", folder]:
                    monkeypatch.chdir(folder)
                case _:
                    pytest.fail(f"This test cannot run {words}")
        return "".join(printed)

    def parts():
        return {
            (p.stem, doc.text) for p in Path("corpus").glob("[dt]e*.spacy") for doc in convert(p)
        }

    run_next_block()
    gold = {
        doc.text: [[span.start_char, span.end_char, span.label_] for span in doc.spans["sc"]]
        for doc in convert(root / "assets/sample/train.jsonl")[:150]
    }
    for folder in "annotations", "texts":
        Path(folder).mkdir()
    Path("texts/all.lines").write_text("\n".join(gold), encoding="utf-8")
    first = [{"id": k, "text": text, "label": gold[text]} for k, text in enumerate(list(gold)[:50])]
    Path("annotations/round-1.jsonl").write_text("\n".join(map(json.dumps, first)))

    assert "95% interval" in run_next_block()
    before = parts()
    assert "50 are annotated already" in run_next_block()
    tasks = map(json.loads, Path("next.jsonl").read_text(encoding="utf-8").splitlines())
    corrected = (task | {"label": gold[task["text"]]} for task in tasks)
    Path("annotations/round-2.jsonl").write_text("\n".join(map(json.dumps, corrected)))

    output = run_next_block()
    assert "Documents: 100" in output and "among the documents: 0 for A, 0 for B" in output
    assert before < parts()
    assert "More would pay" in run_next_block()
    assert all(Path(name).exists() for name in ("changes.html", "slips.html", "training/curve.svg"))
    run_next_block()
    with open("mentions.csv", encoding="utf-8") as table:
        assert {row["label"] for row in csv.DictReader(table)} == {"PERSON", "ORG", "LOC"}
    assert next(blocks, None) is None
