from collections import Counter

import numpy as np

from skbfactor.networks.batches import BatchPlanner
from skbfactor.networks.storage import Example, write_arrays


def test_plans_fit_their_room_and_visit_each_copy_at_its_rate(tmp_path):
    sizes, examples = np.random.default_rng(0).integers(5, 60, 30), []
    for number, size in enumerate(sizes):
        files = [tmp_path / f"{number}-{copy}.npy" for copy in range(2)]
        for path in files:
            write_arrays(path, {"residue_type": np.full(size, number + 1)})
        examples.append(Example(files, [0.5, 1.0, 2.0][number % 3]))
    planner = BatchPlanner(examples, 100)
    batches = [paths for epoch in range(8) for paths in planner.plan(epoch, seed=3)]
    visits = Counter(path for paths in batches for path in paths)
    assert all(visits[path] == 4 * rate for files, rate in examples for path in files)
    loaded = np.array([planner.load(paths)["residue_type"] for paths in batches])
    expected = [8 * example.visits * size for example, size in zip(examples, sizes, strict=True)]
    assert list(np.bincount(loaded.ravel())[1:]) == expected
    assert planner.plan(1, seed=3) == planner.plan(1, seed=3) != planner.plan(1, seed=4)
