"""One call of the BIDS App: what it is to do, checked before anything is written."""

import itertools
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.comparison.inputs import check_dataset
from bids_sgimme.core.errors import SgimmeError, UsageError
from bids_sgimme.core.limits import check_people
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.dataset import refuse_inside
from bids_sgimme.io.files import write_text
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.settings import Settings
from bids_sgimme.settings.effects import Invocation, check_effects
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.signals.eeg.saved import RecordingJob
from bids_sgimme.signals.exclude import warn_of_unmatched
from bids_sgimme.signals.fmri.extracted import RunJob
from bids_sgimme.signals.fmri.sources import dataset_root
from bids_sgimme.signals.plan import AnyPlan
from bids_sgimme.signals.registry import SIGNALS
from bids_sgimme.workflows.steps.registry import analyses_of, check_variables

#: By the names of their signals.
Plans = dict[str, AnyPlan]

#: By run, in the process that indexed the dataset, so that its nodes need not do so again.
_PLANS: dict[str, Plans] = {}


@dataclass(frozen=True)
class Call:
    """What every node of the app reads from ``call.json`` in the working folder."""

    dataset: DatasetJob
    level: str
    run: str  #: names its folders of logs and of unpublished results
    work: Path
    max_extractions: int  #: how many may run at once
    memory_gb: float  #: for all extractions together

    @property
    def settings(self) -> Settings:
        """Its settings."""
        return self.dataset.settings

    @property
    def output(self) -> OutputFolder:
        """Its output folder."""
        return OutputFolder(self.dataset.out, self.run)

    @property
    def logs(self) -> Path:
        """Where its messages and crashes are recorded."""
        return self.output.logs

    @property
    def is_cluster_job(self) -> bool:
        """Whether this process is a job that nipype submitted, which has no ``plans``."""
        return self.run not in _PLANS

    @property
    def plans(self) -> Plans:
        """The recordings that it selects."""
        return _PLANS[self.run]

    @contextmanager
    def planned(self, plans: Plans) -> Iterator[None]:
        """Give the nodes that run in this process the plans."""
        _PLANS[self.run] = plans
        try:
            yield
        finally:
            del _PLANS[self.run]

    def crash(self, step: str, error: Exception | None = None) -> SgimmeError:
        """Log a fault that no input explains; return the error to record, or stop the run."""
        if error is not None:
            paths = (self.logs / f"crash-{step}-{k}.txt" for k in itertools.count(1))
            free = next(path for path in paths if not path.exists())
            write_text(free, "".join(traceback.format_exception(error)))
        cause = f"crashed ({error!r})" if error else "crashed, or was killed for its memory or time"
        crash = SgimmeError(
            f"The step {step} {cause}. The details are in {self.logs}; if they show a fault in "
            "the program, please report it.",
            Reason("the program crashed, or was killed"),
        )
        if self.settings.workflow.stop_on_first_crash:
            raise crash from error
        return crash


def people_of(plans: Plans) -> list[str]:
    """Return everyone who is selected."""
    return sorted({person for plan in plans.values() for person in plan.people})


def input_folders(dataset: DatasetJob) -> list[Path]:
    """Return the datasets that a call reads."""
    selection, eeg = dataset.settings.selection, dataset.settings.eeg
    return [dataset.root, *filter(None, (selection.raw_dir, selection.fmriprep_dir, eeg.eeg_dir))]


def _invocation(level: str, settings: Settings, plans: Plans) -> Invocation:
    """Say what the input holds. One person's job gets the flags that are meant for everyone."""
    jobs = [job for plan in plans.values() for job in plan.recordings]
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
    refuse_inside(out, "output folder", input_folders(dataset))
    if settings.workflow.work_dir:
        refuse_inside(settings.workflow.work_dir, "working folder", input_folders(dataset))
    if level == "group":
        labels = settings.selection.participant_label
        check_people(len(labels or [path for path in root.glob("sub-*") if path.is_dir()]))
    present = [signal for signal in SIGNALS if signal.is_present(dataset)]
    plans = {signal.name: signal.plan(dataset) for signal in present or SIGNALS[:1]}
    check_effects(_invocation(level, settings, plans), flags)
    for plan in plans.values():
        if known := plan.variables():
            check_variables(*known, settings, analyses_of("app"))
    if level == "group" or not settings.selection.participant_label:
        check_dataset(dataset, people_of(plans))
        names = [job.name for plan in plans.values() for job in plan.recordings]
        warn_of_unmatched(settings.people.exclude, names)
    return dataset, plans
