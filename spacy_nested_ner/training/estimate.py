"""How long a run will take, from this processor's rate at matrix products."""

import time
from functools import cache

import torch

from ..model.frozen import kept_layers, loading

_PIECES_A_WORD = 2.0  # for a word between spaces, with punctuation, context and padding
_INT8_GAIN = 1.3  # of the whole transformer, over a product in float32
# Training is mostly small steps, so these are what a word costs in time, and not what it computes.
_TRAINING_OPERATIONS = {False: 12e6, True: 20e6}


def frozen_seconds(name: str) -> float:
    """For one word in the frozen transformer."""
    from transformers import AutoConfig

    with loading(name):
        config = AutoConfig.from_pretrained(name)
    operations = 24 * config.hidden_size**2 * kept_layers(config.num_hidden_layers, None)
    return _PIECES_A_WORD * operations / (_INT8_GAIN * _rate())


def training_seconds(n_words: float, *, frozen: bool) -> float:
    """More threads hardly speed up training."""
    return n_words * _TRAINING_OPERATIONS[frozen] / _rate() * torch.get_num_threads()


def describe_time(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} hours"
    return f"{round(seconds / 60)} minutes" if seconds >= 90 else "a minute"


@cache
def _rate(size: int = 768) -> float:
    table, times = torch.ones(size, size), []
    for _ in range(8):
        started = time.perf_counter()
        torch.mm(table, table)
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)
