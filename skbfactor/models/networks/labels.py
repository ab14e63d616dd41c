"""What a network is asked to learn from each protein, and how much each site counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skbfactor.features.packing.perturbations import Copy
from skbfactor.kernels.scaling import z_scores
from skbfactor.networks.layers import Graph
from skbfactor.structure.residues import SLOT_CA
from skbfactor.structure.selections import ligand_atoms, polymer_atoms
from skbfactor.structure.sites import check_target, structure_groups
from skbfactor.structure.structure import Structure

_TYPICAL_SIZE, _SMALLEST_SIZE = 300, 50  # residues
_ATOM_WEIGHT = 1 / 7  # so that C-alphas count as much as all other atoms
_LIGAND_ATOM_WEIGHT = 1 / 3  # ligands are rare


class Labelled(NamedTuple):
    """One structure's labelled atoms."""

    structure: Structure
    atoms: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    visits: float  # how often an epoch draws it
    shifts: np.ndarray | None = None  # from each value to its soft target

    def on_copy(self, copy: Copy) -> Labelled:
        """Move the labels to a perturbed copy.

        A cut chain's labels are given the mean and spread of the whole, as z-scoring it would.
        """
        place = np.full(len(self.structure.atom_residue) + 1, -1)
        place[copy.source] = np.arange(len(copy.source))
        atoms = place[self.atoms]
        kept = atoms >= 0
        values, is_polymer = self.values[kept], polymer_atoms(self.structure)[self.atoms]
        if (is_polymer & ~kept).any() and (is_polymer & kept).any():
            whole = self.values[is_polymer]
            values = whole.mean() + whole.std() * z_scores(values, reference=is_polymer[kept])
        shifts = None if self.shifts is None else self.shifts[kept]
        return Labelled(
            copy.structure, atoms[kept], values, self.weights[kept], self.visits, shifts
        )

    def as_arrays(self, axis: str, rows: np.ndarray, n_rows: int) -> Graph:
        """Give the target and its importance for each output row of a graph."""
        totals = np.bincount(rows, self.weights, n_rows)

        def means(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(rows, self.weights * values, n_rows)
            return (sums / np.maximum(totals, 1e-12)).astype(np.float32)

        arrays = {
            f"{axis}_target": means(self.values),
            f"{axis}_importance": totals.astype(np.float32),
        }
        if self.shifts is not None:
            arrays[f"{axis}_shift"] = means(self.shifts)
        return arrays


def labelled_structures(
    X: pd.DataFrame, y: np.ndarray, sample_weight: object, soft_targets: np.ndarray | None
) -> list[Labelled]:
    """Split the labels by structure, and weigh them.

    Scores are means over proteins, so a protein counts as the square root of its size. A large
    one is drawn less often rather than weighed down, which saves time, and a heavily weighted one
    is drawn more often.
    """
    weights = np.ones(len(y))
    if sample_weight is not None:
        weights = check_target(X, sample_weight, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor zero for every site")
    groups = [group for group in structure_groups(X) if weights[group.rows].any()]
    sizes = np.array([max(len(group.structure.residue_type), _SMALLEST_SIZE) for group in groups])
    means = np.array([weights[group.rows].mean() for group in groups])
    importance = means / np.median(means) * np.sqrt(max(_TYPICAL_SIZE, sizes.min()) / sizes)
    visits = np.minimum(importance, means / np.median(means)).clip(0.1, 10)
    factors = importance / visits / means
    return [
        Labelled(
            structure,
            atoms,
            y[rows].astype(np.float32),
            (weights[rows] * factor * _atom_weights(structure)[atoms]).astype(np.float32),
            float(rate),
            None if soft_targets is None else _shifts(y[rows], soft_targets[rows]),
        )
        for (structure, rows, atoms), factor, rate in zip(groups, factors, visits, strict=True)
    ]


def _shifts(values: np.ndarray, soft_targets: np.ndarray) -> np.ndarray | None:
    shifts = np.nan_to_num(soft_targets - values)
    return shifts if shifts.any() else None


def _atom_weights(structure: Structure) -> np.ndarray:
    weights = np.where(ligand_atoms(structure), _LIGAND_ATOM_WEIGHT, _ATOM_WEIGHT)
    weights[structure.atom_slot == SLOT_CA] = 1
    return weights
