"""How kernels are compiled, and how one call is shared among threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan", "ninf"},
    "no_cfunc_wrapper": True,
}
_SMALLEST_SHARE = 2048
_thread_budget = ContextVar("thread_budget", default=1)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, and inline it there."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


class _FirstCompilation(event.Listener):
    def __init__(self, notify: Callable[[], None]) -> None:
        self._pending = [notify]

    def on_start(self, _: Any) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: Any) -> None:
        pass


def announce_compilation(notify: Callable[[], None]) -> None:
    """Call `notify` once, if and when a kernel has to be compiled."""
    event.register("numba:compile", _FirstCompilation(notify))


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    """Count the set bits of a 64-bit word."""
    return numba.int64(numba.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def bits_as_float(context: Any, word: Any) -> Any:
    """Reinterpret a 64-bit integer as a float."""

    def generate(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], target.get_value_type(numba.float64))

    return numba.float64(numba.int64), generate


@contextmanager
def kernel_threads(n_threads: int) -> Iterator[None]:
    """Let the kernels called in this block use `n_threads` threads."""
    token = _thread_budget.set(n_threads)
    try:
        yield
    finally:
        _thread_budget.reset(token)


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


def in_threads(work: Callable[[int, int], Result], n_rows: int) -> list[Result]:
    """Call `work(start, stop)` on consecutive shares of the rows, one share a thread."""
    n_threads = min(_thread_budget.get(), n_rows // _SMALLEST_SHARE)
    if n_threads <= 1:
        return [work(0, n_rows)]
    bounds = np.linspace(0, n_rows, n_threads + 1).astype(int).tolist()
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, bounds[:-1], bounds[1:]))
