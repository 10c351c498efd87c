"""Differences between networks, on the brain and as a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_sgimme.gimme.plots.connections import sketch_connections
from bids_sgimme.report.canvas import axes_or_new, colour_of
from bids_sgimme.report.charts import sketch_matrix
from bids_sgimme.report.marks import Dots, Lines, Mark
from bids_sgimme.report.sketch import Axis, KeyLine, Sketch, span
from bids_sgimme.report.wording import short_names

if TYPE_CHECKING:  # slow to import
    from matplotlib.axes import Axes

MEASURE = "standardised effect, d"
MAX_LINES = 60


def as_edges(connections: pd.DataFrame) -> pd.DataFrame:
    """Return compared connections as ``sketch_connections`` takes them."""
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
    sketch = sketch_connections(as_edges(shown), regions, coordinates=coordinates, measure=MEASURE)
    return sketch.draw(axes_or_new(ax))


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
    return sketch_effect_matrix(connections, regions, lag, alpha, limit).draw(axes_or_new(ax))


def sketch_effect_matrix(
    connections: pd.DataFrame, regions: Sequence[str], lag: int, alpha: float, limit: float | None
) -> Sketch:
    """Sketch what ``plot_effect_matrix`` draws."""
    own, position = connections[connections["lag"] == lag], pd.Index(regions)
    rows, columns = position.get_indexer(own["second"]), position.get_indexer(own["first"])
    sizes, found = np.full((len(regions),) * 2, np.nan), np.zeros((len(regions),) * 2, bool)
    for cells in [(rows, columns)] if lag else [(rows, columns), (columns, rows)]:
        sizes[cells], found[cells] = own["d"], own["q"] <= alpha
    limit = limit or max(own["d"].abs().fillna(0).max(), 0.1)
    return sketch_matrix(
        sizes, short_names(regions), MEASURE, limit, directed=lag > 0, marked=found
    )


def sketch_course(course: pd.DataFrame, conditions: Sequence[str], title: str) -> Sketch:
    """Sketch one connection's mean in each group and condition, with a standard error."""
    count, marks, key = course["group"].nunique(), list[Mark](), {}
    course = course.assign(low=course["mean"] - course["se"], high=course["mean"] + course["se"])
    for k, (group, own) in enumerate(course.groupby("group")):
        x = pd.Index(conditions).get_indexer(own["condition"]) + 0.04 * (k - (count - 1) / 2)
        bars = np.stack([np.c_[x, own["low"]], np.c_[x, own["high"]]], axis=1)
        key[str(group)] = KeyLine(colour := colour_of(k + 1))
        marks += [Lines.alike([np.c_[x, own["mean"]], *bars], colour, 1.4)]
        marks += [Dots(x, own["mean"], colour, 5)]
    return Sketch(
        marks,
        (-0.3, len(conditions) - 0.7),
        span(course[["low", "mean", "high"]]),
        (200, 160),
        x=Axis(
            names=dict(enumerate(conditions)),
            turned=len(conditions) * max(map(len, conditions)) > 36,
        ),
        y=Axis("strength"),
        title=title,
        key=key if count > 1 else {},
    )
