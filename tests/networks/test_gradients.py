import numpy as np
import pytest

from tests.samples import optional

RANDOM = np.random.default_rng(0)
N, K, WIDTH = 9, 4, 5
NEIGHBORS = RANDOM.integers(N, size=(N, K), dtype=np.int32)
GROUPS = NEIGHBORS[:, 0].copy()


def numbers(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


GATES, WEIGHTS = numbers(N, K), numbers(N, 2, K)
# Each case has its inputs, our layer, and the same in plain JAX.
CASES = {
    "take": (
        [numbers(N, WIDTH)],
        lambda net, x: net.take(x, GROUPS),
        lambda jnp, x: x[GROUPS],
    ),
    "sums": (
        [numbers(N, WIDTH)],
        lambda net, x: net.sums(x, GROUPS, N),
        lambda jnp, x: jnp.zeros_like(x).at[GROUPS].add(x),
    ),
    "neighbors": (
        [numbers(N, WIDTH)],
        lambda net, x: net.neighbor_sums(WEIGHTS, x, NEIGHBORS),
        lambda jnp, x: (WEIGHTS @ x[NEIGHBORS]).reshape(N, -1),
    ),
    "messages": (
        [numbers(N, K, WIDTH), numbers(N, WIDTH), numbers(N, WIDTH)],
        lambda net, *parts: net.message_sums(GATES, *parts, NEIGHBORS),
        lambda jnp, edges, own, others: jnp.einsum(
            "nk,nkw->nw", GATES, jnp.maximum(edges + own[:, None] + others[NEIGHBORS], 0)
        ),
    ),
}


@pytest.fixture(scope="module")
def gradients():
    optional("optax")
    from skbfactor.networks import (
        gradients,
        training,  # noqa: F401  (it configures JAX)
    )

    return gradients


@pytest.mark.parametrize("name", CASES)
def test_a_kernels_gradient_is_the_one_that_jax_derives(gradients, name):
    jax, net = gradients.jax, gradients.TrainingLayers({}, np.uint32(0), 0.0)
    inputs, ours, plain = CASES[name]

    def gradient(layer, first):
        return jax.jit(jax.grad(lambda parts: jax.numpy.sin(layer(first, *parts)).sum()))(inputs)

    for found, expected in zip(gradient(ours, net), gradient(plain, jax.numpy), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_dropout_has_its_rate_and_a_new_mask_each_time(gradients):
    net = gradients.TrainingLayers({}, gradients.jnp.uint32(7), 0.25)
    first, second = (np.asarray(net.dropout(np.ones((400, 64), np.float32))) for _ in range(2))
    assert ((first == 0).mean(), first.mean()) == pytest.approx((0.25, 1), abs=0.015)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.03
    assert abs(np.corrcoef(first[1:].ravel(), first[:-1].ravel())[0, 1]) < 0.03
