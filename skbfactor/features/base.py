"""What all featurizers share: computing on whole structures, caching, and picking rows."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from skbfactor.features.cache import CACHE
from skbfactor.parallel import map_in_threads
from skbfactor.structure.residues import SLOT_CA
from skbfactor.structure.sites import SiteGroup, check_sites, naming_protein, structure_groups
from skbfactor.structure.structure import Structure


def map_sites(
    X: pd.DataFrame, values_of: Callable[[SiteGroup], np.ndarray], n_jobs: int | None = None
) -> np.ndarray:
    """Compute values for each structure's rows, and put them in the order of `X`."""

    def named(group: SiteGroup) -> np.ndarray:
        with naming_protein(X, group):
            return values_of(group)

    groups = structure_groups(X)
    result = np.empty(0)
    for group, values in zip(groups, map_in_threads(named, groups, n_jobs), strict=True):
        if len(groups) == 1:
            result = values
            continue
        if not len(result):
            result = np.empty((len(X), *values.shape[1:]), values.dtype)
        result[group.rows] = values
    return result


def standardized(values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Z-score each column by some rows; one that is constant up to rounding becomes 0."""
    mean, spread = values[rows].mean(axis=0), values[rows].std(axis=0)
    return (values - mean) / np.where(spread > 1e-9 * abs(mean), spread, np.inf)


class SiteFeaturizer(TransformerMixin, BaseEstimator):
    """The base of featurizers, which learn nothing in `fit`.

    A subclass stores its parameters and `n_jobs`, and defines three methods:

    - `_blocks()` checks the parameters and returns one hashable key for each group of columns
      that can be cached by itself. A key holds every parameter that its values depend on.
    - `_names(block)` names a block's columns.
    - `_compute(structure, blocks, level)` returns an array for each block, with a row for each
      C-alpha (`level="ca"`), heavy atom ("heavy") or residue ("residue").
    """

    n_jobs: int | None

    def _level(self) -> str:
        """Give "ca" if C-alphas can be computed without the other atoms, else a fixed level."""
        return "ca"

    def _blocks(self) -> Sequence[Hashable]:
        raise NotImplementedError

    def _names(self, block: Any) -> list[str]:
        raise NotImplementedError

    def _compute(self, structure: Structure, blocks: list[Any], level: str) -> Sequence[np.ndarray]:
        raise NotImplementedError

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Check the parameters and `X`."""
        self._blocks()
        check_sites(X)
        self.n_features_in_ = X.shape[1]
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> np.ndarray:
        """Do what `fit` and `transform` do, with one check of the parameters."""
        values = self.values(X)
        self.n_features_in_ = X.shape[1]
        return values

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Give one row of features for each site. No row depends on which others are in `X`."""
        return self.values(X)

    def values(self, X: pd.DataFrame) -> np.ndarray:
        """Give what `transform` does, but as an array whatever `set_output` says."""
        blocks = self._blocks()
        return map_sites(X, lambda group: self._site_values(group, blocks), self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`."""
        return np.array([name for block in self._blocks() for name in self._names(block)], object)

    def _site_values(self, group: SiteGroup, blocks: Sequence[Hashable]) -> np.ndarray:
        structure, _, atoms = group
        level = self._level()
        if level == "residue":
            rows = structure.atom_residue[atoms]
        elif level == "ca" and (structure.atom_slot[atoms] == SLOT_CA).all():
            rows = structure.alpha_carbons.searchsorted(atoms)
        else:
            level, rows = "heavy", atoms
        return np.concatenate(self._arrays(structure, blocks, level), axis=1)[rows]

    def _arrays(
        self, structure: Structure, blocks: Sequence[Hashable], level: str
    ) -> list[np.ndarray]:
        subject = structure.digest, type(self).__module__, type(self).__qualname__, level
        return CACHE.fetch(
            subject, blocks, lambda missing: self._compute(structure, missing, level)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        return tags
