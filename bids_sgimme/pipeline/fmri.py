"""fMRI as a signal of the app: which runs there are, and the studies that they make up."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import ExitCode, MissingInputError, UsageError
from bids_sgimme.io import bids
from bids_sgimme.limits import check_size
from bids_sgimme.pipeline.job import Call, GroupJob, Task
from bids_sgimme.report.fmri import fmri_methods
from bids_sgimme.settings import Settings
from bids_sgimme.signals.atlas import atlas_for_images, load_atlas
from bids_sgimme.signals.extracted import RunJob, extract_run, load_run
from bids_sgimme.signals.study import Exclusion, Run, assemble


def _jobs(root: Path, out: Path, people: list[str], settings: Settings) -> list[RunJob]:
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


def is_present(call: Call) -> bool:
    """Say whether the input has functional scans."""
    return any(any(call.root.glob(f"sub-*/{level}func")) for level in ("", "ses-*/"))


class Plan:
    """The runs that a call selects."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.people = bids.participants_in(call.root, call.settings.selection.participant_label)
        self.jobs = _jobs(call.root, call.out, self.people, call.settings)
        self.runs: list[Run | Exclusion] = []

    def due(self) -> dict[int, Task]:
        """Return the extractions whose outputs are missing or out of date."""
        return {
            k: Task(partial(extract_run, job), slow=job.scan.is_image)
            for k, job in enumerate(self.jobs)
            if not job.is_current()
        }

    def collect(self, errors: dict[int, Exception]) -> list[Exclusion]:
        """Read back every run; return what went wrong."""
        if len(errors) == len(self.jobs) and isinstance(errors[0], UsageError):
            raise errors[0]
        for k, job in enumerate(self.jobs):
            if k in errors:
                code = getattr(errors[k], "exit_code", ExitCode.IO_ERROR)
                reason = str(errors[k]).replace(f"{job.root}/", "")
                person = job.scan.participant
                self.runs.append(Exclusion("run", reason, person, job.file, exit_code=code))
            else:
                self.runs.append(load_run(job))
        problems = [run for run in self.runs if isinstance(run, Exclusion)]
        reason = "no file matches the space and filters."
        code = ExitCode.NO_MATCH if self.call.settings.selection.participant_label else 0
        for person in sorted(set(self.people) - {job.scan.participant for job in self.jobs}):
            problems.append(Exclusion("participant", reason, person, exit_code=code))
        return problems

    def summarise(self) -> None:
        """Write nothing: fMRI has no group-level table of its own."""

    def measures(self, job: GroupJob) -> pd.DataFrame:
        """Return no columns: motion is already in the study."""
        return pd.DataFrame()

    def studies(self) -> dict[str, Callable[[], GroupJob]]:
        """Return, by stem, what gathers each task and session."""
        studies = defaultdict(list)
        for job, run in zip(self.jobs, self.runs, strict=True):
            entities = job.scan.entities
            name = "".join(f"{key}-{entities[key]}_" for key in ("ses", "task") if key in entities)
            studies[name].append((job, run))
        return {
            f"group/{name}{own[0][0].variant.split('_')[-1]}": partial(self._gather, name, own)
            for name, own in sorted(studies.items())
        }

    def _gather(self, name: str, runs: list[tuple[RunJob, Run | Exclusion]]) -> GroupJob:
        first, settings = runs[0][0], self.call.settings
        stems = {
            job.scan.participant: f"{job.folder}/{job.scan.participant}_{name}{job.variant}"
            for job, _ in runs
        }
        record = [run for _, run in runs if isinstance(run, Exclusion)]
        reason = "no file matches this task, session, space and filter."
        record += [Exclusion("participant", reason, who) for who in self.people if who not in stems]
        study = assemble([run for _, run in runs if isinstance(run, Run)], record, settings)
        label = name + first.variant.split("_")[-1]
        if first.scan.is_image and first.atlas is not None:
            methods = fmri_methods(
                settings.extraction, first.atlas.label, first.atlas.image is None
            )
        else:
            methods = fmri_methods(settings.extraction, None, False)
        title, command = label.replace("_", ", ").replace("-", " "), self.call.command
        return GroupJob(
            study, settings, first.out, f"group/{label}", stems, title, command, methods, "fmri"
        )
