import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import skbfactor as skb
from skbfactor.models.networks.ensemble import scaled
from skbfactor.networks.batches import join_graphs
from skbfactor.networks.layers import Layers
from tests.samples import PROTEASE, TOXIN, UBIQUITIN, optional

SMALL = {
    "width": 16,
    "n_layers": 1,
    "n_epochs": 40,
    "learning_rate": 0.02,
    "batch_size": 128,
    "dropout": 0.0,
}


@pytest.fixture(scope="module")
def trained(fragment_files):
    optional("optax")
    X, y = skb.load_bfactors(fragment_files, atoms="heavy")
    model = skb.GraphNetworkRegressor(
        skb.FRIFeaturizer(),
        auxiliary=skb.GNMFeaturizer(),
        n_members=2,
        atoms="all",
        n_fields=2,
        reads_quality=True,
        augment=True,
        coordinate_noise=(0, 0.1),
        **SMALL,
    )
    return model.fit(X, y), X, y


def test_the_graph_network_learns_in_the_units_of_y(trained, tmp_path):
    model, X, y = trained
    mean, spread = model.predict(X, return_std=True)
    assert model.score(X, y) > 0.75
    assert np.sqrt(((mean - y) ** 2).mean()) == pytest.approx(spread.mean(), rel=0.5)
    skb.save_model(model, tmp_path / "m.skbf")
    np.testing.assert_array_equal(skb.load_model(tmp_path / "m.skbf").predict(X), mean)


def test_a_padded_batch_in_jax_equals_single_graphs_in_numpy(trained):
    from skbfactor.networks.gradients import TrainingLayers, jax

    model, X, _ = trained
    structures = [*X["structure"].unique()[:3], skb.load_sites(PROTEASE)["structure"][0]]
    graphs = [scaled(model._graph(structure), model.scaling_) for structure in structures]
    batch = join_graphs(graphs, {"atom": 2500, "residue": 320, "chain": 9, "protein": 6})
    net = TrainingLayers(jax.device_put(model.members_[0]), np.uint32(0), 0.0)
    together = jax.jit(lambda batch: model._forward(net, batch)[0])(batch)
    apart = np.vstack([model._forward(Layers(model.members_[0]), graph)[0] for graph in graphs])
    np.testing.assert_allclose(together[: len(apart)], apart, atol=0.05)  # it rounds to bfloat16


@pytest.fixture(scope="module")
def sequence_network(fragment_files):
    optional("optax")
    model = skb.SequenceNetworkRegressor(auxiliary=skb.FRIFeaturizer(), **SMALL | {"dropout": 0.05})
    return model.fit(*skb.load_bfactors(fragment_files))


def test_the_sequence_network_learns_and_reads_only_the_sequence(sequence_network, data):
    assert sequence_network.score(*data) > 0.7
    sequence = skb.sites_from_sequences({"s": data[0]["structure"][0].sequences[0]})
    alone, among_others = sequence_network.predict(sequence), sequence_network.predict(data[0])
    np.testing.assert_allclose(alone, among_others[:30], rtol=1e-5)


def test_an_interrupted_fit_continues_to_the_same_weights(
    sequence_network, data, tmp_path, monkeypatch
):
    from skbfactor.networks.batches import BatchPlanner

    load, n_steps = BatchPlanner.load, []

    def counted(planner, paths):
        n_steps.append(1)
        if len(n_steps) == 50:
            raise KeyboardInterrupt
        return load(planner, paths)

    monkeypatch.setattr(BatchPlanner, "load", counted)
    with pytest.raises(KeyboardInterrupt):
        clone(sequence_network).fit(*data, folder=tmp_path)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!c]*.npy")}
    resumed = clone(sequence_network).fit(*data, folder=tmp_path)
    np.testing.assert_array_equal(resumed.predict(data[0]), sequence_network.predict(data[0]))
    assert len(n_steps) < 2 * SMALL["n_epochs"] + 5  # two steps an epoch, and few done again
    assert written and all(path.stat().st_mtime_ns == time for path, time in written.items())


def test_fine_tuning_starts_from_the_given_weights(sequence_network, data):
    brief = clone(sequence_network).set_params(n_epochs=1, learning_rate=1e-5)
    assert brief.fit(*data, start_from=sequence_network).score(*data) > 0.7
    with pytest.raises(ValueError, match="same width"):
        brief.set_params(width=8).fit(*data, start_from=sequence_network)


def test_a_sequence_network_names_the_protein_whose_ligand_it_refuses(sequence_network):
    with pytest.raises(skb.InputError, match=r"1hpv: .* no values for ligands"):
        sequence_network.predict(skb.load_sites([TOXIN, PROTEASE], atoms="all"))


def test_the_contact_predictor_learns(data):
    optional("optax")
    model = skb.SeqGNMRegressor(contacts=skb.ContactPredictor(**SMALL)).fit(*data)
    X = data[0][:30]
    truth, predicted = skb.true_contacts(X), model.contact_map(X["structure"][0].sequences[0])
    assert np.corrcoef(truth.ravel(), predicted.ravel())[0, 1] > 0.7


@pytest.mark.parametrize(
    ("network", "descriptors"),
    [
        (skb.GraphNetworkRegressor(), "all"),
        (skb.GraphNetworkRegressor(), "chain_motion"),
        (skb.SequenceNetworkRegressor(), "all"),
    ],
)
def test_a_linear_model_on_the_descriptors_learns(network, descriptors):
    X, y = skb.load_bfactors(TOXIN)
    model = skb.LinearDescriptorRegressor(network, descriptors=descriptors).fit(X, y)
    assert model.score(X, y) > 0.3
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.02)


def test_a_blend_is_the_weighted_mean_and_keeps_the_spread(sequence_network, data):
    blend = skb.BlendedRegressor(FrozenEstimator(sequence_network), skb.GNMRegressor(), share=0.25)
    mean, spread = blend.fit(*data).predict(data[0], return_std=True)
    network, its_spread = sequence_network.predict(data[0], return_std=True)
    other = skb.GNMRegressor().fit(*data).predict(data[0])
    np.testing.assert_allclose(mean, 0.75 * network + 0.25 * other)
    np.testing.assert_array_equal(spread, its_spread)


def test_a_missing_extra_is_named(data, monkeypatch):
    for module in ("training", "gradients"):
        monkeypatch.delitem(sys.modules, f"skbfactor.networks.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(skb.MissingExtraError, match=r'pip install "\.\[train\]"'):
        skb.GraphNetworkRegressor().fit(*data)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
class TestESM:
    @pytest.fixture(autouse=True)
    def _needs_the_extra(self):
        optional("torch")
        optional("transformers")

    def test_windows_blend_to_nearly_the_whole_embedding(self):
        X = skb.sites_from_sequences({"ubq": UBIQUITIN})
        whole, windowed = (
            skb.ESMFeaturizer(window=window).fit_transform(X) for window in (1022, 50)
        )
        assert whole.shape == (76, len(skb.ESMFeaturizer().get_feature_names_out())) == (76, 320)
        assert 0.8 < np.corrcoef(whole.ravel(), windowed.ravel())[0, 1] < 1
        first_window = skb.ESMFeaturizer().transform(
            skb.sites_from_sequences({"start": UBIQUITIN[:50]})
        )
        np.testing.assert_allclose(windowed[:10], first_window[:10], atol=1e-5)

    def test_contacts_find_the_hairpin_of_ubiquitin(self):
        X = skb.sites_from_sequences({"ubq": UBIQUITIN})
        model = skb.SeqGNMRegressor(contacts="esm").fit(X)
        contacts = model.contact_map(UBIQUITIN)
        assert contacts[[2, 4], [14, 12]].min() > 10 * np.median(contacts)
        assert model.predict(X)[-1] > 1
