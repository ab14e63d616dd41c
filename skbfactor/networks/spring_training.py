"""Training the springs with JAX and Optax, which the `train` extra installs.

JAX differentiates the layers before and after the solve. The solve is LAPACK's, and has a gradient
of its own.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from skbfactor._base.parameters import import_extra
from skbfactor.features.spring_graph import SpringGraph
from skbfactor.kernels import block_gradients
from skbfactor.kernels.block_networks import block_covariances, mean_squares
from skbfactor.networks.gradients import TrainingLayers
from skbfactor.networks.layers import Array, FreshLayers, Graph, Layers, Weights
from skbfactor.networks.springs import spring_loss, spring_strengths
from skbfactor.networks.training import Schedule, make_optimizer, reusing_memory, stack_weights

jax, optax = import_extra("jax", "train"), import_extra("optax", "train")
jnp = jax.numpy

PAIRS_PER_BLOCK = 11  # the room in a batch
_WAITING_GRAPHS = 12


class DenseSolver:
    """Solve the networks of one batch, and keep their inverses for the gradient."""

    def __init__(self, n_blocks: int) -> None:
        self.graphs: list[SpringGraph] = []
        self._n_blocks = n_blocks
        self._responses: list[tuple[np.ndarray, np.ndarray]] = []

    def _rows(self) -> Iterator[tuple[SpringGraph, slice, slice]]:
        blocks = pairs = slice(0, 0)
        for graph in self.graphs:
            blocks = slice(blocks.stop, blocks.stop + graph.model.blocks.n_moving)
            pairs = slice(pairs.stop, pairs.stop + len(graph.touches.pairs))
            yield graph, blocks, pairs

    def fluctuations(self, strengths: Array) -> np.ndarray:
        strengths, result = np.asarray(strengths), np.ones((self._n_blocks, 3), np.float32)
        self._shape, self._responses = strengths.shape, []
        for graph, blocks, pairs in self._rows():
            is_free = len(graph.model.source) == graph.model.blocks.n_moving
            (directed, response), (gaussian, gaussian_response) = (
                block_gradients.dense_response(matrix, bodies if is_free else None)
                for matrix, bodies in zip(
                    graph.stiffness(strengths[pairs]), graph.node_bodies(), strict=True
                )
            )
            result[blocks] = mean_squares(block_covariances(graph.units, directed), gaussian)
            self._responses.append((response, gaussian_response))
        return result

    def gradient(self, slopes: Array) -> np.ndarray:
        slopes, result = np.asarray(slopes), np.zeros(self._shape, np.float32)
        for (graph, blocks, pairs), responses in zip(self._rows(), self._responses, strict=True):
            touches = graph.touches
            result[pairs, :-1] = block_gradients.unit_gradient(
                touches.pairs, touches.springs, graph.units, responses[0], slopes[blocks, :2]
            )
            result[pairs, -1] = block_gradients.gaussian_gradient(
                touches.pairs, responses[1], slopes[blocks, 2]
            )
        return result


def _batches(graphs: Iterator[SpringGraph], room: np.ndarray) -> Iterator[list[SpringGraph]]:
    """Fill each batch, which has `room` for some blocks and pairs, from the next few graphs."""
    waiting: list[SpringGraph] = []
    while True:
        waiting += [next(graphs) for _ in range(_WAITING_GRAPHS - len(waiting))]
        batch, passed, left = [], [], room
        for graph in waiting:
            size = np.array([graph.model.blocks.n_moving, len(graph.touches.pairs)])
            if (size <= left).all():
                batch.append(graph)
                left = left - size
            else:
                passed.append(graph)
        waiting = passed
        yield batch


def _joined(graphs: list[SpringGraph], room: np.ndarray) -> Graph:
    """Join graphs and pad them to one shape. Padding has no weight and no springs."""
    batch = {}
    for name, first in graphs[0].arrays.items():
        axis = int(name.startswith("pair"))
        shape = *first.shape[:axis], room[axis], *first.shape[axis + 1 :]
        joined = batch[name] = np.zeros(shape, first.dtype)
        start = first_block = 0
        for graph in graphs:
            array = graph.arrays[name]
            if name in ("pair_ends", "block_body", "block_protein"):
                array = array + first_block
            joined.swapaxes(0, axis)[start : start + array.shape[axis]] = array.swapaxes(0, axis)
            start += array.shape[axis]
            first_block += graph.model.blocks.n_moving
    return batch


@reusing_memory()
@jax.default_device(jax.devices("cpu")[0])
def train_springs(
    graphs: Iterator[SpringGraph],
    schedule: Schedule,
    *,
    width: int,
    n_layers: int,
    n_steps: int,
    n_members: int,
    seed: int,
    after_step: Callable[[float], None],
) -> list[Weights]:
    """Train some networks on an endless stream of labelled graphs, none too large for a batch."""
    batch_size = schedule.batch_size
    room = np.array([batch_size, PAIRS_PER_BLOCK * batch_size])
    batches, solver = _batches(graphs, room), DenseSolver(batch_size)
    random = np.random.default_rng(seed)

    def starting_weights() -> tuple[Weights, dict[str, tuple[str, int]]]:
        fresh, batch = FreshLayers(random), _joined(next(batches), room)
        _, states = spring_strengths(fresh, batch, width, n_layers)
        spring_loss(fresh, batch, states, np.ones((batch_size, 3), np.float32))
        return stack_weights(fresh.weights)

    starts = [starting_weights() for _ in range(n_members)]
    places = starts[0][1]
    optimizer = make_optimizer(schedule, n_steps)

    def layers(stacks: Weights, noise: Array) -> Layers:
        weights = {name: stacks[stack][row] for name, (stack, row) in places.items()}
        return TrainingLayers(weights, noise, schedule.dropout)

    @jax.jit
    def before_solve(weights: Weights, batch: Graph, noise: Array) -> Any:
        return jax.vjp(
            lambda weights: spring_strengths(layers(weights, noise), batch, width, n_layers),
            weights,
        )

    @jax.jit
    @partial(jax.value_and_grad, argnums=(0, 1, 2))
    def after_solve(
        weights: Weights, states: Array, fluctuations: Array, batch: Graph, noise: Array
    ) -> Array:
        return spring_loss(layers(weights, ~noise), batch, states, fluctuations)

    @jax.jit
    def update(weights: Weights, moments: Any, of_head: Weights, pullback: Any, slopes: Any) -> Any:
        gradient = jax.tree.map(jnp.add, of_head, *pullback(slopes))
        updates, moments = optimizer.update(gradient, moments, weights)
        return optax.apply_updates(weights, updates), moments

    def run(weights: Weights) -> Weights:
        moments = optimizer.init(weights)
        for noise in random.integers(2**32, size=n_steps, dtype=np.uint32):
            solver.graphs = next(batches)
            batch = jax.device_put(_joined(solver.graphs, room))
            (strengths, states), pullback = before_solve(weights, batch, noise)
            loss, (of_head, of_states, of_fluctuations) = after_solve(
                weights, states, solver.fluctuations(strengths), batch, noise
            )
            slopes = solver.gradient(of_fluctuations), of_states
            weights, moments = update(weights, moments, of_head, pullback, slopes)
            after_step(float(loss))
        return {name: np.array(weights[stack])[row] for name, (stack, row) in places.items()}

    return [run(weights) for weights, _ in starts]
