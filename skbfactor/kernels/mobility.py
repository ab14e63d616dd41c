"""Fluctuations of tethered networks, as features for the learned models.

A weak tether to the ground keeps free and floppy parts finite. Partners numbered past the moving
groups are symmetry mates, and act as springs to the ground too. So do partners in another
`district`, which lets a huge assembly be solved in parts, in linear time.
"""

import numpy as np

from skbfactor.kernels.cholesky import PseudoInverse, Stiffness
from skbfactor.kernels.contacts import rigid_block_springs, touching_groups
from skbfactor.kernels.neighbors import Neighbors

_WEAKEST_SPRING = 1e-6


def _covariances(
    graph: Neighbors,
    springs: np.ndarray,
    tethers: np.ndarray,
    positions: np.ndarray,
    district: np.ndarray,
) -> np.ndarray:
    """Solve a network whose rows each start with an empty entry for the group itself."""
    diagonal = np.add.reduceat(springs, graph.starts[:-1]) + tethers
    moving = (graph.indices < len(tethers)) & (np.einsum("nii->n", springs) > _WEAKEST_SPRING)
    if district.any():
        moving &= district[graph.rows] == district.take(graph.indices, mode="clip")
        positions = positions + 2 * np.ptp(positions) * district[:, None]  # part them for ordering
    starts = np.append(0, moving.cumsum())[graph.starts]
    inner = Neighbors(starts, graph.indices[moving])
    return PseudoInverse(
        Stiffness(inner, -springs[moving], diagonal, positions), definite=True
    ).diagonal_blocks()


def residue_mobility(
    graph: Neighbors, strength: np.ndarray, positions: np.ndarray, district: np.ndarray
) -> np.ndarray:
    """Give the fluctuations of a Gaussian network with a spring of `strength` for each entry."""
    tethers = np.full((len(positions), 1, 1), 0.1)
    springs = strength.astype(np.float64).reshape(-1, 1, 1)
    return _covariances(graph, springs, tethers, positions, district)[:, 0, 0]


def block_mobility(
    points: np.ndarray, contacts: Neighbors, block: np.ndarray, district: np.ndarray
) -> np.ndarray:
    """Give each atom's fluctuation when blocks of atoms move as rigid bodies.

    This sees the hinges and levers that a Gaussian network cannot, at a fraction of ANM's cost.
    """
    n_atoms = len(contacts.starts) - 1
    points = points - points[:n_atoms].mean(axis=0)
    partners = touching_groups(contacts, block)
    own, own_block = points[:n_atoms], block[:n_atoms]
    starts = own_block.searchsorted(np.arange(own_block[-1] + 1))
    sizes = np.diff(starts, append=n_atoms)[:, None]
    centres = np.add.reduceat(own, starts) / sizes
    # Row k of a lever turns a block's six coordinates into a displacement along axis k.
    levers = _levers(centres)
    tethers = levers.swapaxes(1, 2) @ levers + np.diag([0, 0, 0, 10.0, 10.0, 10.0])
    springs = rigid_block_springs(points, contacts, partners, own_block)
    covariance = _covariances(
        partners.graph, springs, 0.01 * sizes[:, :, None] * tethers, centres, district[starts]
    )
    # The mean square displacement is quadratic in position: T + 2 s.x + x'(tr L - L) x.
    screw, libration = covariance[:, :3, 3:], covariance[:, 3:, 3:]
    slope = (screw - screw.swapaxes(1, 2))[:, [1, 2, 0], [2, 0, 1]]
    bend = np.einsum("nii->n", libration)[:, None, None] * np.eye(3) - libration
    varying = 2 * slope[own_block] + np.einsum("nij,nj->ni", bend[own_block], own)
    return np.einsum("nii->n", covariance[:, :3, :3])[own_block] + np.einsum(
        "ni,ni->n", varying, own
    )


def _levers(points: np.ndarray) -> np.ndarray:
    levers = np.zeros((len(points), 3, 6))
    levers[:, :, :3] = np.eye(3)
    levers[:, [1, 2, 0], [5, 3, 4]] = points
    levers[:, [2, 0, 1], [4, 5, 3]] = -points
    return levers
