"""The commands for plain tables. They run the app's steps in this process, without nipype."""

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path

from bids_sgimme.cli.commands.compilation import compiling_beside
from bids_sgimme.core.errors import DataError, SgimmeError, UsageError
from bids_sgimme.core.workers import Progress, Workers, available_cpus, silent, workers
from bids_sgimme.gimme.run import GIMME
from bids_sgimme.io.files import require_file
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob, StudyJob, TableJob
from bids_sgimme.study.analysis import AnyAnalysis
from bids_sgimme.tables.plan import STEM_ENDING, table_studies
from bids_sgimme.workflows.steps.group import GroupLevel, jobs_of
from bids_sgimme.workflows.steps.registry import analyses_of, check_variables, wanted_analyses
from bids_sgimme.workflows.steps.start import open_output, save_settings

logger = logging.getLogger(__name__)

REPORT_PAGE = "report.html"


def _workers(settings: Settings, progress: Progress) -> AbstractContextManager[Workers]:
    return workers(settings.execution.nprocs or available_cpus(), progress)


def _check(studies: Mapping[str, Callable[[], StudyJob]], analyses: list[AnyAnalysis]) -> None:
    """Refuse settings that fit no study, or input that gives none, before anything is written."""
    errors = []
    for gather in studies.values():
        try:
            job = gather()
        except SgimmeError as error:
            errors.append(error)
            continue
        runs = [run for own in job.study.runs for run in own]
        # Columns that stood for events have left the variables.
        columns = {kind for run in runs for kind in run.kinds_of_event}
        columns &= {*job.settings.tasks.modulation} - {*job.settings.gimme.inputs}
        variables = [*job.study.sample.variables, *sorted(columns - {*job.study.sample.variables})]
        check_variables(variables, [run.events for run in runs], job.settings, analyses)
    if len(errors) == len(studies):
        raise errors[0]


def _analyse(
    dataset: DatasetJob, name: str, analyses: list[AnyAnalysis], progress: Progress
) -> int:
    with compiling_beside(dataset.settings, [analysis.name for analysis in analyses]):
        studies = {stem: cache(own) for stem, own in table_studies(dataset, progress).items()}
        _check(studies, analyses)
        with open_output(dataset.out, dataset.root) as output:
            save_settings(output.logs, dataset.settings, name)
            group = GroupLevel.pending(output, dataset.command)
            jobs = group.gather(studies, analyses)
            with _workers(dataset.settings, progress) as pool:
                for analysis in wanted_analyses(name, dataset.settings):
                    for job in jobs_of(analysis, dataset, jobs) if analysis in analyses else ():
                        group.attempt(analysis, job, pool)
            codes = [item.exit_code for job in jobs for item in job.study.exclusions]
            code = max([group.exit_code(), *codes])
            group.publish(REPORT_PAGE, lambda stem: stem.endswith(STEM_ENDING), 1, progress)
    return code


def run_fit(
    folder: Path, out: Path, settings: Settings, command: str = "", progress: Progress = silent
) -> int:
    """Analyse a folder of tables, write the results and the report, and return the exit code."""
    dataset = DatasetJob(root=folder, out=out, settings=settings, command=command)
    return _analyse(dataset, "fit", analyses_of("fit"), progress)


def run_ergodicity(
    folder: Path, out: Path, settings: Settings, command: str = "", progress: Progress = silent
) -> int:
    """Analyse a folder of tables, after S-GIMME if its subgroups are wanted."""
    if not settings.ergodicity.ergodicity:
        raise UsageError("--no-ergodicity leaves this command nothing to do. Use sgimme fit.")
    analyses = analyses_of("ergodicity")
    if settings.gimme.subgroups:
        logger.info("S-GIMME runs first, for its subgroups. --no-subgroups skips it.")
    else:
        analyses.remove(GIMME)
    dataset = DatasetJob(root=folder, out=out, settings=settings, command=command)
    return _analyse(dataset, "ergodicity", analyses, progress)


def analyse_table(
    table: Path,
    out: Path,
    settings: Settings,
    command: str = "",
    progress: Progress = silent,
    *,
    name: str,
    stem: str,
) -> int:
    """Check the table before anything is written, then run the subcommand ``name`` on it."""
    analysis, attrition = analyses_of(name)
    job = TableJob(
        table=require_file(table),
        out=out,
        settings=settings,
        command=command,
        stem=stem,
        title=table.name,
    )
    try:
        inputs = analysis.gather(job)
        with open_output(out, table) as output:
            save_settings(output.logs, settings, name)
            group = GroupLevel.pending(output, command)
            with _workers(settings, progress) as pool:
                group.run(analysis, job, inputs, pool)
                group.attempt(attrition, job, pool)
            group.publish(REPORT_PAGE, stem.__eq__, 1, progress)
    except DataError as error:
        named = str(error).startswith((str(table), table.name))
        raise (error if named else DataError(f"{table}: {error}")) from None
    return 0


run_profiles = partial(analyse_table, name="profiles", stem="group/desc-indicators")
run_growth = partial(analyse_table, name="growth", stem="group/desc-visits")
