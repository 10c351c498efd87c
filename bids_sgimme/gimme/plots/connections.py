"""Draw connections. Colour is sign, width is strength, dashes are lag, and a head is direction."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.legend_handler import HandlerPatch
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrow
from numpy.typing import ArrayLike

from bids_sgimme.core.errors import UsageError
from bids_sgimme.gimme.plots.labels import FONT_SIZE, bounds, place_labels
from bids_sgimme.gimme.plots.layout import (
    MOST_DRAWN,
    Layout,
    as_xy,
    by_network,
    curve,
    fits_on_brain,
    lay_out,
)
from bids_sgimme.report.canvas import FAINT, GREY, INK, NEGATIVE, POSITIVE, draw_matrix
from bids_sgimme.report.wording import short_names

View = Literal["top", "side", "circle", "matrix"]
#: In points: the thinnest line, and what a weight of ``scale`` adds to it.
THINNEST, WIDTH = 0.6, 3.4
PALE, _DASHES = 0.35, (0, (2.2, 1.3))
_OPTIONAL = {"lag": 0, "directed": False, "pale": False, "halo": "", "colour": ""}


def scale_for(weights: ArrayLike) -> float:
    """Return the round weight that gets the widest line, and the darkest cell."""
    sizes = np.abs(np.asarray(weights, dtype=float))
    largest = sizes[np.isfinite(sizes)].max(initial=0) or 1.0
    steps = np.array([2, 4, 6, 8, 10]) * 10 ** np.floor(np.log10(largest))
    return float(f"{steps[steps >= largest * (1 - 1e-9)][0]:.1g}")


def _routes(edges: pd.DataFrame, layout: Layout) -> list[np.ndarray]:
    """Return each line from the rim of its source to that of its target, on a lane of its own."""
    ends = edges[["source", "target"]].to_numpy()
    on_pair: dict[tuple[int, int], list[int]] = {}
    for row, pair in enumerate(ends.tolist()):
        on_pair.setdefault((min(pair), max(pair)), []).append(row)
    routes = {}
    for (first, second), rows in on_pair.items():
        for row, bend in zip(rows, layout.bends(first, second, len(rows)), strict=True):
            points = curve(layout.places[first], layout.places[second], bend)
            routes[row] = points if ends[row, 0] == first else points[::-1]
    return [routes[row] for row in range(len(edges))]


def _stopped_short(points: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return a curve without these lengths at its ends."""
    along = np.r_[0, np.abs(np.diff(points)).cumsum()]
    return np.asarray(np.interp(np.linspace(start, along[-1] - end, 18), along, points))


def _draw_lines(ax: Axes, edges: pd.DataFrame, layout: Layout, scale: float) -> np.ndarray:
    """Draw the weak and pale lines first; return points along all of them."""
    edges = edges.iloc[np.lexsort((edges["weight"].abs(), ~edges["pale"], -edges["lag"]))[::-1]]
    shares = np.minimum(edges["weight"].abs().to_numpy() / scale, 1)
    rim, routes, shafts, heads = layout.radius, _routes(edges, layout), [], []
    for points, share, directed in zip(routes, shares, edges["directed"], strict=True):
        length = min(0.06 + 0.04 * share, abs(points[-1] - points[0]) / 3) if directed else 0
        shafts.append(as_xy(_stopped_short(points, rim, rim + length)))
        if directed:
            neck, tip = complex(*shafts[-1][-1]), _stopped_short(points, 0, 1.1 * rim)[-1]
            heads.append(as_xy(np.array([tip, *(neck + np.array([0.42j, -0.42j]) * (tip - neck))])))
    inks = np.array(
        [
            to_rgba(colour or (POSITIVE if weight >= 0 else NEGATIVE), PALE if pale else 1)
            for weight, pale, colour in edges[["weight", "pale", "colour"]].itertuples(index=False)
        ]
    )
    widths, halos = THINNEST + WIDTH * shares, np.flatnonzero(edges["halo"] != "")
    if len(halos):
        under, colours = [shafts[k] for k in halos], edges["halo"].iloc[halos].tolist()
        ax.add_collection(
            LineCollection(under, colors=colours, linewidths=widths[halos] + 5, alpha=0.4)
        )
    styles: list[Any] = [_DASHES if lag else "solid" for lag in edges["lag"][::-1]]
    ax.add_collection(
        LineCollection(shafts[::-1], colors=inks[::-1], linewidths=widths[::-1], linestyles=styles)
    ).set_zorder(4)
    if heads:
        fills = inks[edges["directed"].to_numpy()]
        ax.add_collection(
            PolyCollection(heads[::-1], facecolors=fills[::-1], linewidths=0, zorder=5)
        )
    return np.concatenate(routes)


def draw_nodes(
    ax: Axes,
    names: Sequence[str],
    layout: Layout,
    colours: str | Sequence[str] = "white",
    lines: ArrayLike = (),
) -> None:
    """Draw the brain or the networks' arcs, and the nodes with their names."""
    outlines, places, size = list(map(as_xy, layout.outlines)), layout.places, 2 * layout.radius
    ax.add_collection(LineCollection(outlines, colors="#dcdcdc", linewidths=0.7, zorder=0))
    for arc in layout.arcs():
        ax.plot(*as_xy(arc).T, color="#e3e3e3", linewidth=13, zorder=0)
    style: dict[str, Any] = {"facecolors": colours, "edgecolors": INK, "linewidths": 0.9}
    ax.add_collection(
        EllipseCollection(
            size, size, 0, units="xy", offsets=as_xy(places), offset_transform=ax.transData, **style
        )
    ).set_zorder(3)
    labels = place_labels(names, layout, np.asarray(lines, dtype=complex))
    style = {"ha": "center", "va": "center", "parse_math": False, "zorder": 6}
    style["size"] = FONT_SIZE * min(1, 2 * MOST_DRAWN / len(places))
    behind = {"boxstyle": "square,pad=0.05", "fc": "white", "ec": "none", "alpha": 0.75}
    for text, place, angle, node, leader in labels:
        own: dict[str, Any] = {"color": GREY, "weight": "bold"} if node is None else {"color": INK}
        own |= {"bbox": behind} if layout.outlines else {"rotation": angle}
        ax.text(place.real, place.imag, text, **own, **style)
        if leader is not None:
            ax.plot(*as_xy(np.array([places[node], leader])).T, color=GREY, linewidth=0.4)
    for side, place in layout.sides.items():
        ax.text(place.real, place.imag, side, color=GREY, **style)
    low, high = bounds(layout, labels)
    ax.set(xlim=(low.real, high.real), ylim=(low.imag, high.imag), aspect="equal")
    ax.set_axis_off()


def _arrow_in_key(width: float, height: float, **_: Any) -> FancyArrow:
    size: dict[str, Any] = {"width": 0.5, "head_width": 4, "head_length": 5}
    return FancyArrow(0, height / 2, width, 0, length_includes_head=True, **size)


def _widths_and_colours(edges: pd.DataFrame, scale: float) -> dict[str, Artist]:
    def line(colour: str, share: float) -> Artist:
        return Line2D([], [], color=colour, linewidth=THINNEST + WIDTH * share)

    if (edges["colour"] == "").all():
        signs = (("+", POSITIVE), ("−", NEGATIVE))
        return {f"{s}{k * scale:g}": line(ink, k) for s, ink in signs for k in (1, 0.25)}
    counts = {f"{n:,}": line(GREY, n / scale) for n in (round(scale), max(round(scale / 4), 1))}
    levels = edges.drop_duplicates("level").sort_values("level")
    return counts | {str(row.level): line(str(row.colour), 0.4) for row in levels.itertuples()}


def _draw_key(ax: Axes, edges: pd.DataFrame, scale: float, measure: str) -> None:
    key = _widths_and_colours(edges, scale)
    if edges["directed"].any():
        key["directed"] = FancyArrow(0, 0, 1, 0, color=INK)
    kinds: list[tuple[str, Any, dict[str, Any]]] = [
        ("direction undetermined", edges.attrs.get("undetermined"), {}),
        ("lagged", (edges["lag"] > 0).any(), {"linestyle": _DASHES}),
        ("individual", edges["pale"].any(), {"alpha": PALE}),
        *(
            ("subgroup path", halo, {"color": halo, "alpha": 0.4, "linewidth": 7})
            for halo in sorted(set(edges["halo"]))
        ),
    ]
    for name, present, style in kinds:
        if present:
            key[name] = Line2D([], [], color=INK, linewidth=1.4)
            key[name].update(style)
    legend = ax.legend(
        list(key.values()),
        list(key),
        title=measure,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=(len(key) + 1) // 2,
        handler_map={FancyArrow: HandlerPatch(patch_func=_arrow_in_key)},
        frameon=False,
        fontsize=8,
        title_fontsize=8,
        columnspacing=1.2,
        handletextpad=0.5,
    )
    legend.get_title().set_parse_math(False)


def _draw_as_matrix(
    ax: Axes,
    edges: pd.DataFrame,
    names: Sequence[str],
    networks: Sequence[str] | None,
    *,
    scale: float,
    measure: str,
) -> None:
    """Show targets in rows; lagged connections get a second block, on the right."""
    members = list(by_network(len(names), networks).values())
    order, size = np.concatenate(members), len(names)
    edges = edges.iloc[np.argsort(edges["weight"].abs(), kind="stable")]
    rows, columns = (np.argsort(order)[edges[end].to_numpy(int)] for end in ("target", "source"))
    lagged, directed = edges["lag"].to_numpy() > 0, edges["directed"].to_numpy()
    starts = [0, size + 1 + size // 20] if lagged.any() else [0]
    cells, shift = np.full((size, starts[-1] + size), np.nan), starts[-1] * lagged
    cells[columns[~directed], (rows + shift)[~directed]] = edges["weight"][~directed]
    cells[rows, columns + shift] = edges["weight"]
    mixed, marked = directed.any() and not directed.all(), np.zeros(cells.shape, bool)
    marked[rows[directed], (columns + shift)[directed]] = mixed
    ordered = [names[k] for k in order]
    draw_matrix(
        ax, cells, ordered, measure, scale, directed=directed.any(), marked=marked, starts=starts
    )
    if mixed:
        ax.set_xlabel("from (a dot marks a direction; the others fill both cells)")
    ax.spines[:].set_visible(False)
    borders = np.cumsum([0, *map(len, members)]) - 0.5
    for start, title in zip(starts, ("Contemporaneous", "Lagged"), strict=False):
        ax.hlines(borders, start - 0.5, start + size - 0.5, FAINT, linewidth=0.7, clip_on=False)
        ax.vlines(borders + start, -0.5, size - 0.5, FAINT, linewidth=0.7, clip_on=False)
        if lagged.any():
            ax.text(start + (size - 1) / 2, -0.5 - size / 50, title, ha="center")


def _numbered(edges: pd.DataFrame, regions: Sequence[str], threshold: float) -> pd.DataFrame:
    """Return the connections that are to be drawn, with all columns and with nodes by number."""
    if unknown := sorted(map(str, {*edges["source"], *edges["target"]} - set(regions))):
        raise UsageError(f"The paths name {', '.join(unknown[:5])}, which regions does not hold.")
    shown = edges[(edges["weight"].abs() >= threshold) & (edges["source"] != edges["target"])]
    numbers = {end: pd.Index(regions).get_indexer(shown[end]) for end in ("source", "target")}
    defaults = {name: value for name, value in _OPTIONAL.items() if name not in edges}
    shown = shown.assign(**numbers, **defaults).astype({"directed": bool, "pale": bool})
    shown.attrs = {"undetermined": "directed" in edges and not shown["directed"].all()}
    return shown


def _names(regions: Sequence[str], labels: bool | Sequence[str]) -> list[str]:
    if isinstance(labels, bool):
        return short_names(list(map(str, regions))) if labels else [""] * len(regions)
    if len(labels) != len(regions):
        raise UsageError(f"There are {len(labels)} labels for {len(regions)} regions.")
    return list(map(str, labels))


def draw_connections(
    ax: Axes,
    edges: pd.DataFrame,
    regions: Sequence[str],
    *,
    coordinates: ArrayLike | None = None,
    view: View | None = None,
    networks: Sequence[str] | None = None,
    labels: bool | Sequence[str] = True,
    threshold: float = 0.0,
    measure: str = "weight",
    scale: float | None = None,
    node_colours: str | Sequence[str] = "white",
) -> Axes:
    """Draw a row of ``edges`` for each connection, and a key; see ``plot_network``.

    ``edges`` has ``source``, ``target`` and ``weight``, and may have ``lag``, ``directed``,
    ``pale`` (for individual paths) and ``halo`` (the colour of a subgroup). With ``colour`` and
    ``level``, lines have the colours of their levels, and weights are counts.
    """
    if view not in (None, *get_args(View)):
        raise UsageError(f"view is {view!r}. Choose one of {', '.join(get_args(View))}.")
    if coordinates is not None and np.shape(coordinates) != (len(regions), 3):
        raise UsageError(f"coordinates must have the shape ({len(regions)}, 3).")
    if view in ("top", "side") and not fits_on_brain(coordinates):
        raise UsageError(f"The {view} view needs the MNI coordinates of most regions.")
    edges, names = _numbered(edges, regions, threshold), _names(regions, labels)
    scale = scale or scale_for(edges["weight"])
    if view == "matrix":
        _draw_as_matrix(ax, edges, names, networks, scale=scale, measure=measure)
        return ax
    layout = lay_out(len(regions), coordinates, view or "top", networks)
    lines = _draw_lines(ax, edges, layout, scale) if len(edges) else ()
    draw_nodes(ax, names, layout, node_colours, lines)
    if len(edges):
        _draw_key(ax, edges, scale, measure)
    return ax
