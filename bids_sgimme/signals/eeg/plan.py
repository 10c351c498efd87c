"""EEG as a signal of the app: its recordings, everyone's band power, and its time series."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bids_sgimme.errors import DataError, ExitCode, NoMatchError, UsageError
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.eeg import find_recordings, recordings_in, source_of
from bids_sgimme.io.files import read_json, read_tsv, require_folder
from bids_sgimme.io.names import entities_of
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.report.wording import counted
from bids_sgimme.settings.eeg import SCALP_REGIONS
from bids_sgimme.signals.base import DatasetJob, Signal, StudyJob, announce
from bids_sgimme.signals.eeg.glossary import GLOSSARY, describe_power
from bids_sgimme.signals.eeg.methods import cleaning_methods, power_methods, series_methods
from bids_sgimme.signals.eeg.report import chapters, participant_chapters
from bids_sgimme.signals.eeg.saved import RecordingJob, pooled_power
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


class Plan:
    """The recordings that a call selects."""

    def __init__(self, dataset: DatasetJob) -> None:
        settings, seed = dataset.settings, dataset.settings.execution.random_seed
        self.dataset, self.root = dataset, _dataset(dataset) or dataset.root
        sources = find_recordings(self.root, settings.selection, settings.eeg.eeg_task)
        self.recordings = [
            RecordingJob(source, settings.eeg, seed, dataset.out) for source in sources
        ]
        self.people = sorted({job.person for job in self.recordings})
        self.records: dict[int, dict[str, Any]] = {}
        self.left_out: dict[int, Exclusion] = {}
        self.power: dict[str, pd.DataFrame] = {}
        self.gathered: dict[str, Callable[[], StudyJob]] = {}
        pooled = {"ses": settings.selection.pool_sessions, "task": settings.selection.pool_tasks}
        pooled["acq"] = pooled["task"]  # which often tells open eyes from closed
        #: The jobs of each task and session, by the start of their files' names.
        self.sets: dict[str, list[int]] = defaultdict(list)
        for k, job in enumerate(self.recordings):
            entities = job.source.scan.entities
            apart = [key for key in pooled if key in entities and not pooled[key]]
            self.sets["".join(f"{key}-{entities[key]}_" for key in apart)].append(k)

    def variables(self) -> None:
        """Return nothing: which series there are is known only after the extraction."""

    def collect(self, errors: Mapping[int, Exception]) -> list[Exclusion]:
        """Read back every record; return the recordings that cannot be used."""
        if len(errors) == len(self.recordings) and isinstance(errors[0], UsageError):
            raise errors[0]
        for k, job in enumerate(self.recordings):
            if k in errors:
                reason = str(errors[k]).replace(f"{self.root}/", "")
                self.records[k] = {"Excluded": reason}
                self._leave_out(k, reason, getattr(errors[k], "exit_code", ExitCode.IO_ERROR))
                continue
            self.records[k] = read_json(job.record)
            if "Excluded" in self.records[k]:
                self._leave_out(k, self.records[k]["Excluded"])
            for step, why in self.records[k].get("Skipped", {}).items():
                logger.warning("%s went without %s: %s.", job.source.file, step, why)
        least = self.dataset.settings.eeg.eeg_min_time
        for name in self.sets:
            for own in self._usable(name).values():
                seconds = sum(self.records[k]["UsableSeconds"] for k in own)
                for k in own if seconds < least else ():
                    reason = f"{seconds:g} s of EEG are usable, and --eeg-min-time is {least:g}."
                    self._leave_out(k, reason)
        needed = self.dataset.settings.selection.participant_label and not fmri.is_present(
            self.dataset
        )
        absent = self._without(set(self.people), ExitCode.NO_MATCH if needed else 0)
        return [self.left_out[k] for k in sorted(self.left_out)] + absent

    def _without(self, present: set[str], code: int = 0) -> list[Exclusion]:
        asked = set(self.dataset.settings.selection.participants)
        everyone = asked or {path.name for path in self.root.glob("sub-*") if path.is_dir()}
        reason = "no EEG recording matches the task, session and filters."
        absent = sorted(everyone - present)
        return [Exclusion("participant", reason, who, exit_code=code) for who in absent]

    def _leave_out(self, k: int, reason: str, code: int = 0) -> None:
        job = self.recordings[k]
        self.left_out[k] = Exclusion("run", reason, job.person, job.source.file, exit_code=code)

    def _usable(self, name: str) -> dict[str, list[int]]:
        people = defaultdict(list)
        for k in self.sets[name]:
            if k not in self.left_out:
                people[self.recordings[k].person].append(k)
        return people

    def _exclusions(self, name: str) -> list[Exclusion]:
        return [self.left_out[k] for k in self.sets[name] if k in self.left_out]

    def _cleaning(self, name: str) -> str:
        used = [self.records[k] for k in self.sets[name] if k not in self.left_out]
        return cleaning_methods(self.dataset.settings.eeg, used)

    def summarise(self, out: Path) -> None:
        """Write one row of band power per person, for each task and session."""
        for name in sorted(self.sets):
            self._write_power(out, name, self._plan_study(name))

    def _plan_study(self, name: str) -> str | None:
        """Gather a set's time series, or say why it has band power alone."""
        reason = None
        if len(self.left_out) == len(
            self.recordings
        ):  # Its error then lists why nobody can be used.
            self.gathered[name] = partial(self._gather, name)
            return None
        if self.dataset.settings.eeg.eeg_series != "none":
            try:
                job = self._gather(name)
                self.gathered[name] = lambda: job
                return None
            except DataError as error:
                reason = str(error)
                logger.warning("%s were not estimated. %s", _title(name, "EEG networks"), reason)
        announce([problem for problem in self._exclusions(name) if problem.exit_code or not reason])
        return reason

    def _write_power(self, out: Path, name: str, no_networks: str | None) -> None:
        settings, people = self.dataset.settings.eeg, self._usable(name)
        pooled = {
            who: pooled_power([self.recordings[k] for k in own]) for who, own in people.items()
        }
        writer = Writer(out, f"group/{name}desc-eeg", GLOSSARY)
        rows = [
            _row(self.recordings[k], self.records[k], self.left_out.get(k)) for k in self.sets[name]
        ]
        writer.table("recordings", pd.DataFrame(rows))
        if pooled:
            table = pd.DataFrame({who: row for who, (row, _) in pooled.items()}).T
            self.power[name] = table = table.rename_axis("participant_id")
            writer.table("power", table.reset_index(), describe_power(settings.bands))
            spectra = {who: spectrum for who, (_, spectrum) in pooled.items()}
            writer.table("spectrum", pd.concat(spectra, names=["participant_id"]).reset_index(0))
        title = _title(name, "EEG band power")
        writer.finish(
            {
                "Title": title,
                "Command": self.dataset.command,
                "Bands": settings.bands,
                "NoNetworks": no_networks,
                "Methods": [self._cleaning(name), power_methods(settings)] if pooled else [],
            }
        )
        logger.info("%s: %s.", title, counted(len(pooled), "person", "people"))

    def measures(self, job: StudyJob) -> pd.DataFrame:
        """Return log and relative power and theta:beta: of the study's session, if there is any."""
        session = entities_of(Path(job.stem)).get("ses")
        names = [name for name in self.power if f"ses-{session}_" in name] or list(self.power)
        tables = [
            self.power[name]
            .drop(columns=list(self.dataset.settings.eeg.bands))
            .add_prefix("eeg_" + name * (len(names) > 1))
            for name in names
        ]
        return pd.concat(tables, axis=1) if tables else pd.DataFrame()

    def studies(self) -> dict[str, Callable[[], StudyJob]]:
        """Return, by stem, what gathers the time series of each task and session."""
        return {f"group/{name}desc-eegseries": gather for name, gather in self.gathered.items()}

    def _run(self, k: int) -> Run:
        job, which = self.recordings[k], self.dataset.settings.eeg.eeg_series
        columns = {region: f"{which}_{region}" for region in SCALP_REGIONS}
        if which == "bands":
            columns = {band: band for band in job.settings.bands}
        series = read_tsv(job.output("timeseries"))[list(columns.values())].astype(float)
        series.columns = pd.Index(list(columns))
        why = dict.fromkeys(series, "no channel is known to lie there")
        return Run(job.person, job.source.file, series, job.settings.eeg_window, why_missing=why)

    def _gather(self, name: str) -> StudyJob:
        settings, eeg = self.dataset.settings, self.dataset.settings.eeg
        settings = replace(settings, people=replace(settings.people, min_time=eeg.eeg_min_time))
        people = self._usable(name)
        runs = [self._run(k) for own in people.values() for k in own]
        absent = self._without({self.recordings[k].person for k in self.sets[name]})
        study = assemble(runs, self._exclusions(name) + absent, settings)
        label = eeg.eeg_series.replace("_", "")
        session = "".join(f"{part}/" for part in name.split("_") if part.startswith("ses-"))
        stems = {who: f"{who}/{session}eeg/{who}_{name}seg-{label}" for who in people}
        which = "bands" if eeg.eeg_series == "bands" else f"{eeg.eeg_series} by scalp region"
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
        )


def _title(name: str, subject: str) -> str:
    return name.replace("_", ", ").replace("-", " ") + subject


def _row(job: RecordingJob, record: dict[str, Any], problem: Exclusion | None) -> dict[str, Any]:
    bad, parts = record.get("BadChannels"), record.get("Components")
    return {
        "participant_id": job.person,
        "file": job.source.file,
        "seconds": record.get("Seconds"),
        "usable_seconds": record.get("UsableSeconds"),
        "channels": record.get("Channels"),
        "bad_channels": None if bad is None else len(bad),
        "components": parts,
        "removed_components": parts and len(record["RemovedComponents"]),
        "reason": problem and problem.reason,
    }


def recording_job(path: Path, dataset: DatasetJob) -> RecordingJob:
    """Return the extraction of one recording, as a plan of its dataset would hold it."""
    settings, root = dataset.settings, _dataset(dataset) or dataset.root
    source = source_of(path, root)
    return RecordingJob(source, settings.eeg, settings.execution.random_seed, dataset.out)


EEG = Signal(
    name="eeg",
    is_present=is_present,
    plan=Plan,
    recording=recording_job,
    participant_chapters=participant_chapters,
    reporters=(Reporter(title="EEG band power", glossary=GLOSSARY, chapters=chapters),),
)
