"""Figures in which the unit is a person."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from bids_sgimme.report.canvas import FAINT, INK, PALETTE, axes_or_new, colour_of

#: Larger matrices are thinned to this many people, which a page can still show.
MOST_SHOWN = 600
THRESHOLDS = {"rmsea": 0.05, "srmr": 0.05, "nnfi": 0.95, "cfi": 0.95}


def plot_similarity(
    similarity: ArrayLike,
    labels: ArrayLike,
    ax: Axes | None = None,
    *,
    names: Mapping[int, str] | None = None,
) -> Axes:
    """Show a person × person matrix ordered by subgroup, with each subgroup outlined.

    Parameters
    ----------
    similarity : array-like of shape (n_people, n_people)
        Such as ``SGIMME.similarity_``.
    labels : array-like of shape (n_people,)
        Subgroups, numbered from 1. People with 0 are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    names : mapping, optional
        What to call each subgroup. By default, its number.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    ax = axes_or_new(ax)
    matrix, groups = np.asarray(similarity, dtype=float), np.asarray(labels)
    order = np.lexsort((-np.nansum(matrix, axis=1), groups))
    order = order[groups[order] > 0]
    shown = order[:: 1 + len(order) // (MOST_SHOWN + 1)]
    values = matrix[np.ix_(shown, shown)]
    np.fill_diagonal(values, np.nan)
    extent = (0, len(order), len(order), 0)
    image = ax.imshow(values, cmap="Greys", interpolation="none", extent=extent)
    found, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for label, start, size in zip(found, starts, sizes, strict=True):
        outline = Rectangle((start, start), size, size, fill=False, lw=2, ec=colour_of(label))
        ax.add_patch(outline).set_clip_on(False)
    large = sizes >= 0.03 * len(order)
    shown_names = [(names or {}).get(label, str(label)) for label in found[large]]
    ax.set_yticks((starts + sizes / 2)[large], shown_names, parse_math=False)
    ax.set_xticks([])
    ax.set(xlabel="people, by subgroup")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="similarity")
    return ax


def plot_membership(
    membership: pd.DataFrame, subgroups: pd.DataFrame, ax: Axes | None = None
) -> Axes:
    """Stack each person's probabilities of membership, ordered by subgroup and certainty.

    Parameters
    ----------
    membership : pandas.DataFrame
        ``SGIMME.stability_.membership``.
    subgroups : pandas.DataFrame
        With the columns ``participant_id`` and ``subgroup``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    ax = axes_or_new(ax)
    wide = membership.pivot(index="participant_id", columns="subgroup", values="probability")
    labels = subgroups.set_index("participant_id")["subgroup"].reindex(wide.index).fillna(0)
    own = (wide * (labels.to_numpy(int)[:, None] == wide.columns.to_numpy())).sum(axis=1)
    order = np.lexsort((-own, labels.to_numpy(int)))[:: 1 + len(wide) // (MOST_SHOWN + 1)]
    edges, below = np.linspace(0, len(wide), len(order) + 1), np.zeros(len(order))
    for label, shares in wide.fillna(0).items():
        above = below + shares.to_numpy()[order]
        ax.stairs(above, edges, baseline=below, fill=True, color=colour_of(label), label=str(label))
        below = above
    ax.set(xlim=(0, len(wide)), ylim=(0, 1), xlabel="people, by subgroup", ylabel="probability")
    if wide.shape[1] <= len(PALETTE):
        ax.legend(title="subgroup", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def plot_fit(
    participants: pd.DataFrame,
    index: str = "rmsea",
    ax: Axes | None = None,
    threshold: float | None = None,
) -> Axes:
    """Show the spread of one fit index, and its threshold for excellent fit.

    Parameters
    ----------
    participants : pandas.DataFrame
        A row for each person, with the index as a column, as in ``fit.tsv``.
    index : {"rmsea", "srmr", "nnfi", "cfi"}
        Which to show.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    threshold : float, optional
        Where to draw the line. By default 0.05, or 0.95 for NNFI and CFI.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    ax = axes_or_new(ax)
    values = participants[index].dropna()
    if len(values):
        ax.stairs(*np.histogram(values, bins=15), fill=True, color=FAINT)
    ax.axvline(THRESHOLDS[index] if threshold is None else threshold, color=INK, linewidth=1.2)
    ax.locator_params(nbins=4)
    ax.locator_params(axis="y", integer=True)
    ax.set(xlabel=index.upper())
    return ax
