"""Train, dev and test: found by name, or split off by document."""

import random
import re
from collections import defaultdict
from pathlib import PurePosixPath

from ..data.document import PARTS, Document
from ..errors import NestedNERError
from ..io.source import Source

HELD_OUT_SHARE = 0.1
_PART_NAMES = {
    "train": {"train", "training", "trainset", "trainingset", "trn"},
    "dev": {"dev", "devel", "development", "devset", "developset", "testa"}
    | {"val", "valid", "validation"},
    "test": {"test", "testing", "testset", "testb", "tst"},
}


def part_named(name: str) -> str | None:
    """The part that a word of a file's or folder's name stands for."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    return next((part for part in PARTS if words & _PART_NAMES[part]), None)


def parts_by_name(sources: list[Source], lists: list[Source]) -> dict[str, str | None]:
    """Each file's part: by a list such as dev.ids, else by its folder, else by its own name."""
    listed = {
        name: part_named(source.path.stem)
        for source in lists
        for _, line in source.lines()
        for name in (line.strip(), PurePosixPath(line.strip()).stem)
    }
    # Folders that hold all of the files tell none of them apart.
    levels = zip(*(source.path.parent.parts for source in sources), strict=False)
    shared = [len(set(level)) == 1 for level in levels]
    depth = [*shared, False].index(False)
    # Among many documents, "blood_test.tsv" is a title and not a part.
    named = [source for source in sources if part_named(source.path.name) and not source.companion]
    titles = len(sources) - len(named) > max(len(named), 5) or len(sources) == 1
    parts = {}
    for source in sources:
        names = list(source.path.parent.parts[depth:])
        exact = source.path.stem.lower() in PARTS and len(sources) > 1
        if not source.companion and (exact or not titles):
            names.append(source.path.name)
        found = (listed.get(source.path.stem), *map(part_named, names))
        parts[source.name] = next(filter(None, found), None)
    return parts


def split(documents: list[Document], seed: int, name: str) -> dict[str, list[Document]]:
    """All three parts. Documents of no part are training data, from which missing parts come."""
    parts: dict[str, list[Document]] = {part: [] for part in PARTS}
    for document in documents:
        parts[document.part or "train"].append(document)
    if not any(document.mentions for document in parts["train"]):
        found = " and ".join(part for part in PARTS[1:] if parts[part])
        raise NestedNERError(
            f"{name}: no mentions to train on"
            + (f" beside the {found} data. Add a file or folder named train." if found else ".")
        )
    missing = [part for part in PARTS if not parts[part]]
    # Many files of tokenised sentences are one document each.
    by_file = (
        len({r.place.file for r in parts["train"] if r.tokens and r.doc is None})
        >= 1 / HELD_OUT_SHARE
    )

    def key_of(document: Document) -> tuple[str, str]:
        return document.place.file, "" if by_file else document.id

    groups: dict[tuple[str, str], list[Document]] = defaultdict(list)
    for document in parts["train"]:
        groups[key_of(document)].append(document)
    keys = [key for key, group in groups.items() if any(document.annotated for document in group)]
    random.Random(seed).shuffle(keys)
    with_gold = [key for key in keys if any(document.mentions for document in groups[key])]
    if len(with_gold) <= len(missing):
        raise NestedNERError(
            f"{name}: {' and '.join(missing)} cannot be split off, because only {len(with_gold)} "
            f"of the training documents have mentions and {len(missing) + 1} are needed. "
            "Annotate more documents, or give files or folders named train, dev and test."
        )
    # Each part gets one document with mentions first, so that no score is undefined.
    part_of = dict(zip(with_gold, ["train", *missing], strict=False))
    rest = (key for key in keys if key not in part_of)
    for part in missing:
        for _ in range(round(len(keys) * HELD_OUT_SHARE) - 1):
            part_of[next(rest)] = part
    pool, parts["train"] = parts["train"], []
    for document in pool:
        parts[part_of.get(key_of(document), "train")].append(document)
    return parts
