"""What a reader has to tell the user, with the places that it concerns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..data.document import Place

PLACES_SHOWN = 3


class Tally(defaultdict[str, list[Place]]):
    """Places, by reason."""

    def __init__(self) -> None:
        super().__init__(list)

    @property
    def total(self) -> int:
        return sum(map(len, self.values()))

    def lines(self, prefix: str, verbose: bool) -> Iterator[str]:
        for reason, places in self.items():
            yield f"{prefix}{reason}: {len(places):,}"
            yield from list_places(list(dict.fromkeys(places)), verbose)


@dataclass
class Notes:
    """The part of the account that the readers write."""

    units: Tally = field(default_factory=Tally)  # what the files' offsets count
    notes: Tally = field(default_factory=Tally)


def list_places(places: Sequence[object], verbose: bool) -> list[str]:
    lines = [f"      {place}" for place in (places if verbose else places[:PLACES_SHOWN])]
    if len(places) > len(lines):
        lines.append(f"      and {len(places) - len(lines):,} more (--verbose lists all)")
    return lines
