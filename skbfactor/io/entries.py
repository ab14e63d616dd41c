"""Reading one file of any supported format."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from skbfactor._base.exceptions import IncompleteFileWarning, InputError
from skbfactor._base.parameters import check_choice, check_integer
from skbfactor.io import assemblies
from skbfactor.io.bcolumn import B_COLUMN_CHOICES, DESCRIPTIONS, BColumn, read_b_column
from skbfactor.io.boxes import made_whole
from skbfactor.io.chain_selection import Chains, chain_atoms, chain_list
from skbfactor.io.chains import AtomKinds, arrange_chains
from skbfactor.io.fasta import is_fasta, sequence_structure, split_records
from skbfactor.io.files import (
    Input,
    Source,
    as_input,
    input_label,
    naming_file,
    protein_name,
    read_text,
)
from skbfactor.io.headers import Header
from skbfactor.io.lattice import Lattice, read_lattice
from skbfactor.io.mmcif import is_mmcif, parse_mmcif
from skbfactor.io.pdb import parse_pdb
from skbfactor.io.positions import heavy_atoms, major_conformers
from skbfactor.io.records import LARGEST_VALUE, AtomRecords
from skbfactor.structure.sites import Sites
from skbfactor.structure.structure import Structure

_CUBE_EDGE = 4.0  # angstrom
_MOST_ATOMS_PER_CUBE = 100  # a protein has 4


@dataclass(frozen=True)
class Entry:
    """One protein of a file: its structure, and beside it what features must not see.

    Attributes
    ----------
    files : tuple of Path
        Where it came from, which no output may replace.
    record_rows : ndarray of shape (n_atoms,) or None
        For each atom of the structure, its place among all of the file's atom records, counted
        from 0 as in `parse_records`. An assembly's copies share their original's.
    anisotropic_u : ndarray of shape (n_atoms, 3, 3) or None
        The file's ANISOU tensors in square angstrom; NaN for an atom without one.
    notes : tuple of str
        What was mended or left out in reading.
    format : str
        "PDB", "mmCIF", "PQR", "PDBQT" or "sequence".
    assemblies : tuple of str
        The ids of the assemblies that the file defines.
    """

    name: str
    structure: Structure
    b_column: BColumn
    method: str = ""
    n_models: int = 1
    files: tuple[Path, ...] = ()
    record_rows: np.ndarray | None = None
    anisotropic_u: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    format: str = "sequence"
    assemblies: tuple[str, ...] = ()

    def subset(self, mask: np.ndarray) -> Entry:
        """Keep the atoms of a boolean mask, as `Structure.subset` does."""
        return replace(
            self,
            structure=self.structure.subset(mask),
            b_column=replace(self.b_column, values=self.b_column.values[mask]),
            record_rows=None if self.record_rows is None else self.record_rows[mask],
            anisotropic_u=None if self.anisotropic_u is None else self.anisotropic_u[mask],
        )

    def with_chains(self, chains: Chains | None) -> Entry:
        """Keep these chains and the ligands that touch them, without the lattice."""
        names = chain_list(chains)
        if names is None:
            return self
        part = self.subset(chain_atoms(self.structure, names))
        if part.structure.coordinates is None:
            return part
        note = "chains were chosen, so the lattice is not used"
        return replace(part, structure=replace(part.structure, lattice_note=note))

    def sites(self, atoms: str) -> Sites:
        chosen = self.structure.site_atoms(atoms)
        if not len(chosen):
            raise InputError(
                'it has no protein; for nucleic acids, ask for --atoms all (atoms="all")'
            )
        return Sites(self.name, self.structure, chosen)

    def labelled_sites(self, atoms: str) -> tuple[Sites, np.ndarray]:
        """Give the sites that have a usable experimental B, and that B."""
        sites = self.sites(atoms)
        b = self.b_column.experimental[sites.atoms]
        usable = np.isfinite(b)
        if not usable.any():
            cause = f"its B column holds {DESCRIPTIONS[self.b_column.kind]}"
            if self.structure.coordinates is None:
                cause = "it is a sequence"
            elif self.b_column.is_experimental:
                cause = "all its sites have zero occupancy or a B of zero or less"
            elif self.b_column.is_guess:
                cause = self.b_column.warning
            raise InputError(f"it has no usable experimental B-factors: {cause}")
        return sites._replace(atoms=sites.atoms[usable]), b[usable]


def sequence_entry(
    name: str, text: str, *, chains: Chains | None = None, files: tuple[Path, ...] = ()
) -> Entry:
    """Describe one FASTA record or typed sequence."""
    with naming_file(f"sequence {name!r}"):
        structure = sequence_structure(text)
    absent = BColumn("absent", np.full(structure.n_residues, np.nan), "it is a sequence")
    return Entry(name, structure, absent, files=files).with_chains(chains)


def entry_readers(
    source: Input,
    *,
    assembly: int | str | None = None,
    model: int = 1,
    chains: Chains | None = None,
    b_column: str = "auto",
) -> list[Callable[[], Entry]]:
    """Give a function for each protein of an input, so that one bad record need not stop the rest.

    A refusal by one of the functions does not name the input.
    """
    check_integer("model", model)
    check_choice("b_column", b_column, B_COLUMN_CHOICES)
    chains, name = chain_list(chains), protein_name(source)
    files = (source,) if isinstance(source, Path) else ()
    with naming_file(source):
        text = read_text(source)
        if is_fasta(text):
            records = split_records(text, name)
            return [partial(sequence_entry, *one, chains=chains, files=files) for one in records]
        atoms, header = parse_structure(text)

    def read() -> Entry:
        entry = entry_from_records(name, atoms, header, assembly, model, b_column)
        warn_if_incomplete(source, entry.structure, header)
        return replace(entry.with_chains(chains), files=files)

    return [read]


def read_entries(source: Source, **reading: Any) -> list[Entry]:
    """Read one source, whose content decides its format.

    The options are `assembly`, `model`, `chains` and `b_column`, as in `load_sites`.
    """
    source = as_input(source)
    readers = entry_readers(source, **reading)
    with naming_file(source):
        return [read() for read in readers]


def read_entry(source: Source, **reading: Any) -> Entry:
    """Read a source that holds one protein, with the options of `read_entries`."""
    source = as_input(source)
    first, *others = read_entries(source, **reading)
    if others:
        raise InputError(
            f"{input_label(source)}: it has {len(others) + 1} sequences, and this job takes one"
        )
    return first


def parse_records(text: str) -> tuple[AtomRecords, Header]:
    """Give every atom record of a PDB or mmCIF text, in the file's order, and the header."""
    return parse_mmcif(text) if is_mmcif(text) else parse_pdb(text)


def parse_structure(text: str) -> tuple[AtomRecords, Header]:
    """Give the heavy atoms of all models, waters aside, and the header."""
    records, header = parse_records(text)
    return usable_records(records), header


def usable_records(records: AtomRecords) -> AtomRecords:
    """Keep the heavy atoms, waters aside."""
    if not (np.abs(records.coordinates) < LARGEST_VALUE).all():
        raise InputError("an atom's coordinates are missing, not finite or absurdly large")
    records = heavy_atoms(records)
    if not len(records):
        raise InputError("it has no protein: there is only water or hydrogen")
    return records


def entry_from_records(
    name: str,
    records: AtomRecords,
    header: Header,
    assembly: int | str | None = None,
    model: int = 1,
    b_column: str = "auto",
) -> Entry:
    """Make the entry of one model, or of its assembly."""
    unit = assemblies.select_model(records, model)
    wrapped, position = major_conformers(unit)
    whole = made_whole(wrapped, position, header)
    fields, atoms, kinds = _arrange(whole, position, header)
    lattice = read_lattice(header, atoms, kinds)
    column = read_b_column(atoms, kinds, header, lattice, b_column)
    if assembly is not None:
        if not assemblies.models_are_subunits(records):
            subunits = assemblies.build_assembly(unit, header, str(assembly))
        else:
            subunits = records
        fields, built, _ = _arrange(*major_conformers(subunits), header)
        if assemblies.lies_in_lattice(built, atoms, lattice):
            twin = assemblies.matching_atoms(atoms, built)
            fields["unit_coordinates"] = atoms.coordinates[twin >= 0]
            fields["unit_atoms"] = twin[twin >= 0]
        elif lattice.basis is not None:
            lattice = Lattice(f"assembly {assembly} does not lie in the crystal's frame")
        # TLS tensors describe the deposited coordinates, so copies take their original's total.
        original = assemblies.matching_atoms(built, atoms)
        column = replace(column, values=np.where(original >= 0, column.values[original], np.nan))
        atoms = built
    if column.kind == "plddt":
        fields["residue_plddt"] = _residue_means(column.values, fields["atom_residue"])
    resolution = header.parsed.resolution or np.nan
    return Entry(
        name,
        Structure(**fields, **lattice.fields, resolution=resolution, r_value=header.r_value),
        column,
        header.method,
        n_models=int(records.model.max()) + 1,
        record_rows=atoms.row,
        anisotropic_u=atoms.tensors,
        notes=_notes(atoms, column, was_wrapped=whole is not wrapped),
        format=header.format,
        assemblies=tuple(header.assemblies),
    )


def _arrange(
    atoms: AtomRecords, position: np.ndarray, header: Header
) -> tuple[dict[str, Any], AtomRecords, AtomKinds]:
    """Give a Structure's fields, the records of its atoms, and their kinds."""
    cubes = np.floor(atoms.coordinates / _CUBE_EDGE).astype(np.int64) @ [2**40, 2**20, 1]
    if np.unique(cubes, return_counts=True)[1].max() > _MOST_ATOMS_PER_CUBE:
        raise InputError(
            "its atoms lie on top of each other; the coordinates may be "
            "placeholders or in nanometres"
        )
    fields, rows, kinds = arrange_chains(atoms, position, header.parsed)
    return fields, atoms[rows], kinds


def _residue_means(values: np.ndarray, residue: np.ndarray) -> np.ndarray:
    is_stated = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        means = np.bincount(residue, np.where(is_stated, values, 0)) / np.bincount(
            residue, is_stated
        )
    return means.astype(np.float32)


def _notes(atoms: AtomRecords, column: BColumn, *, was_wrapped: bool) -> tuple[str, ...]:
    notes = []
    if was_wrapped:
        notes.append("it was wrapped across its periodic box, and has been made whole")
    if atoms.is_coarse:
        notes.append("it is a coarse-grained model, whose backbone beads are read as C-alphas")
    if column.kind == "residual":
        notes.append(f"its B column holds {DESCRIPTIONS[column.kind]}: {column.reason}")
    return tuple(notes)


def warn_if_incomplete(source: Input, structure: Structure, header: Header) -> None:
    """Warn about a file that stops at an atom record, short of what its header lists."""
    if not header.suspect_below:
        return
    peptides = [entity for entity in header.parsed.entities if entity.full_sequence]
    promised = max(
        sum(map(len, structure.full_sequences)),
        sum(len(entity.full_sequence) for entity in peptides),
    )
    if header.suspect_below * promised > len(structure.residue_type):
        warnings.warn(
            f"{input_label(source)}: it may be cut off: it stops at an atom record after "
            f"{structure.n_residues} residues, and its header lists {promised}",
            IncompleteFileWarning,
            stacklevel=3,
        )
