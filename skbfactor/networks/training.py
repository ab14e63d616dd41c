"""Training with JAX and Optax, which the `train` extra installs."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skbfactor._base.parameters import import_extra
from skbfactor.networks.batches import BatchPlanner
from skbfactor.networks.gradients import TrainingLayers, jax, jnp
from skbfactor.networks.layers import Array, FreshLayers, Graph, Layers, Weights
from skbfactor.networks.storage import Example, read_arrays, widened, write_arrays

optax = import_extra("optax", "train")
# Steps then take their workspace in the calling thread, where `reusing_memory` applies.
jax.config.update("jax_cpu_enable_async_dispatch", False)

Loss = Callable[[Layers, Graph], Array]

_NARROWEST_HIDDEN = 9  # a narrower matrix is an output layer, which Adam trains
_WARMUP_SHARE = 1 / 30
_LARGEST_GRADIENT = 1.0
_UPDATE_SIZE = 0.2  # the root mean square of Adam's steps, so that one rate serves both
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # options of mallopt, each set during and after training
_MALLOC_OPTIONS = {_M_TRIM_THRESHOLD: (2**31 - 1, 2**26), _M_MMAP_MAX: (0, 2**16)}


@dataclass(frozen=True)
class Schedule:
    n_epochs: int
    batch_size: int  # residues
    learning_rate: float
    weight_decay: float
    dropout: float


def stack_weights(weights: Weights) -> tuple[Weights, dict[str, tuple[str, int]]]:
    """Stack weights of one kind and shape, so that the optimiser makes few, large calls."""
    stacks: dict[str, list[Array]] = {}
    places = {}
    for name, array in weights.items():
        is_hidden = name.endswith(".matrix") and min(array.shape) >= _NARROWEST_HIDDEN
        stack = f"{'hidden' if is_hidden else 'other'} {array.shape}"
        places[name] = stack, len(stacks.setdefault(stack, []))
        stacks[stack].append(array)
    return {stack: jnp.asarray(np.stack(arrays)) for stack, arrays in stacks.items()}, places


def make_optimizer(schedule: Schedule, n_steps: int) -> Any:
    """Use Muon for the hidden matrices, which it trains in fewer epochs, and Adam for the rest."""
    warmup = int(n_steps * _WARMUP_SHARE) + 1
    rise = optax.linear_schedule(0, schedule.learning_rate, warmup)
    fall = optax.linear_schedule(schedule.learning_rate, 0, n_steps)
    matrix = optax.contrib.MuonDimensionNumbers(1, 2)
    muon = optax.contrib.muon(
        optax.join_schedules([rise, lambda step: fall(step + warmup)], [warmup]),
        weight_decay=schedule.weight_decay,
        consistent_rms=_UPDATE_SIZE,
        muon_weight_dimension_numbers=lambda stacks: {
            stack: matrix if stack.startswith("hidden") else None for stack in stacks
        },
    )
    return optax.chain(optax.clip_by_global_norm(_LARGEST_GRADIENT), muon)


def _starting_weights(fresh: Weights, start: Weights) -> Weights:
    weights: Weights = {name: start.get(name, new) for name, new in fresh.items()}
    if any(weights[name].shape != new.shape for name, new in fresh.items()):
        raise ValueError("start_from must have the same width and inputs as this network")
    return weights


def _save(path: Path, progress: Any, losses: list[float]) -> None:
    leaves = jax.device_get(jax.tree.leaves(progress))
    arrays = {str(number): leaf for number, leaf in enumerate(leaves)}
    write_arrays(path, arrays | {"losses": np.array(losses)})


def _restore(path: Path, like: Any) -> tuple[Any, list[float]]:
    *leaves, losses = read_arrays(path).values()
    return jax.tree.unflatten(jax.tree.structure(like), map(jnp.array, leaves)), losses.tolist()


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep glibc from mapping each step's workspace afresh, which would halve the speed."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    set_option = ctypes.CDLL(None).mallopt
    for option, (during, _) in _MALLOC_OPTIONS.items():
        set_option(option, during)
    try:
        yield
    finally:
        for option, (_, after) in _MALLOC_OPTIONS.items():
            set_option(option, after)


@reusing_memory()
@jax.default_device(jax.devices("cpu")[0])  # the kernels read the buffers in place
def train(
    loss: Loss,
    examples: Sequence[Example],
    schedule: Schedule,
    seeds: Sequence[int],
    *,
    checkpoint_stem: Path,
    after_epoch: Callable[[float], None],
    start_from: Sequence[Weights] = (),
) -> list[Weights]:
    """Train one network for each seed, at random or from the weights of `start_from` in turn.

    Each epoch ends in a checkpoint, and a run that finds one continues to the very same weights.
    """
    planner = BatchPlanner(examples, schedule.batch_size)
    plans = [[planner.plan(epoch, seed) for epoch in range(schedule.n_epochs)] for seed in seeds]
    optimizer = make_optimizer(schedule, max(sum(map(len, epochs)) for epochs in plans))

    def unstack(stacks: Weights) -> Weights:
        return {name: stacks[stack][row] for name, (stack, row) in places.items()}

    def step(progress: Any, batch: Graph, noise: Array) -> tuple[Any, Array]:
        stacks, state = progress
        value, gradient = jax.value_and_grad(
            lambda weights: loss(TrainingLayers(weights, noise, schedule.dropout), widened(batch))
        )(unstack(stacks))
        updates, state = optimizer.update(restack(gradient), state, stacks)
        return (optax.apply_updates(stacks, updates), state), value

    def restack(weights: Weights) -> Weights:
        rows: dict[str, list[Array]] = {}
        for name, (stack, _) in places.items():
            rows.setdefault(stack, []).append(weights[name])
        return {stack: jnp.stack(arrays) for stack, arrays in rows.items()}

    compiled, members = jax.jit(step, donate_argnums=0), []
    for member, (seed, epochs) in enumerate(zip(seeds, plans, strict=True)):
        fresh = FreshLayers(np.random.default_rng(seed))
        loss(fresh, widened(read_arrays(examples[0].files[0])))
        start = start_from[member % len(start_from)] if start_from else {}
        stacks, places = stack_weights(_starting_weights(fresh.weights, start))
        progress, losses = (stacks, optimizer.init(stacks)), list[float]()
        checkpoint = checkpoint_stem.with_name(f"{checkpoint_stem.name}-{seed}.npy")
        if checkpoint.exists():
            progress, losses = _restore(checkpoint, progress)
        for epoch, batches in enumerate(epochs):
            if epoch >= len(losses):
                random, values = np.random.default_rng([seed, epoch]), []
                for batch in planner.stream(batches):
                    noise = random.integers(2**32, dtype=np.uint32)
                    progress, value = compiled(progress, batch, noise)
                    values.append(float(value))
                losses.append(float(np.mean(values)))
                _save(checkpoint, progress, losses)
            after_epoch(losses[epoch])
        trained = unstack(jax.device_get(progress[0]))
        members.append({name: _rounded(array) for name, array in trained.items()})
    return members


def _rounded(array: np.ndarray) -> np.ndarray:
    """Keep the 8 significant bits that training multiplied by, which halves a saved model."""
    if not np.isfinite(array).all():
        raise ValueError("training diverged; lower learning_rate, or normalise the target")
    return array.astype(jnp.bfloat16).astype(np.float32)
