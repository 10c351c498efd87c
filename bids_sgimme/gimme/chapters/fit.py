"""The report's chapter on how well each person's model fits."""

from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.plots.drawing import subgroup_names
from bids_sgimme.gimme.plots.people import THRESHOLDS, sketch_fit
from bids_sgimme.report.blocks import Chapter, listing, sketched
from bids_sgimme.report.wording import counted

#: The statuses that mean that something is wrong with a person's model, and what that is.
FAULTS = {
    "last known convergence": "stopped converging when a path was added, so it may lack paths",
    "unstable solution": "is unstable: its series would grow without bound, so read its weights "
    "with care",
    "nonconvergence": "did not converge, so it has no estimates",
}
#: By the usual rules of thumb, a model past both of these fits badly.
POOR_RMSEA, POOR_CFI = 0.08, 0.90


def _poor(fit: pd.DataFrame) -> "pd.Series[bool]":
    return (fit["rmsea"] > POOR_RMSEA) & (fit["cfi"] < POOR_CFI)


def _mostly_poor(fit: pd.DataFrame) -> bool:
    return bool(2 * _poor(fit).sum() > fit["rmsea"].notna().sum())


def _flags(fit: pd.DataFrame) -> list[str]:
    """Mark failed and poor fits. If most fit poorly, mark only those far worse than the rest."""
    marks = np.where(_poor(fit), "poor fit", "")
    if _mostly_poor(fit):
        lower, upper = fit["rmsea"].quantile([0.25, 0.75])
        marks = np.where(fit["rmsea"] > upper + 1.5 * (upper - lower), "worse than the rest", "")
    return list(fit["status"].where(fit["status"].isin(FAULTS), marks))


def _notes(fit: pd.DataFrame) -> list[str]:
    notes, factors = [], fit["n_pairs"] / fit["n_effective"]
    if _mostly_poor(fit):
        notes.append(
            "Since most of those rated fit poorly, only outliers in RMSEA are marked. "
            "These indices are harsh on short series, and on filtered or very smooth ones, which "
            "one lag cannot reproduce whatever the network."
        )
    if singular := int((fit["chisq"].isna() & fit["srmr"].notna()).sum()):
        people = counted(singular, "person", "people")
        notes.append(f"For {people}, the series are too short or smooth for χ² to exist.")
    if factors.max() > 1:
        notes.append(
            "Filtering and denoising leave fewer independent time points, so tests count only the "
            f"effective ones: {(1 / factors).median():.0%} of them in the median person."
        )
    return notes


def fit_chapter(fit: pd.DataFrame, settings: dict[str, Any]) -> Chapter:
    """Describe the table ``fit``, by the thresholds in the settings."""
    limits, needed = {k: settings[f"{k}_cutoff"] for k in THRESHOLDS}, settings["n_excellent"]
    met = sum(fit[k] <= v if k in ("rmsea", "srmr") else fit[k] >= v for k, v in limits.items())
    flags = _flags(fit)
    rated = fit["rmsea"].notna() & fit["cfi"].notna()
    excellent, poor = np.count_nonzero(rated & (met >= needed)), int(_poor(fit).sum())
    finding = (
        f"The model fits excellently for {excellent or 'none'} of {len(fit):,} people, and poorly "
        f"for {poor or 'none'}."
    )
    if not rated.any():
        finding = "Nobody's fit can be rated."
    elif not rated.all():
        finding = (
            f"Fit can be rated for {rated.sum():,} of {len(fit):,} people. Among those, it is "
            f"excellent for {excellent or 'none'} and poor for {poor or 'none'}."
        )
    faults = [
        f"For {counted(count, 'person', 'people')}, the model {what}."
        for status, what in FAULTS.items()
        if (count := flags.count(status))
    ]
    common = bool(fit["status"].isin(FAULTS).mean() > 0.05)
    histograms = [sketch_fit(fit, index, limit) for index, limit in limits.items()]
    caption = f"Fit is excellent when {needed} of the four indices are past their lines."
    names = subgroup_names(fit)
    who = ["participant_id", "subgroup"] if len(names) > 1 else ["participant_id"]
    headings = GLOSSARY.headed(
        *who, "n_pairs", "n_effective", "n_paths", "chisq", "df", *THRESHOLDS
    )
    text = f"Fit is poor if RMSEA is above {POOR_RMSEA} and CFI below {POOR_CFI:.2f}."
    if settings.get("search") == "refined":
        text += (
            " These indices rate the drawn paths alone, as a unified SEM. They played no part in "
            "the search, and held-out prediction is the better check of the networks."
        )
    return Chapter(
        "Each person's fit",
        findings=[finding if common else " ".join([finding, *faults]), *_notes(fit)],
        cautions=faults if common else [],
        text=text,
        pictures=[sketched("fit", caption, *histograms)],
        listings=[
            listing(
                "Fit by person", fit.assign(subgroup=fit["subgroup"].map(names)), headings, flags
            )
        ],
        diagnostic=True,
    )
