"""How well the scores of predicted mentions match the share of them that is right."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from .comparison import Comparison

BIN_COUNT = 10


def score_calibration(comparisons: Iterable[Comparison]) -> dict[str, Any]:
    """ECE = the sum over bins of (the bin's share of mentions) * |accuracy - mean score|.

    A bin holds its lower edge, and the last one holds 1 too. With no scores, `ece` is None.
    """
    members: list[list[tuple[float, bool]]] = [[] for _ in range(BIN_COUNT)]
    for item in comparisons:
        for mention, score in item.predicted.items():
            if score is not None:
                index = min(int(score * BIN_COUNT), BIN_COUNT - 1)
                members[index].append((score, mention in item.gold))
    scored = sum(map(len, members))
    gap = sum(abs(sum(score - right for score, right in pairs)) for pairs in members)
    return {
        "ece": gap / scored if scored else None,
        "scored": scored,
        "bins": [
            {
                "low": index / BIN_COUNT,
                "high": (index + 1) / BIN_COUNT,
                "count": len(pairs),
                "mean_score": fmean(score for score, _ in pairs) if pairs else None,
                "accuracy": fmean(right for _, right in pairs) if pairs else None,
            }
            for index, pairs in enumerate(members)
        ],
    }
