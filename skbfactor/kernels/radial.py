"""Sums of radial kernels over points.

With x = (r / scale) ** power, the exponential kernel is exp(-x) and the Lorentz kernel is
1 / (1 + x). Points are handled in tiles, and a pair of tiles is skipped when all its terms are
below `NEGLIGIBLE`, so no matrix of distances is made.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skbfactor.kernels.compilation import bits_as_float, helper, in_threads, kernel
from skbfactor.kernels.neighbors import spatial_order

KERNELS = ("exponential", "lorentz")
NEGLIGIBLE = 1e-14
TILE = 512
_LOG2_E = float(np.log2(np.e))
# Interpolating 2 ** -t at Chebyshev points of [0, 1] gives 13 digits with 10 terms.
_C = tuple(
    np.polynomial.Chebyshev.interpolate(lambda t: 2.0**-t, 9, domain=[0, 1])
    .convert(kind=np.polynomial.Polynomial, domain=[-1, 1])
    .coef
)


class Tiles(NamedTuple):
    """Points sorted into compact tiles, each of which holds one group only."""

    axes: np.ndarray  # (3, n)
    bounds: np.ndarray  # (n_tiles + 1,)
    low: np.ndarray  # (3, n_tiles) corners of the bounding boxes
    high: np.ndarray
    order: np.ndarray  # (n,) the input row of each sorted point


def make_tiles(points: np.ndarray, groups: np.ndarray | None = None) -> Tiles:
    order = spatial_order(points) if len(points) > 4 * TILE else np.arange(len(points))
    stops = [len(points)]
    if groups is not None:
        order = order[groups[order].argsort(kind="stable")]
        stops = np.bincount(groups).cumsum().tolist()
    starts = [t for a, b in zip([0, *stops[:-1]], stops, strict=True) for t in range(a, b, TILE)]
    axes = np.asarray(points, np.float64).T.take(order, axis=1)
    low, high = (reduce.reduceat(axes, starts, axis=1) for reduce in (np.minimum, np.maximum))
    return Tiles(axes, np.array([*starts, len(points)]), low, high, order)


def kernel_reach(name: str, scale: float, power: float, smallest: float = NEGLIGIBLE) -> float:
    """Give the distance beyond which a kernel is below `smallest`."""
    x = -np.log(smallest) if name == "exponential" else 1 / smallest
    return float(scale * min(x ** min(1 / power, 8), 1e9))


def kernel_table(
    name: str, shapes: Sequence[tuple[float, float]], cutoff: float | None = None
) -> np.ndarray:
    """Give the rows scale ** -power, power and squared reach for each (scale, power)."""
    return np.array(
        [
            (scale**-power, power, min(kernel_reach(name, scale, power), cutoff or 1e9) ** 2)
            for scale, power in shapes
        ]
    )


@helper
def exp_minus(x: float) -> float:
    """Give exp(-x) for x >= 0 in arithmetic that vectorises, which the C library's does not."""
    halvings = min(x * _LOG2_E, 1000.0)
    whole = np.floor(halvings)
    t = halvings - whole
    high = _C[5] + t * (_C[6] + t * (_C[7] + t * (_C[8] + t * _C[9])))
    value = _C[0] + t * (_C[1] + t * (_C[2] + t * (_C[3] + t * (_C[4] + t * high))))
    return value * bits_as_float((1023 - np.int64(np.int32(whole))) << 52)


@helper
def raise_distances(squared: np.ndarray, count: int, power: float, out: np.ndarray) -> None:
    """Write r ** power, given r ** 2. Whole powers take no call to `pow`."""
    whole = int(power)
    if whole != power:
        for j in range(count):
            out[j] = squared[j] ** (0.5 * power)
    elif whole & 1:
        for j in range(count):
            out[j] = np.sqrt(squared[j])
    else:
        for j in range(count):
            out[j] = 1.0
    for _ in range(whole // 2 * (whole == power)):
        for j in range(count):
            out[j] *= squared[j]


@helper
def tile_gap(x: float, y: float, z: float, low: np.ndarray, high: np.ndarray, tile: int) -> float:
    """Give the squared distance from a point to a tile's bounding box."""
    dx = max(max(low[0, tile] - x, x - high[0, tile]), 0.0)
    dy = max(max(low[1, tile] - y, y - high[1, tile]), 0.0)
    dz = max(max(low[2, tile] - z, z - high[2, tile]), 0.0)
    return dx * dx + dy * dy + dz * dz


def radial_sums(
    points: np.ndarray,
    name: str,
    shapes: Sequence[tuple[float, float]],
    *,
    sources: np.ndarray | None = None,
    n_sources: int = 1,
    n_queries: int | None = None,
    cutoff: float | None = None,
) -> np.ndarray:
    """Sum kernels over the other points, at each of the first `n_queries` points.

    `shapes` lists (scale, power); `sources` gives each point's class, from 0 to `n_sources` - 1,
    or -1 for a point that adds nothing. Terms beyond `cutoff` are left out. Returns an array of
    shape (n_shapes, n_sources, n_queries).
    """
    n_points = len(points)
    n_queries = n_points if n_queries is None else n_queries
    sources = np.zeros(n_points, np.int64) if sources is None else sources.astype(np.int64)
    is_query = np.arange(n_points) < n_queries
    tiles = make_tiles(points, sources + 1 + (n_sources + 1) * ~is_query)
    heads = tiles.order[tiles.bounds[:-1]]
    table = kernel_table(name, shapes, cutoff)
    arguments = (*tiles[:4], sources[heads], table, name == "lorentz", n_queries)

    def sum_share(start: int, stop: int) -> np.ndarray:
        sums = np.zeros((len(table), n_sources + 1, n_points))
        # Later points have fewer pairs left, so the threads take turns instead of halves.
        stride = round(n_queries / (stop - start))
        _sum_pairs(round(start / (stop - start)), stride, *arguments, sums)
        return sums

    first, *others = in_threads(sum_share, n_queries)
    return sum(others, first)[:, :-1].take(tiles.order[:n_queries].argsort(), axis=2)


@kernel
def _sum_pairs(
    offset: int,
    stride: int,
    axes: np.ndarray,
    bounds: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tile_source: np.ndarray,
    table: np.ndarray,
    lorentz: bool,
    n_queries: int,
    sums: np.ndarray,
) -> None:
    """Visit each pair once and credit both points. Class -1 lands in the last, spare row."""
    squared, raised = np.zeros(TILE), np.zeros(TILE)
    own_tile = 0
    for i in range(offset, n_queries, stride):
        while bounds[own_tile + 1] <= i:
            own_tile += 1
        x, y, z = axes[0, i], axes[1, i], axes[2, i]
        for tile in range(own_tile, len(tile_source)):
            if tile_source[own_tile] < 0 and tile_source[tile] < 0:
                continue
            gap = tile_gap(x, y, z, low, high, tile)
            # Starting at a multiple of 32 from the tile's end spares the scalar remainder loop.
            last = bounds[tile + 1]
            first = max(bounds[tile], last - (last - i + 30) // 32 * 32)
            count, power = last - first, 0.0
            for k in range(len(table)):
                factor, reach = table[k, 0], table[k, 2]
                if gap > reach:
                    continue
                if power == 0.0:
                    for j in range(count):
                        at = np.uint64(first + j)
                        dx, dy, dz = axes[0, at] - x, axes[1, at] - y, axes[2, at] - z
                        squared[j] = dx * dx + dy * dy + dz * dz if first + j > i else 1e19
                if table[k, 1] != power:
                    power = table[k, 1]
                    raise_distances(squared, count, power, raised)
                total, row = 0.0, tile_source[own_tile] % sums.shape[1]
                for j in range(count):
                    value = factor * raised[j]
                    value = 1.0 / (1.0 + value) if lorentz else exp_minus(value)
                    value = value if squared[j] <= reach else 0.0
                    total += value
                    sums[k, row, np.uint64(first + j)] += value
                sums[k, tile_source[tile], i] += total
