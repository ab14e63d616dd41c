"""Inputs derived from examples/, and other helpers."""

import gzip
import os
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import gemmi
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import skbfactor as skb
from skbfactor.io.entries import read_entry
from skbfactor.structure.sites import Sites, site_table

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the reference data in ../shared is absent"
)

PROTEASE, TOXIN = skb.example_path("1hpv"), skb.example_path("1tii")
LINES = PROTEASE.read_text().splitlines()
HEADER = [line for line in LINES if not line.startswith(("ATOM", "HETATM", "TER", "END"))]
ATOMS = [line for line in LINES if line.startswith("ATOM")]
CHAIN_A = [line for line in ATOMS if line[21] == "A"]
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def optional(module):
    """Import a module, or skip the test; CI installs everything, so there it must import."""
    return (
        import_module(module)
        if os.environ.get("SKBFACTOR_TEST_ALL")
        else pytest.importorskip(module)
    )


def put(line, column, text):
    """Overwrite a line from `column`, counted from 1."""
    return line[: column - 1].ljust(column - 1) + text + line[column - 1 + len(text) :]


def number(line):
    return int(line[22:26])


def position(line):
    return np.array([float(line[k : k + 8]) for k in (30, 38, 46)])


def moved(line, shift=0, turn=None):
    point = position(line) if turn is None else turn @ position(line)
    return put(line, 31, "{:8.3f}{:8.3f}{:8.3f}".format(*(point + shift)))


def with_b(line, value):
    return put(line, 61, f"{value:6.2f}")


def on_atoms(change, lines=LINES):
    return [change(line) if line.startswith(("ATOM", "HETATM")) else line for line in lines]


def write(folder, lines, name="sample.pdb"):
    path = Path(folder) / name
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def read(folder, lines, **options):
    return read_entry(write(folder, lines), **options)


def as_mmcif(path):
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    structure = gemmi.read_pdb_string(text)
    structure.setup_entities()
    structure.assign_label_seq_id()
    return structure.make_mmcif_document(gemmi.MmcifOutputGroups(True, group_pdb=True))


def fragments(folder, n_files, length=30):
    """Write stretches of the toxin's A chain and of the protease, each with its own sequence."""
    toxin = [
        line
        for line in gzip.decompress(TOXIN.read_bytes()).decode().splitlines()
        if line[:4] == "ATOM" and line[21] == "A"
    ]
    paths = []
    for k in range(n_files):
        first, lines = 1 + 5 * (k // 2), (CHAIN_A, toxin)[k % 2]
        kept = [line for line in lines if first <= number(line) < first + length]
        paths.append(write(folder, ["EXPDTA    X-RAY DIFFRACTION", *kept], f"part{k:02}.pdb"))
    return paths


def table_of(structure, atoms="ca"):
    return site_table([Sites("protein", structure, structure.site_atoms(atoms))])


def rotated(structure, seed=0):
    """Turn and shift a structure together with its lattice."""
    turn, shift = Rotation.random(random_state=seed).as_matrix(), np.array([31.0, -7.0, 12.0])
    turns = turn @ structure.operators[:, :, :3] @ turn.T
    shifts = structure.operators[:, :, 3] @ turn.T + shift - turns @ shift
    operators = np.concatenate([turns, shifts[:, :, None]], axis=2)
    return replace(
        structure,
        coordinates=structure.coordinates @ turn.T + shift,
        operators=operators,
        basis=structure.basis @ turn.T,
    )


def cloud(seed, size, density=0.05):
    return np.random.default_rng(seed).random((size, 3)) * (size / density) ** (1 / 3)


def run_python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
