"""Site tables from files and from sequences."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skbfactor._base.exceptions import InputError
from skbfactor._base.parallel import parallel_map
from skbfactor._base.parameters import ATOM_LEVELS, check_choice
from skbfactor.io.alignment import places_in_full_sequences
from skbfactor.io.chain_selection import Chains, chain_list
from skbfactor.io.entries import Entry, entry_readers, sequence_entry
from skbfactor.io.fasta import SkippedFileWarning
from skbfactor.io.files import Input, Sources, input_paths, naming_file
from skbfactor.structure.sites import (
    Sites,
    check_target,
    labelled_table,
    site_table,
    structure_groups,
)
from skbfactor.structure.structure import structure_from_sequence


def load_sites(
    sources: Sources,
    *,
    atoms: str = "ca",
    assembly: int | str | None = None,
    model: int = 1,
    chains: Chains | None = None,
    b_column: str = "auto",
    on_error: str = "raise",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Read structures or sequences into a site table, the `X` of every estimator.

    Parameters
    ----------
    sources : source or iterable of sources
        PDB, mmCIF or FASTA files, packed or not, or folders of them; open files; gemmi Structures;
        MDTraj Trajectories, of which the first frame is read; or "pdb:1hpv" and "afdb:P0DP23",
        which are downloaded.
    atoms : {"ca", "heavy", "all"}
        One row for each C-alpha, for each heavy atom of the protein, or for each heavy atom of
        proteins, nucleic acids and ligands.
    assembly : int or str, optional
        The biological assembly to build, such as 1. In an assembly file, whose models are
        subunits, any value joins them.
    model : int
        Which model of an ensemble to read, counted from 1.
    chains : str or iterable of str, optional
        The chains to keep, such as "A,B", with the ligands that touch them. The lattice is then
        not used.
    b_column : {"auto", "experimental", "plddt", "none"}
        What the B column holds. "auto" judges by the header and the numbers.
    on_error : {"raise", "skip"}
        "skip" leaves out a file or FASTA record that cannot be used, and names it in a
        `SkippedFileWarning`.
    n_jobs : int, optional
        Processes that read files.

    Returns
    -------
    DataFrame
        With the columns protein, chain, residue_number, insertion_code, residue_name, atom_name,
        structure and atom_index. With `atoms="all"`, a last column, kind, holds "protein",
        "nucleic" or "ligand".

    Examples
    --------
    >>> import skbfactor as skb
    >>> skb.load_sites(skb.example_path("1hpv")).shape
    (198, 8)
    """
    reading = {"assembly": assembly, "model": model, "chains": chains, "b_column": b_column}
    parts = _load(sources, Entry.sites, atoms, reading, on_error, n_jobs)
    return site_table(parts, with_kind=atoms == "all")


def load_bfactors(
    sources: Sources,
    *,
    atoms: str = "ca",
    assembly: int | str | None = None,
    model: int = 1,
    chains: Chains | None = None,
    b_column: str = "auto",
    on_error: str = "raise",
    n_jobs: int | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Read the sites that have a usable experimental B-factor, for fitting and scoring.

    The parameters are those of `load_sites`. Atoms with zero occupancy or with a B of zero or less
    are left out. A file with no usable B, such as a predicted model, raises `InputError`.

    Returns
    -------
    X : DataFrame
        The site table.
    y : ndarray of shape (n_sites,)
        Total B in square angstrom.

    Examples
    --------
    >>> import skbfactor as skb
    >>> X, y = skb.load_bfactors(skb.example_path("1hpv"))
    >>> float(y[0])
    31.0
    """
    reading = {"assembly": assembly, "model": model, "chains": chains, "b_column": b_column}
    parts = _load(sources, Entry.labelled_sites, atoms, reading, on_error, n_jobs)
    return labelled_table(parts, with_kind=atoms == "all")


def _load[Part](
    sources: Sources,
    select: Callable[..., Part],
    atoms: str,
    reading: dict[str, Any],
    on_error: str,
    n_jobs: int | None,
) -> list[Part]:
    """Apply `select` to each protein of each source."""
    check_choice("atoms", atoms, ATOM_LEVELS)
    check_choice("on_error", on_error, ("raise", "skip"))
    reading["chains"] = chain_list(reading["chains"])
    read = partial(
        _read_parts, select=partial(select, atoms=atoms), reading=reading, on_error=on_error
    )
    parts: list[Part] = []
    for found, refusals in parallel_map(read, input_paths(sources), n_jobs, "reading"):
        parts += found
        for refusal in refusals:
            warnings.warn(f"skipped {refusal}", SkippedFileWarning, stacklevel=3)
    if not parts:
        raise InputError("every source was skipped, so there is nothing to load")
    return parts


def _read_parts[Part](
    source: Input, select: Callable[[Entry], Part], reading: dict[str, Any], on_error: str
) -> tuple[list[Part], list[str]]:
    """Return the refusals beside the parts, since a worker's warnings would not be seen."""
    parts: list[Part] = []
    refusals: list[str] = []

    @contextmanager
    def attempt() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if on_error == "raise":
                raise
            refusals.append(str(error))

    with attempt():
        for read in entry_readers(source, **reading):
            with attempt(), naming_file(source):
                parts.append(select(read()))
    return parts, refusals


def sites_from_sequences(sequences: Mapping[str, str]) -> pd.DataFrame:
    """Make a site table with one row for each residue of each named sequence.

    Examples
    --------
    >>> import skbfactor as skb
    >>> list(skb.sites_from_sequences({"peptide": "MKV"})["residue_name"])
    ['MET', 'LYS', 'VAL']
    """
    if not hasattr(sequences, "items") or not len(sequences):
        raise ValueError(
            f"sequences must map one or more names to sequences; got {repr(sequences)[:60]}"
        )
    parts = []
    for name, sequence in sequences.items():
        if sequence is None or isinstance(sequence, float | bytes):
            raise InputError(f"sequence {name!r}: it must be text; got {sequence!r}")
        parts.append(sequence_entry(str(name), str(sequence)).sites("ca"))
    return site_table(parts)


def on_full_sequences(X: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """Move labelled residues onto their chains' whole sequences (SEQRES), one protein a chain.

    Users bring whole sequences, with tags and disordered tails that a crystal does not show. This
    lets a sequence model be trained and scored on those. `X` must have one row for each residue.

    Examples
    --------
    >>> import skbfactor as skb
    >>> X, y = skb.on_full_sequences(*skb.load_bfactors(skb.example_path("1tii")))
    >>> X["protein"].nunique(), X["structure"][0]
    (7, Structure(99 residues, sequence))
    """
    y, parts, values = check_target(X, y), [], []
    for structure, rows, atoms in structure_groups(X):
        residue, protein = structure.atom_residue[atoms], X["protein"].iloc[rows[0]]
        for chain, (whole, places) in zip(
            structure.chain_slices, places_in_full_sequences(structure), strict=True
        ):
            inside = np.flatnonzero((residue >= chain.start) & (residue < chain.stop))
            inside = inside[places[residue[inside] - chain.start] >= 0]
            name = f"{protein}_{structure.chain_names[structure.residue_chain[chain.start]]}"
            parts.append(
                Sites(name, structure_from_sequence(whole), places[residue[inside] - chain.start])
            )
            values.append(y[rows[inside]])
    return site_table(parts), np.concatenate(values)
