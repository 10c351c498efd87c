"""Figures of EEG. Each takes the tables that the app writes; bands are names with edges in Hz."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike

from bids_sgimme.report.canvas import FAINT, GREY, INK, SIGNED, axes_or_new
from bids_sgimme.signals.eeg.bands import Bands
from bids_sgimme.signals.eeg.scalp import draw_heads

#: More spectra than this would hide each other, and swell the page.
MAX_SPECTRA = 100


def shade_bands(ax: Axes, bands: Bands) -> None:
    """Shade and name the bands."""
    style: dict[str, Any] = {"rotation": 90, "ha": "center", "fontsize": 7, "color": GREY}
    for k, (name, (low, high)) in enumerate(bands.items()):
        ax.axvspan(low, high, color=INK, alpha=0.1 if k % 2 else 0.05, lw=0)
        spoken, along = name.replace("_", " "), ax.get_xaxis_transform()
        ax.text((low + high) / 2, 0.02, spoken, transform=along, **style)


def label_spectrum(ax: Axes) -> None:
    """Give axes the units and the scale of a spectrum."""
    ax.set(xlabel="Hz", ylabel="µV²/Hz", yscale="log")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())


def plot_spectrum(spectrum: pd.DataFrame, bands: Bands, ax: Axes | None = None) -> Axes:
    """Plot one recording's power spectrum, as far as the mains frequencies.

    Parameters
    ----------
    spectrum : DataFrame
        ``frequency`` and ``density``, and optionally ``before`` (cleaning) and ``aperiodic``.
    bands : dict
        Each band's edges in Hz.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
    """
    ax, top = axes_or_new(ax), max(70, *(high for _, high in bands.values()))
    shown = spectrum[spectrum["frequency"].between(0.1, top)]
    if "before" in shown:
        ax.plot(shown["frequency"], shown["before"], color=FAINT, lw=2, label="before")
    label = "after" if "before" in shown else None
    ax.plot(shown["frequency"], shown["density"], color=INK, lw=1, label=label)
    if "aperiodic" in shown and shown["aperiodic"].notna().any():
        fitted = shown[shown["frequency"] >= 1]
        ax.plot(fitted["frequency"], fitted["aperiodic"], ":", color=INK, lw=1, label="aperiodic")
    if ax.get_legend_handles_labels()[1]:
        ax.legend(frameon=False, fontsize=8)
    label_spectrum(ax)
    shade_bands(ax, bands)
    return ax


def plot_spectra(spectra: pd.DataFrame, bands: Bands, ax: Axes | None = None) -> Axes:
    """Plot each person's power spectrum, and the median.

    Parameters
    ----------
    spectra : DataFrame
        ``participant_id``, ``frequency`` and ``density``.
    bands : dict
        Each band's edges in Hz.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
    """
    ax, top = axes_or_new(ax), 1.5 * max(high for _, high in bands.values())
    shown = spectra[spectra["frequency"].between(0.1, top)]
    people = [own for _, own in shown.groupby("participant_id")]
    for own in people[:: 1 + len(people) // (MAX_SPECTRA + 1)]:
        ax.plot(own["frequency"], own["density"], color=FAINT, lw=0.7)
    steps = people[0]["frequency"]
    densities = [np.interp(steps, own["frequency"], own["density"]) for own in people]
    ax.plot(steps, np.median(densities, axis=0), color=INK, label="median")
    ax.legend(frameon=False, fontsize=8)
    label_spectrum(ax)
    shade_bands(ax, bands)
    return ax


def plot_band_power(power: pd.DataFrame, bands: Bands, ax: Axes | None = None) -> Axes:
    """Plot log power, with a dot for each person and band.

    Parameters
    ----------
    power : DataFrame
        A row for each person, with the columns ``<band>_log``.
    bands : dict
        Each band's edges in Hz.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
    """
    ax, spread = axes_or_new(ax), np.linspace(-0.2, 0.2, len(power) + 2)[1:-1]
    for k, name in enumerate(bands):
        ax.plot(k + spread, power[f"{name}_log"], ".", color=INK)
    ax.set_xticks(range(len(bands)), [name.replace("_", " ") for name in bands])
    ax.set(ylabel="log10 µV²")
    return ax


def plot_band_series(series: pd.DataFrame, seconds: float, ax: Axes | None = None) -> Axes:
    """Plot standardised log power over time.

    Parameters
    ----------
    series : DataFrame
        A row for each window, and a column for each band.
    seconds : float
        The length of a window.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
    """
    ax, values = axes_or_new(ax), ((series - series.mean()) / series.std()).to_numpy().T
    extent = (0, len(series) * seconds, len(values) - 0.5, -0.5)
    style: dict[str, Any] = {"aspect": "auto", "interpolation": "none", "extent": extent}
    image = ax.imshow(values, cmap=SIGNED, vmin=-3, vmax=3, **style)
    ax.set(facecolor="#808080", xlabel="seconds")
    ax.set_yticks(range(len(values)), [name.replace("_", " ") for name in series])
    ax.figure.colorbar(image, ax=ax, label="z of log power", ticks=[-3, 0, 3])
    return ax


def plot_scalp_map(
    values: ArrayLike,
    positions: ArrayLike,
    ax: Axes | None = None,
    crossed: ArrayLike = False,
    unit: str | None = None,
) -> Axes:
    """Plot a value per channel on a head, nose up.

    Parameters
    ----------
    values : array-like, shape (channel,)
        What to show.
    positions : array-like, shape (channel, 3)
        About the head's centre: x right, y front, z up.
    ax : Axes, optional
        Where to draw. By default, in a new figure.
    crossed : array-like of bool
        The channels to mark with a cross.
    unit : str, optional
        The label of a colour bar that starts at 0. Without one, the values are a signed pattern.

    Returns
    -------
    Axes
    """
    ax, maps = axes_or_new(ax), np.asarray(values, float)[None]
    top, places = float(np.abs(maps).max()), np.asarray(positions, float)
    image = draw_heads(
        maps, places, ax, titles=[""], marked=crossed, signed=not unit, top=top, across=1
    )
    if unit:
        bar = ax.figure.colorbar(image, ax=ax, location="bottom", pad=0.06, label=unit)
        bar.set_ticks([0, top], labels=["0", f"{top:.3g}"])
    return ax
