"""Maps of the scalp. Positions are about the head's centre: x right, y front, z up."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.path import Path
from numpy.typing import ArrayLike

from bids_sgimme.core.compiled import Floats
from bids_sgimme.report.canvas import INK, PALETTE, SIGNED

#: Pixels across a head, and across and down the cell that holds it with its title.
HEAD, CELL_WIDTH, CELL_HEIGHT = 40, 48, 62
#: The width of a row of heads, in inches.
PAGE = 9.5
#: Fewer channels make no map.
MIN_MAPPED = 8


def _from_above(positions: Floats) -> Floats:
    """Flatten positions into the unit circle, with the vertex at its centre."""
    across = np.maximum(np.hypot(positions[:, 0], positions[:, 1]), 1e-12)
    points = (
        positions[:, :2] * (np.arctan2(across, positions[:, 2]) / (np.pi / 2) / across)[:, None]
    )
    return points / (1.05 * max(np.linalg.norm(points, axis=1).max(), 1))


def _pixels(maps: Floats, points: Floats) -> Floats:
    """Return (map, row, column), from the back of the head to the front."""
    from scipy.interpolate import RBFInterpolator  # slow to import

    steps = (np.arange(HEAD) + 0.5) * 2 / HEAD - 1
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    return RBFInterpolator(points, maps.T, smoothing=1e-6)(grid).T.reshape(-1, HEAD, HEAD)


def heads_size(count: int, across: int = 6) -> tuple[float, float]:
    """Return the size in inches of a figure that ``draw_heads`` fills."""
    return PAGE, PAGE / across * CELL_HEIGHT / CELL_WIDTH * math.ceil(count / across)


def draw_heads(
    maps: Floats,
    positions: Floats,
    ax: Axes,
    *,
    titles: Sequence[str],
    marked: ArrayLike = False,
    marker: str = "x",
    ringed: ArrayLike = False,
    signed: bool = True,
    top: float = 1.0,
    across: int = 6,
) -> AxesImage:
    """Draw maps, (map, channel), as heads with the nose up, on one scale that ends at ``top``.

    ``marked`` picks channels, in all maps or in each, and ``ringed`` picks maps. They are all one
    image, which is many times quicker to draw than axes of their own.
    """
    points, rows = _from_above(positions), math.ceil(len(maps) / across)
    row, column = np.divmod(np.arange(len(maps)), across)
    corners = np.column_stack([column * CELL_WIDTH + 4, (rows - 1 - row) * CELL_HEIGHT + 2])
    mosaic = np.zeros((rows * CELL_HEIGHT, across * CELL_WIDTH))
    for (x, y), pixels, title in zip(corners, _pixels(maps, points), titles, strict=True):
        mosaic[y - 1 : y + HEAD + 1, x - 1 : x + HEAD + 1] = np.pad(pixels, 1, "edge")
        ax.text(x + HEAD / 2, y + HEAD + 4.5, title, ha="center", va="bottom", fontsize=8)
    image = ax.imshow(
        mosaic,
        cmap=SIGNED if signed else "viridis",
        clim=(-top if signed else 0, top),
        extent=(0, mosaic.shape[1], 0, mosaic.shape[0]),
        origin="lower",
        interpolation="none",
    )
    centres, radius = corners + HEAD / 2, HEAD / 2
    circles = [Path.circle(centre, radius) for centre in centres]
    image.set_clip_path(Path.make_compound_path(*circles), ax.transData)
    turn = np.exp(1j * np.linspace(np.pi / 2 + 0.14, 2.5 * np.pi - 0.14, 40))
    outline = radius * np.array([*turn, 1.14j, turn[0], np.nan])
    rings = np.broadcast_to(np.asarray(ringed, bool), len(maps))
    for chosen, colour, width in ((~rings, INK, 0.7), (rings, INK, 3)):
        lines = ((centres[chosen] @ [1, 1j])[:, None] + outline).ravel()
        ax.plot(lines.real, lines.imag, color=colour, lw=width)
    spots = centres[:, None] + radius * points
    marks = np.broadcast_to(np.asarray(marked, bool), maps.shape)
    if len(maps) <= across:
        ax.plot(*spots[~marks].T, ".", color=INK, markersize=1.5)
    colours = {"mec": PALETTE[1], "mew": 1.5} if marker == "x" else {"mec": INK, "mfc": "white"}
    ax.plot(*spots[marks].T, marker, markersize=4.5, **colours)
    ax.set_axis_off()
    return image
