"""Figures of the runs' quality, and of the results under other denoising."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from bids_sgimme.report.canvas import FAINT, GREY, INK, PALETTE

#: For the runs that were left out, and for the main strategy.
MARKED = PALETTE[1]


def _rows(axes: Sequence[Axes], labels: Sequence[str], headings: Sequence[str]) -> None:
    """Give panels side by side the same rows, which only the first names."""
    for ax, heading in zip(axes, headings, strict=True):
        ax.set(ylim=(len(labels) - 0.5, -0.5), yticks=[])
        ax.text(0.5, 1.01, heading, transform=ax.transAxes, ha="center", va="bottom")
        ax.xaxis.set_major_locator(MaxNLocator(2))
        ax.spines["left"].set_visible(False)
    axes[0].set_yticks(range(len(labels)), labels)
    axes[0].tick_params(axis="y", length=0)


def draw_runs(
    runs: pd.DataFrame, ranges: pd.DataFrame, headings: Mapping[str, str], axes: Sequence[Axes]
) -> None:
    """Draw a panel for each measure, across its ``ranges``: every run, and then each site's."""
    groups = {"all": runs}
    if runs["site"].nunique() > 1:
        sites = sorted(runs["site"].dropna().unique(), key=lambda name: (len(name), name))
        groups |= {site: runs[runs["site"] == site] for site in sites}
    heights = np.concatenate(
        [k + 0.6 * (np.arange(len(own)) * 0.618 % 1 - 0.5) for k, own in enumerate(groups.values())]
    )
    dots, rows = pd.concat(groups.values()), np.arange(len(groups))
    used = dots["used"].to_numpy()
    for ax, name in zip(axes, headings, strict=True):
        values = dots[name].to_numpy(float)
        ax.update_datalim(np.c_[ranges[name], [0, 0]])
        ax.plot(values[used], heights[used], ".", color=GREY, markersize=4)
        ax.plot(values[~used], heights[~used], "x", color=MARKED, markersize=4, mew=1.3)
        medians = [own[name][own["used"]].median() for own in groups.values()]
        ax.vlines(medians, rows - 0.4, rows + 0.4, color=INK, lw=1.5)
        if name == "coverage":
            ax.set_xlim(-0.05, 1.05)
    _rows(axes, list(groups), list(headings.values()))


def draw_qcfc(pairs: pd.DataFrame, ranges: pd.DataFrame, ax: Axes) -> None:
    """Draw each pair's correlation with motion: against its length, or else as a histogram."""
    placed = pairs.dropna(subset="distance").sort_values("distance")
    if placed["distance"].nunique() <= 2:
        counts, edges = np.histogram(pairs["r"], 20, tuple(ranges["r"]))
        ax.stairs(counts, edges, fill=True, color=FAINT)
        ax.axvline(0, color=INK, lw=0.8)
        ax.set(xlabel="Correlation with motion", ylabel="Pairs of regions")
        return
    ax.update_datalim(ranges[["distance", "r"]].to_numpy())
    ax.plot(placed["distance"], placed["r"], ".", color=GREY, markersize=3, alpha=0.6)
    ends = placed["distance"].iloc[[0, -1]]
    ax.plot(ends, np.polyval(np.polyfit(placed["distance"], placed["r"], 1), ends), color=INK)
    ax.axhline(0, color=INK, lw=0.6, ls=":")
    ax.set(xlabel="Distance between the regions, mm", ylabel="Correlation with motion")


def draw_strategies(
    table: pd.DataFrame,
    ranges: pd.DataFrame,
    alpha: float,
    headings: Mapping[str, str],
    axes: Sequence[Axes],
) -> None:
    """Draw a panel for each measure, with a row for each strategy and a shape for each test."""
    names = table["strategy"].unique().tolist()
    table = table.assign(row=table["strategy"].map(names.index))
    _rows(axes, names, list(headings.values()))
    for ax, name in zip(axes, headings, strict=True):
        ax.axhspan(-0.5, 0.5, color=MARKED, alpha=0.2, lw=0)
        by_test = name in ("p", "pattern_agreement")
        parts = table.groupby("tested", sort=False) if by_test else [("", table)]
        for k, (tested, own) in enumerate(parts):
            style: dict[str, Any] = {
                "color": INK,
                "markersize": 5,
                "mfc": "none" if k else INK,
                "clip_on": False,
            }
            ax.plot(
                own[name],
                own["row"],
                "osD^v<>"[k % 7],
                label=tested if name == "p" else None,
                **style,
            )
        if name == "p":
            ax.axvline(alpha, color=INK, lw=0.6, ls=":")
            ax.set(xscale="log", xlim=(min(ranges["p"].min() / 2, alpha / 10), 1))
            ax.set_xticks([0.001, alpha, 1], ["0.001", f"{alpha:g}", "1"])
            ax.xaxis.set_minor_locator(NullLocator())
            ax.figure.legend(frameon=False, loc="lower center", ncols=4, handletextpad=0)
        else:
            top = 1 if "agreement" in name else 1.1 * max(ranges[name].max(), 0.01)
            ax.set_xlim(min(ranges[name].min(), 0), top)
