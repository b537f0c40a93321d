"""Missing parts, split off so that more documents, another order or other labels move none."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ..data.document import PARTS, Document
from ..data.fingerprints import text_fingerprint
from ..errors import NestedNERError
from ..io.report import Report
from .groups import Group, find_groups

HELD_OUT_SHARE = 0.1


def split(
    documents: list[Document],
    seed: int,
    name: str,
    *,
    wanted: Sequence[str] = PARTS,
    earlier: Mapping[int, str] | None = None,
    report: Report | None = None,
) -> dict[str, list[Document]]:
    """Documents of no part are training data, from which the missing parts come.

    `earlier` has the part that each text's fingerprint had in an earlier split.
    """
    parts: dict[str, list[Document]] = {part: [] for part in PARTS}
    for document in documents:
        parts[document.part or "train"].append(document)
    if not any(document.mentions for document in parts["train"]):
        found = " and ".join(part for part in PARTS[1:] if parts[part])
        raise NestedNERError(
            f"{name}: no mentions to train on"
            + (f" beside the {found} data. Add a file or folder named train." if found else ".")
        )
    if not (missing := [part for part in wanted if not parts[part]]):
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
        part = min(held, key=PARTS.index) if held else _drawn(group, seed, missing)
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


def _drawn(group: Group, seed: int, missing: Sequence[str]) -> str:
    part = {0: "dev", 1: "test"}.get(int(group.draw(seed) / HELD_OUT_SHARE), "train")
    return part if part in missing else "train"


def _kept(whole: list[Document], known: Mapping[int, str]) -> str | None:
    """The part that a document had. Its sentences go by most of its text."""
    votes: Counter[str | None] = Counter()
    for document in whole:
        votes[known.get(text_fingerprint(document.text)) if known else None] += len(document.text)
    return votes.most_common(1)[0][0]
