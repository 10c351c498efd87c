"""Figures in which the unit is a person."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_sgimme.report.canvas import PALETTE, axes_or_new, colour_of
from bids_sgimme.report.charts import sketch_histogram
from bids_sgimme.report.marks import Image, Lines, Mark, Polygons
from bids_sgimme.report.sketch import Axis, KeyLine, Sketch, span

if TYPE_CHECKING:  # slow to import
    from matplotlib.axes import Axes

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
    return sketch_similarity(similarity, labels, names or {}).draw(axes_or_new(ax))


def sketch_similarity(similarity: ArrayLike, labels: ArrayLike, names: Mapping[int, str]) -> Sketch:
    """Sketch what ``plot_similarity`` draws."""
    matrix, groups = np.asarray(similarity, dtype=float), np.asarray(labels)
    order = np.lexsort((-np.nansum(matrix, axis=1), groups))
    order = order[groups[order] > 0]
    shown = order[:: 1 + len(order) // (MOST_SHOWN + 1)]
    values = matrix[np.ix_(shown, shown)]
    np.fill_diagonal(values, np.nan)
    xlim, ylim = (0, len(order)), (len(order), 0)
    image = Image(
        values, (*xlim, *ylim), span(values, margin=0), colours="Greys", measure="similarity"
    )
    marks: list[Mark] = [image]
    ticks, square = {}, np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    found = np.unique(groups[order], return_index=True, return_counts=True)
    for label, start, size in zip(*found, strict=True):
        marks.append(Lines.alike([start + size * square], colour_of(label), 2))
        if size >= 0.03 * len(order):
            ticks[start + size / 2] = names.get(label, str(label))
    x, y = Axis("people, by subgroup", {}), Axis(names=ticks)
    return Sketch(marks, xlim, ylim, (210, 210), True, x, y)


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
    return sketch_membership(membership, subgroups).draw(axes_or_new(ax))


def sketch_membership(membership: pd.DataFrame, subgroups: pd.DataFrame) -> Sketch:
    """Sketch what ``plot_membership`` draws."""
    wide = membership.pivot(index="participant_id", columns="subgroup", values="probability")
    labels = subgroups.set_index("participant_id")["subgroup"].reindex(wide.index).fillna(0)
    own = (wide * (labels.to_numpy(int)[:, None] == wide.columns.to_numpy())).sum(axis=1)
    order = np.lexsort((-own, labels.to_numpy(int)))[:: 1 + len(wide) // (MOST_SHOWN + 1)]
    edges, below = np.linspace(0, len(wide), len(order) + 1), np.zeros(len(order))
    marks, key = [], {}
    for label, shares in wide.fillna(0).items():
        above = below + shares.to_numpy()[order]
        marks.append(Polygons.steps(edges, above, colour_of(label), below))
        key[str(label)], below = KeyLine(colour_of(label), 7), above
    return Sketch(
        marks,
        (0, len(wide)),
        (0, 1),
        (280, 130),
        x=Axis("people, by subgroup", integers=True),
        y=Axis("probability"),
        key_title="subgroup",
        key=key if len(key) <= len(PALETTE) else {},
    )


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
    line = THRESHOLDS[index] if threshold is None else threshold
    return sketch_fit(participants, index, line).draw(axes_or_new(ax))


def sketch_fit(participants: pd.DataFrame, index: str, threshold: float) -> Sketch:
    """Sketch what ``plot_fit`` draws."""
    return sketch_histogram(participants[index], 15, threshold, index.upper(), "people", (115, 100))
