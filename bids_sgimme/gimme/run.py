"""Run S-GIMME on a study."""

from collections.abc import Iterable
from pathlib import Path

from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.chapters.person import OwnNetworks
from bids_sgimme.gimme.default import analyse
from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.outputs import write_results
from bids_sgimme.gimme.report import chapters
from bids_sgimme.gimme.resampling import resampled, resampling_share
from bids_sgimme.gimme.specification import check_names, study_model_data
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study import analysis as base
from bids_sgimme.study.analysis import study_data


def gather(job: StudyJob) -> object:
    """Return what the results depend on."""
    return study_data(job), job.signal, job.settings.gimme, job.settings.resampling


def run(job: StudyJob, inputs: object, workers: Workers) -> None:
    """Search, find how far to trust the results, and write them."""
    analysis = analyse(study_model_data(job, workers), workers)
    write_results(job, analysis, resampled(job, analysis, workers), workers)


def run_share(job: StudyJob, inputs: object, workers: Workers) -> None:
    """Search, and save one share of the resamples."""
    resampling_share(job, analyse(study_model_data(job, workers), workers), workers)


def check(variables: list[str], events: Iterable[Path | None], settings: Settings) -> None:
    """Refuse a model that names other variables or events."""
    check_names(variables, events, settings.gimme)


GIMME = base.Analysis(
    title="S-GIMME",
    glossary=GLOSSARY,
    chapters=chapters,
    person_chapters=OwnNetworks,
    wanted=lambda settings: settings.comparison.apply_from is None,
    check=check,
    gather=gather,
    run=run,
    reads=(),
    run_share=run_share,
    partition=base.Partition("S-GIMME subgroup", "subgroups", "subgroup"),
)
