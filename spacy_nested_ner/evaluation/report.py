"""The figures of one evaluation, as the plain data that `--output` writes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .calibration import score_calibration
from .comparison import Comparison
from .notes import write_notes
from .outcomes import ERROR_KINDS, Outcome
from .scores import score_mentions

FORMAT_VERSION = 1


def build_report(
    comparisons: Sequence[Comparison],
    outcomes: Iterable[Iterable[Outcome]],
    *,
    model: str,
    data: str,
    spans_key: str,
    unannotated: int,
) -> dict[str, Any]:
    kinds = Counter(outcome.kind for of_one_text in outcomes for outcome in of_one_text)
    report = {
        "format_version": FORMAT_VERSION,
        "model": model,
        "data": data,
        "spans_key": spans_key,
        "documents": {"scored": len(comparisons), "unannotated": unannotated},
        **score_mentions(comparisons),
        "calibration": score_calibration(comparisons),
        "errors": {kind: kinds[kind] for kind in ERROR_KINDS},
    }
    return {**report, "notes": list(write_notes(report))}
