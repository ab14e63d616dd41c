"""Training graphs and checkpoints on disk, so that a set need not fit in memory."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from skbfactor.io.files import atomic_output
from skbfactor.networks.layers import Graph

_LARGEST_HALF = 6e4  # float16 ends at 65,504


def axis_sizes(graph: Graph) -> dict[str, int]:
    """Give the number of atoms, residues, chains and so on, in alphabetical order."""
    return {name.partition("_")[0]: len(graph[name]) for name in sorted(graph)}


def compact(graph: Graph) -> Graph:
    """Halve the room that a graph's tables of numbers take."""
    return {
        name: array.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
        if array.ndim > 1 and array.dtype.kind == "f"
        else array
        for name, array in graph.items()
    }


def widened(graph: Graph) -> Graph:
    """Undo `compact`."""
    return {name: a.astype("float32") if a.dtype == "float16" else a for name, a in graph.items()}


def write_arrays(path: Path, arrays: Graph) -> None:
    """Write named arrays as one NumPy record, which is read back in a single call."""
    layout = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    record = np.empty((), np.dtype(layout, align=True))
    for name, array in arrays.items():
        record[name] = array
    with atomic_output(path) as temporary:
        np.save(temporary, record)


def read_arrays(path: Path, *, lazily: bool = False) -> Graph:
    record = np.load(path, mmap_mode="r" if lazily else None, max_header_size=2**20)
    return {name: record[name] for name in record.dtype.names}


class Example(NamedTuple):
    """One protein of a training set."""

    files: list[Path]  # its graph as it is, then its perturbed copies
    visits: float  # how often an epoch draws it, on average
