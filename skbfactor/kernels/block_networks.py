"""The fluctuations of a tethered network, once each of its bodies is superposed on itself."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from skbfactor._base.threads import run_concurrently
from skbfactor.kernels.block_stiffness import Units, levers
from skbfactor.kernels.cholesky import PseudoInverse, Stiffness
from skbfactor.kernels.neighbors import Neighbors

LARGEST_SOLVE = 2500  # nodes; a larger network is solved in overlapping parts

# Weight on rotations stands for a unit's own extent, and keeps the fit of a tiny piece determined.
FIT_WEIGHTS = {1: np.array([1.0]), 6: np.array([1, 1, 1, 3, 3, 3])}
_MOST_BODIES = 24  # in one part, since each costs six more solves


class Bodies(NamedTuple):
    """The parts of a structure that are each superposed on themselves."""

    body: np.ndarray  # (n_nodes,), numbered from 0
    weight: np.ndarray  # (n_nodes,) in the fit; a node without any is carried along

    def of_units(self, units: Units) -> Bodies:
        return Bodies(self.body[units.starts], np.add.reduceat(self.weight, units.starts))


def superposition(
    positions: np.ndarray, bodies: Bodies, coordinate_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give R and F, each (n_nodes * size, n_bodies * size): superposing turns q into q - R F'q."""
    (body, weight), size = bodies, len(coordinate_weights)
    rigid = levers(positions - positions.mean(axis=0), size)
    weighted = rigid * (weight[:, None] * coordinate_weights)[:, :, None]
    is_member = body[:, None] == np.arange(body.max() + 1)
    motions, fits = (
        (matrix[:, :, None] * is_member[:, None, :, None]).reshape(len(body) * size, -1)
        for matrix in (rigid, weighted)
    )
    return motions, fits @ np.linalg.inv(motions.T @ fits)


def superposed_covariances(matrix: Stiffness, bodies: Bodies) -> np.ndarray:
    """Give each block's (size, size) covariance, once its body is superposed on itself."""
    if len(bodies.body) <= LARGEST_SOLVE and bodies.body.max() < _MOST_BODIES:
        return _solve(matrix, bodies)
    parts = list(_parts(matrix.positions, bodies.body))
    jobs = [partial(_solve_part, matrix, bodies, part) for part in parts]
    covariances = np.empty_like(matrix.diagonal)
    for part, values in zip(parts, run_concurrently(jobs, len(covariances)), strict=True):
        covariances[part] = values
    return covariances


def _solve(matrix: Stiffness, bodies: Bodies) -> np.ndarray:
    n_nodes, size = matrix.diagonal.shape[:2]
    inverse = PseudoInverse(matrix, definite=True)
    motions, fits = superposition(matrix.positions, bodies, FIT_WEIGHTS[size])
    solved = inverse.apply(fits)
    solved -= motions @ (fits.T @ solved) / 2
    shape = n_nodes, size, -1
    cross = solved.reshape(shape) @ motions.reshape(shape).swapaxes(1, 2)
    return inverse.diagonal_blocks() - cross - cross.swapaxes(1, 2)


def _parts(anchors: np.ndarray, body: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the blocks along their longest axis until they are few, keeping bodies whole."""
    sizes = np.bincount(body)
    centres = np.column_stack([np.bincount(body, axis) for axis in anchors.T]) / sizes[:, None]
    places = np.where(sizes[body, None] > LARGEST_SOLVE, anchors, centres[body])
    waiting = [np.arange(len(body))]
    while waiting:
        part = waiting.pop()
        offsets = places[part] - places[part].mean(axis=0)
        is_above = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1] > 0
        is_small = len(part) <= LARGEST_SOLVE // 2 and len(set(body[part])) <= _MOST_BODIES
        if is_small or is_above.all() or not is_above.any():
            yield part
        else:
            waiting += part[is_above], part[~is_above]


def _solve_part(matrix: Stiffness, bodies: Bodies, part: np.ndarray) -> np.ndarray:
    """Solve some blocks with the layer that touches them, which the blocks beyond hold in place."""
    graph, is_kept = matrix.graph, np.zeros(len(bodies.body), bool)
    is_kept[part] = True
    is_kept[graph.indices[is_kept.repeat(graph.counts)]] = True
    kept, number = np.flatnonzero(is_kept), is_kept.cumsum() - 1
    entries = np.flatnonzero(is_kept.repeat(graph.counts) & is_kept[graph.indices])
    starts = np.append(entries.searchsorted(graph.starts[kept]), len(entries))
    inner = Neighbors(starts, number[graph.indices[entries]].astype(np.int32))
    body, weight = np.zeros(len(kept), int), np.zeros(len(kept))
    own = np.unique(bodies.body[part], return_inverse=True)[1]
    has_fitted = np.bincount(own, bodies.weight[part]) > 0
    body[number[part]], weight[number[part]] = own, bodies.weight[part] + ~has_fitted[own]
    piece = Stiffness(
        inner, matrix.couplings[entries], matrix.diagonal[kept], matrix.positions[kept]
    )
    return _solve(piece, Bodies(body, weight))[number[part]]


def block_covariances(units: Units, covariances: np.ndarray) -> np.ndarray:
    """Carry the (n_units, 6, 6) covariances to the anchor of each moving block."""
    carried = units.levers
    return carried @ covariances[units.unit[: len(carried)]] @ carried.swapaxes(1, 2)


def mean_squares(covariances: np.ndarray, gaussian: np.ndarray) -> np.ndarray:
    """Give each block's mean square translation and rotation, and its Gaussian fluctuation."""
    directed = np.einsum("nii->ni", covariances).reshape(-1, 2, 3).sum(axis=2)
    return np.concatenate([directed, gaussian[:, 0]], axis=1, dtype=np.float32)
