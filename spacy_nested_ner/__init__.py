"""Nested named entity recognition for spaCy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .corpus.converting import convert
    from .errors import NestedNERError, NestedNERWarning
    from .pipeline.extensions import doc_from_json, doc_to_json

__version__ = "0.1.0"
__all__ = ["NestedNERError", "NestedNERWarning", "convert", "doc_from_json", "doc_to_json"]

_MODULES = {
    "NestedNERError": ".errors",
    "NestedNERWarning": ".errors",
    "convert": ".corpus.converting",
    "doc_from_json": ".pipeline.extensions",
    "doc_to_json": ".pipeline.extensions",
}


def __getattr__(name: str) -> Any:
    # spaCy imports this package whenever it builds a pipeline, so nothing is loaded until used.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
