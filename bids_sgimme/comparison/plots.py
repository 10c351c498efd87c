"""Differences between networks, on the brain and as a matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bids_sgimme.gimme.plots.connections import draw_connections
from bids_sgimme.report.canvas import axes_or_new, colour_of, draw_matrix
from bids_sgimme.report.wording import short_names

MEASURE = "standardised effect, d"
MAX_LINES = 60


def as_edges(connections: pd.DataFrame) -> pd.DataFrame:
    """Return compared connections as ``draw_connections`` takes them."""
    names = {"first": "source", "second": "target", "d": "weight", "lag": "lag"}
    return connections[list(names)].rename(columns=names)


def plot_differences(
    connections: pd.DataFrame,
    regions: Sequence[str],
    ax: Axes | None = None,
    coordinates: ArrayLike | None = None,
    alpha: float = 0.05,
) -> Axes:
    """Draw the connections that differ: red for a positive effect, blue for a negative one.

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
    shown = connections[connections["q"] <= alpha].nsmallest(MAX_LINES, "p")
    return draw_connections(
        axes_or_new(ax), as_edges(shown), regions, coordinates=coordinates, measure=MEASURE
    )


def plot_effect_matrix(
    connections: pd.DataFrame,
    regions: Sequence[str],
    lag: int = 0,
    ax: Axes | None = None,
    alpha: float = 0.05,
    limit: float | None = None,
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
    limit : float, optional
        The ``d`` at which the colours end; by default the largest.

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
    limit = limit or max(own["d"].abs().fillna(0).max(), 0.1)
    draw_matrix(ax, sizes, short_names(regions), MEASURE, limit, directed=lag > 0, marked=found)
    return ax


def draw_course(course: pd.DataFrame, conditions: Sequence[str], title: str, ax: Axes) -> None:
    """Plot one connection's mean in each group and condition, with a standard error."""
    groups = list(course.groupby("group"))
    for k, (group, own) in enumerate(groups):
        x = pd.Index(conditions).get_indexer(own["condition"]) + 0.04 * (k - (len(groups) - 1) / 2)
        ax.errorbar(x, own["mean"], own["se"], fmt="o-", ms=4, color=colour_of(k + 1), label=group)
    ax.set_xticks(range(len(conditions)), conditions, rotation=30 if len(conditions) > 4 else 0)
    ax.set(title=title, ylabel="strength")
    if len(groups) > 1:
        ax.legend(frameon=False, fontsize=8)
