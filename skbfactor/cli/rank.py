from functools import partial
from typing import Annotated

import typer

from skbfactor.cli import common


def run(
    inputs: common.Inputs,
    top: Annotated[int, typer.Option(min=0, help="How many residues to list; 0 for all.")] = 20,
    model: common.Model = "auto",
    experimental: Annotated[
        bool, typer.Option("--experimental", help="Rank by the file's own B, normalised per chain.")
    ] = False,
    termini: Annotated[
        int, typer.Option(min=0, help="Residues to leave out at each end of a chain.")
    ] = 5,
    ligand_distance: Annotated[
        float | None,
        typer.Option(metavar="ANGSTROM", help="Leave out residues this close to a ligand."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="RESIDUES", help="Leave these out, such as 25,B:10-20,52A."),
    ] = None,
    site_size: Annotated[int, typer.Option(min=1, help="The most residues in one site.")] = 3,
    assembly: common.Assembly = None,
    output: common.Output = None,
    jobs: common.Jobs = 1,
) -> None:
    """Rank flexible sites for a thermostability campaign.

    Here auto ignores the lattice, so a full-atom structure gets the isolated model. Identical
    chains are merged, and residues that lie together share a site number.

    \b
    Example:
      skbfactor rank examples/1hpv.pdb --top 10 --ligand-distance 5 --exclude 25-27
    """
    from skbfactor.cli import batches
    from skbfactor.cli import jobs as work
    from skbfactor.io.files import input_paths

    paths = input_paths(inputs)
    common.start(paths, table=output, model=model)
    job = partial(
        work.rank,
        model=model,
        experimental=experimental,
        top=top or None,
        termini=termini,
        ligand_distance=ligand_distance,
        exclude=exclude or (),
        site_size=site_size,
    )
    batches.write_batch(job, paths, output, jobs=jobs, reading={"assembly": assembly})
