"""Overlapping windows, which bound the work on a long text without a sentence splitter."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

MIN_REACH = 64  # the default head finds mentions of so many words, whatever it was trained on


class Window(NamedTuple):
    """Words start..stop are read; the results for own_start..own_stop are kept."""

    start: int
    stop: int
    own_start: int
    own_stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def cut_windows(lengths: Iterable[int], *, size: int, context: int) -> list[Window]:
    """Windows over texts laid end to end. Each word is owned once, with `context` either side."""
    windows = []
    first = 0
    for length in lengths:
        last = first + length
        count = min(length, 1) if length <= size + 2 * context else -(-length // size)
        for number in range(count):
            start, stop = first + length * number // count, first + length * (number + 1) // count
            windows.append(
                Window(max(first, start - context), min(last, stop + context), start, stop)
            )
        first = last
    return windows


def group_windows(windows: Iterable[Window], *, max_words: int) -> Iterator[list[Window]]:
    """Groups of similar size, longest first, that hold at most `max_words` once padded."""
    group: list[Window] = []
    for window in sorted(windows, key=lambda window: -window.size):
        if group:
            padded = group[0].size * (len(group) + 1)
            # A small group costs more in calls than it saves in padding.
            wasteful = window.size < 0.7 * group[0].size and padded > max_words / 4
            if padded > max_words or wasteful:
                yield group
                group = []
        group.append(window)
    if group:
        yield group


def pack_windows(windows: Iterable[Window], *, max_words: int) -> Iterator[list[Window]]:
    """Runs of windows, in order, that hold at most `max_words` laid end to end."""
    group: list[Window] = []
    words = 0
    for window in windows:
        if group and words + window.size > max_words:
            yield group
            group, words = [], 0
        group.append(window)
        words += window.size
    if group:
        yield group
