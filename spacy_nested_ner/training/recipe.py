"""On its way out: use Settings."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .config import COMPONENT, carry_frozen

__all__ = ["COMPONENT", "Recipe", "carry_frozen"]


@dataclass(frozen=True)
class Recipe:
    """An empty string is an option that was not set, as the project passes it."""

    config: Path
    train: Path
    dev: Path
    lexicon: str = ""
    lang: str = "en"
    tagger: str = ""
    vectors: str = ""
    transformer: str = ""
    epochs: float = 0
    seed: int = 0
    tokenizer: Literal["fitted", "stock"] = "fitted"
    overrides: dict[str, Any] = field(default_factory=dict)
    base: str = ""
    gpu_id: int = -1
    terms: str = ""
    cache: Path | None = None  # for a frozen transformer, if not in the output folder
    is_quiet: bool = False  # leaves out the table of steps
