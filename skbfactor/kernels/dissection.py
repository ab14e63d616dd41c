"""Nested dissection of a graph whose nodes have positions."""

from typing import NamedTuple

import numpy as np

from skbfactor.kernels.compilation import kernel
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
    _raise_to_neighbors(*graph, heights, reach)
    return _split(nodes, graph, heights, reach, leaf_size)


def _split(
    nodes: np.ndarray, graph: Neighbors, heights: np.ndarray, reach: np.ndarray, leaf_size: int
) -> Front:
    pivots, children = nodes, []
    if len(nodes) > leaf_size:
        own, farthest = heights.take(nodes, axis=1), reach.take(nodes, axis=1)
        cuts = np.sort(own).take((_CUT_QUANTILES * len(nodes)).astype(int), axis=1)
        n_below, n_inside = _count_below(own, cuts), _count_below(farthest, cuts)
        cost = (n_below - n_inside + 1) / (n_inside * (len(nodes) - n_below) + 1e-9)
        best = np.unravel_index(cost.argmin(), cost.shape)
        if n_inside[best] > len(nodes) // 16:
            below, inside = own[best[0]] < cuts[best], farthest[best[0]] < cuts[best]
            pivots, parts = nodes[below & ~inside], (nodes[inside], nodes[~below])
            children = [_split(part, graph, heights, reach, leaf_size) for part in parts]
    is_coupled = np.zeros(heights.shape[1], bool)
    _mark_neighbors(*graph, pivots, is_coupled)
    for child in children:
        is_coupled[child.boundary] = True
    is_coupled[nodes] = False
    return Front(pivots, np.flatnonzero(is_coupled), children)


@kernel
def _raise_to_neighbors(
    starts: np.ndarray, indices: np.ndarray, heights: np.ndarray, reach: np.ndarray
) -> None:
    for direction in range(len(heights)):
        for node in range(len(starts) - 1):
            farthest = reach[direction, node]
            for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                farthest = max(farthest, heights[direction, np.uint32(indices[entry])])
            reach[direction, node] = farthest


@kernel
def _count_below(heights: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    counts = np.empty(cuts.shape, np.int64)
    for direction in range(len(cuts)):
        for cut in range(cuts.shape[1]):
            count = 0
            for node in range(heights.shape[1]):
                count += heights[direction, node] < cuts[direction, cut]
            counts[direction, cut] = count
    return counts


@kernel
def _mark_neighbors(
    starts: np.ndarray, indices: np.ndarray, nodes: np.ndarray, is_marked: np.ndarray
) -> None:
    for node in nodes:
        for entry in range(starts[node], starts[node + 1]):
            is_marked[indices[entry]] = True
