from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import skbfactor as skb
from skbfactor._base.resources import shipped_folder
from tests.io.test_reading import WATER, hydrogens
from tests.samples import (
    ATOMS,
    LINES,
    PROTEASE,
    TOXIN,
    UBIQUITIN,
    moved,
    number,
    on_atoms,
    put,
    rotated,
    table_of,
    with_b,
    write,
)
from tests.test_common import degenerate_tables

BASE_MODELS = [name for name in skb.list_pretrained() if name != "sequence-esm"]
PREDICTED = ["flexibility", "flexibility_low", "flexibility_high"]


def predicted(path, name):
    return skb.predict_flexibility(path, model=name, atoms="heavy")[PREDICTED]


@pytest.mark.parametrize("name", BASE_MODELS)
def test_nothing_leaks(tmp_path, name):
    values = iter(np.random.default_rng(0).uniform(5, 80, len(LINES)))
    alternate = [
        put(put(moved(a, 0.4), 17, "B"), 55, "  0.30") for a in ATOMS if a[21:26] == "B  99"
    ]
    versions = [
        on_atoms(lambda line: with_b(line, next(values))),
        on_atoms(lambda line: put(line, 55, f"{number(line) % 3 / 2:6.2f}")),
        [*on_atoms(hydrogens)[:-1], WATER, "END"],
        [
            "\n".join([put(put(a, 17, "A"), 55, "  0.70"), *alternate[:1]])
            if a[:4] == "ATOM" and a[12:26] == " N   PHE B  99"
            else a
            for a in LINES
        ],
        [line for line in LINES if not line.startswith(("SEQRES", "REMARK"))],
    ]
    if name not in ("crystal", "gdv"):
        versions.append([line for line in LINES if not line.startswith(("CRYST1", "SCALE"))])
    expected = predicted(PROTEASE, name)
    for lines in versions:
        skb.clear_cache()
        pd.testing.assert_frame_equal(
            predicted(write(tmp_path, lines), name), expected, check_exact=True
        )


@pytest.mark.parametrize("name", BASE_MODELS)
def test_rotation_and_row_order_change_nothing(protease, name):
    model, X = skb.load_pretrained(name), table_of(protease, "heavy")
    expected = model.predict(X)
    np.testing.assert_allclose(
        model.predict(table_of(rotated(protease), "heavy")), expected, atol=1e-4
    )
    np.testing.assert_array_equal(model.predict(X[::-7]), expected[::-7])


@pytest.mark.parametrize("name", ["isolated", "calpha"])
def test_rounding_the_coordinates_makes_no_jump(tmp_path, name):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    path = write(tmp_path, on_atoms(lambda line: moved(line, 0, turn * np.linalg.det(turn))))
    np.testing.assert_allclose(predicted(path, name), predicted(PROTEASE, name), atol=0.02)


def test_a_trace_and_a_backbone_get_the_calpha_model(tmp_path):
    expected = skb.predict_flexibility(PROTEASE, model="calpha")["flexibility"]
    for names in (["CA"], ["N", "CA", "C", "O", "CB"]):
        path = write(tmp_path, [a for a in LINES if a[:4] != "ATOM" or a[12:16].strip() in names])
        table = skb.predict_flexibility(path)
        assert (set(table["model"]), list(table["flexibility"])) == ({"calpha"}, list(expected))
        with pytest.raises(skb.InputError, match="use the calpha model"):
            skb.predict_flexibility(path, model="isolated")


@pytest.mark.parametrize("name", ["isolated", "calpha", "sequence"])
def test_degenerate_structures(tmp_path, name):
    X = degenerate_tables(tmp_path)[:-1]
    assert np.isfinite(skb.load_pretrained(name).predict_interval(X)).all(axis=None)


@pytest.mark.parametrize("atoms", ["ca", "heavy"])
@pytest.mark.parametrize("name", ["crystal", "isolated", "calpha", "sequence"])
def test_intervals_are_wider_where_errors_are_larger(name, atoms):
    table = skb.predict_flexibility(TOXIN, model=name, atoms=atoms)
    truth = np.log(table["b_experimental"]).pipe(lambda b: (b - b.mean()) / b.std())
    assert truth.between(table["flexibility_low"], table["flexibility_high"]).mean() > 0.75
    assert (table["flexibility_high"] - table["flexibility_low"]).corr(
        abs(truth - table["flexibility"])
    ) > 0
    assert abs(table["flexibility"].mean()) < 0.15


def test_b_predicted_takes_its_scale_from_real_b_only(tmp_path):
    plain = skb.predict_flexibility(PROTEASE, model="isolated")
    doubled = write(tmp_path, on_atoms(lambda line: with_b(line, 2 * float(line[60:66]))))
    np.testing.assert_allclose(
        skb.predict_flexibility(doubled, model="isolated")["b_predicted"], 2 * plain["b_predicted"]
    )
    absent = skb.predict_flexibility(write(tmp_path, [line[:54] for line in ATOMS]))
    plddt = skb.predict_flexibility(
        write(tmp_path, ["TITLE     ALPHAFOLD", *(with_b(a, 100 - number(a) / 2) for a in ATOMS)])
    )
    for table in (absent, plddt):  # both are on the scale of a typical crystal
        assert 12 < table["b_predicted"].median() < 28
    assert plddt["b_experimental"].isna().all()
    assert list(plddt["low_confidence"]) == list(plddt["residue_number"] > 60)


def test_solving_an_assembly_in_parts_changes_little(toxin, monkeypatch):
    model, X = skb.load_pretrained("isolated"), table_of(toxin)
    whole = model.predict(X)
    monkeypatch.setattr("skbfactor.features.packing.graph._RESIDUES_PER_PARTITION", 400)
    skb.clear_cache()
    in_parts = model.predict(X)
    skb.clear_cache()
    assert 0.9 < np.corrcoef(whole, in_parts)[0, 1] < 1


@pytest.mark.parametrize("name", ["isolated", "calpha"])
def test_threads_on_one_structure_change_nothing(toxin, name, monkeypatch):
    monkeypatch.setattr("skbfactor._base.threads._SMALLEST_SHARE", 100)
    X, results = table_of(toxin, "heavy"), []
    for n_jobs in (1, 3):
        skb.clear_cache()
        results.append(skb.load_pretrained(name, n_jobs=n_jobs).predict(X))
    np.testing.assert_array_equal(*results)


def test_a_sequence_as_long_as_titin():
    values = skb.load_pretrained("sequence").predict(
        skb.sites_from_sequences({"long": UBIQUITIN * 470})
    )
    np.testing.assert_allclose(values[760:836], values[7600:7676], atol=1e-4)


@pytest.mark.parametrize("name", ["crystal", "isolated"])
def test_a_little_noise_changes_little(toxin, name):
    noisy = replace(toxin, coordinates=np.random.default_rng(0).normal(toxin.positions, 0.15))
    model = skb.load_pretrained(name)
    assert np.corrcoef(model.predict(table_of(toxin)), model.predict(table_of(noisy)))[0, 1] > 0.88


def test_a_ligand_is_stiffer_in_its_pocket_than_out_of_it(protease):
    away = np.where(protease.is_protein[:, None], 0, 40.0)
    model = skb.load_pretrained("isolated")
    bound, free = (
        model.predict(table_of(structure, "all"))[~protease.is_protein].mean()
        for structure in (protease, replace(protease, coordinates=protease.positions + away))
    )
    assert bound < 0.5 < free


def test_the_test_scores_of_each_protein_give_the_headline(cli):
    scores = skb.pretrained_scores().query("set == 'xray'").drop(columns=["set", "protein"])
    listed = cli("models").table().set_index("model")["r_ca"]
    assert len(scores) == 200
    np.testing.assert_allclose(scores.mean(), listed[scores.columns], atol=1e-3)


def test_each_model_has_a_card_and_matches_its_recipe(cli):
    assert list(cli("models").table()["model"]) == skb.list_pretrained()
    for name in skb.list_pretrained():
        assert "## Limits" in cli("models", name).stdout
        model = skb.load_pretrained(name)
        assert repr(model) == repr(skb.make_recipe(name))
        assert model.provenance_["commit"] in cli("models", name).stdout
    assert sum(path.stat().st_size for path in shipped_folder("model_zoo").iterdir()) < 30e6
