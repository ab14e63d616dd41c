"""What the PDB and mmCIF parsers both produce."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

B_PER_U = 8 * np.pi**2
LARGEST_VALUE = 1e6  # of a coordinate or a B; anything larger is damage
PREDICTION_MARK = "B COLUMN HOLDS SKBFACTOR PREDICTIONS"


@dataclass
class AtomRecords:
    """Every atom record of a file, as parallel arrays. Text is bytes; a missing number is NaN."""

    row: np.ndarray  # the place among the file's atom records, counted from 0
    model: np.ndarray  # counted from 0
    part: np.ndarray  # changes at each TER, chain, segment or label_asym_id
    chain: np.ndarray
    subchain: np.ndarray  # what assembly instructions name
    entity: np.ndarray  # what the header's sequences name
    number: np.ndarray
    insertion: np.ndarray
    residue_name: np.ndarray
    name: np.ndarray
    altloc: np.ndarray
    element: np.ndarray
    hetero: np.ndarray
    coordinates: np.ndarray
    occupancy: np.ndarray
    b: np.ndarray
    tensors: np.ndarray | None  # anisotropic U, of shape (n, 3, 3); None if no atom has one
    is_coarse: bool = False  # the C-alphas are the backbone beads of a coarse-grained model

    def __len__(self) -> int:
        return len(self.model)

    def __getitem__(self, rows: np.ndarray) -> AtomRecords:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        columns: dict[str, Any] = {
            name: column.take(rows, axis=0) if isinstance(column, np.ndarray) else column
            for name, column in vars(self).items()
        }
        return AtomRecords(**columns)

    @property
    def b_equivalent(self) -> np.ndarray:
        """The B of each atom's anisotropic tensor."""
        if self.tensors is None:
            return np.full(len(self), np.nan)
        return B_PER_U * self.tensors.trace(axis1=1, axis2=2) / 3


def symmetric_tensors(components: np.ndarray) -> np.ndarray:
    """Turn rows of U11, U22, U33, U12, U13 and U23 into 3 x 3 matrices."""
    return components[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def factorize(column: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Give a code for each entry of a column of bytes, and the text of each code."""
    if column.itemsize > 8:
        codes, distinct = pd.factorize(column.astype(object))
    else:  # integers hash several times faster than strings
        codes, distinct = pd.factorize(column.astype("S8", copy=False).view(np.uint64))
        distinct = distinct.view("S8")
    return codes, [text.decode() for text in distinct.tolist()]
