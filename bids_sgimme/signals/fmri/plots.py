"""Figures of one fMRI run."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy  # whose subpackages load on first use
from matplotlib.colors import to_rgb
from nibabel import orientations
from nibabel.affines import apply_affine
from numpy.typing import ArrayLike

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.report.canvas import INK, PALETTE, axes_or_new
from bids_sgimme.report.marks import Image, Lines, Mark, Polygons, Text
from bids_sgimme.report.sketch import Axis, Sketch
from bids_sgimme.report.wording import short_names
from bids_sgimme.signals.atlas import fslr

if TYPE_CHECKING:  # slow to import
    from matplotlib.axes import Axes

CENSORED = "#E69F00"
#: Regions are named in a figure up to this many, and shown in at most this many slices.
MAX_NAMED, MAX_SLICES = 30, 16
MIN_SLICES = 4
#: The tint of anatomy for which the run has no signal.
_TEMPLATE = np.array([0.42, 0.5, 0.66])
_NUMBER: dict[str, Any] = {"colour": "#F0E442", "behind": "black"}
#: Height and width in pixels of one view of a hemisphere.
_VIEW = np.array([190, 260])
#: In points: a figure's width, and the margin that holds the regions' names.
WIDTH, MARGIN = 792, 147


def _slices(labels: Any) -> list[int]:
    """Choose axial slices: the fullest of each region that no chosen slice shows well."""
    inside = np.unravel_index(np.flatnonzero(labels > 0), labels.shape)  # quicker than nonzero
    areas = np.zeros((labels.shape[2], int(labels.max()) + 1), int)
    np.add.at(areas, (inside[2], labels[inside]), 1)
    shows = (2 * areas >= areas.max(axis=0)) & (areas > 0)
    shows, chosen = shows[:, 1:], list[int]()
    while shows.any() and len(chosen) < MAX_SLICES:
        chosen.append(int(shows.sum(axis=1).argmax()))
        shows = shows[:, ~shows[chosen[-1]]]
    # Fill the first row, with the slices of regions that are furthest from those chosen.
    levels, chosen = np.flatnonzero(areas[:, 1:].any(axis=1)), chosen or [labels.shape[2] // 2]
    while len(chosen) < min(len(levels), MIN_SLICES):
        chosen.append(int(levels[np.abs(levels[:, None] - chosen).min(axis=1).argmax()]))
    return sorted(chosen)


def _grey(values: Any) -> Any:
    brightest = float(np.percentile(values[values > 0], 99)) if (values > 0).any() else 1.0
    return np.clip(values / brightest, 0, 1)


def _painted(background: Any, labels: Any) -> Any:
    """Return an RGB image with its regions in colour."""
    pixels, inside = background.copy(), labels > 0
    colours = np.array([to_rgb(colour) for colour in PALETTE])[(labels[inside] - 1) % len(PALETTE)]
    pixels[inside] = 0.25 * pixels[inside] + 0.75 * colours
    return pixels


def _picture(pixels: Any, texts: Sequence[Text], aspect: float = 1) -> Sketch:
    xlim, ylim = (-0.5, pixels.shape[1] - 0.5), (pixels.shape[0] - 0.5, -0.5)
    size = np.array([pixels.shape[1], aspect * pixels.shape[0]])
    width, height = WIDTH * size / size.max()
    return Sketch([Image(pixels, (*xlim, *ylim)), *texts], xlim, ylim, (width, height), True)


def _numbers(labels: Any, left: int, top: int) -> Iterator[Text]:
    """Yield each region's number at its outer edge, in a tile that has this corner."""
    for number in np.unique(labels[labels > 0]):
        down, across = np.nonzero(labels == number)
        outwards = 1 if 2 * across.mean() >= labels.shape[1] - 1 else -1
        edge = (outwards * across).argmax()
        place = (left + across[edge] + 2 * outwards, top + down[edge])
        side = "left" if outwards > 0 else "right"
        yield Text(str(number), *place, 8, ha=side, **_NUMBER)


def sketch_regions(mean: Any, owners: Any, affine: Floats, template: Any = None) -> Sketch:
    """Sketch what ``plot_regions`` draws."""
    turn = orientations.io_orientation(affine)
    affine = affine @ orientations.inv_ornt_aff(turn, mean.shape)
    mean, labels, template = (
        orientations.apply_orientation(volume, turn)
        for volume in (mean, owners, np.zeros(mean.shape) if template is None else template)
    )
    slices, (wide, high, _) = _slices(labels), mean.shape
    signal, own, behind = (
        mean[..., slices] != 0,
        _grey(mean[..., slices]),
        _grey(template[..., slices]),
    )
    background = np.where(signal[..., None], own[..., None], behind[..., None] ** 2 * _TEMPLATE)
    few = labels.max() <= MAX_NAMED
    rows = -(-len(slices) // 6)
    columns = max(-(-len(slices) // rows), MIN_SLICES)
    mosaic = np.zeros((rows * high, columns * wide, 3))
    texts = []
    for k, z in enumerate(slices):
        top, left, tile = k // columns * high, k % columns * wide, np.rot90(labels[..., z])
        mosaic[top : top + high, left : left + wide] = _painted(np.rot90(background[:, :, k]), tile)
        level = apply_affine(affine, [wide / 2, high / 2, z])[2]
        texts.append(Text(f"z = {level:.0f}", left + 1, top + 1, 9, "white", "left", "top"))
        if few:
            texts += _numbers(tile, left, top)
    sizes = np.linalg.norm(affine[:3, :2], axis=0)
    return _picture(mosaic, texts, sizes[1] / sizes[0])


def plot_regions(
    mean: Any, owners: Any, affine: Floats, ax: Axes | None = None, template: Any = None
) -> Axes:
    """Draw regions over axial slices of a mean image, with left on the left.

    Parameters
    ----------
    mean : 3-D array
        The image to draw in grey.
    owners : 3-D array of int
        Each voxel's region, counted from 1, or 0.
    affine : array of shape (4, 4)
        From voxels to mm.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.
    template : 3-D array, optional
        An anatomical image on the same grid, shown in blue where ``mean`` has no signal.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.
    """
    return sketch_regions(mean, owners, affine, template).draw(axes_or_new(ax))


@functools.cache
def _view(side: str, lateral: bool) -> Any:
    """Return the fsaverage5 vertex that each pixel of a side view shows, or -1."""
    surface = fslr.hemisphere(side)
    towards = 1 if (side == "right") == lateral else -1  # the viewer, along x
    a, b, c = surface.inflated[surface.faces].transpose(1, 0, 2)
    facing = np.unique(surface.faces[towards * np.cross(b - a, c - a)[:, 0] > 0])
    flat = surface.inflated[:, [2, 1]] * (-1, towards)
    scale = 0.94 * (_VIEW / np.ptp(flat, axis=0)).min()
    flat = (flat - (flat.min(axis=0) + flat.max(axis=0)) / 2) * scale + _VIEW / 2
    pixels = np.indices(tuple(_VIEW)).reshape(2, -1).T
    # Of the vertices near a pixel, one in front hides those far behind it.
    distance, near = scipy.spatial.KDTree(flat[facing]).query(pixels, 4, distance_upper_bound=3)
    vertices = np.r_[facing, -1][near]
    height = np.where(np.isfinite(distance), towards * surface.inflated[vertices, 0], -np.inf)
    first = (height >= height.max(axis=1, keepdims=True) - 10).argmax(axis=1)
    return vertices[np.arange(len(pixels)), first].reshape(_VIEW)


def sketch_cortex(cortex: Mapping[str, Ints]) -> Sketch:
    """Sketch what ``plot_cortex`` draws."""
    texts, tiles = [], list[Any]()
    few = max(labels.max() for labels in cortex.values()) <= MAX_NAMED
    for side, lateral in (("left", True), ("left", False), ("right", False), ("right", True)):
        if side not in cortex:
            continue
        surface, view, left = fslr.hemisphere(side), _view(side, lateral), len(tiles) * _VIEW[1]
        labels = np.where(view < 0, 0, cortex[side][surface.to_fslr][view])
        grey = np.where(view < 0, 0, np.clip(0.62 - 0.16 * surface.depth[view], 0.3, 0.9))
        tiles.append(
            _painted(grey[..., None] * np.where(labels[..., None] < 0, _TEMPLATE, 1), labels)
        )
        title = f"{side}, {'lateral' if lateral else 'medial'}"
        texts.append(Text(title, left + 2, 2, 8, "white", "left", "top"))
        for number in np.unique(labels[labels > 0]) if few else ():
            inside = scipy.ndimage.distance_transform_cdt(labels == number)
            if inside.max() > 1:
                down, across = np.unravel_index(inside.argmax(), inside.shape)
                if np.count_nonzero(inside) < 200:  # above a region that the number would hide
                    down = np.flatnonzero(inside[:, across]).min() - 8
                texts.append(Text(str(number), left + across, float(down), 7, **_NUMBER))
    return _picture(np.hstack(tiles), texts)


def plot_cortex(cortex: Mapping[str, Ints], ax: Axes | None = None) -> Axes:
    """Draw regions on the inflated cortex.

    Parameters
    ----------
    cortex : mapping of str to array
        For "left" and "right", the number of each fsLR vertex's region, counted from 1.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    return sketch_cortex(cortex).draw(axes_or_new(ax))


def sketch_motion(
    displacement: ArrayLike, censored: ArrayLike, seconds: float, limit: float
) -> Sketch:
    """Sketch what ``plot_motion`` draws."""
    values = np.asarray(displacement, float)
    top, duration = 1.1 * np.nanmax([*values, limit, 0.1]), len(values) * seconds
    edges = np.flatnonzero(np.diff(np.asarray(censored, bool), prepend=False, append=False))
    stretches = [
        np.array([(start, 0), (stop, 0), (stop, top), (start, top)])
        for start, stop in edges.reshape(-1, 2) * seconds
    ]
    trace = np.column_stack([(np.arange(len(values)) + 0.5) * seconds, values])
    marks: list[Mark] = [
        Polygons(stretches, [CENSORED] * len(stretches)),
        Lines.alike([trace], INK, 0.8),
    ]
    if limit:
        marks.append(Lines.alike([[(0, limit), (duration, limit)]], INK, 0.6, dashed=True))
    return Sketch(marks, (0, duration), (0, top), (WIDTH - MARGIN, 72), y=Axis("FD (mm)"))


def plot_motion(
    displacement: ArrayLike,
    censored: ArrayLike,
    seconds: float,
    ax: Axes | None = None,
    limit: float = 0.0,
) -> Axes:
    """Draw each volume's framewise displacement, with its limit and the censored volumes.

    Parameters
    ----------
    displacement : array of shape (n_volumes,)
        In mm; NaN where unknown.
    censored : array of bool of shape (n_volumes,)
        The volumes to shade.
    seconds : float
        The repetition time.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.
    limit : float, default=0
        The threshold to mark, in mm; 0 marks none.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.
    """
    return replace(sketch_motion(displacement, censored, seconds, limit), x=Axis("Time (s)")).draw(
        axes_or_new(ax)
    )


def sketch_carpet(series: ArrayLike, regions: Sequence[str], seconds: float) -> Sketch:
    """Sketch what ``plot_carpet`` draws."""
    values = np.asarray(series, float).T
    known = np.isfinite(values)
    count = known.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):  # a region that is constant or empty has no scores
        centred = values - values.sum(axis=1, keepdims=True, where=known) / count
        spread = np.sqrt((centred**2).sum(axis=1, keepdims=True, where=known) / count)
        scores = np.ma.masked_invalid(centred / spread)
    xlim, ylim = (0, values.shape[1] * seconds), (len(regions) + 0.5, 0.5)
    marks: list[Mark] = [Image(scores, (*xlim, *ylim), (-2.5, 2.5), CENSORED)]
    size = WIDTH - MARGIN, float(np.clip(9 * len(regions), 44, 9 * MAX_NAMED))
    if len(regions) > MAX_NAMED:
        return Sketch(marks, xlim, ylim, size, y=Axis("Region", integers=True))
    for k, name in enumerate(short_names(regions), 1):
        label = f"{name if len(name) <= 22 else '…' + name[-21:]} [{k}]"
        marks.append(Text(label, -0.004 * xlim[1], k, 7.5, ha="right"))
    return Sketch(marks, xlim, ylim, size)


def plot_carpet(
    series: ArrayLike, regions: Sequence[str], seconds: float, ax: Axes | None = None
) -> Axes:
    """Show series as standard scores in grey, and what is missing in colour.

    Parameters
    ----------
    series : array of shape (n_volumes, n_regions)
        NaN where missing.
    regions : sequence of str
        The names of the columns.
    seconds : float
        The repetition time.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.
    """
    return replace(sketch_carpet(series, regions, seconds), x=Axis("Time (s)")).draw(
        axes_or_new(ax)
    )
