"""Train a model of the zoo on the training set, and calibrate it on the validation set.

python -m model_zoo.train isolated
"""

import argparse
from pathlib import Path

import numpy as np

import skbfactor as skb
from benchmarks.common import DATA, xray, xray_index

FULL_ATOM = ("crystal", "isolated", "gdv")


def with_published_coefficients():
    """Build `gdv`, whose only learned part is its interval."""
    X, y = xray("valid", "heavy")
    model = skb.make_recipe("gdv").fit(X, y)
    published = np.loadtxt(
        DATA / "reference/praznikar_2025_coefficients.csv", delimiter=",", skiprows=1
    )
    line = model.regressor_[-1]
    line.coef_, line.intercept_ = published[:, 1], 0.0
    return model.calibrate(X, y)


def train_model(name: str, *, blind: bool = False, unlabelled: Path | None = None):
    """With `blind`, train one network, without the relatives of the 364-protein benchmark."""
    if name == "gdv":
        return with_published_coefficients()
    index, atoms = xray_index(), "heavy" if name in FULL_ATOM else "ca"
    chosen = index[(index["split"] == "train") & ~(index["related_to_364"] & blind)]
    X, y = skb.load_bfactors(chosen["path"], atoms=atoms, n_jobs=-1)
    return skb.train_recipe(
        name,
        X,
        y,
        valid=xray("valid", "heavy" if name == "calpha" else atoms),
        unlabelled=unlabelled and skb.load_sites(unlabelled),
        n_members=1 if blind else None,
        verbose=True,
    )


def save_for_the_zoo(model, path: Path) -> None:
    model.fitted_sites_ = {}  # the card lists the entries; a user's copy of one is no leak
    skb.save_model(model, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=skb.list_pretrained())
    parser.add_argument("--blind", action="store_true")
    parser.add_argument("--unlabelled", type=Path, help="the sequences of unlabelled.txt, as FASTA")
    parser.add_argument("-o", "--output", type=Path)
    options = parser.parse_args()
    if options.blind and not options.output:
        parser.error("--blind needs --output, so that it does not replace the zoo's model")
    if options.name == "sequence" and not options.unlabelled:
        parser.error("the zoo's sequence model needs --unlabelled")
    output = options.output or Path(__file__).with_name(f"{options.name}.skbf")
    model = train_model(options.name, blind=options.blind, unlabelled=options.unlabelled)
    save_for_the_zoo(model, output)
