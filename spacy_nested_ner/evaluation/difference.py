"""Moved to metrics.py."""

from .metrics import BETTER, NOISE, WORSE, score_difference

__all__ = ["BETTER", "NOISE", "WORSE", "score_difference"]
