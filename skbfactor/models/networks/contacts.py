"""Predicting a contact map from one sequence."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from skbfactor._base import limits
from skbfactor._base.parameters import check_choice
from skbfactor.io.fasta import clean_sequence
from skbfactor.kernels.neighbors import neighbors_within
from skbfactor.kernels.runs import steps_from_ends
from skbfactor.kernels.scaling import z_scores
from skbfactor.models.networks.ensemble import NetworkEnsemble, scaled, training_folder
from skbfactor.models.networks.sequence import sequence_graph
from skbfactor.networks.architectures import convolutions
from skbfactor.networks.layers import Array, Graph, Layers
from skbfactor.networks.storage import Example, compact, write_arrays
from skbfactor.structure.residues import SLOT_CA, SLOT_CB
from skbfactor.structure.sites import naming_protein, structure_groups
from skbfactor.structure.structure import Structure, structure_from_sequence

CONTACT_DISTANCES = (8, 12)
_SEPARATION_EDGES = np.array([*range(1, 13), 14, 17, 20, 24, 30, 40, 55, 80, 120, 180, 300])
_PAIR_WIDTH = 32
_PAIRS_AT_ONCE = 4096  # few enough for the processor's cache
_PAIRS_PER_RESIDUE = 12
_N_SAMPLINGS = 3


class ContactPredictor(NetworkEnsemble):
    """A network that gives the probability that two C-beta atoms are within 8 or 12 angstrom.

    It reads one sequence and no alignment, as the NNcon program of Zhang and Kurgan's paper did.
    A fitted one is `load_pretrained("seqgnm").regressor_.contacts_`. Fitting needs the `train`
    extra; predicting does not.

    Parameters
    ----------
    width, n_layers, n_members, random_state, verbose
        As in `SequenceNetworkRegressor`.
    n_epochs, batch_size, learning_rate, weight_decay, dropout
        The training schedule; `batch_size` counts residues.
    """

    def __init__(
        self,
        *,
        width: int = 96,
        n_layers: int = 6,
        n_members: int = 1,
        n_epochs: int = 12,
        batch_size: int = 2048,
        learning_rate: float = 0.004,
        weight_decay: float = 0.1,
        dropout: float = 0.1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.width = width
        self.n_layers = n_layers
        self.n_members = n_members
        self.n_epochs = n_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the contacts within the chains of the structures in `X`. `y` is not used."""
        self._check_parameters()
        with training_folder(None) as folder:
            examples = []
            for number, group in enumerate(structure_groups(X)):
                with naming_protein(X, group):
                    graphs = _sampled_graphs(group.structure)
                files = [folder / f"{number}-{sampling}.npy" for sampling in range(len(graphs))]
                for path, graph in zip(files, graphs, strict=True):
                    write_arrays(path, graph)
                examples.append(Example(files, 1.0))
            self._train(examples, folder)
        self.n_features_in_ = X.shape[1]
        return self

    def contact_map(self, sequence: str, distance: int = 12) -> np.ndarray:
        """Give the symmetric (L, L) probabilities for one sequence, with 0 on the diagonal."""
        check_is_fitted(self, "members_")
        check_choice("distance", distance, CONTACT_DISTANCES)
        length = len(sequence := clean_sequence(sequence, allow_nucleotide_letters=True))
        limits.check_limit(length, limits.DENSE_SIDE, "residues in a map")
        graph = scaled(sequence_graph(structure_from_sequence(sequence)), self.scaling_)
        probability = np.zeros((length, length), np.float32)
        column = CONTACT_DISTANCES.index(distance)
        for net in map(Layers, self.members_):
            sides = self._sides(net, graph)
            for start in range(0, length, n_rows := _PAIRS_AT_ONCE // length + 1):
                rows, columns = np.ogrid[start : min(start + n_rows, length), start:length]
                logits = _pair_logits(net, sides, rows, columns)[..., column]
                probability[start : start + n_rows, start:] += expit(logits) * (rows < columns)
        return (probability + probability.T) / len(self.members_)

    def _sides(self, net: Layers, graph: Graph) -> tuple[Array, Array, Array]:
        state = convolutions(net, graph, width=self.width, n_layers=self.n_layers)
        first, second = (net.dense(name, state, 2 * _PAIR_WIDTH) for name in ("first", "second"))
        return first, second, net.dense("burial", state, 2, gain=0.1)

    def _loss(self, net: Layers, graph: Graph) -> Array:
        xp, sides = net.xp, self._sides(net, graph)
        logits = _pair_logits(net, sides, *graph["pair_residues"].T)
        losses = (xp.logaddexp(0, logits) - graph["pair_in_contact"] * logits).sum(axis=1)
        errors = ((sides[2] - graph["residue_burial"]) ** 2).mean(axis=1) * graph["residue_known"]
        return ((losses * graph["pair_weight"]).sum() / 20 + errors.sum()) / graph[
            "residue_known"
        ].sum()


def _pair_logits(net: Layers, sides: Sequence[Array], first: Array, second: Array) -> Array:
    """Give the logits of pairs of residues, whose two arrays of numbers may be broadcast."""
    left, right = net.take(sides[0], first), net.take(sides[1], second)
    separation = net.xp.searchsorted(_SEPARATION_EDGES, abs(second - first), side="right")
    n_bins = len(_SEPARATION_EDGES) + 1
    by_separation = net.embed("separation", net.xp.arange(n_bins), n_bins, _PAIR_WIDTH) * 5
    hidden = net.take(by_separation, separation)
    hidden += left[..., :_PAIR_WIDTH]
    hidden += right[..., :_PAIR_WIDTH]
    hidden += (left[..., _PAIR_WIDTH:] * 0.3) * right[..., _PAIR_WIDTH:]
    hidden = net.relu(hidden, np.zeros(_PAIR_WIDTH, np.float32))
    return net.dense("pair", hidden, 2, gain=0.3) + net.embed("prior", separation, n_bins, 2) * 3


def _sampled_graphs(structure: Structure) -> list[Graph]:
    """Draw pairs with log-uniform separations, weighted so that they stand for all pairs."""
    random, graph = np.random.default_rng(int(structure.fingerprint, 16)), sequence_graph(structure)
    points = structure.positions[structure.residue_atoms(SLOT_CB, SLOT_CA)[structure.is_amino_acid]]
    counts = np.column_stack(
        [neighbors_within(points, radius).counts for radius in (9, 13)]
    ).astype(float)
    burial = np.vstack([z_scores(counts[chain]) for chain in structure.chain_slices])
    graph |= {"residue_burial": burial, "residue_known": np.ones(len(points), np.float32)}
    first = np.arange(len(points)).repeat(_PAIRS_PER_RESIDUE)
    room = steps_from_ends(graph["residue_chain"])[1][first]
    graphs = []
    for _ in range(_N_SAMPLINGS):
        separation = np.minimum((room + 1.0) ** random.random(len(first)), room).astype(int)
        chance = np.log1p(1 / np.maximum(separation, 1)) / np.log1p(np.maximum(room, 1))
        distance = np.linalg.norm(points[first + separation] - points[first], axis=1)
        pairs = {
            "pair_residues": np.column_stack([first, first + separation]).astype(np.int32),
            "pair_in_contact": (distance[:, None] < CONTACT_DISTANCES).astype(np.float32),
            "pair_weight": ((room > 0) / chance / _PAIRS_PER_RESIDUE).astype(np.float32),
        }
        graphs.append(compact(graph | pairs))
    return graphs
