"""What a signal provides to the app: the extraction of one recording, and the plan of all."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import pandas as pd

from bids_sgimme.core.errors import MissingInputError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import read_json, write_json, write_text, write_tsv
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.io.names import Scan
from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.canvas import titled
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.signals.exclude import LISTED, RunName, listed_runs
from bids_sgimme.signals.study import Exclusion


class ExtractionJob(ABC):
    """One scan or recording, with all that its extraction depends on. It is a dataclass."""

    #: The key under which the sidecar of the series says why a recording cannot be used. ``Cause``
    #: then holds the cause of that reason.
    unusable_key: ClassVar[str]

    root: Path  #: of its dataset
    out: Path

    @property
    @abstractmethod
    def scan(self) -> Scan:
        """The image, table or recording, with its entities."""

    @abstractmethod
    def inputs(self) -> list[Path]:
        """List every file that is read for it."""

    @abstractmethod
    def output(self, name: str) -> Path:
        """Return where one of its tables goes."""

    @abstractmethod
    def figure(self, name: str) -> Path:
        """Return where one of its figures goes."""

    @property
    @abstractmethod
    def is_slow(self) -> bool:
        """Whether it is worth a process of its own."""

    @property
    @abstractmethod
    def memory_gb(self) -> float:
        """The memory that its extraction is likely to need."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Digest the code, the settings and the input files."""

    @abstractmethod
    def write(self) -> None:
        """Extract it into ``out``, which is empty."""

    @property
    def name(self) -> RunName:
        """What ``--exclude`` knows it by."""
        return RunName(self.person, self.file)

    @property
    def path(self) -> Path:
        """The image, table or recording."""
        return self.scan.path

    @property
    def file(self) -> str:
        """Its name within its dataset."""
        return self.path.relative_to(self.root).as_posix()

    @property
    def person(self) -> str:
        """Whose it is."""
        return self.scan.participant

    @property
    def record(self) -> Path:
        """The sidecar of its time series, which stands for all its outputs."""
        return self.output("timeseries").with_suffix(".json")

    def write_table(
        self, name: str, table: pd.DataFrame, sidecar: dict[str, Any], digits: int = 10
    ) -> None:
        """Write one of its tables, and then the sidecar."""
        write_tsv(self.output(name), table, digits)
        write_json(self.output(name).with_suffix(".json"), sidecar)


Job = TypeVar("Job", bound=ExtractionJob)


@dataclass(frozen=True)
class Outcome(Generic[Job]):
    """A recording after its extraction."""

    job: Job
    sidecar: dict[str, Any]  #: of its series; empty if the extraction failed
    exclusion: Exclusion | None = None

    def excluded(self, reason: Reason, exit_code: int = 0) -> Self:
        """Return it as left out for this reason."""
        job = self.job
        return replace(
            self, exclusion=Exclusion("run", reason, job.person, job.file, exit_code=exit_code)
        )


def _outcome(job: Job, error: Exception | None) -> Outcome[Job]:
    if error is not None:
        return Outcome(job, {}, Exclusion.for_error(error, job.person, job.file))
    outcome = Outcome(job, read_json(job.record))
    if reason := outcome.sidecar.get(job.unusable_key):
        return outcome.excluded(Reason.saved(outcome.sidecar["Cause"], reason))
    return outcome


def exclusions_of(outcomes: Iterable[Outcome[Job]]) -> list[Exclusion]:
    """List the recordings that are left out."""
    return [outcome.exclusion for outcome in outcomes if outcome.exclusion]


def usable_by_person(outcomes: Iterable[Outcome[Job]]) -> dict[str, list[Outcome[Job]]]:
    """Return each person's recordings that are not left out."""
    people = defaultdict(list)
    for outcome in outcomes:
        if not outcome.exclusion:
            people[outcome.job.person].append(outcome)
    return dict(people)


def title_of(name: str) -> str:
    """Write entities as words: ``ses-1_task-rest`` is ``ses 1, task rest``."""
    return name.replace("_", ", ").replace("-", " ")


class SignalPlan(ABC, Generic[Job]):
    """The recordings of one signal that a call selects, and the studies that they make up.

    The app calls ``variables``, ``collect``, ``summarise``, ``studies`` and ``measures``, in order.
    """

    #: The entities that tell one task from another.
    task_entities: ClassVar[tuple[str, ...]] = ("task",)
    #: Why somebody without a recording is left out.
    no_recording: ClassVar[Reason]

    def __init__(self, dataset: DatasetJob, recordings: list[Job], people: list[str]) -> None:
        self.dataset, self.recordings, self.people = dataset, recordings, people
        #: The recordings of each study, by the start of its files' names; set by ``read_back``.
        self.outcomes: dict[str, list[Outcome[Job]]] = {}

    def variables(self) -> tuple[list[str], list[Path | None]] | None:
        """Return the variables' names and the runs' events, if known before the extraction."""
        return None

    @abstractmethod
    def collect(self, errors: Mapping[int, Exception]) -> list[Exclusion]:
        """Read the extractions back, given the errors by position; return what is left out."""

    def summarise(self, out: Path) -> None:
        """Write the signal's own group-level tables, if it has any."""

    @abstractmethod
    def studies(self) -> dict[str, Callable[[], StudyJob]]:
        """Return, by stem, what gathers each study of time series."""

    def measures(self, job: StudyJob) -> pd.DataFrame:
        """Return columns, indexed by id, to add to the phenotypes of any signal's study."""
        return pd.DataFrame()

    def study_name(self, job: Job) -> str:
        """Return the entities that set a recording's study apart, such as ``ses-1_task-rest_``."""
        selection, entities = self.dataset.settings.selection, job.scan.entities
        pooled = {"ses": selection.pool_sessions}
        pooled |= dict.fromkeys(self.task_entities, selection.pool_tasks)
        return "".join(f"{k}-{entities[k]}_" for k in pooled if k in entities and not pooled[k])

    def read_back(self, errors: Mapping[int, Exception]) -> None:
        """Read every extraction's sidecar, given the errors by position.

        If all failed for a wrong option or a missing file, that error ends the call.
        """
        kinds = {type(error) for error in errors.values()}
        if len(errors) == len(self.recordings) and kinds in ({UsageError}, {MissingInputError}):
            raise errors[0]
        studies = defaultdict(list)
        names = [job.name for job in self.recordings]
        listed = listed_runs(self.dataset.settings.people.exclude, names)
        for k, job in enumerate(self.recordings):
            outcome = _outcome(job, errors.get(k))
            outcome = outcome.excluded(LISTED) if job.name in listed else outcome
            studies[self.study_name(job)].append(outcome)
        self.outcomes = dict(sorted(studies.items()))

    def all_outcomes(self) -> list[Outcome[Job]]:
        """List the recordings of all studies."""
        return [outcome for study in self.outcomes.values() for outcome in study]

    def absent(
        self, people: Collection[str], outcomes: Iterable[Outcome[Job]], exit_code: int = 0
    ) -> list[Exclusion]:
        """Leave out those of these people who have none of these recordings."""
        outcomes = list(outcomes)
        missing = sorted(set(people) - {outcome.job.person for outcome in outcomes})
        sessions = {outcome.job.scan.entities.get("ses") for outcome in outcomes}
        return [
            Exclusion(
                "participant", self._why_absent(person, sessions), person, exit_code=exit_code
            )
            for person in missing
        ]

    def _why_absent(self, person: str, sessions: Collection[str | None]) -> Reason:
        """Somebody who has other sessions, and no folder for these, did not come."""
        visits = {p.name for f in self.dataset.folders() for p in (f / person).glob("ses-*")}
        if visits and all(sessions) and not visits & {f"ses-{name}" for name in sessions}:
            return Reason("missed the visit", "missed this visit; they count at their others.")
        return self.no_recording

    def person_stem(self, job: Job, name: str, datatype: str) -> str:
        """Return how the files of a person in the study ``name`` begin."""
        session = f"ses-{job.scan.entities['ses']}/" if name.startswith("ses-") else ""
        return f"{job.person}/{session}{datatype}/{job.person}_{name}"


AnyPlan = SignalPlan[Any]


@dataclass(frozen=True, kw_only=True)
class Signal:
    """A kind of recording that the app reads."""

    name: str
    is_present: Callable[[DatasetJob], bool]
    plan: Callable[[DatasetJob], AnyPlan]
    #: Find, for one file of the dataset, everything else that its extraction needs.
    recording: Callable[[Path, DatasetJob], ExtractionJob]
    participant_chapters: Callable[[Path, str], list[Chapter]]  #: given the output and a person
    reporters: tuple[Reporter, ...] = ()  #: of what the plan's ``summarise`` writes
    glossaries: Mapping[str, Glossary] = field(default_factory=dict)  #: of a recording, by title


def write_figures(job: ExtractionJob, figures: Mapping[str, str]) -> dict[str, str]:
    """Save a recording's figures, each with its name below; return their paths in the output."""
    for name, svg in figures.items():
        write_text(job.figure(name), titled(svg, job.path.name))
    return {name: job.figure(name).relative_to(job.out).as_posix() for name in figures}
