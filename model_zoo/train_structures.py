"""How the zoo's networks on structures are built. `python -m model_zoo.train NAME` calls this."""

from argparse import Namespace

import numpy as np
import pandas as pd

import skbfactor as skb
from model_zoo.data import SEED, LabelledSet, load_sets
from skbfactor.structure.sites import structure_groups
from skbfactor.targets import is_alpha_carbon
from skbfactor.zoo.distillation import TEACHER_SHARE
from skbfactor.zoo.specifications import Specification
from skbfactor.zoo.training import set_everywhere

SET_WEIGHTS = {"xray": 1.0, "wide": 1.0, "predicted": 2.0}  # predicted models are scarce
BETTER_INFORMED_SHARE = 0.5


def build(model: Specification, options: Namespace):
    train = load_sets(model.trained_on, "train", model.atoms, model.needs)
    estimator = skb.make_recipe(model.name)
    targets = soft_targets(estimator, model, train)
    set_everywhere(estimator, random_state=SEED, verbose=True)
    start = model.starts_from and skb.load_pretrained(model.starts_from).regressor_
    estimator.fit(
        train.X,
        train.y,
        sample_weight=np.asarray(train.origin.map(SET_WEIGHTS), float),
        soft_targets=targets,
        folder=options.folder,
        start_from=start,
    )
    atoms = "heavy" if model.atoms == "ca" else model.atoms  # side chains take their residue's
    valid = load_sets(model.trained_on, "valid", atoms, model.needs)
    n_residues = pd.Series(is_alpha_carbon(valid.X)).groupby(valid.origin).transform("sum")
    estimator.calibrate(valid.X, valid.y, sample_weight=1 / n_residues.to_numpy())  # sets alike
    return estimator, train.files + valid.files


def soft_targets(estimator, model: Specification, train: LabelledSet) -> np.ndarray:
    """Steady the labels that a network would otherwise memorise; the others get NaN.

    The predicted models are few, and their crystals' B is noisy, so a linear model steadies them.
    A trace says little about its B, so a model that sees the side chains steadies the rest.
    """
    targets, is_predicted = np.full(len(train.y), np.nan), np.asarray(train.origin == "predicted")

    def steady(rows: np.ndarray, teach, share: float) -> None:
        own = skb.PerProteinTarget().transform(np.log(train.y[rows]), X := train.X[rows])
        targets[rows] = own + share * (teach(X, own) - own)

    if is_predicted.any():
        linear = skb.LinearDescriptorRegressor(estimator.regressor)
        steady(is_predicted, lambda X, own: linear.fit(X, own).predict(X), TEACHER_SHARE)
    if model.teacher:
        teacher, is_full = skb.load_pretrained(model.teacher), ~is_predicted
        for structure, rows, _ in structure_groups(train.X):
            is_full[rows] &= structure.has_side_chains
        steady(is_full, lambda X, _: teacher.predict(X), BETTER_INFORMED_SHARE)
    return targets
