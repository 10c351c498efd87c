"""The report's chapter on how well each person's model fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.plots.people import THRESHOLDS, plot_fit
from bids_sgimme.report.blocks import Chapter, listing, picture
from bids_sgimme.report.wording import counted

_FAULTS = {
    "unstable solution": "is unstable, so read its weights with care",
    "nonconvergence": "did not converge, so it has no estimates",
}
#: By the usual rules of thumb, a model past both of these fits badly.
POOR_RMSEA, POOR_CFI = 0.08, 0.90


def _poor(fit: pd.DataFrame) -> "pd.Series[bool]":
    return (fit["rmsea"] > POOR_RMSEA) & (fit["cfi"] < POOR_CFI)


def _flags(fit: pd.DataFrame) -> list[str]:
    """Mark failed and poor fits. If most fit poorly, mark only those far worse than the rest."""
    poor = _poor(fit)
    marks = np.where(poor, "poor fit", "")
    if poor.mean() > 0.5:
        lower, upper = fit["rmsea"].quantile([0.25, 0.75])
        marks = np.where(fit["rmsea"] > upper + 1.5 * (upper - lower), "worse than the rest", "")
    return list(fit["status"].where(fit["status"].isin(_FAULTS), marks))


def _notes(fit: pd.DataFrame) -> list[str]:
    notes, factors = [], fit["n_pairs"] / fit["n_effective"]
    if _poor(fit).mean() > 0.5:
        notes.append(
            "Since most fit poorly, only those whose RMSEA is an outlier are marked. Filtered or "
            "very smooth series fit poorly whatever the network, as one lag cannot reproduce them."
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
    finding = (
        f"The model fits excellently for {np.count_nonzero(met >= needed):,} of {len(fit):,} "
        f"people, and poorly for {_poor(fit).sum() or 'none'}."
    )
    faults = [
        f"For {counted(count, 'person', 'people')}, the model {what}."
        for status, what in _FAULTS.items()
        if (count := flags.count(status))
    ]
    common = bool(fit["status"].isin(_FAULTS).mean() > 0.05)

    def draw(axes: Sequence[Axes]) -> None:
        for index, ax in zip(THRESHOLDS, axes, strict=True):
            plot_fit(fit, index, ax, limits[index])
        axes[0].set_ylabel("people")

    caption = f"Fit is excellent when {needed} of the four indices are past their lines."
    who = ["participant_id", "subgroup"] if fit["subgroup"].nunique() > 1 else ["participant_id"]
    headings = GLOSSARY.headed(
        *who, "n_pairs", "n_effective", "n_paths", "chisq", "df", *THRESHOLDS
    )
    return Chapter(
        "Each person's fit",
        findings=[finding if common else " ".join([finding, *faults]), *_notes(fit)],
        cautions=faults if common else [],
        text=f"Fit is poor if RMSEA is above {POOR_RMSEA} and CFI below {POOR_CFI:.2f}.",
        pictures=[picture("fit", caption, draw, (10, 1.8), panels=4)],
        listings=[listing("Fit by person", fit, headings, flags)],
        diagnostic=True,
    )
