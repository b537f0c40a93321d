"""Nested named entity recognition for spaCy."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .corpus.converting import convert as convert

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # spaCy imports this package whenever it builds a pipeline, so nothing is loaded until used.
    if name == "convert":
        from .corpus.converting import convert

        return convert
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
