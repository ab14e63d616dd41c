"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import intrinsic

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan", "ninf"},
    "no_cfunc_wrapper": True,
}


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
