"""The README's annotation loop, command by command."""

import csv
import json
import re
import shlex
from pathlib import Path

from spacy_nested_ner import convert

QUICK = "training.optimizer.learn_rate.initial_rate=0.01 training.eval_frequency=999"


def test_the_annotation_loop(root, run, tiny_bert):
    loop = (root / "README.md").read_text().split("## The annotation loop")[1].split("\n## ")[0]
    commands = iter(re.findall(r"^```bash\nnested-ner (.*?)\n```", loop, re.DOTALL | re.MULTILINE))

    def run_next(*flags):
        printed = run(*shlex.split(next(commands)), *flags)
        assert len(printed.splitlines()) <= 50
        return printed

    def parts():
        return {
            (p.stem, doc.text) for p in Path("corpus").glob("[dt]e*.spacy") for doc in convert(p)
        }

    gold = {
        doc.text: [[span.start_char, span.end_char, span.label_] for span in doc.spans["sc"]]
        for doc in convert(root / "assets/sample/train.jsonl")[:150]
    }
    for folder in "annotations", "texts":
        Path(folder).mkdir()
    Path("texts/all.lines").write_text("\n".join(gold), encoding="utf-8")
    first = [{"id": k, "text": text, "label": gold[text]} for k, text in enumerate(list(gold)[:50])]
    Path("annotations/round-1.jsonl").write_text("\n".join(map(json.dumps, first)))

    assert "95% interval" in run_next(
        "--epochs", 25, "--overrides", QUICK, "--transformer", tiny_bert()
    )
    before = parts()
    assert "50 are annotated already" in run_next()
    tasks = [*map(json.loads, Path("next.jsonl").read_text(encoding="utf-8").splitlines())]
    n_changed = sum(sorted(task["label"]) != sorted(gold[task["text"]]) for task in tasks)
    corrected = (task | {"label": gold[task["text"]]} for task in tasks)
    Path("annotations/round-2.jsonl").write_text("\n".join(map(json.dumps, corrected)))

    output = run_next()
    assert n_changed > 25 and f"Documents: {50 + n_changed}\n" in output
    assert "the previous model has F1" in output
    assert before < parts() and Path("training/changes.html").exists()
    run_next()
    with open("mentions.csv", encoding="utf-8") as table:
        assert {row["label"] for row in csv.DictReader(table)} == {"PERSON", "ORG", "LOC"}
    assert next(commands, None) is None
