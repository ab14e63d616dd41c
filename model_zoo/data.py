"""The labelled sets that the zoo is trained and scored on."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import set_index
from skbfactor import InputError
from skbfactor.io.entries import read_entry
from skbfactor.structure.sites import Sites, labelled_table
from skbfactor.zoo.pretrained import detail_of
from skbfactor.zoo.specifications import Detail

SEED = 0  # of every network in the zoo


class LabelledSet(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    origin: np.ndarray  # the name of each row's set
    files: list[Path]


def labelled_sites(row, atoms: str, needs: Detail) -> tuple[Sites, np.ndarray] | None:
    """Read one row of an index; a predicted chain takes the B of its crystal."""
    try:
        entry = read_entry(row.path)
        if detail_of(entry.structure) < needs:
            return None
        if not hasattr(row, "b_crystal"):
            return entry.labelled_sites(atoms)
    except InputError:  # such as a nucleic acid, for a model of proteins
        return None
    b, sites = np.array(row.b_crystal.split(), float), entry.sites("ca")
    return sites._replace(atoms=sites.atoms[b > 0]), b[b > 0]


def load_sets(
    sets: Iterable[str], split: str, atoms: str, needs: Detail = Detail.SEQUENCE, *, without=()
) -> LabelledSet:
    """Join one split of some sets, leaving out the entries that a model cannot read."""
    parts, origins, files = [], [], []
    for name in sets:
        index = set_index(name)
        for row in index[(index["split"] == split) & ~index.index.isin(without)].itertuples():
            if (part := labelled_sites(row, atoms, needs)) is not None:
                parts.append(part)
                origins.append(name)
                files.append(row.path)
    origin = pd.Categorical(origins).take(np.arange(len(parts)).repeat([len(y) for _, y in parts]))
    return LabelledSet(*labelled_table(parts), origin, files)
