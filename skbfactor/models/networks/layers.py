"""The building blocks of a forward pass, on any array namespace."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skbfactor.kernels.threads import side_by_side

Array = Any  # a NumPy or a JAX array
Weights = dict[str, Array]
Graph = dict[str, Array]
"""Arrays named after their first axis: "atom_...", "residue_..." or "chain_..."."""


class Layers:
    """Apply stored weights with NumPy. Training overrides the namespace, sums and dropout."""

    xp: Any = np

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def weight(self, name: str, shape: tuple[int, ...], spread: float) -> Array:
        """Give a weight; `shape` and `spread` say how it starts out."""
        return self.weights[name]

    def dense(
        self, name: str, x: Array, width: int, *, gain: float = 1.0, bias: bool = True
    ) -> Array:
        matrix = self.weight(f"{name}.matrix", (x.shape[-1], width), gain / x.shape[-1] ** 0.5)
        result = (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], width)
        if bias:
            result += self.weight(f"{name}.bias", (width,), 0.0)
        return result

    def embed(self, name: str, codes: Array, n_codes: int, width: int) -> Array:
        return self.take(self.weight(f"{name}.table", (n_codes, width), 0.3), codes)

    def take(self, x: Array, rows: Array) -> Array:
        return x.take(rows, axis=0, mode="clip")

    def relu(self, x: Array) -> Array:
        """Rectify `x`, which may be overwritten."""
        return np.maximum(x, np.zeros(x.shape[-1], x.dtype), out=x)

    def normalize(self, x: Array) -> Array:
        squares = self.xp.einsum("ni,ni->n", x, x)
        return x * ((squares / x.shape[-1] + 1e-4) ** -0.5)[:, None]

    def dropout(self, x: Array) -> Array:
        return x

    def frozen(self, x: Array) -> Array:
        """Let no gradient pass."""
        return x

    def sums(self, x: Array, groups: Array, n_groups: int) -> Array:
        """Sum the rows of each group; the groups are sorted and none is empty."""
        return np.add.reduceat(x, groups.searchsorted(np.arange(n_groups)))

    def weighted_sums(self, weights: Array, x: Array) -> Array:
        """Sum (n, k, width) rows under each of (n, h, k) weights, giving (n, h * width)."""
        return (weights @ x).reshape(len(x), -1)

    def in_chunks(self, compute: Callable[[slice], Array], n_rows: int, size: int) -> Array:
        jobs = [partial(compute, slice(row, row + size)) for row in range(0, n_rows, size)]
        return np.concatenate(side_by_side(jobs, n_rows))

    def feed_forward(
        self,
        name: str,
        x: Array,
        hidden: int,
        width: int,
        context: Array = None,
        *,
        noisy: bool = True,
    ) -> Array:
        inner = self.dense(f"{name}.in", x, hidden, gain=1.4)
        if context is not None:
            inner += context
        result = self.dense(f"{name}.out", self.relu(inner), width, gain=0.3)
        return self.dropout(result) if noisy else result

    def context(self, name: str, x: Array, graph: Graph, width: int) -> Array:
        """Give each residue a view of the mean over its chain and over its whole protein."""
        n_chains, protein = len(graph["chain_protein"]), graph["chain_protein"]
        sizes = graph["chain_size"][:, None]
        chains = self.sums(x, graph["residue_chain"], n_chains)
        # Ligands form a chain of size 0, which must not count toward the protein's mean.
        is_protein = self.xp.minimum(sizes, 1)
        chains = chains * is_protein
        n_proteins = len(graph["protein_size"])
        proteins = (
            self.sums(chains, protein, n_proteins)
            / self.xp.maximum(graph["protein_size"], 1)[:, None]
        )
        means = self.xp.concatenate(
            [chains / self.xp.maximum(sizes, 1), self.take(proteins, protein)], axis=1
        )
        return self.take(
            self.dense(name, means, width, gain=0.5, bias=False), graph["residue_chain"]
        )


class FreshLayers(Layers):
    """Draw each weight the first time that a forward pass asks for it."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__({})
        self._random = random

    def weight(self, name: str, shape: tuple[int, ...], spread: float) -> Array:
        if name not in self.weights:
            self.weights[name] = self._random.normal(0, spread, shape).astype(np.float32)
        return self.weights[name]
