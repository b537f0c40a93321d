"""The choices that a user can make about reading a corpus."""

from dataclasses import dataclass
from typing import Literal, get_args

from ..errors import NestedNERError

Discontinuous = Literal["drop", "join", "cover", "split"]
Duplicates = Literal["drop", "keep"]
Rejected = Literal["drop", "keep"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the flag of the same name. None means: detect it, or take the first."""

    format: str | None = None
    encoding: str | None = None
    offsets: str | None = None
    discontinuous: Discontinuous = "drop"
    duplicates: Duplicates = "drop"
    rejected: Rejected = "drop"
    annotator: str | None = None
    layer: str | None = None

    def __post_init__(self) -> None:
        choices = {"discontinuous": Discontinuous, "duplicates": Duplicates, "rejected": Rejected}
        for name, allowed in choices.items():
            if getattr(self, name) not in get_args(allowed):
                raise NestedNERError(
                    f"--{name} is one of {', '.join(get_args(allowed))}, "
                    f"not {getattr(self, name)!r}."
                )
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise NestedNERError(
                f"--encoding {self.encoding} is not known. Use a name such as utf-8 or cp1251."
            ) from None
