"""Moved to io.tables."""

from ..tables import read_rows

__all__ = ["read_rows"]
