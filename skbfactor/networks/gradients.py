"""The layers that JAX differentiates. They call the same kernels that prediction does."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from skbfactor._base.parameters import import_extra
from skbfactor.kernels import message_gradients, messages
from skbfactor.networks.layers import SQUARE_FLOOR, Array, Layers, Weights

jax = import_extra("jax", "train")
jnp = jax.numpy
buffer_callback = import_extra("jax.experimental.buffer_callback", "train").buffer_callback

# With instructions for it, a product in bfloat16 takes half the time; without them, double.
_HAS_BFLOAT16 = get_host_cpu_features().get("avx512bf16", False)
_HASH_FACTORS = np.array([0x9E3779B1, 0x85EBCA6B], np.uint32)  # Knuth's and MurmurHash's


def _run(kernel: Callable[..., None], inputs: tuple[Array, ...], *shapes: tuple[int, ...]) -> Any:
    """Call `kernel(*inputs, *outputs)` inside a JAX program, on outputs that start at zero."""

    def in_place(_: Any, outputs: list[Any], *buffers: Any) -> None:
        arrays = [np.asarray(output) for output in outputs]
        for array in arrays:
            array.fill(0)
        kernel(*map(np.asarray, buffers), *arrays)

    outputs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return buffer_callback(in_place, outputs)(*inputs)


def _halved_product(left: Array, right: Array, axes: tuple[int, int]) -> Array:
    contraction = (axes[:1], axes[1:]), ((), ())
    halved = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jax.lax.dot_general(*halved, contraction, preferred_element_type=np.float32)


@jax.custom_vjp
def _product(x: Array, matrix: Array) -> Array:
    """Multiply in bfloat16, and sum in float32."""
    return _product_forward(x, matrix)[0]


def _product_forward(x: Array, matrix: Array) -> tuple[Array, Any]:
    return _halved_product(x, matrix, (1, 0)), (x, matrix)


def _product_backward(inputs: Any, upstream: Array) -> tuple[Array, Array]:
    x, matrix = inputs  # XLA has no quick bfloat16 product over the rows
    return _halved_product(upstream, matrix, (1, 1)), x.T @ upstream


_product.defvjp(_product_forward, _product_backward)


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


class TrainingLayers(Layers):
    """Apply weights with JAX, with dropout at `rate`; `seed` is a new 32-bit number each step."""

    xp = jnp

    def __init__(self, weights: Weights, seed: Array, rate: float) -> None:
        super().__init__(weights)
        self._seed, self._rate = seed, rate

    def product(self, x: Array, matrix: Array) -> Array:
        return _product(x, matrix) if _HAS_BFLOAT16 else x @ matrix

    def take(self, x: Array, rows: Array) -> Array:
        return _take(x, rows, len(x))

    def relu(self, x: Array, bias: Array) -> Array:
        return jax.nn.relu(x + bias)

    def normalize(self, x: Array) -> Array:
        return x * jax.lax.rsqrt((x * x).mean(axis=1, keepdims=True) + SQUARE_FLOOR)

    def dropout(self, x: Array) -> Array:
        """Hash each element's place; JAX's own generators would take a third of the training."""
        if not self._rate:
            return x
        self._seed = self._seed * _HASH_FACTORS[1] + 1
        bits = (jnp.arange(x.size, dtype=np.uint32).reshape(x.shape) + self._seed) * _HASH_FACTORS[
            0
        ]
        bits = (bits ^ (bits >> 15)) * _HASH_FACTORS[1]
        return jnp.where(bits >= np.uint32(self._rate * 2**32), x / (1 - self._rate), 0)

    def sums(self, x: Array, groups: Array, n_groups: int) -> Array:
        return _sums(x, groups, n_groups)

    def neighbor_sums(self, weights: Array, x: Array, neighbors: Array) -> Array:
        return _neighbor_sums(weights, x, neighbors).reshape(len(neighbors), -1)

    def message_sums(
        self, gates: Array, edges: Array, receivers: Array, senders: Array, neighbors: Array
    ) -> Array:
        return _message_sums(gates, edges, receivers, senders, neighbors)

    def in_chunks(self, compute: Callable[[slice], Array], n_rows: int, size: int) -> Array:
        return compute(slice(None))

    def frozen(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)
