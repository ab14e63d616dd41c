"""Sums of radial kernels over points.

With x = (r / scale) ** power, the exponential kernel is exp(-x) and the Lorentz kernel is
1 / (1 + x). Points are handled in tiles, and a pair of tiles is skipped when all its terms are
below `NEGLIGIBLE`, so no matrix of distances is made.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skbfactor.kernels.compilation import helper, kernel
from skbfactor.kernels.neighbors import spatial_order
from skbfactor.kernels.threads import in_threads

KERNELS = ("exponential", "lorentz")
NEGLIGIBLE = 1e-14
TILE = 512
_LANES = 8
_NO_PAIR = 1e19  # a squared distance beyond every reach
_LOG2_E = float(np.log2(np.e))
# Interpolating 2 ** -t at Chebyshev points of [0, 1] gives 12 digits with 9 terms.
_C = tuple(
    np.polynomial.Chebyshev.interpolate(lambda t: 2.0**-t, 8, domain=[0, 1])
    .convert(kind=np.polynomial.Polynomial, domain=[-1, 1])
    .coef
)


class Tiles(NamedTuple):
    """Points sorted into compact tiles, each of which holds one group only."""

    axes: np.ndarray  # (3, n + _LANES); the spare columns let a loop end on a whole vector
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
    bounds = np.array([*starts, len(points)])
    axes = np.zeros((3, len(points) + _LANES))
    low, high = np.empty((3, len(starts))), np.empty((3, len(starts)))
    _fill_tiles(np.array(points, np.float64, order="C"), order, bounds, axes, low, high)
    return Tiles(axes, bounds, low, high, order)


@kernel
def _fill_tiles(
    points: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    axes: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    for axis in range(3):
        for tile in range(len(bounds) - 1):
            least = most = points[order[bounds[tile]], axis]
            for at in range(bounds[tile], bounds[tile + 1]):
                axes[axis, at] = value = points[order[at], axis]
                least, most = min(least, value), max(most, value)
            low[axis, tile], high[axis, tile] = least, most


def kernel_reach(name: str, scale: float, power: float, smallest: float = NEGLIGIBLE) -> float:
    """Give the distance beyond which a kernel is below `smallest`."""
    x = -np.log(smallest) if name == "exponential" else 1 / smallest
    return float(scale * min(x ** min(1 / power, 8), 1e9))


@lru_cache(maxsize=64)
def kernel_table(
    name: str, shapes: tuple[tuple[float, float], ...], cutoff: float | None = None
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
    high = _C[5] + t * (_C[6] + t * (_C[7] + t * _C[8]))
    value = _C[0] + t * (_C[1] + t * (_C[2] + t * (_C[3] + t * (_C[4] + t * high))))
    # Adding 2 ** 52 leaves a whole number in the low bits; it is then taken from the exponent.
    exponent = np.float64(whole + 2.0**52).view(np.int64) << 52
    return float(np.int64(np.float64(value).view(np.int64) - exponent).view(np.float64))


@helper
def raise_distances(squared: np.ndarray, count: int, power: float, out: np.ndarray) -> None:
    """Write r ** power, given r ** 2. Whole powers take no call to `pow`."""
    whole = int(power)
    if whole != power:
        for j in range(count):
            out[j] = squared[j] ** (0.5 * power)
    elif whole & 1:
        for j in range(count):
            out[j] = np.sqrt(squared[j]) * _whole_power(squared[j], whole >> 1)
    else:
        for j in range(count):
            out[j] = _whole_power(squared[j], whole >> 1)


@helper
def _whole_power(x: float, n: int) -> float:
    """Give x ** n for n below 16, without a loop, so that the caller's loop vectorises."""
    low = (x if n & 1 else 1.0) * (x * x if n & 2 else 1.0)
    fourth = (x * x) * (x * x)
    return low * (fourth if n & 4 else 1.0) * (fourth * fourth if n & 8 else 1.0)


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
    if sources is None and n_queries == n_points:
        tiles = make_tiles(points)
        tile_source = np.zeros(len(tiles.bounds) - 1, np.int64)
    else:
        sources = np.zeros(n_points, np.int64) if sources is None else sources.astype(np.int64)
        is_query = np.arange(n_points) < n_queries
        tiles = make_tiles(points, sources + 1 + (n_sources + 1) * ~is_query)
        tile_source = sources[tiles.order[tiles.bounds[:-1]]]
    table = kernel_table(name, tuple(shapes), cutoff)
    arguments = (*tiles[:4], tile_source, table, name == "lorentz", n_queries)

    def sum_share(start: int, stop: int) -> np.ndarray:
        sums = np.zeros((len(table), n_sources + 1, n_points + _LANES))
        # Later points have fewer pairs left, so the threads take turns instead of halves.
        stride = round(n_queries / (stop - start))
        _sum_pairs(round(start / (stop - start)), stride, *arguments, sums)
        return sums

    first, *others = in_threads(sum_share, n_queries)
    return sum(others, first)[:, :-1].take(tiles.order[:n_queries].argsort(), axis=2)


@helper
def _add_terms(
    lorentz: bool, factor: float, raised: np.ndarray, width: int, column_sums: np.ndarray
) -> tuple[float, float, float, float]:
    """Add up four rows of kernel values, by column into `column_sums`, and by row."""
    total_a = total_b = total_c = total_d = 0.0
    for j in range(width):
        a, b = factor * raised[j], factor * raised[np.uint64(width + j)]
        c, d = factor * raised[np.uint64(2 * width + j)], factor * raised[np.uint64(3 * width + j)]
        if lorentz:  # one division, the slowest step, serves all four
            a, b, c, d = a + 1, b + 1, c + 1, d + 1
            inverse = 1.0 / ((a * b) * (c * d))
            over_ab, over_cd = (c * d) * inverse, (a * b) * inverse
            a, b, c, d = over_ab * b, over_ab * a, over_cd * d, over_cd * c
        else:
            a, b, c, d = exp_minus(a), exp_minus(b), exp_minus(c), exp_minus(d)
        total_a, total_b, total_c, total_d = total_a + a, total_b + b, total_c + c, total_d + d
        column_sums[j] += (a + b) + (c + d)
    return total_a, total_b, total_c, total_d


@helper
def _square_distances(axes: np.ndarray, i: int, first: int, width: int, out: np.ndarray) -> None:
    """Write four rows of squared distances, from the points at `i` to those at `first`."""
    for row in range(4):
        x, y, z = axes[0, i + row], axes[1, i + row], axes[2, i + row]
        for j in range(width):
            at = np.uint64(first + j)
            dx, dy, dz = axes[0, at] - x, axes[1, at] - y, axes[2, at] - z
            out[np.uint64(row * width + j)] = dx * dx + dy * dy + dz * dz


@helper
def _aligned_zeros(count: int) -> np.ndarray:
    """Start an array on a cache line, so that no vector load straddles two."""
    room = np.zeros(count + _LANES)
    return room[-np.int64(room.ctypes.data) // 8 % _LANES :]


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
    """Visit each pair once and credit both points. Class -1 lands in the last, spare row.

    Four points at a time meet the rest of a tile, in rows padded to whole vectors.
    """
    squared, raised = _aligned_zeros(4 * TILE), _aligned_zeros(4 * TILE)
    farthest = 0.0
    for k in range(len(table)):
        farthest = max(farthest, table[k, 2])
    for own_tile in range(len(tile_source)):
        own_stop, own_row = min(bounds[own_tile + 1], n_queries), tile_source[own_tile]
        for i in range(bounds[own_tile] + 4 * offset, own_stop, 4 * stride):
            for tile in range(own_tile, len(tile_source)):
                gap = _NO_PAIR
                for at in range(i, min(i + 4, own_stop)):
                    gap = min(gap, tile_gap(axes[0, at], axes[1, at], axes[2, at], low, high, tile))
                if gap > farthest or (own_row < 0 and tile_source[tile] < 0):
                    continue
                first = max(bounds[tile], i)
                count = bounds[tile + 1] - first
                width, power, ceiling = (count + _LANES - 1) // _LANES * _LANES, 0.0, 0.0
                _square_distances(axes, i, first, width, squared)
                for row in range(4):
                    # Each pair counts once; rows past the tile and the padding count for nothing.
                    n_skipped = i + row + 1 - first if i + row < own_stop else count
                    for j in range(row * width + count, (row + 1) * width):
                        squared[np.uint64(j)] = _NO_PAIR
                    for j in range(row * width, row * width + n_skipped):
                        squared[np.uint64(j)] = _NO_PAIR
                for k in range(len(table)):
                    if gap > table[k, 2]:
                        continue
                    # The ceiling makes a term vanish, but leaves a product of four finite.
                    if table[k, 1] != power or not 1e45 < ceiling * table[k, 0] < 1e75:
                        power, ceiling = table[k, 1], 1e60 / table[k, 0]
                        raise_distances(squared, 4 * width, power, raised)
                        for j in range(4 * width):
                            is_near = squared[j] <= farthest
                            raised[j] = min(raised[j], ceiling) if is_near else ceiling
                    row_sums = sums[k, own_row, first:]
                    if lorentz:  # a constant lets each inlined loop drop the other kernel
                        totals = _add_terms(True, table[k, 0], raised, width, row_sums)
                    else:
                        totals = _add_terms(False, table[k, 0], raised, width, row_sums)
                    for row in range(4):
                        sums[k, tile_source[tile], i + row] += totals[row]
