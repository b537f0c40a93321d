"""Mentions by label, depth and length."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wasabi import table

from .gold import Gold, GoldMention


def count_tables(parts: Sequence[Gold]) -> Iterator[str]:
    sizes = {
        "Documents": [len(gold.records) for gold in parts],
        "Tokens": [gold.tokens for gold in parts],
        "Mentions": [len(gold) for gold in parts],
        "Longest mention": [max((m.length for m in gold), default=0) for gold in parts],
    }
    yield _table("", parts, sizes)
    yield _counts("Label", parts, lambda mention: mention.label, str)
    yield _counts("Depth (0 is outermost)", parts, lambda mention: mention.depth, str)
    yield _counts("Length in tokens", parts, lambda m: (m.length - 1).bit_length(), _lengths)


def _lengths(power: int) -> str:
    return str(2**power) if power < 2 else f"{2 ** (power - 1) + 1}-{2**power}"


def _counts(
    title: str, parts: Sequence[Gold], key: Callable[[GoldMention], Any], name: Callable[[Any], str]
) -> str:
    counters = [Counter(map(key, gold)) for gold in parts]
    keys = sorted(set().union(*counters))
    return _table(title, parts, {name(k): [counter[k] for counter in counters] for k in keys})


def _table(title: str, parts: Sequence[Gold], rows: dict[str, list[int]]) -> str:
    data = [(name, *(f"{count:,}" for count in counts)) for name, counts in rows.items()]
    header = (title, *(gold.name for gold in parts))
    text = table(data, header=header, divider=True, aligns=["l", *"r" * len(parts)], max_col=200)
    return text.strip("\n")
