"""From any regressor's output to columns on a stated scale."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skbfactor._base.quantities import FLEXIBILITY, Quantity, quantity_of
from skbfactor.kernels.scaling import z_scores
from skbfactor.structure.residues import SLOT_CA
from skbfactor.structure.selections import disordered_residues, has_fold, polymer_atoms
from skbfactor.structure.sites import SiteGroup, structure_groups

_SMALLEST_RATIO = 1e-3  # of a lower bound to its value, so that its logarithm is finite
_DEVIATIONS_PER_INTERVAL = 3.29  # the width of a normal distribution's central 90%
_DISORDER_WORTH_CUTTING = 0.05  # share of the residues


class _Roles(NamedTuple):
    """What each row of a site table does for its protein's scale."""

    codes: np.ndarray  # numbers the structures
    is_polymer: np.ndarray
    is_reference: np.ndarray  # in the polymer, and ordered if enough of it is


def interval_columns(quantity: Quantity) -> list[str]:
    """Name the columns of a quantity's value and of its two bounds."""
    return [quantity.name, f"{quantity.name}_low", f"{quantity.name}_high"]


def predicted_columns(
    estimator: Any, X: pd.DataFrame, *, min_plddt: float | None = None
) -> dict[str, np.ndarray]:
    """Predict for a site table of whole proteins, with any fitted regressor.

    Returns
    -------
    dict of ndarray of shape (n_sites,)
        flexibility, flexibility_low and flexibility_high, as z-scores on the scale of each
        protein's ordered part. If the model predicts something else, its own value and bounds
        follow, untouched. A bound is NaN where the model gives none.
    """
    groups, quantity = structure_groups(X), quantity_of(estimator)
    atoms, roles = _atom_level(groups), _roles(groups, len(X), min_plddt)
    bounds, own = _own_bounds(estimator, X, atoms), {}
    if quantity == FLEXIBILITY:
        flexibility = bounds.copy()
        for code in np.unique(roles.codes[roles.is_polymer & ~roles.is_reference]):
            rows = groups[code].rows
            flexibility[:, rows] = _rescaled(bounds[:, rows], roles.is_reference[rows])
            if (cut := _without_disorder(X, groups[code], min_plddt)) is not None:
                rows, sites = cut
                part = _own_bounds(estimator, sites, atoms)
                if (roles.is_polymer & ~roles.is_reference)[rows].any():
                    part = _rescaled(part, roles.is_reference[rows])
                flexibility[:, rows] = part
    else:
        is_logarithm = getattr(estimator, "predicts_logarithm", False)
        profile = bounds if is_logarithm else _log_if_positive(bounds, roles.codes)
        flexibility = _z_scored(profile, roles)
        own = dict(zip(interval_columns(quantity), bounds, strict=True))
    return dict(zip(interval_columns(FLEXIBILITY), flexibility, strict=True)) | own


def _atom_level(groups: list[SiteGroup]) -> str:
    if all((structure.atom_slot[atoms] == SLOT_CA).all() for structure, _, atoms in groups):
        return "ca"
    is_protein = all(structure.is_protein[atoms].all() for structure, _, atoms in groups)
    return "heavy" if is_protein else "all"


def _roles(groups: list[SiteGroup], n_rows: int, min_plddt: float | None) -> _Roles:
    roles = _Roles(np.empty(n_rows, int), np.empty(n_rows, bool), np.empty(n_rows, bool))
    for code, (structure, rows, atoms) in enumerate(groups):
        roles.codes[rows] = code
        roles.is_polymer[rows] = roles.is_reference[rows] = polymer_atoms(structure)[atoms]
        if structure.residue_plddt is not None:
            is_disordered = disordered_residues(structure, min_plddt)
            is_ordered = ~is_disordered[structure.atom_residue[atoms]]
            if has_fold(structure, is_disordered) and (is_ordered & roles.is_polymer[rows]).any():
                roles.is_reference[rows] &= is_ordered
    return roles


def _own_bounds(estimator: Any, X: pd.DataFrame, atoms: str) -> np.ndarray:
    if hasattr(estimator, "predicted_quantity") and hasattr(estimator, "predict_interval"):
        return estimator.predict_interval(X, atoms=atoms).to_numpy(np.float64).T
    values = np.asarray(estimator.predict(X), np.float64).ravel()
    return np.vstack([values, np.full((2, len(X)), np.nan)])


def _log_if_positive(bounds: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Take the logarithm in each protein whose values are all positive, as amplitudes are."""
    is_amplitude = (np.bincount(codes, bounds[0] <= 0) == 0)[codes]
    floor = np.where(is_amplitude, _SMALLEST_RATIO * bounds[0], 1)
    return np.where(is_amplitude, np.log(np.maximum(bounds, floor)), bounds)


def _z_scored(bounds: np.ndarray, roles: _Roles) -> np.ndarray:
    """Z-score each protein's values by its reference rows, and take their bounds along."""
    sets_scale = np.zeros(bounds.shape, bool)
    sets_scale[0] = roles.is_reference
    sets_scale &= np.isfinite(bounds)
    scores = z_scores(np.nan_to_num(bounds).ravel(), np.tile(roles.codes, 3), sets_scale.ravel())
    return np.where(np.isnan(bounds), np.nan, scores.reshape(bounds.shape))


def _rescaled(bounds: np.ndarray, is_reference: np.ndarray) -> np.ndarray:
    """Turn one protein's z-scores, with their bounds, into z-scores among its reference rows.

    The true values there vary as much as the predictions do, plus the error that the interval
    allows for. That sum stays near 1 for a model which already leaves disorder out of its scale.
    """
    value, low, high = bounds[:, is_reference]
    variance = value.var() + np.mean(((high - low) / _DEVIATIONS_PER_INTERVAL) ** 2)
    if np.isnan(variance):  # without an interval, the reference takes over the whole spread
        variance = value.var() / bounds[0].var() if value.var() else 1
    return (bounds - value.mean()) / np.sqrt(variance or 1)


def _without_disorder(
    X: pd.DataFrame, group: SiteGroup, min_plddt: float | None
) -> tuple[np.ndarray, pd.DataFrame] | None:
    """Give the rows outside long disordered stretches, and their sites with those cut off.

    A long tail bends the whole profile, by its arbitrary contacts and by the rigid-body motion
    that it lends, and no rescaling undoes that. A short one is not worth a second prediction.
    """
    structure, rows, atoms = group
    # A short loop stays even below `min_plddt`, since cutting it would make two false termini.
    is_cut = disordered_residues(structure) & disordered_residues(structure, min_plddt)
    is_worthwhile = is_cut.sum() >= _DISORDER_WORTH_CUTTING * structure.n_residues
    if not is_worthwhile or structure.basis is not None:  # a part would lose the lattice
        return None
    is_kept = ~is_cut[structure.atom_residue]
    rows, atoms = rows[is_kept[atoms]], atoms[is_kept[atoms]]
    sites = X.iloc[rows].assign(
        structure=structure.subset(is_kept), atom_index=(is_kept.cumsum() - 1)[atoms]
    )
    return rows, sites
