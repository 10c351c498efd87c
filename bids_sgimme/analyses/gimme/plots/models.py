"""Figures of responses to events, and of residual covariances."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.analyses.gimme.plots.layout import draw_nodes
from bids_sgimme.analyses.gimme.plots.networks import COMMON
from bids_sgimme.report.canvas import FAINT, INK, PALETTE, axes_or_new

MOST_CURVES = 200


def plot_responses(responses: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each person's response to one kind of event (rows of ``responses_``), and the median."""
    ax = axes_or_new(ax)
    curves = responses.pivot(index="seconds", columns="participant_id", values="response")
    curves = curves.interpolate("index", limit_area="inside")
    ax.axhline(0, color=INK, linewidth=0.5)
    ax.plot(curves.index, curves.to_numpy()[:, :MOST_CURVES], color=FAINT, linewidth=0.7)
    ax.plot(curves.index, curves.median(axis=1), color=PALETTE[0], linewidth=2)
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
    """Draw rows of ``SGIMME.covariances_``, wider the more of the ``n_people`` have them.

    The group's are black, subgroups' blue, and those of a fifth of the individuals grey.
    """
    ax = axes_or_new(ax)
    places = dict(zip(regions, draw_nodes(ax, regions), strict=True))
    inks = {"individual": FAINT, "subgroup": PALETTE[0], "group": INK}
    for row in summarise_pairs(covariances).itertuples():
        if row.level != "individual" or row.n >= COMMON * n_people:
            ends = np.array([places[row.first], places[row.second]])
            width, order = 0.5 + 2.5 * row.n / n_people, list(inks).index(row.level)
            ax.plot(ends.real, ends.imag, linewidth=width, color=inks[row.level], zorder=order)
    return ax
