"""The analyses, in the order in which they run and are reported. To add one, list it here.

Each is imported only when a command runs it, or a report shows it.
"""

import functools
from collections.abc import Collection, Sequence
from pathlib import Path
from pkgutil import resolve_name

from bids_sgimme.report.reporter import Reporter
from bids_sgimme.settings import Settings
from bids_sgimme.study.analysis import AnyAnalysis

_ALL = ("app", "fit", "ergodicity")

# By name: where it is defined, and the commands that run it if the settings want it.
#: Run on each study: each task and session, or each set of tables.
STUDY_ANALYSES = {
    "study": ("study.run:STUDY", _ALL),
    "gimme": ("gimme.run:GIMME", _ALL),
    "prior": ("gimme.prior:PRIOR", ("app", "fit")),
    "replication": ("comparison.run_replication:REPLICATION", _ALL),
    "comparison": ("comparison.run:COMPARISON", _ALL),
    "modulation": ("tasks.run:MODULATION", _ALL),
    "screen": ("comparison.run_screen:SCREEN", _ALL),
    "ergodicity": ("ergodicity.run:ERGODICITY", ("app", "ergodicity")),
    "quality": ("quality.run:QUALITY", _ALL),
    "plan": ("plan.run:PLAN", ("plan",)),
    "inclusion": ("study.inclusion:INCLUSION", _ALL),
}
#: Run once, when all studies are done.
DATASET_ANALYSES = {
    "recovery": ("gimme.recovery.run:RECOVERY", ("app", "fit")),
    "eegcomparison": ("comparison.eeg.run:EEG_COMPARISON", ("app",)),
    "conditions": ("comparison.run_conditions:PAIRED", _ALL),
    "denoising": ("quality.denoising:DENOISING", ("app",)),
    "profiles": ("mixtures.run:PROFILES", ("app", "profiles")),
    "growth": ("mixtures.run:GROWTH", ("app", "growth")),
    "mixtures": ("mixtures.crossing:crossing_of", ("app",)),
    "attrition": ("study.attrition:ATTRITION", (*_ALL, "profiles", "growth")),
}
ANALYSES = STUDY_ANALYSES | DATASET_ANALYSES


@functools.cache
def analysis_named(name: str) -> AnyAnalysis:
    """Import an analysis. A function in its place makes it from all those before it."""
    found = resolve_name(f"bids_sgimme.{ANALYSES[name][0]}")
    earlier = list(ANALYSES)[: list(ANALYSES).index(name)]
    return found([analysis_named(own) for own in earlier]) if callable(found) else found


def analyses_of(command: str) -> list[AnyAnalysis]:
    """Return the analyses that a command runs, if the settings want them."""
    return [analysis_named(name) for name, (_, commands) in ANALYSES.items() if command in commands]


def wanted_analyses(command: str, settings: Settings) -> list[AnyAnalysis]:
    """Return those that follow the gathering of the studies, under these settings."""
    wanted = [own for own in analyses_of(command) if own.name != "study" and own.wanted(settings)]
    return [own for own in wanted if own.run_share] if settings.workflow.part() else wanted


def reporters_of(names: Collection[str] | None = None) -> list[Reporter]:
    """Return what reports on the results of these names, or on any, in the report's order."""
    reporters: list[Reporter] = [
        analysis_named(name) for name in ANALYSES if names is None or name in names
    ]
    if names is None or set(names) - ANALYSES.keys():
        from bids_sgimme.signals.registry import SIGNALS

        at = 1 if reporters and reporters[0].name == "study" else 0
        reporters[at:at] = [reporter for signal in SIGNALS for reporter in signal.reporters]
    return reporters


def check_variables(
    variables: list[str],
    events: Sequence[Path | None],
    settings: Settings,
    analyses: Sequence[AnyAnalysis],
) -> None:
    """Refuse settings that do not fit these variables and events, before any work is done."""
    for analysis in analyses:
        if analysis.check and analysis.wanted(settings):
            analysis.check(variables, events, settings)
