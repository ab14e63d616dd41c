"""Flexibility along the sequence."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skbfactor.display import style
from skbfactor.display.tracks import number_ticks, predicted_track, residue_track, with_breaks
from skbfactor.kernels.runs import run_starts, true_stretches

_RESIDUES_PER_ROW = 650
_MOST_ROWS = 8


class ProfileDisplay:
    """One protein's profile, with its interval, experiment, secondary structure and gaps.

    Make one with `from_estimator` or `from_predictions`. A long protein wraps onto several rows.

    Attributes
    ----------
    track : DataFrame
        What is drawn, by residue.
    figure_, ax_, axes_
        The figure, its first axes, and all its axes.

    Examples
    --------
    >>> import skbfactor as skb
    >>> X, y = skb.load_bfactors(skb.example_path("1hpv"))
    >>> display = skb.ProfileDisplay.from_estimator(skb.load_pretrained("crystal"), X, y)
    >>> display.ax_.get_title()
    '1hpv'
    """

    def __init__(self, track: pd.DataFrame, *, name: str = "") -> None:
        self.track = track
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: pd.DataFrame, y: Any = None, *, ax: Any = None
    ) -> Self:
        """Plot a fitted model's predictions for one protein; `y` is its experimental B."""
        return cls(predicted_track(estimator, X, y), name=X["protein"].iloc[0]).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        X: pd.DataFrame,
        y_pred: Any,
        y_true: Any = None,
        *,
        interval: Any = None,
        ax: Any = None,
    ) -> Self:
        """Plot z-scores `y_pred`, with experimental B `y_true` and (n, 2) bounds `interval`."""
        return cls(residue_track(X, y_pred, y_true, interval), name=X["protein"].iloc[0]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        from matplotlib import pyplot

        length = self.track["place"].max() + 1
        self.axes_ = [ax]
        if ax is None:
            n_rows = min(int(np.ceil(length / _RESIDUES_PER_ROW)), _MOST_ROWS)
            figure = pyplot.figure(figsize=(11, 1.3 + 2.1 * n_rows), layout="constrained")
            self.axes_ = list(figure.subplots(n_rows, sharey=True, squeeze=False)[:, 0])
        self.ax_, span = self.axes_[0], length / len(self.axes_)
        self.figure_ = self.ax_.figure
        drawn = self.track[["flexibility", "flexibility_low", "flexibility_high", "experimental"]]
        low, high = drawn.min().min() - 0.1, drawn.max().max() + 0.1
        for row, axes in enumerate(self.axes_):
            self._draw(axes, row * span, span)
            axes.set_ylim(low - 0.1 * (high - low), high + 0.12 * (high - low))
        self.ax_.set_title(style.plain(self.name), loc="center", pad=24)
        if len(self.axes_) == 1:
            self.ax_.set_ylabel(style.FLEXIBILITY_LABEL)
        else:
            self.figure_.supylabel(style.FLEXIBILITY_LABEL, size="medium")
        self.axes_[-1].set_xlabel("Residue number")
        pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in self.axes_)
        entries = {label: handle for pair in pairs for handle, label in pair}
        self.ax_.legend(
            entries.values(),
            entries,
            ncols=6,
            frameon=False,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            borderpad=0,
            fontsize=9,
        )
        return self

    def _draw(self, ax: Any, start: float, span: float) -> None:
        track = self.track[self.track["place"].between(start - 1, start + span + 1)]
        lines, place = with_breaks(track), track["place"].to_numpy()
        if track["flexibility_low"].notna().any():
            bounds = lines["flexibility_low"], lines["flexibility_high"]
            ax.fill_between(
                lines["place"],
                *bounds,
                color=style.PREDICTED,
                alpha=0.2,
                lw=0,
                label="90% interval",
            )
        if track["experimental"].notna().any():
            ax.plot(
                lines["place"],
                lines["experimental"],
                color=style.EXPERIMENTAL,
                lw=0.9,
                label="Experiment",
            )
        ax.plot(
            lines["place"], lines["flexibility"], color=style.PREDICTED, lw=1.5, label="Prediction"
        )

        strip = ax.get_xaxis_transform()
        for codes, color, label, half in (
            ("GHI", style.HELIX, "Helix", 0.02),
            ("E", style.STRAND, "Strand", 0.012),
        ):
            runs = true_stretches(
                track["secondary_structure"].isin(list(codes)).to_numpy(),
                track["stretch"].to_numpy(),
            )
            if runs:
                bars = [(place[run.start] - 0.5, run.stop - run.start) for run in runs]
                ax.broken_barh(
                    bars, (0.04 - half, 2 * half), transform=strip, color=color, lw=0, label=label
                )
        new_chain = run_starts(track["chain"].to_numpy())
        for row in np.flatnonzero(run_starts(track["stretch"].to_numpy()))[1:]:
            ends = place[row - 1] + 0.5, place[row] - 0.5
            if new_chain[row]:
                ax.axvline(np.mean(ends), color=style.NEUTRAL, lw=0.8)
            else:
                ax.axvspan(*ends, facecolor="0.92", edgecolor="0.7", hatch="///", lw=0, label="Gap")
        for chain, rows in (
            track.groupby("chain")["place"] if self.track["chain"].nunique() > 1 else ()
        ):
            if len(rows) > span / 40:
                label = style.plain(f"Chain {chain}" if len(rows) > span / 12 else chain)
                ax.text(
                    (rows.min() + rows.max()) / 2,
                    0.97,
                    label,
                    transform=strip,
                    ha="center",
                    va="top",
                )
        ticks = number_ticks(track, 20, span)
        ax.set_xticks(ticks["place"], ticks["residue_number"])
        ax.set_xlim(start - 1, start + span)
        ax.spines[["top", "right"]].set_visible(False)
