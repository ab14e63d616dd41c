"""The immutable description of one protein, with what is bound to it."""

from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from itertools import pairwise
from typing import Any

import numpy as np

from skbfactor._base.exceptions import InputError
from skbfactor.kernels.runs import run_starts
from skbfactor.structure import residues

_LETTERS = np.frombuffer((residues.AMINO_ACIDS + "X").encode(), np.uint8)
_ATOMS_PAST_BETA = np.array([len(names[5:]) for names in residues.RESIDUE_ATOMS[:-1]] + [3])
_BACKBONE_ATOMS = 3
_LEAST_SIDE_CHAIN_SHARE = 0.3


@dataclass(frozen=True, eq=False, slots=True, repr=False, kw_only=True)
class Structure:
    """One protein, as parallel read-only arrays. Equality and hash are by content.

    It holds no experimental B-factors, waters, hydrogens or minor conformers. Atoms are grouped by
    residue, and residues by chain, with the protein's first. Select atoms with a mask such as
    `is_protein`. A sequence has no coordinates, and one C-alpha for each residue.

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
    residue_strand : ndarray of shape (n_residues,) or None
        Numbers the unbroken stretches of DNA and RNA, modified nucleotides included; -1 elsewhere.
    residue_plddt : ndarray of shape (n_residues,) or None
        A predictor's confidence, from 0 to 100, if the file is a predicted model that states it.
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
    residue_strand: np.ndarray | None = None
    residue_plddt: np.ndarray | None = None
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
    is_protein: np.ndarray = field(init=False)
    """The mask of the atoms that belong to a protein chain."""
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
        is_amino_acid = self.is_amino_acid
        is_protein = is_amino_acid[self.atom_residue]
        alpha_carbons = np.flatnonzero(self.atom_slot == residues.SLOT_CA)
        is_protein.flags.writeable = alpha_carbons.flags.writeable = False
        object.__setattr__(self, "n_residues", int(is_amino_acid.sum()))
        object.__setattr__(self, "n_atoms", int(is_protein.sum()))
        object.__setattr__(self, "is_protein", is_protein)
        object.__setattr__(self, "alpha_carbons", alpha_carbons)
        object.__setattr__(self, "digest", content.digest()[:16])
        object.__setattr__(self, "fingerprint", self._fingerprint())

    def _fingerprint(self) -> str:
        essence = self.residue_type[self.is_amino_acid].tobytes()
        if self.coordinates is not None:
            placed = self.coordinates[self.is_protein] if self.n_atoms else self.coordinates
            essence += (placed * 1000).round().astype("<i4").tobytes()
        return sha256(essence).hexdigest()[:24]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self.digest == other.digest

    def __hash__(self) -> int:
        return int.from_bytes(self.digest[:7], "little")

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, ({name: getattr(self, name) for name in _CONTENT},)

    def __deepcopy__(self, memo: object) -> Structure:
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
    def is_amino_acid(self) -> np.ndarray:
        """The mask of the residues that belong to a protein chain."""
        return self.residue_type <= residues.UNKNOWN

    @property
    def is_nucleotide(self) -> np.ndarray:
        """The mask of the residues of DNA and RNA, modified ones included."""
        is_known = self.residue_type == residues.NUCLEOTIDE
        return is_known if self.residue_strand is None else is_known | (self.residue_strand >= 0)

    @property
    def residue_kind(self) -> np.ndarray:
        """Each residue's kind: "protein", "nucleic" or "ligand"."""
        kinds = np.full(len(self.residue_type), "ligand", object)
        kinds[self.is_amino_acid] = "protein"
        kinds[self.is_nucleotide] = "nucleic"
        return kinds

    @property
    def has_side_chains(self) -> bool:
        """Whether this is more than a trace or a backbone (with or without C-beta)."""
        if not self.n_residues:  # a nucleic acid's trace has only its phosphorus atoms
            return len(self.atom_residue) > _BACKBONE_ATOMS * len(self.residue_type)
        expected = _ATOMS_PAST_BETA[self.residue_type[self.is_amino_acid]].sum()
        present = (self.atom_slot[self.is_protein] > residues.SLOT_CB).sum()
        has_backbone = self.n_atoms > _BACKBONE_ATOMS * self.n_residues
        return bool(has_backbone and present >= _LEAST_SIDE_CHAIN_SHARE * expected)

    @property
    def chain_slices(self) -> list[slice]:
        """The residues of each protein chain."""
        starts = np.flatnonzero(run_starts(self.residue_chain[self.is_amino_acid])).tolist()
        return [slice(*ends) for ends in pairwise([*starts, self.n_residues])]

    @property
    def sequences(self) -> list[str]:
        """The residues present in each protein chain, in one-letter code."""
        letters = _LETTERS[self.residue_type[self.is_amino_acid]].tobytes().decode()
        return [letters[chain] for chain in self.chain_slices]

    def site_atoms(self, atoms: str) -> np.ndarray:
        """Give the indices of the protein's C-alphas ("ca"), its atoms ("heavy"), or "all"."""
        if atoms == "all":
            return np.arange(len(self.atom_residue))
        return self.alpha_carbons if atoms == "ca" else np.flatnonzero(self.is_protein)

    def subset(self, mask: np.ndarray) -> Structure:
        """Keep the atoms of a boolean mask.

        A chain breaks where a residue is dropped. The part has no lattice, since its mates would
        lack the same atoms.
        """
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != self.atom_residue.shape or not mask.any():
            raise ValueError(
                f"mask must have {len(self.atom_residue)} booleans, one for each atom, and keep "
                f"at least one; got {mask.dtype} of shape {mask.shape}"
            )
        kept, atom_residue = np.unique(self.atom_residue[mask], return_inverse=True)
        changes: dict[str, Any] = {
            name: value[rows]
            for names, rows in ((_ATOM_ARRAYS, mask), (_RESIDUE_ARRAYS, kept))
            for name in names
            if (value := getattr(self, name)) is not None
        }
        breaks = run_starts(self.residue_segment[kept], kept - np.arange(len(kept)))
        chains = zip(self.chain_slices, self.full_sequences, strict=False)
        return replace(
            self,
            **changes,
            atom_residue=atom_residue.astype(np.int32),
            residue_segment=(breaks.cumsum() - 1).astype(np.int32),
            full_sequences=tuple(
                whole
                for chain, whole in chains
                if kept.searchsorted(chain.start) < kept.searchsorted(chain.stop)
            ),
            operators=None,
            basis=None,
            unit_coordinates=None,
            unit_atoms=None,
            lattice_note="it is only a part of its file",
        )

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
_ATOM_ARRAYS = ("coordinates", "atom_name", "atom_slot", "atom_element", "atom_occupancy")
_RESIDUE_ARRAYS = (
    *("residue_name", "residue_type", "residue_number", "residue_insertion"),
    *("residue_chain", "residue_strand", "residue_plddt"),
)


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
