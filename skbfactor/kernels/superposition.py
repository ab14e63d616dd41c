"""Making frames whole across a periodic box, and superposing them."""

from itertools import product

import numpy as np
from scipy.spatial import cKDTree

from skbfactor.kernels.runs import run_bounds

_LONGEST_STEP = 12.0  # angstrom between atoms that follow each other in one molecule
_FEWEST_TO_TRIM = 6  # atoms, so that at least three remain


def _shortest(offsets: np.ndarray, boxes: np.ndarray | None) -> np.ndarray:
    """Give the nearest periodic image of short (n_frames, n, 3) offsets."""
    return offsets if boxes is None else offsets - (offsets @ np.linalg.inv(boxes)).round() @ boxes


def spanning_links(
    frame: np.ndarray, box: np.ndarray | None, chain: np.ndarray
) -> list[tuple[slice, int, int]]:
    """Split a frame into pieces, and tie each piece to the ones before it at their closest atoms.

    Returns (piece, its atom, the earlier atom) in an order in which the pieces can be placed.
    """
    steps = _shortest(np.diff(frame, axis=0, prepend=frame[:1]), box)
    starts, sizes = run_bounds(chain, (np.linalg.norm(steps, axis=1) > _LONGEST_STEP).cumsum())
    first, *waiting = map(slice, starts.tolist(), (starts + sizes).tolist(), strict=True)
    shifts = np.zeros((1, 3))
    if box is not None:
        frame, shifts = (
            frame @ np.linalg.inv(box) % 1 @ box,
            np.array(list(product((-1, 0, 1), repeat=3))) @ box,
        )
    links = [(first, 0, 0)]
    gap, partner = np.full(len(frame), np.inf), np.zeros(len(frame), int)
    while waiting:
        placed = links[-1][0]
        distances, nearest = cKDTree((frame[placed] + shifts[:, None]).reshape(-1, 3)).query(frame)
        is_closer = distances < gap
        gap[is_closer], partner[is_closer] = (
            distances[is_closer],
            placed.start + nearest[is_closer] % len(frame[placed]),
        )
        piece = waiting.pop(int(np.argmin([gap[piece].min() for piece in waiting])))
        atom = piece.start + int(gap[piece].argmin())
        links.append((piece, atom, int(partner[atom])))
    return links


def made_whole(
    frames: np.ndarray, boxes: np.ndarray | None, links: list[tuple[slice, int, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Undo periodic wrapping. Also give the length of the step that placed each atom."""
    whole, lengths = np.zeros_like(frames), np.empty(frames.shape[:2])
    for piece, atom, partner in links:
        steps = _shortest(np.diff(frames[:, piece], axis=1, prepend=frames[:, piece][:, :1]), boxes)
        tie = _shortest(frames[:, [atom]] - frames[:, [partner]], boxes)
        path = steps.cumsum(axis=1)
        whole[:, piece] = path - path[:, [atom - piece.start]] + whole[:, [partner]] + tie
        steps[:, :1] = tie
        lengths[:, piece] = np.linalg.norm(steps, axis=2)
    return whole, lengths


def superposed(frames: np.ndarray, reference: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Move each frame so that its `fitted` atoms best match those in `reference` (Kabsch)."""
    centred = frames - frames[:, fitted].mean(axis=1, keepdims=True)
    left, _, right = np.linalg.svd(
        centred[:, fitted].swapaxes(1, 2) @ (reference - reference.mean(axis=0))
    )
    left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
    return centred @ (left @ right)


def rigid_core(
    frames: np.ndarray, *, trim: bool, threshold: float = 1.5, n_rounds: int = 12
) -> tuple[np.ndarray, np.ndarray]:
    """Give the atoms to fit on and their mean positions.

    With `trim`, each round drops the atoms that fluctuate more than `threshold` times the median.
    """
    core, mean = np.arange(frames.shape[1]), frames[0]
    for _ in range(n_rounds):
        moved = superposed(frames, mean[core], core)
        mean, spread = moved.mean(axis=0), np.sqrt(moved.var(axis=0).sum(axis=1))
        if trim and len(spread) > _FEWEST_TO_TRIM:
            core = np.flatnonzero(spread <= threshold * np.median(spread))
    return core, mean[core]
