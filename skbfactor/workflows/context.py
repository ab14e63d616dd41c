"""Per-residue views of a structure, which several jobs share."""

from typing import Any

import numpy as np
import pandas as pd

from skbfactor.io import files
from skbfactor.io.entries import Entry, read_entry
from skbfactor.kernels.neighbors import has_neighbor
from skbfactor.kernels.runs import steps_from_ends
from skbfactor.structure.sites import SITE_COLUMNS, site_table
from skbfactor.structure.structure import Structure
from skbfactor.workflows.model_choice import ChosenModel, model_for
from skbfactor.workflows.prediction import predict_entry

RESIDUE_COLUMNS = SITE_COLUMNS[:-1]
type Source = files.Source | Entry


def as_entry(source: Source, **reading: Any) -> Entry:
    """Read a source with the options of `read_entry`. Of those, an `Entry` takes only `chains`."""
    if isinstance(source, Entry):
        return source.with_chains(reading.get("chains"))
    return read_entry(source, **reading)


def residue_table(entry: Entry) -> pd.DataFrame:
    """Label each protein residue."""
    first_atoms = entry.structure.residue_atoms()[entry.structure.is_amino_acid]
    return site_table([entry.sites("ca")._replace(atoms=first_atoms)])[RESIDUE_COLUMNS]


def residue_means(
    structure: Structure, values: Any, chosen: np.ndarray | None = None
) -> np.ndarray:
    """Average a value for each protein atom over each residue's `chosen` atoms, skipping NaN."""
    values, residues = np.asarray(values, np.float64), structure.atom_residue[structure.is_protein]
    counted = ~np.isnan(values) if chosen is None else ~np.isnan(values) & chosen
    counts = np.bincount(residues, counted)
    return np.bincount(residues, np.where(counted, values, 0)) / np.where(counts, counts, np.nan)


def predict_atoms(
    entry: Entry, model: Any, *, use_lattice: bool, min_plddt: float | None = None
) -> tuple[ChosenModel, pd.DataFrame]:
    """Choose a model, and give its table for the protein's heavy atoms."""
    chosen = model_for(entry.structure, model, use_lattice=use_lattice)
    return chosen, predict_entry(entry, chosen, "heavy", min_plddt=min_plddt)


def residues_near(structure: Structure, points: np.ndarray, distance: float) -> np.ndarray:
    """Tell which protein residues have an atom within `distance` of any of `points`."""
    is_near = has_neighbor(structure.positions[structure.is_protein], points, distance)
    return residue_means(structure, is_near) > 0


def near_ligand(structure: Structure, distance: float) -> np.ndarray:
    """Tell which protein residues are within `distance` of a ligand or a nucleic acid."""
    return residues_near(structure, structure.positions[~structure.is_protein], distance)


def is_terminal(structure: Structure, length: int, present: np.ndarray | None = None) -> np.ndarray:
    """Tell which protein residues are among the first or last `length` `present` in their chain."""
    chains = structure.residue_chain[structure.is_amino_acid]
    present = np.ones(len(chains), bool) if present is None else present
    terminal = np.zeros(len(chains), bool)
    if present.any():
        terminal[present] = np.minimum(*steps_from_ends(chains[present])) < length
    return terminal
