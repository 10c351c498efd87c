"""Draw connections. Colour is sign, width is strength, dashes are lag, and a head is direction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from numpy.typing import ArrayLike

from bids_sgimme.core.errors import UsageError
from bids_sgimme.gimme.plots.labels import FONT_SIZE, Label, bounds, place_labels, points_per_unit
from bids_sgimme.gimme.plots.layout import (
    MOST_DRAWN,
    Layout,
    as_xy,
    by_network,
    curve,
    fits_on_brain,
    lay_out,
)
from bids_sgimme.report.canvas import FAINT, GREY, INK, NEGATIVE, POSITIVE
from bids_sgimme.report.charts import sketch_matrix
from bids_sgimme.report.marks import Circles, Lines, Mark, Polygons, Text
from bids_sgimme.report.sketch import KeyLine, Sketch
from bids_sgimme.report.wording import short_names

View = Literal["top", "side", "circle", "matrix"]
#: In points: the thinnest line, and what a weight of ``scale`` adds to it.
THINNEST, WIDTH = 0.6, 3.4
#: The opacity of an individual path, and of the band behind a subgroup's.
PALE, HALO = 0.35, 0.4


class _Edges(NamedTuple):
    """The connections that are drawn, as arrays, since every person's page draws some."""

    source: np.ndarray  #: the nodes' numbers
    target: np.ndarray
    weight: np.ndarray
    lag: np.ndarray
    directed: np.ndarray
    pale: np.ndarray
    halo: np.ndarray
    colour: np.ndarray
    level: np.ndarray
    undetermined: np.ndarray  #: whether it might have had a direction, and has none

    def take(self, rows: np.ndarray) -> "_Edges":
        """Return those at these positions."""
        return _Edges(*(column[rows] for column in self))


def scale_for(weights: ArrayLike) -> float:
    """Return the round weight that gets the widest line, and the darkest cell."""
    sizes = np.abs(np.asarray(weights, dtype=float))
    largest = sizes[np.isfinite(sizes)].max(initial=0) or 1.0
    steps = np.array([2, 4, 6, 8, 10]) * 10 ** np.floor(np.log10(largest))
    return float(f"{steps[steps >= largest * (1 - 1e-9)][0]:.1g}")


def _routes(ends: np.ndarray, layout: Layout) -> list[np.ndarray]:
    """Return each line from the rim of its source to that of its target, on a lane of its own."""
    on_pair: dict[tuple[int, int], list[int]] = {}
    for row, pair in enumerate(ends.tolist()):
        on_pair.setdefault((min(pair), max(pair)), []).append(row)
    routes = {}
    for (first, second), rows in on_pair.items():
        for row, bend in zip(rows, layout.bends(first, second, len(rows)), strict=True):
            points = curve(layout.places[first], layout.places[second], bend)
            routes[row] = points if ends[row, 0] == first else points[::-1]
    return [routes[row] for row in range(len(ends))]


def _stopped_short(points: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return a curve without these lengths at its ends."""
    along = np.r_[0, np.abs(np.diff(points)).cumsum()]
    return np.asarray(np.interp(np.linspace(start, along[-1] - end, 18), along, points))


def _lines(edges: _Edges, layout: Layout, scale: float) -> tuple[list[Mark], np.ndarray]:
    """Return the lines, the weak and pale ones lowest, and points along all of them."""
    edges = edges.take(np.lexsort((np.abs(edges.weight), ~edges.pale, -edges.lag)))
    routes = _routes(np.c_[edges.source, edges.target][::-1], layout)[::-1]
    rim, shafts, inks, widths, halos, heads = layout.radius, [], [], [], [], []
    for k, points in enumerate(routes):
        weight, directed, halo = edges.weight[k], edges.directed[k], edges.halo[k]
        share = min(abs(weight) / scale, 1)
        length = min(0.06 + 0.04 * share, abs(points[-1] - points[0]) / 3) if directed else 0
        shafts.append(as_xy(_stopped_short(points, rim, rim + length)))
        colour = edges.colour[k] or (POSITIVE if weight >= 0 else NEGATIVE)
        inks.append(to_rgba(colour, PALE if edges.pale[k] else 1))
        widths.append(THINNEST + WIDTH * share)
        if halo:
            halos.append(Lines.alike(shafts[-1:], to_rgba(halo, HALO), widths[-1] + 5))
        if directed:
            neck, tip = complex(*shafts[-1][-1]), _stopped_short(points, 0, 1.1 * rim)[-1]
            barbs = neck + np.array([0.42j, -0.42j]) * (tip - neck)
            heads.append((as_xy(np.array([tip, *barbs])), inks[-1]))
    marks: list[Mark] = [*halos, Lines(shafts, inks, widths, (edges.lag > 0).tolist(), zorder=4)]
    if heads:
        marks.append(Polygons([corners for corners, _ in heads], [ink for _, ink in heads], 5))
    return marks, np.concatenate(routes)


def _names_and_leaders(labels: Sequence[Label], layout: Layout) -> list[Mark]:
    size, marks = FONT_SIZE * min(1, 2 * MOST_DRAWN / len(layout.places)), list[Mark]()
    for text, place, angle, node, leader in labels:
        if leader is not None:
            marks.append(Lines.alike([as_xy(np.array([layout.places[node], leader]))], GREY, 0.4))
        style: dict[str, Any] = {"colour": GREY, "bold": True} if node is None else {}
        style |= {"behind": "white"} if layout.outlines else {"angle": angle}
        marks.append(Text(text, place.real, place.imag, size, **style))
    return marks + [Text(side, at.real, at.imag, size, GREY) for side, at in layout.sides.items()]


def _key(edges: _Edges, scale: float) -> dict[str, KeyLine]:
    def line(colour: str, share: float) -> KeyLine:
        return KeyLine(colour, THINNEST + WIDTH * share)

    if (edges.colour == "").all():
        signs = (("+", POSITIVE), ("−", NEGATIVE))
        key = {f"{s}{k * scale:.3g}": line(ink, k) for s, ink in signs for k in (1, 0.25)}
    else:
        key = {f"{n:,}": line(GREY, n / scale) for n in (round(scale), max(round(scale / 4), 1))}
        levels = sorted(set(zip(edges.level, edges.colour, strict=True)))
        key |= {level: line(colour, 0.4) for level, colour in levels}
    kinds = [
        ("directed", edges.directed.any(), KeyLine(arrow=True)),
        ("direction undetermined", edges.undetermined.any(), KeyLine()),
        ("lagged", (edges.lag > 0).any(), KeyLine(dashed=True)),
        ("individual", edges.pale.any(), KeyLine(to_rgba(INK, PALE))),
        *(
            ("subgroup path", True, KeyLine(to_rgba(halo, HALO), 7))
            for halo in sorted(set(edges.halo) - {""})
        ),
    ]
    return key | {name: line for name, present, line in kinds if present}


def _on_layout(
    edges: _Edges,
    names: Sequence[str],
    layout: Layout,
    measure: str,
    scale: float,
    node_colours: str | Sequence[str],
) -> Sketch:
    """Sketch edges on a brain or a circle, with the nodes' names and a key."""
    lines, points = (
        _lines(edges, layout, scale) if len(edges.weight) else ([], np.empty(0, complex))
    )
    labels = place_labels(names, layout, points)
    fills = [node_colours] * len(names) if isinstance(node_colours, str) else node_colours
    marks: list[Mark] = [
        Lines.alike(list(map(as_xy, layout.outlines)), "#dcdcdc", 0.7),
        Lines.alike(list(map(as_xy, layout.arcs())), "#e3e3e3", 13),
        Circles(as_xy(layout.places), layout.radius, fills),
        *lines,
        *_names_and_leaders(labels, layout),
    ]
    low, high = bounds(layout, labels)
    key = _key(edges, scale) if len(edges.weight) else {}
    xlim, ylim, width = (low.real, high.real), (low.imag, high.imag), (high - low).real
    size = (width * points_per_unit(layout), (high - low).imag * points_per_unit(layout))
    return Sketch(marks, xlim, ylim, size, to_scale=True, key_title=measure, key=key)


def _as_matrix(
    edges: _Edges,
    names: Sequence[str],
    networks: Sequence[str] | None,
    *,
    scale: float,
    measure: str,
) -> Sketch:
    """Show targets in rows; lagged connections get a second block, on the right."""
    members = list(by_network(len(names), networks).values())
    order, size = np.concatenate(members), len(names)
    edges = edges.take(np.argsort(np.abs(edges.weight), kind="stable"))
    rows, columns = np.argsort(order)[[edges.target, edges.source]]
    lagged, directed = edges.lag > 0, edges.directed
    starts = [0, size + 1 + size // 20] if lagged.any() else [0]
    cells, shift = np.full((size, starts[-1] + size), np.nan), starts[-1] * lagged
    cells[columns[~directed], (rows + shift)[~directed]] = edges.weight[~directed]
    cells[rows, columns + shift] = edges.weight
    mixed, marked = directed.any() and not directed.all(), np.zeros(cells.shape, bool)
    marked[rows[directed], (columns + shift)[directed]] = mixed
    ordered = [names[k] for k in order]
    matrix = sketch_matrix(
        cells, ordered, measure, scale, directed=bool(directed.any()), marked=marked, starts=starts
    )
    borders, marks = np.cumsum([*map(len, members)])[:-1] - 0.5, list(matrix.marks)
    for start, title in zip(starts, ("Contemporaneous", "Lagged"), strict=False):
        across = [[(start - 0.5, at), (start + size - 0.5, at)] for at in borders]
        down = [[(start + at, -0.5), (start + at, size - 0.5)] for at in borders]
        marks.append(Lines.alike(across + down, FAINT, 0.7))
        if lagged.any():
            marks.append(Text(title, start + (size - 1) / 2, -0.5 - size / 50, va="bottom"))
    if mixed and matrix.x:
        note = "from (a dot marks a direction; the others fill both cells)"
        matrix = replace(matrix, x=replace(matrix.x, label=note))
    return replace(matrix, marks=marks)


def _numbered(edges: pd.DataFrame, regions: Sequence[str], threshold: float) -> _Edges:
    """Return the connections that are to be drawn."""
    numbers = {name: k for k, name in enumerate(regions)}
    ends = [edges[end].tolist() for end in ("source", "target")]
    if unknown := sorted(map(str, {*ends[0], *ends[1]} - numbers.keys())):
        raise UsageError(f"The paths name {', '.join(unknown[:5])}, which regions does not hold.")

    def column(name: str, default: object, kind: type) -> np.ndarray:
        return edges[name].to_numpy(kind) if name in edges else np.full(len(edges), default, kind)

    source, target = (np.array([numbers[name] for name in own], int) for own in ends)
    every = _Edges(
        source,
        target,
        weight=edges["weight"].to_numpy(float),
        lag=column("lag", 0, int),
        directed=column("directed", False, bool),
        pale=column("pale", False, bool),
        halo=column("halo", "", object),
        colour=column("colour", "", object),
        level=column("level", "", object),
        undetermined=~column("directed", True, bool),
    )
    return every.take((np.abs(every.weight) >= threshold) & (source != target))


def _names(regions: Sequence[str], labels: bool | Sequence[str]) -> list[str]:
    if isinstance(labels, bool):
        return short_names(list(map(str, regions))) if labels else [""] * len(regions)
    if len(labels) != len(regions):
        raise UsageError(f"There are {len(labels)} labels for {len(regions)} regions.")
    return list(map(str, labels))


def sketch_connections(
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
) -> Sketch:
    """Sketch a row of ``edges`` for each connection, and a key; see ``plot_network``.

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
    shown, names = _numbered(edges, regions, threshold), _names(regions, labels)
    scale = scale or scale_for(shown.weight)
    if view == "matrix":
        return _as_matrix(shown, names, networks, scale=scale, measure=measure)
    layout = lay_out(len(regions), coordinates, view or "top", networks)
    return _on_layout(shown, names, layout, measure, scale, node_colours)
