"""The jobs that the analyses are given."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.families import families_of
from bids_sgimme.io.files import require_folder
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


def announce(exclusions: list[Exclusion]) -> int:
    """Tell the user what is left out; return the exit code that this calls for."""
    for line, code in in_brief(exclusions):
        logger.log(logging.ERROR if code else logging.WARNING, "Left out %s", line)
    for exclusion in exclusions:  # the log has each, also where the terminal sums them up
        logger.debug("In full, left out %s", exclusion)
    return max((exclusion.exit_code for exclusion in exclusions), default=0)
