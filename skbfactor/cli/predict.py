from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from skbfactor.cli import common


def run(
    inputs: common.Inputs,
    model: common.Model = "auto",
    atoms: common.Atoms = "ca",
    output: common.Output = None,
    color: Annotated[
        Path | None,
        typer.Option(
            "--color",
            "--colour",
            metavar="FOLDER",
            help=(
                "Also write each structure with predicted B in its B column, with scripts "
                "for PyMOL and ChimeraX."
            ),
        ),
    ] = None,
    assembly: common.Assembly = None,
    model_number: common.ModelNumber = 1,
    jobs: common.Jobs = 1,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue an interrupted run; needs -o.")
    ] = False,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers can read the inputs."),
    ] = None,
) -> None:
    """Predict flexibility and B-factors.

    \b
    Examples:
      skbfactor predict examples/1hpv.pdb
      skbfactor predict examples --model isolated -o all.csv --color views
    """
    from skbfactor.cli import batches
    from skbfactor.cli import jobs as work
    from skbfactor.io.files import input_paths
    from skbfactor.structure.sites import DistinctNames

    if resume and output is None:
        raise ValueError("--resume needs the table of the interrupted run; give it with -o")
    paths = input_paths(inputs)
    common.start(paths, table=output, model=model)
    file_names = DistinctNames()
    at_risk = [path for path in paths if "_flexibility." in path.resolve().name]

    def write_colors(rows: Any) -> None:
        if color is not None and rows.attachment.coordinates is None:
            common.say(f"{rows.protein}: a sequence has no structure to colour")
        elif color is not None:
            from skbfactor.display.coloring import safe_file_name, write_coloring

            write_coloring(
                rows.attachment,
                rows.table,
                color,
                file_names(safe_file_name(rows.protein)),
                at_risk,
            )

    model = str(Path(model).absolute()) if scheduler and Path(model).is_file() else model
    batches.write_batch(
        partial(work.predict, model=model, atoms=atoms, keep_structure=color is not None),
        paths,
        output,
        jobs=jobs,
        scheduler=scheduler,
        reading={"assembly": assembly, "model": model_number},
        resume=resume,
        settings=(model, atoms, color),
        after_each=write_colors,
    )
