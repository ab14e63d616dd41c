"""Nested dissection of a graph whose nodes have positions."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array

from skbfactor.kernels.compilation import kernel
from skbfactor.kernels.neighbors import Neighbors

_CUT_QUANTILES = np.linspace(0.3, 0.7, 9)
_WIDEST_PLAIN_CUT = 3  # in leaves; a wider separator repays a search for a smaller one
_END_SHARE = 0.2  # of the nodes, at each end, that a flow runs between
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
    children: list[Front]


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
            if len(pivots) > _WIDEST_PLAIN_CUT * leaf_size:
                pivots, parts = min(
                    [(pivots, parts), *_flow_cuts(nodes, graph, own[best[0]], farthest[best[0]])],
                    key=lambda cut: (len(cut[0]) + 1) / (len(cut[1][0]) * len(cut[1][1])),
                )
            children = [_split(part, graph, heights, reach, leaf_size) for part in parts]
    is_coupled = np.zeros(heights.shape[1], bool)
    _mark_neighbors(*graph, pivots, is_coupled)
    for child in children:
        is_coupled[child.boundary] = True
    is_coupled[nodes] = False
    return Front(pivots, np.flatnonzero(is_coupled), children)


def _flow_cuts(
    nodes: np.ndarray, graph: Neighbors, heights: np.ndarray, reach: np.ndarray
) -> list[tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]]:
    """Find the fewest nodes that part the two ends, unless those touch, by a maximum flow.

    Such a separator follows the clefts between domains and chains, which a plane cannot.
    """
    low, high = np.quantile(heights, [_END_SHARE, 1 - _END_SHARE])
    is_source = heights <= low
    is_sink = (heights >= high) & (heights > reach[is_source].max())
    if not is_sink.any():
        return []
    # Each node has an entrance and an exit, with room for one unit between them. The ends merge
    # into the source and the sink.
    n = len(nodes)
    source, sink, is_between = 2 * n, 2 * n + 1, ~is_source & ~is_sink
    entrance = np.where(is_between, np.arange(n), np.where(is_source, source, sink))
    way_out = entrance + n * is_between
    links = csr_array(
        (np.ones(len(graph.indices), bool), graph.indices, graph.starts),
        shape=(len(graph.starts) - 1,) * 2,
    )[nodes][:, nodes].tocoo()
    is_forward = ~is_sink[links.row] & ~is_source[links.col]
    tails = np.append(entrance[is_between], way_out[links.row[is_forward]]).astype(np.int32)
    heads = np.append(way_out[is_between], entrance[links.col[is_forward]]).astype(np.int32)
    room = np.where(np.arange(len(tails)) < is_between.sum(), 1, 2).astype(np.int32)
    capacity = csr_array((room, (tails, heads)), shape=(2 * n + 2,) * 2)
    spare = capacity - csgraph.maximum_flow(capacity, source, sink).flow
    is_reached = np.zeros(2 * n + 2, bool)
    is_reached[csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)] = True
    inside, outside = is_reached[way_out], ~is_reached[entrance] & ~is_reached[way_out]
    return [(nodes[~inside & ~outside], (nodes[inside], nodes[outside]))]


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
