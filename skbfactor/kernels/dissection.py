"""Nested dissection of a graph whose nodes have positions."""

from typing import NamedTuple

import numpy as np

from skbfactor.kernels.neighbors import Neighbors

_CUT_QUANTILES = np.linspace(0.3, 0.7, 9)
_DIRECTIONS = np.array(
    [
        [1, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
        [1, 1, 0],
        [1, -1, 0],
        [1, 0, 1],
        [1, 0, -1],
        [0, 1, 1],
        [0, 1, -1],
    ]
)


class Front(NamedTuple):
    """Nodes eliminated together, after those of `children`."""

    pivots: np.ndarray
    boundary: np.ndarray  # the later nodes that they are coupled to by then
    children: list["Front"]


def dissect(graph: Neighbors, positions: np.ndarray, leaf_size: int) -> Front:
    """Split the nodes by small separators until the parts have at most `leaf_size` nodes."""
    nodes = np.arange(len(positions))
    if len(nodes) <= 2 * leaf_size:
        return Front(nodes, nodes[:0], [])
    heights = _DIRECTIONS @ positions.T
    # A node is in the separator at height h if it lies below h and a neighbour does not.
    reach = heights.copy()
    linked = np.flatnonzero(graph.counts)
    for height, farthest in zip(heights, reach, strict=True) if len(linked) else ():
        farthest[linked] = np.maximum.reduceat(height.take(graph.indices), graph.starts[linked])
    return _split(nodes, graph, heights, reach, leaf_size)


def _split(
    nodes: np.ndarray, graph: Neighbors, heights: np.ndarray, reach: np.ndarray, leaf_size: int
) -> Front:
    pivots, children = nodes, []
    if len(nodes) > leaf_size:
        own, farthest = heights[:, nodes], reach[:, nodes]
        cuts = np.sort(own)[:, (_CUT_QUANTILES * len(nodes)).astype(int), None]
        below = own[:, None] < cuts
        inside = below & (farthest[:, None] < cuts)
        n_below, n_inside = below.sum(axis=2), inside.sum(axis=2)
        cost = (n_below - n_inside + 1) / (n_inside * (len(nodes) - n_below) + 1e-9)
        best = np.unravel_index(cost.argmin(), cost.shape)
        if n_inside[best] > len(nodes) // 16:
            pivots = nodes[below[best] & ~inside[best]]
            parts = nodes[inside[best]], nodes[~below[best]]
            children = [_split(part, graph, heights, reach, leaf_size) for part in parts]
    is_coupled = np.zeros(heights.shape[1], bool)
    is_coupled[graph.indices[graph.entries(pivots)]] = True
    for child in children:
        is_coupled[child.boundary] = True
    is_coupled[nodes] = False
    return Front(pivots, np.flatnonzero(is_coupled), children)
