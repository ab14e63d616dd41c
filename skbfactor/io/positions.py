"""From atom records to positions: heavy atoms, one conformer each, grouped by residue."""

import numpy as np

from skbfactor.io.records import AtomRecords, factorize
from skbfactor.kernels.runs import run_starts
from skbfactor.structure.residues import UNKNOWN, WATERS, element_of, residue_type_of

_SAME_RESIDUE = 1.5  # angstrom between the first atoms of two copies of one residue


def heavy_atoms(records: AtomRecords) -> AtomRecords:
    """Drop waters, hydrogens and massless sites, and turn `element` into atomic numbers."""
    residue, residue_names = factorize(records.residue_name)
    name, names = factorize(records.name)
    stated, symbols = factorize(records.element)
    shape = len(residue_names), len(names), len(symbols)
    kinds, kind = np.unique(
        np.ravel_multi_index((residue, name, stated), shape), return_inverse=True
    )
    elements = [
        0 if residue_names[r] in WATERS else element_of(residue_names[r], names[n], symbols[s])
        for r, n, s in np.transpose(np.unravel_index(kinds, shape)).tolist()
    ]
    element = np.array(elements, np.uint8)[kind]
    kept = records[element > 1]
    kept.element = element[element > 1]
    return kept


def major_conformers(records: AtomRecords) -> tuple[AtomRecords, np.ndarray]:
    """Keep one conformer at each position. Return the atoms by position, and their positions.

    The conformer with the highest mean occupancy wins for the whole residue. An atom that it
    lacks comes from the next best conformer of the same compound.
    """
    position = _number_positions(records)
    compound, compounds = factorize(records.residue_name)
    altloc, altlocs = factorize(records.altloc)
    name, names = factorize(records.name)
    is_alternate = records.altloc != b""

    conformer_key = (position * len(altlocs) + altloc) * len(compounds) + compound
    _, first_row, conformer = np.unique(conformer_key, return_index=True, return_inverse=True)
    occupancy = np.bincount(conformer, np.nan_to_num(records.occupancy)) / np.bincount(conformer)
    preference = -occupancy.round(4)[conformer], first_row[conformer]
    ranked = np.lexsort((preference[1], preference[0], ~is_alternate, position))
    winner = ranked[run_starts(position[ranked])][position]
    ranked = ranked[((compound == compound[winner]) | ~is_alternate)[ranked]]

    # Ligands are often written with one name for all their carbons.
    is_amino_acid = np.array([residue_type_of(text) <= UNKNOWN for text in compounds])[compound]
    atom_key = np.where(
        is_amino_acid | is_alternate, position * len(names) + name, -1 - np.arange(len(records))
    )
    rows = np.sort(ranked[np.unique(atom_key[ranked], return_index=True)[1]])
    rows = rows[position[rows].argsort(kind="stable")]
    kept = records[rows]
    kept.residue_name = records.residue_name[winner[rows]]
    return kept, position[rows]


def _number_positions(records: AtomRecords) -> np.ndarray:
    """Number the positions in order of appearance; one may be written in several runs."""
    columns = records.part, records.number, records.insertion
    is_start = run_starts(*columns, records.residue_name)
    bounds = np.append(np.flatnonzero(is_start), len(records)).tolist()
    labels = zip(*(column[is_start].tolist() for column in columns), strict=True)
    seen: dict[tuple[object, ...], tuple[int, slice]] = {}
    positions = []
    n_positions = 0
    for label, run in zip(labels, map(slice, bounds[:-1], bounds[1:]), strict=True):
        if label not in seen or not _continues(records, seen[label][1], run):
            seen[label] = n_positions, run
            n_positions += 1
        positions.append(seen[label][0])
    return np.array(positions)[is_start.cumsum() - 1]


def _continues(records: AtomRecords, earlier: slice, later: slice) -> bool:
    """Tell more of one residue from another residue that has the same number."""
    offsets = records.coordinates[later.start] - records.coordinates[earlier]
    distance = np.linalg.norm(offsets, axis=1).min()
    if distance < _SAME_RESIDUE or records.altloc[later.start] not in records.altloc[earlier]:
        return bool(distance < 15)
    same_compound = records.residue_name[earlier.start] == records.residue_name[later.start]
    return bool(same_compound and not set(records.name[earlier]) & set(records.name[later]))
