"""What all regressors share."""

from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from skbfactor.metrics import pearson_scorer


class SiteRegressor(RegressorMixin, BaseEstimator):
    """The base of regressors whose `X` is a site table."""

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Give the mean over proteins of Pearson's r between `y` and the predictions."""
        return pearson_scorer(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags
