"""Records what a release stores and offers, for later releases to be tested against.

At each release, with that release's code importable:

    python tests/releases/pin.py

It writes a folder beside this file, named after the version. Never edit a folder of a release.
"""

import csv
import inspect
import json
import re
import runpy
import shutil
import sys
import tempfile
import zipfile
from contextlib import chdir
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from typing import get_args, get_type_hints
from unittest import mock

import numpy as np
import spacy
import srsly
import typer
from spacy.tokens import DocBin, Span

import spacy_nested_ner
from spacy_nested_ner import doc_to_json
from spacy_nested_ner.lexicon import build_lexicon

MAX_BYTES = 300_000
_MODEL = "components.nested_ner.model"
# The overrides that make each config's pipeline small enough to commit.
NARROW = {
    "default": f"{_MODEL}.tok2vec.width=32 {_MODEL}.tok2vec.word_width=12 "
    f"{_MODEL}.tok2vec.character_width=12 {_MODEL}.head.hidden_width=24 "
    f"{_MODEL}.head.attention_width=8",
    "holistic": f"{_MODEL}.tok2vec.width=24 {_MODEL}.tok2vec.depth=2 {_MODEL}.tok2vec.n_heads=2 "
    f"{_MODEL}.tok2vec.feed_forward_width=32 {_MODEL}.head.hidden_width=24",
    "hire": f"{_MODEL}.tok2vec.width=24 {_MODEL}.tok2vec.word_width=12 "
    f"{_MODEL}.tok2vec.character_width=12 {_MODEL}.head.hidden_width=24",
}
_QUICK = "training.optimizer.learn_rate.initial_rate=0.015 training.dropout=0.1"
# The values of flags that take any string, and name their choices only in their help.
_CHOICES = {
    "--format": "brat pubtator genia webanno json columns three-lines spacy",
    "--input-format": "text lines jsonl csv tsv parquet spacy",
    "--output-format": "csv jsonl parquet spacy brat",
    "--kind": "auto word-pmi word-frequency tag-pmi tag-frequency",
    "--offsets": "code-points utf-16 graphemes bytes crlf-as-one lf-as-two bom end-exclusive "
    "end-inclusive",
    "--part": "train dev test all",
}
_EXTENSIONS = "nested_score", "nested_parent", "nested_children", "nested_depth"


def run(*arguments):
    """`python -m spacy_nested_ner ARGUMENTS`, without the cost of a new process."""
    with mock.patch.object(sys, "argv", ["nested-ner", *map(str, arguments)]):
        try:
            runpy.run_module("spacy_nested_ner", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise


def describe(doc):
    """Each mention as [start, end, label, depth, score]."""
    return [
        [span.start_char, span.end_char, span.label_, span._.nested_depth, span._.nested_score]
        for span in doc.spans["sc"]
    ]


def describe_lexicon(lexicon):
    starts, lengths, ngram_ids = lexicon.match(np.arange(len(lexicon.words)) ** 2 % 20)
    return {
        "kind": lexicon.kind,
        "words": list(lexicon.words),
        "ngrams": lexicon.ngrams.tolist(),
        "counts": lexicon.counts.tolist(),
        "vectors": lexicon.vectors.tolist(),
        "matches": [starts.tolist(), lengths.tolist(), ngram_ids.tolist()],
    }


def list_interface(model, scratch):
    """One line for each thing that the importable code offers. `model` is a trained pipeline."""
    run("init", scratch / "project")
    lines = [
        *_commands(),
        *_registered_names(),
        *_imports(),
        *_project(scratch / "project"),
        *_outputs(model, scratch / "project/assets/sample/dev.jsonl", scratch),
    ]
    return sorted(set(lines))


def _commands():
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as call:
        run()
    for name, command in typer.main.get_command(call.call_args.args[0]).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield from (f"command {name} argument {n + 1}" for n in range(len(arguments)))
        for option in (p for p in command.params if p not in arguments):
            for flag in option.opts + option.secondary_opts:
                yield f"command {name} {flag}"
                in_help = set(re.findall(r"[\w-]+", option.help or ""))
                choices = in_help.intersection(_CHOICES.get(flag, "").split())
                annotation = get_type_hints(command.callback).get(option.name)
                choices.update(value for value in get_args(annotation) if isinstance(value, str))
                yield from (f"command {name} {flag} {choice}" for choice in choices)


def _registered_names():
    nlp = spacy.blank("en")
    for point in distribution("spacy-nested-ner").entry_points:
        yield f"registered {point.group} {point.name}"
        if point.group == "spacy_factories":
            defaults = nlp.get_factory_meta(point.name).default_config
            yield from (f"setting {point.name} {key}" for key in defaults)
        elif point.group != "console_scripts":
            for name in inspect.signature(point.load()).parameters:
                yield f"registered {point.group} {point.name} {name}"
    pipe = nlp.add_pipe("nested_ner")
    yield from (f"initialize {name}" for name in inspect.signature(pipe.initialize).parameters)
    yield from (f"extension {name}" for name in _EXTENSIONS if Span.has_extension(name))


def _imports():
    for module in map(import_module, ["spacy_nested_ner", "spacy_nested_ner.lexicon"]):
        for name in module.__all__:
            yield f"import {module.__name__} {name}"
            if inspect.isfunction(value := getattr(module, name)):
                for number, p in enumerate(inspect.signature(value).parameters.values(), 1):
                    if p.kind != p.VAR_KEYWORD:
                        yield f"import {module.__name__} {name} {p.name}"
                    if p.kind == p.POSITIONAL_OR_KEYWORD:
                        yield f"import {module.__name__} {name} {p.name} as argument {number}"


def _project(folder):
    project = srsly.read_yaml(folder / "project.yml")
    yield from (f"project variable {name}" for name in project["vars"])
    yield from (f"project workflow {name}" for name in project["workflows"])
    for command in project["commands"]:
        yield f"project command {command['name']}"
        for output in command.get("outputs", []):
            yield f"project command {command['name']} writes {output}"
    for path in folder.glob("configs/*.cfg"):
        yield from (f"config {path.stem} {key}" for key in _keys(spacy.util.load_config(path)))


def _outputs(model, data, scratch):
    texts = scratch / "texts.txt"
    texts.write_text("She teaches at the University of Oslo.", encoding="utf-8")
    run("apply", model, texts, scratch / "mentions.csv")
    with (scratch / "mentions.csv").open(encoding="utf-8", newline="") as file:
        yield from (f"column csv {n} {name}" for n, name in enumerate(next(csv.reader(file)), 1))
    run("apply", model, texts, scratch / "mentions.jsonl")
    yield from (f"column jsonl {key}" for key in next(srsly.read_jsonl(scratch / "mentions.jsonl")))
    run("evaluate", model, data, "--output", scratch / "metrics.json")
    yield from (f"metrics {key}" for key in _keys(srsly.read_json(scratch / "metrics.json")))


def _keys(value, prefix=""):
    """The dotted names in a tree of dicts. A list stands for its first item."""
    if isinstance(value, list) and value:
        yield from _keys(value[0], prefix)
    elif isinstance(value, dict):
        for key, child in value.items():
            yield f"{prefix}{key}"
            yield from _keys(child, f"{prefix}{key}.")


def _pack(folder, target):
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            content = path.read_bytes()
            for local in Path.cwd(), Path(spacy_nested_ner.__file__).parents[1], sys.prefix:
                assert str(local).encode() not in content, f"{path} holds the path {local}"
            name = path.relative_to(folder).as_posix()
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    assert target.stat().st_size < MAX_BYTES, f"{target} is too large"


def _read(path):
    return list(DocBin().from_disk(path).get_docs(spacy.blank("en").vocab))


def pin(target):
    """Fill `target`. The working directory is an empty folder, so that saved paths are relative."""
    run("init", ".")
    _pack(Path(), target / "project.zip")
    run("prepare", "assets/sample", "corpus", "--lang", "en")
    train = [([t.text for t in doc], [t.tag_ for t in doc]) for doc in _read("corpus/train.spacy")]
    lexicon = build_lexicon(lambda: train, kind="tag-pmi", vector_width=6)
    lexicon.to_disk("lexicon")
    shutil.copy("lexicon", target)
    shutil.copy("corpus/dev.spacy", target / "gold.spacy")

    texts = [doc.text for doc in _read("corpus/test.spacy")[:30]]
    # Longer than an encoder's window, odd whitespace, unknown characters, and nothing at all.
    texts += [" ".join(texts), "She  teaches at the\r\nUniversity of Oslo 🎓 in 東京.", " ", ""]
    expected = {"texts": texts, "mentions": {}, "lexicon": describe_lexicon(lexicon)}
    for name, narrow in NARROW.items():
        parts = "corpus/train.spacy", "corpus/dev.spacy"
        flags = "--lexicon", "lexicon", "--epochs", 25, "--overrides", f"{narrow} {_QUICK}"
        run("fit", f"configs/{name}.cfg", *parts, name, *flags)
        _pack(Path(name, "model-best"), target / f"{name}.zip")
        docs = list(spacy.load(f"{name}/model-best").pipe(texts))
        expected["mentions"][name] = [describe(doc) for doc in docs]
        inner = sum(span._.nested_depth > 0 for doc in docs for span in doc.spans["sc"])
        assert inner >= 10, f"{name} finds only {inner} inner mentions"
        if name == "default":
            DocBin(docs=docs, store_user_data=True).to_disk(target / "scored.spacy")
            expected["json_doc"] = doc_to_json(docs[texts.index(max(texts, key=len))])
    (target / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
    lines = list_interface("default/model-best", Path("scratch"))
    (target / "interface.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent / spacy_nested_ner.__version__
    if folder.exists():
        sys.exit(f"{folder} exists already, and a release is recorded once.")
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as result:
        with chdir(work):
            pin(Path(result))
        shutil.copytree(result, folder)
