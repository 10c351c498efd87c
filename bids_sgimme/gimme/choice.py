"""Which search runs: the refined one, unless the user or the model needs the published one."""

from dataclasses import replace

from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.kernel.model import FORCED
from bids_sgimme.settings.gimme import Gimme

#: Fit indices average over all pairs of regions. Among more regions than this, they look
#: excellent while many paths are still missing.
MOST_JUDGED_BY_FIT = 20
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


def _uncovered(settings: Gimme, layout: Layout) -> list[str]:
    given = layout.start[:, : len(layout.targets)] == FORCED
    parts = {
        f"the model {settings.model!r}": settings.model != "usem",
        f"the scope {settings.scope!r}": settings.scope != "group",
        "models without autoregressions": not settings.ar,
        "multiple solutions": settings.multiple_solutions,
        "fixed values or residual covariances": layout.is_general and settings.model == "usem",
        # The hierarchical model has one value for a pair, which cannot be divided between them.
        "paths that are given in both directions": (given & given.T).any(),
    }
    return [name for name, present in parts.items() if present]


def _changed(settings: Gimme, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if getattr(settings, name) != getattr(Gimme, name)]


def choose_search(settings: Gimme, layout: Layout) -> tuple[Gimme, str | None]:
    """Return the settings as they apply, and a sentence if the refined search had to give way."""
    if settings.as_published:
        return replace(settings, search="published"), None
    note, by_fit = None, len(layout.targets) <= MOST_JUDGED_BY_FIT
    if settings.search == "refined":
        stopping = _changed(settings, FIT_OPTIONS)
        if settings.stop == "model fit":
            stopping.append("stop")
        options = stopping + _changed(settings, STEP_OPTIONS)
        if uncovered := _uncovered(settings, layout):
            note = f"the refined search does not cover {' or '.join(uncovered)}"
        elif options:
            note = f"{' and '.join(options)} {'belong' if options[1:] else 'belongs'} to it"
        else:
            return settings, None
        note, by_fit = f"The published search was used, since {note}.", by_fit and bool(stopping)
    stop = "significance" if settings.stop == "standard" and not by_fit else settings.stop
    return replace(settings, search="published", stop=stop), note
