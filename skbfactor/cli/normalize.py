from functools import partial
from typing import Annotated, Literal

import typer

from skbfactor.cli import common


def run(
    inputs: common.Inputs,
    method: Annotated[
        Literal["log-zscore", "zscore", "mad", "log"],
        typer.Option(
            help="The z-score of log B or of B, the z-score without MAD outliers, or log B."
        ),
    ] = "log-zscore",
    per: Annotated[
        Literal["chain", "protein"], typer.Option(help="What is scaled by itself.")
    ] = "chain",
    atoms: common.Atoms = "ca",
    output: common.Output = None,
    jobs: common.Jobs = 1,
) -> None:
    """Make experimental B-factors comparable.

    \b
    Example:
      skbfactor normalize examples/1tii.pdb.gz --method mad
    """
    from skbfactor.cli import batches
    from skbfactor.cli import jobs as work
    from skbfactor.io.files import input_paths

    paths = input_paths(inputs)
    common.start(paths, table=output)
    batches.write_batch(
        partial(work.normalize, method=method, per=per, atoms=atoms), paths, output, jobs=jobs
    )
