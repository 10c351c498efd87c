"""The stages of S-GIMME."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.analysis import Analysis, Result
from bids_sgimme.gimme.chapters.person import OwnNetworks
from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.outputs import write_results
from bids_sgimme.gimme.report import chapters
from bids_sgimme.gimme.resampling import resampled, resampling_share
from bids_sgimme.gimme.specification import check_names, start_analysis
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study import analysis as base
from bids_sgimme.study.analysis import stage, study_data


def subgrouping(job: StudyJob, state: None, workers: Workers) -> Analysis:
    """Test for subgroups of people, and find them."""
    analysis = start_analysis(job, workers)
    analysis.find_subgroups()
    return analysis


def individual_search(
    job: StudyJob, analysis: Analysis, workers: Workers
) -> tuple[Analysis, Result]:
    """Find everyone's paths."""
    analysis.workers = workers
    return analysis, analysis.finish()


def gather(job: StudyJob) -> object:
    """Return what the results depend on."""
    return study_data(job), job.signal, job.settings.gimme, job.settings.resampling


def _search(job: StudyJob, workers: Workers) -> tuple[Analysis, Result]:
    analysis = stage(subgrouping, job, None, workers)
    analysis, result = stage(individual_search, job, analysis, workers)
    analysis.workers = workers
    return analysis, result


def run(job: StudyJob, inputs: object, workers: Workers) -> None:
    """Search, find how far to trust the results, and write them."""
    analysis, result = _search(job, workers)
    write_results(job, analysis, result, partial(resampled, job, analysis))


def run_share(job: StudyJob, inputs: object, workers: Workers) -> None:
    """Search, and save one share of the resamples."""
    resampling_share(job, _search(job, workers)[0])


def check(variables: list[str], events: Iterable[Path | None], settings: Settings) -> None:
    """Refuse a model that names other variables or events."""
    check_names(variables, events, settings.gimme)


GIMME = base.Analysis(
    title="S-GIMME",
    glossary=GLOSSARY,
    chapters=chapters,
    person_chapters=OwnNetworks,
    commands=("app", "fit", "ergodicity"),
    wanted=lambda settings: settings.comparison.apply_from is None,
    check=check,
    gather=gather,
    run=run,
    run_share=run_share,
    partition=base.Partition("S-GIMME subgroup", "subgroups", "subgroup"),
)
