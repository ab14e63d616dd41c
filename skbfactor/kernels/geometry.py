"""Angles and local frames. Degenerate geometry gives zeros, never NaN."""

import numpy as np


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Give `np.cross` for stacks of 3-vectors, without its overhead on small arrays."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-6)[..., None]


def dihedrals(points: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Give cos + i sin of the dihedral of each (..., 4) quadruple; 0 where an atom is -1."""
    bonds = np.diff(points[atoms], axis=-2)
    normals = unit(cross(bonds[..., :2, :], bonds[..., 1:, :]))
    first, second = normals[..., 0, :], normals[..., 1, :]
    sine = dot(cross(first, second), unit(bonds[..., 1, :]))
    return (dot(first, second) + 1j * sine) * (atoms >= 0).all(axis=-1)


def local_frames(points: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Give three axes, as rows, at the middle atom of each triple; 0 where an atom is -1."""
    before, after = (unit(points[atoms[:, end]] - points[atoms[:, 1]]) for end in (0, 2))
    outward, along = unit(-before - after), unit(after - before)
    frames = np.stack([outward, along, cross(outward, along)], axis=1)
    return frames * (atoms.min(axis=1) >= 0)[:, None, None]
