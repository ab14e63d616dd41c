"""Train models of the zoo on the training sets, and calibrate them on the validation sets.

python -m model_zoo.train crystal isolated --folder /scratch/zoo
"""

import argparse
import subprocess
from hashlib import sha256
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

import skbfactor as skb
from benchmarks.common import DATA, ROOT
from model_zoo.data import SEED, load_sets
from skbfactor.io.files import read_text
from skbfactor.models.leakage import forget_fitted_sites
from skbfactor.zoo.specifications import SPECIFICATIONS, Specification
from skbfactor.zoo.training import make_quiet


def build_published(model: Specification, options: argparse.Namespace):
    """Build the graphlet model, whose only learned part is its interval."""
    valid = load_sets(["xray"], "valid", model.atoms)
    estimator = skb.make_recipe(model.name).fit(valid.X, valid.y)
    coefficients = DATA / "reference/praznikar_2025_coefficients.csv"
    line = estimator.regressor_[-1]
    line.coef_, line.intercept_ = np.loadtxt(coefficients, delimiter=",", skiprows=1)[:, 1], 0.0
    return estimator.calibrate(valid.X, valid.y), [*valid.files, coefficients]


def current_commit() -> str:
    """Name the code that is running; weights from uncommitted code could not be made again."""
    git = ["git", "-C", str(ROOT)]
    if subprocess.check_output([*git, "status", "--porcelain", "--", "*.py"]):
        raise SystemExit("commit the code before training the zoo, or pass --output")
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def data_hash(files: list[Path]) -> str:
    """Hash the files' text, so that their compression does not matter."""
    digest = sha256()
    for path in files:
        digest.update(read_text(Path(path)).encode())
    return digest.hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=SPECIFICATIONS)
    parser.add_argument("--folder", type=Path, help="for descriptors and checkpoints, to resume")
    parser.add_argument("-o", "--output", type=Path, help="a folder, instead of model_zoo/")
    parser.add_argument("--unlabelled", type=Path, help="a UniProt FASTA file, for sequence")
    options = parser.parse_args()
    commit = None if options.output else current_commit()
    skb.set_config(cache_bytes=0)  # training describes each structure once
    for model in map(SPECIFICATIONS.get, options.names):
        estimator, files = resolve_name(model.builder)(model, options)
        forget_fitted_sites(estimator)  # the card lists the entries; a user's copy is no leak
        make_quiet(estimator)
        estimator.provenance_ = {"commit": commit, "seed": SEED, "data_sha256": data_hash(files)}
        skb.save_model(estimator, (options.output or ROOT / "model_zoo") / f"{model.name}.skbf")


if __name__ == "__main__":
    main()
