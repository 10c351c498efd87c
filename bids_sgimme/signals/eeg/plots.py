"""Figures of EEG. Each takes the tables that the app writes; bands are names with edges in Hz."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike

from bids_sgimme.compiled import Floats
from bids_sgimme.report.canvas import FAINT, INK, PALETTE, axes_or_new

Bands = Mapping[str, Sequence[float]]
#: More spectra than this would hide each other, and swell the page.
MOST_SHOWN = 100


def _frame_spectrum(ax: Axes, bands: Bands) -> None:
    """Label the axes of a spectrum, and shade the bands."""
    for k, (name, (low, high)) in enumerate(bands.items()):
        colour = PALETTE[k % len(PALETTE)]
        ax.axvspan(low, high, color=colour, alpha=0.15, lw=0, label=name.replace("_", " "))
    ax.set(xlabel="Hz", ylabel="µV²/Hz", yscale="log")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False, fontsize=8, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1))


def plot_spectrum(spectrum: pd.DataFrame, bands: Bands, ax: Axes | None = None) -> Axes:
    """Draw one recording's ``density`` and any ``before``, as far as the mains frequencies."""
    ax, top = axes_or_new(ax), max(70, *(high for _, high in bands.values()))
    shown = spectrum[spectrum["frequency"].between(0.1, top)]
    if "before" in shown:
        ax.plot(shown["frequency"], shown["before"], color=FAINT, lw=2, label="before")
    label = "after" if "before" in shown else None
    ax.plot(shown["frequency"], shown["density"], color=INK, lw=1, label=label)
    _frame_spectrum(ax, bands)
    return ax


def plot_spectra(spectra: pd.DataFrame, bands: Bands, ax: Axes | None = None) -> Axes:
    """Draw each ``participant_id``'s ``density`` by ``frequency``, and the median."""
    ax, top = axes_or_new(ax), 1.5 * max(high for _, high in bands.values())
    shown = spectra[spectra["frequency"].between(0.1, top)]
    people = [own for _, own in shown.groupby("participant_id")]
    for own in people[:: 1 + len(people) // (MOST_SHOWN + 1)]:
        ax.plot(own["frequency"], own["density"], color=FAINT, lw=0.7)
    steps = people[0]["frequency"]
    densities = [np.interp(steps, own["frequency"], own["density"]) for own in people]
    ax.plot(steps, np.median(densities, axis=0), color=INK, label="median")
    _frame_spectrum(ax, bands)
    return ax


def plot_band_power(power: pd.DataFrame, bands: Bands, ax: Axes | None = None) -> Axes:
    """Draw a dot for each person and band, from the columns ``<band>_log``."""
    ax, spread = axes_or_new(ax), np.linspace(-0.2, 0.2, len(power) + 2)[1:-1]
    for k, name in enumerate(bands):
        ax.plot(k + spread, power[f"{name}_log"], ".", color=PALETTE[k % len(PALETTE)])
    ax.set_xticks(range(len(bands)), [name.replace("_", " ") for name in bands])
    ax.set(ylabel="log10 µV²")
    return ax


def plot_band_series(series: pd.DataFrame, seconds: float, ax: Axes | None = None) -> Axes:
    """Draw each column's standardised log power, in windows of so many ``seconds``."""
    ax, values = axes_or_new(ax), ((series - series.mean()) / series.std()).to_numpy().T
    extent = (0, len(series) * seconds, len(values) - 0.5, -0.5)
    style: dict[str, Any] = {"aspect": "auto", "interpolation": "none", "extent": extent}
    image = ax.imshow(values, cmap="RdBu_r", vmin=-3, vmax=3, **style)
    ax.set(facecolor="#808080", xlabel="seconds")
    ax.set_yticks(range(len(values)), [name.replace("_", " ") for name in series])
    ax.figure.colorbar(image, ax=ax, label="z of log power", ticks=[-3, 0, 3])
    return ax


def _from_above(positions: Floats) -> Floats:
    """Flatten positions about the head's centre: the vertex to 0, the equator to radius 1."""
    across = np.maximum(np.hypot(positions[:, 0], positions[:, 1]), 1e-12)
    return positions[:, :2] * (np.arctan2(across, positions[:, 2]) / (np.pi / 2) / across)[:, None]


def plot_scalp_map(
    values: ArrayLike,
    positions: ArrayLike,
    ax: Axes | None = None,
    crossed: ArrayLike = False,
    unit: str | None = None,
) -> Axes:
    """Draw a value per channel on a head, nose up. Without a ``unit`` it is a signed pattern.

    ``positions``, shape (channel, 3), are about the head's centre: x right, y front, z up.
    """
    from scipy.interpolate import RBFInterpolator  # slow to import

    ax, points = axes_or_new(ax), _from_above(np.asarray(positions, float))
    radius, top = (
        1.05 * max(np.linalg.norm(points, axis=1).max(), 1),
        np.abs(np.asarray(values)).max(),
    )
    steps = np.linspace(-radius, radius, 40)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    image = ax.imshow(
        RBFInterpolator(points, values, smoothing=1e-6)(grid).reshape(40, 40),
        cmap="viridis" if unit else "RdBu_r",
        clim=(0 if unit else -top, top),
        extent=(-radius, radius) * 2,
        origin="lower",
        interpolation="bilinear",
    )
    image.set_clip_path(ax.add_patch(Circle((0, 0), radius, fill=False, clip_on=False)))
    ax.plot(*radius * np.array([[-0.14, 0, 0.14], [0.99, 1.14, 0.99]]), color=INK, lw=1)
    marked = np.broadcast_to(np.asarray(crossed, bool), len(points))
    ax.plot(*points[~marked].T, ".", color=INK, markersize=1.5)
    ax.plot(*points[marked].T, "x", color=PALETTE[1], markersize=5, markeredgewidth=1.5)
    ax.set_axis_off()
    if unit:
        bar = ax.figure.colorbar(image, ax=ax, location="bottom", pad=0.06, label=unit)
        bar.set_ticks([0, top], labels=["0", f"{top:.3g}"])
    return ax
