"""Contact maps in CASP's RR format and as NumPy arrays."""

import re
from pathlib import Path

import numpy as np

from skbfactor._base import limits
from skbfactor._base.exceptions import InputError
from skbfactor.io.files import PathLike, naming_file, read_text


def check_contact_map(values: np.ndarray, length: int) -> np.ndarray:
    """Give symmetric probabilities with a zero diagonal. One filled triangle is enough."""
    if values.shape != (length, length):
        raise InputError(
            f"the contact map has the shape {values.shape}, but the chain has {length} residues"
        )
    limits.check_limit(length, limits.DENSE_SIDE, "residues in a map")
    if values.dtype.kind not in "biuf" or not ((values >= 0) & (values <= 1)).all():
        raise InputError(
            "a contact map must hold probabilities from 0 to 1, not distances or scores"
        )
    values = values.astype(np.float64)
    np.fill_diagonal(values, 0)
    is_triangle = not (np.triu(values).any() and np.tril(values).any())
    return (values + values.T) / (1 if is_triangle else 2)


def read_contact_map(path: PathLike, sequence: str) -> np.ndarray:
    """Read the (L, L) contact probabilities of `sequence` from a .npy or a CASP RR file.

    RR files seldom list neighbours in the chain, so pairs one or two apart are contacts unless the
    file lists some.
    """
    path = Path(path).expanduser()
    with naming_file(path):
        if path.suffix.lower() != ".npy":
            return _parse_rr(read_text(path), sequence)
        try:
            values = np.lib.format.open_memmap(path, mode="r")
        except ValueError:
            raise InputError("it is not a whole NumPy array of numbers") from None
        return check_contact_map(values, len(sequence))


def _parse_rr(text: str, sequence: str) -> np.ndarray:
    length = len(sequence)
    limits.check_limit(length, limits.DENSE_SIDE, "residues in a map")
    probability, stated, shortest = np.zeros((length, length)), "", length
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.partition("#")[0].replace('"', "").replace(";", " ").split()
        if len(fields) == 1:
            fields = [field for field in fields[0].split(",") if field]
        if len(fields) == 1 and re.fullmatch("[A-Za-z]+", fields[0]) and fields[0].upper() != "END":
            stated += fields[0].upper()
        elif fields and not fields[0][0].isalpha():
            first, second, value = _parse_contact(
                fields, length, f"line {number} ({line.strip()[:40]!r})"
            )
            probability[first, second] = probability[second, first] = value
            shortest = min(shortest, abs(first - second))
    if shortest == length:
        raise InputError("it lists no contacts; each needs a line 'i j [0 8] probability'")
    differs = (a != b and "X" not in (a, b) for a, b in zip(stated, sequence, strict=False))
    if stated and (len(stated) != length or any(differs)):
        raise InputError(
            f"its sequence ({len(stated)} residues) is not the chain's ({length} residues)"
        )
    for offset in range(1, min(shortest, 3)):
        rows = np.arange(length - offset)
        probability[rows, rows + offset] = probability[rows + offset, rows] = 1
    np.fill_diagonal(probability, 0)
    return probability


def _parse_contact(fields: list[str], length: int, where: str) -> tuple[int, int, float]:
    # Three and five columns end in the probability; CASP14's distograms put it third.
    try:
        first, second, value = (
            float(field.strip(",").replace(",", "."))
            for field in (*fields[:2], fields[4 if len(fields) == 5 else 2])
        )
    except ValueError, IndexError:
        raise InputError(f"{where} is not 'i j [0 8] probability'") from None
    if len(fields) == 4 or not (first.is_integer() and second.is_integer() and 0 <= value <= 1):
        raise InputError(f"{where} is not 'i j [0 8] probability', with a probability from 0 to 1")
    if not (1 <= first <= length and 1 <= second <= length):
        raise InputError(f"{where} names a residue outside 1 to {length}")
    return int(first) - 1, int(second) - 1, value
