"""Threads inside the kernels of one structure. `parallel_map` decides how many they get."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from threading import Semaphore
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

_SMALLEST_SHARE = 2048  # rows; with fewer, threads mostly wait for the interpreter lock


class _Team(NamedTuple):
    size: int
    idle_cores: Semaphore


_ALONE = _Team(1, Semaphore(0))
_team = ContextVar("team", default=_ALONE)


@contextmanager
def kernel_threads(n_threads: int) -> Iterator[None]:
    """Let the kernels called in this block keep `n_threads` threads busy."""
    token = _team.set(_Team(n_threads, Semaphore(n_threads - 1)))
    try:
        yield
    finally:
        _team.reset(token)


def run_concurrently[Result](jobs: Sequence[Callable[[], Result]], n_rows: int) -> list[Result]:
    """Run independent jobs, of `n_rows` rows in all, on the cores that are or fall idle.

    Calls may nest: a thread works only while it holds a core, and lends it out while it waits.
    """
    size, idle_cores = _team.get()
    n_helpers = min(size, len(jobs)) - 1
    if n_helpers < 1 or n_rows < _SMALLEST_SHARE:
        return [job() for job in jobs]
    queue, results = deque([*enumerate(jobs), *[None] * (n_helpers + 1)]), {}

    def work() -> None:
        for number, job in iter(queue.popleft, None):
            results[number] = job()

    def help_out() -> None:
        with idle_cores:
            work()

    pool = ThreadPoolExecutor(n_helpers)
    helpers = [pool.submit(copy_context().run, help_out) for _ in range(n_helpers)]
    try:
        work()
    finally:
        idle_cores.release()
        pool.shutdown()
        idle_cores.acquire()
    for helper in helpers:
        helper.result()  # raises what its job raised
    return [results[number] for number in range(len(jobs))]


def in_threads[Result](work: Callable[[int, int], Result], n_rows: int) -> list[Result]:
    """Call `work(start, stop)` on consecutive shares of the rows, one share a thread."""
    n_shares = min(_team.get().size, n_rows // _SMALLEST_SHARE)
    if n_shares <= 1:
        return [work(0, n_rows)]
    bounds = np.linspace(0, n_rows, n_shares + 1).astype(int).tolist()
    return run_concurrently([partial(work, *bounds[k : k + 2]) for k in range(n_shares)], n_rows)


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run BLAS on one thread in this block.

    NumPy and SciPy each bring a pool of spinning threads. Our solvers alternate between the two,
    and take twice as long when the pools compete.
    """
    threaded = [(blas, n) for blas in _blas_libraries() if (n := blas.get_num_threads() or 1) > 1]
    for blas, _ in threaded:
        blas.set_num_threads(1)
    try:
        yield
    finally:
        for blas, n_threads in threaded:
            blas.set_num_threads(n_threads)
