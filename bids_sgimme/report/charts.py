"""The kinds of sketch that several analyses draw: matrices and histograms."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bids_sgimme.report.canvas import FAINT, INK, SIGNED
from bids_sgimme.report.marks import Dots, Image, Lines, Mark, Polygons
from bids_sgimme.report.sketch import Axis, Sketch, span

#: A matrix names at most this many of its rows and columns.
MOST_TICKS = 30


def sketch_matrix(
    cells: ArrayLike,
    names: Sequence[str],
    measure: str,
    limit: float,
    *,
    signed: bool = True,
    directed: bool = False,
    marked: ArrayLike | None = None,
    starts: Sequence[int] = (0,),
) -> Sketch:
    """Sketch a matrix with the names of its rows and columns, and a colour bar for ``measure``.

    Colours run to ``limit``, from its negative if ``signed`` and otherwise from zero. A
    ``directed`` matrix has sources in columns. ``marked`` says which cells get a dot. Several
    matrices may lie side by side in ``cells``, each from one of the columns ``starts``.
    """
    values, size = np.asarray(cells, float), len(names)
    xlim, ylim = (-0.5, values.shape[1] - 0.5), (size - 0.5, -0.5)
    colours, lowest = (SIGNED, -limit) if signed else ("Greys", 0)
    marks: list[Mark] = [Image(values, (*xlim, *ylim), (lowest, limit), "white", colours, measure)]
    borders = np.array([(0, 0), (size, 0), (size, size), (0, size), (0, 0)]) - 0.5
    marks.append(Lines.alike([borders + np.array([start, 0]) for start in starts], FAINT, 0.7))
    if marked is not None:
        (rows, columns), dot = np.nonzero(np.asarray(marked)), min(5, 120 / size)
        marks += [Dots(columns, rows, "white", 1.25 * dot), Dots(columns, rows, INK, 0.9 * dot)]
    shown = range(0, size, 1 + size // (MOST_TICKS + 1))
    below = {start + k: names[k] for start in starts for k in shown}
    x = Axis("from" if directed else "", below, turned=True)
    y = Axis("to" if directed else "", {k: names[k] for k in shown})
    side = float(np.clip(16 * size, 170, 310))  # in points, so that the names have room
    return Sketch(marks, xlim, ylim, (side * values.shape[1] / size, side), True, x, y)


def sketch_histogram(
    values: ArrayLike, bins: int, line: float, x: str, y: str, size: tuple[float, float]
) -> Sketch:
    """Sketch a histogram with a vertical line, and these labels on its axes."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    ends = (values.min() - 1e-6, values.max() + 1e-6) if len(values) else (line, line + 1e-6)
    counts, edges = np.histogram(values, bins, ends)
    top, bars = 1.05 * max(counts.max(), 1), Polygons.steps(edges, counts, FAINT)
    outline = Lines.alike(bars.corners, FAINT, 1)  # or bars of a narrow range would vanish
    marks: list[Mark] = [bars, outline, Lines.alike([[(line, 0), (line, top)]], INK, 1.5)]
    return Sketch(marks, span(edges, line), (0, top), size, x=Axis(x), y=Axis(y, integers=True))
