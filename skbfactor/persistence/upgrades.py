"""Bringing the state that one release saved to what another expects."""

from typing import Any

import numpy as np

from skbfactor.models.base import SiteRegressor
from skbfactor.targets import is_z_scoring

# scikit-learn has dropped these, and they changed no prediction.
_DROPPED_PARAMETERS = {
    "ColumnTransformer": "force_int_remainder_cols",
    "RidgeCV": "store_cv_values",
    "SGDRegressor": "C",
}


def adapt_scikit_learn_state(cls: type, state: dict[str, Any]) -> None:
    """Change, in place, the state of a scikit-learn estimator to suit the installed release."""
    if dropped := _DROPPED_PARAMETERS.get(cls.__name__):
        state.pop(dropped, None)
    if cls.__name__ in ("LassoCV", "ElasticNetCV") and "n_alphas" in state:  # now part of `alphas`
        n_alphas = state.pop("n_alphas")
        if state["alphas"] is None or isinstance(state["alphas"], str):
            state["alphas"] = n_alphas if isinstance(n_alphas, int) else 100
    if cls.__name__ == "RidgeCV" and state.get("store_cv_results") is None:  # no longer valid
        state["store_cv_results"] = False
    if cls.__name__ == "SimpleImputer" and "statistics_" in state:
        # Releases without this attribute filled in the statistics at their full precision.
        state.setdefault("_fill_dtype", np.asarray(state["statistics_"]).dtype)


def adapt_format_1_state(state: dict[str, Any]) -> None:
    """Change, in place, the state that format 1 holds for one of our estimators."""
    if state.get("walk_share") == 0:  # the first calpha model holds this unused option
        del state["walk_share"]
    if "calibration_" in state:
        # Only a network outside a pipeline was calibrated with its own spread, and every model
        # was calibrated on z-scores, whatever it predicted.
        state["uses_std_"] = isinstance(state["regressor_"], SiteRegressor)
        if not is_z_scoring(state["targets"]):
            state["calibration_"] = {}
