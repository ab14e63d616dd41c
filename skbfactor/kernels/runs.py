"""Runs of equal values, such as the residues of a chain or the atoms of a residue."""

import numpy as np


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """Mark the rows where any of the columns changes."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def run_bounds(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the first row and the length of each run."""
    starts = run_starts(*columns).nonzero()[0]
    return starts, np.concatenate([starts[1:], [len(columns[0])]]) - starts


def run_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Give each row the mean of its run."""
    starts, sizes = run_bounds(groups)
    means = np.add.reduceat(values, starts) / sizes.reshape(-1, *[1] * (values.ndim - 1))
    return means.repeat(sizes, axis=0)


def steps_from_ends(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's distance from the first and from the last row of its run."""
    starts, sizes = run_bounds(groups)
    from_start = np.arange(len(groups)) - starts.repeat(sizes)
    return from_start, sizes.repeat(sizes) - 1 - from_start


def shifted_rows(groups: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Give the row at each offset from each row; -1 where that is outside its run."""
    wanted = np.arange(len(groups))[:, None] + offsets
    is_inside = (wanted >= 0) & (wanted < len(groups))
    return np.where(is_inside & (groups.take(wanted, mode="clip") == groups[:, None]), wanted, -1)


def true_stretches(mask: np.ndarray, groups: np.ndarray) -> list[slice]:
    """List the stretches of consecutive true rows, none of which spans two runs."""
    starts, sizes = run_bounds(mask, groups)
    return [
        slice(start, start + size)
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
        if mask[start]
    ]
