"""The benchmarks reach into the package's internals, so a redesign can break them unseen."""

import re
import subprocess
import sys

from spacy.tokens import DocBin

import spacy_nested_ner as nested

from .toy import ROOT

PROGRAM = """
import glob, importlib, sys
scripts = {name[:-3]: importlib.import_module(name[:-3]) for name in glob.glob("*.py")}
model, data = sys.argv[1:]
scripts["candidates"].main(model, data)
scripts["speed"].measure("layouts", data, model)
scripts["stages"].main(model, data)
"""


def test_all_import_and_those_that_take_a_model_run(nlp, folder, tmp_path):
    docs = nested.convert(folder / "first.jsonl", lang="en")
    DocBin(docs=docs, store_user_data=True).to_disk(data := tmp_path / "test.spacy")
    command = [sys.executable, "-c", PROGRAM, folder / "model-best", data]
    printed = subprocess.check_output(command, cwd=ROOT / "benchmarks", text=True)
    f1 = 100 * nested.evaluate(nlp, docs)["overall"]["f"]
    assert abs(float(re.search(r'"F1 on sentences": ([\d.]+)', printed)[1]) - f1) < 0.01
    assert "of 180 mentions" in printed and "| CKY |" in printed and "| Tokenizer |" in printed
