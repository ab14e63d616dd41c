"""Training an ensemble of networks on graphs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from skbfactor._base.parameters import check_integer, check_positive, check_range
from skbfactor._base.progress import progress_bar
from skbfactor.io.files import PathLike
from skbfactor.networks.layers import Array, Graph, Layers
from skbfactor.networks.storage import Example, read_arrays

_GRAPHS_FOR_SCALING = 200
_LARGEST_INPUT = 8  # standard deviations
_LEAST_SPREAD = 0.2  # of the median column's; a column that hardly varied must not explode later


@contextmanager
def training_folder(folder: PathLike | None) -> Iterator[Path]:
    """Yield the folder for graphs and checkpoints; without one, a temporary folder."""
    if folder is None:
        with TemporaryDirectory(prefix="skbfactor-") as temporary:
            yield Path(temporary)
    else:
        path = Path(folder).expanduser()
        path.mkdir(parents=True, exist_ok=True)
        yield path


def input_scaling(items: Sequence[Any], graph_of: Callable[[Any], Graph]) -> Graph:
    """Give the mean and the inverse spread of each table of features, from a sample of graphs."""
    graphs = [graph_of(item) for item in items[:: len(items) // _GRAPHS_FOR_SCALING + 1]]
    scaling = {}
    for name in (name for name in graphs[0] if name.endswith("_features")):
        sample = np.concatenate([graph[name] for graph in graphs])
        mean, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
        floor = _LEAST_SPREAD * np.median(spread) + 1e-6
        scaling[name] = np.array([mean, 1 / np.maximum(spread, floor)], np.float32)
    return scaling


def scaled(graph: Graph, scaling: Graph) -> Graph:
    return graph | {
        name: ((graph[name] - mean) * factor).clip(-_LARGEST_INPUT, _LARGEST_INPUT)
        for name, (mean, factor) in scaling.items()
    }


def _reads_a_trace(network: Any) -> bool:
    return getattr(network, "atoms", None) == "ca"


class NetworkEnsemble(BaseEstimator):
    """The base of estimators that are networks. A subclass has these parameters and a `_loss`."""

    width: int
    n_layers: int
    n_members: int
    n_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    dropout: float
    random_state: Any
    verbose: bool

    def _loss(self, net: Layers, graph: Graph) -> Array:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        for name in ("n_layers", "n_members", "n_epochs", "batch_size"):
            check_integer(name, getattr(self, name))
        check_integer("width", self.width, 4)
        check_positive("learning_rate", self.learning_rate)
        check_range("weight_decay", self.weight_decay, 0, 10)
        check_range("dropout", self.dropout, 0, 0.9)

    def _train(self, examples: Sequence[Example], folder: Path, start_from: Any = None) -> None:
        from skbfactor.networks.training import Schedule, train

        # A trace's descriptors lie on another scale than those of all atoms.
        if start_from is not None and _reads_a_trace(start_from) == _reads_a_trace(self):
            self.scaling_: Graph = start_from.scaling_
        else:
            self.scaling_ = input_scaling(examples, lambda example: read_arrays(example.files[0]))
        schedule = Schedule(
            self.n_epochs, self.batch_size, self.learning_rate, self.weight_decay, self.dropout
        )
        first_seed = self.random_state
        if not isinstance(first_seed, int):
            first_seed = int(check_random_state(first_seed).randint(2**30))
        initial = () if start_from is None else start_from.members_
        # A checkpoint serves only the run that wrote it. Members are named by their seeds.
        settings = {
            name: repr(value)
            for name, value in self.get_params(deep=False).items()
            if name not in ("n_members", "random_state", "n_jobs", "verbose")
        }
        drawn = [([path.name for path in files], visits) for files, visits in examples]
        run = joblib.hash([repr(settings), repr(drawn), initial])
        self.loss_curve_: list[float] = []
        with progress_bar("Training", self.n_members * self.n_epochs, show=self.verbose) as advance:

            def after_epoch(loss: float) -> None:
                self.loss_curve_.append(loss)
                advance()

            self.members_ = train(
                lambda net, graph: self._loss(net, scaled(graph, self.scaling_)),
                examples,
                schedule,
                range(first_seed, first_seed + self.n_members),
                checkpoint_stem=folder / f"checkpoint-{run}",
                after_epoch=after_epoch,
                start_from=initial,
            )
