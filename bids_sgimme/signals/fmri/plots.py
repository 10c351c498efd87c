"""Figures of one fMRI run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from nibabel import orientations
from nibabel.affines import apply_affine
from numpy.typing import ArrayLike

from bids_sgimme.analyses.gimme.plots.layout import short_names
from bids_sgimme.compiled import Floats
from bids_sgimme.report.canvas import INK, PALETTE, axes_or_new

CENSORED = "#E69F00"
#: Regions are named in a figure up to this many, and shown in at most this many slices.
MOST_NAMED, MOST_SLICES = 30, 16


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


def plot_regions(mean: Any, owners: Any, affine: Floats, ax: Axes | None = None) -> Axes:
    """Draw regions over axial slices of a mean image, with left on the left.

    Both arrays are 3-D. ``owners`` holds each voxel's region, counted from 1, or 0.
    """
    ax, turn = axes_or_new(ax), orientations.io_orientation(affine)
    affine = affine @ orientations.inv_ornt_aff(turn, mean.shape)
    mean, owners = (orientations.apply_orientation(volume, turn) for volume in (mean, owners))
    slices, (wide, high, _) = _slices(owners), mean.shape
    columns = max(-(-len(slices) // -(-len(slices) // 6)), 4)
    brightest = float(np.percentile(mean[mean > 0], 99)) if (mean > 0).any() else 1.0
    mosaic = np.zeros((-(-len(slices) // columns) * high, columns * wide, 3))
    ax.set(frame_on=False, xticks=[], yticks=[])
    for k, z in enumerate(slices):
        top, left, own = k // columns * high, k % columns * wide, np.rot90(owners[..., z])
        mosaic[top : top + high, left : left + wide] = _painted(
            np.rot90(mean[..., z]), own, brightest
        )
        level, box = apply_affine(affine, [wide / 2, high / 2, z])[2], {"color": "black", "pad": 1}
        ax.text(left, top, f"z = {level:.0f}", color="white", va="top", bbox=box)
        for number in np.unique(own[own > 0]) if owners.max() <= MOST_NAMED else ():
            down, across = np.nonzero(own == number)
            place = (left + across[across.argmax()] + 0.8, top + down[across.argmax()])
            ax.text(*place, str(number), color="#F0E442", va="center", bbox=box, size=8)
    sizes = np.linalg.norm(affine[:3, :2], axis=0)
    ax.imshow(mosaic, interpolation="none", aspect=sizes[1] / sizes[0])
    return ax


def plot_motion(
    displacement: ArrayLike,
    censored: ArrayLike,
    seconds: float,
    ax: Axes | None = None,
    limit: float = 0.0,
) -> Axes:
    """Draw each volume's framewise displacement in mm, with its limit and the censored volumes."""
    ax, values = axes_or_new(ax), np.asarray(displacement, float)
    top = 1.1 * np.nanmax([*values, limit, 0.1])
    edges = np.flatnonzero(np.diff(np.asarray(censored, bool), prepend=False, append=False))
    stretches = [(start, stop - start) for start, stop in edges.reshape(-1, 2) * seconds]
    ax.broken_barh(stretches, (0, top), color=CENSORED, lw=0)
    ax.plot((np.arange(len(values)) + 0.5) * seconds, values, color=INK, lw=0.8)
    if limit:
        ax.axhline(limit, color=INK, lw=0.6, ls=":")
    ax.set(xlim=(0, len(values) * seconds), ylim=(0, top), ylabel="FD (mm)")
    ax.locator_params(axis="y", nbins=3)
    return ax


def plot_carpet(
    series: ArrayLike, regions: Sequence[str], seconds: float, ax: Axes | None = None
) -> Axes:
    """Show time × region series as standard scores in grey, and what is missing in colour."""
    ax, masked = axes_or_new(ax), np.ma.masked_invalid(np.asarray(series, float).T)
    scores = (masked - masked.mean(axis=1, keepdims=True)) / masked.std(axis=1, keepdims=True)
    colours, duration = colormaps["gray"].with_extremes(bad=CENSORED), masked.shape[1] * seconds
    extent = (0, duration, len(regions) + 0.5, 0.5)
    ax.imshow(
        scores, colours, vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none", extent=extent
    )
    if len(regions) > MOST_NAMED:
        ax.set_ylabel("Region")
        return ax
    ax.set_yticks([])  # plain text is much quicker to draw than ticks
    for k, name in enumerate(short_names(regions), 1):
        label = f"{name if len(name) <= 22 else '…' + name[-21:]} [{k}]"
        ax.text(-0.004 * duration, k, label, ha="right", va="center", size=7.5, parse_math=False)
    return ax
