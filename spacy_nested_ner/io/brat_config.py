"""brat's annotation.conf and visual.conf: https://brat.nlplab.org/configuration.html"""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

FILE_NAME = "annotation.conf"
_SECTIONS = ("entities", "relations", "events", "attributes")
_HEADING = re.compile(r"\s*\[(.*)\]\s*")
_NESTING = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
# A comment of our own, which keeps a label that brat cannot take as the name of a type.
_LABEL_NOTE = re.compile(r'^# The label of (\S+) is (".*")\s*$', re.MULTILINE)


def read_labels(config: str) -> dict[str, str]:
    """The label of each type that stands for another."""
    labels = {}
    for name, label in _LABEL_NOTE.findall(config):
        with suppress(ValueError):
            labels[name] = json.loads(label)
    return labels


def name_types(labels: Sequence[str], config: str) -> dict[str, str]:
    """A type for each label. brat takes only ASCII letters, digits, _ and - in one."""
    sections = _parse(config)
    declared = _names([*sections["entities"], *sections["events"]])
    types = {label: name for name, label in read_labels(config).items()}
    types |= {each: each for each in labels if each in declared or _plain(each) == each}
    for label in (label for label in labels if label not in types):
        names = (_plain(label) + f"_{number}" * (number > 1) for number in range(1, len(types) + 3))
        types[label] = next(name for name in names if name not in types.values())
    return types


def write_config(types: Mapping[str, str], config: str, links: Iterable[str]) -> str:
    """The user's config, with what it lacks for these types and these lines of .ann files."""
    sections, noted = _parse(config), read_labels(config)
    declared = _names([*sections["entities"], *sections["events"]])
    for label, name in sorted(types.items()):
        if name != label and name not in noted:
            sections["entities"].append(f"# The label of {name} is {json.dumps(label)}")
        sections["entities"] += [name] * (name not in declared)
    if "".join(_NESTING.split()) not in ("".join(line.split()) for line in sections["relations"]):
        sections["relations"].append(_NESTING)
    values: dict[str, set[str]] = {}
    known = _names([*sections["relations"], *sections["attributes"]])
    for kind, (name, *arguments) in ((line[0], line.split()[1:]) for line in sorted(links)):
        if kind in "R*" and name not in known:
            known.add(name)
            roles = (
                [each.partition(":")[0] for each in arguments[:2]]
                if kind == "R"
                else ["Arg1", "Arg2"]
            )
            equivalence = ["<REL-TYPE>:symmetric-transitive"] * (kind == "*")
            rule = ", ".join([*(f"{role}:<ENTITY>" for role in roles), *equivalence])
            sections["relations"].append(f"{name}\t{rule}")
        elif kind in "AM" and name not in known:
            values.setdefault(name, set()).update(arguments[1:2])
    for name, own in values.items():
        choices = f", Value:{'|'.join(sorted(own))}" * bool(own)
        sections["attributes"].append(f"{name}\tArg:<ENTITY>{choices}")
    blocks = ([f"[{name}]"] * bool(name) + lines for name, lines in sections.items())
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def write_visual_config(types: Mapping[str, str]) -> str:
    lines = (
        f"{name} | {' '.join(label.replace('|', '/').split())}\n" for label, name in types.items()
    )
    return f"[labels]\n{''.join(lines)}\n[drawing]\n"


def _parse(config: str) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {name: [] for name in ("", *_SECTIONS)}
    lines = sections[""]
    for line in filter(str.strip, config.splitlines()):
        if heading := _HEADING.fullmatch(line):
            lines = sections.setdefault("entities" if heading[1] == "spans" else heading[1], [])
        else:
            lines.append(line)
    return sections


def _names(lines: Iterable[str]) -> set[str]:
    return {line.split()[0].removeprefix("!") for line in lines}


def _plain(label: str) -> str:
    letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w-]", "_", letters) if letters.strip() else "Label"
