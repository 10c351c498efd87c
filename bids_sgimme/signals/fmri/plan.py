"""fMRI as a signal of the app: which runs there are, and the studies that they make up."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

import pandas as pd

from bids_sgimme.analyses.gimme.specification import check_names
from bids_sgimme.errors import DataError, ExitCode, MissingInputError, UsageError
from bids_sgimme.io import bids
from bids_sgimme.io.names import Finder
from bids_sgimme.pipeline.job import Call, GroupJob, Task
from bids_sgimme.signals.atlas import networks_of
from bids_sgimme.signals.fmri.extracted import Loaded, RunJob, load_run, write_run
from bids_sgimme.signals.fmri.figures import write_figures
from bids_sgimme.signals.fmri.inputs import find_events, find_inputs
from bids_sgimme.signals.fmri.methods import fmri_methods
from bids_sgimme.signals.fmri.selection import choose
from bids_sgimme.signals.study import SAME_TR, Exclusion, Run, assemble

_NO_FILE = (
    "no preprocessed file matches the task, session, space and filters (fMRIPrep writes none with "
    "--level minimal)."
)


def _jobs(call: Call, people: list[str]) -> list[RunJob]:
    """List the runs to extract, and refuse settings that cannot work before any of them starts."""
    root, settings, finder = call.root, call.settings, Finder()
    choice = choose(root, people, settings)
    fmriprep = root
    if not choice.scans[0].is_image:
        given = settings.selection.fmriprep_dir
        fmriprep = bids.dataset_root(given).absolute() if given else root.parent / "fmriprep"
    folders = call.folders()
    raw = [folder for folder in folders if folder != root]
    jobs = [
        RunJob(
            find_inputs(scan, root, fmriprep, raw, finder),
            *(choice.atlas, choice.regions, settings.regions, settings.extraction),
            *(root, call.out, find_events(scan, folders, finder)),
        )
        for scan in choice.scans
    ]
    if (regions := choice.regions) is not None:
        regions = networks_of(regions) if settings.regions.average_networks else regions
        check_names(regions["name"].tolist(), [job.events for job in jobs], settings.gimme)
    return jobs


def extract_run(job: RunJob) -> None:
    """Extract one run into the derivatives."""
    job.sidecar.unlink(missing_ok=True)  # if this fails, older outputs must not pass for current
    fingerprint = job.fingerprint()
    signals = job.extract()
    write_run(job, signals, fingerprint, write_figures(job, signals))


def is_present(call: Call) -> bool:
    """Say whether the input has processed functional scans."""
    people = [call.root / name for name in call.settings.selection.participants]
    return any(
        any(person.glob(f"{level}func/**/sub-*{mark}*"))
        for person in people or call.root.glob("sub-*")
        for level in ("", "ses-*/")
        for mark in ("_desc-", "_space-", "_timeseries.")
    )


def _check_columns(runs: list[Loaded]) -> None:
    """Refuse tables whose unnamed columns cannot be the same regions."""
    widths = {run.about["UnnamedColumns"]: run.job for run in runs if isinstance(run.run, Run)}
    if len(widths.keys() - {None}) > 1:
        (few, one), *_, (many, other) = sorted((k, job.file) for k, job in widths.items() if k)
        raise DataError(
            f"{one} has {few} unnamed columns and {other} has {many}, so columns are not the same "
            "regions for everyone. Give the atlas's table as --atlas to find the runs that lost "
            "a region."
        )


class Plan:
    """The runs that a call selects."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.people = bids.participants_in(call.root, call.settings.selection.participants)
        self.jobs = _jobs(call, self.people)
        self.runs: list[Loaded] = []

    def due(self) -> dict[int, Task]:
        """Return the extractions whose outputs are missing or out of date."""
        return {
            k: Task(partial(extract_run, job), slow=job.scan.is_image, person=job.scan.participant)
            for k, job in enumerate(self.jobs)
            if not job.is_current()
        }

    def collect(self, errors: dict[int, Exception]) -> list[Exclusion]:
        """Read back every run; return what went wrong."""
        kinds = {type(error) for error in errors.values()}
        if len(errors) == len(self.jobs) and kinds in ({UsageError}, {MissingInputError}):
            raise errors[0]
        for k, job in enumerate(self.jobs):
            if k in errors:
                code = getattr(errors[k], "exit_code", ExitCode.IO_ERROR)
                reason = str(errors[k]).replace(f"{job.root}/", "")
                failed = Exclusion("run", reason, job.scan.participant, job.file, exit_code=code)
                self.runs.append(Loaded(job, failed, {}))
            else:
                self.runs.append(load_run(job))
        problems = [loaded.run for loaded in self.runs if isinstance(loaded.run, Exclusion)]
        code = ExitCode.NO_MATCH if self.call.settings.selection.participant_label else 0
        for person in sorted(set(self.people) - {job.scan.participant for job in self.jobs}):
            problems.append(Exclusion("participant", _NO_FILE, person, exit_code=code))
        return problems

    def summarise(self) -> None:
        """Write nothing: fMRI has no group-level table of its own."""

    def measures(self, job: GroupJob) -> pd.DataFrame:
        """Return no columns: motion is already in the study."""
        return pd.DataFrame()

    def _by_time(self, runs: list[Loaded]) -> dict[str, list[Loaded]]:
        """Split by repetition time, to 1%. A run that could not be read goes with the commonest."""
        times = Counter(run.about["RepetitionTime"] for run in runs if run.about)
        if not self.call.settings.selection.separate_trs or not times:
            return {"": runs}
        labels, shortest, groups = {}, 0.0, defaultdict(list)
        for seconds in sorted(times):
            shortest = seconds if seconds > SAME_TR * shortest else shortest
            labels[seconds] = f"tr-{1000 * shortest:.0f}ms_"
        for run in runs:
            groups[labels[run.about.get("RepetitionTime", times.most_common(1)[0][0])]].append(run)
        return groups

    def studies(self) -> dict[str, Callable[[], GroupJob]]:
        """Return, by stem, what gathers each task and session that is analysed apart."""
        selection, studies = self.call.settings.selection, defaultdict(list)
        apart = {"ses": not selection.pool_sessions, "task": not selection.pool_tasks}
        for run in self.runs:
            entities = run.job.scan.entities
            name = "".join(f"{k}-{entities[k]}_" for k in apart if apart[k] and k in entities)
            studies[name].append(run)
        return {
            f"group/{name}{time}atlas-{own[0].job.atlas_label}": partial(
                self._gather, name + time, own, {run.job.scan.participant for run in runs}
            )
            for name, runs in sorted(studies.items())
            for time, own in sorted(self._by_time(runs).items())
        }

    def _gather(self, name: str, runs: list[Loaded], scanned: set[str]) -> GroupJob:
        first, settings = runs[0].job, self.call.settings
        stems = {}
        for scan in (run.job.scan for run in runs):
            folder = f"{scan.participant}/func" if "ses-" not in name else scan.folder.as_posix()
            stems[scan.participant] = f"{folder}/{scan.participant}_{name}{first.variant}"
        record = [run.run for run in runs if isinstance(run.run, Exclusion)]
        record += [Exclusion("participant", _NO_FILE, p) for p in self.people if p not in scanned]
        _check_columns(runs)
        known = [run.regions for run in runs if run.regions is not None]
        regions = pd.concat(known).drop_duplicates("name") if known else None
        usable = [run.run for run in runs if isinstance(run.run, Run)]
        study = assemble(usable, record, settings, regions)
        atlas = first.atlas if first.scan.is_image else None
        methods = fmri_methods(
            settings,
            (atlas.label, atlas.kind) if atlas else None,
            first.scan.entities.get("space"),
            sorted({hz for run in runs if (hz := run.about.get("LowPassCutoff"))}),
        )
        label = f"{name}atlas-{first.atlas_label}"
        title, command = label.replace("_", ", ").replace("-", " "), self.call.command
        return GroupJob(
            study, settings, first.out, f"group/{label}", stems, title, command, methods, "fmri"
        )
