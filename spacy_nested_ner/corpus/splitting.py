"""Train, dev and test, and folds. More documents, another order or other labels move no document.

The sentences of one document, the copies of a text and the user's groups stay together.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..data.document import PARTS, Document
from ..data.text import plain_fingerprint, text_fingerprint
from ..errors import NestedNERError
from ..io.json_values import list_keys, pick
from ..io.report import Report

HELD_OUT_SHARE = 0.1
MANY_FILES = 10  # of tokenised sentences, which are then one document each
_MOST_HELD_OUT = 0.8


class Group(NamedTuple):
    key: int  # follows from the user's name for it, or else from its text
    wholes: list[list[Document]]  # each is a document, or the sentences of one

    @property
    def documents(self) -> list[Document]:
        return [document for whole in self.wholes for document in whole]

    @property
    def has_mentions(self) -> bool:
        return any(document.mentions for document in self.documents)

    def draw(self, seed: object) -> float:
        """A number from 0 to 1 that is as good as random, and the same in every run."""
        return text_fingerprint(f"{seed}:{self.key}") / 2**63


def name_groups(documents: Sequence[Document], flag: str) -> None:
    """`flag` is a field of the records or, if none has it, a pattern on the ids."""
    paths = (flag, f"meta.{flag}", f"data.{flag}")
    names = [
        next(
            (value for path in paths if (value := pick(each.record, path)) not in (None, "")), None
        )
        for each in documents
    ]
    fault = f"it has no field {flag!r}, which others have. Fill it in"
    if all(name is None for name in names):
        try:
            pattern = re.compile(flag)
        except re.error as error:
            raise NestedNERError(
                f"--group {flag} is no field, and no valid pattern: {error}."
            ) from None
        matches = [pattern.search(document.id) for document in documents]
        names = [match and match[min(pattern.groups, 1)] for match in matches]
        keys = list_keys(document.record for document in documents[:100])
        fault = (
            f"--group {flag} is no field of the records{keys and f' ({keys})'}, and as a pattern "
            "it does not match this id. Name a field, or a pattern such as '^[^_]+'"
        )
    for document, name in zip(documents, names, strict=True):
        if name in (None, ""):
            raise document.place.error(f"document {document.id[:60]!r}: {fault}.")
        document.group = str(name).strip()


def find_groups(documents: Sequence[Document]) -> list[Group]:
    files = {each.place.file for each in documents if each.tokens and each.doc is None}
    wholes: dict[object, list[Document]] = defaultdict(list)
    for document in documents:
        file = document.place.file
        by_file = len(files) >= MANY_FILES and file in files
        wholes[file, "" if by_file else document.id or id(document)].append(document)
    # A union-find over the keys of texts and of names. The root is a name where there is one.
    above: dict[tuple[bool, int], tuple[bool, int]] = {}

    def root(key: tuple[bool, int]) -> tuple[bool, int]:
        while above.setdefault(key, key) != key:
            above[key] = key = above[above[key]]
        return key

    texts = [(True, plain_fingerprint("".join(d.text for d in each))) for each in wholes.values()]
    for text, whole in zip(texts, wholes.values(), strict=True):
        for name in {document.group for document in whole} - {""}:
            first, second = sorted([root(text), root((False, text_fingerprint(name)))])
            above[second] = first
    groups: dict[int, list[list[Document]]] = defaultdict(list)
    for text, whole in zip(texts, wholes.values(), strict=True):
        groups[root(text)[1]].append(whole)
    return [Group(*pair) for pair in groups.items()]


def make_folds(documents: Sequence[Document], n: int, seed: int = 0) -> list[list[Document]]:
    """Each document in one of `n` folds, which have as many groups with mentions as each other."""
    groups = find_groups(documents)
    count = sum(group.has_mentions for group in groups)
    if n < 2 or count < 2 * n:
        raise NestedNERError(
            f"--folds {n}: there must be at least 2 folds, and 2 documents with mentions for each. "
            f"There are {count}: copies of a text count once, and so does a --group."
        )
    groups.sort(key=lambda group: (not group.has_mentions, group.draw(f"folds {seed}")))
    fold_of = {id(each): k % n for k, group in enumerate(groups) for each in group.documents}
    return [[each for each in documents if fold_of[id(each)] == fold] for fold in range(n)]


def split(
    documents: list[Document],
    seed: int,
    name: str,
    *,
    dev_share: float = HELD_OUT_SHARE,
    test_share: float = HELD_OUT_SHARE,
    earlier: Mapping[int, str] | None = None,
    report: Report | None = None,
) -> dict[str, list[Document]]:
    """Documents of no split are training data, from which the missing splits come.

    `earlier` has the part that each text's fingerprint had in an earlier split.
    """
    if not (dev_share > 0 and test_share >= 0 and dev_share + test_share <= _MOST_HELD_OUT):
        raise NestedNERError(
            f"--dev-share {dev_share} and --test-share {test_share}: give shares such as 0.15, "
            f"of at most {_MOST_HELD_OUT} together. Only the test share may be 0."
        )
    shares = {"train": 1.0, "dev": dev_share, "test": test_share}
    parts: dict[str, list[Document]] = {part: [] for part in PARTS}
    for document in documents:
        parts[document.part or "train"].append(document)
    if not any(document.mentions for document in parts["train"]):
        found = " and ".join(part for part in PARTS[1:] if parts[part])
        raise NestedNERError(
            f"{name}: no mentions to train on"
            + (f" beside the {found} data. Add a file or folder named train." if found else ".")
        )
    if not (missing := [part for part in PARTS if shares[part] and not parts[part]]):
        return parts
    pool, parts["train"] = parts["train"], []
    groups, open_parts = find_groups(pool), ["train", *missing]
    if (count := sum(group.has_mentions for group in groups)) < len(open_parts):
        raise NestedNERError(
            f"{name}: {' and '.join(missing)} cannot be split off, because only {count} of the "
            f"training documents have mentions and {len(open_parts)} are needed. Copies of a text "
            "count once, and so does a --group. Annotate more documents, or give files or folders "
            "named train, dev and test."
        )
    known = {key: part for key, part in (earlier or {}).items() if part in open_parts}
    homes_before = ((whole, _kept(whole, known)) for group in groups for whole in group.wholes)
    kept = {id(document): part for whole, part in homes_before if part for document in whole}
    part_of = {}
    for group in groups:
        held = Counter(kept[id(each)] for each in group.documents if id(each) in kept)
        drawn = _drawn(group.draw(seed), dev_share, test_share)
        part = min(held, key=PARTS.index, default=drawn if drawn in missing else "train")
        part_of.update({id(each): kept.get(id(each), part) for each in group.documents})
        if len(held) > 1 and report:
            report.warnings[
                "groups or copies that an earlier split had parted. They stay where they were: "
                "delete the files train.spacy, dev.spacy and test.spacy to split afresh"
            ].append(group.documents[0].place)
    # In a small corpus a part may have drawn no mentions, and would have no score.
    by_draw = sorted(groups, key=lambda group: (id(group.documents[0]) in kept, group.draw(seed)))
    with_gold = [group.documents for group in by_draw if group.has_mentions]
    for part in open_parts:
        homes = [part_of[id(next(each for each in own if each.mentions))] for own in with_gold]
        if part not in homes:
            spare = with_gold[homes.index(max(homes, key=Counter(homes).__getitem__))]
            part_of.update(dict.fromkeys(map(id, spare), part))
    for document in pool:
        parts[part_of[id(document)]].append(document)
    if kept and report:
        report.kept_parts = len(kept)
    return parts


def _drawn(draw: float, dev_share: float, test_share: float) -> str:
    """Each split has a tenth of the draws first, and then grows away from the other's."""
    tenth = HELD_OUT_SHARE
    if draw < min(dev_share, tenth) or 2 * tenth <= draw < tenth + dev_share:
        return "dev"
    if tenth <= draw < tenth + min(test_share, tenth) or draw > 1 + tenth - test_share:
        return "test"
    return "train"


def _kept(whole: list[Document], known: Mapping[int, str]) -> str | None:
    """The part that a document had. Its sentences go by most of its text."""
    votes: Counter[str | None] = Counter()
    for document in whole:
        votes[known.get(plain_fingerprint(document.text)) if known else None] += len(document.text)
    return votes.most_common(1)[0][0]
