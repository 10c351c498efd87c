"""Where a network's nodes go: on a glass brain, or on a circle. Points are complex numbers."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from bids_sgimme.report.canvas import INK
from bids_sgimme.report.wording import short_names

NODE_RADIUS = 0.07
#: Past this many regions a drawing is a tangle, and matrices take over.
MOST_DRAWN = 30
#: The middle of the brain in MNI x and y, and the millimetres to a unit.
_MIDDLE, _UNIT = -17j, 82.0


@dataclass(frozen=True)
class Layout:
    """Nodes within about one unit of the origin."""

    places: np.ndarray
    outlines: tuple[np.ndarray, ...] = ()  #: of the brain; none for a circle


def as_xy(points: np.ndarray) -> np.ndarray:
    """Return complex points as rows of x and y."""
    return np.column_stack([points.real, points.imag])


@functools.cache
def _brain_from_above() -> tuple[np.ndarray, ...]:
    from nilearn.plotting.glass_brain import plot_brain_schematics  # slow to import

    ax = Figure().subplots()
    plot_brain_schematics(ax, "z")
    curves = []
    for patch in ax.patches:
        # Curves are flattened to about a unit, so they are enlarged first.
        path = patch.get_path().transformed(patch.get_transform() - ax.transData)
        curves += path.transformed(Affine2D().scale(3)).to_polygons(closed_only=False)
    return tuple((np.asarray(curve) @ [1, 1j] / 3 - _MIDDLE) / _UNIT for curve in curves)


def _apart(places: np.ndarray) -> np.ndarray:
    """Nudge nodes that hide each other in the projection, within their own hemisphere."""
    side = np.sign(places.real) * (np.abs(places.real) > 0.02)
    places = places + 1e-4 * np.exp(2.4j * np.arange(len(places)))
    for _ in range(60):
        offsets = places[:, None] - places
        distances = np.abs(offsets) + np.eye(len(places))
        places = places + (offsets * np.maximum(3.6 * NODE_RADIUS / distances - 1, 0)).sum(1) / 4
        places.real = np.where(side * places.real < 0.02 * np.abs(side), 0.02 * side, places.real)
    return places


def lay_out(count: int, coordinates: ArrayLike | None = None) -> Layout:
    """Place nodes at their MNI x and y if most have them, and the others below the brain."""
    known = np.full(count, np.nan + 0j)
    if coordinates is not None:
        known = (np.asarray(coordinates, dtype=float)[:, :2] @ [1, 1j] - _MIDDLE) / _UNIT
    absent = np.isnan(known)
    if 2 * absent.sum() >= count:
        return Layout(1j * np.exp(-2j * np.pi * np.arange(count) / count))
    known[absent] = np.linspace(-1, 1, absent.sum() + 2)[1:-1] - 1.2j
    return Layout(_apart(known), _brain_from_above())


def _label_circle(ax: Axes, names: list[str], places: np.ndarray) -> None:
    radial = len(names) > 14 or max(map(len, names)) > 16
    for name, place in zip(names, places, strict=True):
        left, angle = place.real < -0.01, np.degrees(np.angle(place))
        align = "center" if abs(place.real) < 0.01 and not radial else "right" if left else "left"
        ax.text(
            1.13 * place.real,
            1.13 * place.imag,
            name,
            ha=align,
            va="center",
            rotation=angle + 180 * left if radial else 0,
            rotation_mode="anchor",
            parse_math=False,
        )


def _label_brain(ax: Axes, names: list[str], layout: Layout, colours: str | Sequence[str]) -> None:
    outlines = [as_xy(curve) for curve in layout.outlines]
    ax.add_collection(LineCollection(outlines, colors="#dcdcdc", linewidths=0.7, zorder=0))
    dark = np.broadcast_to(to_rgba_array(colours)[:, :3] @ [0.3, 0.6, 0.1] < 0.5, len(names))
    for k, (x, y) in enumerate(as_xy(layout.places)):
        ink = "white" if dark[k] else INK
        ax.text(x, y, str(k + 1), color=ink, ha="center", va="center", size=7, zorder=5)
    key = "\n".join(f"{number}: {name}" for number, name in enumerate(names, 1))
    ax.text(1.1, 0, key, va="center", size=8 if len(names) < 22 else 7, parse_math=False)
    for side, x in (("L", -0.8), ("R", 0.8)):
        ax.text(x, 1, side, ha="center", color="#666666")


def draw_nodes(
    ax: Axes,
    regions: Sequence[str],
    colours: str | Sequence[str] = "white",
    coordinates: ArrayLike | None = None,
) -> np.ndarray:
    """Draw and name the regions; return their places."""
    layout, names = lay_out(len(regions), coordinates), short_names(regions)
    places = layout.places
    size = 170 if layout.outlines or len(regions) <= 24 else 40
    ax.scatter(places.real, places.imag, s=size, c=colours, edgecolors=INK, zorder=4, clip_on=False)
    if layout.outlines:
        _label_brain(ax, names, layout, colours)
    else:
        _label_circle(ax, names, places)
    half = 1.05 if layout.outlines else 1.2
    ax.set(xlim=(-half, half), ylim=(min(places.imag.min() - 0.1, -1.2), 1.2), aspect="equal")
    ax.set_axis_off()
    return places
