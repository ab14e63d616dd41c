"""Checks on the reference data, which is not part of the project."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skbfactor as skb
from skbfactor.io.entries import read_entries
from tests.samples import SHARED, needs_shared

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore::skbfactor.IncompleteFileWarning")]
EXPECTED = (
    list(pd.read_csv(SHARED / "inputs/expected.tsv", sep="\t").itertuples())
    if SHARED.is_dir()
    else []
)


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row.file)
def test_awkward_inputs(cli, row):
    path = SHARED / "inputs" / row.file
    result = cli("predict", path)
    if row.outcome == "refuse":
        with pytest.raises(skb.InputError, match=row.file):
            skb.load_sites(path)
        assert (result.exit_code, result.stdout, row.file in result.stderr) == (1, "", True)
        return
    entry = read_entries(path)[0]
    assert len(entry.structure.alpha_carbons) == row.n_residues
    assert entry.b_column.is_experimental == (row.has_usable_b == "yes")
    assert (entry.structure.basis is not None) == (row.has_crystal == "yes")
    table = result.table().query("protein == @entry.name")
    assert (result.exit_code, len(table)) == (0, row.n_residues)
    assert np.isfinite(table[["flexibility", "flexibility_low", "b_predicted"]]).all(axis=None)
    assert table["b_experimental"].notna().any() == (row.has_usable_b == "yes")


def test_every_entry_loads():
    X, _ = skb.load_bfactors([SHARED / "xray", SHARED / "bfactor364"], n_jobs=2)
    structures = X.drop_duplicates("protein")["structure"]
    assert len(structures) == 3238 + 364
    assert sum(structure.basis is not None for structure in structures) == 3238


def test_pffri_and_gnm_match_the_published_table():
    X, y = skb.datasets.fetch_bfactor364(source=SHARED / "bfactor364")
    published = pd.read_csv(SHARED / "bfactor364/published.tsv", sep="\t", index_col="id")
    for column, values in (
        ("pffri", skb.FRIFeaturizer().transform(X)),
        ("gnm7", skb.GNMRegressor().fluctuations(X)),
    ):
        assert (
            abs(skb.correlation_by_protein(X, y, values) - published[column]) <= 0.002
        ).mean() >= 0.95


def test_the_published_graphlet_model_on_153l():
    X, y = skb.load_bfactors(SHARED / "reference/153l_redo.pdb.gz", atoms="heavy")
    assert skb.load_pretrained("gdv").score(X, np.log(y)) == pytest.approx(0.81, abs=0.005)


@pytest.mark.parametrize(
    ("name", "floor"), [("crystal", 0.83), ("isolated", 0.75), ("calpha", 0.70), ("sequence", 0.48)]
)
def test_pretrained_models_keep_their_accuracy(name, floor):
    X, y = skb.load_bfactors(sorted((SHARED / "xray/valid").iterdir())[::3])
    assert skb.load_pretrained(name).score(X, np.log(y)) > floor


def test_a_search_is_the_same_on_one_and_two_cores():
    X, y = skb.load_bfactors(sorted((SHARED / "xray/train").iterdir())[:40])
    model = skb.NormalizedTargetRegressor(
        make_pipeline(skb.FRIFeaturizer(standardize=True), Ridge())
    )
    grid = {"regressor__frifeaturizer__scales": [(3,), (3, 8), (3, 8, 20)]}
    one, two = (
        GridSearchCV(model, grid, cv=skb.ProteinKFold(), n_jobs=n)
        .fit(X, y)
        .cv_results_["mean_test_score"]
        for n in (1, 2)
    )
    np.testing.assert_allclose(one, two)
    assert one.min() > 0.5
