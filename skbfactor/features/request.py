"""One call of a featurizer: what is cached already, what must be computed, and on which atoms."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from copy import copy
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skbfactor._base.configuration import get_config
from skbfactor._base.exceptions import InputError
from skbfactor.features.cache import CACHE, NOTES
from skbfactor.features.identity import cache_key, excuse_changes, snapshot
from skbfactor.structure.residues import SLOT_CA
from skbfactor.structure.sites import SiteGroup
from skbfactor.structure.structure import Structure

Block = tuple[Hashable, ...]  # one value of each of the featurizer's `column_parameters`


class Computed(NamedTuple):
    """What one call of `featurize` gave, for some blocks of equal width."""

    blocks: list[Block]
    names: list[str]
    values: np.ndarray


class FeatureRequest:
    """Gather a featurizer's blocks of columns from the cache, and featurize the rest."""

    def __init__(self, featurizer: Any) -> None:
        self.featurizer = featurizer
        self.parameters = [
            name for name in featurizer.column_parameters if _is_listing(getattr(featurizer, name))
        ]
        self.blocks: list[Block] = list(
            product(*(getattr(featurizer, name) for name in self.parameters))
        )
        self.identity = snapshot(featurizer, self.parameters)
        self.config = get_config()
        self.key = cache_key(self.identity, self.config)
        self._has_run = False

    def __enter__(self) -> FeatureRequest:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_run and not type(self.featurizer).__module__.startswith("skbfactor."):
            excuse_changes(self.identity, snapshot(self.featurizer, self.parameters), self.config)

    def site_values(self, group: SiteGroup, computed: Computed | None = None) -> np.ndarray:
        """Give the rows of one structure's sites, with what a worker has `computed` for it."""
        level, rows = level_and_rows(group)
        subject = self.key, group.structure.digest, level
        found = CACHE.find(subject, self.blocks, self.config) if self.featurizer.cacheable else {}
        if missing := [block for block in self.blocks if block not in found]:
            computed = computed or self.compute(group.structure, level, missing)
            self._check_names(computed)
            width = len(computed.names) // len(computed.blocks)
            fresh = {
                block: computed.values[:, number * width : (number + 1) * width]
                for number, block in enumerate(computed.blocks)
            }
            if self.featurizer.cacheable:
                CACHE.store(subject, fresh, self.config)
            found = found | fresh
        return np.concatenate([found[block] for block in self.blocks], axis=1)[rows]

    def missing_blocks(self, group: SiteGroup) -> list[Block]:
        subject = self.key, group.structure.digest, level_and_rows(group)[0]
        found = CACHE.find(subject, self.blocks, self.config)
        return [block for block in self.blocks if block not in found]

    def compute(self, structure: Structure, level: str, blocks: list[Block]) -> Computed:
        """Featurize all the sites of a level, with the parameters narrowed to these blocks."""
        self._has_run, featurizer = True, self.featurizer
        if len(blocks) < len(self.blocks):
            featurizer = copy(featurizer)
            listings = [tuple(dict.fromkeys(values)) for values in zip(*blocks, strict=True)]
            vars(featurizer).update(zip(self.parameters, listings, strict=True))
            blocks = list(product(*listings))
        names, values = featurized(featurizer, structure, structure.site_atoms(level))
        if len(names) % len(blocks):
            raise ValueError(
                f"each value of {type(featurizer).__name__}'s column_parameters must give as many "
                f"columns as any other; got {len(names)} columns for {len(blocks)} values"
            )
        return Computed(blocks, names, values)

    def compute_in_worker(self, task: tuple[SiteGroup, list[Block]]) -> Computed | None:
        """Give None for what the caller must do itself, to meet its error or to use its code.

        A worker imports the user's modules for itself, and may hold an older version of them.
        """
        group, blocks = task
        with FeatureRequest(self.featurizer) as here, suppress(InputError):
            if {here.identity.code, here.key.code} & {self.identity.code, self.key.code}:
                return here.compute(group.structure, level_and_rows(group)[0], blocks)
        return None

    def known_names(self) -> list[str] | None:
        """Give the columns' names, if every block has been computed on some structure."""
        found = NOTES.find(self.key, self.blocks, self.config)
        if all(block in found for block in self.blocks):
            return [name for block in self.blocks for name in found[block].tolist()]
        return None

    def _check_names(self, computed: Computed) -> None:
        """Note the names. Columns that vary with the structure would be joined out of line."""
        blocks, names, _ = computed
        found = NOTES.find(self.key, blocks, self.config)
        if not all(block in found for block in blocks):
            fresh = dict(zip(blocks, np.array(names).reshape(len(blocks), -1), strict=True))
            NOTES.store(self.key, fresh | found, self.config)
            if not found:
                return
            found = fresh | found
        expected = [name for block in blocks for name in found[block].tolist()]
        if names != expected:
            raise ValueError(
                f"{type(self.featurizer).__name__}.featurize must give the same columns for every "
                f"structure; got {expected[:8]} and then {names[:8]}"
            )


def featurized(
    featurizer: Any, structure: Structure, atoms: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Call `featurize`, and give its names and a copy of its values, as floats."""
    table = featurizer.featurize(structure, atoms)
    method = f"{type(featurizer).__name__}.featurize"
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"{method} must return a DataFrame; got {type(table).__name__}")
    if len(table) != len(atoms) or not len(table.columns):
        raise ValueError(
            f"{method} must return a row for each of the {len(atoms)} atoms, and at least one "
            f"column; got the shape {table.shape}"
        )
    values = table.to_numpy(copy=True)
    if values.dtype not in (np.float32, np.float64):
        try:
            values = table.astype(np.float64).to_numpy(copy=True)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{method} must return only numbers: {error}") from None
    return list(map(str, table.columns.tolist())), values


def level_and_rows(group: SiteGroup) -> tuple[str, np.ndarray | slice]:
    """Give the smallest of "ca", "heavy" and "all" that holds the sites, and their rows in it."""
    structure, _, atoms = group
    if atoms.tobytes() == structure.alpha_carbons.tobytes():
        return "ca", slice(None)
    if not structure.is_protein[atoms].all():
        return "all", atoms
    level = "ca" if (structure.atom_slot[atoms] == SLOT_CA).all() else "heavy"
    return level, structure.site_atoms(level).searchsorted(atoms)


def _is_listing(value: Any) -> bool:
    """Tell whether a parameter lists plain values, which can name blocks by themselves."""
    is_sequence = isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)
    return is_sequence and len(value) > 0 and all(map(np.isscalar, value))
