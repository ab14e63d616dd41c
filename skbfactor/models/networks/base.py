"""What the regressors that are networks share: describing, labelling, the loss, and predicting."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from skbfactor._base.exceptions import InputError
from skbfactor._base.parallel import parallel_map
from skbfactor._base.progress import progress_bar
from skbfactor._base.threads import run_concurrently
from skbfactor.features.packing.perturbations import Copy
from skbfactor.io.files import PathLike
from skbfactor.kernels.scaling import z_scores
from skbfactor.models.base import SiteRegressor
from skbfactor.models.leakage import fitted_sites, warn_of_leakage
from skbfactor.models.networks.ensemble import NetworkEnsemble, scaled, training_folder
from skbfactor.models.networks.labels import Labelled, labelled_structures
from skbfactor.networks.layers import Array, Graph, Layers
from skbfactor.networks.linear import Design
from skbfactor.networks.storage import Example, compact, write_arrays
from skbfactor.structure.residues import SLOT_CA
from skbfactor.structure.sites import Sites, check_target, site_table
from skbfactor.structure.structure import Structure

_OUTLIER_ERROR = 4.5**0.5  # beyond this, the loss grows in proportion to the error
_SPREAD_LOSS_WEIGHT = 0.2
_SIDE_LOSS_WEIGHT = 2.0
_LARGEST_SIDE_TARGET = 3.0


def features_at(featurizer: Any, structure: Structure, atoms: np.ndarray) -> np.ndarray:
    """Apply any fitted featurizer to some atoms of one structure."""
    values = featurizer.transform(site_table([Sites("protein", structure, atoms)]))
    return np.nan_to_num(np.asarray(values, np.float32))


def refuse_other_than_protein(structure: Structure, atoms: np.ndarray) -> None:
    if structure.n_atoms < len(structure.is_protein) and not structure.is_protein[atoms].all():
        raise InputError(
            'this model has no values for ligands or nucleotides; use atoms="ca" or "heavy"'
        )


class NetworkRegressor(SiteRegressor, NetworkEnsemble):
    """A network that predicts a value and its spread for each site."""

    featurizer: Any
    auxiliary: Any
    n_jobs: int | None
    _output_axis: str
    _graph_parameters: tuple[str, ...] = ()  # those that the training graphs depend on

    def _graph(self, structure: Structure) -> Graph:
        raise NotImplementedError

    def _output_rows(self, structure: Structure, atoms: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _forward(self, net: Layers, graph: Graph) -> tuple[Array, Array]:
        """Give the predictions with the logs of their spreads, and each residue's state."""
        raise NotImplementedError

    def _predict_sites(self, X: pd.DataFrame) -> np.ndarray:
        """Give each site's standardised prediction and spread, in two columns."""
        raise NotImplementedError

    def _anchors(self, structure: Structure) -> np.ndarray:
        """Give an atom for each protein residue of the graph."""
        return structure.residue_atoms(SLOT_CA)[structure.is_amino_acid]

    def _linear_design(self, structure: Structure, descriptors: str) -> Design:
        raise NotImplementedError

    def _n_copies(self) -> int:
        return 1

    def _copy(self, structure: Structure, number: int) -> Copy:
        """Give one of the versions of a structure that training sees."""
        return Copy(structure, np.arange(len(structure.atom_residue)))

    def fit(
        self,
        X: pd.DataFrame,
        y: Any,
        sample_weight: Any = None,
        *,
        soft_targets: Any = None,
        folder: PathLike | None = None,
        start_from: Any = None,
    ) -> Self:
        """Train the networks. This needs the `train` extra.

        Parameters
        ----------
        X, y, sample_weight
            The site table, with a label and optionally a weight for each row.
        soft_targets : array of shape (n_sites,), optional
            Steadier values to learn in place of `y`, such as a teacher's; NaN where there is none.
            The spread is still fitted to `y`, so that it stays honest.
        folder : path, optional
            Where to keep the descriptors and a checkpoint of each epoch. An interrupted fit that is
            run again continues from there. By default they go to a temporary folder.
        start_from : fitted network of the same class and size, optional
            Fine-tune its weights instead of starting at random.
        """
        self._check_start(start_from)
        labelled = self._prepare(X, y, sample_weight, soft_targets)
        self.auxiliary_ = None if self.auxiliary is None else clone(self.auxiliary).fit(X, y)
        with training_folder(folder) as path:
            self._train(self._write_examples(X, labelled, path), path, start_from)
        return self

    def _check_start(self, start_from: Any) -> None:
        if start_from is None:
            return
        if type(start_from) is not type(self):
            raise ValueError(f"start_from must be a {type(self).__name__}; got {start_from!r}")
        check_is_fitted(start_from, "members_")

    def _prepare(
        self, X: pd.DataFrame, y: Any, sample_weight: Any, soft_targets: Any = None
    ) -> list[Labelled]:
        """Fit what describes a structure, and give the standardised labels of each."""
        self._check_parameters()
        self.fitted_sites_, y = fitted_sites(X), check_target(X, y)
        self.n_features_in_ = X.shape[1]
        self.featurizer_ = None if self.featurizer is None else clone(self.featurizer).fit(X, y)
        self.target_mean_, self.target_spread_ = float(y.mean()), float(y.std()) or 1.0
        if soft_targets is not None:
            check_target(X, np.nan_to_num(soft_targets), "soft_targets")
            soft_targets = (np.ravel(soft_targets) - self.target_mean_) / self.target_spread_
        y = (y - self.target_mean_) / self.target_spread_
        return labelled_structures(X, y, sample_weight, soft_targets)

    def _write_examples(
        self, X: pd.DataFrame, labelled: list[Labelled], folder: Path
    ) -> list[Example]:
        """Describe each structure once, on disk, unless an earlier run did."""
        examples: list[Example] = []
        try:
            # Files are named after a graph made just now, so edited code finds no stale ones.
            probe = [list(graph.values()) for graph in self._training_graphs(labelled[0])]
            settings = [getattr(self, name) for name in self._graph_parameters]
            write = partial(self._write_example, folder, joblib.hash([probe, repr(settings)]))
            with progress_bar("Describing proteins", len(labelled), show=self.verbose) as advance:
                for example in parallel_map(write, labelled, self.n_jobs):
                    examples.append(example)
                    advance()
        except InputError as error:
            names = X["protein"][X["structure"] == labelled[len(examples)].structure]
            raise InputError(f"{names.iloc[0]}: {error}") from None
        return examples

    def _write_example(self, folder: Path, settings: str, labelled: Labelled) -> Example:
        labels = labelled.atoms, labelled.values, labelled.weights, labelled.shifts
        present = [array for array in labels if array is not None]
        name = joblib.hash([settings, labelled.structure.digest, *present])
        files = [folder / f"{name}-{number}.npy" for number in range(self._n_copies())]
        if not all(path.exists() for path in files):
            for path, graph in zip(files, self._training_graphs(labelled), strict=True):
                write_arrays(path, graph)
        return Example(files, labelled.visits)

    def _training_graphs(self, labelled: Labelled) -> Iterator[Graph]:
        original, side_targets = labelled.structure, self._side_targets(labelled.structure)
        for number in range(self._n_copies()):
            copy = self._copy(original, number)
            graph = self._graph(copy.structure)
            graph |= self._labels(graph, labelled.on_copy(copy))
            if side_targets is not None:
                anchors = copy.source[self._anchors(copy.structure)]
                known = side_targets[original.atom_residue[anchors]]
                padded = np.pad(known, [(0, len(graph["residue_type"]) - len(known)), (0, 0)])
                graph["residue_side_targets"] = padded[:, 1:]
                graph["residue_side_known"] = padded[:, 0].copy()
            yield compact(graph)

    def _labels(self, graph: Graph, labelled: Labelled) -> Graph:
        rows = self._output_rows(labelled.structure, labelled.atoms)
        return labelled.as_arrays(self._output_axis, rows, len(graph[f"{self._output_axis}_type"]))

    def _side_targets(self, structure: Structure) -> np.ndarray | None:
        """Give each residue a 1 if it has side targets, and then those targets."""
        if self.auxiliary_ is None:
            return None
        width = 1 + len(self.auxiliary_.get_feature_names_out())
        targets = np.zeros((len(structure.residue_type), width), np.float32)
        if structure.coordinates is not None:
            anchors = self._anchors(structure)
            values = z_scores(features_at(self.auxiliary_, structure, anchors).astype(float))
            rows = structure.atom_residue[anchors]
            targets[rows, 0] = 1
            targets[rows, 1:] = values.clip(-_LARGEST_SIDE_TARGET, _LARGEST_SIDE_TARGET)
        return targets

    def _loss(self, net: Layers, graph: Graph) -> Array:
        output, state = self._forward(net, graph)
        xp, weights = net.xp, graph[f"{self._output_axis}_importance"]
        error, log_spread = output[:, 0] - graph[f"{self._output_axis}_target"], output[:, 1]
        soft_error = error - graph.get(f"{self._output_axis}_shift", 0)
        huber = 2 * _OUTLIER_ERROR**2 * (xp.sqrt(1 + (soft_error / _OUTLIER_ERROR) ** 2) - 1)
        # The spread is fitted to the errors without pulling on the prediction.
        laplace = abs(net.frozen(error)) * xp.exp(-log_spread) + log_spread
        loss = ((huber + _SPREAD_LOSS_WEIGHT * laplace) * weights).sum() / (weights.sum() + 1e-9)
        if (targets := graph.get("residue_side_targets")) is not None:
            errors = (net.dense("side", state, targets.shape[1], gain=0.1) - targets) ** 2
            loss += _SIDE_LOSS_WEIGHT * (errors.mean(axis=1) * graph["residue_side_known"]).mean()
        return loss

    def predict(self, X: pd.DataFrame, return_std: bool = False) -> Any:
        """Predict for each site.

        Returns
        -------
        mean : ndarray of shape (n_sites,)
            In the units of `y`.
        std : ndarray of shape (n_sites,)
            Only with `return_std`: the expected size of each error, in the same units.
        """
        check_is_fitted(self, "members_")
        warn_of_leakage(self.fitted_sites_, X)
        mean, spread = self._predict_sites(X).T * self.target_spread_
        return (mean + self.target_mean_, spread) if return_std else mean + self.target_mean_

    def _run_members(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        """Give the ensemble's mean and spread at some rows of a graph's output."""
        graph = scaled(graph, self.scaling_)
        members = [partial(self._forward, Layers(weights), graph) for weights in self.members_]
        n_rows = len(graph[f"{self._output_axis}_type"])
        outputs = np.array([output[rows] for output, _ in run_concurrently(members, n_rows)], float)
        means, log_spreads = outputs[:, :, 0], outputs[:, :, 1]
        variance = (2 * np.exp(2 * log_spreads)).mean(axis=0) + means.var(axis=0)
        return np.column_stack([means.mean(axis=0), np.sqrt(variance)])
