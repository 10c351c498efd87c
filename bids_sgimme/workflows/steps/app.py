"""The app's steps after the extraction: the studies, each analysis, the report and the pages."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from bids_sgimme.core.processes import drawing_processes
from bids_sgimme.core.reasons import shared_reason
from bids_sgimme.core.workers import Progress, available_cpus, workers
from bids_sgimme.io import serialization
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.signals.base import DatasetJob, Job, StudyJob, announce
from bids_sgimme.signals.plan import AnyPlan
from bids_sgimme.signals.study import Exclusion
from bids_sgimme.study.analysis import AnyAnalysis
from bids_sgimme.tables.instruments import phenotypes_of
from bids_sgimme.tables.phenotypes import describe_phenotypes
from bids_sgimme.tables.reading import announce_reading
from bids_sgimme.workflows.steps.call import Call, input_folders, people_of
from bids_sgimme.workflows.steps.extraction import errors_of
from bids_sgimme.workflows.steps.group import GroupLevel, jobs_of
from bids_sgimme.workflows.steps.pages import GROUP_PAGE, publish_participant_pages
from bids_sgimme.workflows.steps.registry import analyses_of

logger = logging.getLogger(__name__)


def group_level(call: Call) -> GroupLevel:
    """Return the call's group results. Those of a share of the resamples are never published."""
    if call.settings.workflow.part():
        return GroupLevel(call.output, call.work / "results", call.dataset.command)
    return GroupLevel.pending(call.output, call.dataset.command)


def _collect(call: Call) -> list[Exclusion]:
    """Read the extractions back; return what is left out."""
    return [item for plan in call.plans.values() for item in plan.collect(errors_of(call, plan))]


def _with_phenotypes(
    gather: Callable[[], StudyJob], dataset: DatasetJob, plans: list[AnyPlan]
) -> StudyJob:
    job = gather()
    ids = job.study.everyone
    (table, visits), path = phenotypes_of(dataset, ids), dataset.phenotype_file()
    reading = describe_phenotypes(path, table.loc[job.study.sample.ids]) if path else []
    announce_reading(reading)
    for plan in plans:
        measures = plan.measures(job).reindex(ids)
        table = table.join(measures.rename(columns={c: f"{c}_measured" for c in table.columns}))
    return replace(
        job, study=replace(job.study.with_phenotypes(table), reading=reading, visits=visits)
    )


def gather_studies(call: Call, folder: Path) -> tuple[list[Path], int]:
    """Decide who enters each study, and save it; return the files, and the exit code."""
    group, plans, problems = group_level(call), list(call.plans.values()), _collect(call)
    for plan in plans:
        plan.summarise(group.folder)
    studies = {
        stem: partial(_with_phenotypes, gather, call.dataset, plans)
        for plan in plans
        for stem, gather in plan.studies().items()
    }
    jobs = group.gather(studies, analyses_of("app"))
    files = [serialization.save(folder / f"{Path(job.stem).name}_study.json", job) for job in jobs]
    problems += [item for job in jobs for item in job.study.exclusions]
    return files, max((problem.exit_code for problem in problems), default=0)


@lru_cache(maxsize=1)
def _load(studies: tuple[Path, ...]) -> list[StudyJob]:
    """Read the studies, once for all the analyses that run in this process."""
    return [serialization.load(path) for path in studies]


def _jobs(call: Call, analysis: AnyAnalysis, studies: Sequence[Path]) -> Sequence[Job]:
    return jobs_of(analysis, call.dataset, _load(tuple(studies)))


def analyse(call: Call, analysis: AnyAnalysis, studies: Sequence[Path], progress: Progress) -> None:
    """Run an analysis on each study, or on them all. One that fails does not stop the others."""
    group, threads = group_level(call), call.settings.execution.nprocs or available_cpus()
    if call.is_cluster_job:
        threads = min(threads, available_cpus())
    for job in _jobs(call, analysis, studies):
        try:
            with workers(threads, progress) as pool:
                group.attempt(analysis, job, pool)
        except (OSError, MemoryError):
            raise
        except Exception as error:
            group.fail(analysis, job.stem, call.crash(analysis.name, error))


def record_death(call: Call, analysis: AnyAnalysis, studies: Sequence[Path]) -> None:
    """Record an error for all that an analysis left undone when its cluster job died."""
    group = group_level(call)
    for job in _jobs(call, analysis, studies):
        if not group.summaries(analysis, job):
            group.fail(analysis, job.stem, call.crash(analysis.name))


def _removed_people(call: Call) -> list[str]:
    """List those who have a page, and are no longer in the input."""
    folders = [*input_folders(call.dataset), *call.dataset.folders()]
    people = [Path(page.record).stem for page in Bundle.find(call.output.root, "sub-*.html")]
    return [who for who in people if not any((folder / who).exists() for folder in folders)]


def _withdraw(output: OutputFolder, person: str) -> None:
    logger.warning("%s is no longer in the input, so their results are withdrawn.", person)
    series = Bundle.find(output.root, f"{person}/**/*")
    output.publish([], withdraw=[f"{person}.html", *(bundle.record for bundle in series)])


def publish_group(call: Call, progress: Progress) -> int:
    """Write the report, and publish it with the group's results; return the exit code."""
    _load.cache_clear()
    group = group_level(call)
    code, count = group.exit_code(), drawing_processes(call.settings.execution)
    removed, replaces = _removed_people(call), call.dataset.stem.__eq__
    if group.publish(GROUP_PAGE, replaces, count, progress, set_aside=True, removed=removed):
        call.output.note_group_results()
        for person in removed:
            _withdraw(call.output, person)
    return code


def publish_people(call: Call, progress: Progress) -> int:
    """Write each person's page; return the exit code."""
    people, code, failures = set(people_of(call.plans)), 0, defaultdict(list)
    if call.level == "participant":
        code = announce(_collect(call))
    else:  # other people's pages may show networks that are now gone
        people |= {Path(page.record).stem for page in Bundle.find(call.dataset.out, "sub-*.html")}
    for plan in call.plans.values():
        for k, error in errors_of(call, plan).items():
            failures[plan.recordings[k].person].append(shared_reason(error))
    count = drawing_processes(call.settings.execution)
    publish_participant_pages(
        call.output, sorted(people), progress, errors=failures, processes=count
    )
    return code
