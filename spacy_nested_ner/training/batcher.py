"""Batches for a transformer. Texts with equally many words differ by a third in wordpieces."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from spacy.training import Example
from spacy.util import minibatch

Batcher = Callable[[Iterable[Example]], Iterator[list[Example]]]


def create_wordpiece_batcher_v1(name: str, size: int = 600, buffer: int = 1024) -> Batcher:
    """Batches of about `size` tokens, whose texts need little padding in the model `name`."""
    return partial(_batches, name=name, size=size, buffer=buffer)


def _batches(
    examples: Iterable[Example], *, name: str, size: int, buffer: int
) -> Iterator[list[Example]]:
    from transformers import AutoTokenizer  # slow to import, and most pipelines never need it

    tokenizer: Any = AutoTokenizer.from_pretrained(name)
    for pool in minibatch(examples, buffer):
        pieces = tokenizer([example.text for example in pool], verbose=False)["input_ids"]
        batches: list[list[Example]] = []
        room = 0.0
        for _, example in sorted(zip(pieces, pool, strict=True), key=lambda pair: len(pair[0])):
            if not batches or len(example) / 2 > room:
                batches.append([])
                room = size
            batches[-1].append(example)
            room -= len(example)
        random.shuffle(batches)
        yield from batches
