"""The interface that every analysis has."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from bids_sgimme.core.workers import Workers
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import Job, StudyJob

J = TypeVar("J", bound=Job)
Inputs = TypeVar("Inputs")


def always(settings: Settings) -> bool:
    """Say that an analysis runs whatever the settings."""
    return True


@dataclass(frozen=True)
class Partition:
    """Where an analysis saves the classes that it puts people into."""

    name: str  #: what a class is called
    table: str
    column: str


@dataclass(frozen=True, kw_only=True)
class Analysis(Reporter, Generic[J, Inputs]):
    """An analysis of a ``StudyJob``, or of a ``DatasetJob`` once all its studies are done."""

    #: Check and return all that the results depend on, settings included. The analysis is not
    #: run again while this and the seed stay the same.
    gather: Callable[[J], Inputs]
    run: Callable[[J, Inputs, Workers], None]  #: analyse, and write through a ``Writer``
    wanted: Callable[[Settings], bool] = always
    #: Refuse settings that do not fit these variables and events, before any work is done.
    check: Callable[[list[str], Iterable[Path | None], Settings], object] | None = None
    #: Refuse settings that do not fit a study's phenotypes, before any of its analyses runs.
    check_study: Callable[[StudyJob], object] | None = None
    #: Save only the share of the resamples that ``--resampling-part`` names.
    run_share: Callable[[J, Inputs, Workers], None] | None = None
    partition: Partition | None = None
    #: The analyses whose saved results it reads, which are its edges in the app's workflow. The
    #: study's record is always there. None stands for all that the registry lists before it.
    reads: tuple[str, ...] | None = None

    def fingerprint(self, job: J, inputs: Inputs) -> str:
        """Digest the code and all that the results depend on."""
        return fingerprint(self.name, job.stem, job.settings.execution.random_seed, inputs)

    def execute(self, job: J, inputs: Inputs, workers: Workers) -> None:
        """Run it, or the share of it that the settings name."""
        share = self.run_share if job.settings.workflow.part() else None
        (share or self.run)(job, inputs, workers)


#: In the registry, where each analysis has inputs of its own kind.
AnyAnalysis = Analysis[Any, Any]


def study_data(job: StudyJob) -> object:
    """Return what stands for all that an analysis reads of a study."""
    return job.study.digest, job.person_stems
