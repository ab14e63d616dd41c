"""The colours and labels that all displays share. The colours are Okabe and Ito's."""

from typing import Any

PREDICTED, EXPERIMENTAL, NEUTRAL = "#0072B2", "#D55E00", "#777777"
HELIX, STRAND = "#444444", "#E69F00"
RIGID_TO_FLEXIBLE = ("#2166AC", "#DDDDDD", "#B2182B")
FLEXIBILITY_LABEL = "Flexibility (z-score of log B)"


def new_axes(ax: Any, size: tuple[float, float]) -> Any:
    """Give `ax`, or else new axes on a figure of `size` inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def plain(text: object) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return str(text).replace("$", r"\$")
