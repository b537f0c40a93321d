"""The names of integer tags and labels: from a flag, Parquet's metadata or a file beside them."""

import json
import os
import re
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from ..errors import NestedNERError
from . import limits
from .json_values import first_of
from .options import Options
from .report import Report
from .source import Source
from .walk import single_file

Names = dict[int, str]

_FILE = re.compile(
    r"(ner_|id2)?(labels?|tags?|classes)(_?(names|map|mapping|list|set)|2id)?\.(json|txt)"
    r"|dataset_infos?\.json|config\.json|readme\.md",
    re.IGNORECASE,
)
_CARD_HEADER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)
# Hugging Face wraps a feature in these, in JSON and in a dataset card.
_WRAPPERS = ("feature", "sequence", "list", "large_list", "struct", "dtype", "class_label")


def find_names(
    source: Source, options: Options, report: Report, metadata: Any, *keys: str
) -> Names:
    """The names of the integers under a record's key, or a mention's key in that. May be empty."""
    if flag := str(options.tag_names or ""):
        names = _in_file(single_file(Path(flag)), keys, source) if os.path.isfile(flag) else {}
        if not names and "," not in flag:
            raise NestedNERError(
                f"--tag-names {flag}: give names with commas between, or a file that lists them."
            )
        return names or dict(enumerate(map(str.strip, flag.split(","))))
    if names := _in_json(metadata, keys, source):
        return names
    folders = source.path.parents
    files = [
        f for f in source.beside() if f.path.parent in folders and _FILE.fullmatch(f.path.name)
    ]
    found = [(file, names) for file in files if (names := _in_file(file, keys, source))]
    nearest = max((len(file.path.parts) for file, _ in found), default=0)
    found = [(file, names) for file, names in found if len(file.path.parts) == nearest]
    for file, names in found:
        if names != found[0][1]:
            raise source.at().error(
                f"{found[0][0].name} and {file.name} name its integer tags in different ways. "
                "Choose one of them with --tag-names."
            )
        file.is_used = True
        report.notes[f"integer tags named by {file.name} (see --tag-names)"].append(source.at())
    return found[0][1] if found else {}


def _in_file(file: Source, keys: tuple[str, ...], source: Source) -> Names:
    import srsly

    try:
        if file.suffix == ".json":
            value = json.loads(file.text)
        elif file.suffix == ".md":
            header = _CARD_HEADER.match(file.text)
            value = header and srsly.yaml_loads(header[1])
        else:
            value = [line.strip() for _, line in file.lines() if line.strip()]
            value = None if all(map(str.isdigit, value)) else value  # labels that are numbers
    except Exception:  # it only has the name of such a file, and YAML has errors of its own
        return {}
    if file.suffix != ".md":
        return _in_json(value, keys, source)
    infos = first_of(value, ["dataset_info"])
    configs = {str(first_of(each, ["config_name"])): each for each in _listed(infos)}
    # A card may say which files each config has.
    owners = [
        str(config.get("config_name"))
        for config in _listed(first_of(value, ["configs"]))
        for files in _listed(first_of(config, ["data_files"]))
        for pattern in _listed(first_of(files, ["path"]) or files)
        if fnmatch(f"/{Path(source.name).as_posix()}", f"*/{pattern}")
    ]
    return _in_json({name: configs.get(name) for name in owners} or configs, keys, source)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] * (value is not None)


def _in_json(value: Any, keys: tuple[str, ...], source: Source) -> Names:
    """A list or map of names, or Hugging Face's description of one config or several."""
    if names := _as_names(value):
        return names
    if not isinstance(value, dict):
        return {}
    if "features" in value:
        return _in_features(value["features"], keys)
    holders = (value.get(name) for name in (keys[0], "id2label", "label2id", "labels", "names"))
    if names := next(filter(None, map(_as_names, holders)), {}):
        return names
    configs = {
        name: _in_features(first_of(each, ["features"]), keys) for name, each in value.items()
    }
    # A config's files are in a folder of its name, or have it in their own.
    path = f"/{Path(source.name).absolute().parent.name}/{source.path}"
    named = [name for name in configs if re.search(rf"[/_.-]{re.escape(name)}[/_.-]", path)]
    named = [
        name for name in named if sum(name in other for other in named) == 1
    ]  # not en of en-US
    choices = [configs[name] for name in named or configs if configs[name]]
    if any(names != choices[0] for names in choices):
        raise source.at().error(
            f"the dataset's configs ({', '.join(configs)[:200]}) name its integer tags in "
            "different ways. Put the file in a folder named as its config, or pass --tag-names."
        )
    return choices[0] if choices else {}


def _in_features(feature: Any, keys: tuple[str, ...]) -> Names:
    for _ in range(limits.NESTING):
        if isinstance(feature, list) and feature:  # a card lists the fields, and JSON one example
            fields = {each["name"]: each for each in feature if first_of(each, ["name"], str)}
            feature = fields or feature[0]
        elif keys and (inner := first_of(feature, keys[:1], (dict, list))):
            feature, keys = inner, keys[1:]
        elif inner := first_of(feature, _WRAPPERS, (dict, list)):
            feature = inner
        else:
            break
    return {} if keys else _as_names(first_of(feature, ["names"]))


def _as_names(value: Any) -> Names:
    """A list of names, or a map either way round."""
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return dict(enumerate(value))
    if not isinstance(value, dict):
        return {}
    if all(type(number) is int for number in value.values()):
        is_map = "O" in value or sorted(value.values()) == list(range(len(value)))
        return {number: name for name, number in value.items()} if is_map else {}
    is_map = all(re.fullmatch(r"\d{1,9}", str(n)) and isinstance(value[n], str) for n in value)
    return {int(number): name for number, name in value.items()} if is_map else {}
