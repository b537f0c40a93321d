"""Moved to reporting.py."""

from .reporting import *  # noqa: F403
