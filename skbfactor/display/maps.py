"""Maps of correlated motion."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skbfactor.display import style
from skbfactor.kernels.runs import run_bounds


class CrossCorrelationDisplay:
    """How each pair of residues moves together (red) or against each other (blue).

    Attributes
    ----------
    figure_, ax_, image_

    Examples
    --------
    >>> import skbfactor as skb
    >>> X = skb.load_sites(skb.example_path("1hpv"))
    >>> skb.CrossCorrelationDisplay.from_estimator(skb.GNMRegressor(), X).ax_.get_xlabel()
    'Chain (residue numbers)'
    """

    def __init__(self, sites: pd.DataFrame, correlations: np.ndarray) -> None:
        self.sites = sites
        self.correlations = correlations

    @classmethod
    def from_estimator(cls, estimator: Any, X: pd.DataFrame, *, ax: Any = None) -> Self:
        """Plot the map of an elastic network, or of the pretrained `seqgnm`, for one protein."""
        network = getattr(estimator, "regressor_", estimator)
        if not hasattr(network, "cross_correlations"):
            raise ValueError(
                f"estimator must be a GNM, ANM or SeqGNM regressor; got {type(network).__name__}"
            )
        return cls.from_predictions(X, network.cross_correlations(X), ax=ax)

    @classmethod
    def from_predictions(cls, X: pd.DataFrame, correlations: Any, *, ax: Any = None) -> Self:
        """Plot an (n, n) map whose rows are those of `X`."""
        if np.shape(correlations) != (len(X), len(X)):
            raise ValueError(
                f"correlations must have the shape {(len(X), len(X))}; got {np.shape(correlations)}"
            )
        return cls(X, np.asarray(correlations)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = style.new_axes(ax, (7, 6))
        self.figure_ = ax.figure
        # The diagonal's 1 would wash out everything else.
        step = len(self.correlations) // 500 + 1
        limit = float(np.quantile(abs(self.correlations[::step]), 0.98).clip(0.01, 1))
        self.image_ = ax.imshow(
            self.correlations,
            cmap="RdBu_r",
            vmin=-limit,
            vmax=limit,
            origin="lower",
            interpolation_stage="data",
        )
        self.figure_.colorbar(
            self.image_, ax=ax, label="Correlation of motion (no unit)", extend="both", shrink=0.8
        )
        numbers, chains = self.sites["residue_number"].to_numpy(), self.sites["chain"].to_numpy()
        starts, sizes = run_bounds(chains)
        if len(starts) == 1:
            places = [
                int(p) for p in ax.get_xticks() - numbers[0] % 10 if 0 <= p < len(numbers)
            ] or [0]
            labels, title = [str(number) for number in numbers[places]], "Residue number"
        else:
            shown = [(a, n) for a, n in zip(starts, sizes, strict=True) if n > len(numbers) / 40]
            places, title = [a + n // 2 for a, n in shown], "Chain (residue numbers)"
            labels = [
                style.plain(f"{chains[a]} ({numbers[a]}\u2013{numbers[a + n - 1]})")
                for a, n in shown
            ]
        for start in starts[1:]:
            ax.axvline(start - 0.5, color="black", lw=0.5)
            ax.axhline(start - 0.5, color="black", lw=0.5)
        ax.set_xticks(places, labels, rotation=90 if len(starts) > 3 else 0)
        ax.set_yticks(places, labels)
        ax.set(xlabel=title, ylabel=title, title=style.plain(self.sites["protein"].iloc[0]))
        return self
