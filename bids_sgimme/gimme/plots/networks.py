"""Directed networks as drawings and as matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_sgimme.gimme.plots.connections import View, sketch_connections
from bids_sgimme.report.canvas import INK, PALETTE, axes_or_new
from bids_sgimme.report.charts import sketch_matrix
from bids_sgimme.report.sketch import Sketch
from bids_sgimme.report.wording import short_names

if TYPE_CHECKING:  # slow to import
    from matplotlib.axes import Axes

#: Individual paths are drawn when at least this share of the people shown has them.
COMMON = 0.2
MEASURE, COUNT = "standardised weight", "people with the path"
LEVEL_COLOURS = {"group": INK, "subgroup": PALETTE[0], "individual": "#a0a0a0"}


def crossing_paths(paths: pd.DataFrame) -> pd.DataFrame:
    """Drop autoregressions, and add ``directed``.

    Where people have an undetermined contemporaneous connection both ways round at one level, all
    get it the same way round. Every other path keeps its source and its target.
    """
    crossing = paths[paths["source"] != paths["target"]]
    if "direction" not in crossing:
        return crossing.assign(directed=True)
    source, target, level = crossing["source"], crossing["target"], crossing["level"]
    directed = crossing["direction"] != "undetermined"
    if crossing["participant_id"].nunique() == 1:
        return crossing.assign(directed=directed)
    loose = ~directed & (crossing["lag"] == 0)
    present = pd.MultiIndex.from_frame(crossing.loc[loose, ["source", "target", "level"]]).unique()
    reversed_too = pd.MultiIndex.from_arrays([target, source, level]).isin(present)
    turn = loose & reversed_too & (source > target)
    return crossing.assign(
        source=source.mask(turn, target), target=target.mask(turn, source), directed=directed
    )


def summarise_paths(paths: pd.DataFrame) -> pd.DataFrame:
    """Return each path once per level, with the share of people who have it and its mean weight."""
    keys = ["level", "source", "target", "lag", "directed"]
    weights = crossing_paths(paths).groupby(keys, as_index=False)["beta_std"]
    summary = weights.agg(n="size", mean="mean", sd="std")
    return summary.assign(share=summary["n"] / max(paths["participant_id"].nunique(), 1))


def common_edges(paths: pd.DataFrame, colour: str = PALETTE[0]) -> pd.DataFrame:
    """Return shared paths and common individual ones, as ``sketch_connections`` takes them."""
    if paths["participant_id"].nunique() == 1:  # nothing to average, which is slow for every page
        edges = crossing_paths(paths).rename(columns={"beta_std": "weight"}).assign(sd=np.nan)
        own = (edges["level"] == "individual").to_numpy()
        pale = own & ~own.all()  # unless there is nothing to set them against
    else:
        edges = summarise_paths(paths).rename(columns={"mean": "weight"})
        edges = edges[(edges["level"] != "individual") | (edges["share"] >= COMMON)]
        pale = (edges["level"] == "individual").to_numpy()
    return edges.assign(pale=pale, halo=np.where(edges["level"] == "subgroup", colour, ""))


def counted_edges(paths: pd.DataFrame) -> pd.DataFrame:
    """Return every path at each level, with the number of people who have it as its weight."""
    summary = summarise_paths(paths)
    return summary.assign(weight=summary["n"], colour=summary["level"].map(LEVEL_COLOURS))


def plot_network(
    paths: pd.DataFrame,
    regions: Sequence[str],
    ax: Axes | None = None,
    colour: str = PALETTE[0],
    coordinates: ArrayLike | None = None,
    *,
    view: View | None = None,
    labels: bool | Sequence[str] = True,
    threshold: float = 0.0,
    networks: Sequence[str] | None = None,
) -> Axes:
    """Draw the network of one person or of many, with a key.

    Positive paths are red and negative ones blue, and a line's width shows the mean standardised
    weight among those who have the path. Lagged paths are dashed. A path whose direction is
    undetermined has no head. Individual paths are pale, and are drawn if a fifth of these people
    have them. Autoregressive paths are left out.

    Parameters
    ----------
    paths : pandas.DataFrame
        Rows of ``SGIMME.paths_`` or of ``paths.tsv``.
    regions : sequence of str
        Every node, such as ``SGIMME.variables_``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    colour : str
        Of the band behind subgroup paths.
    coordinates : array-like of shape (n_regions, 3), optional
        MNI x, y and z in mm; NaN where unknown. Nodes that would hide each other are moved apart.
    view : {"top", "side", "circle", "matrix"}, optional
        By default "top" with ``coordinates``, and "circle" without. A matrix has targets in rows.
    labels : bool or sequence of str
        Whether to name the nodes, or a name for each.
    threshold : float
        Paths whose mean weight is smaller than this, in absolute value, are left out.
    networks : sequence of str, optional
        Each region's network, by which a circle or a matrix is ordered.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> paths = pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"], "beta_std": [0.6, -0.05]})
    >>> paths = paths.assign(participant_id="01", lag=0, level="group", direction="supported")
    >>> ax = plot_network(paths, ["A", "B", "C"], Figure().subplots(), threshold=0.1)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['+0.6', '+0.15', '−0.6', '−0.15', 'directed']
    """
    return sketch_connections(
        common_edges(paths, colour),
        regions,
        coordinates=coordinates,
        view=view,
        networks=networks,
        labels=labels,
        threshold=threshold,
        measure=MEASURE,
    ).draw(axes_or_new(ax))


def plot_path_counts(
    paths: pd.DataFrame,
    regions: Sequence[str],
    ax: Axes | None = None,
    coordinates: ArrayLike | None = None,
    *,
    view: Literal["top", "side", "circle"] | None = None,
    labels: bool | Sequence[str] = True,
) -> Axes:
    """Draw everyone's paths as papers on GIMME do: the level by colour, and the count by width.

    Group paths are black, subgroup paths green and individual paths grey. Lagged paths are
    dashed. Autoregressive paths are left out.

    Parameters
    ----------
    paths : pandas.DataFrame
        Rows of ``SGIMME.paths_`` or of ``paths.tsv``. Without the column ``direction``, every
        path has an arrowhead, as it was estimated.
    regions : sequence of str
        Every node, such as ``SGIMME.variables_``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    coordinates : array-like of shape (n_regions, 3), optional
        MNI x, y and z in mm; NaN where unknown.
    view : {"top", "side", "circle"}, optional
        By default "top" with ``coordinates``, and "circle" without.
    labels : bool or sequence of str
        Whether to name the nodes, or a name for each.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    return sketch_connections(
        counted_edges(paths),
        regions,
        coordinates=coordinates,
        view=view,
        labels=labels,
        measure=COUNT,
        scale=paths["participant_id"].nunique(),
    ).draw(axes_or_new(ax))


def plot_path_matrix(
    paths: pd.DataFrame, regions: Sequence[str], lag: int = 0, ax: Axes | None = None
) -> Axes:
    """Show the share of people who have each path; targets are in rows.

    A contemporaneous connection whose direction is undetermined counts in both of its cells.

    Parameters
    ----------
    paths : pandas.DataFrame
        Rows of ``SGIMME.paths_`` or of ``paths.tsv``.
    regions : sequence of str
        Every node, in the order of the rows and columns.
    lag : int
        0 for contemporaneous paths, and 1 for all lagged ones.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    return sketch_path_matrix(paths, regions, lag).draw(axes_or_new(ax))


def sketch_path_matrix(paths: pd.DataFrame, regions: Sequence[str], lag: int) -> Sketch:
    """Sketch what ``plot_path_matrix`` draws."""
    chosen, position = paths[paths["lag"].clip(upper=1) == lag], pd.Index(regions)
    if "direction" in chosen:
        loose = chosen[(chosen["direction"] == "undetermined") & (chosen["lag"] == 0)]
        chosen = pd.concat([chosen, loose.assign(source=loose["target"], target=loose["source"])])
    chosen = chosen.drop_duplicates(["participant_id", "source", "target"])
    shares = np.zeros((len(regions), len(regions)))
    cells = (position.get_indexer(chosen["target"]), position.get_indexer(chosen["source"]))
    np.add.at(shares, cells, 1 / max(paths["participant_id"].nunique(), 1))
    names, measure = short_names(regions), "share of people"
    matrix = sketch_matrix(shares, names, measure, 1, signed=False, directed=True)
    return replace(matrix, title="Lagged" if lag else "Contemporaneous")
