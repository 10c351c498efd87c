"""Figures of EEG."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import NullLocator
from scipy.interpolate import RBFInterpolator

from bids_sgimme.compiled import Floats
from bids_sgimme.report.blocks import picture
from bids_sgimme.report.canvas import FAINT, INK, PALETTE

Bands = Mapping[str, Sequence[float]]


def frame_spectrum(ax: Axes, bands: Bands) -> None:
    """Label the axes of a spectrum, and shade the bands."""
    for k, (name, (low, high)) in enumerate(bands.items()):
        colour = PALETTE[k % len(PALETTE)]
        ax.axvspan(low, high, color=colour, alpha=0.15, lw=0, label=name.replace("_", " "))
    ax.set(xlabel="Hz", ylabel="µV²/Hz", yscale="log")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False, fontsize=8, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1))


def spectrum(table: pd.DataFrame, bands: Bands) -> str:
    """Draw one recording's spectrum, as far as the mains frequencies."""
    shown = table[table["frequency"].between(0.1, max(70, *(high for _, high in bands.values())))]

    def draw(ax: Axes) -> None:
        if "before" in shown:
            ax.plot(shown["frequency"], shown["before"], color=FAINT, lw=2, label="before")
        label = "after" if "before" in shown else None
        ax.plot(shown["frequency"], shown["density"], color=INK, lw=1, label=label)
        frame_spectrum(ax, bands)

    return picture("spectrum", "", draw, (5, 3.2)).svg


def windows(series: pd.DataFrame, seconds: float) -> str:
    """Draw each band's standardised log power over time."""
    values = ((series - series.mean()) / series.std()).to_numpy().T

    def draw(ax: Axes) -> None:
        extent = (0, len(series) * seconds, len(values) - 0.5, -0.5)
        style: dict[str, Any] = {"aspect": "auto", "interpolation": "none", "extent": extent}
        image = ax.imshow(values, cmap="RdBu_r", vmin=-3, vmax=3, **style)
        ax.set(facecolor="#808080", xlabel="seconds")
        ax.set_yticks(range(len(values)), [name.replace("_", " ") for name in series])
        ax.figure.colorbar(image, ax=ax, label="z of log power", ticks=[-3, 0, 3])

    return picture("windows", "", draw, (5, 3.2)).svg


def from_above(positions: Floats) -> Floats:
    """Flatten positions about the head's centre: the vertex to 0, the equator to radius 1."""
    across = np.maximum(np.hypot(positions[:, 0], positions[:, 1]), 1e-12)
    return positions[:, :2] * (np.arctan2(across, positions[:, 2]) / (np.pi / 2) / across)[:, None]


def scalp_maps(
    points: Floats, maps: Mapping[str, Floats], crossed: Sequence[bool], unit: str | None
) -> str:
    """Draw a head per map, nose up. Maps without a unit are signed patterns."""
    radius = 1.05 * max(np.linalg.norm(points, axis=1).max(), 1)
    steps = np.linspace(-radius, radius, 40)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    marked = np.asarray(crossed)

    def draw(axes: Any) -> None:
        for ax in axes:
            ax.set_axis_off()
        for ax, (title, values) in zip(axes, maps.items(), strict=False):
            smooth = RBFInterpolator(points, values, smoothing=1e-6)(grid).reshape(40, 40)
            top = np.abs(values).max()
            image = ax.imshow(
                smooth,
                cmap="viridis" if unit else "RdBu_r",
                clim=(0 if unit else -top, top),
                extent=(-radius, radius) * 2,
                origin="lower",
                interpolation="bilinear",
            )
            image.set_clip_path(ax.add_patch(Circle((0, 0), radius, fill=False, clip_on=False)))
            nose = radius * np.array([[-0.14, 0, 0.14], [0.99, 1.14, 0.99]])
            ax.plot(*nose, color=INK, lw=1)
            ax.plot(*points[~marked].T, ".", color=INK, markersize=1.5)
            ax.plot(*points[marked].T, "x", color=PALETTE[1], markersize=5, markeredgewidth=1.5)
            ax.set_title(title.replace("_", " "), fontsize=9)
            if unit:
                bar = ax.figure.colorbar(image, ax=ax, location="bottom", pad=0.06, label=unit)
                bar.set_ticks([0, top], labels=["0", f"{top:.3g}"])

    panels = max(len(maps), 5)  # so that a lone head is not blown up to the page's width
    return picture("maps", "", draw, (1.9 * panels, 2.2 if unit else 1.6), panels).svg
