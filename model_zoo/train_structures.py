"""How the zoo's networks on structures are built. `python -m model_zoo.train NAME` calls this."""

from argparse import Namespace

import numpy as np
import pandas as pd

import skbfactor as skb
from model_zoo.data import SEED, LabelledSet, load_sets
from skbfactor.targets import is_alpha_carbon
from skbfactor.zoo.distillation import TEACHER_SHARE
from skbfactor.zoo.specifications import Specification
from skbfactor.zoo.training import set_everywhere

SET_WEIGHTS = {"xray": 1.0, "wide": 1.0, "predicted": 2.0}  # predicted models are scarce


def build(model: Specification, options: Namespace):
    train = load_sets(model.trained_on, "train", model.atoms, model.needs)
    estimator = skb.make_recipe(model.name)
    set_everywhere(estimator, random_state=SEED, verbose=True)
    start = model.starts_from and skb.load_pretrained(model.starts_from).regressor_
    estimator.fit(
        train.X,
        train.y,
        sample_weight=np.asarray(train.origin.map(SET_WEIGHTS), float),
        soft_targets=steadied_predicted_models(estimator, train),
        folder=options.folder,
        start_from=start,
    )
    atoms = "heavy" if model.atoms == "ca" else model.atoms  # side chains take their residue's
    valid = load_sets(model.trained_on, "valid", atoms, model.needs)
    n_residues = pd.Series(is_alpha_carbon(valid.X)).groupby(valid.origin).transform("sum")
    estimator.calibrate(valid.X, valid.y, sample_weight=1 / n_residues.to_numpy())  # sets alike
    return estimator, train.files + valid.files


def steadied_predicted_models(estimator, train: LabelledSet) -> np.ndarray | None:
    """Give the predicted models soft targets, mostly from a linear model fitted to them.

    They are so few, and their crystals' B so noisy, that the network would memorise it.
    """
    rows = np.asarray(train.origin == "predicted")
    if not rows.any():
        return None
    X = train.X[rows]
    own = skb.PerProteinTarget().transform(np.log(train.y[rows]), X)
    linear = skb.LinearDescriptorRegressor(estimator.regressor).fit(X, own).predict(X)
    soft_targets = np.full(len(rows), np.nan)
    soft_targets[rows] = own + TEACHER_SHARE * (linear - own)
    return soft_targets
