"""Running every job that the report shows, and joining the results by residue."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skbfactor._base.quantities import RMSF
from skbfactor.display.axis import shared_axis
from skbfactor.display.tracks import residue_track
from skbfactor.display.values import table_values
from skbfactor.io.entries import Entry
from skbfactor.structure.selections import polymer_atoms
from skbfactor.structure.sites import Sites, site_table
from skbfactor.workflows.candidates import candidate_table
from skbfactor.workflows.loops import rank_loops
from skbfactor.workflows.model_choice import ChosenModel, is_auto, model_for, rmsf_model_for
from skbfactor.workflows.prediction import predict_entry
from skbfactor.workflows.ranking import rank_sites
from skbfactor.workflows.scaling import interval_columns
from skbfactor.workflows.validation import Validation, validate_entry

_B_COLUMNS = ["b_predicted", "b_experimental"]
_MOST_LOOPS = 10
_RANGE = r"(:-?\d+[^-]?)--?\d+.?$"  # as in "A:37-43"; the group ends at its first residue


class Findings(NamedTuple):
    """What is known of one protein.

    `residues` is a track with every model's values. `loops` and `ranked` have a column `rows`,
    which lists their rows of `residues`, in all identical chains. `validation` is None without
    experimental B, and its table is `checked`, indexed like `residues`.
    """

    entry: Entry
    models: list[ChosenModel]
    residues: pd.DataFrame
    loops: pd.DataFrame
    ranked: pd.DataFrame
    validation: Validation | None
    checked: pd.DataFrame


def gather_findings(entry: Entry, model: Any, min_plddt: float | None) -> Findings:
    asked = model_for(entry.structure, model)
    models = [_solved_once(each, entry) for each in _models(entry, asked)]
    residues = _residue_table(entry, models, min_plddt)
    # Under "auto" the first panel's model ranks, so that the marks sit on that panel's peaks.
    ranker = models[0] if is_auto(model) or asked.quantity == RMSF else asked
    loops, ranked = _rankings(entry, residues, ranker, min_plddt)
    residues = residues.assign(
        loop=_spread(loops, "rank", len(residues)),
        rank=_spread(ranked, "rank", len(residues)),
        site=_spread(ranked, "site", len(residues)),
        flagged=False,
        reason="",
    )
    validation, checked = None, pd.DataFrame()
    polymer = polymer_atoms(entry.structure)
    if np.isfinite(entry.b_column.experimental[polymer]).any():
        # Motion in solution is no standard for a crystal's B.
        validation = validate_entry(entry, model="auto" if asked.quantity == RMSF else model)
        checked = validation.rows.iloc[residues["residue"]].reset_index(drop=True)
        residues[["flagged", "reason"]] = checked[["flagged", "reason"]]
    # The residues of a flagged chain are not marked one by one.
    is_marked = residues["flagged"] & ~residues["reason"].str.fullmatch(r"chain too \w+")
    residues = residues.assign(is_marked=is_marked)
    return Findings(entry, models, residues, loops, ranked, validation, checked)


def _models(entry: Entry, asked: ChosenModel) -> list[ChosenModel]:
    """List the model of RMSF, if one can be used, and then the model of B or the user's own."""
    if asked.quantity == RMSF:
        return [asked, model_for(entry.structure)]
    if entry.structure.coordinates is None:
        return [asked]
    return [rmsf_model_for(entry.structure), asked]


class _KnownRMSF:
    """Stands in for a model whose RMSF of every atom of one structure is at hand."""

    predicted_quantity = RMSF.name

    def __init__(self, bounds: pd.DataFrame) -> None:
        self.bounds = bounds

    def predict_interval(self, X: pd.DataFrame, **_: Any) -> pd.DataFrame:
        return self.bounds.iloc[X["atom_index"]]

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.predict_interval(X)[RMSF.name].to_numpy()


def _solved_once(model: ChosenModel, entry: Entry) -> ChosenModel:
    """Spare a pretrained elastic network, the slowest step, from being solved for each table."""
    if model.quantity != RMSF or model.estimator is not rmsf_model_for(entry.structure).estimator:
        return model
    bounds = predict_entry(entry, model, "all")[interval_columns(RMSF)]
    return model._replace(estimator=_KnownRMSF(bounds))


def _rankings(
    entry: Entry, residues: pd.DataFrame, model: ChosenModel, min_plddt: float | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rank loops and residues, and find each one's rows of `residues` in all identical chains."""
    if not entry.structure.n_residues:
        return pd.DataFrame({"rows": []}), pd.DataFrame({"rows": []})
    options: dict[str, Any] = {"model": model.estimator, "min_plddt": min_plddt}
    labels, _ = candidate_table(
        entry, experimental=False, termini=0, ligand_distance=None, exclude=(), **options
    )
    numbers = labels["residue_number"].astype(str) + labels["insertion_code"]
    index_of = dict(zip(labels["chain"] + ":" + numbers, labels.index, strict=True))
    positions = labels["position"].to_numpy()
    row_positions = pd.Series(positions).reindex(residues["residue"]).to_numpy()

    def rows_from(label: str, length: int = 1) -> list[int]:
        start = index_of[label]
        return np.flatnonzero(np.isin(row_positions, positions[start : start + length])).tolist()

    loops = rank_loops(entry, top=_MOST_LOOPS, **options).assign(model=model.name)
    starts = loops["residues"].str.replace(_RANGE, r"\1", regex=True)
    loops["rows"] = list(map(rows_from, starts, loops["n_residues"], strict=True))
    ranked = rank_sites(entry, **options).assign(model=model.name)
    ranked["rows"] = [
        rows_from(f"{row.chain.split(' ')[0]}:{row.residue_number}{row.insertion_code}")
        for row in ranked.itertuples()
    ]
    # A residue with no C-alpha has no row.
    return loops[loops["rows"].map(len) > 0], ranked[ranked["rows"].map(len) > 0]


def _residue_table(
    entry: Entry, models: list[ChosenModel], min_plddt: float | None
) -> pd.DataFrame:
    """Give a row to each C-alpha, nucleotide and ligand."""
    structure = entry.structure
    atoms = np.union1d(structure.alpha_carbons, np.flatnonzero(~structure.is_protein))
    values = pd.concat([_site_values(entry, model, min_plddt) for model in models], axis=1)
    # Both models give B. That of the last is meant, which is the one that the page calls B's.
    values = values.loc[:, ~values.columns.duplicated("last")].reindex(atoms)
    values["b_experimental"] = entry.b_column.experimental[atoms]
    values = values.assign(**np.log(values[_B_COLUMNS])).reset_index(drop=True)
    track = residue_track(site_table([Sites(entry.name, structure, atoms)]), values, min_plddt)
    return track.assign(**np.exp(track[_B_COLUMNS]), place=shared_axis([track])[1][0])


def _site_values(entry: Entry, model: ChosenModel, min_plddt: float | None) -> pd.DataFrame:
    """Predict C-alphas as `predict` does by default, and other molecules as with `--atoms all`."""
    structure = entry.structure
    levels = ["ca"] if len(structure.alpha_carbons) else []
    if not levels or not (structure.is_protein.all() or model.is_protein_only):
        levels.append("all")
    parts = []
    for level in levels:
        table = predict_entry(entry, model, level, min_plddt=min_plddt)
        values = table_values(table)[0].assign(b_predicted=table["b_predicted"])
        values.index = structure.site_atoms(level)
        parts.append(values if level == "ca" else values[~structure.is_protein])
    return pd.concat(parts)


def _spread(table: pd.DataFrame, column: str, n_residues: int) -> np.ndarray:
    """Give each residue the value of the row of `table` that lists it, or NaN."""
    values = np.full(n_residues, np.nan)
    for _, row in table.iterrows():
        values[row["rows"]] = row[column]
    return values
