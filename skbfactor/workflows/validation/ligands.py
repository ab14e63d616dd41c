"""What B a ligand should have, given its pocket."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from skbfactor.structure.selections import ligand_atoms
from skbfactor.structure.structure import Structure
from skbfactor.structure.surroundings import with_mates
from skbfactor.workflows.validation.polymers import AtomValues

CONTACT = 4.5  # angstrom
_MOST_CONTACTS, _FEWEST_CONTACTS = 24, 3  # of one atom; an exposed atom takes its nearest
_MATE_REACH = 8.0
_TYPICAL_B = 30.0
DESCRIPTORS = ("constant", "predicted_ratio", "pocket_b", "burial", "size", "is_ion")


def describe_ligands(structure: Structure, atoms: AtomValues, slope: float) -> pd.DataFrame:
    """Describe each ligand that has a usable B, in a row indexed by its residue.

    `observed` is its log B, and `pocket` that of the atoms of proteins and nucleic acids that it
    touches, symmetry mates included. The `DESCRIPTORS` predict the difference, and none depends on
    any ligand's B. `slope` is the log B for each unit of flexibility.
    """
    own = np.flatnonzero(ligand_atoms(structure) & np.isfinite(atoms.observed))
    polymer = np.flatnonzero(~ligand_atoms(structure) & atoms.is_known)
    if not (len(own) and len(polymer)):
        return pd.DataFrame(columns=["observed", "pocket", *DESCRIPTORS], dtype=float)
    around, source = with_mates(structure, np.r_[polymer, own], _MATE_REACH, "auto")
    is_polymer = np.isin(source, polymer)
    ranks = np.arange(min(_MOST_CONTACTS, int(is_polymer.sum())))
    distances, nearest = cKDTree(around[is_polymer]).query(structure.positions[own], ranks + 1)
    nearest, is_contact = source[is_polymer][nearest], distances < CONTACT
    in_pocket = is_contact | (ranks < _FEWEST_CONTACTS)
    sums = pd.DataFrame(
        {
            "atoms": 1,
            "observed": atoms.observed[own],
            "predicted": atoms.predicted[own],
            "contacts": is_contact.sum(axis=1),
            "in_pocket": in_pocket.sum(axis=1),
            "pocket": (in_pocket * atoms.observed[nearest]).sum(axis=1),
            "pocket_predicted": (in_pocket * atoms.predicted[nearest]).sum(axis=1),
        }
    )
    sums = sums.groupby(structure.atom_residue[own]).sum()
    pocket = sums["pocket"] / sums["in_pocket"]
    rise = sums["predicted"] / sums["atoms"] - sums["pocket_predicted"] / sums["in_pocket"]
    return pd.DataFrame(
        {
            "observed": sums["observed"] / sums["atoms"],
            "pocket": pocket,
            "constant": 1.0,
            "predicted_ratio": slope * rise,
            "pocket_b": pocket - np.log(_TYPICAL_B),
            "burial": np.log1p(sums["contacts"] / sums["atoms"]),
            "size": np.log(sums["atoms"]),
            "is_ion": (sums["atoms"] == 1).astype(float),
        }
    )
