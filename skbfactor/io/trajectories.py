"""Streams of frames, from MD trajectories and from ensembles of models."""

import ctypes
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import gemmi
import numpy as np
import pandas as pd

from skbfactor._base.exceptions import InputError
from skbfactor.io.entries import entry_from_records, parse_structure
from skbfactor.io.files import Input, Source, as_input, naming_file, read_text
from skbfactor.io.headers import transform_matrix
from skbfactor.io.mmcif import is_mmcif
from skbfactor.structure import residues
from skbfactor.structure.sites import site_table

_STRUCTURE_NAME = re.compile(r"\.(pdb\d*|ent|cif|mmcif|pdbx)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_CELL = re.compile(r"^CRYST1(.{9})(.{9})(.{9})(.{7})(.{7})(.{7})", re.MULTILINE)
_POINTS_AT_ONCE = 1_000_000
_SMALLEST_BOX = 15.0  # angstrom; anything less is a placeholder
_ANGSTROM_PER_NANOMETRE = 10
_COLUMNS = ["chain", "residue_number", "residue_name", "residue", "residue_type", "slot"]

Chunk = tuple[np.ndarray, np.ndarray | None]
"""Coordinates (n_frames, n_atoms, 3) and box vectors (n_frames, 3, 3), in angstrom."""


class Frames(NamedTuple):
    """The protein's heavy atoms, and a function that streams their coordinates from the start."""

    atoms: pd.DataFrame
    chunks: Callable[[], Iterator[Chunk]]
    selection: str = ""  # for a message, if only some frames are streamed


def open_frames(source: Source, topology: Source | None, frames: slice | None = None) -> Frames:
    """Open a PDB or mmCIF ensemble, or any trajectory that MDTraj reads, or some of its frames."""
    source, wanted = as_input(source), _frame_range(frames)
    with naming_file(source):
        if isinstance(source, Path) and not _is_structure(source):
            whole = _open_trajectory(source, None if topology is None else as_input(topology))
        else:
            whole = _open_ensemble(source)
    if frames is None:
        return whole
    return Frames(whole.atoms, lambda: _selected(whole.chunks(), wanted), " in that range")


def _frame_range(frames: Any) -> range:
    frames = slice(None) if frames is None else frames
    if isinstance(frames, slice | range):
        parts = frames.start, frames.stop, frames.step
        is_whole = all(part is None or isinstance(part, int | np.integer) for part in parts)
        is_rising = is_whole and min(part or 0 for part in parts) >= 0 and frames.step != 0
        if is_rising and (wanted := range(sys.maxsize)[slice(*parts)]):
            return wanted
    raise ValueError(
        f"frames must be a rising range that counts from 0, as slice(100, None) is; got {frames!r}"
    )


def _selected(chunks: Iterator[Chunk], wanted: range) -> Iterator[Chunk]:
    first = 0
    for coordinates, boxes in chunks:
        rows = [row for row in range(len(coordinates)) if first + row in wanted]
        if rows:
            yield coordinates[rows], None if boxes is None else boxes[rows]
        first += len(coordinates)
        if first >= wanted.stop:
            return


def _is_structure(source: Input) -> bool:
    return not isinstance(source, Path) or bool(_STRUCTURE_NAME.search(source.name))


def _open_ensemble(source: Input) -> Frames:
    text = read_text(source)
    records, header = parse_structure(text)
    order = records.model.argsort(kind="stable")
    each_model = np.split(order, np.bincount(records.model).cumsum()[:-1])
    cells = _CELL.findall(text)  # at constant pressure, each frame has a box of its own
    models, boxes = list[np.ndarray](), []
    for number, rows in enumerate(each_model):
        if len(cells) >= len(each_model) > 1:
            header.parsed.cell = _unit_cell(cells[number - len(each_model)])
        boxes.append(transform_matrix(header.parsed.cell.orth)[:3, :3].T)
        model = records[rows]
        model.model = np.zeros(len(rows), int)
        entry = entry_from_records(source.name, model, header, b_column="none")
        structure, table = entry.structure, site_table([entry.sites("heavy")])
        keys = pd.MultiIndex.from_frame(
            table[["chain", "residue_number", "insertion_code", "atom_name"]]
        )
        if not models:
            residue = structure.atom_residue[structure.is_protein]
            slots = structure.atom_slot[structure.is_protein]
            atoms = table.assign(
                residue=residue, residue_type=structure.residue_type[residue], slot=slots
            )
            wanted = keys
        points = pd.DataFrame(structure.positions[structure.is_protein], index=keys)
        models.append(points[~keys.duplicated()].reindex(wanted).to_numpy())
    coordinates = np.array(models)
    in_all = np.isfinite(coordinates).all(axis=(0, 2))
    chunk = coordinates[:, in_all], _real_boxes(np.array(boxes))
    return Frames(atoms.loc[in_all, _COLUMNS].reset_index(drop=True), lambda: iter([chunk]))


def _unit_cell(fields: tuple[str, ...]) -> gemmi.UnitCell:
    try:
        return gemmi.UnitCell(*map(float, fields))
    except ValueError, RuntimeError:
        raise InputError(f"a frame's CRYST1 record is damaged: {''.join(fields)}") from None


def _real_boxes(boxes: np.ndarray | None) -> np.ndarray | None:
    return (
        boxes if boxes is not None and np.linalg.norm(boxes, axis=2).min() > _SMALLEST_BOX else None
    )


@contextmanager
def _calling_mdtraj() -> Iterator[None]:
    """Turn MDTraj's many errors into one, and keep its C plugins from printing into a table."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"MDTraj cannot read it with this topology: {cause}") from None
    finally:
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


def _load_topology(source: Input) -> Any:
    """MDTraj goes by a file's ending, and knows few of those that structure files have."""
    import mdtraj

    if not _is_structure(source) and not _is_gro(source):
        with _calling_mdtraj():
            return mdtraj.load_topology(str(source))
    with naming_file(f"its topology {source}"):
        text = read_text(source)
    ending = ".gro" if _is_gro(source) else ".cif" if is_mmcif(text) else ".pdb"
    with tempfile.TemporaryDirectory() as folder, _calling_mdtraj():
        copy = Path(folder, f"topology{ending}")
        copy.write_text(text, "ascii", errors="replace")
        return mdtraj.load_topology(str(copy))


def _is_gro(source: Input) -> bool:
    return source.name.lower().endswith(".gro")


def _gro_chunks(path: Path, size: int) -> Iterator[Any]:
    """Read frames by the handful, which `mdtraj.iterload` cannot do for this format."""
    from mdtraj.formats import GroTrajectoryFile

    with GroTrajectoryFile(os.fspath(path)) as file:
        while (frames := file.read(size))[0].size:
            yield frames[0], frames[2]


def _mdtraj_chunks(path: Path, size: int, options: dict[str, Any]) -> Iterator[Any]:
    import mdtraj

    # Without a selection of atoms, MDTraj checks their number against the topology.
    mdtraj.load_frame(os.fspath(path), 0, **options)
    for chunk in mdtraj.iterload(os.fspath(path), size, **options):
        yield chunk.xyz, chunk.unitcell_vectors


def _open_trajectory(path: Path, topology: Input | None) -> Frames:
    import mdtraj

    path.stat()
    options = {}
    if _is_gro(path):
        with _calling_mdtraj(), mdtraj.formats.GroTrajectoryFile(os.fspath(path)) as file:
            layout = file.topology
    elif path.suffix.lower() == ".h5" or topology is None:
        layout = _load_topology(path)
    else:
        layout = options["top"] = _load_topology(topology)
    rows, indices = [], []
    for residue in layout.residues:
        kind, names = residues.residue_type_of(residue.name), {atom.name for atom in residue.atoms}
        if "CA" not in names or (kind > residues.UNKNOWN and not {"N", "C"} <= names):
            continue
        kind, chain = (
            min(kind, residues.UNKNOWN),
            residue.chain.chain_id or str(residue.chain.index + 1),
        )
        for atom in residue.atoms:
            if residues.element_of("UNK", atom.name, "") > 1:
                slot = residues.slot_of(kind, atom.name)
                rows.append((chain, residue.resSeq, residue.name, residue.index, kind, slot))
                indices.append(atom.index)
    if not rows:
        raise InputError("its topology has no protein")

    def chunks() -> Iterator[Chunk]:
        size = max(_POINTS_AT_ONCE // layout.n_atoms, 2)
        stream = _gro_chunks(path, size) if _is_gro(path) else _mdtraj_chunks(path, size, options)
        while True:
            with _calling_mdtraj():
                chunk = next(stream, None)
            if chunk is None:
                return
            points, boxes = chunk
            if boxes is not None:
                boxes = _ANGSTROM_PER_NANOMETRE * boxes.astype(float)
            yield _ANGSTROM_PER_NANOMETRE * points[:, indices].astype(float), _real_boxes(boxes)

    return Frames(pd.DataFrame(rows, columns=_COLUMNS), chunks)
