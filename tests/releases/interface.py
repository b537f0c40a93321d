"""The names that the importable code offers, and those of them that its docs show."""

import csv
import inspect
import re
import runpy
import sys
from importlib import import_module
from importlib.metadata import distribution
from unittest import mock

import spacy
import srsly
import typer
from spacy.tokens import Span


def run(*arguments):
    """`python -m spacy_nested_ner ARGUMENTS`, without the cost of a new process."""
    with mock.patch.object(sys, "argv", ["nested-ner", *map(str, arguments)]):
        try:
            runpy.run_module("spacy_nested_ner", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise


def list_names(model, scratch):
    """Lines such as "command apply --ray": a kind, then names. `model` is a trained pipeline."""
    run("init", scratch / "project")
    data = scratch / "project/assets/sample/dev.jsonl"
    project = srsly.read_yaml(scratch / "project/project.yml")
    return {
        *_commands(),
        *_registered_names(),
        *_imports(),
        *_outputs(model, data, scratch),
        *(f"project-variable {name}" for name in project["vars"]),
        *(f"project-run {name}" for name in project["workflows"]),
        *(f"project-run {command['name']}" for command in project["commands"]),
    }


def keep_documented(lines, root):
    """The lines whose names all stand in the code of one page."""
    pages = []
    for path in [root / "README.md", *root.glob("docs/*.md")]:
        code = " ".join(re.findall(r"```.*?```|`.*?`", path.read_text(encoding="utf-8"), re.DOTALL))
        pages.append(set(re.findall(r"[\w-]+", code)))
    names = {line: set(re.findall(r"[\w-]+", line.split(maxsplit=1)[1])) for line in lines}
    return sorted(line for line in lines if any(names[line] <= page for page in pages))


def _commands():
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as call:
        run()
    for name, command in typer.main.get_command(call.call_args.args[0]).commands.items():
        yield f"command {name}"
        for option in (each for each in command.params if each.param_type_name == "option"):
            yield from (f"command {name} {flag}" for flag in option.opts + option.secondary_opts)


def _registered_names():
    for point in distribution("spacy-nested-ner").entry_points:
        yield f"{point.group} {point.name.removeprefix('spacy-nested-ner.')}"
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("nested_ner")
    yield from (f"setting {key}" for key in nlp.get_factory_meta("nested_ner").default_config)
    yield from (f"initialize {name}" for name in inspect.signature(pipe.initialize).parameters)
    for name in "nested_score", "nested_parent", "nested_children", "nested_depth":
        if Span.has_extension(name):
            yield f"extension {name}"


def _imports():
    for module in map(import_module, ["spacy_nested_ner", "spacy_nested_ner.lexicon"]):
        for name in module.__all__:
            yield f"{module.__name__} {name}"
            if inspect.isfunction(value := getattr(module, name)):
                for each in inspect.signature(value).parameters.values():
                    if each.kind != each.VAR_KEYWORD:
                        yield f"{module.__name__} {name} {each.name}"


def _outputs(model, data, scratch):
    texts = scratch / "texts.txt"
    texts.write_text("She teaches at the University of Oslo.", encoding="utf-8")
    run("apply", model, texts, scratch / "mentions.csv")
    with (scratch / "mentions.csv").open(encoding="utf-8-sig", newline="") as file:
        yield from (f"csv-column {name}" for name in next(csv.reader(file)))
    run("apply", model, texts, scratch / "mentions.jsonl")
    yield from (f"jsonl-key {key}" for key in next(srsly.read_jsonl(scratch / "mentions.jsonl")))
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
