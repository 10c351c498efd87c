"""Figures of the runs' quality, and of the results under other denoising."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_sgimme.report.canvas import GREY, INK, PALETTE
from bids_sgimme.report.charts import sketch_histogram
from bids_sgimme.report.marks import Dots, Lines, Mark, Polygons
from bids_sgimme.report.sketch import Axis, KeyLine, Sketch, span

#: For the runs that were left out, and for the main strategy.
MARKED = PALETTE[1]
_TEST_COLOURS = (INK, *(colour for colour in PALETTE if colour != MARKED))


def _panel(
    marks: Sequence[Mark], xlim: tuple[float, float], rows: Sequence[str], heading: str, first: bool
) -> Sketch:
    """Return one of several narrow panels with the same rows, which only the first names."""
    y, size = Axis(names=dict(enumerate(rows))) if first else None, (92, 20 * max(len(rows), 2))
    title = textwrap.fill(heading, 16)
    return Sketch(marks, xlim, (len(rows) - 0.5, -0.5), size, x=Axis(), y=y, title=title)


def sketch_runs(
    runs: pd.DataFrame, ranges: pd.DataFrame, headings: Mapping[str, str]
) -> Iterator[Sketch]:
    """Sketch a panel for each measure, across its ``ranges``: every run, and then each site's."""
    groups = {"all": runs}
    if runs["site"].nunique() > 1:
        sites = sorted(runs["site"].dropna().unique(), key=lambda name: (len(name), name))
        groups |= {site: runs[runs["site"] == site] for site in sites}
    heights = np.concatenate(
        [k + 0.6 * (np.arange(len(own)) * 0.618 % 1 - 0.5) for k, own in enumerate(groups.values())]
    )
    dots = pd.concat(groups.values())
    used = dots["used"].to_numpy()
    for panel, (name, heading) in enumerate(headings.items()):
        values = dots[name].to_numpy(float)
        medians = [own[name][own["used"]].median() for own in groups.values()]
        marks: list[Mark] = [
            Dots(values[used], heights[used], GREY, 2.5),
            Dots(values[~used], heights[~used], MARKED, 4, crosses=True),
            Lines.alike([[(m, k - 0.4), (m, k + 0.4)] for k, m in enumerate(medians)], INK, 1.5),
        ]
        xlim = span((0, 1) if name == "coverage" else ranges[name])
        yield _panel(marks, xlim, list(groups), heading, panel == 0)


def sketch_qcfc(pairs: pd.DataFrame, ranges: pd.DataFrame) -> Sketch:
    """Sketch each pair's correlation with motion: against its length, or else as a histogram."""
    placed, label, size = pairs.dropna(subset="distance"), "Correlation with motion", (280, 165)
    if placed["distance"].nunique() <= 2:
        histogram = sketch_histogram(pairs["r"], 20, 0, label, "Pairs of regions", size)
        return replace(histogram, xlim=span(ranges["r"], 0))
    distance, xlim = placed["distance"], span(ranges["distance"])
    ends = distance.min(), distance.max()
    trend = np.polyval(np.polyfit(distance, placed["r"], 1), ends)
    marks: list[Mark] = [
        Dots(distance, placed["r"], f"{GREY}a0", 2),
        Lines.alike([np.c_[ends, trend]], INK, 1.5),
        Lines.alike([np.c_[xlim, (0, 0)]], INK, 0.6, dashed=True),
    ]
    x = Axis("Distance between the regions, mm")
    return Sketch(marks, xlim, span(ranges["r"], trend, 0), size, x=x, y=Axis(label))


def sketch_strategies(
    table: pd.DataFrame, ranges: pd.DataFrame, alpha: float, headings: Mapping[str, str]
) -> Iterator[Sketch]:
    """Sketch a panel for each measure, with a row for each strategy and a colour for each test."""
    names = table["strategy"].unique().tolist()
    table = table.assign(row=table["strategy"].map(names.index))
    tests = table["tested"].dropna().unique() if "tested" in table else []
    colours = {test: _TEST_COLOURS[k % len(_TEST_COLOURS)] for k, test in enumerate(tests)}
    for panel, (name, heading) in enumerate(headings.items()):
        values, top = table[name], 1 if "agreement" in name else max(ranges[name].max(), 0.01)
        xlim = span(ranges[name], 0, top)
        if name == "p":
            values, xlim = np.log10(values), span(np.log10([ranges["p"].min(), alpha / 10, 1]))
        marks: list[Mark] = [Polygons.steps(xlim, [0.5], f"{MARKED}33", -0.5)]
        by_test = name in ("p", "pattern_agreement")
        for tested, own in table.groupby("tested", sort=False) if by_test else [("", table)]:
            marks.append(Dots(values[own.index], own["row"], colours.get(tested, INK), 5))
        sketch = _panel(marks, xlim, names, heading, panel == 0)
        if name == "p":
            level = Lines.alike([np.c_[np.log10([alpha] * 2), sketch.ylim]], INK, 0.6, dashed=True)
            ticks = {np.log10(p): f"{p:g}" for p in (0.001, alpha, 1) if np.log10(p) >= xlim[0]}
            sketch = replace(sketch, marks=[*marks, level], x=Axis(names=ticks))
        if panel == len(headings) - 1 and len(colours) > 1:
            sketch = replace(sketch, key={test: KeyLine(ink, 5) for test, ink in colours.items()})
        yield sketch
