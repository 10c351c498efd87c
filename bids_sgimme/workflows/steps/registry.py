"""The analyses, in the order in which they run and are reported. To add one, list it here."""

from collections.abc import Sequence
from pathlib import Path

from bids_sgimme.comparison.eeg.run import EEG_COMPARISON
from bids_sgimme.comparison.run import COMPARISON
from bids_sgimme.comparison.run_conditions import PAIRED
from bids_sgimme.comparison.run_replication import REPLICATION
from bids_sgimme.comparison.run_screen import SCREEN
from bids_sgimme.ergodicity.run import ERGODICITY
from bids_sgimme.gimme.prior import PRIOR
from bids_sgimme.gimme.recovery.run import RECOVERY
from bids_sgimme.gimme.run import GIMME
from bids_sgimme.mixtures.crossing import crossing_of
from bids_sgimme.mixtures.run import GROWTH, PROFILES
from bids_sgimme.quality.denoising import DENOISING
from bids_sgimme.quality.run import QUALITY
from bids_sgimme.settings import Settings
from bids_sgimme.study.analysis import AnyAnalysis
from bids_sgimme.study.inclusion import INCLUSION
from bids_sgimme.study.run import STUDY

#: Run on each study: each task and session, or each set of tables.
STUDY_ANALYSES: tuple[AnyAnalysis, ...] = (
    STUDY,
    GIMME,
    PRIOR,
    REPLICATION,
    COMPARISON,
    SCREEN,
    ERGODICITY,
    QUALITY,
    INCLUSION,
)
#: Run once, when all studies are done.
DATASET_ANALYSES: tuple[AnyAnalysis, ...] = (
    RECOVERY,
    EEG_COMPARISON,
    PAIRED,
    DENOISING,
    PROFILES,
    GROWTH,
)
DATASET_ANALYSES += (crossing_of([*STUDY_ANALYSES, *DATASET_ANALYSES]),)

ANALYSES: dict[str, AnyAnalysis] = {a.name: a for a in (*STUDY_ANALYSES, *DATASET_ANALYSES)}


def analyses_of(command: str) -> list[AnyAnalysis]:
    """Return the analyses that a command runs, if the settings want them."""
    return [analysis for analysis in ANALYSES.values() if command in analysis.commands]


def wanted_analyses(command: str, settings: Settings) -> list[AnyAnalysis]:
    """Return those that follow the gathering of the studies, under these settings."""
    wanted = [own for own in analyses_of(command) if own is not STUDY and own.wanted(settings)]
    return [own for own in wanted if own.run_share] if settings.workflow.part() else wanted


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
