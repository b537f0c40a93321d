"""Documents that belong together: the sentences of one, copies of a text, and the user's groups."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..data.document import Document
from ..data.fingerprints import text_fingerprint
from ..errors import NestedNERError
from ..io.json_values import list_keys, pick

_MANY_FILES = 10  # of tokenised sentences, which are then one document each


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
        by_file = len(files) >= _MANY_FILES and file in files
        wholes[file, "" if by_file else document.id or id(document)].append(document)
    # A union-find over the keys of texts and of names. The root is a name where there is one.
    above: dict[tuple[bool, int], tuple[bool, int]] = {}

    def root(key: tuple[bool, int]) -> tuple[bool, int]:
        while above.setdefault(key, key) != key:
            above[key] = key = above[above[key]]
        return key

    texts = [(True, text_fingerprint("".join(d.text for d in each))) for each in wholes.values()]
    for text, whole in zip(texts, wholes.values(), strict=True):
        for name in {document.group for document in whole} - {""}:
            first, second = sorted([root(text), root((False, text_fingerprint(name)))])
            above[second] = first
    groups: dict[int, list[list[Document]]] = defaultdict(list)
    for text, whole in zip(texts, wholes.values(), strict=True):
        groups[root(text)[1]].append(whole)
    return [Group(*pair) for pair in groups.items()]
