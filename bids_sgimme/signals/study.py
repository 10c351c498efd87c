"""Decide which people, runs and regions enter an analysis, and record the rest."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, ExitCode, UsageError
from bids_sgimme.core.reasons import shared_reason
from bids_sgimme.core.series import Sample, as_sample, describe_mismatch
from bids_sgimme.core.spikes import censor_spikes
from bids_sgimme.gimme.inputs.observed import unusable
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.settings import Settings
from bids_sgimme.tables.reading import Entry

MIN_PEOPLE = 2
#: From this many exclusions with one cause, they are told of together.
MANY = 3
#: Repetition times within this ratio count as the same.
SAME_TR = 1.01


@dataclass(frozen=True)
class Run:
    """One run's regions over time."""

    participant_id: str
    file: str  #: its input, relative to the input folder
    series: pd.DataFrame
    repetition_time: float = np.nan
    mean_fd: float = np.nan
    events: Path | None = None  #: its table in the raw dataset
    start_time: float = 0.0  #: of the first row, in seconds on the events' clock; NaN if unknown
    why_missing: dict[str, str] = field(default_factory=dict)  #: by region without values
    n_regressors: int = 0  #: confounds regressed out, each of which cost a degree of freedom
    session: str = ""  #: as its table or its file's name gives it, without ``ses-``
    task: str = ""
    n_planned: int | None = None  #: a diary's prompts, with the missed ones
    #: (row of ``series``, regressor): the confounds that were regressed out, beside a constant and
    #: before any filter; None if there were none, or if only their number is known
    regressors: Floats | None = None
    #: High-pass and low-pass cutoffs in Hz of the filter that the series came with, where known
    band: tuple[float | None, float | None] = (None, None)

    @property
    def n_uncensored(self) -> int:
        """Count the time points that have any value."""
        return int((~np.isnan(self.series.to_numpy()).all(axis=1)).sum())


@dataclass(frozen=True)
class Exclusion:
    """Something left out. Bad input, unlike poor quality, has an exit code other than 0."""

    excluded: str  #: participant, run or region
    reason: str  #: the shared files show it only if it is a ``Reason``
    participant_id: str | None = None
    file: str | None = None
    region: str | None = None
    exit_code: int = 0
    message: str = ""  #: for the terminal and the logs, if they can be told more than ``reason``

    @classmethod
    def for_error(cls, error: BaseException, person: str, file: str) -> Self:
        """Leave out the run that raised an error."""
        code = getattr(error, "exit_code", ExitCode.IO_ERROR)
        return cls("run", shared_reason(error), person, file, exit_code=code, message=str(error))

    def __str__(self) -> str:
        message = self.message or self.reason
        file = f" ({self.file})" if self.file and self.file not in message else ""
        whose = {"participant": "", "run": "a run of ", "region": "region "}[self.excluded]
        return f"{whose}{self.participant_id or self.region}{file}: {message}"


@dataclass(frozen=True)
class Study:
    """The input of one analysis."""

    sample: Sample
    people: pd.DataFrame  #: ``usable_seconds``, ``mean_fd`` and ``n_spikes``, by id
    repetition_times: list[float]
    exclusions: list[Exclusion]
    phenotypes: pd.DataFrame = field(default_factory=pd.DataFrame)
    runs: list[list[Run]] = field(default_factory=list)  #: arranged like the sample's runs
    #: ``name``, ``network``, and MNI x, y and z (NaN if unknown) of the sample's variables
    regions: pd.DataFrame = field(default_factory=pd.DataFrame)
    reading: list[Entry] = field(default_factory=list)  #: what its tables were taken for
    #: The tables ``compliance`` and ``invariant``, where the variables are answers and no regions
    diary: dict[str, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """The fingerprint of its data. Who was left out changes no result."""
        return fingerprint(replace(self, exclusions=[]))

    def conditions(self, by: str) -> dict[str, dict[str, list[Floats]]]:
        """Return the sample's runs by their ``"session"`` or ``"task"``, then by person."""
        found: dict[str, dict[str, list[Floats]]] = {}
        for name, runs, series in zip(self.sample.ids, self.runs, self.sample.runs, strict=True):
            for run, values in zip(runs, series, strict=True):
                found.setdefault(getattr(run, by), {}).setdefault(name, []).append(values)
        return dict(sorted(found.items()))


def _same_regions(runs: list[Run], record: list[Exclusion]) -> list[Run]:
    """Keep the runs that have the regions that most runs have."""
    usual, count = Counter(frozenset(run.series.columns) for run in runs).most_common(1)[0]
    model = next(run for run in runs if set(run.series.columns) == usual)
    names, kept = model.series.columns.tolist(), []
    for run in runs:
        if set(run.series.columns) == usual:
            kept.append(run)
            continue
        reason = (
            f"its regions differ from those of {model.file}: it "
            f"{describe_mismatch(run.series.columns.tolist(), names)}. Give everyone the same "
            "regions, or choose common ones with --regions."
        )
        problem = Exclusion("run", reason, run.participant_id, run.file, None, ExitCode.BAD_DATA)
        if 2 * count <= len(runs):
            raise DataError(f"{run.participant_id} ({run.file}): {reason}")
        record.append(problem)
    return kept


def _lacking(run: Run) -> set[str]:
    """Name the regions without values, unless the whole run is censored."""
    empty = np.isnan(run.series.to_numpy()).all(axis=0)
    return set() if empty.all() else set(run.series.columns[empty])


def _cause(runs: list[Run], region: str) -> str:
    """Give the commonest cause for which a region has no values, in brackets, if any is known."""
    causes = Counter(run.why_missing[region] for run in runs if region in run.why_missing)
    return f" ({causes.most_common(1)[0][0]})" if causes else ""


def _covered_regions(runs: list[Run], max_missing: float, record: list[Exclusion]) -> list[Run]:
    """Drop a region that many people lack; otherwise drop the runs that lack it."""
    lacking = [_lacking(run) for run in runs]
    by_person: dict[str, set[str]] = {}
    for run, regions in zip(runs, lacking, strict=True):
        by_person[run.participant_id] = by_person.get(run.participant_id, regions) & regions
    counts = Counter(region for regions in by_person.values() for region in regions)
    names = runs[0].series.columns.tolist()
    dropped = [name for name in names if counts[name] > max_missing * len(by_person)]
    dropped += [name for name in names if counts[name] == len(by_person) and name not in dropped]
    for name in dropped:
        reason = (
            f"{counts[name]} of {len(by_person)} people have no values for it{_cause(runs, name)}, "
            f"and --max-missing is {max_missing:g}."
        )
        record.append(Exclusion("region", reason, region=name))
    if dropped and len(names) - len(dropped) < 2:
        raise DataError(f"Fewer than two regions have data. For example, {record[-1]}")
    kept = []
    for run, regions in zip(runs, lacking, strict=True):
        if absent := sorted(regions - set(dropped)):
            reason = f"no values for {', '.join(name + _cause([run], name) for name in absent)}."
            record.append(Exclusion("run", reason, run.participant_id, run.file))
        else:
            series = run.series.drop(columns=dropped) if dropped else run.series
            kept.append(replace(run, series=series))
    return kept


def _repetition_times(runs: list[Run], pool: bool) -> list[float]:
    known = {run.repetition_time: run for run in runs if not np.isnan(run.repetition_time)}
    times = sorted(known)
    if times and times[-1] > SAME_TR * times[0] and not pool:
        fast, slow = known[times[0]], known[times[-1]]
        raise UsageError(
            f"Repetition times differ: {times[0]:g} s for {fast.participant_id} ({fast.file}) "
            f"and {times[-1]:g} s for {slow.participant_id} ({slow.file}), so a lag would not "
            "mean the same for everyone. Analyse them apart (the app does with --separate-trs), or "
            "accept that with --pool-trs."
        )
    return times


def _usable_seconds(runs: list[Run], censored: list[Floats]) -> float:
    counts = [np.count_nonzero(~np.isnan(values).all(axis=1)) for values in censored]
    return float(np.dot(counts, [run.repetition_time for run in runs]))


def _mean_fd(runs: list[Run]) -> float:
    return float(np.average([run.mean_fd for run in runs], weights=[len(r.series) for r in runs]))


def in_brief(exclusions: list[Exclusion]) -> list[tuple[str, int]]:
    """Return a line and an exit code for each exclusion. A cause that many share is said once."""
    alike = defaultdict(list)
    for item in exclusions:
        cause = re.sub(r"\S*sub-\S+|\d+(\.\d+)?", "", item.reason.replace(item.file or "\0", ""))
        alike[item.excluded, cause, item.exit_code].append(item)
    lines = []
    for (kind, _, code), own in alike.items():
        if len(own) < MANY:
            lines += [(str(item), code) for item in own]
            continue
        names = list(dict.fromkeys(str(item.participant_id or item.region) for item in own))
        count = f"{len(own)} {kind}s" if kind != "participant" else f"{len(names)} people"
        shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
        lines.append((f"{count} ({shown}) for one cause, as with {own[0]}", code))
    return lines


def _too_few(record: list[Exclusion], left: list[str]) -> DataError:
    lines = [line for line, _ in in_brief(record)]
    listed = "".join(f"\n  {line}" for line in lines[:10])
    more = f"\n  and {len(lines) - 10} more" if len(lines) > 10 else ""
    error = DataError(
        f"An analysis needs at least {MIN_PEOPLE} people, and {len(left)} can be used."
        + (f" Left out:{listed}{more}" if record else " Add more people.")
    )
    error.exit_code = ExitCode(max((e.exit_code for e in record), default=0) or error.exit_code)
    reasons = {e.participant_id: e.reason for e in record if e.participant_id}
    error.left_out = tuple((reasons | dict.fromkeys(left, "too few people remain.")).items())
    return error


def _name_the_people(record: list[Exclusion], remaining: set[str]) -> list[Exclusion]:
    """Where a person lost every run, say that the person is left out."""
    gone = {e.participant_id for e in record if e.excluded == "run"} - remaining
    record = [replace(e, excluded="participant") if e.participant_id in gone else e for e in record]
    return sorted(record, key=lambda e: (e.participant_id or "", e.file or ""))


def _described(names: list[str], known: pd.DataFrame | None) -> pd.DataFrame:
    table = pd.DataFrame({"name": names}) if known is None else known
    table = table.set_index("name").reindex(index=names, columns=["network", "x", "y", "z"])
    networks = [network if isinstance(network, str) else "" for network in table["network"]]
    return table.assign(network=networks).reset_index(names="name")


def assemble(
    runs: list[Run],
    earlier: list[Exclusion],
    settings: Settings,
    regions: pd.DataFrame | None = None,
) -> Study:
    """Apply the rules of inclusion.

    ``earlier`` holds what could not even be read, and ``regions`` what is known of the columns.
    """
    record = list(earlier)
    runs = sorted(runs, key=lambda run: (run.participant_id, run.file))
    if runs:
        runs = _covered_regions(_same_regions(runs, record), settings.regions.max_missing, record)
    if not runs:
        raise _too_few(_name_the_people(record, set()), [])
    people = defaultdict(list)
    for run in runs:
        people[run.participant_id].append(run)
    sample = as_sample({name: [run.series for run in own] for name, own in people.items()})
    if settings.screens_spikes():
        sample = censor_spikes(sample)
    reasons = unusable(sample, settings.gimme)
    kept = []
    for k, name in enumerate(sample.ids):
        seconds = _usable_seconds(people[name], sample.runs[k])
        if k not in reasons and seconds < settings.people.min_time:
            reasons[k] = (
                f"{seconds:g} s are usable, and --min-time is {settings.people.min_time:g}."
            )
        if k in reasons:
            files = ", ".join(run.file for run in people[name])
            record.append(Exclusion("participant", reasons[k], name, files))
        else:
            kept.append(k)
    sample = sample.subset(kept)
    record = _name_the_people(record, set(sample.ids))
    if len(kept) < MIN_PEOPLE:
        raise _too_few(record, list(sample.ids))
    used = [people[name] for name in sample.ids]
    times = _repetition_times([run for own in used for run in own], settings.people.pool_trs)
    about = {
        "usable_seconds": map(_usable_seconds, used, sample.runs),
        "mean_fd": map(_mean_fd, used),
    }
    table = pd.DataFrame({name: list(values) for name, values in about.items()}, index=sample.ids)
    if sample.spikes is not None:
        table["n_spikes"] = [sum(map(len, own)) for own in sample.spikes]
    described = _described(sample.variables, regions)
    return Study(sample, table, times, record, runs=used, regions=described)
