"""Plain NumPy versions of the kernels, written from the equations. The benchmarks time them too."""

from itertools import product

import numpy as np
from scipy.spatial.distance import cdist


def kernel(distance, name, scale, power):
    x = (distance / scale) ** power
    return np.exp(-x) if name == "exponential" else 1 / (1 + x)


def rigidity(points, name, scales, powers):
    distance = cdist(points, points)
    return np.column_stack(
        [kernel(distance, name, s, p).sum(axis=1) for p in powers for s in scales]
    )


def curvatures_from(gradient, hessian):
    norm = (gradient**2).sum(axis=1)
    adjugate = np.cross(hessian[:, [1, 2, 0]], hessian[:, [2, 0, 1]])
    gaussian = np.einsum("ni,nij,nj->n", gradient, adjugate, gradient)
    mean = np.einsum("ni,nij,nj->n", gradient, hessian, gradient) - norm * np.einsum(
        "nii->n", hessian
    )
    norm = np.where(norm < 1e-20, np.inf, norm)
    return np.column_stack([gaussian / norm**2, mean / (2 * norm**1.5)])


def curvatures(points, name, scales, powers):
    offsets = points[:, None] - points
    squared = (offsets**2).sum(axis=2)
    distance, inverse = np.sqrt(squared), 1 / np.where(squared, squared, np.inf)
    columns = []
    for power, scale in product(powers, scales):
        x = (distance / scale) ** power
        value = np.exp(-x) if name == "exponential" else 1 / (1 + x)
        rate = power * x if name == "exponential" else power * x * value
        slope = -rate * value * inverse
        bend = slope * inverse * (power - 2 - (1 if name == "exponential" else 2) * rate)
        gradient = np.einsum("nj,nji->ni", slope, offsets)
        hessian = np.einsum("nj,nji,njk->nik", bend, offsets, offsets)
        columns.append(
            curvatures_from(gradient, hessian + slope.sum(axis=1)[:, None, None] * np.eye(3))
        )
    return np.hstack(columns)


def kirchhoff(springs):
    springs = springs - np.diag(np.diag(springs))
    return np.diag(springs.sum(axis=1)) - springs


def images(points, operators, basis, radius, reach):
    found = []
    for (number, operator), shift in product(
        enumerate(operators), product(range(-reach, reach + 1), repeat=3)
    ):
        if number or any(shift):
            moved = points @ operator[:, :3].T + operator[:, 3] + np.array(shift) @ basis
            found.append(moved[cdist(moved, points).min(axis=1) < radius])
    return np.concatenate(found)
