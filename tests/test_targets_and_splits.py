import numpy as np
import pandas as pd
import pytest
from scipy import stats

import skbfactor as skb
from tests.samples import PROTEASE, UBIQUITIN


def test_z_scores_by_protein_and_by_chain():
    X, y = skb.load_bfactors(PROTEASE)
    np.testing.assert_allclose(skb.PerProteinTarget().fit_transform(y, X), stats.zscore(y))
    np.testing.assert_allclose(
        skb.PerChainTarget().fit_transform(y, X), stats.zscore(y.reshape(2, -1), axis=1).ravel()
    )
    older = skb.KarplusSchulzTarget().transform(y, X)[3:96]
    assert (older.mean(), older.std()) == pytest.approx((1, 0.3))


def test_the_alpha_carbon_reference_is_the_same_in_both_tables():
    (X, y), (X_heavy, y_heavy) = (
        skb.load_bfactors(PROTEASE, atoms=atoms) for atoms in ("ca", "heavy")
    )
    target = skb.PerProteinTarget(reference_atoms="ca")
    np.testing.assert_allclose(
        target.transform(y_heavy, X_heavy)[X_heavy["atom_name"] == "CA"], target.transform(y, X)
    )


@pytest.mark.parametrize(
    ("excess", "expected"), [(0, skb.PerProteinTarget()), (30, skb.PerChainTarget())]
)
def test_the_papers_rule_for_scaling_chains_apart(excess, expected):
    X, y = skb.load_bfactors(PROTEASE)
    y = y + excess * (X["chain"] == "B")
    np.testing.assert_allclose(
        skb.PerChainTarget(when="paper").transform(y, X), expected.transform(y, X)
    )


def test_mad_outliers():
    X, y = skb.sites_from_sequences({"s": "MKVLEPQ"}), np.array([1.0, 2, 3, 4, 5, 14.3, 14.5])
    assert list(skb.MADTarget().outliers(y, X)) == [False] * 6 + [
        True
    ]  # the limit is 4 + 3.5 * 2 / 0.6745
    np.testing.assert_allclose(skb.MADTarget().transform(y, X), (y - y[:6].mean()) / y[:6].std())
    assert np.isfinite(skb.MADTarget().transform([5, 5, 5, 5, 5, 6, 90], X)).all()
    assert not skb.MADTarget().transform([0.1] * 7, X).any()
    with pytest.raises(ValueError, match="LogTarget needs positive values"):
        skb.LogTarget().transform([1, 0])


def test_structures_that_share_a_name_stay_apart(fragment_files):
    (X, y), (X_other, y_other) = (skb.load_bfactors(path) for path in fragment_files[:2])
    both, values = (
        pd.concat([X, X_other]).assign(protein="same"),
        np.concatenate([y, 100 + y_other]),
    )
    assert skb.pearson_by_protein(both, values, np.concatenate([y, -y_other])) == pytest.approx(0)
    np.testing.assert_allclose(skb.PerProteinTarget().transform(values, both)[:30], stats.zscore(y))


def test_correlations_match_scipy(data):
    X, y = data
    guess = y + np.random.default_rng(0).normal(0, 9, len(y))
    for method, oracle in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
        expected = [
            oracle(y[rows], guess[rows]).statistic for rows in X.groupby("protein").indices.values()
        ]
        np.testing.assert_allclose(skb.correlation_by_protein(X, y, guess, method=method), expected)
    assert skb.pearson_by_protein(X, y, np.ones(len(y))) == 0
    kept = np.arange(len(y)) % 3 > 0
    assert skb.pearson_by_protein(X, y, guess, sample_weight=kept) == pytest.approx(
        skb.pearson_by_protein(X[kept], y[kept], guess[kept])
    )


@pytest.fixture
def relatives():
    mutant = "".join("A" if k % 3 == 0 else letter for k, letter in enumerate(UBIQUITIN))
    protease = skb.load_sites(PROTEASE)["structure"][0].sequences[0]
    sequences = {
        "ubq": UBIQUITIN,
        "copy": UBIQUITIN,
        "mutant": mutant,
        "protease": protease,
        "short": "MKVLE",
    }
    return skb.sites_from_sequences(sequences).sample(frac=1, random_state=0)


def test_copies_stay_together(relatives):
    def folds(splitter):
        return sorted(
            sorted(set(relatives["protein"].iloc[test])) for _, test in splitter.split(relatives)
        )

    expected = [["copy", "ubq"], ["mutant"], ["protease"], ["short"]]
    assert folds(skb.ProteinKFold(4)) == folds(skb.LeaveOneProteinOut()) == expected
    assert skb.LeaveOneProteinOut().get_n_splits(relatives) == 4
    relatives["family"] = skb.sequence_families(relatives)
    assert folds(skb.ProteinKFold(3, by="family")) == [
        ["copy", "mutant", "ubq"],
        ["protease"],
        ["short"],
    ]
    with pytest.raises(ValueError, match="at least 5 groups of proteins, but X has 4"):
        folds(skb.ProteinKFold(5))


def test_train_test_split(data):
    X, y = data
    X_train, X_test, y_train, y_test = skb.protein_train_test_split(X, y, random_state=0)
    assert (X_test["protein"].nunique(), set(X_train["protein"]) & set(X_test["protein"])) == (
        2,
        set(),
    )
    assert (list(y_train), list(y_test)) == (list(y[X_train.index]), list(y[X_test.index]))
