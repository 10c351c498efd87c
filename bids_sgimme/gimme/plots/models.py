"""Figures of responses to events, and of residual covariances."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.gimme.plots.connections import draw_connections
from bids_sgimme.gimme.plots.networks import COMMON
from bids_sgimme.report.canvas import FAINT, INK, axes_or_new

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
    ax = axes_or_new(ax)
    curves = responses.pivot(index="seconds", columns="participant_id", values="response")
    curves = curves.interpolate("index", limit_area="inside")
    ax.axhline(0, color=INK, linewidth=0.5)
    ax.plot(curves.index, curves.to_numpy()[:, :MOST_CURVES], color=FAINT, linewidth=0.7)
    ax.plot(curves.index, curves.median(axis=1), color=INK, linewidth=2)
    ax.set(xlabel="seconds after the event", ylabel="response")
    return ax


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
    pairs = summarise_pairs(covariances)
    pairs = pairs[(pairs["level"] != "individual") | (pairs["n"] >= COMMON * n_people)]
    edges = pairs.rename(columns={"first": "source", "second": "target", "mean": "weight"})
    edges = edges.assign(pale=edges["level"] == "individual")
    return draw_connections(axes_or_new(ax), edges, regions, measure="residual correlation")
