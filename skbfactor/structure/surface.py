"""Secondary structure and solvent-accessible area, through MDTraj."""

from typing import Any

import numpy as np

from skbfactor.kernels.neighbors import has_neighbor, neighbors_within, spatial_order
from skbfactor.structure import residues
from skbfactor.structure.structure import Structure
from skbfactor.structure.surroundings import with_mates

SECONDARY_STRUCTURES = {
    "H": "alpha_helix",
    "G": "three_ten_helix",
    "I": "pi_helix",
    "E": "strand",
    "B": "bridge",
    "T": "turn",
    "C": "coil",
}
_SHADOW = 7.0  # angstrom: two atomic radii and the probe's diameter
_ATOMS_AT_ONCE = 1500  # MDTraj compares all pairs, so a large structure goes in pieces


def _trajectory(topology: Any, points: np.ndarray) -> Any:
    import mdtraj

    return mdtraj.Trajectory(points[None] / 10, topology)


def secondary_structure(structure: Structure) -> np.ndarray:
    """Give each residue's DSSP class, a key of `SECONDARY_STRUCTURES`; "" without a backbone."""
    import mdtraj

    if structure.coordinates is None or structure.n_atoms < 3 * structure.n_residues:
        return np.full(structure.n_residues, "")
    backbone = structure.slot_table()[: structure.n_residues, :4]
    names = [*residues.STANDARD_NAMES, "UNK"]
    topology, segment = mdtraj.Topology(), -1
    for number, atoms in enumerate(backbone.tolist()):
        if structure.residue_segment[number] != segment:
            chain, segment = topology.add_chain(), structure.residue_segment[number]
        residue = topology.add_residue(names[structure.residue_type[number]], chain)
        for name, atom in zip(("N", "CA", "C", "O"), atoms, strict=True):
            if atom >= 0:
                topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    points = structure.positions[backbone[backbone >= 0]]
    codes = mdtraj.compute_dssp(
        _trajectory(topology, points - points.mean(axis=0)), simplified=False
    )[0]
    return np.where(codes == "NA", "", np.where(np.isin(codes, (" ", "S")), "C", codes))


def accessible_area(structure: Structure, environment: str) -> np.ndarray:
    """Give each residue's solvent-accessible area in square angstrom, ligands aside."""
    import mdtraj

    points, source = with_mates(structure, structure.site_atoms("heavy"), _SHADOW, environment)
    points = _in_own_frame(points, structure.n_atoms)
    # MDTraj ends the process on coincident atoms, so only the first of them is kept.
    close = neighbors_within(points, 0.2)
    is_kept = np.ones(len(points), bool)
    is_kept[close.rows[close.indices < close.rows]] = False
    elements = [mdtraj.element.get_by_symbol(symbol) for symbol in "CNOS"]
    kinds = np.searchsorted(
        [residues.CARBON, residues.NITROGEN, residues.OXYGEN], structure.atom_element[source]
    )

    order = spatial_order(points[: structure.n_atoms])
    order = order[is_kept[order]]
    area = np.zeros(structure.n_atoms)
    for piece in np.array_split(order, len(order) // _ATOMS_AT_ONCE + 1):
        around = has_neighbor(points, points[piece], _SHADOW) & is_kept
        around[piece] = False
        atoms = np.concatenate([piece, np.flatnonzero(around)])
        topology = mdtraj.Topology()
        residue = topology.add_residue("UNK", topology.add_chain())
        for kind in kinds[atoms].tolist():
            topology.add_atom("X", elements[kind], residue)
        found = mdtraj.shrake_rupley(
            _trajectory(topology, points[atoms]),
            n_sphere_points=100,
            atom_indices=range(len(piece)),
        )
        area[piece] = 100 * found[0, : len(piece)]
    return np.bincount(structure.atom_residue[: structure.n_atoms], area)


def _in_own_frame(points: np.ndarray, n_own: int) -> np.ndarray:
    """Turn to axes fixed in the molecule, so that the probe points turn with it."""
    centred = points - points[:n_own].mean(axis=0)
    along_chain = np.cos(np.outer([1, 2, 3], np.linspace(0, np.pi, n_own))) @ centred[:n_own]
    axes, triangle = np.linalg.qr(along_chain.T)
    return centred @ (axes * np.where(triangle.diagonal() < 0, -1, 1))
