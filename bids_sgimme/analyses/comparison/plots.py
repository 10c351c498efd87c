"""Differences between networks, on the brain and as a matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from bids_sgimme.analyses.gimme.plots.layout import as_xy, draw_nodes
from bids_sgimme.report.canvas import INK, PALETTE, axes_or_new
from bids_sgimme.report.wording import short_names

LOWER, HIGHER = PALETTE[:2]
MOST_LINES = 60


def plot_differences(
    connections: pd.DataFrame,
    regions: Sequence[str],
    ax: Axes | None = None,
    coordinates: ArrayLike | None = None,
    alpha: float = 0.05,
) -> Axes:
    """Draw the connections that differ: orange for a positive effect, blue for a negative one.

    Parameters
    ----------
    connections : DataFrame
        The rows of one contrast from ``compare_networks(...).connections``.
    regions : list of str
        The regions to draw.
    ax : Axes, optional
        Where to draw; by default a new figure.
    coordinates : array, shape (regions, 3), optional
        MNI coordinates, for a glass brain in place of a circle.
    alpha : float
        Connections with ``q`` up to this are drawn, the 60 clearest at most. Width follows ``d``,
        and lagged ones are dashed.

    Returns
    -------
    Axes
        Those that were drawn on.
    """
    ax = axes_or_new(ax)
    places = dict(zip(regions, draw_nodes(ax, regions, coordinates=coordinates), strict=True))
    shown = connections[connections["q"] <= alpha].nsmallest(MOST_LINES, "p")
    if len(shown):
        start, end = (shown[side].map(places).to_numpy(complex) for side in ("first", "second"))
        bend = (start + end) / 2 + 1j * (0.08 + 0.15 * shown["lag"].to_numpy()) * (end - start)
        t = np.linspace(0, 1, 20)[:, None]
        curves = (1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end
        lines = LineCollection(
            [as_xy(curve) for curve in curves.T],
            colors=np.where(shown["effect"] > 0, HIGHER, LOWER).tolist(),
            linewidths=(0.5 + 2.5 * shown["d"].abs() / shown["d"].abs().max()).tolist(),
            linestyles=[(0, (2.5, 1.5)) if lag else "solid" for lag in shown["lag"]],
            zorder=1,
        )
        ax.add_collection(lines)
    return ax


def plot_effect_matrix(
    connections: pd.DataFrame,
    regions: Sequence[str],
    lag: int = 0,
    ax: Axes | None = None,
    alpha: float = 0.05,
) -> Axes:
    """Show the standardised effect on every connection, with a dot where it survives correction.

    Parameters
    ----------
    connections : DataFrame
        The rows of one contrast from ``compare_networks(...).connections``.
    regions : list of str
        The order of the rows and columns.
    lag : {0, 1}
        At lag 1, the region that leads is in the column.
    ax : Axes, optional
        Where to draw; by default a new figure.
    alpha : float
        A dot marks ``q`` up to this.

    Returns
    -------
    Axes
        Those that were drawn on.
    """
    ax, position = axes_or_new(ax), pd.Index(regions)
    own = connections[connections["lag"] == lag]
    rows, columns = position.get_indexer(own["second"]), position.get_indexer(own["first"])
    sizes, found = np.full((len(regions),) * 2, np.nan), np.zeros((len(regions),) * 2, bool)
    for cells in [(rows, columns)] if lag else [(rows, columns), (columns, rows)]:
        sizes[cells], found[cells] = own["d"], own["q"] <= alpha
    limit = max(own["d"].abs().fillna(0).max(), 0.1)
    image = ax.imshow(sizes, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="none")
    dots = np.nonzero(found)[::-1]
    size = min(6, 140 / len(regions))
    ax.plot(*dots, "o", ms=size, color="white", mec=INK, mew=size / 6, rasterized=found.sum() > 999)
    ticks = range(0, len(regions), 1 + len(regions) // 26)
    names = short_names(regions)[:: ticks.step]
    ax.set_xticks(ticks, names, rotation=90, fontsize=7, parse_math=False)
    ax.set_yticks(ticks, names, fontsize=7, parse_math=False)
    if lag:
        ax.set(xlabel="from", ylabel="to")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="standardised effect, d")
    return ax
