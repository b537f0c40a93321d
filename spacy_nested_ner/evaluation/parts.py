"""Which records of a corpus to score, so that training data is never scored unasked."""

from collections.abc import Sequence

from ..corpus.record import PARTS, Record
from ..errors import NestedNERError

ALL = "all"


def select_part(records: Sequence[Record], wanted: str | None) -> tuple[list[Record], str]:
    """The records and the name of their part: by default test, else dev, else all of them."""
    found = [part for part in PARTS if any(record.part == part for record in records)]
    part = wanted or next((part for part in ("test", "dev") if part in found), ALL)
    if part not in (*found, ALL):
        raise NestedNERError(
            f"--part {part}: the data has no such part. Choose from: {', '.join([*found, ALL])}."
        )
    return [record for record in records if part in (ALL, record.part)], part
