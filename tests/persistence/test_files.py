import io
import json
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import skbfactor as skb
from skbfactor import persistence
from tests.persistence.every_class import check, fingerprint, model_around, sample
from tests.samples import PROTEASE, optional

KEPT = Path(__file__).parent.parent / "models_v1"


@pytest.mark.parametrize("path", sorted(KEPT.glob("*.skbf")), ids=lambda path: path.stem)
def test_format_1_files_still_open_and_predict_the_same(path):
    model = skb.load_model(path)
    if path.stem == "esm":
        optional("transformers")
    expected = json.loads((KEPT / "predictions.json").read_text())[path.stem]
    np.testing.assert_allclose(
        model.predict(skb.load_sites(PROTEASE))[::10], expected, rtol=1e-3, atol=1e-3
    )


@pytest.mark.filterwarnings("ignore:.*XGBRFRegressor")  # XGBoost 3.5 deprecates it
def test_every_class_in_format_2_from_the_oldest_libraries_predicts_the_same():
    check(KEPT.with_name("models_v2"))


def test_format_1_files_from_the_oldest_libraries_predict_and_can_be_refitted():
    folder = KEPT / "oldest_libraries"
    check(folder)
    for name in ("RidgeCV", "ColumnTransformer", "SimpleImputer"):
        model = skb.load_model(folder / f"{name}.skbf")
        np.testing.assert_allclose(fingerprint(clone(model).fit(*sample())), fingerprint(model))
    assert len(skb.load_model(folder / "lasso_path.skbf").fit(*sample())[-1].alphas_) == 7


def test_a_format_1_interval_keeps_the_even_width_that_it_was_calibrated_with():
    model = skb.load_model(KEPT / "oldest_libraries" / "calibrated_bayes.skbf")
    bounds = model.predict_interval(sample()[0])
    np.testing.assert_allclose(bounds["flexibility_high"] - bounds["flexibility"], 1.096, 1e-3)


def test_an_unknown_parameter_of_scikit_learn_is_no_obstacle_at_its_default(tmp_path):
    for name, model in {"default": Ridge(), "changed": Ridge(tol=0.5)}.items():
        skb.save_model(model, tmp_path / "m.skbf")
        with zipfile.ZipFile(tmp_path / "m.skbf") as archive:
            manifest = archive.read("model.json").replace(b'"tol"', b'"pace"')
        with zipfile.ZipFile(tmp_path / f"{name}.skbf", "w") as archive:
            archive.writestr("model.json", manifest)
    assert repr(skb.load_model(tmp_path / "default.skbf")) == "Ridge()"
    with pytest.raises(skb.InputError, match="Ridge has the parameter 'pace'"):
        skb.load_model(tmp_path / "changed.skbf")


@pytest.mark.parametrize("name", sorted(persistence.ALLOWED_CLASSES))
@pytest.mark.filterwarnings("ignore:.*XGBRFRegressor")  # XGBoost 3.5 deprecates it
def test_each_allowed_class_survives(name, tmp_path):
    model = model_around(name)
    skb.save_model(model, tmp_path / "m.skbf")
    loaded = skb.load_model(tmp_path / "m.skbf")
    np.testing.assert_allclose(fingerprint(loaded), fingerprint(model), rtol=1e-12)
    if not name.startswith(("xgboost", "sklearn.frozen")):
        assert repr(clone(loaded)) == repr(clone(model))


def test_every_public_estimator_is_allowed():
    public = {name: getattr(skb, name) for name in skb.__all__ if name[0].isupper()}
    estimators = {name for name, cls in public.items() if hasattr(cls, "get_params")}
    allowed = {name.removeprefix("skbfactor.") for name in persistence.ALLOWED_CLASSES}
    assert estimators - allowed == {"SiteFeaturizer"}


def test_requests_for_metadata_survive(data, tmp_path):
    X, y = data
    with sklearn.config_context(enable_metadata_routing=True):
        last = Ridge().set_fit_request(sample_weight="weights")
        model = skb.NormalizedTargetRegressor(make_pipeline(skb.FRIFeaturizer(), last))
        model.fit(X, y, weights=y)
        skb.save_model(model, tmp_path / "m.skbf")
        refitted = skb.load_model(tmp_path / "m.skbf").fit(X, y, weights=y)
    np.testing.assert_array_equal(refitted.predict(X), model.predict(X))


def test_another_class_is_sent_to_joblib_and_nothing_is_lost(data, tmp_path):
    model = skb.make_bfactor_pipeline(KNeighborsRegressor()).fit(*data)
    (tmp_path / "m.skbf").write_text("an earlier model")
    with pytest.raises(TypeError, match=r"KNeighborsRegressor; use joblib\.dump"):
        skb.save_model(model, tmp_path / "m.skbf")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["an earlier model"]
    joblib.dump(model, tmp_path / "m.joblib")
    np.testing.assert_array_equal(
        joblib.load(tmp_path / "m.joblib").predict(data[0]), model.predict(data[0])
    )


def saved_array(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


TAMPERING = {
    "newer than": (
        "model.json",
        lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'),
    ),
    "'os.system', which is not allowed": (
        "model.json",
        lambda data: data.replace(b"sklearn.pipeline.Pipeline", b"os.system"),
    ),
    "FRIFeaturizer has the parameter 'reach'": (
        "model.json",
        lambda data: data.replace(b'"scales"', b'"reach"'),
    ),
    "Pipeline has the parameter 'pace'": (
        "model.json",
        lambda data: data.replace(b'["verbose", false]', b'["pace", 2]'),
    ),
    "damaged .JSON": ("model.json", lambda data: data[:-9]),
    "damaged .RecursionError": ("model.json", lambda data: b"[" * 100_000),
    "more than the limit": ("model.json", lambda data: data + b" " * 2**26),
    "Object arrays cannot be loaded": ("arrays/1.npy", lambda data: saved_array(np.array([print]))),
    "does not reproduce": ("arrays/2.npy", lambda data: saved_array(np.zeros(8))),
    "damaged .XGBoostError": ("boosters/0.ubj", lambda data: data[:200]),
}


@pytest.mark.parametrize("cause", TAMPERING)
def test_bad_model_files_are_refused(data, tmp_path, cause):
    skb.save_model(
        make_pipeline(skb.FRIFeaturizer(), XGBRegressor(n_estimators=2)).fit(*data),
        tmp_path / "good.skbf",
    )
    member, change = TAMPERING[cause]
    with (
        zipfile.ZipFile(tmp_path / "good.skbf") as good,
        zipfile.ZipFile(tmp_path / "bad.skbf", "w") as bad,
    ):
        for name in good.namelist():
            bad.writestr(name, change(good.read(name)) if name == member else good.read(name))
    with pytest.raises(skb.InputError, match=rf"bad\.skbf: .*{cause}"):
        skb.load_model(tmp_path / "bad.skbf")


def test_a_file_that_is_no_model():
    with pytest.raises(skb.InputError, match="not a skbfactor model file"):
        skb.load_model(PROTEASE)


def test_a_models_provenance_is_saved_and_does_not_outlive_its_fit(data, tmp_path):
    model = skb.make_bfactor_pipeline(Ridge()).fit(*data)
    model.provenance_ = {"commit": "0123abc", "seeds": [0, 1]}
    skb.save_model(model, tmp_path / "m.skbf")
    loaded = skb.load_model(tmp_path / "m.skbf")
    assert loaded.provenance_ == model.provenance_
    assert not hasattr(loaded.fit(*data), "provenance_")
