"""The figures of one fMRI run. Each person has several, so they use few axes and no layout pass."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from nibabel import orientations
from nibabel.affines import apply_affine

from bids_sgimme.compiled import Flags, Floats
from bids_sgimme.report.canvas import INK, PALETTE, report_style
from bids_sgimme.report.layout import short_names

CENSORED = "#E69F00"
#: Regions are named in a figure up to this many, and shown in at most this many slices.
MOST_NAMED, MOST_SLICES = 30, 16


@contextmanager
def _figure(width: float, height: float, text: io.StringIO) -> Iterator[Figure]:
    with report_style(), warnings.catch_warnings():
        # The reader's browser draws the text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(width, height))
        yield figure
        nothing = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=nothing)


def _svg(text: io.StringIO) -> str:
    return text.getvalue()[text.getvalue().index("<svg") :]


def _slices(owners: Any) -> list[int]:
    """Choose axial slices: the fullest of each region that no chosen slice shows well."""
    count = int(owners.max()) + 1
    areas = np.array(
        [np.bincount(owners[..., k].ravel(), minlength=count) for k in range(owners.shape[2])]
    )
    shows = (2 * areas >= areas.max(axis=0)) & (areas > 0)
    shows, chosen = shows[:, 1:], list[int]()
    while shows.any() and len(chosen) < MOST_SLICES:
        chosen.append(int(shows.sum(axis=1).argmax()))
        shows = shows[:, ~shows[chosen[-1]]]
    return sorted(chosen) or [owners.shape[2] // 2]


def _painted(mean: Any, owners: Any, brightest: float) -> Any:
    """Return a grey slice with its regions in colour."""
    grey = np.repeat(np.clip(mean / brightest, 0, 1)[..., None], 3, axis=2)
    colours = np.array([to_rgb(colour) for colour in PALETTE])[(owners - 1) % len(PALETTE)]
    return np.where(owners[..., None] > 0, 0.25 * grey + 0.75 * colours, grey)


def regions(mean: Any, owners: Any, affine: Floats) -> str:
    """Draw numbered regions over axial slices of the mean image, left on the left."""
    turn = orientations.io_orientation(affine)
    affine = affine @ orientations.inv_ornt_aff(turn, mean.shape)
    mean, owners = (orientations.apply_orientation(volume, turn) for volume in (mean, owners))
    slices, (wide, high, _) = _slices(owners), mean.shape
    columns = max(-(-len(slices) // -(-len(slices) // 6)), 4)
    rows = -(-len(slices) // columns)
    brightest = float(np.percentile(mean[mean > 0], 99)) if (mean > 0).any() else 1.0
    sizes = np.linalg.norm(affine[:3, :2], axis=0)
    mosaic, text = np.zeros((rows * high, columns * wide, 3)), io.StringIO()
    height = min(11 * rows * high * sizes[1] / (columns * wide * sizes[0]), 11)
    with _figure(11, height, text) as figure:
        ax = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
        for k, z in enumerate(slices):
            top, left = k // columns * high, k % columns * wide
            own = np.rot90(owners[..., z])
            mosaic[top : top + high, left : left + wide] = _painted(
                np.rot90(mean[..., z]), own, brightest
            )
            level = apply_affine(affine, [wide / 2, high / 2, z])[2]
            box = {"color": "black", "pad": 1}
            ax.text(left, top, f"z = {level:.0f}", color="white", va="top", bbox=box)
            for number in np.unique(own[own > 0]) if owners.max() <= MOST_NAMED else ():
                down, across = np.nonzero(own == number)
                place = (left + across[across.argmax()] + 0.8, top + down[across.argmax()])
                ax.text(*place, str(number), color="#F0E442", va="center", bbox=box, size=8)
        ax.imshow(mosaic, interpolation="none", aspect=sizes[1] / sizes[0])
    return _svg(text)


def _carpet(ax: Axes, values: Floats, title: str, names: list[str], duration: float) -> None:
    """Show each region's standard scores in grey, and what is missing in colour."""
    masked = np.ma.masked_invalid(values.T)
    scores = (masked - masked.mean(axis=1, keepdims=True)) / masked.std(axis=1, keepdims=True)
    colours = colormaps["gray"].with_extremes(bad=CENSORED)
    extent = (0, duration, len(names) + 0.5, 0.5)
    ax.imshow(
        scores, colours, vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none", extent=extent
    )
    ax.text(0, 1.02, title, transform=ax.transAxes, va="bottom", weight="bold")
    if len(names) > MOST_NAMED:
        ax.set_ylabel("Region")
        return
    ax.set_yticks([])
    for k, name in enumerate(short_names(names), 1):
        short = name if len(name) <= 22 else f"…{name[-21:]}"
        ax.text(-0.004 * duration, k, f"{short} [{k}]", ha="right", va="center", size=7.5)


def series(
    before: Floats,
    after: Floats,
    names: list[str],
    displacement: Floats,
    censored: Flags,
    seconds: float,
    limit: float,
) -> str:
    """Draw head motion with the censored volumes, above the series before and after cleaning."""
    text, duration = io.StringIO(), len(before) * seconds
    carpet = float(np.clip(0.125 * len(names), 0.6, 0.125 * MOST_NAMED))
    height = 2 * carpet + 2.4
    with _figure(11, height, text) as figure:

        def axes(bottom: float, tall: float) -> Axes:
            return figure.add_axes((0.17, bottom / height, 0.82, tall / height), xlim=(0, duration))

        ax = axes(2 * carpet + 1.15, 1)
        top = 1.1 * np.nanmax([*displacement, limit, 0.1])
        stretches = np.flatnonzero(np.diff(np.r_[False, censored, False])).reshape(-1, 2) * seconds
        ax.broken_barh([(a, b - a) for a, b in stretches], (0, top), color=CENSORED, lw=0)
        ax.plot((np.arange(len(before)) + 0.5) * seconds, displacement, color=INK, lw=0.8)
        if limit:
            ax.axhline(limit, color=INK, lw=0.6, ls=":")
        title = "Head motion" + (" is not known" if np.isnan(displacement).all() else "")
        ax.text(0, 1.02, title, transform=ax.transAxes, va="bottom", weight="bold")
        ax.set(ylim=(0, top), xticks=[], ylabel="FD (mm)")
        ax.locator_params(axis="y", nbins=3)
        _carpet(ax := axes(carpet + 0.8, carpet), before, "Before cleaning", names, duration)
        ax.set_xticks([])
        _carpet(ax := axes(0.45, carpet), after, "After cleaning", names, duration)
        ax.set_xlabel("Time (s)")
    return _svg(text)
