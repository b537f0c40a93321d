"""The names of integer tags: from a flag, a Parquet file's metadata or a file beside the data."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ..errors import NestedNERError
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
_IN_CARD = re.compile(r"""\s*(?:-|['"]?\d+['"]?:) +(?!name:)['"]?(.*?)['"]?""")


def find_names(
    key: str, source: Source, options: Options, report: Report, metadata: Any = None
) -> Names:
    """The names of the tags under a record's `key`. Empty if nothing gives them."""
    if flag := str(options.tag_names or ""):
        names = _in_file(single_file(Path(flag)), key) if os.path.isfile(flag) else {}
        if not names and "," not in flag:
            raise NestedNERError(
                f"--tag-names {flag}: give names with commas between, or a file that lists them."
            )
        return names or dict(enumerate(map(str.strip, flag.split(","))))
    if names := _in_json(metadata, key):
        return names
    folders = source.path.parents
    files = [
        f for f in source.beside() if f.path.parent in folders and _FILE.fullmatch(f.path.name)
    ]
    found = [(file, names) for file in files if (names := _in_file(file, key))]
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


def _in_file(file: Source, key: str) -> Names:
    try:
        if file.suffix == ".json":
            return _in_json(json.loads(file.text), key)
        lines = [line.rstrip() for _, line in file.lines() if line.strip()]
    except (ValueError, RecursionError):  # it only has the name of such a file
        return {}
    if file.suffix == ".md":
        return _in_card(lines, key)
    return dict(enumerate(map(str.strip, lines)))


def _in_json(value: Any, key: str) -> Names:
    """A list of names, a map either way round, or Hugging Face's description of its features."""
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return dict(enumerate(value))
    if not isinstance(value, dict):
        return {}
    if value and all(type(number) is int for number in value.values()):
        is_map = "O" in value or sorted(value.values()) == list(range(len(value)))
        return {number: name for name, number in value.items()} if is_map else {}
    if value and all(re.fullmatch(r"\d{1,9}", n) and isinstance(value[n], str) for n in value):
        return {int(number): name for number, name in value.items()}
    if isinstance(features := value.get("features"), dict):
        feature = features.get(key)
        feature = feature[0] if isinstance(feature, list) and feature else feature
        feature = feature.get("feature", feature) if isinstance(feature, dict) else None
        return _in_json(feature.get("names"), key) if isinstance(feature, dict) else {}
    holders = [value.get(name) for name in (key, "id2label", "label2id", "labels", "names")]
    holders += [each for each in value.values() if isinstance(each, dict) and "features" in each]
    return next(filter(None, (_in_json(holder, key) for holder in holders)), {})


def _in_card(lines: list[str], key: str) -> Names:
    """A dataset card lists a feature's names in its YAML header, in the order of their numbers."""
    names: list[str] | None = None
    in_feature = False
    for line in lines:
        if names is not None:
            if not (match := _IN_CARD.fullmatch(line)):
                break
            names.append(match[1])
        elif line.strip().startswith("- name:"):
            in_feature = line.partition(":")[2].strip() == key
        elif in_feature and line.strip() == "names:":
            names = []
    return dict(enumerate(names or ()))
