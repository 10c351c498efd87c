"""The chapters on outcomes, EEG power and covariates by class."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures.plots import plot_by_class, short
from bids_sgimme.mixtures.report import INTERVAL_HEADINGS, Kind, named, tabulate
from bids_sgimme.report.blocks import Chapter, Picture, Verdict, strength_of
from bids_sgimme.report.canvas import as_svg
from bids_sgimme.report.wording import counted, joined, p_equals

MAX_PANELS = 12
#: The most variables that get a sentence of their own.
MAX_SENTENCES = 5
_R2 = {"r2_classes": "R², classes", "r2_indicators": "R², indicators"}
_CONTINUUM = " These classes are parts of a continuum, not kinds of people."


def _classes(saved: Saved, kind: Kind) -> str:
    if saved.summary["Continuum"]:
        return f"the {kind.many} that summarise the continuum"
    return f"the {kind.one} classes"


def fdr_verdict(question: str, tests: pd.DataFrame, yes: str, noun: str) -> list[Verdict]:
    """Answer from tests that are corrected together, if any could be made."""
    q = tests["p_fdr"].dropna()
    if q.empty:
        return []
    answer = yes if q.min() <= 0.05 else "No evidence of that."
    evidence = f"{counted(len(q), noun)} tested; smallest {p_equals(q.min(), 'q')}"
    return [Verdict(question, answer, strength_of(q.min()), evidence)]


def _some(names: list[str]) -> str:
    return joined([*names[:3], f"{len(names) - 3} more"] if len(names) > 3 else names or [""])


def _direction(means: pd.DataFrame) -> str:
    """Say where one outcome is highest and lowest, among the classes that were tested."""
    means = means[(means["method"] == "bch") & means["se"].notna()]
    name = means["variable"].iloc[0]
    if means["level"].notna().any():
        excess = means["estimate"] - means.groupby("level")["estimate"].transform("mean")
        top = means.loc[excess.idxmax()]
        return f"The value of {name} is {top['level']} most often in class {top['class']}"
    high, low = (means.loc[at] for at in (means["estimate"].idxmax(), means["estimate"].idxmin()))
    return (
        f"The mean of {name} is highest in class {high['class']} and lowest in class {low['class']}"
    )


def _prediction(row: "pd.Series", source: str) -> str:
    classes, indicators = (max(row[name], 0) for name in _R2)
    return (
        f"The classes predict {classes:.0%} of the variance of {row['variable']}, and {source} "
        f"predict {indicators:.0%}."
    )


def _draw_outcomes(means: pd.DataFrame, figure: Figure) -> None:
    levels = (": " + means["level"].astype("str")).where(means["level"].notna(), "")
    groups = means.groupby(means["variable"] + levels, sort=False)
    grid = figure.subplots(-(-len(groups) // 4), 4, gridspec_kw={"wspace": 0.4, "hspace": 0.6})
    for ax, (name, own) in zip(grid.flat, groups, strict=False):
        plot_by_class(own, ax).set_title(short(name), fontsize=9)
    for ax in grid.flat[len(groups) :]:
        ax.set(frame_on=False, xticks=[], yticks=[])


def _outcome_picture(name: str, means: pd.DataFrame) -> Picture:
    panel = means.groupby(["variable", "level"], sort=False, dropna=False).ngroup()
    caption = "Filled: BCH. Open: pseudo-class draws. Bars are 95% intervals."
    if panel.max() >= MAX_PANELS:
        caption += f" The first {MAX_PANELS} are drawn."
    rows = min(panel.max(), MAX_PANELS - 1) // 4 + 1
    svg = as_svg(partial(_draw_outcomes, means[panel < MAX_PANELS]), (11, 2.3 * rows))
    return Picture(name, caption, svg, wide=True)


def _outcomes(saved: Saved, kind: Kind, source: str, eeg: bool) -> list[Chapter]:
    def part(table: str) -> pd.DataFrame:
        rows = named(saved, table)
        return rows[rows["variable"].isin(saved.summary["EegOutcomes"]) == eeg]

    if not saved.has("prediction") or (prediction := part("prediction")).empty:
        return []
    topic, head = "EEG power" if eeg else "Outcomes", {"variable": "Measure", "n": "People"}
    text = f"R² is the share of variance that a linear regression on {source} predicts in people "
    text += "who were left out of it."
    if not saved.has("outcomes"):
        listing = tabulate("Prediction", prediction, head | {"r2_indicators": "R²"})
        finding = "There are no classes to compare."
        return [Chapter(topic, [finding], text, listings=[listing])]
    means, tests = part("outcomes"), prediction[["variable", "n", *_R2]]
    tests = tests.merge(part("tests").drop(columns="n"), on="variable", how="left")
    differing = list(tests[tests["p_fdr"] <= 0.05].sort_values("p")["variable"])
    directions = [_direction(means[means["variable"] == name]) for name in differing]
    question = f"Do {_classes(saved, kind)} differ in {topic if eeg else 'the outcomes'}?"
    yes = f"Yes, in {_some(differing)}." + "".join(f" {own}." for own in directions[:1])
    findings = [f"{own}." for own in directions[1:MAX_SENTENCES]]
    best = tests.dropna(subset=list(_R2)).nlargest(MAX_SENTENCES, "r2_indicators")
    findings += [_prediction(row, source) for _, row in best.iterrows()]
    text += (
        " Where it is higher than R² from the classes, dividing people loses information. The BCH "
        "method corrects for people being assigned to the wrong class. Pseudo-class draws do not, "
        "and shrink real differences. A class of under five people has no BCH interval."
    )
    statistics = {"test": "Test", "statistic": "Statistic", "df": "df", "df2": "df 2"}
    cells = {"variable": "Measure", "level": "Level", "method": "Method", "class": "Class"}
    pairs = cells | {"other": "Minus class", **INTERVAL_HEADINGS, "df": "df", "p": "p"}
    return [
        Chapter(
            f"{topic} by {kind.one}",
            findings,
            text + (_CONTINUUM if saved.summary["Continuum"] else ""),
            [_outcome_picture(f"{saved.analysis}{'eeg' if eeg else 'outcomes'}", means)],
            [
                tabulate("Tests", tests, head | statistics | {"p": "p", "p_fdr": "q"} | _R2),
                tabulate("Means by class", means, cells | {"n": "People"} | INTERVAL_HEADINGS),
                tabulate("Differences", part("contrasts"), pairs),
            ],
            verdicts=fdr_verdict(question, tests, yes, "measure"),
        )
    ]


def _odds(slopes: pd.DataFrame) -> list[str]:
    """Describe one covariate's clearest coefficient, if it has a clear one."""
    if not slopes["p"].min() <= 0.05:
        return []
    row = slopes.loc[slopes["p"].idxmin()]
    name = row["variable"]
    subject = f"Higher {name}" if pd.isna(row["level"]) else f"Having {name} {row['level']}"
    return [
        f"{subject} goes with {'higher' if row['estimate'] > 0 else 'lower'} odds of class "
        f"{row['class']} against class {row['reference']} (log odds {row['estimate']:.3g})."
    ]


def _regression(saved: Saved, kind: Kind) -> list[Chapter]:
    if not saved.has("regression"):
        return []
    table, verdicts, findings = named(saved, "regression"), [], []
    headings = {"method": "Method", "class": "Class", "variable": "Covariate", "level": "Level"}
    headings |= INTERVAL_HEADINGS | {"p": "p", "separated": "Separated"}
    listings = [tabulate("Class regression", table, headings)]
    if saved.has("regressiontests"):
        tests = named(saved, "regressiontests")
        related = list(tests[tests["p_fdr"] <= 0.05].sort_values("p")["variable"])
        own = table[table["method"] == "three_step"]
        for name in related[:MAX_SENTENCES]:
            findings += _odds(own[own["variable"] == name])
        question = f"Do the covariates predict {_classes(saved, kind)}?"
        yes = " ".join([f"Yes: {_some(related)}.", *findings[:1]])
        verdicts, findings = fdr_verdict(question, tests, yes, "covariate"), findings[1:]
        headings = {"variable": "Covariate", "statistic": "χ²", "df": "df", "p": "p", "p_fdr": "q"}
        listings.insert(0, tabulate("Likelihood-ratio tests", tests, headings))
    text = (
        f"Log odds against class {table['reference'].iloc[0]}, among {table['n'].iloc[0]:,} "
        "people. The three-step regression keeps the classes as they are."
    )
    if moved := saved.summary.get("OneStep"):
        text += f" The one-step regression moved a class mean by up to {moved['Shift']:.2f} SD."
    if table["separated"].any():
        text += " A separated coefficient has no finite estimate, which alone is no evidence."
    text += _CONTINUUM if saved.summary["Continuum"] else ""
    title = f"What predicts the {kind.one}"
    return [Chapter(title, findings, text, listings=listings, verdicts=verdicts)]


def auxiliary_chapters(saved: Saved, kind: Kind, source: str) -> list[Chapter]:
    """Return the chapters on other variables. ``source`` is what the classes were made from."""
    return [
        *_outcomes(saved, kind, source, eeg=False),
        *_outcomes(saved, kind, source, eeg=True),
        *_regression(saved, kind),
    ]
