"""Spectra and scalp maps of the differences."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.comparison.eeg.families import AT
from bids_sgimme.report.canvas import FAINT, INK, colour_of
from bids_sgimme.signals.eeg.bands import Bands
from bids_sgimme.signals.eeg.plots import label_spectrum, shade_bands
from bids_sgimme.signals.eeg.scalp import draw_heads


def draw_mean_spectra(spectra: pd.DataFrame, ax: Axes) -> None:
    """Plot each group's geometric mean spectrum, with a standard error to either side."""
    for k, (group, own) in enumerate(spectra.groupby("group", sort=False), 1):
        label, colour = f"{group} ({own['n_people'].iloc[0]})", colour_of(k)
        low, high = (10 ** (own["mean"] + sign * own["se"]) for sign in (-1, 1))
        ax.fill_between(own["frequency"], low, high, color=colour, alpha=0.2, lw=0)
        ax.plot(own["frequency"], 10 ** own["mean"], color=colour, label=label)
    label_spectrum(ax)
    ax.legend(frameon=False, fontsize=8)


def draw_spectrum_effect(effects: pd.DataFrame, bands: Bands, alpha: float, ax: Axes) -> None:
    """Plot one contrast's effect on log density, with its interval and corrected findings."""
    hertz, found = effects["measure"].astype(float), effects["q"] <= alpha
    ax.axhline(0, color=FAINT, lw=1)
    ax.fill_between(hertz, effects["ci_low"], effects["ci_high"], color=INK, alpha=0.15, lw=0)
    ax.plot(hertz, effects["effect"], color=INK, lw=1)
    ax.plot(hertz[found], effects["effect"][found], "o", color=INK, markersize=3.5)
    ax.set(xlabel="Hz", ylabel=f"{effects['contrast'].iloc[0]}, log10")
    shade_bands(ax, bands)


def draw_scalp_effects(
    effects: pd.DataFrame, electrodes: pd.DataFrame, bands: Bands, alpha: float, ax: Axes
) -> None:
    """Plot one contrast's effect on each band at each of these electrodes, indexed by name."""
    names = [f"{band}{AT}{channel}" for band in bands for channel in electrodes.index]
    table = effects.set_index("measure").reindex(names)
    maps = table["effect"].fillna(0).to_numpy().reshape(len(bands), -1)
    image = draw_heads(
        maps,
        electrodes[["x", "y", "z"]].to_numpy(),
        ax,
        titles=[band.replace("_", " ") for band in bands],
        marked=(table["q"] <= alpha).to_numpy().reshape(maps.shape),
        marker="o",
        top=float(np.abs(maps).max()),
        across=min(len(bands), 6),
    )
    ax.figure.colorbar(image, ax=ax, shrink=0.7, pad=0.02, label="log10")
