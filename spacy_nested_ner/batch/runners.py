"""Where a job's batches run. Each runner is a lazy, ordered `map`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Runner = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
