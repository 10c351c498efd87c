"""Figures of undirected networks, null distributions and distances between people."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use
from numpy.typing import ArrayLike

from bids_sgimme.gimme.plots.connections import sketch_connections
from bids_sgimme.gimme.plots.layout import MOST_DRAWN
from bids_sgimme.gimme.plots.people import MOST_SHOWN
from bids_sgimme.report.canvas import FAINT, INK, axes_or_new, colour_of
from bids_sgimme.report.charts import sketch_histogram, sketch_matrix
from bids_sgimme.report.marks import Image, Lines, Mark, Polygons, Text
from bids_sgimme.report.sketch import Axis, KeyLine, Sketch, span
from bids_sgimme.report.wording import short_names

if TYPE_CHECKING:  # slow to import
    from matplotlib.axes import Axes

#: A partial correlation of this size gets the widest line and the darkest cell.
STRONG = 0.5
#: Over a matrix of distances from 0 to 1: the heights of the band of clusters, and of the tree.
_BAND, _TREE = (1.01, 1.06), (1.07, 1.38)


def _shades(labels: ArrayLike) -> list[str]:
    """Shade the communities in greys, since colours stand for groups of people."""
    numbers = np.nan_to_num(np.asarray(labels, dtype=float))
    return [
        f"{0.85 * (k - 1) / max(numbers.max() - 1, 1):.2f}" if k > 0 else "white" for k in numbers
    ]


def plot_dynamic_network(
    network: pd.DataFrame,
    communities: ArrayLike | None = None,
    ax: Axes | None = None,
    coordinates: ArrayLike | None = None,
) -> Axes:
    """Plot a partial correlation network on a circle, or as a matrix past 30 regions.

    Parameters
    ----------
    network : DataFrame, shape (p, p)
        One of ``DynamicEGA``'s networks.
    communities : array, shape (p,), optional
        Shades the regions; a matrix is sorted by it.
    ax : Axes, optional
        Where to draw; by default a new figure.
    coordinates : array, shape (p, 3), optional
        MNI coordinates, to draw the regions on a brain.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    return sketch_dynamic_network(network, communities, coordinates).draw(axes_or_new(ax))


def sketch_dynamic_network(
    network: pd.DataFrame, communities: ArrayLike | None, coordinates: ArrayLike | None
) -> Sketch:
    """Sketch what ``plot_dynamic_network`` draws."""
    weights, regions = network.to_numpy(), [str(name) for name in network.columns]
    labels = np.zeros(len(regions)) if communities is None else np.asarray(communities, float)
    if len(regions) > MOST_DRAWN:
        order = np.argsort(labels, kind="stable")
        names = short_names([regions[k] for k in order])
        return sketch_matrix(weights[np.ix_(order, order)], names, "partial correlation", STRONG)
    first, second = np.nonzero(np.triu(weights, 1))
    ends = {"source": np.array(regions)[first], "target": np.array(regions)[second]}
    return sketch_connections(
        pd.DataFrame(ends | {"weight": weights[first, second]}),
        regions,
        coordinates=coordinates,
        measure="partial correlation",
        scale=STRONG,
        node_colours=_shades(labels),
    )


def plot_null(observed: float, null: ArrayLike, label: str, ax: Axes | None = None) -> Axes:
    """Plot a statistic against its null distribution.

    Parameters
    ----------
    observed : float
        Such as a result's ``effect_size`` or ``eii``.
    null : array
        Its ``null`` or ``eii_null``.
    label : str
        The statistic's name.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    return sketch_null(observed, null, label).draw(axes_or_new(ax))


def sketch_null(observed: float, null: ArrayLike, label: str) -> Sketch:
    """Sketch what ``plot_null`` draws."""
    key = {"null": KeyLine(FAINT, 7), "observed": KeyLine(INK, 1.5)}
    return replace(sketch_histogram(null, 30, observed, label, "repeats", (235, 130)), key=key)


def _tree(linkage: np.ndarray, order: np.ndarray) -> tuple[Lines, Axis]:
    """Return the brackets of a dendrogram, and the axis of their heights."""
    places, heights = (np.argsort(order) + 0.5).tolist(), [0.0] * len(order)
    brackets = []
    for left, right, height, _ in linkage.tolist():
        (a, low), (b, other) = ((places[int(k)], heights[int(k)]) for k in (left, right))
        brackets.append([(a, low), (a, height), (b, height), (b, other)])
        places.append((a + b) / 2)
        heights.append(height)
    highest = max(heights) or 1
    scale = np.array([1, np.ptp(_TREE) / highest])
    lines = Lines.alike(list(np.array(brackets[-MOST_SHOWN:]) * scale + (0, _TREE[0])), INK, 0.7)
    ticks = Axis().ticks((0, highest), 60).items()
    return lines, Axis(names={_TREE[0] + height * scale[1]: text for height, text in ticks})


def plot_distances(
    distances: ArrayLike, linkage: ArrayLike, labels: ArrayLike, ax: Axes | None = None
) -> Axes:
    """Plot the distances between people under their dendrogram, with the clusters as a band.

    Parameters
    ----------
    distances, linkage, labels : array
        ``DynamicEGA``'s ``distances_``, ``linkage_`` and ``labels_``.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    return sketch_distances(distances, linkage, labels).draw(axes_or_new(ax))


def sketch_distances(distances: ArrayLike, linkage: ArrayLike, labels: ArrayLike) -> Sketch:
    """Sketch what ``plot_distances`` draws."""
    matrix = np.asarray(distances, dtype=float)
    merges, people = np.array(linkage, float, order="C"), np.flatnonzero(matrix.diagonal() == 0)
    order = scipy.cluster.hierarchy.leaves_list(merges)
    shown, size = people[order][:: 1 + len(order) // (MOST_SHOWN + 1)], len(order)
    values = matrix[np.ix_(shown, shown)]
    np.fill_diagonal(values, np.nan)
    shades = {"colours": "Greys_r", "measure": "Jensen–Shannon distance"}
    (tree, y), clusters = _tree(merges, order), np.asarray(labels)[people[order]]
    marks: list[Mark] = [Image(values, (0, size, 0, 1), span(values, margin=0), **shades), tree]
    marks.append(Text("Ward's height", -0.16 * size, float(np.mean(_TREE)), angle=90))
    edges = np.flatnonzero(np.r_[True, clusters[1:] != clusters[:-1], True])
    for start, stop in pairwise(edges):
        if (label := int(clusters[start])) > 0:
            marks.append(Polygons.steps([start, stop], _BAND[1:], colour_of(label), _BAND[0]))
        if label > 0 and stop - start >= 0.03 * size:
            marks.append(
                Text(str(label), (start + stop) / 2, float(np.mean(_BAND)), colour="white")
            )
    x = Axis("people, in the order of the tree", {})
    return Sketch(marks, (0, size), (0, _TREE[1]), (230, 230 * _TREE[1]), True, x, y)
