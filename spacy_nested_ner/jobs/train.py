"""On its way out: use training/train.py."""

from pathlib import Path
from typing import Any

from ..training.settings import Settings, find_config
from ..training.train import train

__all__ = ["find_config", "train_on"]


def train_on(parts: Any, recipe: Any, output: Path, log: Any) -> Path:
    names = "config", "lang", "epochs", "seed", "overrides", "gpu_id", "terms"
    return train(Settings().updated({k: getattr(recipe, k) for k in names}), parts, output, log)
