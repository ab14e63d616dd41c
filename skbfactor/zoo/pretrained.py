"""Loading the pretrained models, and choosing one for a file."""

from functools import cache
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from skbfactor._base.resources import shipped_folder
from skbfactor.persistence import load_model
from skbfactor.structure.structure import Structure
from skbfactor.zoo.specifications import (
    SPECIFICATIONS,
    Detail,
    best_model_for,
    shipped_table,
    specification,
)


def list_pretrained() -> list[str]:
    """List the names that `load_pretrained` takes."""
    return list(SPECIFICATIONS)


def load_pretrained(name: str, *, n_jobs: int | None = None) -> Any:
    """Load a model of the zoo. Its card is `model_zoo/NAME.md`.

    Parameters
    ----------
    name : str
        One of `list_pretrained()`.
    n_jobs : int, optional
        Cores that work on different structures, or together on a single one.

    Returns
    -------
    fitted regressor
        `solution` predicts RMSF in angstrom, and the others the z-score of log B. Its
        `provenance_` holds the commit, the seed and a hash of the data that it was made from.

    Examples
    --------
    >>> import numpy as np
    >>> import skbfactor as skb
    >>> X, y = skb.load_bfactors(skb.example_path("1tii"))
    >>> skb.load_pretrained("crystal").score(X, np.log(y)) > 0.7
    True
    """
    trained_on = specification(name).trained_on
    model = load_model(shipped_folder("model_zoo") / f"{name}.skbf")
    set_cores(model, n_jobs)
    model.training_entries_ = _training_entries(trained_on)
    return model


def set_cores(estimator: Any, n_jobs: int | None) -> None:
    """Set `n_jobs` on the fitted parts of a model, which `set_params` does not reach."""
    if "n_jobs" in vars(estimator):
        estimator.n_jobs = n_jobs
        return  # its own parts run inside the work that it shares out
    fitted = [part for name, part in vars(estimator).items() if name.endswith("_")]
    for part in [*fitted, *getattr(estimator, "named_steps", {}).values()]:
        if isinstance(part, BaseEstimator):
            set_cores(part, n_jobs)


@cache
def _training_entries(sets: tuple[str, ...]) -> frozenset[str]:
    entries = shipped_table("entries.csv")
    return frozenset(row["id"] for row in entries if row["split"] == "train" and row["set"] in sets)


def pretrained_scores() -> pd.DataFrame:
    """Give each pretrained model's score on each protein of the test sets.

    Returns
    -------
    DataFrame
        The columns set, protein and one for each model of B, which holds Pearson's r against log B
        on C-alphas. Sequence models are scored on each entry's first chain. A model that cannot
        read an entry has NaN.
    """
    return pd.read_csv(shipped_folder("model_zoo") / "test_scores.csv", dtype={"protein": str})


def detail_of(structure: Structure) -> Detail:
    """Say how much a structure's file tells."""
    if structure.coordinates is None:
        return Detail.SEQUENCE
    if not structure.has_side_chains:
        return Detail.TRACE
    return Detail.FULL_ATOM if structure.basis is None else Detail.LATTICE


def choose_model(structure: Structure, *, use_lattice: bool = True) -> tuple[str, str]:
    """Give the name of the model that `auto` picks for a structure, and the reason."""
    detail = detail_of(structure)
    reason = {
        Detail.SEQUENCE: "it is a sequence",
        Detail.TRACE: "it is a C-alpha trace or a backbone",
        Detail.FULL_ATOM: structure.lattice_note,
        Detail.LATTICE: f"it has a valid lattice ({structure.lattice_note})",
    }[detail]
    if detail >= Detail.FULL_ATOM and not use_lattice:
        detail, reason = (
            Detail.FULL_ATOM,
            "it is a full-atom structure, and packing is to be ignored",
        )
    return best_model_for(detail).name, reason
