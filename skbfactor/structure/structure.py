"""The immutable description of one protein."""

from dataclasses import dataclass, field, fields
from hashlib import sha256
from typing import Any

import numpy as np

from skbfactor.exceptions import InputError
from skbfactor.structure import residues

_LETTERS = np.frombuffer((residues.AMINO_ACIDS + "X").encode(), np.uint8)
_ATOMS_PAST_BETA = np.array([len(names[5:]) for names in residues.RESIDUE_ATOMS[:-1]] + [3])


@dataclass(frozen=True, eq=False, slots=True, repr=False, kw_only=True)
class Structure:
    """One protein, as parallel read-only arrays. Equality and hash are by content.

    It holds no B-factors, waters, hydrogens or minor conformers. Protein atoms come first, chain
    by chain and residue by residue; ligands and nucleic acids follow. Residues are in the same
    order. A sequence has no coordinates, and one C-alpha for each residue.

    Attributes
    ----------
    coordinates : ndarray of shape (n_atoms, 3) or None
        In angstrom.
    atom_names, residue_names, chain_names : tuple of str
        What the codes in `atom_name`, `residue_name` and `residue_chain` stand for.
    atom_slot : ndarray of shape (n_atoms,)
        The atom's place in its amino acid: N, CA, C, O, CB and so on.
    residue_type : ndarray of shape (n_residues,)
        The parent amino acid, or the kind of ligand.
    residue_segment : ndarray of shape (n_residues,)
        Numbers the stretches of unbroken chain.
    full_sequences : tuple of str
        For each protein chain, the sequence in the header, or "".
    operators : ndarray of shape (n_operators, 3, 4) or None
        The Cartesian symmetry operators that fill one unit cell, the identity first.
    basis : ndarray of shape (3, 3) or None
        The cell edges, as rows.
    lattice_note : str
        The space group or, without a usable lattice, the reason.
    unit_coordinates, unit_atoms : ndarray or None
        For an assembly: the asymmetric unit, and the atom here that stands for each of its atoms.
    """

    coordinates: np.ndarray | None
    atom_name: np.ndarray
    atom_names: tuple[str, ...]
    atom_slot: np.ndarray
    atom_element: np.ndarray
    atom_occupancy: np.ndarray
    atom_residue: np.ndarray
    residue_name: np.ndarray
    residue_names: tuple[str, ...]
    residue_type: np.ndarray
    residue_number: np.ndarray
    residue_insertion: np.ndarray
    residue_chain: np.ndarray
    residue_segment: np.ndarray
    chain_names: tuple[str, ...]
    full_sequences: tuple[str, ...] = ()
    resolution: float = float("nan")
    r_value: float = float("nan")
    operators: np.ndarray | None = None
    basis: np.ndarray | None = None
    lattice_note: str = "it has no unit cell"
    unit_coordinates: np.ndarray | None = None
    unit_atoms: np.ndarray | None = None

    n_residues: int = field(init=False)
    """The number of protein residues."""
    n_atoms: int = field(init=False)
    """The number of protein atoms."""
    alpha_carbons: np.ndarray = field(init=False)
    """The indices of the C-alpha atoms."""
    digest: bytes = field(init=False)
    """A hash of everything, for equality and for caches."""
    fingerprint: str = field(init=False)
    """A hash of the residues and coordinates alone, which is the same on every machine."""

    def __post_init__(self) -> None:
        content = sha256()
        for name in _CONTENT:
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                value = np.array(value, order="C")
                value.flags.writeable = False
                object.__setattr__(self, name, value)
            content.update(value.data if isinstance(value, np.ndarray) else repr(value).encode())
        n_residues = int((self.residue_type <= residues.UNKNOWN).sum())
        alpha_carbons = np.flatnonzero(self.atom_slot == residues.SLOT_CA)
        alpha_carbons.flags.writeable = False
        object.__setattr__(self, "n_residues", n_residues)
        object.__setattr__(self, "n_atoms", int(self.atom_residue.searchsorted(n_residues)))
        object.__setattr__(self, "alpha_carbons", alpha_carbons)
        object.__setattr__(self, "digest", content.digest()[:16])
        placed = np.empty(0) if self.coordinates is None else self.coordinates[: self.n_atoms]
        essence = (
            self.residue_type[:n_residues].tobytes()
            + (placed * 1000).round().astype("<i4").tobytes()
        )
        object.__setattr__(self, "fingerprint", sha256(essence).hexdigest()[:24])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self.digest == other.digest

    def __hash__(self) -> int:
        return int.from_bytes(self.digest[:7], "little")

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, ({name: getattr(self, name) for name in _CONTENT},)

    def __deepcopy__(self, memo: object) -> "Structure":
        return self

    def __repr__(self) -> str:
        kind = "sequence" if self.coordinates is None else f"{self.n_atoms} atoms"
        return f"Structure({self.n_residues} residues, {kind})"

    @property
    def positions(self) -> np.ndarray:
        """The coordinates, for a method that cannot do without them."""
        if self.coordinates is None:
            raise InputError(
                "it is a sequence, and this method needs coordinates; "
                "use a structure file or a sequence model"
            )
        return self.coordinates

    @property
    def has_side_chains(self) -> bool:
        """Whether this is more than a trace or a backbone (with or without C-beta)."""
        expected = _ATOMS_PAST_BETA[self.residue_type[: self.n_residues]].sum()
        present = (self.atom_slot[: self.n_atoms] > residues.SLOT_CB).sum()
        return bool(self.n_atoms > 3 * self.n_residues and present >= 0.3 * expected)

    @property
    def chain_slices(self) -> list[slice]:
        """The residues of each protein chain."""
        starts = np.flatnonzero(np.diff(self.residue_chain[: self.n_residues], prepend=-1)).tolist()
        return [slice(*ends) for ends in zip(starts, [*starts[1:], self.n_residues], strict=True)]

    @property
    def sequences(self) -> list[str]:
        """The residues present in each protein chain, in one-letter code."""
        letters = _LETTERS[self.residue_type[: self.n_residues]].tobytes().decode()
        return [letters[chain] for chain in self.chain_slices]

    def site_atoms(self, atoms: str) -> np.ndarray:
        """Give the indices of the protein's C-alpha ("ca") or heavy ("heavy") atoms."""
        return self.alpha_carbons if atoms == "ca" else np.arange(self.n_atoms)

    def nearest_alpha(self, atoms: np.ndarray) -> np.ndarray:
        """Give the place in `alpha_carbons` of each atom's residue, or of the one before it."""
        with_alpha = self.atom_residue[self.alpha_carbons]
        return np.maximum(with_alpha.searchsorted(self.atom_residue[atoms], side="right") - 1, 0)

    def slot_table(self) -> np.ndarray:
        """Give the atom in each slot of each residue, ligands included; -1 where there is none."""
        table = np.full((len(self.residue_type), residues.N_SLOTS), -1)
        table[self.atom_residue, self.atom_slot] = np.arange(len(self.atom_slot))
        return table

    def residue_atoms(self, *slots: int) -> np.ndarray:
        """Give each residue's atom in the first of `slots` that it has, else its first atom."""
        chosen = self.atom_residue.searchsorted(np.arange(len(self.residue_type)))
        for slot in reversed(slots):
            atoms = np.flatnonzero(self.atom_slot == slot)
            chosen[self.atom_residue[atoms]] = atoms
        return chosen


_CONTENT = tuple(entry.name for entry in fields(Structure) if entry.init)


def _restore(content: dict[str, Any]) -> Structure:
    return Structure(**content)


def structure_from_sequence(sequence: str) -> Structure:
    """Describe one chain from clean, upper-case one-letter codes."""
    letters, codes = np.unique(np.frombuffer(sequence.encode(), np.uint8), return_inverse=True)
    names = tuple(residues.THREE_LETTER[chr(letter)] for letter in letters)
    length = len(sequence)
    zeros = np.zeros(length, np.uint8)
    return Structure(
        coordinates=None,
        atom_name=zeros,
        atom_names=("CA",),
        atom_slot=zeros + residues.SLOT_CA,
        atom_element=zeros + residues.CARBON,
        atom_occupancy=np.ones(length, np.float32),
        atom_residue=np.arange(length, dtype=np.int32),
        residue_name=codes.astype(np.uint8),
        residue_names=names,
        residue_type=np.array([residues.residue_type_of(name) for name in names], np.uint8)[codes],
        residue_number=np.arange(1, length + 1, dtype=np.int32),
        residue_insertion=np.zeros(length, "U1"),
        residue_chain=zeros.astype(np.int32),
        residue_segment=zeros.astype(np.int32),
        chain_names=("A",),
        full_sequences=(sequence,),
        lattice_note="it is a sequence",
    )
