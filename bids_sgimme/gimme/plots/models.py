"""Figures of responses to events, and of residual covariances."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bids_sgimme.gimme.plots.connections import sketch_connections
from bids_sgimme.gimme.plots.networks import COMMON
from bids_sgimme.report.canvas import FAINT, INK, axes_or_new
from bids_sgimme.report.marks import Lines
from bids_sgimme.report.sketch import Axis, Sketch, span

if TYPE_CHECKING:  # slow to import
    from matplotlib.axes import Axes

MOST_CURVES = 200


def plot_responses(responses: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each person's response to one kind of event, and the median.

    Parameters
    ----------
    responses : pandas.DataFrame
        The rows of ``SGIMME.responses_`` for that event.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    return sketch_responses(responses).draw(axes_or_new(ax))


def sketch_responses(responses: pd.DataFrame) -> Sketch:
    """Sketch what ``plot_responses`` draws."""
    curves = responses.pivot(index="seconds", columns="participant_id", values="response")
    curves = curves.interpolate("index", limit_area="inside")
    shown, xlim = curves.to_numpy().T[:MOST_CURVES], span(curves.index)
    marks = [
        Lines.alike([np.c_[xlim, (0, 0)]], INK, 0.5),
        Lines.alike([np.c_[curves.index, curve] for curve in shown], FAINT, 0.7),
        Lines.alike([np.c_[curves.index, curves.median(axis=1)]], INK, 2),
    ]
    x, y = Axis("seconds after the event"), Axis("response")
    return Sketch(marks, xlim, span(shown, 0), (255, 165), x=x, y=y)


def summarise_pairs(covariances: pd.DataFrame) -> pd.DataFrame:
    """Return each residual covariance once per level, the commonest first."""
    pairs = covariances.groupby(["level", "first", "second"], as_index=False)["correlation"]
    return pairs.agg(n="size", mean="mean", sd="std").sort_values(
        "n", ascending=False, kind="stable"
    )


def plot_covariances(
    covariances: pd.DataFrame, regions: Sequence[str], n_people: int, ax: Axes | None = None
) -> Axes:
    """Draw the shared residual covariances, and the individual ones that a fifth of people have.

    Parameters
    ----------
    covariances : pandas.DataFrame
        Rows of ``SGIMME.covariances_``.
    regions : sequence of str
        Every node.
    n_people : int
        How many people were analysed.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    return sketch_covariances(covariances, regions, n_people).draw(axes_or_new(ax))


def sketch_covariances(covariances: pd.DataFrame, regions: Sequence[str], n_people: int) -> Sketch:
    """Sketch what ``plot_covariances`` draws."""
    pairs = summarise_pairs(covariances)
    pairs = pairs[(pairs["level"] != "individual") | (pairs["n"] >= COMMON * n_people)]
    edges = pairs.rename(columns={"first": "source", "second": "target", "mean": "weight"})
    edges = edges.assign(pale=edges["level"] == "individual")
    return sketch_connections(edges, regions, measure="residual correlation")
