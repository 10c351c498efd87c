"""Figures of undirected networks, null distributions and distances between people."""

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from bids_sgimme.gimme.plots.connections import draw_connections
from bids_sgimme.gimme.plots.layout import MOST_DRAWN
from bids_sgimme.gimme.plots.people import MOST_SHOWN
from bids_sgimme.report.canvas import FAINT, INK, axes_or_new, colour_of, draw_matrix
from bids_sgimme.report.wording import short_names

#: A partial correlation of this size gets the widest line and the darkest cell.
STRONG = 0.5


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
    ax, weights = axes_or_new(ax), network.to_numpy()
    regions = [str(name) for name in network.columns]
    labels = np.zeros(len(regions)) if communities is None else np.asarray(communities, float)
    if len(regions) > MOST_DRAWN:
        order = np.argsort(labels, kind="stable")
        names = short_names([regions[k] for k in order])
        draw_matrix(ax, weights[np.ix_(order, order)], names, "partial correlation", STRONG)
        return ax
    first, second = np.nonzero(np.triu(weights, 1))
    ends = {"source": np.array(regions)[first], "target": np.array(regions)[second]}
    return draw_connections(
        ax,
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
    ax, values = axes_or_new(ax), np.asarray(null, dtype=float)
    counts, bins = np.histogram(values, 30, (values.min() - 1e-6, values.max() + 1e-6))
    ax.stairs(counts, bins, fill=True, color=FAINT, edgecolor=FAINT, linewidth=1, label="null")
    ax.axvline(observed, color=INK, linewidth=2, label="observed")
    ax.locator_params(nbins=5)
    ax.set(xlabel=label, ylabel="repeats")
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _plot_tree(linkage: np.ndarray, order: np.ndarray, ax: Axes) -> None:
    places, heights = (np.argsort(order) + 0.5).tolist(), [0.0] * len(order)
    brackets = []
    for left, right, height, _ in linkage.tolist():
        (a, low), (b, other) = ((places[int(k)], heights[int(k)]) for k in (left, right))
        brackets.append([(a, low), (a, height), (b, height), (b, other)])
        places.append((a + b) / 2)
        heights.append(height)
    ax.add_collection(LineCollection(brackets[-MOST_SHOWN:], colors=INK, linewidths=0.7))
    ax.set(xlim=(0, len(order)), ylim=(0, 1.03 * max(heights) or 1), xticks=[], ylabel="Ward")
    ax.locator_params(axis="y", nbins=3)
    ax.spines["bottom"].set_visible(False)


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
    ax, matrix = axes_or_new(ax), np.asarray(distances, dtype=float)
    merges, people = np.array(linkage, float, order="C"), np.flatnonzero(matrix.diagonal() == 0)
    order = scipy.cluster.hierarchy.leaves_list(merges)
    shown, size = people[order][:: 1 + len(order) // (MOST_SHOWN + 1)], len(order)
    values = matrix[np.ix_(shown, shown)]
    np.fill_diagonal(values, np.nan)
    ax.set_axis_off()
    cells = ax.inset_axes((0, 0, 0.86, 0.72))
    image = cells.imshow(
        values, cmap="Greys_r", interpolation="none", extent=(0, size, size, 0), aspect="auto"
    )
    cells.set(xticks=[], yticks=[], xlabel="people, in the order of the tree")
    bar = ax.inset_axes((0.9, 0.1, 0.03, 0.52))
    ax.figure.colorbar(image, cax=bar, label="Jensen–Shannon distance")
    _plot_tree(merges, order, ax.inset_axes((0, 0.765, 0.86, 0.235)))
    band, clusters = ax.inset_axes((0, 0.725, 0.86, 0.035)), np.asarray(labels)[people[order]]
    starts = np.flatnonzero(np.r_[True, clusters[1:] != clusters[:-1]])
    widths = np.diff(np.r_[starts, size])
    colours = [colour_of(int(k)) if k > 0 else "white" for k in clusters[starts]]
    band.bar(starts, 1, widths, align="edge", color=colours)
    for start, width in zip(starts, widths, strict=True):
        if clusters[start] > 0 and width >= 0.03 * size:
            text = f"{clusters[start]:.0f}"
            band.text(start + width / 2, 0.45, text, color="white", ha="center", va="center")
    band.set(xlim=(0, size), ylim=(0, 1))
    band.set_axis_off()
    return ax
