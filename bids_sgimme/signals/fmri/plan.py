"""fMRI as a signal of the app: which runs there are, and the studies that they make up."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import DataError, ExitCode, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io import bids
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.io.names import Finder
from bids_sgimme.settings import Settings
from bids_sgimme.signals.atlas import networks_of
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.signals.fmri.extracted import ExtractedRun, RunJob, load_run, undenoised_run
from bids_sgimme.signals.fmri.glossary import COLUMNS, ENDINGS, TABLES
from bids_sgimme.signals.fmri.methods import fmri_methods, noted
from bids_sgimme.signals.fmri.report import participant_chapters
from bids_sgimme.signals.fmri.selection import Choice, choose, choose_among
from bids_sgimme.signals.fmri.sources import find_source, preprocessed_root, program_of, scan_of
from bids_sgimme.signals.fmri.sources.base import Datasets
from bids_sgimme.signals.plan import Outcome, Signal, SignalPlan, exclusions_of, title_of
from bids_sgimme.signals.study import SAME_TR, Exclusion, Study, assemble

logger = logging.getLogger(__name__)

Runs = list[Outcome[RunJob]]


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
            settings=replace(settings.extraction, compare_denoising=False),  # the group's affair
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


def _check_columns(runs: Runs) -> None:
    """Refuse tables whose unnamed columns cannot be the same regions."""
    widths = {run.sidecar["UnnamedColumns"]: run.job for run in runs if not run.exclusion}
    if len(widths.keys() - {None}) > 1:
        (few, one), *_, (many, other) = sorted((k, job.file) for k, job in widths.items() if k)
        raise DataError(
            f"{one} has {few} unnamed columns and {other} has {many}, so columns are not the same "
            "regions for everyone. Give the atlas's table as --atlas to find the runs that lost "
            "a region.",
            Reason("the runs differ in their number of unnamed regions"),
        )


class Plan(SignalPlan[RunJob]):
    """The runs that a call selects."""

    no_recording = Reason(
        "no scan",
        "no preprocessed file matches the task, session, space and filters (fMRIPrep writes none "
        "with --level minimal).",
    )

    def __init__(self, dataset: DatasetJob) -> None:
        people = bids.participants_in(dataset.root, dataset.settings.selection.participants)
        jobs = _jobs(choose(dataset.root, people, dataset.settings), dataset)
        super().__init__(dataset, jobs, people)

    def variables(self) -> tuple[list[str], list[Path | None]] | None:
        """Return the regions' names and the runs' events, if the regions come from an atlas."""
        if (regions := self.recordings[0].regions) is None:
            return None
        if self.dataset.settings.regions.average_networks:
            regions = networks_of(regions)
        return regions["name"].tolist(), [job.events for job in self.recordings]

    def collect(self, errors: Mapping[int, Exception]) -> list[Exclusion]:
        """Read back every run; return what went wrong."""
        self.read_back(errors)
        runs = self.all_outcomes()
        for note in noted([run.sidecar for run in runs]):
            logger.warning("%s", note)
        code = ExitCode.NO_MATCH if self.dataset.settings.selection.participant_label else 0
        return exclusions_of(runs) + self.absent(self.people, runs, code)

    def _by_time(self, runs: Runs) -> dict[str, Runs]:
        """Split by repetition time, to 1%. A run without one goes with the commonest."""
        times = Counter(filter(None, (run.sidecar.get("RepetitionTime") for run in runs)))
        if not self.dataset.settings.selection.separate_trs or not times:
            return {"": runs}
        labels, shortest, groups = {}, 0.0, defaultdict(list)
        for seconds in sorted(times):
            shortest = seconds if seconds > SAME_TR * shortest else shortest
            labels[seconds] = f"tr-{1000 * shortest:.0f}ms_"
        for run in runs:
            seconds = run.sidecar.get("RepetitionTime") or times.most_common(1)[0][0]
            groups[labels[seconds]].append(run)
        return groups

    def studies(self) -> dict[str, Callable[[], StudyJob]]:
        """Return, by stem, what gathers each task and session that is analysed apart."""
        return {
            f"group/{name}{time}atlas-{part[0].job.atlas_label}": partial(
                self._gather, name + time, part, self.absent(self.people, runs)
            )
            for name, runs in self.outcomes.items()
            for time, part in sorted(self._by_time(runs).items())
        }

    def _gather(self, name: str, runs: Runs, absent: list[Exclusion]) -> StudyJob:
        first, settings = runs[0].job, self.dataset.settings
        _check_columns(runs)
        read = [run.job for run in runs if run.sidecar]
        loaded = [load_run(j.output("timeseries"), j.person, j.file, j.events) for j in read]
        study = study_of(loaded, exclusions_of(r for r in runs if not r.sidecar) + absent, settings)
        used = {run.file for own in study.runs for run in own}
        methods = fmri_methods(
            settings,
            atlas=first.atlas if first.scan.is_image else None,
            space=first.scan.space,
            sidecars=[own.about for own in loaded if own.run.file in used],
            program=program_of(first.source, first.root),
        )
        label = f"{name}atlas-{first.atlas_label}"
        return StudyJob(
            study=study,
            settings=settings,
            out=first.out,
            stem=f"group/{label}",
            person_stems={
                run.job.person: self.person_stem(run.job, name, "func") + first.variant
                for run in runs
            },
            title=title_of(label),
            command=self.dataset.command,
            methods=methods,
            signal=FMRI.name,
            undenoised=[
                undenoised_run(job, own.run)
                for job, own in zip(read, loaded, strict=True)
                if settings.extraction.compare_denoising and job.scan.is_image
            ],
        )


def study_of(runs: list[ExtractedRun], absent: list[Exclusion], settings: Settings) -> Study:
    """Apply the rules of inclusion to extracted runs."""
    known = [own.regions for own in runs]
    unplaced = dict.fromkeys(n for own in runs for n in own.about.get("RegionsWithoutNetwork", ()))
    reason = Reason("it belongs to no network, and --average-networks models networks")
    absent = absent + [Exclusion("region", reason, region=name) for name in unplaced]
    return assemble(
        [own.run for own in runs],
        absent,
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
