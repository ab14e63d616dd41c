"""The checks of main chains, side chains, nucleotides and whole chains."""

from typing import NamedTuple

import numpy as np

from skbfactor.kernels.robust import group_medians, robust_deviation
from skbfactor.kernels.runs import run_starts
from skbfactor.structure.residues import SLOT_C, SLOT_CB, SLOT_OXT
from skbfactor.structure.structure import Structure

_PERSISTENCE = 0.8  # the correlation of the model's errors between bonded residues
_LEAST_LEVEL = 2.0  # typical errors; a stretch that is off by less has its score reduced
_WIDTHS = range(1, 9)
_CLIP = 3.0  # median sizes, beyond which a residue has no more pull on the slope
# The least that a typical error and a typical step are taken to be, in log B. A few dozen
# nucleotides say little about their own errors, so theirs are higher.
_PROTEIN_FLOORS, _NUCLEIC_FLOORS = (0.02, 0.05), (0.1, 0.1)
_LEAST_SIDE_CHAIN_ERROR = 0.12
_STRAY_SIDE_CHAIN = np.log(2.5)
_FEWEST_FOR_A_LINE = 10
_REFERENCE_SHARE = 1 / 3  # of the residues lie in chains that are colder than the reference chain


class AtomValues(NamedTuple):
    """For each atom: log B, predicted flexibility and its interval's width; NaN if unknown."""

    observed: np.ndarray
    predicted: np.ndarray
    width: np.ndarray

    @property
    def is_known(self) -> np.ndarray:
        return np.isfinite(self.observed) & np.isfinite(self.predicted)

    def by_residue(self, structure: Structure, chosen: np.ndarray) -> AtomValues:
        """Average over each residue's `chosen` atoms."""
        chosen = chosen & self.is_known
        residue, n_residues = structure.atom_residue[chosen], len(structure.residue_type)
        counts = np.bincount(residue, minlength=n_residues)
        counts = np.where(counts, counts, np.nan)
        return AtomValues(*(np.bincount(residue, v[chosen], n_residues) / counts for v in self))


class Fit(NamedTuple):
    """For each residue: its log B, the expected one, and the width of the model's interval."""

    observed: np.ndarray
    expected: np.ndarray
    width: np.ndarray
    level: np.ndarray  # the log B of its chain at a flexibility of 0
    slope: float  # log B for each unit of flexibility


def fit_main_chains(structure: Structure, atoms: AtomValues) -> Fit:
    """Fit one slope and a level for each chain, so that a few bad residues move neither.

    An amino acid counts by its main chain and C-beta, and a nucleotide by all its atoms.
    """
    is_nucleic = structure.is_nucleotide[structure.atom_residue]
    is_main = structure.is_protein & (structure.atom_slot <= SLOT_CB)
    observed, predicted, width = atoms.by_residue(structure, is_main | is_nucleic)
    known = np.flatnonzero(np.isfinite(observed))
    level = np.full(len(observed), np.nan)
    if not len(known):
        return Fit(observed, level, width, level, 0.0)
    chain = chain_codes(structure)[known]
    x, y = (_centred_and_clipped(values[known], chain) for values in (predicted, observed))
    slope = max(x @ y / (x @ x + 1e-12), 0)
    level[known] = group_medians((observed - slope * predicted)[known], chain)
    return Fit(observed, level + slope * predicted, width, level, slope)


def _centred_and_clipped(values: np.ndarray, chain: np.ndarray) -> np.ndarray:
    centred = values - group_medians(values, chain)
    limit = _CLIP * np.median(abs(centred))
    return centred.clip(-limit, limit)


def chain_codes(structure: Structure) -> np.ndarray:
    """Number the residues' chains; a protein and a nucleic acid that share an id are two."""
    return 2 * structure.residue_chain + structure.is_nucleotide


def chain_ratios(structure: Structure, fit: Fit) -> np.ndarray:
    """Give each residue its chain's B over the reference chain's, after allowing for packing.

    Faults raise B far more often than they lower it, so the reference is one of the colder chains.
    """
    levels = fit.level[np.isfinite(fit.level)]
    if not len(levels):
        return fit.level
    return np.exp(fit.level - np.quantile(levels, _REFERENCE_SHARE, method="lower"))


def stretch_scores(structure: Structure, fit: Fit, threshold: float) -> np.ndarray:
    """Score each amino acid's main chain and each nucleotide; NaN for the other residues."""
    scores = np.full(len(fit.observed), np.nan)
    is_nucleotide = structure.is_nucleotide
    # Only proteins have their breaks marked, so nucleotides are linked by their numbers.
    has_gap = run_starts(structure.residue_chain) | (
        np.diff(structure.residue_number, prepend=0) > 1
    )
    segment = np.where(is_nucleotide, has_gap.cumsum(), structure.residue_segment)
    for kind, floors in (
        (structure.is_amino_acid, _PROTEIN_FLOORS),
        (is_nucleotide, _NUCLEIC_FLOORS),
    ):
        known = np.flatnonzero(kind & np.isfinite(fit.observed))
        if len(known):
            is_bonded = ~run_starts(segment[known], known - np.arange(len(known)))
            errors, weight = (fit.observed - fit.expected)[known], _weights(fit.width[known])
            scores[known] = _test_windows(errors, weight, is_bonded, threshold, *floors)
    return scores


def _weights(width: np.ndarray) -> np.ndarray:
    """Trust a residue in inverse proportion to its interval, if the model gives one."""
    width = np.where(width > 0, width, 1.0)
    return np.median(width) / width


def _test_windows(
    errors: np.ndarray,
    weight: np.ndarray,
    is_bonded: np.ndarray,
    threshold: float,
    least_error: float,
    least_step: float,
) -> np.ndarray:
    """Test each window for a constant offset, under errors that follow an autoregression."""
    link = _PERSISTENCE * is_bonded
    gain = 1 / (1 - link**2)
    innovations = gain * (weight * errors - link * np.roll(weight * errors, 1))
    # The precision matrix is tridiagonal; these are its product with the errors, and its bands.
    pull = weight * (innovations - np.roll(link * innovations, -1))
    diagonal = weight**2 * (gain + np.roll(gain * link**2, -1))
    beside = -2 * gain * link * weight * np.roll(weight, 1)
    typical_error = max(robust_deviation(weight * errors), least_error)
    scores, candidates = np.zeros(len(errors)), []
    for width in _WIDTHS[: len(errors)]:
        total, variance, coupling = (
            np.convolve(a, np.ones(width), "valid") for a in (pull, diagonal, beside)
        )
        statistic = total / np.sqrt(variance + coupling - beside[: len(total)])
        statistic /= max(robust_deviation(statistic), least_step)
        # A sound residue between two bad ones is a step too, but agrees with the model itself.
        level = np.convolve(weight * errors, np.ones(width) / width, "valid") / typical_error
        statistic *= (level * np.sign(statistic) / _LEAST_LEVEL).clip(0, 1)
        if width == 1:
            scores = statistic
        candidates += [
            (-abs(statistic[k]), k, width, statistic[k])
            for k in np.flatnonzero(abs(statistic) >= threshold)
        ]
    # The best window claims its residues and their flanks, which its two steps also disturb.
    is_claimed = np.zeros(len(errors), bool)
    scores = scores.clip(-0.99 * threshold, 0.99 * threshold)
    for _, start, width, statistic in sorted(candidates):
        if not is_claimed[start : start + width].any():
            scores[start : start + width] = statistic
            is_claimed[max(start - 1, 0) : start + width + 1] = True
    return scores


def check_side_chains(
    structure: Structure, atoms: AtomValues, slope: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each side chain's log B, the expected one, and its score; NaN where there is none.

    A side chain is judged by how far it rises above its own backbone. How steeply side chains rise
    depends on the refinement's restraints, so that is fitted to the file, less its strays.
    """
    slot = np.where(structure.is_protein, structure.atom_slot, SLOT_OXT)
    backbone = atoms.by_residue(structure, slot <= SLOT_C)
    beta = atoms.by_residue(structure, slot == SLOT_CB)
    beyond = atoms.by_residue(structure, (slot > SLOT_CB) & (slot != SLOT_OXT))
    side = AtomValues(*np.where(beyond.is_known, beyond, beta))
    rise, predicted = side.observed - backbone.observed, side.predicted - backbone.predicted
    known = np.isfinite(rise)
    if not known.any():
        return rise, rise, rise
    expected = slope * predicted
    is_sound = abs(rise - expected) < _STRAY_SIDE_CHAIN
    if is_sound.sum() >= _FEWEST_FOR_A_LINE and np.ptp(predicted[is_sound]) > 1e-6:
        expected = np.polyval(np.polyfit(predicted[is_sound], rise[is_sound], 1), predicted)
    errors = rise - expected
    errors[known] *= _weights(side.width[known])
    # Where refinement was loose throughout, the strays are part of the ordinary spread.
    counted = is_sound if is_sound.sum() >= known.sum() / 3 else known
    typical = max(robust_deviation(errors[counted]), _LEAST_SIDE_CHAIN_ERROR)
    return side.observed, backbone.observed + expected, errors / typical
