"""The BIDS App: extract what is missing, analyse each study, write the reports."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from bids_sgimme.cli.commands.compilation import compiling_beside
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.limits import check_people
from bids_sgimme.core.workers import Progress, silent
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.dataset import refuse_inside
from bids_sgimme.io.files import remove_partial_files
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.pipeline.engine.graphs import Engine
from bids_sgimme.pipeline.engine.plugins import BATCH, read_plugin
from bids_sgimme.pipeline.engine.processes import drawing_processes
from bids_sgimme.pipeline.engine.workdir import working_folder
from bids_sgimme.pipeline.group import GroupLevel
from bids_sgimme.pipeline.pages import publish_participant_pages
from bids_sgimme.pipeline.registry import STUDY_ANALYSES, analyses_of, check_variables
from bids_sgimme.pipeline.start import open_output, save_settings
from bids_sgimme.settings import Settings
from bids_sgimme.settings.effects import Invocation, check_effects
from bids_sgimme.signals.base import DatasetJob, Plan, Recording, Signal, StudyJob, announce
from bids_sgimme.signals.eeg.saved import RecordingJob
from bids_sgimme.signals.fmri.extracted import RunJob
from bids_sgimme.signals.fmri.plan import FMRI
from bids_sgimme.signals.fmri.sources import dataset_root
from bids_sgimme.signals.registry import SIGNALS
from bids_sgimme.signals.study import Exclusion
from bids_sgimme.tables.phenotypes import describe_phenotypes
from bids_sgimme.tables.reading import announce_reading

logger = logging.getLogger(__name__)

Plans = list[tuple[Signal, Plan]]


def _inputs(dataset: DatasetJob) -> list[Path]:
    selection, eeg = dataset.settings.selection, dataset.settings.eeg
    return [dataset.root, *filter(None, (selection.raw_dir, selection.fmriprep_dir, eeg.eeg_dir))]


def _invocation(level: str, settings: Settings, plans: Plans) -> Invocation:
    """Say what the input holds. One person's job gets the flags that are meant for everyone."""
    jobs = [job for _, plan in plans for job in plan.recordings]
    runs = [job for job in jobs if isinstance(job, RunJob)]
    recordings = [job for job in jobs if isinstance(job, RecordingJob)]
    images = [job for job in runs if job.scan.is_image]
    partial_view = level == "participant" and bool(settings.selection.participant_label)
    return Invocation(
        "app",
        settings,
        fmri=partial_view or bool(runs),
        images=bool(images) or not runs,
        spheres=any(job.atlas and job.atlas.kind == "spheres" for job in images) or not images,
        eeg=partial_view or bool(recordings),
        raw_eeg=partial_view or any(job.cleaning for job in recordings),
    )


def plan_app(
    bids_dir: Path,
    out: Path,
    level: str,
    settings: Settings,
    command: str,
    *,
    flags: Collection[str] = (),
) -> tuple[DatasetJob, Plans]:
    """Check a call and find its recordings, before anything is written.

    ``flags`` names the settings that were typed, which are refused if they can have no effect.
    """
    root = dataset_root(bids_dir).absolute()
    dataset = DatasetJob(root=root, out=out.absolute(), settings=settings, command=command)
    if settings.workflow.part() and level != "group":
        raise UsageError("--resampling-part belongs to the group level.")
    refuse_inside(out, "output folder", _inputs(dataset))
    if settings.workflow.work_dir:
        refuse_inside(settings.workflow.work_dir, "working folder", _inputs(dataset))
    if level == "group":
        labels = settings.selection.participant_label
        check_people(len(labels or [path for path in root.glob("sub-*") if path.is_dir()]))
    present = [signal for signal in SIGNALS if signal.is_present(dataset)]
    plans = [(signal, signal.plan(dataset)) for signal in present or SIGNALS[:1]]
    check_effects(_invocation(level, settings, plans), flags)
    for _, plan in plans:
        if known := plan.variables():
            check_variables(*known, settings, analyses_of("app"))
    return dataset, plans


def due(plan: Plan, output: OutputFolder) -> dict[int, Recording]:
    """Return, by position, the recordings whose outputs are missing or out of date."""
    return {
        k: recording
        for k, recording in enumerate(plan.recordings)
        if not output.holds(
            recording.record.relative_to(output.root).as_posix(), recording.fingerprint()
        )
    }


def _with_phenotypes(
    gather: Callable[[], StudyJob], dataset: DatasetJob, plans: list[Plan]
) -> StudyJob:
    job = gather()
    ids = job.study.sample.ids
    table, path = dataset.phenotypes(ids), dataset.phenotype_file()
    reading = describe_phenotypes(path, table) if path else []
    announce_reading(reading)
    for plan in plans:
        measures = plan.measures(job).reindex(ids)
        table = table.join(measures.rename(columns={c: f"{c}_measured" for c in table.columns}))
    return replace(job, study=replace(job.study, phenotypes=table, reading=reading))


def _group_level(dataset: DatasetJob, plans: list[Plan], engine: Engine) -> int:
    """Analyse each study, then the dataset. One that fails does not stop the others."""
    count = drawing_processes(dataset.settings.execution)
    group = GroupLevel(engine.output, engine.analyse, analyses_of("app"), dataset.command, count)
    for plan in plans:
        plan.summarise(group.folder)
    studies = {stem: gather for plan in plans for stem, gather in plan.studies().items()}
    group.analyse(
        dataset,
        {stem: partial(_with_phenotypes, own, dataset, plans) for stem, own in studies.items()},
    )
    if group.publish("group.html"):
        engine.output.note_group_results()
        _withdraw_removed_people(engine.output, dataset)
    return group.exit_code


def _withdraw_removed_people(output: OutputFolder, dataset: DatasetJob) -> None:
    """Take out the pages and series of people who are no longer in the input."""
    folders = [*_inputs(dataset), *dataset.folders()]
    for page in Bundle.find(output.root, "sub-*.html"):
        person = Path(page.record).stem
        if not any((folder / person).exists() for folder in folders):
            logger.warning("%s is no longer in the input, so their results are withdrawn.", person)
            series = Bundle.find(output.root, f"{person}/**/*")
            output.publish([], withdraw=[bundle.record for bundle in (page, *series)])


def _resampling_share(dataset: DatasetJob, plans: list[Plan], engine: Engine) -> None:
    """Search each study and save one share of its resamples. Other jobs do so at the same time."""
    for stem, gather in (item for plan in plans for item in plan.studies().items()):
        try:
            job = _with_phenotypes(gather, dataset, [])
            job = replace(job, out=engine.work, shares=engine.output.shares)
            for analysis in STUDY_ANALYSES:
                if analysis.run_share and analysis.wanted(job.settings):
                    engine.analyse(analysis, job, analysis.gather(job))
        except (DataError, UsageError) as error:  # the group job is to record it
            logger.warning("%s is not resampled: %s", Path(stem).name, error)


def _extract(
    dataset: DatasetJob, plans: Plans, engine: Engine
) -> tuple[list[Exclusion], dict[str, list[str]]]:
    """Return what is left out, and each person's errors."""
    problems, failures = [], defaultdict(list)
    for signal, plan in plans:
        errors = engine.extract(signal, dataset, due(plan, engine.output))
        problems += plan.collect(errors)
        for k, error in errors.items():
            failures[plan.recordings[k].person].append(str(error))
    return problems, failures


def _run_level(
    dataset: DatasetJob, level: str, people: list[str], plans: Plans, engine: Engine
) -> int:
    problems, failures = _extract(dataset, plans, engine)
    if dataset.settings.workflow.part():
        _resampling_share(dataset, [plan for _, plan in plans], engine)
        return announce([problem for problem in problems if problem.exit_code])
    if level == "participant":
        code = announce(problems)
    else:
        code = _group_level(dataset, [plan for _, plan in plans], engine)
        code = code or max((problem.exit_code for problem in problems), default=0)
        # Other people's pages may show networks that are now gone.
        pages = Bundle.find(dataset.out, "sub-*.html")
        people = sorted({*people, *(Path(page.record).stem for page in pages)})
    count = drawing_processes(dataset.settings.execution)
    publish_participant_pages(
        engine.output, people, engine.progress, errors=failures, processes=count
    )
    return code


def run_app(
    bids_dir: Path,
    out: Path,
    level: str,
    settings: Settings,
    command: str = "",
    progress: Progress = silent,
    *,
    flags: Collection[str] = (),
) -> int:
    """Run the participant or the group level, and return the exit code."""
    plugin = read_plugin(settings.workflow.use_plugin)
    dataset, plans = plan_app(bids_dir, out, level, settings, command, flags=flags)
    people = sorted({person for _, plan in plans for person in plan.people})
    alone = level == "group" and not settings.workflow.part()
    with open_output(dataset.out, dataset.root, alone=alone) as output:
        own_logs = [output.root / person / "log" / output.run for person in people]
        logs = [output.logs] if level == "group" else own_logs
        for folder in logs:
            save_settings(folder, settings, "app")
        started = logs[0].stat().st_mtime  # by the file system's clock, maybe another machine's
        here, bold = plugin.name not in BATCH, all(signal is FMRI for signal, _ in plans)
        names = [analysis.name for analysis in analyses_of("app")]
        with (
            working_folder(settings.workflow, None if here else logs[0]) as work,
            compiling_beside(settings, names, bold) if here and level == "group" else nullcontext(),
        ):
            engine = Engine(work, logs[0], settings, progress, plugin, output)
            code = _run_level(dataset, level, people, plans, engine)
        if alone:
            remove_partial_files(output.root, started)
    return code
