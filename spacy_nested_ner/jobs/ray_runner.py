"""Batches on Ray Data, which schedules them and repeats those of a worker that dies."""

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from itertools import islice
from typing import Any
from unittest.mock import patch

from .._compat import ray_on_loopback
from ..errors import NestedNERError
from ..io.format import import_extra

# A Dataset cannot be fed from a generator, so the input goes out in waves. That bounds the
# memory that it takes, and no worker needs to see the input, the output or the model's folder.
WAVE_BATCHES_PER_CPU = 32
_RETRIES = 3


@contextmanager
def open_ray(address: str, n_process: int | None) -> Iterator[Callable[..., Iterator[Any]]]:
    """Join the cluster at `address`, or start a local Ray that lasts as long as the block."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        ray = import_extra("ray", extra="ray", needed_by="--ray-address" if address else "--ray")
        data = import_extra("ray.data", extra="ray", needed_by="Ray Data")
        stack.callback(ray.shutdown)
        if address:
            _join(ray, address)
        else:
            stack.enter_context(ray_on_loopback())
            ray.init(
                "local", num_cpus=n_process, include_dashboard=False, logging_level=logging.ERROR
            )
        context = data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        context.issue_detectors_config.detectors = []  # they would ask the dashboard
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield partial(_map_on_ray, n_process)


def _join(ray: Any, address: str) -> None:
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise NestedNERError(
            f"Cannot join a Ray cluster at {address}: {error} Give the address that "
            "`ray start --head` printed, or use --ray to start a local one."
        ) from error


def _map_on_ray(
    n_process: int | None, work: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    import ray

    call = partial(_call, ray.put(ray.cloudpickle.dumps(work)))
    rows = ({"item": pickle.dumps(item)} for item in items)
    while True:
        n_cpus = n_process or max(1, int(ray.cluster_resources().get("CPU", 1)))
        wave = list(islice(rows, WAVE_BATCHES_PER_CPU * n_cpus))
        if not wave:
            return
        pool = ray.data.TaskPoolStrategy(size=n_process and min(n_process, len(wave)))
        dataset = ray.data.from_items(wave, override_num_blocks=len(wave))
        with warnings.catch_warnings():
            # Nothing replaces max_retries, and without it a batch that kills its worker is
            # repeated forever. The extra's upper bound on Ray is for this.
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            results = dataset.map(call, compute=pool, max_retries=_RETRIES)
        try:
            for row in results.iter_rows():
                yield pickle.loads(row["result"])
        except ray.exceptions.RayError as error:
            raise NestedNERError(
                f"A batch failed on Ray: {error}\nCheck that every node has enough memory and "
                "the same packages as this machine, then run the command again."
            ) from error


def _call(work: Any, row: dict[str, bytes]) -> dict[str, bytes]:
    return {"result": pickle.dumps(_fetch(work)(pickle.loads(row["item"])))}


@lru_cache(maxsize=1)
def _fetch(work: Any) -> Callable[[Any], Any]:
    """Ray reuses its worker processes, so each loads the model once for all waves."""
    import ray

    return pickle.loads(ray.get(work))
