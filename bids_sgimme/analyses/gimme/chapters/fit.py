"""The report's chapter on how well each person's model fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.analyses.gimme.plots.people import THRESHOLDS, plot_fit
from bids_sgimme.report.blocks import Chapter, listing, picture


def fit_chapter(fit: pd.DataFrame, settings: dict[str, Any]) -> Chapter:
    """Describe the table ``fit``, by the thresholds that the search used."""
    limits, needed = {k: settings[f"{k}_cutoff"] for k in THRESHOLDS}, settings["n_excellent"]
    met = sum(fit[k] <= v if k in ("rmsea", "srmr") else fit[k] >= v for k, v in limits.items())
    findings = [
        f"The model fits excellently for {np.count_nonzero(met >= needed)} of {len(fit)} people."
    ]
    if singular := int((fit["chisq"].isna() & fit["srmr"].notna()).sum()):
        findings.append(f"For {singular}, the series are too short or smooth for χ² to exist.")
    factors = fit["n_pairs"] / fit["n_effective"]
    if factors.max() > 1:
        findings.append(
            "To allow for filtering and denoising, tests divide the number of "
            f"time points by a factor: median {factors.median():.1f}, range {factors.min():.1f} to "
            f"{factors.max():.1f}."
        )
    elif not settings["as_published"]:
        findings.append("The series are not unduly smooth: the factor that allows for it is 1.")
    for status, what in (
        ("unstable solution", "is unstable, so read its weights with care"),
        ("nonconvergence", "did not converge, so it has no estimates"),
    ):
        if count := int((fit["status"] == status).sum()):
            findings.append(f"For {count}, the model {what}.")

    def draw(axes: Sequence[Axes]) -> None:
        for index, ax in zip(THRESHOLDS, axes, strict=True):
            plot_fit(fit, index, ax, limits[index])
        axes[0].set_ylabel("people")

    caption = f"Fit is excellent when {needed} of the four indices are past their dotted lines."
    headings = {"participant_id": "Person", "subgroup": "Subgroup", "status": "Status"}
    headings |= {"n_pairs": "Pairs", "n_effective": "Effective", "n_paths": "Paths"}
    headings |= {"chisq": "χ²", "df": "df"}
    headings |= {index: index.upper() for index in THRESHOLDS}
    return Chapter(
        "Each person's fit",
        [" ".join(findings)],
        pictures=[picture("fit", caption, draw, (11, 1.9), panels=4)],
        listings=[listing("Fit by person", fit, headings)],
    )
