"""Adding the TLS part to residual B-factors.

References
----------
Winn, Isupov and Murshudov (2001), Acta Crystallographica D 57, 122.
"""

import re

import gemmi
import numpy as np

from skbfactor._base.exceptions import InputError
from skbfactor.io.lattice import Lattice
from skbfactor.io.records import B_PER_U, AtomRecords

_ORIGIN_TOLERANCE = 3.0  # angstrom from the centre of a group, where programs put its origin
_MOST_UNCOVERED = 0.02  # of a chain's atoms
_BUSTER_RANGE = re.compile(r"(\w+)\|\s*(?:\*|(-?\d+)[A-Z]?(?:\s*-\s*\w+\|\s*(-?\d+))?)")
_PHENIX_TOKEN = re.compile(
    r"""\s*(?:(?P<word>[()]|AND\b|OR\b|NOT\b|ALL\b)|(?:CHAIN|SEGID)\s+['"]?(?P<chain>\w*)\s*['"]?"""
    r"|RES(?:ID|SEQ|I)\s*(?P<first>-?\d+)?[A-Z]?\b\s*(?P<to>:|THROUGH|-)?\s*(?P<last>-?\d+)?[A-Z]?\b)",
    re.IGNORECASE,
)


def tls_part(
    atoms: AtomRecords, is_polymer: np.ndarray, groups: list[gemmi.TlsGroup], lattice: Lattice
) -> np.ndarray:
    """Give the B that the TLS groups add to each atom, in square angstrom.

    Raises `InputError`, with the reason, if the groups do not describe these atoms.
    """
    if lattice.was_moved:
        raise InputError("the model was moved after refinement")
    added = np.zeros(len(atoms))
    is_covered = np.zeros(len(atoms), bool)
    for group in groups:
        inside = np.zeros(len(atoms), bool)
        for selection in group.selections:
            inside |= _selected(atoms, selection)
        if (inside & is_polymer).any():
            points = atoms.coordinates[inside & is_polymer]
            _check_origin(points, np.array(group.origin.tolist()), lattice.basis is not None)
        added[inside] = _isotropic_b(group, atoms.coordinates[inside])
        is_covered |= inside
    if not (is_covered & is_polymer).any():
        raise InputError("no TLS group selects any of its residues")
    if not np.isfinite(added).all():
        raise InputError("a TLS group lacks some of its numbers")
    _check_numbering(atoms, is_polymer, is_covered, groups)
    return added


def _isotropic_b(group: gemmi.TlsGroup, points: np.ndarray) -> np.ndarray:
    """Take the trace of U = T + A L A' + A S + S' A', where A is the cross product by the arm."""
    arms = points - group.origin.tolist()
    libration = np.array(group.L.as_mat33().tolist()) * np.radians(1) ** 2
    screw = np.array(group.S.tolist()) * np.radians(1)
    swing = (arms**2).sum(axis=1) * libration.trace() - ((arms @ libration) * arms).sum(axis=1)
    twist = arms @ (screw.T - screw)[[1, 2, 0], [2, 0, 1]]
    return B_PER_U * (group.T.trace() + swing + 2 * twist) / 3


def _check_origin(points: np.ndarray, origin: np.ndarray, is_in_lattice: bool) -> None:
    """A sound lattice shows that nothing moved, and the origin may then be anywhere in a group."""
    center = points.mean(axis=0)
    allowed = _ORIGIN_TOLERANCE
    if is_in_lattice:
        allowed += np.linalg.norm(points - center, axis=1).max() if origin.any() else np.inf
    if np.linalg.norm(origin - center) > allowed:
        raise InputError(
            "a TLS group's origin is not at its atoms, so the model was moved, cut or renumbered"
        )


def _check_numbering(
    atoms: AtomRecords, is_polymer: np.ndarray, is_covered: np.ndarray, groups: list[gemmi.TlsGroup]
) -> None:
    """Ranges that overshoot a chain's one end and fall short of the other are for other numbers."""
    for chain in np.unique(atoms.chain[is_polymer]).tolist():
        own = is_polymer & (atoms.chain == chain)
        ends = [
            number
            for group in groups
            for selection in group.selections
            if selection.chain.encode() == chain
            for number in (selection.res_begin.num, selection.res_end.num)
            if number is not None
        ]
        is_partly_covered = 0 < is_covered[own].mean() < 1 - _MOST_UNCOVERED
        if is_partly_covered and not np.isin(ends, atoms.number[atoms.chain == chain]).all():
            raise InputError(f"the TLS groups do not fit the numbers of chain {chain.decode()}")
        if ends and not is_covered[own].any():
            raise InputError(f"chain {chain.decode()} was renumbered after refinement")


def _selected(atoms: AtomRecords, selection: gemmi.TlsGroup.Selection) -> np.ndarray:
    first, last, text = selection.res_begin.num, selection.res_end.num, selection.details.strip()
    if first is not None and last is not None and not text:
        return _in_chain(atoms, selection.chain) & _in_range(atoms, first, last)
    if "|" in text:
        inside = np.zeros(len(atoms), bool)
        for chain, first, last in _BUSTER_RANGE.findall(text):
            inside |= _in_chain(atoms, chain) & _in_range(atoms, first, last or first)
        return inside
    try:
        return _PhenixSelection(atoms, text).mask() if text else np.zeros(len(atoms), bool)
    except ValueError, IndexError, RecursionError:
        if first is None or last is None:
            raise InputError(f"the TLS selection {text[:60]!r} is not understood") from None
        return _in_chain(atoms, selection.chain) & _in_range(atoms, first, last)


def _in_chain(atoms: AtomRecords, chain: str) -> np.ndarray:
    return atoms.chain == chain.encode()


def _in_range(atoms: AtomRecords, first: int | str | None, last: int | str | None) -> np.ndarray:
    """An end that is not given is open."""
    low = -np.inf if first in (None, "") else float(str(first))
    high = np.inf if last in (None, "") else float(str(last))
    return (atoms.number >= low) & (atoms.number <= high)


class _PhenixSelection:
    """Evaluate text such as "chain 'A' and (resid 1 through 50 or resseq 60:70)"."""

    def __init__(self, atoms: AtomRecords, text: str) -> None:
        if _PHENIX_TOKEN.sub("", text).strip():
            raise ValueError(text)
        self.atoms, self.tokens = atoms, list(_PHENIX_TOKEN.finditer(text))

    def mask(self) -> np.ndarray:
        inside = self._union()
        if self.tokens:
            raise ValueError(self.tokens[0][0])
        return inside

    def _takes(self, word: str) -> bool:
        is_next = bool(self.tokens) and self.tokens[0][0].strip().upper() == word
        del self.tokens[:is_next]
        return is_next

    def _union(self) -> np.ndarray:
        inside = self._intersection()
        while self._takes("OR"):
            inside |= self._intersection()
        return inside

    def _intersection(self) -> np.ndarray:
        inside = self._term()
        while self._takes("AND"):
            inside &= self._term()
        return inside

    def _term(self) -> np.ndarray:
        if self._takes("NOT"):
            return ~self._term()
        if self._takes("ALL"):
            return np.ones(len(self.atoms), bool)
        if self._takes("("):
            inside = self._union()
            self._takes(")")
            return inside
        token = self.tokens.pop(0)
        if token["word"]:
            raise ValueError(token[0])
        if token["chain"] is not None:
            return _in_chain(self.atoms, token["chain"])
        last = token["last"] if token["to"] else token["first"]
        return _in_range(self.atoms, token["first"], last)
