"""The feature cache, which lets a search compute each feature once."""

import random
import sys
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from skbfactor._base.configuration import (
    DEFAULT_CACHE_BYTES,
    Settings,
    get_config,
    set_config,
)
from skbfactor._base.parameters import check_integer
from skbfactor._base.resources import source_digest
from skbfactor.io.files import PathLike, atomic_output

_OVERHEAD_BYTES = 400  # an array header, its key and their places in the tables


class FeatureCache:
    """Blocks of arrays for each subject, in memory and in the configured folder.

    A subject's blocks leave together, so they may be views of one array. Eviction is random: a
    search passes over the same structures again and again, and under that pattern a
    least-recently-used cache that is slightly too small never hits.

    Subjects and blocks are named on disk by their `repr`, so they are made of numbers, strings,
    bytes and tuples. Without `max_bytes`, the configuration sets the size.
    """

    def __init__(self, max_bytes: int | None = None) -> None:
        self.max_bytes = max_bytes
        self.n_bytes = 0
        self._kept: dict[Hashable, dict[Any, np.ndarray]] = {}
        self._sizes: dict[Hashable, int] = {}
        self._places: list[Hashable] = []
        self._random = random.Random(0)
        self._lock = Lock()

    def fetch[Block: Hashable](
        self,
        subject: Hashable,
        blocks: Sequence[Block],
        compute: Callable[[list[Block]], Sequence[np.ndarray]],
    ) -> list[np.ndarray]:
        """Give the array of each block of `subject`; `compute` gets those that are not kept."""
        config = get_config()
        found = self.find(subject, blocks, config)
        if missing := [block for block in blocks if block not in found]:
            fresh = dict(zip(missing, compute(missing), strict=True))
            self.store(subject, fresh, config)
            found = found | fresh
        return [found[block] for block in blocks]

    def find[Block: Hashable](
        self, subject: Hashable, blocks: Sequence[Block], config: Settings
    ) -> dict[Block, np.ndarray]:
        """Give at least those of the blocks that are kept, under the result of `get_config`."""
        folder = config["cache_folder"]
        kept = self._kept.get((folder, subject), {}) if self._room(config) else {}
        if folder is None:
            return kept
        paths = {block: _path(folder, subject, block) for block in blocks if block not in kept}
        read = {block: array for block, path in paths.items() if (array := _read(path)) is not None}
        if read:
            self._keep(subject, read, config)
        return kept | read

    def store[Block: Hashable](
        self, subject: Hashable, arrays: Mapping[Block, np.ndarray], config: Settings
    ) -> None:
        if folder := config["cache_folder"]:
            for block, array in arrays.items():
                _write(_path(folder, subject, block), array)
        self._keep(subject, arrays, config)

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
            self._sizes.clear()
            self._places.clear()
            self.n_bytes = 0

    def _room(self, config: Settings) -> int:
        return config["cache_bytes"] if self.max_bytes is None else self.max_bytes

    def _keep[Block: Hashable](
        self, subject: Hashable, arrays: Mapping[Block, np.ndarray], config: Settings
    ) -> None:
        room = self._room(config)
        size = sum([array.nbytes for array in arrays.values()]) + _OVERHEAD_BYTES * len(arrays)
        if size > room:
            return
        # With the folder in the key, whatever is in memory is in that folder too.
        place = config["cache_folder"], subject
        with self._lock:
            self.n_bytes += size
            while self.n_bytes > room:
                self._evict()
            if place not in self._kept:
                self._places.append(place)
            self._kept[place] = {**self._kept.get(place, {}), **arrays}
            self._sizes[place] = self._sizes.get(place, 0) + size

    def _evict(self) -> None:
        places = self._places
        victim = self._random.randrange(len(places))
        places[victim], places[-1] = places[-1], places[victim]
        del self._kept[places[-1]]
        self.n_bytes -= self._sizes.pop(places.pop())


@cache
def _release() -> tuple[Any, ...]:
    """A checkout changes without a new version number, so the source itself is the key."""
    return source_digest(Path(__file__).parent.parent), sys.version_info[:2]


def _path(folder: str, subject: Hashable, block: Hashable) -> Path:
    name = sha256(repr((_release(), subject, block)).encode()).hexdigest()[:32]
    return Path(folder, name[:2], f"{name}.npy")


def _read(path: Path) -> np.ndarray | None:
    """A file that is missing, cut short or otherwise damaged is a miss, and is written anew."""
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file)
    except Exception:  # NumPy's parser of headers raises errors of many kinds
        return None


def _write(path: Path, array: np.ndarray) -> None:
    """A full or read-only folder must not stop a run that has its values."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_output(path) as temporary:
            np.save(temporary, array)
    except OSError as error:
        cause = error.strerror or error
        warnings.warn(f"features are not kept in {path.parent.parent}: {cause}", stacklevel=1)


CACHE = FeatureCache()
NOTES = FeatureCache(16 * 2**20)  # facts about featurizers, such as their columns' names


def configure_cache(
    *, max_bytes: int = DEFAULT_CACHE_BYTES, folder: PathLike | None = None
) -> None:
    """Empty the feature cache in memory, and set its size and folder, as `set_config` does.

    Parameters
    ----------
    max_bytes : int
        The most that each process holds in memory; 0 turns that off.
    folder : path, optional
        Where to keep features between runs. The environment variable SKBFACTOR_CACHE_DIR does the
        same.
    """
    check_integer("max_bytes", max_bytes, 0)
    set_config(cache_bytes=max_bytes, cache_folder=folder)
    clear_cache()


def clear_cache() -> None:
    """Empty the feature cache in memory. A folder on disk is left as it is."""
    CACHE.clear()
    NOTES.clear()
