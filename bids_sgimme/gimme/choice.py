"""Which search runs: the refined one, unless the user or the model needs the published one."""

from dataclasses import replace

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.gimme.inputs.observed import Observed
from bids_sgimme.gimme.inputs.spectra import WHOLE_ROWS
from bids_sgimme.settings.gimme import Gimme

#: Fit indices average over all pairs of regions. Among more regions than this, they look
#: excellent while many paths are still missing.
MOST_JUDGED_BY_FIT = 20
#: The share of people from which any Bartlett factor counts, and the factor that always does.
MANY_FILTERED, PLAINLY_FILTERED = 1 / 3, 3.0
#: Settings of the published search's stopping rule, and of its other steps.
FIT_OPTIONS = ("rmsea_cutoff", "srmr_cutoff", "nnfi_cutoff", "cfi_cutoff", "n_excellent")
STEP_OPTIONS = (
    "similarity",
    "group_correction",
    "individual_correction",
    "direction_cutoff",
    "subgroup_method",
    "subgroup_features",
    "similarity_threshold",
)


def filtered_people(settings: Gimme, smoothness: Floats, denoising: Floats) -> Flags:
    """Say whose series are BOLD, filtered or denoised, from their two factors.

    A filter is applied to many people or leaves a large factor. A small one in a few people is
    chance, as short and persistent series have.
    """
    least = 1.0 if np.mean(smoothness > 1) >= MANY_FILTERED else PLAINLY_FILTERED
    return (smoothness > least) | (denoising > 1) | (settings.signal == "bold")


def _uncovered(settings: Gimme, observed: Observed, filtered: Flags) -> list[str]:
    layout, people = observed.layout, zip(observed.gaps, filtered, strict=True)
    p = len(layout.targets)
    parts = {
        f"the model {settings.model!r}": settings.model != "usem",
        f"the scope {settings.scope!r}": settings.scope != "group",
        "several lags": settings.lags > 1,
        "exogenous variables": layout.nodes != layout.targets,
        "models without autoregressions": not settings.ar,
        "multiple solutions": settings.multiple_solutions,
        "fixed values or residual covariances": layout.is_general and settings.model == "usem",
        "filtered series with many missing cells": any(
            own and gaps is not None and gaps.seen[:p].prod() < WHOLE_ROWS for gaps, own in people
        ),
    }
    return [name for name, present in parts.items() if present]


def _changed(settings: Gimme, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if getattr(settings, name) != getattr(Gimme, name)]


def choose_search(settings: Gimme, observed: Observed, filtered: Flags) -> tuple[Gimme, str | None]:
    """Return the settings as they apply, and a sentence if the refined search had to give way."""
    if settings.as_published:
        return replace(settings, search="published"), None
    note, by_fit = None, len(observed.layout.targets) <= MOST_JUDGED_BY_FIT
    if settings.search == "refined":
        stopping = _changed(settings, FIT_OPTIONS)
        if settings.stop == "model fit":
            stopping.append("stop")
        options = stopping + _changed(settings, STEP_OPTIONS)
        if uncovered := _uncovered(settings, observed, filtered):
            note = f"the refined search does not cover {' or '.join(uncovered)}"
        elif options:
            note = f"{' and '.join(options)} {'belong' if options[1:] else 'belongs'} to it"
        else:
            return settings, None
        note, by_fit = f"The published search was used, since {note}.", by_fit and bool(stopping)
    stop = "significance" if settings.stop == "standard" and not by_fit else settings.stop
    return replace(settings, search="published", stop=stop), note
