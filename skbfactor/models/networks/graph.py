"""Message passing over residue contacts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skbfactor._base.exceptions import InputError
from skbfactor._base.parameters import (
    ATOM_LEVELS,
    ENVIRONMENTS,
    check_choice,
    check_integer,
    check_range,
)
from skbfactor._base.threads import run_concurrently
from skbfactor.features.base import map_sites
from skbfactor.features.cache import CACHE
from skbfactor.features.packing import overview
from skbfactor.features.packing.atoms import alpha_trace
from skbfactor.features.packing.graph import ContactGraph, chain_residues
from skbfactor.features.packing.nucleotides import with_nucleic_chains
from skbfactor.features.packing.perturbations import Copy, perturbed, with_noise
from skbfactor.features.packing.residues import stacked
from skbfactor.models.networks.base import NetworkRegressor, features_at, refuse_other_than_protein
from skbfactor.models.networks.ensemble import scaled
from skbfactor.models.networks.labels import Labelled
from skbfactor.networks.architectures import message_passing
from skbfactor.networks.layers import Array, Graph, Layers
from skbfactor.networks.linear import Design, contact_design
from skbfactor.structure import residues
from skbfactor.structure.sites import SiteGroup
from skbfactor.structure.structure import Structure

_DESCRIPTORS = (
    *("atom_features", "atom_neighbors", "atom_weights"),
    *("residue_features", "residue_neighbors", "residue_gates", "residue_edges"),
)
# A ligand atom's type is its element: C, N, O, P, S, a halogen, or anything else (a metal).
_ELEMENT_SLOTS = np.full(256, 6)
_ELEMENT_SLOTS[[6, 7, 8, 15, 16, 9, 17, 35, 53]] = [0, 1, 2, 3, 4, 5, 5, 5, 5]


class GraphNetworkRegressor(NetworkRegressor):
    """An ensemble of networks that pass messages between touching atoms and residues.

    It starts from the descriptors of `PackingFeaturizer`. Ligands and nucleotides are nodes too,
    and a symmetry mate is an edge back to the residue that it copies. Fitting needs the `train`
    extra; predicting does not.

    Parameters
    ----------
    featurizer : transformer, optional
        Any featurizer, whose columns are added to each atom's inputs.
    auxiliary : transformer, optional
        A featurizer whose columns are learned as side targets. It is used in training only, so it
        may read what the network does not, such as side chains.
    environment : {"isolated", "crystal"}
        Whether symmetry mates are seen.
    atoms : {"heavy", "all", "ca"}
        The sites that the network tells apart. "heavy" sees ligands and nucleotides only as the
        protein's surroundings. "all" also describes nucleic acids as chains, so that it can predict
        for them. "ca" reads only the trace, and other atoms get their residue's value.
    width, n_layers, n_atom_layers, n_neighbors : int
        The size of a residue's state, the rounds of messages between residues and between atoms,
        and the contacts kept for each residue.
    n_fields : int
        How many channels each round spreads across the whole chain or protein, as smooth trends.
    reads_quality : bool
        Whether pLDDT, where there is one, and the scatter of the bond lengths are inputs.
    n_members : int
        The number of networks that are trained and averaged.
    n_epochs, batch_size, learning_rate, weight_decay, dropout
        The training schedule; `batch_size` counts residues.
    coordinate_noise : sequence of float
        For each value, a copy of each structure is trained on with that much noise, in angstrom.
    augment : bool
        Make each noisy copy differ at random in the ways that users' files do: ideal geometry with
        whole side chains, no ligands, one chain cut out, and any noise up to its value. A cut chain
        is z-scored anew, so this is for labels that are z-scores within each protein.
    random_state : int, optional
    n_jobs : int, optional
        Cores that work on different structures, or together on a single one.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    members_ : list of dict
        Each network's weights, as plain arrays.
    loss_curve_ : list of float
        The training loss after each epoch of each network.
    """

    _output_axis = "atom"
    _graph_parameters = ("environment", "atoms", "reads_quality", "coordinate_noise", "augment")

    def __init__(
        self,
        featurizer: Any = None,
        *,
        auxiliary: Any = None,
        environment: str = "isolated",
        atoms: str = "heavy",
        width: int = 96,
        n_layers: int = 5,
        n_atom_layers: int = 2,
        n_neighbors: int = 16,
        n_fields: int = 0,
        reads_quality: bool = False,
        n_members: int = 1,
        n_epochs: int = 12,
        batch_size: int = 4096,
        learning_rate: float = 0.004,
        weight_decay: float = 0.1,
        dropout: float = 0.1,
        coordinate_noise: tuple[float, ...] = (0.0,),
        augment: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.featurizer = featurizer
        self.auxiliary = auxiliary
        self.environment = environment
        self.atoms = atoms
        self.width = width
        self.n_layers = n_layers
        self.n_atom_layers = n_atom_layers
        self.n_neighbors = n_neighbors
        self.n_members = n_members
        self.n_fields = n_fields
        self.reads_quality = reads_quality
        self.n_epochs = n_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.coordinate_noise = coordinate_noise
        self.augment = augment
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("environment", self.environment, ENVIRONMENTS)
        check_choice("atoms", self.atoms, ATOM_LEVELS)
        check_integer("n_atom_layers", self.n_atom_layers, 0)
        check_integer("n_neighbors", self.n_neighbors)
        check_integer("n_fields", self.n_fields, 0)
        check_choice("reads_quality", self.reads_quality, (True, False))
        check_choice("augment", self.augment, (True, False))
        for noise in np.atleast_1d(self.coordinate_noise).tolist() or [self.coordinate_noise]:
            check_range("each of coordinate_noise", noise, 0, 2)

    def _prepare(
        self, X: pd.DataFrame, y: Any, sample_weight: Any, soft_targets: Any = None
    ) -> list[Labelled]:
        labelled = super()._prepare(X, y, sample_weight, soft_targets)
        is_full = all(one.structure.has_side_chains for one in labelled)
        self.needs_side_chains_ = self.atoms != "ca" and is_full
        return labelled

    def _n_copies(self) -> int:
        return np.size(self.coordinate_noise)

    def _copy(self, structure: Structure, number: int) -> Copy:
        noise = np.atleast_1d(self.coordinate_noise)[number]
        in_crystal = self.environment != "isolated"
        random = np.random.default_rng([int(structure.fingerprint, 16), number, in_crystal])
        if noise and self.augment:
            return perturbed(structure, noise, random, keeps_lattice=in_crystal)
        return super()._copy(with_noise(structure, noise, random), number)

    def _as_read(self, structure: Structure) -> Structure:
        """Give the atoms that the network reads, as it reads them."""
        if self.atoms == "ca":
            return alpha_trace(structure)
        if self.atoms == "all":
            return with_nucleic_chains(structure)
        if not structure.n_residues:
            raise InputError('it has no protein, and this model was not made with atoms="all"')
        return structure

    def _contact_graph(self, seen: Structure) -> ContactGraph:
        return ContactGraph(
            seen,
            self.environment,
            is_trace=self.atoms == "ca",
            has_nucleic_chains=self.atoms == "all",
        )

    def _graph(self, structure: Structure) -> Graph:
        seen = self._as_read(structure)
        subject = seen.digest, "contact graph", self.environment, self.atoms, self.n_neighbors
        arrays = CACHE.fetch(subject, _DESCRIPTORS, lambda names: self._describe(seen, names))
        graph = dict(zip(_DESCRIPTORS, arrays, strict=True))
        if self.featurizer_ is not None:
            added = features_at(self.featurizer_, structure, structure.site_atoms(self.atoms))
            added = np.pad(added, [(0, len(seen.atom_residue) - len(added)), (0, 0)])
            graph["atom_features"] = np.hstack([graph["atom_features"], added])
        in_chain = chain_residues(seen, self.atoms == "all")
        kind = seen.residue_type[seen.atom_residue].astype(np.int32)
        by_element = _ELEMENT_SLOTS[seen.atom_element]
        slot = np.where(in_chain[seen.atom_residue], seen.atom_slot, by_element)
        return {
            **graph,
            **self._overview(seen, in_chain),
            "atom_type": (kind * residues.N_SLOTS + slot).astype(np.int32),
            "atom_residue": seen.atom_residue,
            "residue_type": seen.residue_type.astype(np.int32),
            "residue_size": np.bincount(seen.atom_residue).astype(np.float32),
        }

    def _overview(self, seen: Structure, in_chain: np.ndarray) -> Graph:
        shares = overview.residue_shares(seen, in_chain, self.reads_quality)
        chain, anchors = overview.chain_codes(seen, in_chain), seen.residue_atoms(residues.SLOT_CA)
        sizes = np.bincount(chain, shares).astype(np.float32)
        graph = {
            "residue_anchor": anchors.astype(np.int32),
            "residue_share": shares,
            "residue_chain": chain,
            "chain_size": sizes,
            "chain_protein": np.zeros(len(sizes), np.int32),
            "protein_size": sizes.sum(keepdims=True),
        }
        if self.n_fields:
            points = seen.positions[anchors]
            graph["residue_in_chain"] = overview.harmonics(points, chain, shares)
            graph["residue_in_chain"][~in_chain] = 0
            graph["residue_in_protein"] = overview.harmonics(points, np.zeros_like(chain), shares)
        if self.reads_quality:
            graph["residue_quality"] = overview.quality_columns(seen, shares)
        return graph

    def _describe(self, seen: Structure, names: list[str]) -> list[np.ndarray]:
        graph = self._contact_graph(seen)
        jobs: list[Callable[[], Any]] = [
            lambda: stacked(graph.atom_columns()),
            lambda: stacked(graph.residue_columns()),
            lambda: graph.edges(self.n_neighbors),
            graph.nearest_atoms,
        ]
        atoms, nodes, edges, nearest = run_concurrently(jobs, graph.n_own_points)
        arrays = atoms, *nearest, nodes, *edges
        return [arrays[_DESCRIPTORS.index(name)] for name in names]

    def _linear_design(self, structure: Structure, descriptors: str) -> Design:
        self._check_side_chains(structure)
        if descriptors == "all":
            return contact_design(scaled(self._graph(structure), self.scaling_))
        motion = self._contact_graph(self._as_read(structure)).chain_motion()
        return [(motion[:, None], slice(None))]

    def _predict_sites(self, X: pd.DataFrame) -> np.ndarray:
        # A featurizer, such as a language model, may be too heavy to load in each process.
        is_light = self.featurizer_ is None
        return map_sites(X, self._predict_group, self.n_jobs, "python" if is_light else "compiled")

    def _predict_group(self, group: SiteGroup) -> np.ndarray:
        self._check_side_chains(group.structure)
        graph = self._graph(group.structure)
        return self._run_members(graph, self._output_rows(group.structure, group.atoms))

    def _check_side_chains(self, structure: Structure) -> None:
        is_trace = structure.coordinates is not None and not structure.has_side_chains
        if self.needs_side_chains_ and is_trace:
            raise InputError(
                "it is a C-alpha trace or a backbone, and this model needs side chains; "
                "use the calpha model"
            )

    def _output_rows(self, structure: Structure, atoms: np.ndarray) -> np.ndarray:
        if self.atoms == "ca":
            refuse_other_than_protein(structure, atoms)
        return structure.nearest_alpha(atoms) if self.atoms == "ca" else atoms

    def _anchors(self, structure: Structure) -> np.ndarray:
        return structure.alpha_carbons if self.atoms == "ca" else super()._anchors(structure)

    def _forward(self, net: Layers, graph: Graph) -> tuple[Array, Array]:
        return message_passing(
            net,
            graph,
            width=self.width,
            n_layers=self.n_layers,
            n_atom_layers=self.n_atom_layers,
            n_fields=self.n_fields,
        )
