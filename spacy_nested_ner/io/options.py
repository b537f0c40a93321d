"""The choices that a user can make about reading."""

from dataclasses import dataclass
from typing import Any, Literal, Self, get_args, get_origin, get_type_hints

from ..errors import NestedNERError


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the flag of the same name. None means: detect it, or take the first."""

    format: str | None = None
    encoding: str | None = None
    lang: str = "xx"  # it narrows the guess at an encoding
    offsets: str | None = None
    discontinuous: Literal["keep", "drop", "join", "cover", "split"] = "keep"
    duplicates: Literal["drop", "keep"] = "drop"
    rejected: Literal["drop", "keep"] = "drop"
    annotator: str | None = None
    layer: str | None = None
    empty: Literal["warn", "negative", "unannotated", "drop"] = "warn"
    keep_labels: str | None = None
    drop_labels: str | None = None
    rename_labels: str | None = None
    snap: bool = False
    group: str | None = None
    elements: str | None = None
    tag_names: str | None = None
    texts: str | None = None
    text_field: str | None = None
    id_field: str | None = None
    mentions_field: str | None = None
    start_field: str | None = None
    end_field: str | None = None
    label_field: str | None = None

    def __post_init__(self) -> None:
        for name, given in vars(self).items():  # as Python callers and settings may give them
            if isinstance(given, dict):
                given = [f"{old}={new}" for old, new in given.items()]
            if isinstance(given, list | tuple | set):
                object.__setattr__(self, name, ",".join(given))
        if str(self.snap).lower() not in ("true", "false"):
            raise NestedNERError(f"snap is true or false, not {self.snap!r}.")
        object.__setattr__(self, "snap", str(self.snap).lower() == "true")
        for name, kind in get_type_hints(Options).items():
            if get_origin(kind) is Literal and (value := getattr(self, name)) not in get_args(kind):
                raise NestedNERError(
                    f"--{name} is one of {', '.join(get_args(kind))}, not {value!r}."
                )
        _check_encoding(self.encoding)

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Self:
        if unknown := keywords.keys() - (known := vars(cls())).keys():
            raise NestedNERError(
                f"There is no reading flag {min(unknown)!r}. Choose from: {', '.join(known)}."
            )
        return cls(**keywords)

    @property
    def offset_words(self) -> set[str]:
        return split_list((self.offsets or "").lower().replace(" ", ""))


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """The choices about reading plain texts. None means: go by the file."""

    format: str | None = None
    encoding: str | None = None
    lang: str = "xx"  # it narrows the guess at an encoding
    text_column: str = "text"
    id_column: str | None = None
    # If set, a text file comes in passages of whole lines, of about so many characters.
    passage_size: int | None = None

    def __post_init__(self) -> None:
        _check_encoding(self.encoding)


def split_list(flag: str | None) -> set[str]:
    return {piece.strip() for piece in (flag or "").split(",")} - {""}


def _check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise NestedNERError(
            f"--encoding {encoding} is not known. Use a name such as utf-8 or cp1251."
        ) from None
