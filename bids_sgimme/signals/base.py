"""What a signal provides to the app, and the jobs that it hands to the analyses."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.families import families_of
from bids_sgimme.io.files import require_folder
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.settings import Settings
from bids_sgimme.signals.study import Exclusion, Run, Study, in_brief

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every analysis is given."""

    settings: Settings
    #: Where results are written, and where those of the run's earlier analyses are read. It
    #: holds no results of other runs.
    out: Path
    stem: str  #: of the group's files, such as ``group/task-rest_atlas-A``
    title: str
    command: str = ""
    shares: Path | None = None  #: where other cluster jobs leave their shares of the resamples


@dataclass(frozen=True, kw_only=True)
class StudyJob(Job):
    """One study's time series."""

    study: Study
    person_stems: dict[str, str]
    methods: list[str] = field(default_factory=list)  #: how the series were made
    signal: str | None = None  #: a signal's name; None for plain tables
    noun: str | None = None  #: what a variable is, where that is no region of the brain
    #: For --compare-denoising: every fMRI run before denoising, with the file of its confounds
    undenoised: list[tuple[Run, Path | None]] = field(default_factory=list)

    @property
    def variable_noun(self) -> str:
        """What one of its variables is called."""
        return self.noun or ("item" if self.study.diary else "region")

    @property
    def families(self) -> Ints:
        """Each person's family, in the sample's order: 0, 1, 2 and so on if nobody is related."""
        people = self.study.phenotypes.reindex(self.study.sample.ids)
        return families_of(people, self.settings.comparison.family_column)


@dataclass(frozen=True, kw_only=True)
class DatasetJob(Job):
    """A whole dataset."""

    root: Path
    stem: str = "group/desc-dataset"
    title: str = "Latent profiles and trajectories"
    studies: tuple[StudyJob, ...] = ()  #: all tasks, sessions and sets, once they are gathered

    def __post_init__(self) -> None:
        earlier = self.settings.comparison.apply_from
        if earlier is not None and earlier.resolve() == self.out.resolve():
            raise UsageError(
                f"--apply-from {earlier} is also the output folder, so this run would replace the "
                "model that it applies. Choose another output folder."
            )

    def folders(self) -> list[Path]:
        """Return where raw data and phenotypes may be, the likeliest first."""
        above = [f.parent for f in self.root.parents[:2] if f.name == "derivatives"]
        raw = self.settings.selection.raw_dir
        return [*([require_folder(raw).absolute()] if raw else []), self.root, *above]

    def phenotype_file(self) -> Path | None:
        """Return the table of phenotypes, if there is one."""
        tables = (folder / "participants.tsv" for folder in self.folders())
        return self.settings.people.participants_file or next(filter(os.path.lexists, tables), None)


@dataclass(frozen=True, kw_only=True)
class TableJob(Job):
    """One table with a row per person or per visit."""

    table: Path


class Recording(Protocol):
    """One scan or recording, with all that its extraction depends on. It is a dataclass."""

    @property
    def out(self) -> Path:
        """The folder that its outputs are laid out in. This is a field."""

    @property
    def path(self) -> Path:
        """The image, table or recording."""

    @property
    def person(self) -> str:
        """Whose it is."""

    @property
    def record(self) -> Path:
        """The sidecar of its time series, which stands for all its outputs."""

    @property
    def is_slow(self) -> bool:
        """Whether it is worth a process of its own."""

    @property
    def memory_gb(self) -> float:
        """The memory that its extraction is likely to need."""

    def fingerprint(self) -> str:
        """Digest the code, the settings and the input files."""

    def write(self) -> None:
        """Extract it into ``out``, which is empty."""


class Plan(Protocol):
    """The recordings of one signal that a call selects. Methods are called in this order."""

    people: list[str]

    @property
    def recordings(self) -> Sequence[Recording]:
        """Everything that is to be extracted."""

    def variables(self) -> tuple[list[str], list[Path | None]] | None:
        """Return the variables' names and the runs' events, if known before the extraction."""

    def collect(self, errors: Mapping[int, Exception]) -> list[Exclusion]:
        """Read the extractions back, given the errors by position; return what is left out."""

    def summarise(self, out: Path) -> None:
        """Write the signal's own group-level tables."""

    def studies(self) -> dict[str, Callable[[], StudyJob]]:
        """Return, by stem, what gathers each study of time series."""

    def measures(self, job: StudyJob) -> pd.DataFrame:
        """Return columns, indexed by id, to add to the phenotypes of any signal's study."""


@dataclass(frozen=True, kw_only=True)
class Signal:
    """A kind of recording that the app reads."""

    name: str
    is_present: Callable[[DatasetJob], bool]
    plan: Callable[[DatasetJob], Plan]
    #: Find, for one file of the dataset, everything else that its extraction needs.
    recording: Callable[[Path, DatasetJob], Recording]
    participant_chapters: Callable[[Path, str], list[Chapter]]  #: given the output and a person
    reporters: tuple[Reporter, ...] = ()  #: of what ``Plan.summarise`` writes
    glossaries: Mapping[str, Glossary] = field(default_factory=dict)  #: of a recording, by title


def announce(exclusions: list[Exclusion]) -> int:
    """Tell the user what is left out; return the exit code that this calls for."""
    for line, code in in_brief(exclusions):
        logger.log(logging.ERROR if code else logging.WARNING, "Left out %s", line)
    for exclusion in exclusions:  # the log has each, also where the terminal sums them up
        logger.debug("In full, left out %s", exclusion)
    return max((exclusion.exit_code for exclusion in exclusions), default=0)
