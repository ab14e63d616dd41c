"""Packing graphs into batches of one shape, so that JAX compiles a single step."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from skbfactor.networks.layers import Graph
from skbfactor.networks.storage import Example, axis_sizes, read_arrays

# The arrays that hold row numbers, and the axis whose rows they number.
_INDEXES = {
    "atom_residue": "residue",
    "atom_neighbors": "atom",
    "residue_anchor": "atom",
    "residue_neighbors": "residue",
    "residue_chain": "chain",
    "chain_protein": "protein",
    "pair_residues": "residue",
}
_OPEN_BATCHES = 40
_SLACK = {"chain": 4, "protein": 4}  # these axes cost nothing, so they should not end a batch


def join_graphs(graphs: Sequence[Graph], room: dict[str, int]) -> Graph:
    """Join graphs and pad them to one shape. Padding has no weight, and points to padding.

    An array that only some of the graphs have is 0 in the others.
    """
    sizes = [axis_sizes(graph) for graph in graphs]
    starts = {axis: np.cumsum([0] + [size[axis] for size in sizes]) for axis in room}
    batch = {}
    for name, first in {name: a for graph in graphs for name, a in graph.items()}.items():
        axis, target = name.partition("_")[0], _INDEXES.get(name)
        joined = batch[name] = np.zeros((room[axis] + 1, *first.shape[1:]), first.dtype)
        for number, graph in enumerate(graphs):
            rows = slice(*starts[axis][number : number + 2])
            joined[rows] = graph[name] + starts[target][number] if target else graph.get(name, 0)
        if target:
            joined[starts[axis][-1] :] = room[target]
    return batch


class BatchPlanner:
    """Decide which graphs each step of each epoch sees. A plan follows from its seed alone."""

    def __init__(self, examples: Sequence[Example], batch_size: int) -> None:
        self._examples = examples
        sizes = {
            path: axis_sizes(read_arrays(path, lazily=True))
            for example in examples
            for path in example.files
        }
        axes = list(next(iter(sizes.values())))
        self._sizes = {path: np.array(list(size.values())) for path, size in sizes.items()}
        table = np.array(list(self._sizes.values()))
        visits = np.array([example.visits for example in examples])
        in_an_epoch = visits @ [self._sizes[example.files[0]] for example in examples]
        share = min(batch_size / in_an_epoch[axes.index("residue")], 1)
        wanted = np.ceil(in_an_epoch * share * [_SLACK.get(axis, 1) for axis in axes])
        self._room = np.maximum(wanted, table.max(axis=0)).astype(int)
        self.room = dict(zip(axes, self._room.tolist(), strict=True))

    def plan(self, epoch: int, seed: int) -> list[list[Path]]:
        """Put each graph, in random order, in the first recent batch that has room for it."""
        random, drawn = np.random.default_rng([seed, epoch]), self._draw(epoch, seed)
        batches: list[list[Path]] = []
        left = np.tile(self._room, (len(drawn) + 1, 1))
        for number in random.permutation(len(drawn)):
            size, first = self._sizes[drawn[number]], max(len(batches) - _OPEN_BATCHES, 0)
            batch = first + int((size <= left[first : len(batches) + 1]).all(axis=1).argmax())
            if batch == len(batches):
                batches.append([])
            batches[batch].append(drawn[number])
            left[batch] -= size
        return [batches[number] for number in random.permutation(len(batches))]

    def _draw(self, epoch: int, seed: int) -> list[Path]:
        """Space each protein's visits evenly, and let its copies take turns."""
        phases = np.random.default_rng(seed).random((len(self._examples), 2))
        drawn = []
        for (files, visits), (phase, turn) in zip(self._examples, phases, strict=True):
            for visit in range(int(phase + epoch * visits), int(phase + (epoch + 1) * visits)):
                drawn.append(files[(visit + int(turn * len(files))) % len(files)])
        return drawn

    def stream(self, plan: list[list[Path]]) -> Iterator[Graph]:
        """Yield the batches of a plan, reading each from disk while the last is trained on."""
        with ThreadPoolExecutor(1) as reader:
            coming = None
            for paths in plan:
                ready, coming = coming, reader.submit(self.load, paths)
                if ready is not None:
                    yield ready.result()
            if coming is not None:
                yield coming.result()

    def load(self, paths: list[Path]) -> Graph:
        return join_graphs([read_arrays(path) for path in paths], self.room)
