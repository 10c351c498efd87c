"""``sgimme fit`` and ``sgimme ergodicity``: a folder of tables, without a workflow engine."""

import logging
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from bids_sgimme.cli.commands.compilation import compiling_beside
from bids_sgimme.core.errors import SgimmeError, UsageError
from bids_sgimme.core.workers import Progress, silent
from bids_sgimme.gimme.run import GIMME
from bids_sgimme.pipeline.group import GroupLevel, in_this_process
from bids_sgimme.pipeline.registry import analyses_of, check_variables
from bids_sgimme.pipeline.start import open_output, save_settings
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.study.analysis import AnyAnalysis
from bids_sgimme.tables.plan import STEM_ENDING, table_studies

logger = logging.getLogger(__name__)


def _check(studies: Mapping[str, Callable[[], StudyJob]], analyses: list[AnyAnalysis]) -> None:
    """Refuse settings that fit no study, or input that gives none, before anything is written."""
    errors = []
    for gather in studies.values():
        try:
            job = gather()
        except SgimmeError as error:
            errors.append(error)
            continue
        events = [run.events for runs in job.study.runs for run in runs]
        check_variables(job.study.sample.variables, events, job.settings, analyses)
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
            group = GroupLevel(output, in_this_process(progress), analyses, dataset.command)
            group.analyse(dataset, studies)
            group.publish("report.html", replaces=lambda stem: stem.endswith(STEM_ENDING))
    return group.exit_code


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
