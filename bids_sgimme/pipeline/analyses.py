"""Run the analyses of a study in turn. One that fails does not stop the others."""

import logging
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pandas as pd

from bids_sgimme.errors import SgimmeError
from bids_sgimme.io.derivatives import Writer, withdraw
from bids_sgimme.io.glossary.study import GLOSSARY
from bids_sgimme.pipeline.job import GroupJob, announce
from bids_sgimme.report.study import inclusion_methods
from bids_sgimme.workers import Progress, Workers, available_cpus, workers

logger = logging.getLogger(__name__)

#: Takes the job, what the stage before it returned, and threads.
Stage = Callable[[Any, Any, Workers], Any]
#: Takes the analysis's name, its stages and the job.
Runner = Callable[[str, Sequence[Stage], Any], None]

#: Modules of this package with ``wanted(settings)`` and ``STAGES``. These run on each study,
STUDY_ANALYSES = tuple(n for n in ("gimme", "ergodicity") if find_spec(f"{__package__}.{n}"))
#: and these once, on the whole call, when all studies are done.
DATASET_ANALYSES = tuple(
    n for n in ("profiles", "growth", "mixtures") if find_spec(f"{__package__}.{n}")
)


def in_this_process(progress: Progress) -> Runner:
    """Return a runner that calls the stages directly."""

    def run(name: str, stages: Sequence[Stage], job: Any) -> None:
        with workers(job.settings.execution.nprocs or available_cpus(), progress) as pool:
            state = None
            for stage in stages:
                state = stage(job, state, pool)

    return run


def run_analysis(name: str, job: Any, stem: str, runner: Runner) -> int:
    """Run one analysis if it is wanted, and return the exit code."""
    module = import_module(f"{__package__}.{name}")
    try:
        if module.wanted(job.settings):
            runner(name, module.STAGES, job)
    except SgimmeError as error:
        logger.error("%s: %s", name, error)
        withdraw(job.out, stem, name, str(error))
        return error.exit_code
    return 0


def record_study(job: GroupJob) -> None:
    """Write who and what is analysed, in place of all earlier results of this study."""
    study = job.study
    for name in STUDY_ANALYSES:
        withdraw(job.out, job.stem, name)
    writer = Writer(job.out, job.stem, GLOSSARY)
    writer.table("people", study.people.reset_index(names="participant_id"))
    writer.table("regions", study.regions.rename(columns={"name": "region"}))
    columns = ["participant_id", "excluded", "region", "file", "reason"]
    writer.table("exclusions", pd.DataFrame(map(vars, study.exclusions), columns=columns))
    writer.finish(
        {
            "Title": job.title,
            "Command": job.command,
            "Signal": job.signal,
            "People": len(study.people),
            "RepetitionTimes": study.repetition_times,
            "Methods": [*job.methods, inclusion_methods(job.settings, study.repetition_times)],
        }
    )


def analyse_study(job: GroupJob, names: Sequence[str], runner: Runner) -> int:
    """Record a study and run these analyses on it; return the exit code."""
    code = announce(job.study.exclusions)
    record_study(job)
    for name in names:
        code = run_analysis(name, job, job.stem, runner) or code
    return code
