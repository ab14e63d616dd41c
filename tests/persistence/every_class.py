"""A small model around each allowed class, to be saved under some libraries and read under others.

`python -m tests.persistence.every_class FOLDER` saves them, as it did for tests/models_v2.
"""

import json
import sys
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import f_regression
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import skbfactor as skb
from skbfactor.persistence import ALLOWED_CLASSES

NETWORK = {"width": 8, "n_layers": 1, "n_members": 1, "n_epochs": 1}
MEMBERS = [("weak", Ridge(100.0)), ("strong", Ridge(0.01))]
OPTIONS = {
    "Pipeline": {"steps": [("ridge", Ridge())]},
    "FeatureUnion": {"transformer_list": [("scaled", StandardScaler()), ("raw", "passthrough")]},
    "ColumnTransformer": {
        "transformers": [("first", StandardScaler(), [0])],
        "remainder": "passthrough",
    },
    "TransformedTargetRegressor": {"func": np.log, "inverse_func": np.exp},
    "SimpleImputer": {"add_indicator": True},
    "MissingIndicator": {"features": "all"},
    "QuantileTransformer": {"n_quantiles": 20},
    "FunctionTransformer": {"func": np.log1p},
    "RandomForestRegressor": {"n_estimators": 3},
    "ExtraTreesRegressor": {"n_estimators": 3},
    "GradientBoostingRegressor": {"n_estimators": 5},
    "HistGradientBoostingRegressor": {"max_iter": 5},
    "XGBRegressor": {"n_estimators": 5},
    "XGBRFRegressor": {"n_estimators": 5},
    "StackingRegressor": {"estimators": MEMBERS},
    "VotingRegressor": {"estimators": MEMBERS, "weights": [1, 3]},
    "MLPRegressor": {"hidden_layer_sizes": (4,), "max_iter": 5},
    "SelectKBest": {"score_func": f_regression, "k": 1},
    "SelectPercentile": {"score_func": f_regression, "percentile": 50},
    "SelectFpr": {"score_func": f_regression, "alpha": 1.0},
    "SelectFdr": {"score_func": f_regression, "alpha": 1.0},
    "SelectFwe": {"score_func": f_regression, "alpha": 1.0},
    "GenericUnivariateSelect": {"score_func": f_regression, "mode": "k_best", "param": 1},
    "SelectFromModel": {"estimator": Ridge()},
    "RFE": {"estimator": Ridge()},
    "RFECV": {"estimator": Ridge(), "cv": 2},
    "SequentialFeatureSelector": {"estimator": Ridge(), "cv": 2},
    "GraphNetworkRegressor": NETWORK,
    "SequenceNetworkRegressor": NETWORK,
    "ContactPredictor": NETWORK,
    "LinearDescriptorRegressor": {"network": skb.SequenceNetworkRegressor()},
    "BlendedRegressor": {"main": skb.GNMRegressor(), "other": skb.ANMRegressor()},
}
# These need an extra to be fitted, so they are saved unfitted. The zoo's tests load fitted ones.
UNFITTED = {
    *("ESMFeaturizer", "GraphNetworkRegressor", "SequenceNetworkRegressor", "ContactPredictor"),
    "SpringNetworkRegressor",
}


def sample():
    X, y = skb.load_bfactors(skb.example_path("1hpv"))
    return X[:60], y[:60]


def features():
    return make_union(skb.FRIFeaturizer((3,)), skb.FRIFeaturizer((8,)))


def model_around(name):
    """Give a model that holds the class of this dotted name, fitted if the class can predict."""
    module, _, short = name.rpartition(".")
    cls, (X, y) = getattr(import_module(module), short), sample()
    if short == "FrozenEstimator":
        return cls(make_pipeline(features(), Ridge()).fit(X, y))
    if short in ("NormalizedTargetRegressor", "PerProteinRegressor"):
        return cls(make_pipeline(features(), Ridge())).fit(X, y)
    if short == "OneHotEncoder":
        return make_pipeline(make_column_transformer((cls(), ["residue_name"])), Ridge()).fit(X, y)
    part = cls(**OPTIONS.get(short, {}))
    if short in UNFITTED:
        return part
    if hasattr(part, "split"):
        return RidgeCV(cv=part)
    if short.endswith("Target"):
        return skb.NormalizedTargetRegressor(make_pipeline(features(), Ridge()), [part]).fit(X, y)
    steps = [part] if module == "skbfactor" else [features(), part]
    if hasattr(part, "transform") and not short.endswith("Regressor"):
        steps.append(Ridge())
    with warnings.catch_warnings(action="ignore"):  # so small a fit need not converge
        return make_pipeline(*steps).fit(X, y)


def fingerprint(model):
    """Give the predictions of a fitted model, and the text of an unfitted one's parameters."""
    is_fitted = hasattr(model, "steps") or any(name.endswith("_") for name in vars(model))
    if is_fitted or type(model).__name__ == "FrozenEstimator":
        return np.asarray(model.predict(sample()[0]), float)
    return np.frombuffer(repr(getattr(model, "cv", model)).encode(), np.uint8).astype(float)


def save(folder):
    folder.mkdir(exist_ok=True)
    predictions = {}
    for name in sorted(ALLOWED_CLASSES):
        model = model_around(name)
        skb.save_model(model, folder / f"{name}.skbf")
        predictions[name] = fingerprint(model).tolist()
    (folder / "predictions.json").write_text(json.dumps(predictions))


def check(folder):
    predictions = json.loads((folder / "predictions.json").read_text())
    assert predictions, f"{folder} holds no models"
    for name, expected in predictions.items():
        model = skb.load_model(folder / f"{name}.skbf")
        np.testing.assert_allclose(fingerprint(model), expected, 1e-4, 1e-4, err_msg=name)


if __name__ == "__main__":
    save(Path(sys.argv[1]))
