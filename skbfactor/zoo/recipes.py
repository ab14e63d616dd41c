"""The unfitted estimator behind each model of B. The settings were chosen on validation sets."""

from typing import Any

from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from skbfactor.compose import NormalizedTargetRegressor
from skbfactor.features.esm import ESMFeaturizer
from skbfactor.features.graphlet import GraphletFeaturizer
from skbfactor.features.packing.featurizer import PackingFeaturizer
from skbfactor.models.networks.contacts import ContactPredictor
from skbfactor.models.networks.graph import GraphNetworkRegressor
from skbfactor.models.networks.sequence import SequenceNetworkRegressor
from skbfactor.models.seqgnm import SeqGNMRegressor
from skbfactor.targets import LogTarget, PerChainTarget, PerProteinTarget


def _from_structure(**settings: Any) -> NormalizedTargetRegressor:
    shared: dict[str, Any] = {
        "width": 96,
        "n_layers": 6,
        "n_fields": 12,
        "reads_quality": True,
        "augment": True,
        "batch_size": 2048,
        "dropout": 0.05,
    }
    network = GraphNetworkRegressor(**(shared | settings))
    return NormalizedTargetRegressor(network, [LogTarget(), PerProteinTarget(reference_atoms="ca")])


def _from_sequence(regressor: Any) -> NormalizedTargetRegressor:
    return NormalizedTargetRegressor(regressor, [LogTarget(), PerChainTarget()])


def crystal() -> NormalizedTargetRegressor:
    return _from_structure(
        environment="crystal",
        atoms="all",
        coordinate_noise=(0, 0.25),
        n_epochs=14,
        learning_rate=0.004,
    )


def isolated() -> NormalizedTargetRegressor:
    return _from_structure(
        atoms="all", coordinate_noise=(0, 0.25, 0.25), n_epochs=9, learning_rate=0.003
    )


def calpha() -> NormalizedTargetRegressor:
    return _from_structure(
        auxiliary=PackingFeaturizer(),
        atoms="ca",
        n_atom_layers=0,
        coordinate_noise=(0, 0.25),
        n_epochs=7,
        learning_rate=0.003,
        dropout=0.1,
    )


def sequence() -> NormalizedTargetRegressor:
    return _from_sequence(
        SequenceNetworkRegressor(
            auxiliary=PackingFeaturizer(),
            width=72,
            n_members=2,
            n_epochs=6,
            batch_size=2048,
            learning_rate=0.003,
            weight_decay=0.5,
            dropout=0.15,
        )
    )


def sequence_esm() -> NormalizedTargetRegressor:
    return _from_sequence(
        SequenceNetworkRegressor(
            ESMFeaturizer("facebook/esm2_t30_150M_UR50D", layers=(28, -1)),
            auxiliary=PackingFeaturizer(),
            width=64,
            n_layers=4,
            n_members=3,
            n_epochs=6,
            batch_size=2048,
            learning_rate=0.002,
            weight_decay=1.0,
            dropout=0.3,
        )
    )


def gdv() -> NormalizedTargetRegressor:
    pipeline = make_pipeline(GraphletFeaturizer(environment="auto"), LinearRegression())
    return NormalizedTargetRegressor(pipeline, [LogTarget(), PerChainTarget(when="paper")])


def seqgnm() -> NormalizedTargetRegressor:
    contacts = ContactPredictor(
        width=64, n_epochs=6, learning_rate=0.003, dropout=0.25, weight_decay=0.5
    )
    return _from_sequence(SeqGNMRegressor(contacts=contacts))
