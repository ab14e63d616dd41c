from functools import partial

from skbfactor.cli import common


def run(
    inputs: common.Inputs,
    model: common.Model = "auto",
    atoms: common.Atoms = "ca",
    output: common.Output = None,
    jobs: common.Jobs = 1,
) -> None:
    """Score a model against each structure's log B.

    \b
    Example:
      skbfactor evaluate examples --model isolated
    """
    import numpy as np

    from skbfactor.cli import batches
    from skbfactor.cli import jobs as work
    from skbfactor.io.files import input_paths
    from skbfactor.metrics import bootstrap_interval

    paths = input_paths(inputs)
    common.start(paths, table=output, model=model)
    scores: list[float] = []
    try:
        job = partial(work.evaluate, model=model, atoms=atoms)
        batches.write_batch(
            job,
            paths,
            output,
            jobs=jobs,
            after_each=lambda rows: scores.extend(rows.table["pearson"].dropna()),
        )
    finally:
        if scores:
            low, high = bootstrap_interval(scores)
            common.say(
                f"Mean Pearson r over {len(scores)} proteins: {np.mean(scores):.3f} (95% "
                f"interval {low:.3f} to {high:.3f})"
            )
