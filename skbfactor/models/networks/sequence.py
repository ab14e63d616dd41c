"""Dilated convolutions along the sequence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skbfactor._base.exceptions import InputError
from skbfactor._base.parallel import parallel_map
from skbfactor.features.packing.residues import CHAIN_LENGTHS
from skbfactor.kernels.runs import run_starts, steps_from_ends
from skbfactor.models.networks.base import NetworkRegressor, features_at, refuse_other_than_protein
from skbfactor.models.networks.ensemble import scaled
from skbfactor.networks.architectures import convolutions
from skbfactor.networks.layers import Array, Graph, Layers
from skbfactor.networks.linear import Design, window_design
from skbfactor.structure.sites import SiteGroup, naming_protein, structure_groups
from skbfactor.structure.structure import Structure

_END_REACHES = (2, 8, 40)  # residues
_RESIDUES_AT_ONCE = 1024  # enough to hide the cost of a call, and few enough for the cache


def sequence_graph(*structures: Structure) -> Graph:
    """Describe each chain from its sequence alone; a chain does not see the others."""
    types = [structure.residue_type[structure.is_amino_acid] for structure in structures]
    chains = [structure.residue_chain[structure.is_amino_acid] for structure in structures]
    owner = np.arange(len(structures)).repeat([len(part) for part in types])
    chain = (run_starts(owner, np.concatenate(chains)).cumsum() - 1).astype(np.int32)
    sizes = np.bincount(chain).astype(np.float32)
    from_start, from_end = steps_from_ends(chain)
    ends = [np.exp(-steps / reach) for steps in (from_start, from_end) for reach in _END_REACHES]
    length = np.log((from_start + from_end + 1).clip(*CHAIN_LENGTHS))
    return {
        "residue_type": np.concatenate(types).astype(np.int32),
        "residue_features": np.column_stack([*ends, length]).astype(np.float32),
        "residue_share": np.ones(len(chain), np.float32),
        "residue_chain": chain,
        "chain_size": sizes,
        "chain_protein": np.arange(len(sizes), dtype=np.int32),
        "protein_size": sizes,
    }


def _bundles(groups: list[SiteGroup]) -> list[list[SiteGroup]]:
    """Put short proteins together, so that one pass serves many."""
    bundles: list[list[SiteGroup]] = []
    n_residues = _RESIDUES_AT_ONCE
    for group in groups:
        if n_residues >= _RESIDUES_AT_ONCE:
            bundles.append([])
            n_residues = 0
        bundles[-1].append(group)
        n_residues += group.structure.n_residues
    return bundles


class SequenceNetworkRegressor(NetworkRegressor):
    """An ensemble of convolutional networks that read each chain's sequence.

    Coordinates are never used to predict. Fitting needs the `train` extra; predicting does not.

    Parameters
    ----------
    featurizer : transformer, optional
        Its columns are added to each residue's inputs; `ESMFeaturizer`, for example.
    auxiliary : transformer, optional
        A structure featurizer whose columns are learned as side targets, from the training
        proteins that have coordinates. That teaches burial and secondary structure.
    width, n_layers : int
        The size of a residue's state, and the number of convolutions.
    n_epochs, batch_size, learning_rate, weight_decay, dropout
        The training schedule; `batch_size` counts residues.
    n_members, random_state, n_jobs, verbose
        As in `GraphNetworkRegressor`.
    """

    _output_axis = "residue"

    def __init__(
        self,
        featurizer: Any = None,
        *,
        auxiliary: Any = None,
        width: int = 96,
        n_layers: int = 6,
        n_members: int = 1,
        n_epochs: int = 12,
        batch_size: int = 4096,
        learning_rate: float = 0.004,
        weight_decay: float = 0.1,
        dropout: float = 0.2,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.featurizer = featurizer
        self.auxiliary = auxiliary
        self.width = width
        self.n_layers = n_layers
        self.n_members = n_members
        self.n_epochs = n_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _graph(self, *structures: Structure) -> Graph:
        graph = sequence_graph(*structures)
        if self.featurizer_ is not None:
            added = [features_at(self.featurizer_, one, self._anchors(one)) for one in structures]
            graph["residue_features"] = np.hstack([graph["residue_features"], np.vstack(added)])
        return graph

    def _linear_design(self, structure: Structure, descriptors: str) -> Design:
        if descriptors != "all":
            raise ValueError(f"descriptors must be 'all' for a sequence; got {descriptors!r}")
        return window_design(scaled(self._graph(structure), self.scaling_))

    def _output_rows(self, structure: Structure, atoms: np.ndarray) -> np.ndarray:
        refuse_other_than_protein(structure, atoms)
        return structure.atom_residue[atoms]

    def _predict_sites(self, X: pd.DataFrame) -> np.ndarray:
        bundles, values = _bundles(structure_groups(X)), np.empty((len(X), 2))
        # A featurizer, such as a language model, may be too heavy to load in each process.
        is_light = self.featurizer_ is None
        outcomes = parallel_map(
            self._attempt_bundle, bundles, self.n_jobs, "python" if is_light else "compiled"
        )
        for bundle, outcome in zip(bundles, list(outcomes), strict=True):
            if outcome is None:  # one at a time, so that the refusal names its protein
                outcome = np.vstack([self._predict_named(X, group) for group in bundle])
            values[np.concatenate([group.rows for group in bundle])] = outcome
        return values

    def _attempt_bundle(self, bundle: Sequence[SiteGroup]) -> np.ndarray | None:
        try:
            return self._predict_bundle(bundle)
        except InputError:
            return None

    def _predict_named(self, X: pd.DataFrame, group: SiteGroup) -> np.ndarray:
        with naming_protein(X, group):
            return self._predict_bundle([group])

    def _predict_bundle(self, bundle: Sequence[SiteGroup]) -> np.ndarray:
        rows, start = [], 0
        for structure, _, atoms in bundle:
            rows.append(start + self._output_rows(structure, atoms))
            start += structure.n_residues
        graph = self._graph(*(group.structure for group in bundle))
        return self._run_members(graph, np.concatenate(rows))

    def _forward(self, net: Layers, graph: Graph) -> tuple[Array, Array]:
        state = convolutions(net, graph, width=self.width, n_layers=self.n_layers)
        output = net.dense("output", state, 2, gain=0.1)
        return output + net.context("output_context", state, graph, 2), state
