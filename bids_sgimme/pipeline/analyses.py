"""Run the analyses in turn. One that fails does not stop the others; one that is current stays."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from bids_sgimme.analyses.study.glossary import GLOSSARY
from bids_sgimme.analyses.study.methods import inclusion_methods
from bids_sgimme.errors import SgimmeError
from bids_sgimme.io.derivatives import Saved, Writer, withdraw
from bids_sgimme.io.reuse import reinstate, seal, set_aside
from bids_sgimme.pipeline.fingerprints import fingerprint
from bids_sgimme.pipeline.job import Call, GroupJob, announce
from bids_sgimme.workers import SERIAL, Progress, Workers, available_cpus, workers

logger = logging.getLogger(__name__)

#: Takes the job, what the stage before it returned, and threads.
Stage = Callable[[Any, Any, Workers], Any]

#: Modules of ``stages`` with ``wanted(settings)`` and ``STAGES``. These run on each study,
STUDY_ANALYSES = ("gimme", "ergodicity")
#: and these once, on the whole call, when all studies are done.
DATASET_ANALYSES = ("profiles", "growth", "mixtures")


class Runner(Protocol):
    """Runs the stages of an analysis."""

    def __call__(self, name: str, stages: Sequence[Stage], job: Any, key: str = "") -> None:
        """Run them. ``key`` is the fingerprint, under which finished stages may be kept."""


def in_this_process(progress: Progress) -> Runner:
    """Return a runner that calls the stages directly."""

    def run(name: str, stages: Sequence[Stage], job: Any, key: str = "") -> None:
        with workers(job.settings.execution.nprocs or available_cpus(), progress) as pool:
            state = None
            for stage in stages:
                state = stage(job, state, pool)

    return run


def _study_inputs(name: str, job: GroupJob) -> list[object]:
    """List what an analysis of one study reads."""
    settings, data = job.settings, [replace(job.study, exclusions=[]), job.person_stems]
    if name == "gimme":
        return [data, settings.gimme, settings.resampling]
    gimme = Saved.of(job.out, job.stem, "gimme") if settings.gimme.subgroups else None
    subgroups = gimme.table("subgroups")[["participant_id", "subgroup"]] if gimme else None
    return [data, getattr(settings, name), subgroups]


def _dataset_inputs(name: str, stages: Sequence[Stage], call: Call) -> list[object]:
    """List what an analysis of the dataset reads: what its first stage gathers, or all results."""
    if name == "mixtures":
        return [[(s.stem, s.summary.get("Fingerprint")) for s in Saved.find(call.out)]]
    return [getattr(call.settings, name), stages[0](call, None, SERIAL)]


def _bring_up_to_date(name: str, stages: Sequence[Stage], job: Any, stem: str, run: Runner) -> None:
    of_study = isinstance(job, GroupJob)
    inputs = _study_inputs(name, job) if of_study else _dataset_inputs(name, stages, job)
    key = fingerprint(name, stem, job.settings.execution.random_seed, inputs)
    if reinstate(job.out, stem, name, key, job.command):
        logger.info("%s: the %s results are up to date.", Path(stem).name, name)
        return
    withdraw(job.out, stem, name)
    run(name, stages, job, key)
    seal(job.out, stem, name, key)


def run_analysis(name: str, job: Any, stem: str, runner: Runner) -> int:
    """Run one analysis if it is wanted and not current, and return the exit code."""
    module = import_module(f"bids_sgimme.analyses.{name.replace('mixtures', 'crossing')}.run")
    try:
        if module.wanted(job.settings):
            _bring_up_to_date(name, module.STAGES, job, stem, runner)
        else:
            withdraw(job.out, stem, name)
    except SgimmeError as error:
        logger.error("%s: %s", name, error)
        withdraw(job.out, stem, name, str(error))
        return error.exit_code
    return 0


def record_study(job: GroupJob) -> None:
    """Write who and what is analysed."""
    study = job.study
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
    """Record a study and run these analyses on it, in place of all others; return the exit code."""
    code = announce(job.study.exclusions)
    for name in STUDY_ANALYSES:
        (set_aside if name in names else withdraw)(job.out, job.stem, name)
    record_study(job)
    for name in names:
        code = run_analysis(name, job, job.stem, runner) or code
    return code
