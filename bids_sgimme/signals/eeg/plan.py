"""EEG as a signal of the app: its recordings, everyone's band power, and its time series."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, ExitCode, NoMatchError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.gimme.inputs.rows import MIN_PAIRS
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.eeg import Source, find_recordings, recordings_in, source_of
from bids_sgimme.io.files import read_tsv, require_folder
from bids_sgimme.io.names import entities_of
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.report.wording import counted
from bids_sgimme.settings.eeg import SCALP_REGIONS
from bids_sgimme.signals.base import DatasetJob, StudyJob, announce
from bids_sgimme.signals.eeg.choices import read_choices
from bids_sgimme.signals.eeg.glossary import GLOSSARY, RECORDING_GLOSSARY
from bids_sgimme.signals.eeg.group import (
    Collected,
    shared_fit_range,
    write_cleaning,
    write_measures,
)
from bids_sgimme.signals.eeg.methods import cleaning_methods, power_methods, series_methods
from bids_sgimme.signals.eeg.report import chapters, participant_chapters
from bids_sgimme.signals.eeg.saved import RecordingJob
from bids_sgimme.signals.fmri import plan as fmri
from bids_sgimme.signals.plan import Signal, SignalPlan, exclusions_of, title_of, usable_by_person
from bids_sgimme.signals.study import MIN_PEOPLE, Exclusion, Run, Study, assemble
from bids_sgimme.study.participants import participants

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
    jobs = [
        RecordingJob(
            source, settings, seed, source.root, dataset.out, choices.get(source.scan.source, ())
        )
        for source in sources
    ]
    if settings.eeg_ica and any(job.cleaning for job in jobs) and not find_spec("onnxruntime"):
        raise UsageError(
            "Cleaning raw EEG needs onnxruntime, to class its components. Install it with 'pip "
            "install onnxruntime', use the container, or go without ICA (--no-eeg-ica)."
        )
    return jobs


def _without_short(recordings: list[Collected], least: float) -> list[Collected]:
    """Leave out the recordings of those who have too little usable EEG in all."""
    seconds = {
        who: sum(recording.sidecar["UsableSeconds"] for recording in own)
        for who, own in usable_by_person(recordings).items()
    }
    return [
        own
        if own.exclusion or seconds[own.job.person] >= least
        else own.excluded(
            Reason(
                "too little usable data",
                "{seconds:g} s of EEG are usable, and --eeg-min-time is {least:g}.",
                seconds=seconds[own.job.person],
                least=least,
            )
        )
        for own in recordings
    ]


def _announce_skipped(recordings: Sequence[Collected]) -> None:
    files = defaultdict(list)
    for recording in recordings:
        for step in recording.sidecar.get("Skipped", {}).items():
            files[step].append(recording.job.file)
    for (step, why), (first, *others) in files.items():
        more = f" and {counted(len(others), 'other recording')}" if others else ""
        logger.warning("%s%s went without %s: %s.", first, more, step, why)


def _run(recording: Collected) -> Run:
    job = recording.job
    which, entities = job.settings.eeg_series, job.scan.entities
    columns = {region: f"{which}_{region}" for region in SCALP_REGIONS}
    why = "no channel is known to lie there, or too little EEG to separate its source"
    if which == "bands":
        columns, why = {band: band for band in job.settings.bands}, "it has no power"
    series = read_tsv(job.output("unmixed"))[list(columns.values())].astype(float)
    series.columns = pd.Index(list(columns))
    return Run(
        participant_id=job.person,
        file=job.file,
        series=series,
        repetition_time=job.settings.series_window,
        events=None if recording.sidecar["Epoched"] else job.source.events,
        start_time=job.settings.series_window / 2,
        why_missing=dict.fromkeys(series, why),
        session=entities.get("ses", ""),
        task=entities.get("task", ""),
    )


def _check_length(study: Study) -> None:
    """Refuse series that are too short for networks, though they may do for band power."""
    kept = ([np.asarray(~np.isnan(run).all(axis=1)) for run in runs] for runs in study.sample.runs)
    pairs = [sum(int((own[1:] & own[:-1]).sum()) for own in runs) for runs in kept]
    if sum(count >= MIN_PAIRS for count in pairs) < MIN_PEOPLE:
        raise DataError(
            Reason(
                "the series are too short",
                "Fewer than two people have {least} pairs of neighbouring windows.",
                least=MIN_PAIRS,
            )
        )


class Plan(SignalPlan[RecordingJob]):
    """The recordings that a call selects."""

    task_entities = ("task", "acq")  # the second often tells open eyes from closed
    no_recording = Reason("no recording", "no EEG recording matches the task, session and filters.")

    def __init__(self, dataset: DatasetJob) -> None:
        selection, self.settings = dataset.settings.selection, dataset.settings.eeg
        root = _dataset(dataset) or dataset.root
        jobs = _jobs(find_recordings(root, selection, self.settings.eeg_task), dataset)
        super().__init__(dataset, jobs, sorted({job.person for job in jobs}))
        #: Those who should have a recording.
        self.expected = selection.participants or [p.name for p in root.glob("sub-*") if p.is_dir()]
        self.power: dict[str, pd.DataFrame] = {}
        self.gathered: dict[str, Callable[[], StudyJob]] = {}

    def collect(self, errors: Mapping[int, Exception]) -> list[Exclusion]:
        """Read back every record; return the recordings that cannot be used."""
        self.read_back(errors)
        least = self.settings.eeg_min_time
        self.outcomes = {name: _without_short(own, least) for name, own in self.outcomes.items()}
        _announce_skipped(self.all_outcomes())
        asked = self.dataset.settings.selection.participant_label
        code = ExitCode.NO_MATCH if asked and not fmri.is_present(self.dataset) else 0
        recordings = self.all_outcomes()
        return exclusions_of(recordings) + self.absent(self.expected, recordings, code)

    def _cleaning(self, name: str) -> str:
        return cleaning_methods(
            self.settings, [r.sidecar for r in self.outcomes[name] if not r.exclusion]
        )

    def summarise(self, out: Path) -> None:
        """Write one row of measures per person, for each task and session."""
        span = shared_fit_range(self.all_outcomes(), self.settings)
        for name, recordings in self.outcomes.items():
            writer = Writer(out, f"group/{name}desc-eeg", GLOSSARY)
            title = title_of(name) + "EEG power"
            write_cleaning(writer, recordings)
            people, methods = usable_by_person(recordings), []
            if people:
                self.power[name] = write_measures(writer, people, self.settings, span)
                columns = self.power[name].columns.tolist()
                methods = [self._cleaning(name), power_methods(self.settings, span, columns)]
            logger.info("%s: %s.", title, counted(len(people), "person", "people"))
            about: dict[str, object] = {
                "Title": title,
                "Command": self.dataset.command,
                "Bands": self.settings.bands,
            }
            about |= {"Anchored": self.settings.eeg_anchor_bands, "AperiodicRange": span}
            left_out = exclusions_of(recordings) + self.absent(self.expected, recordings)
            reasons = {e.participant_id: e.reason for e in left_out if e.participant_id}
            others = {who: reason for who, reason in reasons.items() if who not in people}
            about["Participants"] = [participants("EEG band power", people, others)]
            writer.finish(about | {"NoNetworks": self._plan_study(name), "Methods": methods})

    def _plan_study(self, name: str) -> str | None:
        """Gather a set's time series, or say why it has band power alone."""
        reason = None
        if not usable_by_person(self.all_outcomes()):  # Its error lists why nobody can be used.
            self.gathered[name] = partial(self._gather, name)
            return None
        if self.settings.eeg_series != "none":
            try:
                job = self._gather(name)
                self.gathered[name] = lambda: job
                return None
            except DataError as error:
                reason = error.reason
                logger.warning("%s were not estimated. %s", title_of(name) + "EEG networks", error)
        announce(
            [item for item in exclusions_of(self.outcomes[name]) if item.exit_code or not reason]
        )
        return reason

    def measures(self, job: StudyJob) -> pd.DataFrame:
        """Return the whole scalp's measures: of the study's session, if there is any."""
        session = entities_of(Path(job.stem)).get("ses")
        names = [name for name in self.power if f"ses-{session}_" in name] or list(self.power)
        wanted = "_(log|relative)$|^(theta_beta|alpha_(peak|asymmetry)|aperiodic_exponent)$"
        tables = [
            self.power[name]
            .filter(regex=wanted)
            .add_prefix(f"eeg_{name}" if len(names) > 1 else "eeg_")
            for name in names
        ]
        return pd.concat(tables, axis=1) if tables else pd.DataFrame()

    def studies(self) -> dict[str, Callable[[], StudyJob]]:
        """Return, by stem, what gathers the time series of each task and session."""
        return {f"group/{name}desc-eegseries": gather for name, gather in self.gathered.items()}

    def _gather(self, name: str) -> StudyJob:
        settings, eeg, recordings = self.dataset.settings, self.settings, self.outcomes[name]
        settings = replace(settings, people=replace(settings.people, min_time=eeg.eeg_min_time))
        people = usable_by_person(recordings)
        runs = [_run(recording) for own in people.values() for recording in own]
        absent = self.absent(self.expected, recordings)
        study = assemble(runs, exclusions_of(recordings) + absent, settings)
        _check_length(study)
        label = eeg.eeg_series.replace("_", "")
        stems = {
            who: f"{self.person_stem(own[0].job, name, 'eeg')}seg-{label}"
            for who, own in people.items()
        }
        which = "bands" if eeg.eeg_series == "bands" else f"{eeg.eeg_series} by scalp area"
        return StudyJob(
            study=study,
            settings=settings,
            out=self.dataset.out,
            stem=f"group/{name}desc-eegseries",
            person_stems=stems,
            title=title_of(name) + f"EEG networks of {which}",
            command=self.dataset.command,
            methods=[self._cleaning(name), series_methods(eeg)],
            signal=EEG.name,
            noun="band" if eeg.eeg_series == "bands" else "scalp area",
        )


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
    glossaries={"Each EEG recording": RECORDING_GLOSSARY},
)
