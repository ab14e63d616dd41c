"""The layers that JAX differentiates, on any device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skbfactor._base.parameters import import_extra
from skbfactor.networks.layers import SQUARE_FLOOR, Array, Layers, Weights

jax = import_extra("jax", "train")
jnp = jax.numpy

_HASH_FACTORS = np.array([0x9E3779B1, 0x85EBCA6B], np.uint32)  # Knuth's and MurmurHash's


def _halved_product(left: Array, right: Array, axes: tuple[int, int]) -> Array:
    contraction = (axes[:1], axes[1:]), ((), ())
    halved = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jax.lax.dot_general(*halved, contraction, preferred_element_type=np.float32)


@jax.custom_vjp
def _product(x: Array, matrix: Array) -> Array:
    """Multiply in bfloat16, which recent processors do at twice the speed, and sum in float32."""
    return _product_forward(x, matrix)[0]


def _product_forward(x: Array, matrix: Array) -> tuple[Array, Any]:
    return _halved_product(x, matrix, (1, 0)), (x, matrix)


def _product_backward(inputs: Any, upstream: Array) -> tuple[Array, Array]:
    x, matrix = inputs  # XLA has no quick bfloat16 product over the rows
    return _halved_product(upstream, matrix, (1, 1)), x.T @ upstream


_product.defvjp(_product_forward, _product_backward)


class TrainingLayers(Layers):
    """Apply weights with JAX, with dropout at `rate`; `seed` is a new 32-bit number each step."""

    xp = jnp

    def __init__(self, weights: Weights, seed: Array, rate: float) -> None:
        super().__init__(weights)
        self._seed, self._rate = seed, rate

    def product(self, x: Array, matrix: Array) -> Array:
        return _product(x, matrix)

    def take(self, x: Array, rows: Array) -> Array:
        return jnp.take(x, rows, axis=0, mode="clip")

    def relu(self, x: Array, bias: Array) -> Array:
        return jax.nn.relu(x + bias)

    def normalize(self, x: Array) -> Array:
        return x * jax.lax.rsqrt((x * x).mean(axis=1, keepdims=True) + SQUARE_FLOOR)

    def dropout(self, x: Array) -> Array:
        """Hash each element's place; JAX's own generators would take a third of the training."""
        if not self._rate:
            return x
        self._seed = self._seed * _HASH_FACTORS[1] + 1
        places = jnp.arange(x.size, dtype=np.uint32).reshape(x.shape)
        bits = (places + self._seed) * _HASH_FACTORS[0]
        bits = (bits ^ (bits >> 15)) * _HASH_FACTORS[1]
        return jnp.where(bits >= np.uint32(self._rate * 2**32), x / (1 - self._rate), 0)

    def sums(self, x: Array, groups: Array, n_groups: int) -> Array:
        return jax.ops.segment_sum(x, groups, n_groups)

    def neighbor_sums(self, weights: Array, x: Array, neighbors: Array) -> Array:
        terms = weights[..., None] * self.take(x, neighbors)[:, None]
        return terms.sum(axis=2).reshape(len(neighbors), -1)

    def message_sums(
        self, gates: Array, edges: Array, receivers: Array, senders: Array, neighbors: Array
    ) -> Array:
        messages = jax.nn.relu(edges + receivers[:, None] + self.take(senders, neighbors))
        return (gates[..., None] * messages).sum(axis=1)

    def in_chunks(self, compute: Callable[[slice], Array], n_rows: int, size: int) -> Array:
        return compute(slice(None))

    def frozen(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)
