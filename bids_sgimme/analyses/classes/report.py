"""The parts of the report that latent profiles and trajectories share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bids_sgimme.analyses.classes.plots import plot_by_class, short
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Listing, Picture, listing, picture
from bids_sgimme.report.canvas import as_svg
from bids_sgimme.report.wording import counted

MOST_PANELS = 12
MOST_ROWS = 1000

CLASS_HEADINGS = {
    "class": "Class",
    "share": "Share",
    "n": "Assigned",
    "certainty": "Mean posterior",
}
CENSUS_HEADINGS = {
    "n_classes": "K",
    "n_modes": "Modes",
    "starts_at_best": "Starts at the best",
    "gap": "Lead over the second",
    "starts_collapsed": "Collapsed",
    "starts_unconverged": "Unconverged",
}
_INTERVAL = {"estimate": "Estimate", "se": "SE", "lower": "95% from", "upper": "to"}
_METHODS = {"bch": "BCH", "draws": "draws", "three_step": "three-step", "one_step": "one-step"}


def wide_picture(name: str, caption: str, draw: Callable[[Any], object], height: float) -> Picture:
    """Return a picture with one axes that spans the page."""
    return replace(picture(name, caption, draw, (11, height)), wide=True)


def named(saved: Saved, name: str) -> pd.DataFrame:
    """Read a table of the user's variables, one of which may even be called n/a."""
    return saved.table(name, ("level",)).fillna({"variable": "n/a"})


def tabulate(caption: str, table: pd.DataFrame, headings: dict[str, str]) -> Listing:
    """List those of the columns that have any value, with criteria to one decimal."""
    if len(table) > MOST_ROWS:
        caption, table = f"{caption}, the first rows of {len(table):,}", table[:MOST_ROWS]
    headings = {k: v for k, v in headings.items() if k in table and table[k].notna().any()}
    headings = {k: v for k, v in headings.items() if table[k].dtype != bool or table[k].any()}
    numeric = [pd.api.types.is_numeric_dtype(table[name]) for name in headings]
    shown = table[list(headings)].copy()
    for name, is_number in zip(headings, numeric, strict=True):
        if shown[name].dtype == bool:
            shown[name] = shown[name].map({True: "yes", False: ""})
        elif name in ("loglik", "aic", "bic", "sabic", "caic", "icl", "expected", "bic_change"):
            shown[name] = shown[name].map("{:.1f}".format, na_action="ignore")
        elif not is_number:
            shown[name] = shown[name].replace(_METHODS if name == "method" else {}).fillna("")
    return replace(listing(caption, shown, headings), numeric=numeric)


def found_classes(saved: Saved, one: str, many: str, asked: int | None) -> str:
    """Say how many classes there are, of what sizes, and how surely people are assigned."""
    sizes, fit = saved.table("classes")["n"], saved.table("fit").query("chosen").iloc[0]
    how = "As asked, there" if asked else "By BIC there"
    if len(sizes) == 1:
        return f"{how} is one {one} among the {sizes.sum():,} people: they form no classes."
    return (
        f"{how} are {len(sizes)} {many}, of {', '.join(map(str, sizes))} people. Entropy is "
        f"{fit['entropy']:.2f}, and {fit['share_certain']:.0%} have a posterior above 0.8."
    )


def left_out(saved: Saved) -> tuple[list[str], Listing]:
    """Return a sentence on the exclusions, if there are any, and their list."""
    table = saved.table("exclusions", ("reason",))
    headings = {"participant_id": "Person", "excluded": "Left out", "reason": "Reason"}
    counts = table["excluded"].value_counts()
    phrases = {
        "participant": "had no usable value",
        "visit": "had a value without a time",
        "regression": "lacked a covariate",
    }
    said = [f"{counted(n, 'person', 'people')} {phrases[kind]}" for kind, n in counts.items()]
    return [f"Left out: {'; '.join(said)}."] * bool(said), tabulate("Left out", table, headings)


def _draw_outcomes(means: pd.DataFrame, figure: Figure) -> None:
    levels = (": " + means["level"].astype("str")).where(means["level"].notna(), "")
    groups = means.groupby(means["variable"] + levels, sort=False)
    grid = figure.subplots(-(-len(groups) // 4), 4, gridspec_kw={"wspace": 0.4, "hspace": 0.6})
    for ax, (name, own) in zip(grid.flat, groups, strict=False):
        plot_by_class(own, ax).set_title(short(name), fontsize=9)
    for ax in grid.flat[len(groups) :]:
        ax.set(frame_on=False, xticks=[], yticks=[])


def _outcomes(saved: Saved, title: str, name: str, eeg: bool) -> list[Chapter]:
    def part(table: str) -> pd.DataFrame:
        rows = named(saved, table)
        return rows[rows["variable"].isin(saved.summary["EegOutcomes"]) == eeg]

    if not saved.has("outcomes") or (means := part("outcomes")).empty:
        return []
    tests = part("tests").dropna(subset="p")
    differing = list(tests["variable"][tests["p_fdr"] <= 0.05])
    which = f" ({', '.join(differing[:8])})" * bool(differing)
    finding = (
        f"{title}: at a false discovery rate of 5%, the classes differ in {len(differing)} of "
        f"{counted(len(tests), 'measure')}{which}."
    )
    panel = means.groupby(["variable", "level"], sort=False, dropna=False).ngroup()
    caption = "Filled: BCH. Open: pseudo-class draws. Bars are 95% intervals."
    caption += f" The first {MOST_PANELS} are drawn." * bool(panel.max() >= MOST_PANELS)
    rows = min(panel.max(), MOST_PANELS - 1) // 4 + 1
    svg = as_svg(partial(_draw_outcomes, means[panel < MOST_PANELS]), (11, 2.3 * rows))
    figure = Picture(name, caption, svg, wide=True)
    head = {"variable": "Measure", "level": "Level", "method": "Method", "class": "Class"}
    test_headings = {"variable": "Measure", "n": "People", "statistic": "χ²", "df": "df"}
    listings = [
        tabulate("Tests of equal means", tests, test_headings | {"p": "p", "p_fdr": "Adjusted p"}),
        tabulate("Means by class", means, head | {"n": "People"} | _INTERVAL),
        tabulate("Differences", part("contrasts"), head | {"other": "Less", **_INTERVAL, "p": "p"}),
    ]
    text = (
        "BCH corrects for people being assigned to the wrong class. Pseudo-class draws do not, "
        "and shrink real differences. A class with under five people has no BCH interval."
    )
    return [Chapter(title, [finding] * bool(len(tests)), text, [figure], listings)]


def _regression(saved: Saved, one: str) -> list[Chapter]:
    if not saved.has("regression"):
        return []
    table = named(saved, "regression")
    headings = {"method": "Method", "class": "Class", "variable": "Covariate", "level": "Level"}
    headings |= _INTERVAL | {"p": "p", "separated": "Separated"}
    text = (
        f"Log odds against class {table['reference'].iloc[0]}, among {table['n'].iloc[0]:,} "
        "people. The three-step regression keeps the classes as they are."
    )
    if moved := saved.summary.get("OneStep"):
        text += f" The one-step regression moved a class mean by up to {moved['Shift']:.2f} SD."
    listings = [tabulate("Class regression", table, headings)]
    return [Chapter(f"What predicts the {one}", [], text, [], listings)]


def outside_chapters(saved: Saved, one: str) -> list[Chapter]:
    """Return the chapters on outcomes, EEG power and covariates by class."""
    return [
        *_outcomes(saved, f"Outcomes by {one}", f"{saved.analysis}outcomes", False),
        *_outcomes(saved, f"EEG power by {one}", f"{saved.analysis}eeg", True),
        *_regression(saved, one),
    ]
