"""The BIDS App: extract what is missing, analyse each task and session, write the report."""

import logging
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from bids_sgimme.errors import ExitCode, MissingInputError, SgimmeError, UsageError
from bids_sgimme.io import bids
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.files import require_folder, write_text
from bids_sgimme.io.phenotypes import read_phenotypes
from bids_sgimme.limits import check_size
from bids_sgimme.pipeline.graphs import Engine
from bids_sgimme.pipeline.job import GroupJob, announce
from bids_sgimme.report.methods import fmri_methods
from bids_sgimme.report.page import write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.signals.atlas import atlas_for_images, load_atlas
from bids_sgimme.signals.extracted import RunJob, load_run
from bids_sgimme.signals.study import Exclusion, Run, assemble
from bids_sgimme.workers import Progress, silent

logger = logging.getLogger(__name__)


def _plan(root: Path, out: Path, people: list[str], settings: Settings) -> list[RunJob]:
    """List the runs to extract, and refuse settings that cannot work before any of them starts."""
    scans = bids.find_scans(root, people, settings.selection)
    wanted, fmriprep = settings.regions, settings.selection.fmriprep_dir
    if scans[0].is_image:
        atlas, regions = atlas_for_images(wanted)
        check_size(1, len(regions))
        space = scans[0].entities.get("space", "")
        if atlas.image is None and not space.startswith("MNI"):
            raise UsageError(
                f"The coordinates of {atlas.label} are in MNI space, and the images in {space}. "
                "Choose an MNI --space, or give an --atlas image in this one."
            )
        jobs = [(scan, bids.confounds_of(scan, root), atlas, regions) for scan in scans]
        return [RunJob(*job, wanted.regions, settings.extraction, root, out) for job in jobs]
    names = load_atlas(wanted.atlas) if wanted.atlas else None
    fmriprep = bids.dataset_root(fmriprep) if fmriprep else root.parent / "fmriprep"
    confounds = [bids.confounds_of(scan, fmriprep) for scan in scans]
    if None in confounds and settings.extraction.fd_thresh:
        scan = scans[confounds.index(None)]
        raise MissingInputError(
            f"{scan.participant}: {fmriprep} has no confounds for {scan.path.name}, so motion "
            "cannot be censored. Give --fmriprep-dir, or --fd-thresh 0 to go on without."
        )
    return [
        RunJob(scan, motion, names, None, wanted.regions, settings.extraction, root, out)
        for scan, motion in zip(scans, confounds, strict=True)
    ]


def _extract(jobs: list[RunJob], engine: Engine) -> list[Run | Exclusion]:
    """Bring every run up to date; return each as its series, or as the reason it has none."""
    due = [k for k, job in enumerate(jobs) if not job.is_current()]
    logger.info("%d runs found, %d to extract.", len(jobs), len(due))
    errors = {due[k]: error for k, error in engine.extract([jobs[k] for k in due]).items()}
    if len(errors) == len(jobs) and isinstance(errors[0], UsageError):
        raise errors[0]
    runs: list[Run | Exclusion] = []
    for k, job in enumerate(jobs):
        if k in errors:
            code = getattr(errors[k], "exit_code", ExitCode.IO_ERROR)
            reason = str(errors[k]).replace(f"{job.root}/", "")
            runs.append(Exclusion("run", reason, job.scan.participant, job.file, exit_code=code))
        else:
            runs.append(load_run(job))
    return runs


def _phenotype_file(root: Path, settings: Settings) -> Path | None:
    if settings.people.participants_file is not None:
        return settings.people.participants_file
    folders = [root, *(above.parent for above in root.parents[:2] if above.name == "derivatives")]
    if settings.selection.raw_dir is not None:
        folders.insert(0, require_folder(settings.selection.raw_dir))
    return next(
        (f / "participants.tsv" for f in folders if (f / "participants.tsv").exists()), None
    )


def _group_job(
    name: str,
    runs: list[tuple[RunJob, Run | Exclusion]],
    people: list[str],
    settings: Settings,
    command: str,
) -> GroupJob:
    """Gather one task and session."""
    first = runs[0][0]
    stems = {
        job.scan.participant: f"{job.folder}/{job.scan.participant}_{name}{job.variant}"
        for job, _ in runs
    }
    record = [run for _, run in runs if isinstance(run, Exclusion)]
    reason = "no file matches this task, session, space and filter."
    record += [Exclusion("participant", reason, person) for person in people if person not in stems]
    study = assemble([run for _, run in runs if isinstance(run, Run)], record, settings)
    if path := _phenotype_file(first.root, settings):
        study = replace(study, phenotypes=read_phenotypes(path, study.sample.ids))
    label = name + first.variant.split("_")[-1]
    if first.scan.is_image and first.atlas is not None:
        methods = fmri_methods(settings.extraction, first.atlas.label, first.atlas.image is None)
    else:
        methods = fmri_methods(settings.extraction, None, False)
    title = label.replace("_", ", ").replace("-", " ")
    return GroupJob(study, settings, first.out, f"group/{label}", stems, title, command, methods)


def _group_level(
    runs: list[tuple[RunJob, Run | Exclusion]], people: list[str], engine: Engine, command: str
) -> int:
    """Analyse each task and session. One that fails does not stop the others."""
    analyses = defaultdict(list)
    for job, run in runs:
        entities = job.scan.entities
        name = "".join(f"{key}-{entities[key]}_" for key in ("ses", "task") if key in entities)
        analyses[name].append((job, run))
    code, finished = 0, False
    for name, own in sorted(analyses.items()):
        try:
            analysis = _group_job(name, own, people, engine.settings, command)
            code = announce(analysis.study.exclusions) or code
            engine.analyse(analysis)
            finished = True
        except SgimmeError as error:
            logger.error("%s: %s", name.strip("_"), error)
            code = error.exit_code
    if finished:
        write_report(runs[0][0].out, "group.html")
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
    root, out = bids.dataset_root(bids_dir).absolute(), out.absolute()
    people = bids.participants_in(root, settings.selection.participant_label)
    jobs = _plan(root, out, people, settings)
    start_dataset(out, root)
    stamp, toml = run_id(), as_toml(settings, COMMAND_SECTIONS["app"])
    folders = [out / "logs"] if level == "group" else [out / person / "log" for person in people]
    for folder in folders:
        write_text(folder / stamp / f"{NAME}.toml", toml)
    if work_dir := settings.workflow.work_dir:
        work_dir.mkdir(parents=True, exist_ok=True)
    # A folder of its own, since array jobs share a working folder and nodes share names.
    with tempfile.TemporaryDirectory(prefix=f"{NAME}-", dir=work_dir) as work:
        engine = Engine(Path(work).absolute(), folders[0] / stamp, settings, progress)
        runs = _extract(jobs, engine)
        if level == "group":
            return _group_level(list(zip(jobs, runs, strict=True)), people, engine, command)
    problems = [run for run in runs if isinstance(run, Exclusion)]
    reason = "no file matches the space and filters."
    code = ExitCode.NO_MATCH if settings.selection.participant_label else 0
    for person in sorted(set(people) - {job.scan.participant for job in jobs}):
        problems.append(Exclusion("participant", reason, person, exit_code=code))
    return announce(problems)
