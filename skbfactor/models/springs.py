"""An elastic network whose springs are learned."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skbfactor._base.parameters import (
    ATOM_LEVELS,
    check_choice,
    check_integer,
    check_positive,
    check_range,
)
from skbfactor._base.progress import progress_bar
from skbfactor._base.quantities import RMSF, UNSTATED
from skbfactor.features.base import map_sites
from skbfactor.features.spring_graph import SpringGraph, spring_graph
from skbfactor.kernels.block_networks import block_covariances, mean_squares, superposed_covariances
from skbfactor.models import spring_atoms, spring_motions
from skbfactor.models.leakage import fitted_sites, warn_of_leakage
from skbfactor.models.motions import ElasticRegressor, Modes
from skbfactor.models.spring_calibration import (
    Calibration,
    Terms,
    fit_interval,
    fit_scale,
    log_size,
)
from skbfactor.models.spring_examples import (
    Example,
    block_labels,
    kind_codes,
    labelled_examples,
    training_graphs,
)
from skbfactor.networks import springs
from skbfactor.networks.layers import Layers
from skbfactor.structure.residues import SLOT_CA
from skbfactor.structure.sites import (
    SiteGroup,
    check_sites,
    check_target,
    naming_protein,
    protein_codes,
    rows_by_code,
    single_structure,
)
from skbfactor.structure.structure import Structure

_MOST_ATOM_EXAMPLES = 200
_SMALLEST_LABEL = 0.01  # of the median; a label of 0 has no logarithm


class Solution(NamedTuple):
    """A structure's network, solved. Each array has a row for each block."""

    structure: Structure
    graph: SpringGraph
    covariances: np.ndarray  # (n, 6, 6)
    fluctuations: np.ndarray  # (n, 3): of translation, of rotation, and in the Gaussian network
    terms: Terms


class SpringNetworkRegressor(ElasticRegressor):
    """An elastic network of rigid residues, whose springs are learned from RMSF.

    Each residue, and each fragment of a ligand or nucleotide, is a rigid block. A small graph
    network sets the strength of the springs between the blocks that touch, the network is solved
    exactly, and a learned head corrects the harmonic result. Each chain is superposed on itself.
    It reads full-atom structures and C-alpha traces, and pLDDT where there is one.

    Parameters
    ----------
    unit_length : int
        The consecutive amino acids that move as one rigid unit. 1 is finest, and much slower.
    width : int
        The size of each block's state in the graph network.
    n_layers : int
        The rounds of messages that precede the springs.
    n_steps : int
        Training steps, each on one batch.
    n_members : int
        Networks that are trained apart, for `n_steps` each. Their springs are averaged, so a
        prediction still takes one solve.
    batch_size : int
        The residues in a batch. A larger protein is learned from in random parts of this size.
    learning_rate, weight_decay, dropout : float
    random_state : int, RandomState or None
    verbose : bool
        Show the progress of training.
    n_jobs : int, optional
        The cores that predict.

    Attributes
    ----------
    members_ : list of dict
        The weights of each network.
    calibration_ : dict of float
        The constants that `calibrate` sets.
    loss_curve_ : list of float
        The loss in each step.

    References
    ----------
    Tama, Gadea, Marques and Sanejouand (2000), Proteins 41, 1, for normal modes of rigid blocks.

    Examples
    --------
    >>> import skbfactor as skb
    >>> X = skb.load_sites(skb.example_path("1hpv"))
    >>> model = skb.load_pretrained("solution")
    >>> model.predict(X).shape, model.modes(X, 3).vectors.shape
    ((198,), (3, 198, 3))
    """

    def __init__(
        self,
        *,
        unit_length: int = 3,
        width: int = 32,
        n_layers: int = 2,
        n_steps: int = 1000,
        n_members: int = 1,
        batch_size: int = 512,
        learning_rate: float = 3e-3,
        weight_decay: float = 0.1,
        dropout: float = 0.15,
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.unit_length = unit_length
        self.width = width
        self.n_layers = n_layers
        self.n_steps = n_steps
        self.n_members = n_members
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @property
    def predicted_quantity(self) -> str:
        """The name of what `predict` gives: rmsf, unless the labels were of another kind."""
        is_rmsf = not getattr(self, "label_kind_", 0) and getattr(self, "takes_logarithm_", True)
        return RMSF.name if is_rmsf else UNSTATED.name

    def fit(
        self, X: pd.DataFrame, y: Any, sample_weight: Any = None, label_kind: Any = "rmsf"
    ) -> Self:
        """Learn the springs. This needs the `train` extra.

        Parameters
        ----------
        X : DataFrame
            Sites. Atoms other than C-alphas teach how much more a side chain moves.
        y : array of shape (n_sites,)
            RMSF in angstrom. Labels with negative values, such as z-scores, are taken to be on a
            logarithmic scale already.
        sample_weight : array of shape (n_sites,), optional
            A protein is visited in proportion to the mean weight of its rows.
        label_kind : {"rmsf", "ensemble", "bfactor"}, or an array with one for each site
            Only "rmsf" teaches the overall level. "ensemble" is the spread of NMR models.
            "bfactor" is crystal B, and the lattice then acts as springs.
        """
        self._check_parameters()
        check_sites(X)
        y, kinds = check_target(X, y), kind_codes(label_kind, len(X))
        self.label_kind_, self.takes_logarithm_ = int(kinds.min()), bool(y.min() >= 0)
        targets = self._logarithm(y)
        offset = float(targets[kinds == self.label_kind_].mean())
        self.calibration_ = Calibration(offset)._asdict()
        examples = labelled_examples(X, targets - offset, sample_weight, kinds)
        self._train(examples)
        self.atom_weights_ = self._fit_atoms(examples)
        self.n_features_in_, self.fitted_sites_ = X.shape[1], fitted_sites(X)
        return self

    def _train(self, examples: list[Example]) -> None:
        from skbfactor.networks.spring_training import PAIRS_PER_BLOCK, train_springs
        from skbfactor.networks.training import Schedule

        seed = int(check_random_state(self.random_state).randint(2**30))
        room = self.batch_size, PAIRS_PER_BLOCK * self.batch_size
        self.loss_curve_: list[float] = []
        with progress_bar("Training", self.n_members * self.n_steps, show=self.verbose) as advance:

            def after_step(loss: float) -> None:
                self.loss_curve_.append(loss)
                advance()

            self.members_ = train_springs(
                training_graphs(examples, self.unit_length, room, np.random.default_rng(seed)),
                Schedule(1, self.batch_size, self.learning_rate, self.weight_decay, self.dropout),
                width=self.width,
                n_layers=self.n_layers,
                n_steps=self.n_steps,
                n_members=self.n_members,
                seed=seed,
                after_step=after_step,
            )

    def _check_parameters(self) -> None:
        for name, least in ("width", 4), ("n_layers", 0), ("n_steps", 1), ("batch_size", 32):
            check_integer(name, getattr(self, name), least)
        check_integer("unit_length", self.unit_length)
        check_integer("n_members", self.n_members)
        check_positive("learning_rate", self.learning_rate)
        check_range("weight_decay", self.weight_decay, 0, 10)
        check_range("dropout", self.dropout, 0, 0.9)

    def _logarithm(self, y: np.ndarray) -> np.ndarray:
        if not self.takes_logarithm_:
            return y
        return np.log(np.maximum(y, _SMALLEST_LABEL * np.median(y) + 1e-12))

    def _fit_atoms(self, examples: list[Example]) -> np.ndarray:
        """Fit the log of each atom's label over its block's, on a sample of the structures."""
        with_atoms = [e for e in examples if e.weights[e.structure.atom_slot != SLOT_CA].any()]
        designs, ratios = [], []
        for example in with_atoms[:: len(with_atoms) // _MOST_ATOM_EXAMPLES + 1]:
            structure, graph, covariances, *_ = self.solve(example.structure)
            of_blocks = block_labels(example, graph)[0][spring_atoms.atom_blocks(graph)]
            is_labelled = example.weights > 0
            designs.append(spring_atoms.atom_terms(structure, graph, covariances)[is_labelled])
            ratios.append((example.targets - of_blocks)[is_labelled])
        return spring_atoms.fit_ratios(designs, ratios)

    def _springs(self, structure: Structure) -> tuple[SpringGraph, np.ndarray, list[np.ndarray]]:
        """Give the members' geometric mean of each spring's strength, and their blocks' states."""
        check_is_fitted(self, "members_")
        graph = spring_graph(structure, self.unit_length)
        strengths, states = 1.0, []
        for weights in self.members_:
            net = Layers(weights)
            own, state = springs.spring_strengths(net, graph.arrays, self.width, self.n_layers)
            strengths = strengths * own ** (1 / len(self.members_))
            states.append(state)
        return graph, np.asarray(strengths), states

    def solve(self, structure: Structure) -> Solution:
        """Set the springs of one structure, and solve its network."""
        graph, strengths, states = self._springs(structure)
        units, gaussian = map(
            superposed_covariances, graph.stiffness(strengths), graph.node_bodies(), strict=False
        )
        blocks = block_covariances(graph.units, units)
        fluctuations = mean_squares(blocks, gaussian)
        arrays = graph.arrays | {"block_label_kind": np.full(len(blocks), self.label_kind_)}
        outputs = [
            springs.log_rmsf(Layers(weights), arrays, state, fluctuations)
            for weights, state in zip(self.members_, states, strict=True)
        ]
        harmonic, correction, log_spread = np.array(outputs, np.float64).mean(axis=0)
        output, (body, weight) = harmonic + correction, graph.bodies
        level = (np.bincount(body, weight * output) / np.bincount(body, weight))[body]
        size = log_size(np.bincount(body, weight))[body]
        is_trace, ratio = np.full(len(level), not structure.has_side_chains), np.zeros(len(level))
        terms = Terms(level, size, is_trace, output - level, ratio, np.exp(log_spread))
        return Solution(structure, graph, blocks, fluctuations, terms)

    def log_rmsf(self, solution: Solution, atoms: np.ndarray) -> np.ndarray:
        """Give the logarithm of the prediction for some atoms of a solved structure."""
        return self._calibrated(self._site_terms(solution, atoms))

    def _site_terms(self, solution: Solution, atoms: np.ndarray) -> Terms:
        structure, graph, covariances, _, terms = solution
        if (structure.atom_slot[atoms] == SLOT_CA).all():
            return Terms(*np.array(terms)[:, structure.atom_residue[atoms]])
        of_blocks = Terms(*np.array(terms)[:, spring_atoms.atom_blocks(graph)[atoms]])
        design = spring_atoms.atom_terms(structure, graph, covariances)[atoms]
        return of_blocks._replace(ratio=design @ self.atom_weights_)

    def _group_terms(self, group: SiteGroup) -> np.ndarray:
        return np.column_stack(self._site_terms(self.solve(group.structure), group.atoms))

    def _uncalibrated(self, X: pd.DataFrame) -> Terms:
        check_is_fitted(self, "members_")
        return Terms(*map_sites(X, self._group_terms, self.n_jobs, workload="python").T)

    def _calibrated(self, terms: Terms) -> np.ndarray:
        logs = Calibration(**self.calibration_).block_log_rmsf(terms)
        if self.predicted_quantity != RMSF.name:
            return logs + terms.ratio
        return np.log(spring_atoms.atom_rmsf(np.exp(logs), terms.ratio))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Predict each site's fluctuation.

        Returns
        -------
        ndarray of shape (n_sites,)
            RMSF in angstrom, or values in the units of the labels.
        """
        return self._bounds(X)[:, 0]

    def predict_interval(
        self, X: pd.DataFrame, *, atoms: str = "ca", reference: Any = None
    ) -> pd.DataFrame:
        """Predict with a 90% interval, or with the coverage that `calibrate` was given.

        `atoms` and `reference` are those of `NormalizedTargetRegressor.predict_interval`. They
        change nothing here, since RMSF is on one scale for all atoms.

        Returns
        -------
        DataFrame of shape (n_sites, 3)
            The columns rmsf, rmsf_low and rmsf_high, in angstrom.
        """
        check_choice("atoms", atoms, ATOM_LEVELS)
        name = self.predicted_quantity
        return pd.DataFrame(self._bounds(X), X.index, [name, f"{name}_low", f"{name}_high"])

    def _bounds(self, X: pd.DataFrame) -> np.ndarray:
        terms = self._uncalibrated(X)
        warn_of_leakage(self.fitted_sites_, X)
        widths = [0, self.calibration_["low"], self.calibration_["high"]]
        logs = self._calibrated(terms)[:, None] + terms.spread[:, None] * widths
        return np.exp(logs) if self.takes_logarithm_ else logs

    def calibrate(self, X: pd.DataFrame, y: Any, *, coverage: float = 0.9) -> Self:
        """Set seven constants on proteins that `fit` did not see. No weight changes.

        They are the scale, for full-atom structures and for traces; the exponents of a chain's
        level, of its length and of the profile within it; and the interval's width on each side.
        Use it to adapt a model to your own simulations.
        """
        check_range("coverage", coverage, 0.01, 0.999)
        terms, targets = self._uncalibrated(X), self._logarithm(check_target(X, y))
        scale = fit_scale(terms, targets, rows_by_code(protein_codes(X)))
        self.calibration_ = scale._asdict()
        errors = (targets - self._calibrated(terms)) / terms.spread
        self.calibration_ = fit_interval(scale, errors, coverage)._asdict()
        return self

    def sample(self, X: pd.DataFrame, n_models: int, *, random_state: Any = None) -> np.ndarray:
        """Draw a harmonic ensemble of one protein, whose C-alpha RMSF is the predicted one.

        Residues move as rigid bodies along straight lines, so large motions stretch the bonds
        between them. It shows how far things move and what moves together, not other states.

        Returns
        -------
        ndarray of shape (n_models, n_sites, 3)
            Coordinates in angstrom, with each chain superposed on itself.
        """
        check_integer("n_models", n_models, 2)
        if self.predicted_quantity != RMSF.name:
            raise ValueError("an ensemble needs a network that was fitted to RMSF in angstrom")
        group, random = single_structure(X, "sample"), check_random_state(random_state)
        with naming_protein(X, group):
            solution = self.solve(group.structure)
            rmsf = np.exp(self._calibrated(solution.terms))
            network = group.structure, *self._springs(group.structure)[:2]
            coordinates = spring_motions.sample_coordinates(*network, rmsf, n_models, random)
        return coordinates[:, group.atoms]

    def _correlations(self, structure: Structure, atoms: np.ndarray) -> np.ndarray:
        graph, strengths, _ = self._springs(structure)
        blocks, rows = np.unique(spring_atoms.atom_blocks(graph)[atoms], return_inverse=True)
        covariance = spring_motions.whole_covariance(graph, strengths)
        return covariance.cross_correlations(blocks)[np.ix_(rows, rows)]

    def _modes(self, structure: Structure, atoms: np.ndarray, n_modes: int) -> Modes:
        graph, strengths, _ = self._springs(structure)
        values, motions = spring_motions.whole_covariance(graph, strengths).modes(n_modes)
        return Modes(values, spring_motions.atom_motions(structure, graph, motions, atoms))
