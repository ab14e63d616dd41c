"""The pseudo-inverse of a sparse stiffness matrix, by multifrontal Cholesky factorisation.

Fluctuations need only its diagonal (selected inversion), so memory follows the sparse factor.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from skbfactor._base import limits
from skbfactor._base.exceptions import InputError
from skbfactor._base.threads import run_concurrently
from skbfactor.kernels.compilation import kernel
from skbfactor.kernels.dissection import Front, dissect
from skbfactor.kernels.neighbors import Neighbors
from skbfactor.kernels.triangles import inverse_from, invert_factor, times_inverse

_LEAF_ROWS = 128
_ZERO_PIVOT = 1e-9  # relative to the largest diagonal entry


class Stiffness(NamedTuple):
    """A symmetric, positive semi-definite matrix of b x b blocks, one row of blocks a node."""

    graph: Neighbors
    couplings: np.ndarray  # (n_entries, b, b), beside `graph.indices`
    diagonal: np.ndarray  # (n_nodes, b, b)
    positions: np.ndarray  # (n_nodes, 3); they guide the ordering and change no result


class _Step(NamedTuple):
    """One front's elimination. With A = L L' its pivot block and B the coupling to the boundary:"""

    rows: np.ndarray
    boundary_rows: np.ndarray
    inverse_factor: np.ndarray  # inv(L)
    transfer: np.ndarray  # B inv(A)
    children: list[tuple[_Step, np.ndarray]]  # and where each one's boundary is in this front

    def subtree(self) -> list[_Step]:
        """List the steps in their order of elimination."""
        return [*(step for child, _ in self.children for step in child.subtree()), self]


class PseudoInverse:
    """Factor a stiffness matrix K.

    A zero pivot is a motion that costs nothing: a free part or a mechanism. Pinning that row gives
    a generalised inverse G, and with P the projector away from those motions, pinv(K) = P G P.
    For a matrix known to be `definite`, no pivot is taken for zero, however small.
    """

    def __init__(self, matrix: Stiffness, *, definite: bool = False) -> None:
        self._matrix, self._definite = matrix, definite
        self.n_nodes, self.block_size = matrix.diagonal.shape[:2]
        self._pin = float(matrix.diagonal.max()) or 1.0
        self._pinned: list[int] = []
        tree = dissect(matrix.graph, matrix.positions, _LEAF_ROWS // self.block_size)
        self._steps = self._eliminate(tree)[0].subtree()
        self._pinned.sort()  # threads add to it in any order
        if self.n_nodes * self.block_size * len(self._pinned) > limits.DENSE_SIDE**2:
            raise InputError(
                f"its network falls apart, with {len(self._pinned):,} free motions; "
                "raise the cutoff"
            )
        self.null_space = np.zeros((self.n_nodes * self.block_size, len(self._pinned)), order="F")
        if self._pinned:
            self.null_space[self._pinned, range(len(self._pinned))] = 1
            reflectors, scales, *_ = lapack.dgeqrf(self._solve(self.null_space))
            self.null_space = lapack.dorgqr(reflectors, scales)[0]

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply the columns of `vectors` by the pseudo-inverse."""
        free = self.null_space
        solved = self._solve(vectors - free @ (free.T @ vectors))
        return solved - free @ (free.T @ solved)

    def diagonal_blocks(self) -> np.ndarray:
        """Give the pseudo-inverse's diagonal blocks, of shape (n_nodes, b, b)."""
        blocks = np.empty((self.n_nodes, self.block_size, self.block_size))
        self._invert(self._steps[-1], np.empty((0, 0)), blocks)
        if self._pinned:
            cross = self._block_products(self._projection_shift(), self.null_space)
            blocks -= cross + cross.swapaxes(1, 2)
        return blocks

    def dense(self) -> np.ndarray:
        """Give the whole pseudo-inverse, in much less time than `apply` takes on an identity."""
        place = np.concatenate([step.rows for step in self._steps]).argsort()
        limits.check_limit(len(place), limits.DENSE_SIDE, "rows in a dense matrix")
        inverse, stop = np.empty((len(place), len(place))), len(place)
        for step in reversed(self._steps):
            own, boundary = slice(stop - len(step.rows), stop), place[step.boundary_rows]
            cross = -step.transfer.T @ inverse[boundary, stop:]
            inverse[own, stop:], inverse[stop:, own] = cross, cross.T
            inverse[own, own] = inverse_from(step.inverse_factor)
            if len(boundary):
                inverse[own, own] -= cross[:, boundary - stop] @ step.transfer
            stop = own.start
        if len(self._steps) > 1:
            inverse = inverse.take(place, axis=0).take(place, axis=1)
        if self._pinned:
            free, shift = self.null_space, self._projection_shift()
            inverse -= np.hstack([shift, free]) @ np.hstack([free, shift]).T
        return inverse

    def _projection_shift(self) -> np.ndarray:
        """Give S such that P G P = G - S N' - N S', where N is the null space."""
        free = self.null_space
        solved = self._solve(free)
        return solved - free @ (free.T @ solved) / 2

    def _block_products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Give the diagonal blocks of left @ right.T."""
        shape = len(left) // self.block_size, self.block_size, left.shape[1]
        return left.reshape(shape) @ right.reshape(shape).swapaxes(1, 2)

    def _rows(self, nodes: np.ndarray) -> np.ndarray:
        return (nodes[:, None] * self.block_size + np.arange(self.block_size)).ravel()

    def _eliminate(self, front: Front) -> tuple[_Step, np.ndarray]:
        """Factor a subtree, and return the update that it leaves on its boundary.

        Only the upper triangle of a front or an update is kept.
        """
        size = len(front.pivots) + len(front.boundary)
        jobs = [partial(self._eliminate, child) for child in front.children]
        results = run_concurrently(jobs, _worth(size * self.block_size))
        nodes = np.concatenate([front.pivots, front.boundary])
        rows, split = self._rows(nodes), len(front.pivots) * self.block_size
        place = np.full(self.n_nodes, -1, np.int32)
        place[nodes] = np.arange(len(nodes))
        dense = np.zeros((len(rows), len(rows)))
        _scatter(front.pivots, place, *self._matrix.graph, *self._matrix[1:3], dense)
        children = []
        for child in front.children:
            step, update = results.pop(0)
            children.append((step, self._rows(place[child.boundary])))
            _add_triangle(dense, children[-1][1], update)

        tolerance = 0.0 if self._definite else _ZERO_PIVOT * self._pin
        inverse_factor, pinned = invert_factor(dense[:split, :split], tolerance, self._pin)
        self._pinned += rows[pinned].tolist()
        half = transfer = dense[:split, split:].T
        if half.size:
            half = blas.dtrmm(1.0, inverse_factor, half, side=1, lower=1, trans_a=1)
            transfer = blas.dtrmm(1.0, inverse_factor, half, side=1, lower=1)
        update = np.ascontiguousarray(dense[split:, split:])
        if half.size:
            # BLAS reads a C array as its transpose, so this updates the upper triangle.
            blas.dsyrk(-1.0, half, 1.0, update.T, lower=1, overwrite_c=1)
        return _Step(rows[:split], rows[split:], inverse_factor, transfer, children), update

    def _solve(self, vectors: np.ndarray) -> np.ndarray:
        solution = np.array(vectors, np.float64)
        for step in self._steps[:-1]:
            solution[step.boundary_rows] -= step.transfer @ solution[step.rows]
        for step in reversed(self._steps):
            own = times_inverse(step.inverse_factor, solution.take(step.rows, axis=0))
            if len(step.boundary_rows):
                own -= step.transfer.T @ solution[step.boundary_rows]
            solution[step.rows] = own
        return solution

    def _invert(self, step: _Step, outer: np.ndarray, blocks: np.ndarray) -> None:
        """Fill in a subtree's blocks, given the inverse on its boundary."""
        columns, split = step.inverse_factor.T, len(step.rows)
        cross = step.transfer.T @ outer
        own = self._block_products(columns, columns)
        if len(outer):
            own += self._block_products(cross, step.transfer.T)
        blocks[step.rows[:: self.block_size] // self.block_size] = own
        if not step.children:
            return
        dense = np.empty((split + len(outer),) * 2)
        np.matmul(cross, step.transfer, out=dense[:split, :split])
        dense[:split, :split] += inverse_from(step.inverse_factor)
        np.negative(cross, out=dense[:split, split:])
        np.negative(cross.T, out=dense[split:, :split])
        dense[split:, split:] = outer
        parts = [np.empty((len(places), len(places))) for _, places in step.children]
        for part, (_, places) in zip(parts, step.children, strict=True):
            _copy_block(dense, places, part)
        size, waiting = len(dense), dict(enumerate(parts))
        del dense, cross, outer, part, parts

        def invert_child(number: int) -> None:
            self._invert(step.children[number][0], waiting.pop(number), blocks)

        run_concurrently([partial(invert_child, number) for number in waiting], _worth(size))


def _worth(front_rows: int) -> int:
    """Give the work below a front as rows of a kernel; threads pay from a front of about 450."""
    return front_rows**2 // 100


@kernel
def _scatter(
    pivots: np.ndarray,
    place: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    couplings: np.ndarray,
    diagonal: np.ndarray,
    dense: np.ndarray,
) -> None:
    """Copy the pivots' rows of the matrix into a front's upper triangle."""
    size = diagonal.shape[1]
    for node in pivots:
        row = place[node] * size
        for a in range(size):
            for b in range(size):
                dense[row + a, row + b] = diagonal[node, a, b]
        for entry in range(starts[node], starts[node + 1]):
            column = place[indices[entry]] * size
            for a in range(size if column >= row else 0):
                for b in range(size):
                    dense[row + a, np.uint64(column + b)] += couplings[entry, a, b]


@kernel
def _add_triangle(dense: np.ndarray, places: np.ndarray, part: np.ndarray) -> None:
    """Add `part` to the rows and columns `places` of a front; both hold their upper triangle."""
    for i in range(len(places)):
        row = np.uint64(places[i])
        for j in range(np.uint64(i), np.uint64(len(places))):
            column = np.uint64(places[j])
            dense[min(row, column), max(row, column)] += part[i, j]


@kernel
def _copy_block(dense: np.ndarray, places: np.ndarray, part: np.ndarray) -> None:
    """Copy the rows and columns `places` of a front into `part`."""
    for i in range(len(places)):
        row = dense[places[i]]
        for j in range(len(places)):
            part[i, j] = row[np.uint64(places[j])]
