"""Train `solution`. Its weights never see ATLAS, whose `valid` chains set seven constants."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

import skbfactor as skb
from benchmarks.common import set_index
from model_zoo.data import labelled_sites
from model_zoo.train import SEED
from skbfactor.io.entries import read_entry
from skbfactor.structure.residues import SLOT_CA
from skbfactor.structure.sites import Sites, labelled_table
from skbfactor.zoo.specifications import Detail, Specification

# For each source of labels: their kind, and its share of the visits to a protein.
SOURCES = {
    "mdcath": ("rmsf", 0.27),
    "nmr": ("ensemble", 0.3),
    "xray": ("bfactor", 0.355),
    "wide": ("bfactor", 0.015),
    "predicted": ("bfactor", 0.06),
}
MOST_RESIDUES = {"xray": 210, "wide": 210, "predicted": 260}  # a solve costs the cube of this
WORD = 7  # residues; a chain that shares this many such words with ATLAS's is taken for a relative


def motion_chains(split: str, labels: str) -> pd.DataFrame:
    return set_index("motion").query("split == @split and labels == @labels")


def rmsf_sites(chains: pd.DataFrame) -> list[tuple[Sites, np.ndarray]]:
    return [
        (read_entry(row.path).sites("ca"), np.array(row.rmsf_angstrom.split(), float))
        for row in chains.itertuples()
    ]


def as_traces(parts: list[tuple[Sites, np.ndarray]]) -> list[tuple[Sites, np.ndarray]]:
    traces = [sites.structure.subset(sites.structure.atom_slot == SLOT_CA) for sites, _ in parts]
    return [
        (Sites(sites.protein, trace, trace.alpha_carbons), y)
        for trace, (sites, y) in zip(traces, parts, strict=True)
    ]


def words(sites: Sites) -> set[str]:
    sequences = sites.structure.sequences
    return {chain[k : k + WORD] for chain in sequences for k in range(len(chain) - WORD + 1)}


def crystal_sites(name: str, held_out: set[str]) -> dict[Path, tuple[Sites, np.ndarray]]:
    """Read a set's small training entries, less the relatives of the chains that are scored."""
    index = set_index(name)
    if "atlas_chains" in index:
        index = index[~index["family"].isin(index["family"][index["atlas_chains"].notna()])]
    if "nucleotides" in index:  # a nucleotide makes about two blocks
        index = index.assign(residues=index["protein_residues"] + 2 * index["nucleotides"])
    index = index[(index["split"] == "train") & (index["residues"] <= MOST_RESIDUES[name])]
    atoms = "all" if "nucleotides" in index else "heavy"  # the others' ligands are mostly buffer
    parts = {row.path: labelled_sites(row, atoms, Detail.FULL_ATOM) for row in index.itertuples()}
    return {
        path: part for path, part in parts.items() if part and len(words(part[0]) & held_out) < WORD
    }


def build(model: Specification, options: Namespace):
    scored = set_index("motion").query("split != 'train'")
    held_out = set().union(*(words(read_entry(path).sites("ca")) for path in scored["path"]))
    files, parts, kinds, weights = list(scored["path"]), [], [], []
    for name, (kind, share) in SOURCES.items():
        if kind == "bfactor":
            labelled = crystal_sites(name, held_out)
        else:
            chains = motion_chains("train", name)
            labelled = dict(zip(chains["path"], rmsf_sites(chains), strict=True))
        n_rows = sum(len(y) for _, y in labelled.values())
        files += labelled
        parts += labelled.values()
        kinds += [kind] * n_rows
        weights += [share / len(labelled)] * n_rows
    estimator = skb.make_recipe(model.name).set_params(random_state=SEED, verbose=True)
    estimator.fit(*labelled_table(parts), sample_weight=weights, label_kind=np.array(kinds, object))
    valid = rmsf_sites(motion_chains("valid", "atlas"))
    estimator.calibrate(*labelled_table(valid + as_traces(valid)))
    labels = [next(scored["path"].iloc[0].parents[1].glob("index.tsv*"))]
    return estimator, files + labels
