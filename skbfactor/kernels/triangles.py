"""The inverse Cholesky factor of one dense block, which may be singular.

A small block's factor has many zeros, which LAPACK cannot skip and the kernels here do. Only a
scalar network's is sparse enough for that to pay in factoring, too.
"""

import numpy as np
from scipy.linalg import blas, lapack

from skbfactor.kernels.compilation import helper, kernel

_SMALL_ROWS = 384
_STEADYING_ROWS = 48


def invert_factor(
    block: np.ndarray, tolerance: float, pin: float, *, is_scalar: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give inv(L), where L L' is `block` with `pin` added on some rows, and give those rows.

    A pivot of at most `tolerance` is taken for zero. Any one row holds a free part of a scalar
    network steady, so there the rows need not be chosen. `block` may be overwritten.
    """
    is_small = len(block) <= _SMALL_ROWS
    if not len(block):
        return np.empty((0, 0)), np.empty(0, int)
    if is_small and is_scalar:
        factor, is_pinned = np.ascontiguousarray(block).T, np.zeros(len(block), bool)
        _factor_in_order(factor.T, tolerance, pin, is_pinned)
        pinned = is_pinned.nonzero()[0]
    else:
        factor, pinned = _factor_with_pivoting(block, tolerance, pin)
    if not is_small:
        return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0], pinned
    _invert_upper(factor.T)
    return factor, pinned


def _factor_with_pivoting(
    block: np.ndarray, tolerance: float, pin: float
) -> tuple[np.ndarray, np.ndarray]:
    factor, failed_at = lapack.dpotrf(block.T, lower=1)
    weak = factor.diagonal()[: failed_at - 1 if failed_at else None] ** 2 <= tolerance
    n_sound = weak.argmax() if weak.any() else failed_at - 1 if failed_at else len(block)
    if n_sound == len(block):
        return factor, np.empty(0, int)
    # Pivoting chooses the rows to pin, among enough nodes to hold a rigid body steady.
    start = max(n_sound - _STEADYING_ROWS, 0)
    side = block[start:, :start]
    if start:
        side = blas.dtrsm(1.0, factor[:start, :start], side, side=1, lower=1, trans_a=1)
    rest = block[start:, start:] - side @ side.T
    _, order, rank, _ = lapack.dpstrf(rest, tol=tolerance, lower=1)
    loose = order[rank if rest.max() > tolerance else 0 :] - 1
    rest[loose, loose] += pin
    factor[start:, :start], factor[start:, start:] = side, lapack.dpotrf(rest, lower=1)[0]
    return factor, start + loose


@kernel
def _factor_in_order(
    upper: np.ndarray, tolerance: float, pin: float, is_pinned: np.ndarray
) -> None:
    """Take from each row, from the first, the finished rows that reach its column."""
    size, stop = len(upper), 0
    sources, weights = np.empty(size + 4, np.int64), np.empty(size + 4)
    for i in range(size):
        row, count, first = upper[i], 0, i
        for j in range(size):  # the factor has no entry outside these bounds
            first, stop = min(first, j if row[j] else i), max(stop, j + 1 if row[j] else i + 1)
        for k in range(np.uint64(first), np.uint64(i)):
            sources[np.uint64(count)], weights[np.uint64(count)] = k, -upper[k, i]
            count += upper[k, i] != 0
            row[k] = 0
        for t in range(0, count, 4):
            _add_four_rows(upper, i, sources, weights, t, count, i, stop)
        is_pinned[i] = row[i] <= tolerance
        row[i] = pin if is_pinned[i] else row[i]
        scale = 1 / np.sqrt(row[i])
        for j in range(np.uint64(i), np.uint64(stop)):
            row[j] *= scale


@kernel
def _invert_upper(upper: np.ndarray) -> None:
    """Turn each row, from the last, into a sum of the finished rows at its non-zero entries."""
    size = len(upper)
    sources, weights = np.empty(size + 4, np.int64), np.empty(size + 4)
    for i in range(size - 1, -1, -1):
        row, count = upper[i], 0
        row[i] = scale = 1 / row[i]
        for k in range(np.uint64(i + 1), np.uint64(size)):
            sources[np.uint64(count)], weights[np.uint64(count)] = k, -scale * row[k]
            count += row[k] != 0
            row[k] = 0
        for t in range(0, count, 4):
            _add_four_rows(upper, i, sources, weights, t, count, sources[t], size)


@helper
def _add_four_rows(
    upper: np.ndarray,
    i: int,
    sources: np.ndarray,
    weights: np.ndarray,
    t: int,
    count: int,
    start: int,
    stop: int,
) -> None:
    """Add the listed rows from number `t` on to row `i`, four at once to write it less often."""
    for spare in range(count, t + 4):
        sources[spare], weights[spare] = sources[t], 0
    a, b, c, d = sources[t], sources[t + 1], sources[t + 2], sources[t + 3]
    of_a, of_b, of_c, of_d = weights[t], weights[t + 1], weights[t + 2], weights[t + 3]
    for j in range(np.uint64(start), np.uint64(stop)):
        upper[i, j] += (
            of_a * upper[a, j] + of_b * upper[b, j] + of_c * upper[c, j] + of_d * upper[d, j]
        )
