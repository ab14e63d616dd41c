"""What the PDB and mmCIF parsers both produce."""

from dataclasses import dataclass, fields

import gemmi
import numpy as np

B_PER_U = 8 * np.pi**2
PREDICTION_MARK = "B COLUMN HOLDS SKBFACTOR PREDICTIONS"


@dataclass
class AtomRecords:
    """Every atom record of a file, as parallel arrays. Text is bytes; a missing number is NaN."""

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
    b_equivalent: np.ndarray  # from the anisotropic tensor

    def __len__(self) -> int:
        return len(self.model)

    def __getitem__(self, rows: np.ndarray) -> "AtomRecords":
        return AtomRecords(*(getattr(self, entry.name)[rows] for entry in fields(self)))


@dataclass
class Header:
    """What a file says about itself."""

    parsed: gemmi.Structure  # cell, symmetry, assemblies, sequences and TLS groups; no atoms
    method: str
    r_value: float
    says_predicted: bool
    says_residual_b: bool
    says_our_output: bool
    suspect_below: float  # it may be cut off if it has less than this share of its sequence


def factorize(column: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Give a code for each entry of a column of bytes, and the text of each code."""
    is_short = column.itemsize <= 8  # integers sort several times faster than strings
    keys = column.astype("S8").view(np.uint64) if is_short else column
    distinct, codes = np.unique(keys, return_inverse=True)
    return codes, [
        text.decode() for text in (distinct.view("S8") if is_short else distinct).tolist()
    ]
