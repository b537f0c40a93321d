"""Train, dev and test, where the names of files and folders say which is which."""

import re
from pathlib import PurePosixPath

from ..data.document import PARTS
from ..io.source import Source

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
