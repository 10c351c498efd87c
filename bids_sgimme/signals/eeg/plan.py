"""EEG as a signal of the app: its recordings, everyone's band power, and its time series."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import DataError, ExitCode, NoMatchError, UsageError
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.eeg import Source, find_recordings, recordings_in, source_of
from bids_sgimme.io.files import read_json, read_tsv, require_folder
from bids_sgimme.io.locations import without_folders
from bids_sgimme.io.names import entities_of
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.report.wording import counted
from bids_sgimme.settings.eeg import SCALP_REGIONS
from bids_sgimme.signals.base import DatasetJob, Signal, StudyJob, announce
from bids_sgimme.signals.eeg.choices import read_choices
from bids_sgimme.signals.eeg.glossary import GLOSSARY
from bids_sgimme.signals.eeg.group import (
    Collected,
    shared_fit_range,
    usable_by_person,
    write_cleaning,
    write_measures,
)
from bids_sgimme.signals.eeg.methods import cleaning_methods, power_methods, series_methods
from bids_sgimme.signals.eeg.report import chapters, participant_chapters
from bids_sgimme.signals.eeg.saved import RecordingJob
from bids_sgimme.signals.fmri import plan as fmri
from bids_sgimme.signals.study import Exclusion, Run, assemble

logger = logging.getLogger(__name__)


def _dataset(dataset: DatasetJob) -> Path | None:
    if given := dataset.settings.eeg.eeg_dir:
        return require_folder(given).absolute()
    people = dataset.settings.selection.participants or ["sub-*"]
    folders = (dataset.root, *dataset.folders())
    return next((f for f in folders if any(any(recordings_in(f, who)) for who in people)), None)


def is_present(dataset: DatasetJob) -> bool:
    """Say whether there is EEG to process. Beside fMRI, a selection may leave none."""
    settings = dataset.settings
    root = None if settings.eeg.eeg_skip else _dataset(dataset)
    if root is None:
        return False
    try:
        find_recordings(root, settings.selection, settings.eeg.eeg_task)
    except NoMatchError as error:
        asked = settings.eeg.eeg_task or settings.eeg.eeg_dir
        if fmri.is_present(dataset) and (settings.selection.participant_label or not asked):
            logger.warning("No EEG is processed. %s", error)
            return False
        raise
    return True


def _jobs(sources: Sequence[Source], dataset: DatasetJob) -> list[RecordingJob]:
    settings, seed = dataset.settings.eeg, dataset.settings.execution.random_seed
    path = settings.eeg_components
    choices = read_choices(path, list(recordings_in(sources[0].root))) if path else {}
    return [
        RecordingJob(source, settings, seed, dataset.out, choices.get(source.scan.source, ()))
        for source in sources
    ]


def _leave_out(recording: Collected, reason: str, code: int = 0) -> Collected:
    job = recording.job
    exclusion = Exclusion("run", reason, job.person, job.source.file, exit_code=code)
    return replace(recording, left_out=exclusion)


def _collected(job: RecordingJob, error: Exception | None) -> Collected:
    if error:
        reason = without_folders(str(error).replace(f"{job.source.root}/", ""))
        return _leave_out(
            Collected(job, {}), reason, getattr(error, "exit_code", ExitCode.IO_ERROR)
        )
    recording = Collected(job, read_json(job.record))
    excluded = recording.record.get("Excluded")
    return _leave_out(recording, excluded) if excluded else recording


def _without_short(recordings: list[Collected], least: float) -> list[Collected]:
    """Leave out the recordings of those who have too little usable EEG in all."""
    seconds = {
        who: sum(recording.record["UsableSeconds"] for recording in own)
        for who, own in usable_by_person(recordings).items()
    }
    reason = "{:g} s of EEG are usable, and --eeg-min-time is {:g}."
    return [
        own
        if own.left_out or seconds[own.job.person] >= least
        else _leave_out(own, reason.format(seconds[own.job.person], least))
        for own in recordings
    ]


def _announce_skipped(recordings: Sequence[Collected]) -> None:
    files = defaultdict(list)
    for recording in recordings:
        for step in recording.record.get("Skipped", {}).items():
            files[step].append(recording.job.source.file)
    for (step, why), (first, *others) in files.items():
        more = f" and {counted(len(others), 'other recording')}" * bool(others)
        logger.warning("%s%s went without %s: %s.", first, more, step, why)


def _run(job: RecordingJob) -> Run:
    which, entities = job.settings.eeg_series, job.source.scan.entities
    columns = {region: f"{which}_{region}" for region in SCALP_REGIONS}
    why = "no channel is known to lie there, or too little EEG to separate its source"
    if which == "bands":
        columns, why = {band: band for band in job.settings.bands}, "it has no power"
    series = read_tsv(job.output("unmixed"))[list(columns.values())].astype(float)
    series.columns = pd.Index(list(columns))
    return Run(
        participant_id=job.person,
        file=job.source.file,
        series=series,
        repetition_time=job.settings.series_window,
        why_missing=dict.fromkeys(series, why),
        session=entities.get("ses", ""),
        task=entities.get("task", ""),
    )


class Plan:
    """The recordings that a call selects."""

    def __init__(self, dataset: DatasetJob) -> None:
        selection, self.settings = dataset.settings.selection, dataset.settings.eeg
        self.dataset, self.root = dataset, _dataset(dataset) or dataset.root
        self.recordings = _jobs(
            find_recordings(self.root, selection, self.settings.eeg_task), dataset
        )
        self.people = sorted({job.person for job in self.recordings})
        #: The recordings of each task and session, by the start of their files' names.
        self.sets: dict[str, list[Collected]] = {}
        self.power: dict[str, pd.DataFrame] = {}
        self.gathered: dict[str, Callable[[], StudyJob]] = {}

    def variables(self) -> None:
        """Return nothing: which series there are is known only after the extraction."""

    def _set_of(self, job: RecordingJob) -> str:
        selection, entities = self.dataset.settings.selection, job.source.scan.entities
        pooled = {"ses": selection.pool_sessions, "task": selection.pool_tasks}
        pooled["acq"] = pooled["task"]  # which often tells open eyes from closed
        return "".join(f"{k}-{entities[k]}_" for k in pooled if k in entities and not pooled[k])

    def _everything(self) -> list[Collected]:
        return [recording for recordings in self.sets.values() for recording in recordings]

    def collect(self, errors: Mapping[int, Exception]) -> list[Exclusion]:
        """Read back every record; return the recordings that cannot be used."""
        if len(errors) == len(self.recordings) and isinstance(errors[0], UsageError):
            raise errors[0]
        sets = defaultdict(list)
        for k, job in enumerate(self.recordings):
            sets[self._set_of(job)].append(_collected(job, errors.get(k)))
        least = self.settings.eeg_min_time
        self.sets = {name: _without_short(sets[name], least) for name in sorted(sets)}
        _announce_skipped(self._everything())
        asked = self.dataset.settings.selection.participant_label
        code = ExitCode.NO_MATCH if asked and not fmri.is_present(self.dataset) else 0
        return _exclusions(self._everything()) + self._without(set(self.people), code)

    def _without(self, present: set[str], code: int = 0) -> list[Exclusion]:
        asked = set(self.dataset.settings.selection.participants)
        everyone = asked or {path.name for path in self.root.glob("sub-*") if path.is_dir()}
        reason = "no EEG recording matches the task, session and filters."
        absent = sorted(everyone - present)
        return [Exclusion("participant", reason, who, exit_code=code) for who in absent]

    def _cleaning(self, name: str) -> str:
        return cleaning_methods(
            self.settings, [r.record for r in self.sets[name] if not r.left_out]
        )

    def summarise(self, out: Path) -> None:
        """Write one row of measures per person, for each task and session."""
        span = shared_fit_range(self._everything(), self.settings)
        for name, recordings in self.sets.items():
            writer, title = (
                Writer(out, f"group/{name}desc-eeg", GLOSSARY),
                _title(name, "EEG power"),
            )
            write_cleaning(writer, recordings)
            people, methods = usable_by_person(recordings), []
            if people:
                self.power[name] = write_measures(writer, people, self.settings, span)
                methods = [self._cleaning(name), power_methods(self.settings, span)]
            logger.info("%s: %s.", title, counted(len(people), "person", "people"))
            about: dict[str, object] = {
                "Title": title,
                "Command": self.dataset.command,
                "Bands": self.settings.bands,
            }
            about |= {"Anchored": self.settings.eeg_anchor_bands, "AperiodicRange": span}
            writer.finish(about | {"NoNetworks": self._plan_study(name), "Methods": methods})

    def _plan_study(self, name: str) -> str | None:
        """Gather a set's time series, or say why it has band power alone."""
        reason = None
        if not usable_by_person(self._everything()):  # Its error lists why nobody can be used.
            self.gathered[name] = partial(self._gather, name)
            return None
        if self.settings.eeg_series != "none":
            try:
                job = self._gather(name)
                self.gathered[name] = lambda: job
                return None
            except DataError as error:
                reason = str(error)
                logger.warning("%s were not estimated. %s", _title(name, "EEG networks"), reason)
        announce([item for item in _exclusions(self.sets[name]) if item.exit_code or not reason])
        return reason

    def measures(self, job: StudyJob) -> pd.DataFrame:
        """Return the whole scalp's measures: of the study's session, if there is any."""
        session = entities_of(Path(job.stem)).get("ses")
        names = [name for name in self.power if f"ses-{session}_" in name] or list(self.power)
        wanted = "_(log|relative)$|^(theta_beta|alpha_(peak|asymmetry)|aperiodic_exponent)$"
        tables = [
            self.power[name].filter(regex=wanted).add_prefix("eeg_" + name * (len(names) > 1))
            for name in names
        ]
        return pd.concat(tables, axis=1) if tables else pd.DataFrame()

    def studies(self) -> dict[str, Callable[[], StudyJob]]:
        """Return, by stem, what gathers the time series of each task and session."""
        return {f"group/{name}desc-eegseries": gather for name, gather in self.gathered.items()}

    def _gather(self, name: str) -> StudyJob:
        settings, eeg, recordings = self.dataset.settings, self.settings, self.sets[name]
        settings = replace(settings, people=replace(settings.people, min_time=eeg.eeg_min_time))
        people = usable_by_person(recordings)
        runs = [_run(recording.job) for own in people.values() for recording in own]
        absent = self._without({recording.job.person for recording in recordings})
        study = assemble(runs, _exclusions(recordings) + absent, settings)
        label = eeg.eeg_series.replace("_", "")
        session = "".join(f"{part}/" for part in name.split("_") if part.startswith("ses-"))
        stems = {who: f"{who}/{session}eeg/{who}_{name}seg-{label}" for who in people}
        which = "bands" if eeg.eeg_series == "bands" else f"{eeg.eeg_series} by scalp area"
        return StudyJob(
            study=study,
            settings=settings,
            out=self.dataset.out,
            stem=f"group/{name}desc-eegseries",
            person_stems=stems,
            title=_title(name, f"EEG networks of {which}"),
            command=self.dataset.command,
            methods=[self._cleaning(name), series_methods(eeg)],
            signal=EEG.name,
            noun="band" if eeg.eeg_series == "bands" else "scalp area",
        )


def _exclusions(recordings: Sequence[Collected]) -> list[Exclusion]:
    return [recording.left_out for recording in recordings if recording.left_out]


def _title(name: str, subject: str) -> str:
    return name.replace("_", ", ").replace("-", " ") + subject


def recording_job(path: Path, dataset: DatasetJob) -> RecordingJob:
    """Return the extraction of one recording, as a plan of its dataset would hold it."""
    return _jobs([source_of(path, _dataset(dataset) or dataset.root)], dataset)[0]


EEG = Signal(
    name="eeg",
    is_present=is_present,
    plan=Plan,
    recording=recording_job,
    participant_chapters=participant_chapters,
    reporters=(Reporter(title="EEG band power", glossary=GLOSSARY, chapters=chapters),),
)
