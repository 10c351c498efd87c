"""The parts of the report that latent profiles and trajectories share."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures.plots import plot_by_class, short
from bids_sgimme.report.blocks import (
    Chapter,
    Listing,
    Picture,
    Sample,
    Verdict,
    listing,
    picture,
    strength_of,
)
from bids_sgimme.report.canvas import as_svg
from bids_sgimme.report.wording import counted, joined, p_equals, rounded_p, sized

MAX_PANELS = 12

CLASS_HEADINGS = {
    "class": "Class",
    "share": "Share",
    "n": "Assigned",
    "certainty": "Mean posterior",
}
OPTIMA_HEADINGS = {
    "n_classes": "K",
    "n_modes": "Modes",
    "starts_at_best": "Starts at the best",
    "gap": "Lead over the second",
    "starts_collapsed": "Collapsed",
    "starts_unconverged": "Unconverged",
}
_INTERVAL = {"estimate": "Estimate", "se": "SE", "lower": "CI low", "upper": "CI high"}
_METHODS = {"bch": "BCH", "draws": "draws", "three_step": "three-step", "one_step": "one-step"}
_NAMES = {"method": _METHODS, "test": {"chi-square": "χ²", "Welch F": "Welch's F"}}


def wide_picture(name: str, caption: str, draw: Callable[[Any], object], height: float) -> Picture:
    """Return a picture with one axes that spans the page."""
    return replace(picture(name, caption, draw, (11, height)), wide=True)


def named(saved: Saved, name: str) -> pd.DataFrame:
    """Read a table of the user's variables, one of which may even be called n/a."""
    return saved.table(name, ("level",)).fillna({"variable": "n/a"})


def tabulate(caption: str, table: pd.DataFrame, headings: dict[str, str]) -> Listing:
    """List those of the columns that have any value, with criteria to one decimal."""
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
            shown[name] = shown[name].replace(_NAMES.get(name, {})).fillna("")
    return replace(listing(caption, shown, headings), numeric=numeric)


def class_verdict(saved: Saved, question: str, many: str, asked: int | None) -> Verdict:
    """Say whether there are classes, of what sizes, and by which standard."""
    about, sizes = saved.summary, saved.table("classes")["n"]
    found = f"{sized(many, list(sizes))}."
    found = found if len(sizes) > 1 else f"The {sizes.sum():,} people form no classes."
    if asked:
        return Verdict(question, f"As asked: {found}", evidence="the analyst chose the number")
    if "ClassesSupported" not in about:
        return Verdict(question, f"By BIC: {found}", evidence="no test that classes exist")
    p, by_bic = about["ExistenceP"], about["ClassesByBIC"]
    evidence = "one class has the lowest BIC"
    if p is not None:
        evidence = f"test for gaps between classes: {p_equals(p)}"
        evidence += f"; BIC alone would take {by_bic} classes" * (by_bic != len(sizes))
    if len(sizes) == 1:
        return Verdict(question, "No evidence of classes: one population.", "none", evidence)
    return Verdict(question, f"Yes: {found}", strength_of(p), evidence)


def class_findings(saved: Saved, flag: str) -> list[str]:
    """Say how surely people are assigned, and what became of the classes that BIC adds."""
    about, fit = saved.summary, saved.table("fit").query("chosen").iloc[0]
    found = [
        f"Entropy is {fit['entropy']:.2f}, and {fit['share_certain']:.0%} of people have a "
        "posterior above 0.8."
    ] * bool(fit["n_classes"] > 1)
    if about.get("ClassesByBIC", 0) > about.get("ClassesSupported", math.inf):
        found.append(
            f"BIC is lowest with {about['ClassesByBIC']} classes, but no gap was found between "
            "some of them. Skew, floors, ratings and correlated measures have that effect in one "
            "population, and so do real classes that overlap much. BIC's partition is in the "
            f"column bic_class, and {flag} describes it."
        )
    return found


def gap_listings(saved: Saved) -> list[Listing]:
    """Return the evidence of the test that classes exist, if it was made."""
    if not saved.has("gaps"):
        return []
    headings = {"n_classes": "K", "class": "Class", "other": "Neighbour"}
    headings |= {"mahalanobis": "Distance, SD", "density_ratio": "Density between / within"}
    return [tabulate("Gaps between classes", saved.table("gaps"), headings | {"gap_z": "z"})]


def left_out(saved: Saved) -> tuple[Sample, Listing]:
    """Return who was analysed, and the list of exclusions."""
    table = saved.table("exclusions", ("reason",))
    headings = {"participant_id": "Person", "excluded": "Left out", "reason": "Reason"}
    counts = table["excluded"].value_counts()
    phrases = {
        "participant": "no usable value",
        "visit": "only a visit, which has no time",
        "regression": "only from the regression, for lack of a covariate",
    }
    said = [f"{counted(n, 'person', 'people')}: {phrases[kind]}" for kind, n in counts.items()]
    sample = Sample(int(saved.table("classes")["n"].sum()), variables="", left_out=said)
    return sample, tabulate("Left out", table, headings)


def _draw_outcomes(means: pd.DataFrame, figure: Figure) -> None:
    levels = (": " + means["level"].astype("str")).where(means["level"].notna(), "")
    groups = means.groupby(means["variable"] + levels, sort=False)
    grid = figure.subplots(-(-len(groups) // 4), 4, gridspec_kw={"wspace": 0.4, "hspace": 0.6})
    for ax, (name, own) in zip(grid.flat, groups, strict=False):
        plot_by_class(own, ax).set_title(short(name), fontsize=9)
    for ax in grid.flat[len(groups) :]:
        ax.set(frame_on=False, xticks=[], yticks=[])


def _outcomes(saved: Saved, one: str, eeg: bool) -> list[Chapter]:
    def part(table: str) -> pd.DataFrame:
        rows = named(saved, table)
        return rows[rows["variable"].isin(saved.summary["EegOutcomes"]) == eeg]

    if not saved.has("outcomes") or (means := part("outcomes")).empty:
        return []
    tests = part("tests").dropna(subset="p")
    differing = list(tests["variable"][tests["p_fdr"] <= 0.05])
    shown = differing[:3] + [f"{len(differing) - 3} more"] * (len(differing) > 3)
    verdict = Verdict(
        question=f"Do the {one} classes differ in {'EEG power' if eeg else 'the outcomes'}?",
        answer=f"Yes, in {joined(shown)}." if differing else "No evidence that they do.",
        strength=strength_of(tests["p_fdr"].min()),
        evidence=f"{counted(len(tests), 'measure')} tested; smallest q = "
        f"{rounded_p(tests['p_fdr'].min())}",
    )
    panel = means.groupby(["variable", "level"], sort=False, dropna=False).ngroup()
    caption = "Filled: BCH. Open: pseudo-class draws. Bars are 95% intervals."
    caption += f" The first {MAX_PANELS} are drawn." * bool(panel.max() >= MAX_PANELS)
    rows = min(panel.max(), MAX_PANELS - 1) // 4 + 1
    svg = as_svg(partial(_draw_outcomes, means[panel < MAX_PANELS]), (11, 2.3 * rows))
    figure = Picture(f"{saved.analysis}{'eeg' if eeg else 'outcomes'}", caption, svg, wide=True)
    head = {"variable": "Measure", "level": "Level", "method": "Method", "class": "Class"}
    test_headings = {"variable": "Measure", "n": "People"}
    if "test" in tests:  # without that column, the statistic is not the one behind p
        test_headings |= {"test": "Test", "statistic": "Statistic", "df": "df", "df2": "df 2"}
    listings = [
        tabulate("Tests of equal means", tests, test_headings | {"p": "p", "p_fdr": "q"}),
        tabulate("Means by class", means, head | {"n": "People"} | _INTERVAL),
        tabulate(
            "Differences",
            part("contrasts"),
            head | {"other": "Minus class", **_INTERVAL, "df": "df", "p": "p"},
        ),
    ]
    text = (
        "The BCH method corrects for people being assigned to the wrong class. Pseudo-class draws "
        "do not, and shrink real differences. A class of under five people has no BCH interval."
    )
    title = f"{'EEG power' if eeg else 'Outcomes'} by {one}"
    return [Chapter(title, [], text, [figure], listings, verdicts=[verdict] * bool(len(tests)))]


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
    slopes = table[
        (table["method"] == table["method"].iloc[0]) & (table["variable"] != "intercept")
    ]
    related = list(slopes["variable"][(slopes["p"] <= 0.05) | slopes["separated"]].unique())
    finding = (
        f"The classes differ in {joined(related)}" if related else "No covariate predicts class"
    )
    finding += " (p ≤ 0.05, uncorrected)."
    return [Chapter(f"What predicts the {one}", [finding], text, [], listings)]


def auxiliary_chapters(saved: Saved, one: str) -> list[Chapter]:
    """Return the chapters on outcomes, EEG power and covariates by class."""
    return [
        *_outcomes(saved, one, eeg=False),
        *_outcomes(saved, one, eeg=True),
        *_regression(saved, one),
    ]
