"""Training layers for a CPU, where JAX's scatters are slow. They call prediction's kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skbfactor._base.parameters import import_extra
from skbfactor.kernels import message_gradients, messages
from skbfactor.networks.layers import Array
from skbfactor.networks.training_layers import TrainingLayers, jax

buffer_callback = import_extra("jax.experimental.buffer_callback", "train").buffer_callback


def _run(kernel: Callable[..., None], inputs: tuple[Array, ...], *shapes: tuple[int, ...]) -> Any:
    """Call `kernel(*inputs, *outputs)` inside a JAX program, on outputs that start at zero."""

    def in_place(_: Any, outputs: list[Any], *buffers: Any) -> None:
        arrays = [np.asarray(output) for output in outputs]
        for array in arrays:
            array.fill(0)
        kernel(*map(np.asarray, buffers), *arrays)

    outputs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return buffer_callback(in_place, outputs)(*inputs)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _sums(x: Array, groups: Array, n_groups: int) -> Array:
    return _run(messages.add_to_groups, (x, groups), (n_groups, x.shape[1]))[0]


_sums.defvjp(
    lambda x, groups, n_groups: (_sums(x, groups, n_groups), groups),
    lambda _, groups, upstream: (upstream.take(groups, axis=0, mode="clip"), None),
)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _take(x: Array, rows: Array, n_rows: int) -> Array:
    return x.take(rows, axis=0, mode="clip")


_take.defvjp(
    lambda x, rows, n_rows: (_take(x, rows, n_rows), rows),
    lambda n_rows, rows, upstream: (_sums(upstream, rows, n_rows), None),
)


@jax.custom_vjp
def _neighbor_sums(weights: Array, x: Array, neighbors: Array) -> Array:
    shape = *weights.shape[:2], x.shape[1]
    return _run(messages.add_neighbors, (weights, x, neighbors), shape)[0]


def _neighbor_sums_backward(inputs: Any, upstream: Array) -> tuple[Any, ...]:
    weights, x, neighbors = inputs
    kernel = message_gradients.add_neighbors_gradient
    return None, _run(kernel, (weights, neighbors, upstream), x.shape)[0], None


_neighbor_sums.defvjp(lambda *inputs: (_neighbor_sums(*inputs), inputs), _neighbor_sums_backward)


@jax.custom_vjp
def _message_sums(
    gates: Array, edges: Array, receivers: Array, senders: Array, neighbors: Array
) -> Array:
    inputs = gates, edges, receivers, senders, neighbors
    return _run(messages.add_messages, inputs, receivers.shape)[0]


def _message_sums_backward(inputs: Any, upstream: Array) -> tuple[Any, ...]:
    shapes = [array.shape for array in inputs[1:4]]
    return None, *_run(message_gradients.add_messages_gradient, (*inputs, upstream), *shapes), None


_message_sums.defvjp(lambda *inputs: (_message_sums(*inputs), inputs), _message_sums_backward)


class KernelLayers(TrainingLayers):
    """Gather and scatter with the kernels, which read JAX's buffers in place."""

    def take(self, x: Array, rows: Array) -> Array:
        return _take(x, rows, len(x))

    def sums(self, x: Array, groups: Array, n_groups: int) -> Array:
        return _sums(x, groups, n_groups)

    def neighbor_sums(self, weights: Array, x: Array, neighbors: Array) -> Array:
        return _neighbor_sums(weights, x, neighbors).reshape(len(neighbors), -1)

    def message_sums(
        self, gates: Array, edges: Array, receivers: Array, senders: Array, neighbors: Array
    ) -> Array:
        return _message_sums(gates, edges, receivers, senders, neighbors)


def quickest_layers() -> type[TrainingLayers]:
    """Choose the layers for the device that JAX will use: a GPU if it has one."""
    return KernelLayers if jax.default_backend() == "cpu" else TrainingLayers
