"""Counts of walks along the contacts between atoms.

They hold most of what graphlet counts tell about flexibility, at a small part of the cost.
"""

import numpy as np

from skbfactor.kernels.compilation import kernel
from skbfactor.kernels.contacts import REACH, offset_to, smooth_step
from skbfactor.kernels.neighbors import Neighbors
from skbfactor.kernels.runs import run_bounds
from skbfactor.kernels.threads import in_threads


def count_walks(
    points: np.ndarray, contacts: Neighbors, chain: np.ndarray, length: int
) -> np.ndarray:
    """Count the walks of 0 to `length` steps from each atom that stay in its chain, a row a length.

    `chain` covers the first points. A step stays in place, or follows a contact
    with a weight that fades to zero at `REACH`.
    """
    n_atoms = len(chain)
    firsts, sizes = run_bounds(chain)
    spans = np.column_stack([firsts, firsts + sizes]).repeat(sizes, axis=0)
    weights = np.empty(len(contacts.indices), np.float32)
    in_threads(lambda *share: _weigh(*share, points, spans, *contacts, weights), n_atoms)
    counts = np.ones((length + 1, len(points)))
    for step in range(length):
        arrays = (*contacts, weights, counts[step], counts[step + 1])
        in_threads(lambda *share, arrays=arrays: _extend(*share, *arrays), n_atoms)
    return counts[:, :n_atoms]


@kernel
def _weigh(
    start: int,
    stop: int,
    points: np.ndarray,
    spans: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
) -> None:
    for atom in range(start, stop):
        first, last = spans[atom, 0], spans[atom, 1]
        for contact in range(np.uint64(starts[atom]), np.uint64(starts[atom + 1])):
            other = indices[contact]
            weight = smooth_step(offset_to(points, atom, other)[3], 5.5, REACH)
            weights[contact] = weight * ((first <= other) & (other < last))


@kernel
def _extend(
    start: int,
    stop: int,
    starts: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    shorter: np.ndarray,
    longer: np.ndarray,
) -> None:
    for atom in range(start, stop):
        total = shorter[atom]
        for contact in range(np.uint64(starts[atom]), np.uint64(starts[atom + 1])):
            total += weights[contact] * shorter[np.uint32(indices[contact])]
        longer[atom] = total
