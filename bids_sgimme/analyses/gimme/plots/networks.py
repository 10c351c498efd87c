"""Directed networks as drawings and as matrices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import ArrayLike

from bids_sgimme.analyses.gimme.plots.layout import NODE_RADIUS, as_xy, draw_nodes
from bids_sgimme.report.canvas import FAINT, INK, PALETTE, axes_or_new
from bids_sgimme.report.wording import short_names

#: Individual paths are drawn when at least this share of the people shown has them.
COMMON = 0.2


def summarise_paths(paths: pd.DataFrame) -> pd.DataFrame:
    """Return each path once per level, with the share of people who have it and its mean weight."""
    crossing = paths[paths["source"] != paths["target"]]
    summary = crossing.groupby(["level", "source", "target", "lag"], as_index=False).agg(
        n=("beta_std", "size"), mean=("beta_std", "mean"), sd=("beta_std", "std")
    )
    return summary.assign(share=summary["n"] / max(paths["participant_id"].nunique(), 1))


def _arrow(start: complex, end: complex, bend: float, head: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a curve that stops short of both nodes, and its head, as complex points."""
    control = (start + end) / 2 + 1j * bend * (end - start) / abs(end - start) ** 0.5
    t = np.linspace(0, 1, 120)
    curve = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
    curve = curve[(abs(curve - start) > NODE_RADIUS) & (abs(curve - end) > NODE_RADIUS)]
    if len(curve) < 3:  # the nodes touch
        curve = np.linspace(start, end, 9)[3:6]
    shaft = curve[abs(curve - curve[-1]) >= head]
    if len(shaft) < 2:
        shaft = curve[:2]
    across = 0.42j * (curve[-1] - shaft[-1])
    points = np.r_[shaft[:-1:5], shaft[-1]]
    return points, np.array([curve[-1], shaft[-1] + across, shaft[-1] - across])


def plot_network(
    paths: pd.DataFrame,
    regions: Sequence[str],
    ax: Axes | None = None,
    colour: str = PALETTE[0],
    coordinates: ArrayLike | None = None,
) -> Axes:
    """Draw the paths of the people in ``paths`` (rows of ``SGIMME.paths_``).

    With MNI ``coordinates``, shape (regions, 3), they lie on a glass brain; otherwise on a circle.
    Group paths are black, subgroup paths have ``colour``, and individual paths that at least a
    fifth of these people have are grey. Lagged paths are dashed; autoregressive ones are left out.
    """
    ax = axes_or_new(ax)
    places = dict(zip(regions, draw_nodes(ax, regions, coordinates=coordinates), strict=True))
    summary = summarise_paths(paths)
    for order, (level, ink) in enumerate(
        (("individual", FAINT), ("group", INK), ("subgroup", colour))
    ):
        shown = summary[summary["level"] == level]
        shown = shown[shown["share"] >= COMMON] if level == "individual" else shown
        arrows = [
            _arrow(places[row.source], places[row.target], 0.1 + 0.2 * row.lag**0.5, 0.075)
            for row in shown.itertuples()
        ]
        if arrows:
            lines = LineCollection(
                [as_xy(shaft) for shaft, _ in arrows],
                colors=ink,
                linewidths=(0.5 + 1.5 * shown["share"]).tolist(),
                linestyles=[(0, (2.5, 1.5)) if lag else "solid" for lag in shown["lag"]],
                zorder=order + 1,
            )
            heads = [as_xy(head) for _, head in arrows]
            ax.add_collection(lines)
            ax.add_collection(PolyCollection(heads, facecolors=ink, zorder=order + 1))
    return ax


def plot_path_matrix(
    paths: pd.DataFrame, regions: Sequence[str], lag: int = 0, ax: Axes | None = None
) -> Axes:
    """Show the share of people who have each path; targets are in rows.

    A ``lag`` of 1 stands for all lagged paths.
    """
    ax = axes_or_new(ax)
    chosen, position = paths[paths["lag"].clip(upper=1) == lag], pd.Index(regions)
    chosen = chosen.drop_duplicates(["participant_id", "source", "target"])
    shares = np.zeros((len(regions), len(regions)))
    cells = (position.get_indexer(chosen["target"]), position.get_indexer(chosen["source"]))
    np.add.at(shares, cells, 1 / max(paths["participant_id"].nunique(), 1))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    ticks = range(0, len(regions), 1 + len(regions) // 26)
    names = short_names(regions)[:: ticks.step]
    ax.set_xticks(ticks, names, rotation=90, fontsize=7, parse_math=False)
    ax.set_yticks(ticks, names, fontsize=7, parse_math=False)
    ax.set(xlabel="from", ylabel="to", title="Lagged" if lag else "Contemporaneous")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="share of people")
    return ax
