"""The stream of labelled graphs that the springs are trained on.

Each visit to a protein draws a new version of it, so a few hundred proteins go a long way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skbfactor._base.parameters import check_choice
from skbfactor.features.spring_graph import SpringGraph, spring_graph
from skbfactor.networks.springs import LABEL_KINDS
from skbfactor.structure.residues import SLOT_CA, UNKNOWN
from skbfactor.structure.sites import check_target, naming_protein, structure_groups
from skbfactor.structure.structure import Structure

_TRACE_SHARE = 0.25  # of the visits to a full-atom structure, which see only its C-alphas
_LARGEST_NOISE = 0.12  # angstrom on each coordinate
_TRIMMED_SHARE = 0.25  # of the visits, which lose the mobile residues that a crystal would not show
_GAPPED_SHARE = 0.3  # of those, which lose such loops as well as tails
_UNSEEN_ABOVE = 0.6, 1.8  # the range of log(RMSF / median) from which a residue is lost
_FEWEST_RESIDUES = 20
_CHEAP_BLOCKS = 250  # a solve costs the cube of its size, so larger proteins are visited less often
_SHRINKAGE = 0.85  # of a part that does not fit in a batch
_HETERO_WEIGHT = 0.2  # a ligand's B often tells of its occupancy, and not of its motion


class Example(NamedTuple):
    """One labelled structure."""

    structure: Structure
    targets: np.ndarray  # (n_atoms,) on a logarithmic scale
    weights: np.ndarray  # (n_atoms,), 0 without a label
    kind: int  # in LABEL_KINDS

    @property
    def in_lattice(self) -> bool:
        return LABEL_KINDS[self.kind] == "bfactor" and self.structure.basis is not None

    def subset(self, mask: np.ndarray) -> Example:
        """Keep some atoms, and the lattice."""
        whole, part = self.structure, self.structure.subset(mask)
        if self.in_lattice and whole.unit_atoms is None:
            part = replace(part, operators=whole.operators, basis=whole.basis)
        return Example(part, self.targets[mask], self.weights[mask], self.kind)


def kind_codes(label_kind: Any, n_rows: int) -> np.ndarray:
    """Give each row's place in LABEL_KINDS, from one name or from a name for each row."""
    if np.shape(label_kind) not in ((), (n_rows,)):
        raise ValueError(f"label_kind must be one word, or one for each of the {n_rows} rows")
    codes, names = pd.factorize(np.full(n_rows, label_kind, object), use_na_sentinel=False)
    for name in names:
        check_choice("label_kind", name, LABEL_KINDS)
    return np.array([LABEL_KINDS.index(name) for name in names])[codes]


def labelled_examples(
    X: pd.DataFrame, targets: np.ndarray, sample_weight: Any, kinds: np.ndarray
) -> list[Example]:
    """Split a site table's labels by structure and by kind."""
    weights = np.ones(len(X))
    if sample_weight is not None:
        weights = check_target(X, sample_weight, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor all 0")
    examples = []
    for group in structure_groups(X):
        with naming_protein(X, group):
            n_atoms = len(group.structure.positions)
        for kind in np.unique(kinds[group.rows][weights[group.rows] > 0]).tolist():
            rows, atoms = (array[kinds[group.rows] == kind] for array in group[1:])
            labels = np.zeros((2, n_atoms))
            labels[:, atoms] = targets[rows], weights[rows]
            examples.append(Example(group.structure, labels[0], labels[1], kind))
    return examples


def block_labels(example: Example, graph: SpringGraph) -> tuple[np.ndarray, np.ndarray]:
    """Give each block's target, and whether it has one: its C-alpha's, or else its atoms' mean."""
    structure, atoms = example.structure, graph.model.atoms
    counts = (structure.atom_slot == SLOT_CA) | ~structure.is_protein
    weights = np.where(counts, 1.0, 1e-6)[atoms] * example.weights[atoms]
    starts = graph.model.blocks.starts[: graph.model.blocks.n_moving]
    totals = np.add.reduceat(weights, starts)
    targets = np.add.reduceat(weights * example.targets[atoms], starts) / (totals + 1e-30)
    return targets, np.maximum.reduceat(example.weights[atoms], starts)


def training_graphs(
    examples: Sequence[Example],
    unit_length: int,
    room: tuple[int, int],
    random: np.random.Generator,
) -> Iterator[SpringGraph]:
    """Draw examples for ever, in proportion to their mean weight, each cut to `room`."""
    shares = np.array([example.weights[example.weights > 0].mean() for example in examples])
    sizes = np.array([len(example.structure.residue_type) for example in examples])
    importance = np.clip(sizes / _CHEAP_BLOCKS, 1, room[0] / _CHEAP_BLOCKS + 1)
    visits = shares / importance**1.5
    visits *= len(examples) / visits.sum()
    while True:  # rounding the expected visits covers the examples more evenly than free draws
        counts = (visits + random.random(len(visits))).astype(int)
        for number in random.permutation(np.arange(len(examples)).repeat(counts)):
            example = _version(examples[number], random)
            yield _labelled_graph(example, importance[number] ** 0.5, unit_length, room, random)


def _version(example: Example, random: np.random.Generator) -> Example:
    structure = example.structure
    kept = np.ones(len(structure.atom_residue), bool)
    if structure.n_residues >= _FEWEST_RESIDUES and random.random() < _TRACE_SHARE:
        kept = structure.atom_slot == SLOT_CA
    if LABEL_KINDS[example.kind] != "bfactor" and random.random() < _TRIMMED_SHARE:
        kept &= _ordered_residues(example, random)[structure.atom_residue]
    if not kept.all() and example.weights[kept].any():
        example = example.subset(kept)
    positions = example.structure.positions
    noise = random.normal(0, random.uniform(0, _LARGEST_NOISE), positions.shape)
    return example._replace(structure=replace(example.structure, coordinates=positions + noise))


def _ordered_residues(example: Example, random: np.random.Generator) -> np.ndarray:
    structure = example.structure
    is_ordered = np.ones(len(structure.residue_type), bool)
    alphas = structure.alpha_carbons[example.weights[structure.alpha_carbons] > 0]
    if len(alphas) < 2 * _FEWEST_RESIDUES:
        return is_ordered
    excess = example.targets[alphas] - np.median(example.targets[alphas])
    is_ordered[structure.atom_residue[alphas]] = excess < random.uniform(*_UNSEEN_ABOVE)
    if random.random() > _GAPPED_SHARE:
        first, last = np.flatnonzero(is_ordered)[[0, -1]]
        is_ordered[first:last] = True
    return is_ordered


def _labelled_graph(
    example: Example,
    importance: float,
    unit_length: int,
    room: tuple[int, int],
    random: np.random.Generator,
) -> SpringGraph:
    """Describe an example or, if it is too large for a batch, the part around a random label."""
    n_kept = len(example.structure.residue_type)
    centre = example.structure.positions[random.choice(np.flatnonzero(example.weights))]
    while True:
        structure = example.structure
        if n_kept > room[0] or n_kept < len(structure.residue_type):
            n_kept = min(n_kept, room[0])
            distances = ((structure.positions[structure.residue_atoms()] - centre) ** 2).sum(axis=1)
            example = example.subset(
                (distances.argsort().argsort() < n_kept)[structure.atom_residue]
            )
        graph = spring_graph(example.structure, unit_length, in_lattice=example.in_lattice)
        n_blocks = graph.model.blocks.n_moving
        if n_blocks <= room[0] and len(graph.touches.pairs) <= room[1]:
            break
        n_kept = int(_SHRINKAGE * n_kept)
    targets, weights = block_labels(example, graph)
    weights[example.structure.residue_type[graph.model.residue] > UNKNOWN] *= _HETERO_WEIGHT
    graph.arrays.update(
        block_target=targets.astype(np.float32),
        block_weight=(weights / (weights.sum() + 1e-30)).astype(np.float32),
        block_importance=np.full(n_blocks, importance * _CHEAP_BLOCKS / room[0], np.float32),
        block_label_kind=np.full(n_blocks, example.kind, np.int32),
        block_protein=np.zeros(n_blocks, np.int32),
    )
    return graph
