"""How much a fitted model's score owes to each featurizer, or to each of its columns."""

from collections import Counter
from collections.abc import Iterator
from copy import copy, deepcopy
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch, check_random_state

from skbfactor._base.parameters import check_choice, check_integer
from skbfactor.features.base import SiteFeaturizer
from skbfactor.metrics import bootstrap_interval, correlation_by_protein, warn_of_training_entries
from skbfactor.structure.sites import check_target, structure_groups

Path = tuple[str, ...]


class _ShuffledTransform:
    """Stands in for one featurizer's `transform`, and shuffles some columns within each protein."""

    def __init__(self, featurizer: SiteFeaturizer, path: Path) -> None:
        self.featurizer, self.path = copy(featurizer), path
        self.columns: slice | None = None
        self.seed = 0
        self.outputs: dict[Any, Any] = {}
        featurizer.__dict__["transform"] = self

    def __call__(self, X: pd.DataFrame) -> Any:
        groups = structure_groups(X)
        key = tuple(
            (structure, rows.tobytes(), atoms.tobytes()) for structure, rows, atoms in groups
        )
        if key not in self.outputs:
            self.outputs[key] = self.featurizer.transform(X)
        output = self.outputs[key]
        values = np.array(output)
        for structure, rows, _ in groups if self.columns else ():
            random = np.random.default_rng([self.seed, int(structure.fingerprint, 16)])
            values[rows, self.columns] = values[random.permutation(rows), self.columns]
        if isinstance(output, pd.DataFrame):
            return pd.DataFrame(values, X.index, output.columns)
        return values


def feature_importance(
    model: Any,
    X: pd.DataFrame,
    y: Any,
    *,
    by: str = "featurizer",
    n_repeats: int = 5,
    method: str = "pearson",
    random_state: Any = 0,
) -> pd.DataFrame:
    """Measure how far the per-protein score falls when features are shuffled.

    Rows are shuffled within each protein, and a featurizer's columns move together. Features that
    say the same thing hide each other, so a low importance does not show that one is useless alone.

    Parameters
    ----------
    model : fitted regressor
        Any that holds featurizers: in a pipeline, union, `ColumnTransformer`, stack or search.
    X, y
        Proteins that the model was not fitted on. The score is against `y` as it is given.
    by : {"featurizer", "column"}
    n_repeats : int
        How many shuffles are averaged.
    method : {"pearson", "spearman"}
    random_state : int, optional

    Returns
    -------
    DataFrame
        A row for each featurizer, by its step's name, or for each column, as "step__column", with
        the most important first. `importance` is the mean loss of correlation, and `low` and
        `high` are its 95% bootstrap interval over the proteins.

    References
    ----------
    Breiman (2001), Random forests, Machine Learning 45, 5.

    Examples
    --------
    >>> import skbfactor as skb
    >>> from sklearn.linear_model import Ridge
    >>> model = skb.make_bfactor_pipeline(Ridge()).fit(*skb.load_bfactors(skb.example_path("1tii")))
    >>> X, y = skb.load_bfactors(skb.example_path("1hpv"))
    >>> sorted(skb.feature_importance(model, X, y).index)
    ['graphletfeaturizer', 'packingfeaturizer']
    """
    check_choice("by", by, ("featurizer", "column"))
    check_integer("n_repeats", n_repeats)
    y = check_target(X, y)
    warn_of_training_entries(model, X)
    model = deepcopy(model)
    transforms = _intercept_featurizers(model)
    seeds = check_random_state(random_state).randint(2**31 - 1, size=n_repeats).tolist()

    def scores() -> np.ndarray:
        with parallel_config(backend="threading"):  # other processes would work on copies
            return correlation_by_protein(X, y, model.predict(X), method=method).to_numpy()

    def shuffled_scores(step: list[_ShuffledTransform], columns: slice, seed: int) -> np.ndarray:
        for transform in transforms:
            transform.columns, transform.seed = columns if transform in step else None, seed
        return scores()

    baseline, found = scores(), {}
    for name, step in _used_steps(transforms, model).items():
        parts = {name: slice(None)}
        if by == "column":
            names = step[0].featurizer.get_feature_names_out()
            parts = {f"{name}__{column}": slice(k, k + 1) for k, column in enumerate(names)}
        for label, columns in parts.items():
            shuffled = np.mean([shuffled_scores(step, columns, seed) for seed in seeds], axis=0)
            losses = pd.Series(baseline - shuffled)
            found[label] = losses.mean(), *bootstrap_interval(losses)
    table = pd.DataFrame.from_dict(found, orient="index", columns=["importance", "low", "high"])
    return table.rename_axis(by).sort_values("importance", ascending=False, kind="stable")


def _intercept_featurizers(model: Any) -> list[_ShuffledTransform]:
    # A stack lists its members twice, and only once with their names.
    found = sorted(_featurizers(model, ()), key=lambda pair: len(pair[1]))
    distinct = {id(step): (step, path) for step, path in found}
    return [_ShuffledTransform(step, path) for step, path in distinct.values()]


def _featurizers(part: Any, path: Path) -> Iterator[tuple[SiteFeaturizer, Path]]:
    """Find the featurizers in an estimator, each with the names of the steps that lead to it."""
    if isinstance(part, SiteFeaturizer):
        yield part, path or (type(part).__name__.lower(),)
    elif isinstance(part, Bunch):
        yield from _featurizers(list(part.items()), path)
    elif isinstance(part, BaseEstimator | dict):
        values = part.values() if isinstance(part, dict) else vars(part).values()
        yield from _featurizers(list(values), path)
    elif isinstance(part, tuple) and len(part) > 1 and isinstance(part[0], str):
        yield from _featurizers(part[1], (*path, part[0]))
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _featurizers(item, path)


def _used_steps(
    transforms: list[_ShuffledTransform], model: Any
) -> dict[str, list[_ShuffledTransform]]:
    """Name the featurizers that `predict` called; the others are unfitted templates."""
    by_path: dict[Path, list[_ShuffledTransform]] = {}
    for transform in transforms:
        if transform.outputs:
            by_path.setdefault(transform.path, []).append(transform)
    if not by_path:
        raise ValueError(
            f"this {type(model).__name__} predicts without a featurizer, so there are no features "
            "to shuffle; pass a model such as a pipeline of featurizers and a regressor"
        )
    counts = Counter(path[-1] for path in by_path)
    return {
        path[-1] if counts[path[-1]] == 1 else "__".join(path): step
        for path, step in by_path.items()
    }
