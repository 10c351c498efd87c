"""The BIDS App: extract what is missing, analyse each study, write the reports."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from bids_sgimme.errors import SgimmeError
from bids_sgimme.io import bids
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.derivatives import Saved, withdraw
from bids_sgimme.io.files import write_text
from bids_sgimme.io.phenotypes import read_phenotypes
from bids_sgimme.pipeline.analyses import (
    DATASET_ANALYSES,
    STUDY_ANALYSES,
    analyse_study,
    run_analysis,
)
from bids_sgimme.pipeline.graphs import Engine
from bids_sgimme.pipeline.job import Call, GroupJob, SignalPlan, announce
from bids_sgimme.report.page import write_participant_pages, write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.workers import Progress, silent

logger = logging.getLogger(__name__)

#: Modules of this package with ``is_present(call)`` and ``Plan(call)``.
SIGNALS = tuple(n for n in ("fmri", "eeg") if find_spec(f"{__package__}.{n}"))
#: The stem of the analyses that concern the whole dataset.
DATASET_STEM = "group/desc-dataset"


def _plans(call: Call) -> list[SignalPlan]:
    """Find the recordings. If there are none, fMRI's plan says what was looked for."""
    modules = [import_module(f"{__package__}.{name}") for name in SIGNALS]
    present = [module for module in modules if module.is_present(call)]
    return [module.Plan(call) for module in present or modules[:1]]


def _with_phenotypes(job: GroupJob, call: Call, plans: list[SignalPlan]) -> GroupJob:
    ids = job.study.sample.ids
    path = call.phenotype_file()
    table = read_phenotypes(path, ids) if path else job.study.people[[]]
    for plan in plans:
        measures = plan.measures(job).reindex(ids)
        table = table.join(measures.rename(columns={c: f"{c}_measured" for c in table.columns}))
    return replace(job, study=replace(job.study, phenotypes=table))


def _study(
    stem: str, gather: Callable[[], GroupJob], call: Call, plans: list[SignalPlan], engine: Engine
) -> int:
    try:
        job = _with_phenotypes(gather(), call, plans)
    except SgimmeError as error:
        logger.error("%s: %s", Path(stem).name, error)
        for name in STUDY_ANALYSES:
            withdraw(call.out, stem, name)
        withdraw(call.out, stem, "study", str(error))
        return error.exit_code
    return analyse_study(job, STUDY_ANALYSES, engine.analyse)


def _group_level(call: Call, plans: list[SignalPlan], engine: Engine) -> int:
    """Analyse each study, then the dataset. One that fails does not stop the others."""
    code = 0
    for plan in plans:
        plan.summarise()
    for plan in plans:
        for stem, gather in plan.studies().items():
            code = _study(stem, gather, call, plans, engine) or code
    for name in DATASET_ANALYSES:
        withdraw(call.out, DATASET_STEM, name)
        code = run_analysis(name, call, DATASET_STEM, engine.analyse) or code
    if Saved.find(call.out, failed=True):
        write_report(call.out, "group.html")
    return code


def run_app(
    bids_dir: Path,
    out: Path,
    level: str,
    settings: Settings,
    command: str = "",
    progress: Progress = silent,
) -> int:
    """Run the participant or the group level, and return the exit code."""
    call = Call(bids.dataset_root(bids_dir).absolute(), out.absolute(), settings, command)
    plans = _plans(call)
    people = sorted({person for plan in plans for person in plan.people})
    start_dataset(call.out, call.root)
    stamp, toml = run_id(), as_toml(settings, COMMAND_SECTIONS["app"])
    logs = ["logs"] if level == "group" else [f"{person}/log" for person in people]
    for folder in logs:
        write_text(call.out / folder / stamp / f"{NAME}.toml", toml)
    if work_dir := settings.workflow.work_dir:
        work_dir.mkdir(parents=True, exist_ok=True)
    # A folder of its own, since array jobs share a working folder and nodes share names.
    with tempfile.TemporaryDirectory(prefix=f"{NAME}-", dir=work_dir) as work:
        engine = Engine(Path(work).absolute(), call.out / logs[0] / stamp, settings, progress)
        problems = [item for plan in plans for item in plan.collect(engine.extract(plan.due()))]
        if level == "group":
            code = _group_level(call, plans, engine)
            code = code or max((problem.exit_code for problem in problems), default=0)
        else:
            code = announce(problems)
    write_participant_pages(call.out, people, progress)
    return code
