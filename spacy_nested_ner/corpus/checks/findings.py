"""What may be wrong with a corpus, and where."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ...data.document import Mention
from ...data.fingerprints import text_fingerprint
from ...data.nesting import crossing_pairs
from ...model.decoding import largest_non_crossing
from ...model.gold import HEADROOM, LEAST_MAX_WIDTH, is_crossing_meant
from ..doubts import UNREACHED, is_doubtful, look_unreached
from .alignment import Gold, quote


class Finding(NamedTuple):
    title: str
    advice: str
    places: list[str]  # empty if all is well


def find_in_part(gold: Gold, train: Gold) -> Iterator[Finding]:
    yield Finding(
        f"Crossing pairs of mentions in {gold.name}",
        "Train has enough of them for the model to learn them."
        if _learns_crossing(train)
        else "Train has so few that they are taken for slips, and the model finds only one of two "
        "mentions that cross. Correct one, or annotate more of them.",
        [
            f"{aligned.show(a)} and {aligned.show(b, placed=False)}"
            for aligned in gold.alignments
            for a, b in _crossing(aligned.document.mentions)
        ],
    )
    by_fragments = defaultdict(list)
    for aligned, mention in gold:
        by_fragments[aligned, mention.fragments].append(mention)
    groups = [(aligned, group) for (aligned, _), group in by_fragments.items()]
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


def find_unreached(parts: Sequence[Gold]) -> Finding:
    documents = [document for gold in parts for document in gold.documents]
    is_likely = any(map(look_unreached, [documents, *(gold.documents for gold in parts)]))
    return Finding(
        "Documents with no mentions, which look unreached",
        f"{UNREACHED}.",
        [
            f"{each.place}: {quote(each.text)}"
            for each in documents
            if is_likely and is_doubtful(each)
        ],
    )


def find_across_parts(parts: Sequence[Gold]) -> Iterator[Finding]:
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for aligned, mention in (pair for gold in parts for pair in gold):
        if mention.label not in (group := spellings[mention.label.casefold()]):
            group[mention.label] = aligned.show(mention)
    yield Finding(
        "Labels that differ only in letter case",
        "The model takes them for different labels.",
        [first for group in spellings.values() if len(group) > 1 for first in group.values()],
    )
    for first, second in combinations(parts, 2):
        texts = {text_fingerprint(each.text): each for each in reversed(first.documents)}
        yield Finding(
            f"Texts in {second.name} that are also in {first.name}",
            f"They make the {second.name} score too high. Take them out of one of the two.",
            [
                f"{document.place} and {twin.place}: {quote(document.text)}"
                for document in second.documents
                if document.text.strip() and (twin := texts.get(text_fingerprint(document.text)))
            ],
        )
    labels, reach = {mention.label for _, mention in parts[0]}, _reach(parts[0])
    for gold in parts[1:]:
        unseen = [(aligned, mention) for aligned, mention in gold if mention.label not in labels]
        names = ", ".join(sorted({mention.label for _, mention in unseen}))
        yield Finding(
            f"Mentions with a label only in {gold.name} ({names})",
            "The model cannot predict these labels. Add examples of them to train.",
            [aligned.show(mention) for aligned, mention in unseen],
        )
        yield Finding(
            f"Mentions in {gold.name} that are longer than the model's reach of {reach} tokens",
            "The reach is that of the longest training mention. Add one as long to train.",
            [aligned.show(mention) for aligned, mention in gold if aligned.length(mention) > reach],
        )


def best_recall(gold: Gold, train: Gold) -> str:
    """The most that a perfect model could find, and what becomes of the rest."""
    labels, reach = {mention.label for _, mention in train}, _reach(train)
    learns_gaps = not all(mention.is_continuous for _, mention in train)
    learns_crossing = _learns_crossing(train)
    lost: Counter[str] = Counter()
    for aligned in gold.alignments:
        mentions, reachable = aligned.document.mentions, []
        for mention in mentions:
            if aligned.cuts(mention):
                lost["off token edges"] += 1
            elif mention.label not in labels:
                lost[f"with a label only in {gold.name}"] += 1
            elif aligned.length(mention) > reach:
                lost["too long"] += 1
            elif mention.is_continuous:
                reachable.append(mention)
            elif not learns_gaps:
                lost["discontinuous, of which train has none"] += 1
        if not learns_crossing:
            lost["crossing"] += _count_outside_tree(reachable)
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
    widths = (HEADROOM * aligned.length(m) for aligned, m in train if not aligned.cuts(m))
    return max([LEAST_MAX_WIDTH, *widths])


def _crossing(mentions: Sequence[Mention]) -> Iterator[tuple[Mention, Mention]]:
    whole = [mention for mention in mentions if mention.is_continuous]
    return ((whole[a], whole[b]) for a, b in crossing_pairs([each.extent for each in whole]))


def _count_outside_tree(mentions: Sequence[Mention]) -> int:
    extents = [mention.extent for mention in mentions if mention.is_continuous]
    return len(extents) - len(largest_non_crossing(extents)) if any(_crossing(mentions)) else 0


def _learns_crossing(train: Gold) -> bool:
    whole = [[m for m in document.mentions if m.is_continuous] for document in train.documents]
    return is_crossing_meant(sum(map(_count_outside_tree, whole)), sum(map(len, whole)))


def _context(text: str, mention: Mention) -> str:
    """The mention with the rest of the words that it cuts."""
    start, end = mention.extent
    before = text[max(start - 15, 0) : start + 1].split()[-1][:-1]
    after = text[end - 1 : end + 15].split()[0][1:]
    return before + text[start:end] + after
