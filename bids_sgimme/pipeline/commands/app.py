"""The BIDS App: extract what is missing, analyse each study, write the reports."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from bids_sgimme.analyses.gimme import run as gimme
from bids_sgimme.analyses.gimme.resampling import resampling_share
from bids_sgimme.errors import DataError, SgimmeError, UsageError
from bids_sgimme.io import bids
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, refuse_inside, run_id, start_dataset
from bids_sgimme.io.derivatives import Saved, withdraw
from bids_sgimme.io.files import remove_partial_files, write_text
from bids_sgimme.io.locks import locked
from bids_sgimme.io.reuse import set_all_aside
from bids_sgimme.io.tables.phenotypes import read_phenotypes
from bids_sgimme.limits import check_people
from bids_sgimme.pipeline.analyses import (
    DATASET_ANALYSES,
    STUDY_ANALYSES,
    analyse_study,
    run_analysis,
)
from bids_sgimme.pipeline.engine.graphs import Engine
from bids_sgimme.pipeline.engine.plugins import BATCH, read_plugin
from bids_sgimme.pipeline.engine.workdir import working_folder
from bids_sgimme.pipeline.job import DATASET_STEM, Call, GroupJob, SignalPlan, announce
from bids_sgimme.report.page import write_participant_pages, write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.workers import Progress, silent

logger = logging.getLogger(__name__)

#: Modules of ``pipeline.signals`` with ``is_present(call)`` and ``Plan(call)``.
SIGNALS = ("fmri", "eeg")


def _plans(call: Call) -> list[SignalPlan]:
    """Find the recordings. If there are none, fMRI's plan says what was looked for."""
    modules = [import_module(f"bids_sgimme.signals.{name}.plan") for name in SIGNALS]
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


def _keep_report(out: Path, logs: Path) -> None:
    """Tell of results that this run did not ask for, and keep the report that showed them."""
    if stems := sorted({Path(saved.stem).name for saved in Saved.earlier(out)}):
        logger.warning(
            "%s also holds tables of earlier runs (%s). They are kept, but are in none of this "
            "run's analyses and not in its report.",
            *(out / "group", ", ".join(stems)),
        )
        if (out / "group.html").exists():
            (out / "group.html").replace(logs / "previous-group.html")


def _group_level(call: Call, plans: list[SignalPlan], engine: Engine) -> int:
    """Analyse each study, then the dataset. One that fails does not stop the others."""
    code = 0
    set_all_aside(call.out)
    for plan in plans:
        plan.summarise()
    for plan in plans:
        for stem, gather in plan.studies().items():
            code = _study(stem, gather, call, plans, engine) or code
    for name in DATASET_ANALYSES:
        code = run_analysis(name, call, DATASET_STEM, engine.analyse) or code
    if Saved.find(call.out, failed=True):
        _keep_report(call.out, engine.logs)
        write_report(call.out, "group.html")
    return code


def _resampling_share(call: Call, plans: list[SignalPlan], engine: Engine) -> None:
    """Search each study and save one share of its resamples. Other jobs do so at the same time."""
    for plan in plans:
        for stem, gather in plan.studies().items():
            try:
                job = _with_phenotypes(gather(), call, [])
                engine.analyse("gimme", (*gimme.STAGES[:-1], resampling_share), job)
            except (DataError, UsageError) as error:  # the group job is to record it
                logger.warning("%s is not resampled: %s", Path(stem).name, error)


def _work(call: Call, level: str, plans: list[SignalPlan], engine: Engine) -> int:
    problems = [item for plan in plans for item in plan.collect(engine.extract(plan.due()))]
    if level == "participant":
        return announce(problems)
    if call.settings.workflow.part():
        _resampling_share(call, plans, engine)
        return announce([problem for problem in problems if problem.exit_code])
    code = _group_level(call, plans, engine)
    return code or max((problem.exit_code for problem in problems), default=0)


def plan_call(
    bids_dir: Path, out: Path, level: str, settings: Settings, command: str
) -> tuple[Call, list[SignalPlan]]:
    """Check a call and find its recordings, before anything is written."""
    call = Call(bids.dataset_root(bids_dir).absolute(), out.absolute(), settings, command)
    selection, workflow = settings.selection, settings.workflow
    if workflow.part() and level != "group":
        raise UsageError("--resampling-part belongs to the group level.")
    others = (selection.raw_dir, selection.fmriprep_dir, settings.eeg.eeg_dir)
    inputs = [call.root, *filter(None, others)]
    refuse_inside(out, "output folder", inputs)
    if workflow.work_dir:
        refuse_inside(workflow.work_dir, "working folder", inputs)
    if level == "group":
        found = selection.participant_label or [p for p in call.root.glob("sub-*") if p.is_dir()]
        check_people(len(found))
    return call, _plans(call)


def run_app(
    bids_dir: Path,
    out: Path,
    level: str,
    settings: Settings,
    command: str = "",
    progress: Progress = silent,
) -> int:
    """Run the participant or the group level, and return the exit code."""
    plugin = read_plugin(settings.workflow.use_plugin)
    call, plans = plan_call(bids_dir, out, level, settings, command)
    people = sorted({person for plan in plans for person in plan.people})
    start_dataset(call.out, call.root)
    stamp, toml = run_id(), as_toml(settings, COMMAND_SECTIONS["app"])
    folders = ["logs"] if level == "group" else [f"{person}/log" for person in people]
    for folder in folders:
        write_text(call.out / folder / stamp / f"{NAME}.toml", toml)
    # By the clock of the file system, which may be another machine's.
    started = (call.out / folders[0] / stamp).stat().st_mtime
    logs, share = call.out / folders[0] / stamp, settings.workflow.part()
    whole = level == "group" and not share
    with (
        locked(call.out / "logs" / ".lock") if whole else nullcontext(),
        working_folder(settings.workflow, logs if plugin.name in BATCH else None) as work,
    ):
        code = _work(call, level, plans, Engine(work, logs, settings, progress, plugin))
        if whole:  # other people's pages may show networks that are now gone
            people = sorted({*people, *(page.stem for page in call.out.glob("sub-*.html"))})
        if not share:
            write_participant_pages(call.out, people, progress)
        if whole:
            remove_partial_files(call.out, started)
    return code
