"""Directed networks as circles and as matrices."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from bids_sgimme.report.canvas import FAINT, INK, PALETTE, axes_or_new

#: Individual paths are drawn when at least this share of the people shown has them.
COMMON = 0.2
NODE_RADIUS = 0.07


def short_names(names: Sequence[str]) -> list[str]:
    """Drop a long prefix that all names share, such as the atlas's own name."""
    prefix = os.path.commonprefix(list(names))  # noqa: RUF071 (these are not paths)
    cut = prefix.rfind("_") + 1
    return [name[cut:] for name in names] if cut > 8 and prefix not in names else list(names)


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
    shaft = curve[abs(curve - curve[-1]) >= head]
    if len(shaft) < 2:
        shaft = curve[:2]
    across = 0.42j * (curve[-1] - shaft[-1])
    points = np.r_[shaft[:-1:5], shaft[-1]]
    return points, np.array([curve[-1], shaft[-1] + across, shaft[-1] - across])


def _xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def draw_nodes(
    ax: Axes, regions: Sequence[str], colours: str | Sequence[str] = "white"
) -> np.ndarray:
    """Draw regions clockwise from the top of the unit circle; return their complex positions."""
    places = 1j * np.exp(-2j * np.pi * np.arange(len(regions)) / len(regions))
    size = 150 if len(regions) <= 24 else 40
    ax.scatter(places.real, places.imag, s=size, c=colours, edgecolors=INK, zorder=4)
    names = short_names(regions)
    radial = len(names) > 14 or max(map(len, names)) > 16
    for name, place in zip(names, places, strict=True):
        left, angle = place.real < -0.01, np.degrees(np.angle(place))
        align = "center" if abs(place.real) < 0.01 and not radial else "right" if left else "left"
        ax.text(
            1.13 * place.real,
            1.13 * place.imag,
            name,
            ha=align,
            va="center",
            rotation=angle + 180 * left if radial else 0,
            rotation_mode="anchor",
            parse_math=False,
        )
    ax.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
    ax.set_axis_off()
    return places


def plot_network(
    paths: pd.DataFrame, regions: Sequence[str], ax: Axes | None = None, colour: str = PALETTE[0]
) -> Axes:
    """Draw the paths of the people in ``paths`` (rows of ``SGIMME.paths_``) on a circle.

    Group paths are black, subgroup paths have ``colour``, and individual paths that at least a
    fifth of these people have are grey. Lagged paths are dashed; autoregressive ones are left out.
    """
    ax = axes_or_new(ax)
    places = dict(zip(regions, draw_nodes(ax, regions), strict=True))
    summary = summarise_paths(paths)
    for order, (level, ink) in enumerate(
        (("individual", FAINT), ("group", INK), ("subgroup", colour))
    ):
        shown = summary[summary["level"] == level]
        shown = shown[shown["share"] >= COMMON] if level == "individual" else shown
        arrows = [
            _arrow(places[row.source], places[row.target], 0.3 if row.lag else 0.1, 0.085)
            for row in shown.itertuples()
        ]
        if arrows:
            lines = LineCollection(
                [_xy(shaft) for shaft, _ in arrows],
                colors=ink,
                linewidths=(0.5 + 1.5 * shown["share"]).tolist(),
                linestyles=[(0, (2.5, 1.5)) if lag else "solid" for lag in shown["lag"]],
                zorder=order + 1,
            )
            heads = [_xy(head) for _, head in arrows]
            ax.add_collection(lines)
            ax.add_collection(PolyCollection(heads, facecolors=ink, zorder=order + 1))
    return ax


def network_legend(colour: str = PALETTE[0]) -> list[Line2D]:
    """Return legend handles for ``plot_network``."""
    levels = {"group": INK, "subgroup": colour, "individual": FAINT}
    handles = [Line2D([], [], color=ink, label=label) for label, ink in levels.items()]
    return [*handles, Line2D([], [], color=INK, linestyle="--", label="lagged")]


def plot_path_matrix(
    paths: pd.DataFrame, regions: Sequence[str], lag: int = 0, ax: Axes | None = None
) -> Axes:
    """Show the share of people who have each path of one lag; targets are in rows."""
    ax = axes_or_new(ax)
    chosen, position = paths[paths["lag"] == lag], pd.Index(regions)
    shares = np.zeros((len(regions), len(regions)))
    cells = (position.get_indexer(chosen["target"]), position.get_indexer(chosen["source"]))
    np.add.at(shares, cells, 1 / max(paths["participant_id"].nunique(), 1))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    ticks = range(0, len(regions), 1 + len(regions) // 41)
    names = [short_names(regions)[k] for k in ticks]
    ax.set_xticks(ticks, names, rotation=90, fontsize=7, parse_math=False)
    ax.set_yticks(ticks, names, fontsize=7, parse_math=False)
    ax.set(xlabel="from", ylabel="to", title="Lagged" if lag else "Contemporaneous")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="share of people")
    return ax
