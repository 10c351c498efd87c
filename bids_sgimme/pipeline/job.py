"""What the commands, the signals and the analyses hand each other."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pandas as pd

from bids_sgimme.io.files import require_folder
from bids_sgimme.settings import Settings
from bids_sgimme.signals.study import Exclusion, Study

logger = logging.getLogger(__name__)

#: The stem and the title of the analyses that concern the whole dataset.
DATASET_STEM = "group/desc-dataset"
DATASET_TITLE = "Kinds of people"


@dataclass(frozen=True)
class Call:
    """One call of the app."""

    root: Path
    out: Path
    settings: Settings
    command: str

    def folders(self) -> list[Path]:
        """Return where raw data and phenotypes may be, the likeliest first."""
        above = [f.parent for f in self.root.parents[:2] if f.name == "derivatives"]
        raw = self.settings.selection.raw_dir
        return [*([require_folder(raw).absolute()] if raw else []), self.root, *above]

    def phenotype_file(self) -> Path | None:
        """Return the table of phenotypes, if there is one."""
        tables = (folder / "participants.tsv" for folder in self.folders())
        return self.settings.people.participants_file or next(filter(Path.exists, tables), None)


@dataclass(frozen=True)
class Task:
    """One recording's extraction. It must pickle, and writes its own outputs."""

    run: Callable[[], None]
    slow: bool = True  #: whether it is worth a process of its own
    memory_gb: float = 0.5
    person: str = ""  #: whose recording it is


@dataclass(frozen=True)
class GroupJob:
    """A study, and where its results go."""

    study: Study
    settings: Settings
    out: Path
    stem: str  #: of the group's files, such as ``group/task-rest_atlas-A``
    person_stems: dict[str, str]
    title: str
    command: str
    methods: list[str]  #: how the series were made
    signal: str | None = None  #: fmri or eeg; None for plain tables


@dataclass(frozen=True)
class TableJob:
    """A call of ``sgimme profiles`` or ``sgimme growth``."""

    table: Path
    out: Path
    settings: Settings
    command: str
    stem: str


#: What a stage of latent profiles or trajectories is given.
Job = Call | TableJob


class SignalPlan(Protocol):
    """The recordings of one kind that a call selects. Methods are called in this order."""

    people: list[str]

    def due(self) -> dict[int, Task]:
        """Return, by any key, the extractions whose outputs are missing or out of date."""

    def collect(self, errors: dict[int, Exception]) -> list[Exclusion]:
        """Take the errors of ``due``; return what the participant level is to announce."""

    def summarise(self) -> None:
        """Write the signal's own group-level tables."""

    def studies(self) -> dict[str, Callable[[], GroupJob]]:
        """Return, by stem, what gathers each study of time series."""

    def measures(self, job: GroupJob) -> pd.DataFrame:
        """Return columns, indexed by id, to add to the phenotypes of any signal's study."""


def announce(exclusions: list[Exclusion]) -> int:
    """Tell the user what is left out; return the exit code that this calls for."""
    for exclusion in exclusions:
        level = logging.ERROR if exclusion.exit_code else logging.WARNING
        logger.log(level, "Left out %s", exclusion)
    return max((exclusion.exit_code for exclusion in exclusions), default=0)
