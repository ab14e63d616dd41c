"""The one place that decides how work is shared among cores.

A caller says what kind of work it has, and `parallel_map` chooses threads, processes or neither.
"""

import gc
import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from multiprocessing import current_process, parent_process
from numbers import Integral
from threading import Thread
from typing import Any, Literal, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs

from skbfactor._base.configuration import Settings, applied_settings, chosen_settings
from skbfactor._base.threads import kernel_threads, one_blas_thread

Workload = Literal["compiled", "python", "light", "reading", "files"]


class _Policy(NamedTuple):
    uses_threads: bool
    fewest_for_processes: float  # starting a worker costs about as much as this many items
    largest_batch: int = 48


POLICIES: dict[str, _Policy] = {
    # Kernels release the interpreter lock, and threads share the feature cache.
    "compiled": _Policy(True, float("inf")),
    # The work on one structure holds the lock for much of its time.
    "python": _Policy(True, 100),
    # An item takes less time than handing it over would.
    "light": _Policy(False, float("inf")),
    # Parsing holds the lock throughout.
    "reading": _Policy(False, 100),
    # A whole job on each file. It records its warnings, which threads would mix up.
    "files": _Policy(False, 24, largest_batch=1),
}
_WORKER_CACHE_BYTES = 16 * 2**20  # a worker meets each structure once
_PARENT_POLL_SECONDS = 0.5


def worker_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as joblib does; None is one worker, so nested work does not oversubscribe."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}")
    return int(effective_n_jobs(n_jobs))


def uses_processes(n_items: int, n_jobs: int | None, workload: Workload) -> bool:
    """Tell whether `parallel_map` would send this work to other processes."""
    return n_items >= POLICIES[workload].fewest_for_processes and worker_count(n_jobs) > 1


def parallel_map[Item, Result](
    work: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    workload: Workload = "compiled",
) -> Generator[Result]:
    """Yield `work(item)` for each item, in order, under the caller's configuration.

    Items that are not shared out are taken one at a time, with the cores inside their kernels.
    """
    _end_with_parent()  # this may itself be the worker of a search
    n_workers, policy = worker_count(n_jobs), POLICIES[workload]
    if uses_processes(len(items), n_jobs, workload):
        batches = _batches(items, n_workers, policy.largest_batch)
        job = delayed(partial(_run_batch, for_worker(work)))
        pool = Parallel(
            n_jobs, return_as="generator", max_nbytes=None, initializer=_end_with_parent
        )
        yield from chain.from_iterable(pool(map(job, batches)))
        return
    with one_blas_thread():
        if n_workers == 1 or workload == "light":
            yield from map(work, items)
        elif policy.uses_threads and len(items) > 1:
            job = delayed(partial(_run_with, chosen_settings(), work))
            yield from Parallel(n_jobs, require="sharedmem", return_as="generator")(map(job, items))
        else:
            for item in items:
                with kernel_threads(n_workers):
                    result = work(item)
                yield result


def for_worker[Item, Result](work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Make `work` take the caller's configuration to another process, such as a cluster's."""
    settings = chosen_settings()
    cache_bytes = min(settings.get("cache_bytes", _WORKER_CACHE_BYTES), _WORKER_CACHE_BYTES)
    return partial(_run_with, settings | {"cache_bytes": cache_bytes}, work)


def _run_with[Item, Result](
    settings: Settings, work: Callable[[Item], Result], item: Item
) -> Result:
    with applied_settings(settings):
        return work(item)


def _batches[Item](items: Sequence[Item], n_workers: int, largest: int) -> Iterator[Sequence[Item]]:
    """A model is pickled for each batch, so only the first and last are small, to keep all busy."""
    start = 0
    while start < len(items):
        size = min((len(items) - start) // (2 * n_workers) + 2, start + 4, largest)
        yield items[start : start + size]
        start += size


def _run_batch[Item, Result](work: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    results = list(map(work, batch))
    _freeze_imports()
    return results


@cache
def _freeze_imports() -> None:
    """Hide the imports from the garbage collection that joblib's workers may run every second."""
    if parent_process():
        gc.freeze()


@cache
def _end_with_parent() -> None:
    """In one of joblib's workers, which would otherwise outlive a killed parent, watch for that."""
    if current_process().name.startswith("LokyProcess"):
        Thread(target=_watch, args=[parent_process()], daemon=True).start()


def _watch(parent: Any) -> None:
    if os.name == "nt":
        parent.join()
    else:
        while os.getppid() == parent.pid:  # an orphan is given another parent
            time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)
