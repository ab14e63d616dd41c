"""How the zoo's sequence models are built. `python -m model_zoo.train NAME` calls these."""

from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import skbfactor as skb
from model_zoo.data import SEED, LabelledSet, load_sets
from skbfactor.io.alignment import places_in_full_sequences
from skbfactor.io.files import read_text
from skbfactor.structure.sites import Sites, labelled_table, site_table, structure_groups
from skbfactor.structure.structure import structure_from_sequence
from skbfactor.zoo.distillation import distilled_labels, shrink_to_experiment, teacher_labels
from skbfactor.zoo.specifications import Specification
from skbfactor.zoo.training import set_everywhere

SHORTEST_CHAIN = 30
WORD = 6  # residues
MOST_KNOWN_WORDS = 0.7  # a chain with more is a copy or a point mutant of an earlier one
LONGEST_WHOLE = 1.3  # times the observed length; more would be spent on residues with no label

Part = tuple[Sites, np.ndarray]


class Chain(NamedTuple):
    """One chain's labels, on its observed residues and on its whole sequence."""

    observed: Part
    whole: Part | None  # None where the header adds no residue


def distinct_chains(data: LabelledSet, teacher=None) -> list[Chain]:
    """Give each different chain once, with its B steadied by a teacher that sees the entry."""
    known, chains = set(), []
    for structure, rows, atoms in structure_groups(data.X):
        new = []
        for number, sequence in enumerate(structure.sequences):
            words = {sequence[k : k + WORD] for k in range(len(sequence) - WORD + 1)}
            is_new = len(words & known) <= MOST_KNOWN_WORDS * len(words)
            if is_new and len(sequence) >= SHORTEST_CHAIN:
                known |= words
                new.append(number)
        if not new:
            continue
        labels = np.full(len(structure.atom_residue), np.nan)
        labels[atoms] = data.y[rows]
        if teacher is not None and structure.has_side_chains:
            entry = site_table([Sites("entry", structure, atoms)])
            labels[atoms] = distilled_labels(teacher, entry, data.y[rows])
        wholes = places_in_full_sequences(structure)
        chains += [_chain(structure, number, labels, *wholes[number]) for number in new]
    return [chain for chain in chains if len(chain.observed[1])]


def _chain(structure, number: int, labels: np.ndarray, whole: str, places: np.ndarray) -> Chain:
    residues = structure.chain_slices[number]
    mask = (structure.atom_residue >= residues.start) & (structure.atom_residue < residues.stop)
    alone, labels = structure.subset(mask), labels[mask]
    atoms = np.flatnonzero(np.isfinite(labels))
    observed = Sites("chain", alone, atoms), labels[atoms]
    if whole == alone.sequences[0]:
        return Chain(observed, None)
    places = places[alone.atom_residue[atoms]]
    sites = Sites("chain", structure_from_sequence(whole), places[places >= 0])
    return Chain(observed, (sites, labels[atoms][places >= 0]))


@cache
def training_chains(sets: tuple[str, ...], teacher: str | None) -> tuple[list[Chain], list[Path]]:
    data = load_sets(sets, "train", "ca")
    return distinct_chains(data, teacher and skb.load_pretrained(teacher)), data.files


def finish(estimator, model: Specification, files: list[Path]):
    """Scale and calibrate on the validation chains, whole and as observed."""
    valid = load_sets(["xray"], "valid", "ca")
    X, y = labelled_table([one_form(chain) for chain in distinct_chains(valid)])
    if model.teacher:
        shrink_to_experiment(estimator, X, y)
    return estimator.calibrate(X, y), files + valid.files


def one_form(chain: Chain) -> Part:
    """Take the whole sequence for half of the chains that have one."""
    length = chain.observed[0].structure.n_residues
    if chain.whole and length % 2 and chain.whole[0].structure.n_residues < LONGEST_WHOLE * length:
        return chain.whole
    return chain.observed


def recipe_of(model: Specification):
    estimator = skb.make_recipe(model.name)
    set_everywhere(estimator, random_state=SEED, verbose=True)
    return estimator


def model_labelled(fasta: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Let `sequence-esm` label the sequences that unlabelled.txt lists."""
    if fasta is None:
        raise SystemExit("sequence needs --unlabelled; model_zoo/README.md says where to get it")
    records = (record.splitlines() for record in read_text(fasta).split("\n>"))
    sequences = {header.split("|")[1]: "".join(lines) for header, *lines in records}
    listed = read_text(Path(__file__).with_name("unlabelled.txt")).split()
    X = skb.sites_from_sequences({accession: sequences[accession] for accession in listed})
    return X, teacher_labels(skb.load_pretrained("sequence-esm"), X)


def build_sequence(model: Specification, options: Namespace):
    more_X, more_y = model_labelled(options.unlabelled)
    chains, files = training_chains(model.trained_on, model.teacher)
    X, y = labelled_table([part for chain in chains for part in chain if part])
    X, y = pd.concat([X, more_X], ignore_index=True), np.append(y, more_y)
    estimator = recipe_of(model).fit(X, y, folder=options.folder)
    return finish(estimator, model, [*files, options.unlabelled])


def build_embedded(model: Specification, options: Namespace):
    """Embedding takes most of the time, so each chain has one form."""
    chains, files = training_chains(model.trained_on, model.teacher)
    X, y = labelled_table([one_form(chain) for chain in chains])
    with skb.config_context(cache_folder=options.folder and options.folder / "features"):
        return finish(recipe_of(model).fit(X, y, folder=options.folder), model, files)


def build_contacts(model: Specification, options: Namespace):
    chains, files = training_chains(model.trained_on, model.teacher)
    X, y = labelled_table([chain.observed for chain in chains])
    return finish(recipe_of(model).fit(X, y), model, files)
