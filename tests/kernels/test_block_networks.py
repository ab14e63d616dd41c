import numpy as np
import pytest
from scipy.linalg import block_diag

from skbfactor.features.spring_graph import spring_graph
from skbfactor.kernels import block_gradients, block_networks
from skbfactor.kernels.block_motions import BlockCovariance, thermal_forces
from skbfactor.kernels.block_networks import block_covariances, mean_squares
from skbfactor.kernels.block_stiffness import TETHERS, levers


def first_residues(structure, n):
    return structure.subset(structure.atom_residue < n)


def dense(matrix):
    size = matrix.diagonal.shape[1]
    whole = block_diag(*matrix.diagonal).reshape(-1, size, len(matrix.diagonal), size)
    whole[matrix.graph.rows, :, matrix.graph.indices] += matrix.couplings
    return whole.reshape(size * len(whole), -1)


def fluctuations(graph, strengths):
    solve = block_networks.superposed_covariances
    units, gaussian = map(solve, graph.stiffness(strengths), graph.node_bodies(), strict=True)
    return mean_squares(block_covariances(graph.units, units), gaussian).astype(float)


@pytest.mark.parametrize("unit_length", [1, 3])
def test_only_the_tethers_resist_a_rigid_motion(protease, unit_length):
    graph = spring_graph(first_residues(protease, 40), unit_length)
    matrix, _ = graph.stiffness(graph.arrays["pair_starting"][0])
    springs = dense(matrix) - np.diag(np.tile(TETHERS[6], len(matrix.diagonal)))
    np.testing.assert_allclose(springs, springs.T, atol=1e-9)
    np.testing.assert_allclose(springs @ levers(matrix.positions).reshape(-1, 6), 0, atol=1e-8)
    assert np.linalg.eigvalsh(springs)[6] > 1e-4


def test_a_contact_is_a_spring_along_its_line(protease):
    graph = spring_graph(first_residues(protease, 12), 1)
    strengths = np.zeros_like(graph.arrays["pair_starting"][0])
    strengths[:, 4] = 2  # between the C-alphas
    motion = np.random.default_rng(0).normal(size=(12, 6))
    i, j = graph.touches.pairs.T
    lines = graph.units.anchors[j] - graph.units.anchors[i]
    stretches = ((motion[j] - motion[i])[:, :3] * lines).sum(axis=1) / np.linalg.norm(lines, axis=1)
    energy = motion.ravel() @ dense(graph.stiffness(strengths)[0]) @ motion.ravel()
    assert energy == pytest.approx(2 * (stretches**2).sum() + (TETHERS[6] * motion**2).sum(), 1e-5)


@pytest.mark.parametrize("in_lattice", [False, True])
def test_the_gradient_matches_finite_differences(protease, in_lattice):
    graph = spring_graph(protease, 3, in_lattice=in_lattice)
    bodies = (None, None) if in_lattice else graph.node_bodies()

    def solved(strengths):
        return zip(
            *map(block_gradients.dense_response, graph.stiffness(strengths), bodies, strict=True),
            strict=True,
        )

    def values(strengths):
        (units, gaussian), _ = solved(strengths)
        return mean_squares(block_covariances(graph.units, units), gaussian).astype(float)

    strengths, pairs = graph.arrays["pair_starting"][0], graph.touches.pairs
    if not in_lattice:
        np.testing.assert_allclose(values(strengths), fluctuations(graph, strengths), rtol=2e-3)
    slopes, (_, responses) = 1 / values(strengths), solved(strengths)
    directed = graph.touches.springs, graph.units, responses[0], slopes[:, :2]
    gradient = np.column_stack(
        [
            block_gradients.unit_gradient(pairs, *directed),
            block_gradients.gaussian_gradient(pairs, responses[1], slopes[:, 2]),
        ]
    )
    step = strengths * np.random.default_rng(0).uniform(0, 0.04, strengths.shape)
    change = np.log(values(strengths + step) / values(strengths - step)).sum() / 2
    assert (gradient * step).sum() == pytest.approx(change, rel=0.01)


def test_a_large_network_is_solved_in_parts(toxin, monkeypatch):
    graph = spring_graph(toxin, 3)
    strengths = graph.arrays["pair_starting"][0]
    exact = fluctuations(graph, strengths)
    monkeypatch.setattr(block_networks, "LARGEST_SOLVE", 200)
    errors = abs(np.log(fluctuations(graph, strengths) / exact))
    assert 0 < np.median(errors) < 0.1


def test_thermal_forces_have_the_stiffness_as_their_covariance(protease):
    graph = spring_graph(first_residues(protease, 14), 3)
    strengths = graph.arrays["pair_starting"][0]
    covariance = BlockCovariance(graph.stiffness(strengths)[0], graph.units, graph.bodies)
    springs = np.einsum("pk,pke->pe", strengths[:, :-1], graph.touches.springs)
    forces = thermal_forces(
        graph.touches.pairs, springs, graph.units, 2000, np.random.RandomState(0)
    )
    moved = covariance.response(forces).reshape(14, 6, -1)[:, :3].reshape(14, -1)
    expected = covariance.cross_correlations(np.arange(14))
    np.testing.assert_allclose(np.corrcoef(moved), expected, atol=0.06)
