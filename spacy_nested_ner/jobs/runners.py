"""A job's batches, and where they run. Each runner is a lazy `map` that keeps the order."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from ..errors import NestedNERError
from .ray_runner import open_ray

Runner = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_work: Callable[[Any], Any]  # set in each worker process


def open_runner(
    n_process: int | None = None, ray: bool = False, ray_address: str = ""
) -> AbstractContextManager[Runner]:
    if n_process == -1:  # as in spaCy
        n_process = None if ray or ray_address else _count_cores()
    if n_process is not None and n_process < 1:
        raise NestedNERError(f"--n-process must be at least 1, or -1 for all, not {n_process}.")
    if ray or ray_address:
        return open_ray(ray_address, n_process)
    return nullcontext(map if n_process in (None, 1) else partial(_map_in_processes, n_process))


def _map_in_processes(
    n_process: int, work: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    n_threads = max(1, _count_cores() // n_process)
    pool = ProcessPoolExecutor(n_process, initializer=_start_worker, initargs=(work, n_threads))
    # Executor.map would read the whole input at once.
    waiting: deque[Future[Any]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(_call, item))
            if len(waiting) > 2 * n_process:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise NestedNERError(
            "A worker process died, perhaps for lack of memory. Run the command again, with a "
            "smaller --n-process if this repeats."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start_worker(work: Callable[[Any], Any], n_threads: int) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    if torch := sys.modules.get("torch"):
        # A forked process hangs on the thread pool that it inherits, unless it uses one thread.
        forked = multiprocessing.get_start_method() == "fork"
        torch.set_num_threads(1 if forked else min(n_threads, torch.get_num_threads()))
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Otherwise a pool's workers wait forever for a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _work(item)
