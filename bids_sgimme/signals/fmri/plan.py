"""fMRI as a signal of the app: which runs there are, and the studies that they make up."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import DataError, ExitCode, MissingInputError, UsageError
from bids_sgimme.io import bids
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.io.locations import without_folders
from bids_sgimme.io.names import Finder
from bids_sgimme.settings import Settings
from bids_sgimme.signals.atlas import networks_of
from bids_sgimme.signals.base import DatasetJob, Signal, StudyJob
from bids_sgimme.signals.fmri.extracted import ExtractedRun, RunJob, load_run
from bids_sgimme.signals.fmri.glossary import COLUMNS, ENDINGS, TABLES
from bids_sgimme.signals.fmri.methods import fmri_methods, noted
from bids_sgimme.signals.fmri.report import participant_chapters
from bids_sgimme.signals.fmri.selection import Choice, choose, choose_among
from bids_sgimme.signals.fmri.sources import find_source, preprocessed_root, scan_of
from bids_sgimme.signals.fmri.sources.base import Datasets
from bids_sgimme.signals.study import SAME_TR, Exclusion, Run, Study, assemble

logger = logging.getLogger(__name__)

#: Each run's extraction, and what it gave.
Runs = list[tuple[RunJob, ExtractedRun]]

_NO_FILE = (
    "no preprocessed file matches the task, session, space and filters (fMRIPrep writes none with "
    "--level minimal)."
)


def _jobs(choice: Choice, dataset: DatasetJob) -> list[RunJob]:
    """Find the files that go with each chosen run."""
    root, settings, finder = dataset.root, dataset.settings, Finder()
    folders = dataset.folders()
    datasets = Datasets(
        root=root,
        preprocessed=preprocessed_root(choice.scans[0], root, settings.selection),
        raw=tuple(folder for folder in folders if folder != root),
    )
    return [
        RunJob(
            source=source,
            atlas=choice.atlas,
            regions=choice.regions,
            wanted=settings.regions,
            settings=settings.extraction,
            root=root,
            out=dataset.out,
            events=source.events(folders, finder),
        )
        for source in (find_source(scan, datasets, finder) for scan in choice.scans)
    ]


def run_job(path: Path, dataset: DatasetJob) -> RunJob:
    """Return the extraction of one image or table, as a plan of its dataset would hold it."""
    scan, settings = scan_of(path), dataset.settings
    if "sub" not in scan.entities:
        raise UsageError(f"{path} has no sub-<label> in its name. Give it its BIDS name.")
    given = "space" in bids.read_filters(settings.selection)
    return _jobs(choose_among([scan], dataset.root, settings, space_given=given), dataset)[0]


def is_present(dataset: DatasetJob) -> bool:
    """Say whether the input has processed functional scans."""
    people = [dataset.root / name for name in dataset.settings.selection.participants]
    return any(
        any(person.glob(f"{level}func/**/sub-*{mark}*"))
        for person in people or dataset.root.glob("sub-*")
        for level in ("", "ses-*/")
        for mark in ("_desc-", "_space-", "_timeseries.", ".ptseries.")
    )


def _reason(error: Exception, job: RunJob) -> str:
    """Word an error for pages and tables, where no folder of this machine may appear."""
    text = str(error).replace(f"{job.root}/", "")
    for path in job.source.files():  # by name first, since their folders may hold spaces
        text = text.replace(str(path), path.name)
    return without_folders(text)


def _check_columns(runs: Runs) -> None:
    """Refuse tables whose unnamed columns cannot be the same regions."""
    widths = {own.about["UnnamedColumns"]: job for job, own in runs if isinstance(own.run, Run)}
    if len(widths.keys() - {None}) > 1:
        (few, one), *_, (many, other) = sorted((k, job.file) for k, job in widths.items() if k)
        raise DataError(
            f"{one} has {few} unnamed columns and {other} has {many}, so columns are not the same "
            "regions for everyone. Give the atlas's table as --atlas to find the runs that lost "
            "a region."
        )


class Plan:
    """The runs that a call selects."""

    def __init__(self, dataset: DatasetJob) -> None:
        self.dataset = dataset
        self.people = bids.participants_in(dataset.root, dataset.settings.selection.participants)
        self.recordings = _jobs(choose(dataset.root, self.people, dataset.settings), dataset)
        self.runs: Runs = []

    def variables(self) -> tuple[list[str], list[Path | None]] | None:
        """Return the regions' names and the runs' events, if the regions come from an atlas."""
        if (regions := self.recordings[0].regions) is None:
            return None
        if self.dataset.settings.regions.average_networks:
            regions = networks_of(regions)
        return regions["name"].tolist(), [job.events for job in self.recordings]

    def collect(self, errors: Mapping[int, Exception]) -> list[Exclusion]:
        """Read back every run; return what went wrong."""
        kinds = {type(error) for error in errors.values()}
        if len(errors) == len(self.recordings) and kinds in ({UsageError}, {MissingInputError}):
            raise errors[0]
        for k, job in enumerate(self.recordings):
            if k in errors:
                code = getattr(errors[k], "exit_code", ExitCode.IO_ERROR)
                reason = _reason(errors[k], job)
                loaded = ExtractedRun(
                    Exclusion("run", reason, job.person, job.file, exit_code=code), {}
                )
            else:
                loaded = load_run(job.output("timeseries"), job.person, job.file, job.events)
            self.runs.append((job, loaded))
        for note in noted([own.about for _, own in self.runs]):
            logger.warning("%s", note)
        problems = [own.run for _, own in self.runs if isinstance(own.run, Exclusion)]
        code = ExitCode.NO_MATCH if self.dataset.settings.selection.participant_label else 0
        for person in sorted(set(self.people) - {job.person for job in self.recordings}):
            problems.append(Exclusion("participant", _NO_FILE, person, exit_code=code))
        return problems

    def summarise(self, out: Path) -> None:
        """Write nothing: fMRI has no group-level table of its own."""

    def measures(self, job: StudyJob) -> pd.DataFrame:
        """Return no columns: motion is already in the study."""
        return pd.DataFrame()

    def _by_time(self, runs: Runs) -> dict[str, Runs]:
        """Split by repetition time, to 1%. A run without one goes with the commonest."""
        times = Counter(filter(None, (own.about.get("RepetitionTime") for _, own in runs)))
        if not self.dataset.settings.selection.separate_trs or not times:
            return {"": runs}
        labels, shortest, groups = {}, 0.0, defaultdict(list)
        for seconds in sorted(times):
            shortest = seconds if seconds > SAME_TR * shortest else shortest
            labels[seconds] = f"tr-{1000 * shortest:.0f}ms_"
        for job, own in runs:
            seconds = own.about.get("RepetitionTime") or times.most_common(1)[0][0]
            groups[labels[seconds]].append((job, own))
        return groups

    def studies(self) -> dict[str, Callable[[], StudyJob]]:
        """Return, by stem, what gathers each task and session that is analysed apart."""
        selection, studies = self.dataset.settings.selection, defaultdict(list)
        apart = {"ses": not selection.pool_sessions, "task": not selection.pool_tasks}
        for job, own in self.runs:
            entities = job.scan.entities
            name = "".join(f"{k}-{entities[k]}_" for k in apart if apart[k] and k in entities)
            studies[name].append((job, own))
        return {
            f"group/{name}{time}atlas-{part[0][0].atlas_label}": partial(
                self._gather, name + time, part, {job.person for job, _ in runs}
            )
            for name, runs in sorted(studies.items())
            for time, part in sorted(self._by_time(runs).items())
        }

    def _gather(self, name: str, runs: Runs, scanned: set[str]) -> StudyJob:
        first, settings = runs[0][0], self.dataset.settings
        stems = {}
        for scan in (job.scan for job, _ in runs):
            folder = f"{scan.participant}/func" if "ses-" not in name else scan.folder.as_posix()
            stems[scan.participant] = f"{folder}/{scan.participant}_{name}{first.variant}"
        _check_columns(runs)
        absent = [Exclusion("participant", _NO_FILE, p) for p in self.people if p not in scanned]
        methods = fmri_methods(
            settings,
            atlas=first.atlas if first.scan.is_image else None,
            space=first.scan.space,
            sidecars=[own.about for _, own in runs if isinstance(own.run, Run)],
        )
        label = f"{name}atlas-{first.atlas_label}"
        return StudyJob(
            study=study_of([own for _, own in runs], absent, settings),
            settings=settings,
            out=first.out,
            stem=f"group/{label}",
            person_stems=stems,
            title=label.replace("_", ", ").replace("-", " "),
            command=self.dataset.command,
            methods=methods,
            signal=FMRI.name,
        )


def study_of(runs: list[ExtractedRun], absent: list[Exclusion], settings: Settings) -> Study:
    """Apply the rules of inclusion to extracted runs."""
    known = [own.regions for own in runs if own.regions is not None]
    unplaced = dict.fromkeys(n for own in runs for n in own.about.get("RegionsWithoutNetwork", ()))
    reason = "it belongs to no network, and --average-networks models networks."
    absent = absent + [Exclusion("region", reason, region=name) for name in unplaced]
    return assemble(
        [own.run for own in runs if isinstance(own.run, Run)],
        [own.run for own in runs if isinstance(own.run, Exclusion)] + absent,
        settings,
        pd.concat(known).drop_duplicates("name") if known else None,
    )


FMRI = Signal(
    name="fmri",
    is_present=is_present,
    plan=Plan,
    recording=run_job,
    participant_chapters=participant_chapters,
    glossaries={"Each fMRI run": Glossary("", TABLES, COLUMNS, ENDINGS)},
)
