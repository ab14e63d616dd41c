"""A linear model on a graph's descriptors, to blend with the networks.

A network learns to read crystal packing and refinement from the fine detail of deposited
coordinates. That helps with B, but not with motion in solution or with predicted structures. A
linear model can only follow packing density and elastic fluctuations.
"""

from collections.abc import Iterable

import numpy as np

from skbfactor.models.networks.layers import Graph, Layers
from skbfactor.structure.residues import N_SLOTS

_PENALTY = 1e-3  # relative to the total weight of the sites


def _design(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Give the columns of atoms and of residues, centred on the protein's C-alphas."""
    net, n_protein = Layers({}), int(graph["protein_size"][0])
    atoms, gates = graph["atom_features"], graph["residue_gates"].astype(np.float32)
    pooled = net.sums(atoms, graph["atom_residue"], len(gates)) / graph["residue_size"][:, None]
    own = np.hstack([pooled, graph["residue_features"]])
    shares = gates / (gates.sum(axis=1, keepdims=True) + 1)
    around = net.weighted_sums(shares[:, None], net.take(own, graph["residue_neighbors"]))
    residues = np.hstack([own, around])
    atoms = np.hstack([atoms, graph["atom_type"][:, None] % N_SLOTS == np.arange(N_SLOTS)])
    alphas = atoms[graph["residue_anchor"][:n_protein]]
    return atoms - alphas.mean(axis=0), residues - residues[:n_protein].mean(axis=0)


def fit_linear(graphs: Iterable[Graph]) -> np.ndarray:
    """Fit ridge regression to labelled graphs; the last weight is the intercept."""
    gram = np.zeros(1)
    for graph in graphs:
        atoms, residues = _design(graph)
        ones = np.ones(len(atoms), np.float32)
        rows = np.column_stack([atoms, residues[graph["atom_residue"]], ones, graph["atom_target"]])
        rows *= np.sqrt(graph["atom_importance"])[:, None]
        gram = gram + rows.T @ rows
    penalty = _PENALTY * gram[-2, -2] * np.eye(len(gram) - 1)
    return np.linalg.solve(gram[:-1, :-1] + penalty, gram[:-1, -1])


def predict_linear(weights: np.ndarray, graph: Graph) -> np.ndarray:
    atoms, residues = _design(graph)
    of_atoms, of_residues = np.split(weights[:-1].astype(np.float32), [atoms.shape[1]])
    return atoms @ of_atoms + (residues @ of_residues)[graph["atom_residue"]] + weights[-1]
