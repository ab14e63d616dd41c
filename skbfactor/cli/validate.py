from functools import partial
from typing import Annotated, Any

import typer

from skbfactor.cli import common


def run(
    inputs: common.Inputs,
    model: common.Model = "auto",
    threshold: Annotated[
        float | None, typer.Option(help="The size of score from which a residue is flagged.")
    ] = None,
    flagged_only: Annotated[
        bool, typer.Option("--flagged-only", help="List only flagged residues.")
    ] = False,
    output: common.Output = None,
    jobs: common.Jobs = 1,
) -> None:
    """Find residues whose deposited B is unexpected.

    Each residue gets a score, its context, and how much crystal packing damps its motion.

    \b
    Example:
      skbfactor validate examples/1tii.pdb.gz --flagged-only
    """
    from skbfactor.cli import batches
    from skbfactor.cli import jobs as work
    from skbfactor.io.files import input_paths

    paths = input_paths(inputs)
    common.start(paths, table=output, model=model)
    options: dict[str, Any] = {} if threshold is None else {"threshold": threshold}
    job = partial(work.validate, model=model, flagged_only=flagged_only, **options)
    batches.write_batch(job, paths, output, jobs=jobs)
