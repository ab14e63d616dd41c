from pathlib import Path
from typing import Annotated

import typer

from skbfactor.cli import common


def run(
    source: common.Input,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The page; by default NAME_report.html.")
    ] = None,
    model: common.Model = "auto",
    assembly: common.Assembly = None,
) -> None:
    """Write an interactive HTML page that works offline.

    \b
    Example:
      skbfactor report examples/1hpv.pdb -o report.html
    """
    from skbfactor.display.report import write_report
    from skbfactor.io.entries import read_entry
    from skbfactor.io.files import protein_name

    output = output or Path(f"{protein_name(source)}_report.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the output must end in .html; got {str(output)!r}")
    common.start([source], others=(output,), model=model)
    write_report(read_entry(source, assembly=assembly), output, model=model)
    common.say(f"Wrote {output}")
