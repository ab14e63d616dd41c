"""The steps of a network that NumPy would take in several passes over a large array."""

import numpy as np

from skbfactor.kernels.compilation import kernel


@kernel
def add_to_groups(states: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(states)):
        group = np.uint32(groups[node])
        for column in range(states.shape[1]):
            sums[group, column] += states[node, column]


@kernel
def shift_and_rectify(states: np.ndarray, bias: np.ndarray) -> None:
    for node in range(len(states)):
        for column in range(states.shape[1]):
            states[node, column] = max(states[node, column] + bias[column], np.float32(0))


@kernel
def normalize_rows(states: np.ndarray, floor: float, normal: np.ndarray) -> None:
    for node in range(len(states)):
        total = np.float32(0)
        for column in range(states.shape[1]):
            total += states[node, column] * states[node, column]
        scale = np.float32(1 / np.sqrt(total / states.shape[1] + floor))
        for column in range(states.shape[1]):
            normal[node, column] = states[node, column] * scale


@kernel
def add_neighbors(
    weights: np.ndarray, states: np.ndarray, neighbors: np.ndarray, sums: np.ndarray
) -> None:
    """Add the states of (n, k) neighbours, under (n, h, k) weights, to (n, h, width) sums."""
    for node in range(len(neighbors)):
        for head in range(weights.shape[1]):
            for k in range(neighbors.shape[1]):
                weight, other = weights[node, head, k], np.uint32(neighbors[node, k])
                if weight:
                    for column in range(states.shape[1]):
                        sums[node, head, column] += weight * states[other, column]


@kernel
def add_messages(
    gates: np.ndarray,
    edges: np.ndarray,
    receivers: np.ndarray,
    senders: np.ndarray,
    neighbors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add gate * relu(edge + sender + receiver) for each of a node's neighbours."""
    for node in range(len(neighbors)):
        for k in range(neighbors.shape[1]):
            gate, other = gates[node, k], np.uint32(neighbors[node, k])
            for column in range(senders.shape[1]):
                message = edges[node, k, column] + senders[other, column] + receivers[node, column]
                sums[node, column] += gate * max(message, np.float32(0))
