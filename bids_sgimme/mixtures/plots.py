"""Figures of latent classes. Each takes the tables that the analyses write."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from bids_sgimme.report.canvas import FAINT, GREY, INK, PALETTE, axes_or_new, colour_of

#: Of more people than this, an even selection is drawn.
MAX_LINES = 300
_MARKERS = "osD^vP*X"


def _style(label: int) -> dict[str, Any]:
    marker, dashed = _MARKERS[(label - 1) % len(_MARKERS)], label > len(PALETTE)
    return {"color": colour_of(label), "marker": marker, "linestyle": "--" if dashed else "-"}


def short(name: str) -> str:
    """Cut a long name down for an axis."""
    return name if len(name) <= 30 else f"{name[:14]}…{name[-15:]}"


def _name_ticks(ax: Axes, names: list[str]) -> None:
    every = 1 + (len(names) - 1) // 40
    crowded = len(names) * max(map(len, names)) > 50
    turn = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(0, len(names), every), list(map(short, names[::every])), **turn)  # type: ignore[arg-type]


def _class_name(label: int, size: float) -> str:
    return f"class {label}" if pd.isna(size) else f"class {label} (n = {size:,.0f})"


def _legend(ax: Axes) -> None:
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def plot_profiles(profiles: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot each class's mean z-scores with 95% intervals.

    Parameters
    ----------
    profiles : DataFrame
        ``LatentProfiles.profiles_``.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax, count = axes_or_new(ax), profiles["class"].nunique()
    ax.axhline(0, color=FAINT, linewidth=0.8)
    for label, own in profiles.groupby("class"):
        at = np.arange(len(own)) + 0.25 * (label - (count + 1) / 2) / count
        name = _class_name(label, own["n"].iloc[0]) + (", fixed" if own["fixed"].all() else "")
        ax.plot(at, own["z"], markersize=4, label=name, **_style(label))
        margin = 1.96 * own["z_se"].fillna(0)
        ax.vlines(at, own["z"] - margin, own["z"] + margin, colour_of(label), linewidth=1)
    _name_ticks(ax, list(profiles["variable"].unique()))
    ax.set(ylabel="mean (z-score)")
    _legend(ax)
    return ax


def plot_criteria(fit: pd.DataFrame, columns: dict[str, str], ax: Axes | None = None) -> Axes:
    """Plot fit criteria against the number of classes.

    Parameters
    ----------
    fit : DataFrame
        The rows of the table ``fit`` for one family of models.
    columns : dict
        The columns to plot, and their labels.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax = axes_or_new(ax)
    for k, (column, name) in enumerate(columns.items()):
        style: dict[str, Any] = {
            "marker": _MARKERS[k % len(_MARKERS)],
            "color": GREY if k % 2 else INK,
        }
        ax.plot(fit["n_classes"], fit[column], markersize=4, linewidth=1, label=name, **style)
    for count in fit["n_classes"][fit["chosen"]]:
        ax.axvline(count, color=FAINT, linestyle=":")
    ax.set(xlabel="classes", xticks=fit["n_classes"].to_numpy(int)[:: 1 + len(fit) // 13])
    if len(columns) > 1:
        ax.legend(frameon=False, fontsize=8)
    else:
        ax.set(ylabel=next(iter(columns.values())))
    return ax


def plot_local_optima(modes: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the local optima found by the random starts; area shows how many reached each.

    Parameters
    ----------
    modes : DataFrame
        The rows of the table ``modes`` for one family of models.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax, modes = axes_or_new(ax), modes.query("`class` == 1 and mode <= 50")
    groups = modes.groupby("n_classes")
    below = groups["loglik"].transform("max") - modes["loglik"]
    area = 3 + 250 * modes["starts"] / modes.groupby("n_classes")["starts"].transform("sum").max()
    colours = np.where(modes["mode"] == 1, INK, GREY)
    ax.scatter(modes["n_classes"], below, area, colours, alpha=0.45, linewidths=0, clip_on=False)
    ax.set(xlabel="classes", ylabel="log-likelihood below the best", xticks=list(groups.groups))
    ax.set_ylim(max(1.05 * below.max(), 1), -0.06 * max(below.max(), 1))
    ax.margins(x=0.1)
    return ax


def plot_mode(mode: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the profiles of one local optimum.

    Width shows a class's share, and colour the chosen model's class that it matches.

    Parameters
    ----------
    mode : DataFrame
        Its rows of the table ``modes``.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax, means = axes_or_new(ax), mode.filter(regex="^z_").to_numpy()
    for row, share, like in zip(
        means, mode["share"], mode.get("like_class", mode["class"]), strict=True
    ):
        colour = FAINT if pd.isna(like) else colour_of(int(like))
        ax.plot(row, color=colour, linewidth=0.6 + 4 * share, marker="." if len(row) == 1 else "")
    ax.set(xticks=[])
    return ax


def plot_flow(flow: pd.DataFrame, chosen: int, ax: Axes | None = None) -> Axes:
    """Plot who moves where as classes are added.

    Parameters
    ----------
    flow : DataFrame
        The rows of the table ``flow`` for one family of models.
    chosen : int
        The number of classes to colour.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax, ribbons, colours = axes_or_new(ax), [], []
    first = flow[flow["n_classes"] == flow["n_classes"].min()]
    sizes = first.groupby("class")["expected"].sum()
    total, bend = sizes.sum(), 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, 12))

    def bars(count: int, sizes: "pd.Series") -> "pd.Series":
        tops = sizes.cumsum() - sizes + 0.03 * total * (np.arange(len(sizes)) - len(sizes) / 2)
        fill = [colour_of(k) if count == chosen else "#666666" for k in sizes.index]
        ax.bar(count, sizes, 0.16, tops, color=fill)
        for label in sizes.index[sizes > 0.045 * total]:
            middle = tops[label] + sizes[label] / 2
            ax.text(count, middle, label, color="white", ha="center", va="center", fontsize=7)
        return tops

    tops = bars(first["n_classes"].iloc[0], sizes)
    for count, step in flow.groupby("n_classes"):
        moved = (
            step.pivot(index="class", columns="other", values="expected")
            .reindex(sizes.index)
            .fillna(0)
        )
        # Each new class is put where its people come from, so that few ribbons cross.
        moved = moved[((tops + sizes / 2) @ moved / (moved.sum() + 1e-9)).sort_values().index]
        after = bars(count + 1, moved.sum())
        leaving, arriving = moved.cumsum(axis=1) - moved, moved.cumsum() - moved
        for (old, new), size in moved.stack().loc[lambda sizes: sizes > 0.002 * total].items():
            start, end = tops[old] + leaving.loc[old, new], after[new] + arriving.loc[old, new]
            edge = np.c_[np.linspace(count + 0.08, count + 0.92, 12), start + (end - start) * bend]
            ribbons.append(np.r_[edge, edge[::-1] + np.array([0, size])])
            colours.append({count: colour_of(old), count + 1: colour_of(new)}.get(chosen, FAINT))
        tops, sizes = after, moved.sum()
    ax.add_collection(PolyCollection(ribbons, facecolors=colours, alpha=0.45))
    ax.set(xlabel="classes", yticks=[], xticks=range(first["n_classes"].iloc[0], count + 2))
    ax.spines["left"].set_visible(False)
    ax.invert_yaxis()
    return ax


def plot_trajectories(
    visits: pd.DataFrame,
    labels: "pd.Series",
    ax: Axes | None = None,
    classes: pd.DataFrame | None = None,
    levels: pd.DataFrame | None = None,
) -> Axes:
    """Plot people's visits, coloured by class.

    Parameters
    ----------
    visits : DataFrame
        With ``participant_id``, ``time`` and ``value``.
    labels : Series
        Classes from 1, indexed by id.
    ax : Axes, optional
        Where to draw; by default a new figure.
    classes : DataFrame, optional
        ``GrowthMixture.classes_``, to add a line from each class's first level to its last.
    levels : DataFrame, optional
        ``GrowthMixture.levels_``, to add each class's curve with its 95% interval.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax, labels = axes_or_new(ax), labels.dropna().astype(int)
    visits = visits.assign(label=visits["participant_id"].map(labels)).dropna()
    shown = visits[
        visits["participant_id"].isin(labels.index[:: 1 + len(labels) // (MAX_LINES + 1)])
    ]
    people = np.split(
        shown[["time", "value", "label"]].to_numpy(float),
        np.flatnonzero(~shown["participant_id"].duplicated())[1:],
    )
    colours = [colour_of(int(own[0, 2])) for own in people if len(own)]
    lines, alpha = [own[:, :2] for own in people], 0.5 if len(people) < 60 else 0.18
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=0.7, alpha=alpha))
    sizes = labels.value_counts()
    for row in classes.to_dict("records") if classes is not None else ():
        ends = [[row[f"{end}_{name}"] for end in ("first", "last")] for name in ("time", "level")]
        name = _class_name(row["class"], row["n"])
        ax.plot(*ends, linewidth=3, label=name, **_style(row["class"]))
    ax.autoscale()
    for label, own in levels.groupby("class") if levels is not None else ():
        name, style = _class_name(label, sizes[label]), _style(label)
        ax.plot(own["time"], own["mean"], linewidth=2.5, markevery=[0, -1], label=name, **style)
        band = own["time"], own["lower"], own["upper"]
        ax.fill_between(*band, color=colour_of(label), alpha=0.25, linewidth=0)
    if classes is not None or levels is not None:
        _legend(ax)
    return ax


def plot_by_class(means: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot an outcome's means by class: filled for BCH, and open for pseudo-class draws.

    Parameters
    ----------
    means : DataFrame
        One outcome's rows of ``Comparison.means``.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax = axes_or_new(ax)
    for method, rows in means.groupby("method"):
        at = rows["class"] + (0.22 if method == "draws" else 0)
        colours = list(map(colour_of, rows["class"]))
        alpha, fill = (1, colours) if method == "bch" else (0.5, "white")
        ax.vlines(at, rows["lower"], rows["upper"], colours, alpha=alpha)
        ax.scatter(at, rows["estimate"], 22, fill, edgecolors=colours, zorder=3)
    ax.set(xticks=means["class"].unique(), xlabel="class")
    ax.margins(x=0.2)
    return ax
