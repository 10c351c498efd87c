"""The plan's chapter, its figure, and the paragraph for a grant."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bids_sgimme import __version__
from bids_sgimme.comparison.inference import POWER
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, Verdict, listing
from bids_sgimme.report.canvas import FAINT, as_svg, colour_of
from bids_sgimme.report.wording import counted, joined

Tables = Mapping[str, pd.DataFrame]
_SCENARIO = {"n_connections": "Connections that differ", "d": "d", "length": "Length"}
#: The figure shows at most this many effect sizes, and this many numbers of connections.
MAX_PANELS = 4


def _people(needed: float, power: pd.DataFrame) -> str:
    """Word a number of people that may lie beyond the sizes that were tried."""
    if pd.isna(needed):
        return f"more than {power['n_people'].max():,}"
    return f"{needed:,.0f} or fewer" if needed == power["n_people"].min() else f"{needed:,.0f}"


def _length(row: "pd.Series") -> str:
    if pd.isna(row["minutes"]):
        return f"{row['time_points']:,.0f} time points"
    return f"{row['minutes']:.3g} minutes"


def _scenario(tables: Tables) -> tuple[pd.DataFrame, "pd.Series"]:
    """Return the people needed for the middle effect size, and the length nearest the pilot's."""
    needed, lengths = tables["needed"], tables["lengths"]
    d = needed["d"].drop_duplicates().quantile(0.5, interpolation="lower")
    return needed[needed["d"] == d], lengths.loc[(lengths["length"] - 1).abs().idxmin()]


def _headline(tables: Tables) -> str:
    needed, length = _scenario(tables)
    own = needed[needed["length"] == length["length"]]
    cases = [
        f"{_people(row.n_people, tables['power'])} people if "
        f"{counted(row.n_connections, 'connection differs', 'connections differ')}"
        for row in own.itertuples()
    ]
    return (
        f"With {_length(length)} for each person, {POWER:.0%} power for a difference of d = "
        f"{own['d'].iloc[0]:g} between two equal groups takes {joined(cases)}."
    )


def _longer(tables: Tables) -> str:
    """Say what the next longer series would give, if one was tried."""
    (needed, usual), lengths = _scenario(tables), tables["lengths"]
    if (longer := lengths[lengths["length"] > usual["length"]]).empty:
        return ""
    length = longer.iloc[0]
    own = needed["n_people"][needed["length"] == length["length"]]
    text = (
        f" With {_length(length)}, the same difference takes "
        f"{joined([_people(n, tables['power']) for n in own])} people"
    )
    low, high = length[["reliability_low", "reliability_high"]]
    return f"{text}, and the reliability to expect is {low:.2f} to {high:.2f}."


def grant_paragraph(about: Mapping[str, Any], tables: Tables) -> str:
    """Return the justification of a sample size."""
    adjusted = f", adjusted for {joined(about['AdjustedFor'])}" if about["AdjustedFor"] else ""
    return (
        f"Power was estimated by simulation (bids-sgimme {__version__}) from a pilot of "
        f"{about['People']:,} people, whose networks had {about['Connections']:,} connections with "
        f"a median split-half reliability of {about['Reliability']:.2f}. Samples were drawn with "
        "the pilot's variances and correlations, and a difference of a stated size was planted on "
        "randomly chosen connections; no effect that was observed in the pilot was assumed. The "
        f"groups were compared by a permutation test of the whole network at α = "
        f"{about['Alpha']:g}{adjusted}. Cohen's d refers to the standard deviation of the pilot's "
        f"median connection ({about['TypicalSD']:.2g}). {_headline(tables)}{_longer(tables)}"
    )


def _draw_power(power: pd.DataFrame, lengths: pd.DataFrame, figure: Figure) -> None:
    """Give each number of connections a row, each effect size a column, and each length a line."""
    counts, sizes = (power[name].unique().tolist() for name in ("n_connections", "d"))
    grid = figure.subplots(len(counts), len(sizes), sharex=True, sharey=True, squeeze=False)
    for (count, d), panel in power.groupby(["n_connections", "d"]):
        ax = grid[counts.index(count), sizes.index(d)]
        ax.axhline(POWER, color=FAINT, linestyle=":")
        for k, (_, length) in enumerate(lengths.iterrows(), 1):
            own = panel[panel["length"] == length["length"]]
            name = _length(length) + (" (pilot)" if length["length"] == 1 else "")
            ax.plot(own["n_people"], own["power"], ".-", color=colour_of(k), label=name)
        ax.set_title(f"d = {d:g} on {counted(count, 'connection')}", fontsize=9)
    ticks = power["n_people"].drop_duplicates().sort_values()
    ticks = ticks[:: 1 + len(ticks) // 6].tolist()
    grid[0, 0].set(xscale="log", ylim=(0, 1.03))
    grid[0, 0].set_xticks(ticks, list(map(str, ticks)))
    grid[0, 0].set_xticks([], minor=True)
    grid[0, -1].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    for ax in grid[-1]:
        ax.set(xlabel="people in all")
    for ax in grid[:, 0]:
        ax.set(ylabel="power")
    figure.subplots_adjust(hspace=0.3)


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on how many people the next study needs."""
    tables = {name: saved.table(name) for name in ("power", "needed", "lengths")}
    power, needed, lengths = tables.values()
    drawn = power
    for name in ("n_connections", "d"):
        drawn = drawn[drawn[name].isin(drawn[name].unique()[:MAX_PANELS])]
    size = (9.5, 2.6 * drawn["n_connections"].nunique())
    caption = f"Power of the whole-network test. The dotted line is {POWER:.0%}."
    figure = Picture(
        "power", caption, as_svg(partial(_draw_power, drawn, lengths), size), wide=True
    )
    tests = {"n_people": "Whole network", "n_people_connection": "A given connection"}
    worded = needed.assign(**{k: [_people(n, power) for n in needed[k]] for k in tests})
    chances = {"n_people": "People", "power": "Whole network"}
    chances |= {"power_connection": "A given connection"}
    lasting = {"length": "Length", "time_points": "Time points"}
    lasting |= {"minutes": "Minutes"} if lengths["minutes"].notna().any() else {}
    lasting |= {"reliability_low": "Reliability from", "reliability_high": "to"}
    evidence = f"simulated from this pilot of {saved.summary['People']:,} people"
    return [
        Chapter(
            "How many people",
            [f"For a grant: {saved.summary['Paragraph']}"],
            "Choose the smallest difference that would matter, not one that this pilot found: "
            "significant effects in a small study are overestimates. Length is a multiple of the "
            "pilot's, and a given connection must survive family-wise correction. Reliability is "
            "that within one session; between days it is lower.",
            [figure],
            [
                listing(f"People for {POWER:.0%} power", worded, _SCENARIO | tests),
                listing("Reliability by length", lengths, lasting),
                listing("Power", power, _SCENARIO | chances),
            ],
            verdicts=[
                Verdict(
                    "How many people does the next study need?",
                    _headline(tables),
                    evidence=evidence,
                )
            ],
        )
    ]
