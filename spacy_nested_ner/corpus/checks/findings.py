"""What may be wrong with a corpus, and where."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ...data.document import Mention
from ...model.cky import largest_non_crossing
from ...model.windows import MIN_REACH
from .alignment import Gold, quote


class Finding(NamedTuple):
    title: str
    advice: str
    places: list[str]  # empty if all is well


def find_in_part(gold: Gold) -> Iterator[Finding]:
    yield Finding(
        f"Crossing pairs of mentions in {gold.name}",
        "The model finds only one of two mentions that cross. Correct one, or train a second "
        "component for the labels that cross.",
        [
            f"{aligned.show(a)} and {aligned.show(b, placed=False)}"
            for aligned in gold.alignments
            for a, b in _crossing(aligned.document.mentions)
        ],
    )
    groups = [
        (aligned, list(group))
        for aligned in gold.alignments
        for _, group in groupby(aligned.document.mentions, lambda mention: mention.extent)
    ]
    yield Finding(
        f"Spans with several labels in {gold.name}",
        "The model learns all of them. If they are disagreements, settle them.",
        [
            f"{aligned.show(first)} is also {', '.join(other.label for other in others)}"
            for aligned, (first, *others) in groups
            if any(other.label != first.label for other in others)
        ],
    )
    yield Finding(
        f"Mentions off token edges in {gold.name}",
        "The model cannot find a mention that starts or ends inside a token.",
        [
            f"{aligned.show(mention)} in {quote(_context(aligned.document.text, mention))}"
            for aligned, mention in gold
            if aligned.cuts(mention)
        ],
    )
    yield Finding(
        f"Unannotated documents in {gold.name}",
        "They have no span group, so they count neither as examples nor as counter-examples.",
        [f"{each.place}: {quote(each.text)}" for each in gold.documents if not each.annotated],
    )


def find_across_parts(train: Gold, dev: Gold | None) -> Iterator[Finding]:
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for aligned, mention in [*train, *(dev or ())]:
        if mention.label not in (group := spellings[mention.label.casefold()]):
            group[mention.label] = aligned.show(mention)
    yield Finding(
        "Labels that differ only in letter case",
        "The model takes them for different labels.",
        [first for group in spellings.values() if len(group) > 1 for first in group.values()],
    )
    if dev is None:
        return
    texts = {" ".join(document.text.split()): document for document in reversed(train.documents)}
    yield Finding(
        "Texts in dev that are also in train",
        "They make the dev score too high. Take them out of one of the two.",
        [
            f"{document.place} and {twin.place}: {quote(document.text)}"
            for document in dev.documents
            if document.text.strip() and (twin := texts.get(" ".join(document.text.split())))
        ],
    )
    labels = {mention.label for _, mention in train}
    unseen = [(aligned, mention) for aligned, mention in dev if mention.label not in labels]
    yield Finding(
        f"Mentions with a label only in dev ({', '.join(sorted({m.label for _, m in unseen}))})",
        "The model cannot predict these labels. Add examples of them to train.",
        [aligned.show(mention) for aligned, mention in unseen],
    )
    reach = _reach(train)
    yield Finding(
        f"Mentions in dev that are longer than the model's reach of {reach} tokens",
        "The reach is that of the longest training mention. Add one as long to train.",
        [aligned.show(mention) for aligned, mention in dev if aligned.length(mention) > reach],
    )


def best_recall(gold: Gold, train: Gold) -> str:
    """The most that a perfect model could find, and what becomes of the rest."""
    labels, reach = {mention.label for _, mention in train}, _reach(train)
    lost: Counter[str] = Counter()
    for aligned in gold.alignments:
        mentions, reachable = aligned.document.mentions, []
        for mention in mentions:
            if aligned.cuts(mention):
                lost["off token edges"] += 1
            elif mention.label not in labels:
                lost["with a label only in dev"] += 1
            elif aligned.length(mention) > reach:
                lost["too long"] += 1
            else:
                reachable.append(mention.extent)
        if any(_crossing(mentions)):
            lost["crossing"] += len(reachable) - len(largest_non_crossing(reachable))
    if not (total := len(gold)):
        return f"Best recall on {gold.name}: undefined, as it has no mentions"
    found = total - lost.total()
    causes = ", ".join(f"{count:,} {cause}" for cause, count in (+lost).items())
    return (
        # Rounded down, so that 100% means all.
        f"Best recall on {gold.name}: {found * 10_000 // total / 100:.2f}% ({found:,} of {total:,}"
        + (f"; lost: {causes})" if causes else ")")
    )


def _reach(train: Gold) -> int:
    return max([MIN_REACH, *(aligned.length(m) for aligned, m in train if not aligned.cuts(m))])


def _crossing(mentions: Sequence[Mention]) -> Iterator[tuple[Mention, Mention]]:
    """The mentions come sorted by start, outer ones first."""
    still_open: list[Mention] = []
    for mention in mentions:
        start, end = mention.extent
        still_open = [other for other in still_open if other.end > start]
        yield from ((other, mention) for other in still_open if other.end < end)
        still_open.append(mention)


def _context(text: str, mention: Mention) -> str:
    """The mention with the rest of the words that it cuts."""
    start, end = mention.extent
    before = text[max(start - 15, 0) : start + 1].split()[-1][:-1]
    after = text[end - 1 : end + 15].split()[0][1:]
    return before + text[start:end] + after
