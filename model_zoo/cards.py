"""Score the models of B on the test sets, and fill in their cards and the zoo's tables.

python -m model_zoo.cards [NAME...] [--valid]
"""

import argparse
from pathlib import Path

import pandas as pd

import skbfactor as skb
from benchmarks.common import markdown, mean_with_interval, publish, set_index
from model_zoo import scoring
from model_zoo.scoring import by_protein
from skbfactor._base.quantities import FLEXIBILITY
from skbfactor.zoo.specifications import SPECIFICATIONS, Detail, Specification

FOLDER = Path(__file__).parent
COLUMNS = ["Sites", "Entries", "r", "Inside the 90% interval"]
KINDS = {
    "ligand": "With a ligand",
    "large": "Large complexes",
    "low_resolution": "Low resolution",
    "membrane": "Membrane proteins",
    "protein_nucleic": "Bound to DNA or RNA",
    "room_temperature": "Room temperature",
}
SETS = ["xray", "wide", "predicted"]
CRYO_EM = "cryo_em"


def row(label: str, results: pd.DataFrame) -> list:
    scores = by_protein(results)
    return [label, len(scores), mean_with_interval(scores), f"{results['is_inside'].mean():.1%}"]


def of_kind(results: pd.DataFrame, kind: str) -> pd.Series:
    kinds = set_index("wide")["kinds"].fillna("").str.split(",")
    return results["protein"].map(kinds.map(lambda listed: kind in listed)).astype(bool)


def structure_rows(estimator, model: Specification, split: str) -> tuple[list, dict]:
    xray, wide = (scoring.crystal_results(estimator, model, n, split) for n in ("xray", "wide"))
    cryo_em = wide["ca"][of_kind(wide["ca"], CRYO_EM)]
    wide = {sites: results[~of_kind(results, CRYO_EM)] for sites, results in wide.items()}
    main = {"xray": xray["ca"], "wide": wide["ca"], "heavy": xray["heavy"]}
    rows = [
        row("`xray`, C-alphas", xray["ca"]),
        row("`xray`, heavy atoms", xray["heavy"]),
        row(
            f"`xray`, C-alphas, with {scoring.NOISE} Å of noise",
            scoring.noisy_results(estimator, model, split),
        ),
        row("`wide` (X-ray), C-alphas", wide["ca"]),
    ]
    parts = {label: wide["ca"][of_kind(wide["ca"], kind)] for kind, label in KINDS.items()}
    parts |= {"Nucleic acids, all atoms": wide["nucleic"], "Cryo-EM, C-alphas": cryo_em}
    rows += [row(f"`wide`: {label}", part) for label, part in parts.items() if len(part)]
    if len(ligands := wide["ligand"]):
        pooled, covered = f"{scoring.pooled(ligands):.3f}", f"{ligands['is_inside'].mean():.1%}"
        rows.append(["`wide`: Ligands, pooled", ligands["protein"].nunique(), pooled, covered])
    if model.needs < Detail.LATTICE:
        main["predicted"] = scoring.predicted_results(model.name, split)
        rows.append(row("`predicted`, C-alphas", main["predicted"]))
    return rows, main


def sequence_rows(estimator, model: Specification, split: str) -> tuple[list, dict]:
    results = scoring.sequence_results(estimator, split)
    rows = [
        row("`xray`, first chain, observed residues", results["observed"]),
        row("`xray`, first chain, whole SEQRES", results["whole"]),
    ]
    return rows, {"xray": results["observed"]}


def rows_by_resolution_and_size(results: pd.DataFrame) -> list:
    entries = set_index("xray").loc[results["protein"]].set_index(results.index)
    groups = {
        "Up to 1.6 Å": entries["resolution"] <= 1.6,
        "Over 1.6 Å": entries["resolution"] > 1.6,
        "Up to 150 residues": entries["residues"] <= 150,
        "Over 400 residues": entries["residues"] > 400,
    }
    return [row(f"`xray`: {label}", results[rows]) for label, rows in groups.items()]


def score(model: Specification, split: str) -> tuple[list, dict]:
    """Give the rows of a card's table, and each site's result in the main sets."""
    rows_of = sequence_rows if model.needs == Detail.SEQUENCE else structure_rows
    rows, main = rows_of(skb.load_pretrained(model.name), model, split)
    rows += rows_by_resolution_and_size(main["xray"])
    return rows, main


def write_summaries(name: str, results: dict[str, pd.DataFrame]) -> None:
    """Update one model's per-protein scores, the list of models and the headline table."""
    path, columns = FOLDER / "test_scores.csv", {}
    if path.exists():
        columns = dict(skb.pretrained_scores().set_index(["set", "protein"]).items())
    columns[name] = pd.concat({key: by_protein(results[key]) for key in SETS if key in results})
    table = pd.DataFrame({name: columns[name] for name in SPECIFICATIONS if name in columns})
    table = table.rename_axis(["set", "protein"]).dropna(how="all").sort_index()
    table.round(4).to_csv(path)

    listed = pd.read_csv(FOLDER / "scores.csv", index_col="model").reindex(SPECIFICATIONS)
    listed["input"] = [model.input for model in SPECIFICATIONS.values()]
    listed.loc[name, "coverage"] = results["xray"]["is_inside"].mean()
    if "heavy" in results:
        listed.loc[name, "r_heavy"] = by_protein(results["heavy"]).mean()
    means = table.groupby("set").mean().T.reindex(columns=SETS)
    listed[["r_ca", "r_wide", "r_predicted"]] = means
    listed.round(3).to_csv(FOLDER / "scores.csv")
    headline = [[f"`{name}`", SPECIFICATIONS[name].input, *means.loc[name]] for name in means.index]
    publish("headline", headline, ["Model", "Input", "Crystals", "Complexes", "Predicted models"])


def main() -> None:
    of_b = [name for name, model in SPECIFICATIONS.items() if model.quantity == FLEXIBILITY]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=of_b)
    parser.add_argument("--valid", action="store_true", help="only print the validation scores")
    options = parser.parse_args()
    for name in options.names:
        rows, results = score(SPECIFICATIONS[name], "valid" if options.valid else "test")
        if options.valid:
            print(name, markdown(pd.DataFrame(rows, columns=COLUMNS)), sep="\n")
            continue
        publish(f"{name}-scores", rows, COLUMNS)
        made = skb.load_pretrained(name).provenance_
        publish(f"{name}-provenance", [made.values()], ["Commit", "Seed", "Data (SHA-256)"])
        write_summaries(name, results)
    entries = [set_index(name).assign(set=name) for name in ("xray", "wide")]
    listed = pd.concat(entries)[["set", "split", "family"]].astype({"family": "Int64"})
    listed.to_csv(FOLDER / "entries.csv")


if __name__ == "__main__":
    main()
