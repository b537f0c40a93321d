import math
from dataclasses import dataclass

from ..errors import NestedNERError

# As in Yang, Li and Zhao, "Nested Named Entity Recognition as Holistic Structure Parsing".
DEFAULT_THRESHOLDS = {"word-pmi": 0.0, "word-frequency": 2.0, "tag-pmi": 0.5, "tag-frequency": 5.0}
LONGEST = 9


@dataclass(frozen=True)
class Settings:
    kind: str
    threshold: float
    min_count: int
    vector_width: int

    @property
    def uses_tags(self) -> bool:
        return self.kind.startswith("tag-")


def check_settings(
    kind: str, threshold: float | None = None, min_count: int = 2, vector_width: int = 96
) -> Settings:
    if kind not in DEFAULT_THRESHOLDS:
        raise NestedNERError(
            f"There is no lexicon kind {kind!r}. Choose from: {', '.join(DEFAULT_THRESHOLDS)}."
        )
    if threshold is None:
        threshold = DEFAULT_THRESHOLDS[kind]
    if math.isnan(threshold):
        raise NestedNERError("The lexicon's threshold must be a number, not NaN.")
    for name, value in ("min_count", min_count), ("vector_width", vector_width):
        if value < 1:
            raise NestedNERError(f"The lexicon's {name} must be at least 1, not {value}.")
    return Settings(kind, threshold, min_count, vector_width)
