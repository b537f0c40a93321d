"""Our products are too small to share out: on a busy machine, threads slow them many times."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController


@contextmanager
def one_blas_thread() -> Iterator[None]:
    # Not ThreadpoolController.limit: two callers at once could leave the count at 1 for good.
    counts = [(library, library.get_num_threads() or 1) for library in _blas_libraries()]
    lowered = [(library, count) for library, count in counts if count > 1]
    for library, _ in lowered:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in lowered:
            library.set_num_threads(count)


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
