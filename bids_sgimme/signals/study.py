"""Decide which people, runs and regions enter an analysis, and record the rest."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from bids_sgimme.core.checks import check_series
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, ExitCode, MissingInputError, SgimmeError, UsageError
from bids_sgimme.core.reasons import Named, Reason, shared_reason
from bids_sgimme.core.series import Sample, as_sample, describe_mismatch
from bids_sgimme.gimme.inputs.observed import unusable
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import People
from bids_sgimme.signals.exclude import LISTED, RunName, listed_runs
from bids_sgimme.tables.reading import Entry
from bids_sgimme.tasks.events import with_events

MIN_PEOPLE = 2
#: From this many exclusions with one cause, they are told of together.
MANY = 3
#: Repetition times within this ratio count as the same.
SAME_TR = 1.01
_BIDS_NAME = re.compile(r"([\w-]+/)*sub-[^\W_]+(_[a-z]+-[^\W_]+)*(_[a-z]+)?(\.[a-z]+)+")


@dataclass(frozen=True)
class Run:
    """One run's regions over time."""

    participant_id: str
    file: str  #: its input, relative to the input folder
    series: pd.DataFrame
    repetition_time: float = np.nan
    mean_fd: float = np.nan
    events: Path | None = None  #: its table in the raw dataset
    #: ``onset``, ``duration`` and ``trial_type``, once a study has read them
    event_table: pd.DataFrame | None = None
    start_time: float = 0.0  #: of the first row, in seconds on the events' clock; NaN if unknown
    why_missing: dict[str, str] = field(default_factory=dict)  #: by region without values
    n_regressors: int = 0  #: confounds regressed out, each of which cost a degree of freedom
    n_response_regressors: int = 0  #: those of them that took out the responses to events
    shared_spline: bool = False  #: whether, to spare some, all kinds of event shared one spline
    with_responses: "Run | None" = None  #: the run as it was before they were taken out
    session: str = ""  #: as its table or its file's name gives it, without ``ses-``
    task: str = ""
    n_planned: int | None = None  #: a diary's prompts, with the missed ones
    times_of_day: Floats | None = None  #: each row's prompt number or hour, in a diary
    #: (row of ``series``, regressor): the confounds that were regressed out, beside a constant and
    #: before any filter; None if there were none, or if only their number is known
    regressors: Floats | None = None
    #: High-pass and low-pass cutoffs in Hz of the filter that the series came with, where known
    band: tuple[float | None, float | None] = (None, None)
    unusable: Reason | None = None  #: why its extraction found it unfit
    #: For the table of quality, what the series do not show: ``n_kept`` (uncensored volumes),
    #: ``max_fd``, ``coverage``, ``tsnr``, or a ``mean_fd`` that is known only from the phenotypes
    quality: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> RunName:
        """What tells it from the other runs."""
        return RunName(self.participant_id, self.file, self.session, self.task)

    @property
    def times(self) -> Floats:
        """The time of each of its rows, in seconds on the events' clock."""
        return self.start_time + self.repetition_time * np.arange(len(self.series))

    @property
    def kinds_of_event(self) -> set[str]:
        """The names of the events in its ``event_table``."""
        return set() if self.event_table is None else set(self.event_table["trial_type"])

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
        if not (self.participant_id or self.region):
            return f"a file: {message}"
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
    #: The phenotypes that were measured at each visit, by id and the runs' ``session``
    visits: pd.DataFrame = field(default_factory=pd.DataFrame)
    session_column: str = ""  #: the column of a long table that gave the runs their sessions
    #: ``mean_fd`` and the phenotypes of the people who were left out, by id
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    unused: list[Run] = field(default_factory=list)  #: the runs that were read and left out
    unread: list[Exclusion] = field(default_factory=list)  #: the runs that could not be read

    @property
    def everyone(self) -> list[str]:
        """The ids of its people, and then of those who were left out."""
        return [*self.sample.ids, *self.left_out.index]

    def with_phenotypes(self, table: pd.DataFrame) -> Self:
        """Add a table that is indexed by id, and should have a row for ``everyone``."""
        known = self.left_out.drop(columns=table.columns, errors="ignore")
        return replace(
            self, phenotypes=table.reindex(self.sample.ids), left_out=known.join(table, how="left")
        )

    @cached_property
    def digest(self) -> str:
        """The fingerprint of its data. Who was left out changes no result."""
        return fingerprint(
            replace(self, exclusions=[], left_out=pd.DataFrame(), unused=[], unread=[])
        )

    def conditions(self, by: str) -> dict[str, dict[str, list[Floats]]]:
        """Return the sample's runs by their ``"session"`` or ``"task"``, then by person."""
        found: dict[str, dict[str, list[Floats]]] = {}
        for name, runs, series in zip(self.sample.ids, self.runs, self.sample.runs, strict=True):
            for run, values in zip(runs, series, strict=True):
                found.setdefault(getattr(run, by), {}).setdefault(name, []).append(values)
        return dict(sorted(found.items()))


def _same_regions(runs: list[Run], record: list[Exclusion], noun: str) -> list[Run]:
    """Keep the runs that have the regions that most runs have."""
    usual, count = Counter(frozenset(run.series.columns) for run in runs).most_common(1)[0]
    model = next(run for run in runs if set(run.series.columns) == usual)
    names, kept = model.series.columns.tolist(), []
    for run in runs:
        if set(run.series.columns) == usual:
            kept.append(run)
            continue
        reason = Reason("its {noun}s differ from the others'", noun=Named(noun))
        message = (
            f"its {noun}s differ from those of {model.file}: it "
            f"{describe_mismatch(run.series.columns.tolist(), names)}. Give everyone the same "
            f"{noun}s, or choose common ones with --regions."
        )
        if 2 * count <= len(runs):
            raise DataError(f"{run.participant_id} ({run.file}): {message}", reason)
        record.append(Exclusion.for_error(DataError(message, reason), run.participant_id, run.file))
    return kept


def _lacking(run: Run) -> set[str]:
    """Name the regions without values, unless the whole run is censored."""
    empty = np.isnan(run.series.to_numpy()).all(axis=0)
    return set() if empty.all() else set(run.series.columns[empty])


def _cause(runs: list[Run], region: str) -> str:
    """Give the commonest cause for which a region has no values, in brackets, if any is known."""
    causes = Counter(run.why_missing[region] for run in runs if region in run.why_missing)
    return f" ({causes.most_common(1)[0][0]})" if causes else ""


def _covered_regions(
    runs: list[Run], max_missing: float, record: list[Exclusion], noun: str
) -> list[Run]:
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
        reason = Reason(
            "too many people lack it",
            "{count} of {total} people have no values for it{why}, and --max-missing is {most:g}.",
            count=counts[name],
            total=len(by_person),
            why=Named(_cause(runs, name)),
            most=max_missing,
        )
        record.append(Exclusion("region", reason, region=name))
    if dropped and len(names) - len(dropped) < 2:
        raise DataError(
            f"Fewer than two {noun}s have data. For example, {record[-1]}",
            Reason("fewer than two {noun}s have data", noun=Named(noun)),
        )
    kept = []
    for run, regions in zip(runs, lacking, strict=True):
        if absent := sorted(regions - set(dropped)):
            reason = Reason(
                "{noun}s without values",
                "no values for {names}.",
                noun=Named(noun),
                names=Named(", ".join(name + _cause([run], name) for name in absent)),
            )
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
            "mean the same for everyone. Analyse them apart (--split-by tr for tables, "
            "--separate-trs in the app), or together with --pool-trs.",
            Reason("repetition times differ, and --pool-trs was not given"),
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
        alike[item.excluded, shared_reason(item.reason).cause, item.exit_code].append(item)
    lines = []
    for (kind, cause, code), own in alike.items():
        if len(own) < MANY:
            lines += [(str(item), code) for item in own]
            continue
        names = list(dict.fromkeys(str(item.participant_id or item.region) for item in own))
        count = f"{len(own)} {kind}s" if kind != "participant" else f"{len(names)} people"
        shown = ", ".join([*names[:10], "..."] if len(names) > 10 else names)
        lines.append((f"{count} ({shown}): {cause}. For example, {own[0]}", code))
    return lines


def _too_few(record: list[Exclusion], count: int) -> DataError:
    lines = [line for line, _ in in_brief(record)]
    listed = "".join(f"\n  {line}" for line in lines[:10])
    more = f"\n  and {len(lines) - 10} more" if len(lines) > 10 else ""
    reason = Reason(
        "too few people remain",
        "An analysis needs at least {least} people, and {count} can be used.",
        least=MIN_PEOPLE,
        count=count,
    )
    advice = f"Left out:{listed}{more}" if record else "Add more people."
    error = DataError(f"{reason} {advice}", reason)
    error.exit_code = ExitCode(max((e.exit_code for e in record), default=0) or error.exit_code)
    return error


def _without_stray_names(unread: list[Exclusion], runs: list[Run]) -> list[Exclusion]:
    """Withhold the name of an unread file, and the id in it, unless it is named like a series.

    Such a file may be anything that lay beside the series, such as a list of patients.
    """
    usual = {re.sub(r"\d+", "#", run.file.replace(run.participant_id, "#")) for run in runs}
    usual |= {re.sub(r"\d+", "#", run.file) for run in runs}
    people, record = {run.participant_id for run in runs}, []
    for item in unread:
        file, person = item.file or "", item.participant_id or ""
        known = person in people or person.startswith("sub-")
        form = re.sub(r"\d+", "#", file.replace(person, "#") if known else file)
        if not file or form in usual or _BIDS_NAME.fullmatch(file):
            record.append(item)
            continue
        message = item.message or item.reason
        message = message if file in message else f"{file}: {message}"
        whose = person if known else None
        record.append(replace(item, participant_id=whose, file=None, message=message))
    return record


def _name_the_people(record: list[Exclusion], remaining: set[str]) -> list[Exclusion]:
    """Where a person lost every run, say that the person is left out."""
    gone = {e.participant_id for e in record if e.excluded == "run"} - {None, *remaining}
    record = [replace(e, excluded="participant") if e.participant_id in gone else e for e in record]
    return sorted(record, key=lambda e: (e.participant_id or "", e.file or ""))


def _described(names: list[str], known: pd.DataFrame | None) -> pd.DataFrame:
    table = pd.DataFrame({"name": names}) if known is None else known
    table = table.set_index("name").reindex(index=names, columns=["network", "x", "y", "z"])
    networks = [network if isinstance(network, str) else "" for network in table["network"]]
    return table.assign(network=networks).reset_index(names="name")


def people_left_out(record: list[Exclusion]) -> dict[str, Reason]:
    """Return each person who is left out, with the reason that was recorded last."""
    return {
        item.participant_id: shared_reason(item.reason)
        for item in record
        if item.excluded == "participant" and item.participant_id
    }


def _by_person(runs: list[Run]) -> dict[str, list[Run]]:
    people = defaultdict(list)
    for run in runs:
        people[run.participant_id].append(run)
    return people


def sample_of(runs: list[Run]) -> Sample:
    """Return the series of these runs, by person."""
    people = _by_person(runs)
    sample = as_sample({name: [run.series for run in own] for name, own in people.items()})
    if all(run.times_of_day is None for run in runs):
        return replace(sample, cells_checked=True)
    times = [
        [np.full(len(r.series), np.nan) if r.times_of_day is None else r.times_of_day for r in own]
        for own in map(people.__getitem__, sample.ids)
    ]
    return replace(sample, times_of_day=times, cells_checked=True)


def _usable(people: dict[str, list[Run]], record: list[Exclusion], settings: Settings) -> Sample:
    """Return the series of those who can be modelled, and record the rest."""
    model, sample = settings.gimme, sample_of([run for own in people.values() for run in own])
    mends = not (model.as_published or settings.ergodicity.as_published)
    # A task's blocks shift many regions at once, as joins do.
    has_task = model.convolve or any(
        run.events or run.kinds_of_event for own in people.values() for run in own
    )
    sample = check_series(
        sample,
        inputs=[*model.inputs, *settings.tasks.modulation],
        spikes=settings.screens_spikes(),
        joins=mends and not has_task,
        daily=mends and model.detrend != "none",
    )
    reasons, least = unusable(sample, settings.gimme), settings.people.min_time
    for k, name in enumerate(sample.ids):
        seconds = _usable_seconds(people[name], sample.runs[k])
        if k not in reasons and seconds < least:
            reasons[k] = Reason(
                "too little usable data",
                "{seconds:g} s are usable, and --min-time is {least:g}.",
                seconds=seconds,
                least=least,
            )
        if k in reasons:
            files = ", ".join(run.file for run in people[name])
            record.append(Exclusion("participant", reasons[k], name, files))
    return sample.subset([k for k in range(len(sample.ids)) if k not in reasons])


def _screened(runs: list[Run], record: list[Exclusion], settings: People) -> list[Run]:
    """Leave out the runs that the user lists, that are unfit, or that have too much motion."""
    listed, limit = listed_runs(settings.exclude, [run.name for run in runs]), settings.max_mean_fd
    motion = [run.quality.get("mean_fd", run.mean_fd) for run in runs]
    if limit and runs and np.isnan(motion).all():
        raise UsageError(
            Reason(
                "--max-mean-fd was given, and motion is not known",
                "--max-mean-fd needs the runs' motion, and none is known. Give the confounds, or a "
                "phenotype such as mean_fd.",
            )
        )
    kept = []
    for run, mean_fd in zip(runs, motion, strict=True):
        reason = LISTED if run.name in listed else run.unusable
        if reason is None and limit and np.isnan(mean_fd):
            reason = Reason(
                "motion is not known", "its motion is not known, and --max-mean-fd is given."
            )
        elif reason is None and limit and mean_fd > limit:
            reason = Reason(
                "too much motion",
                "its mean framewise displacement is {mean_fd:.3g} mm, and --max-mean-fd is "
                "{limit:g}.",
                mean_fd=mean_fd,
                limit=limit,
            )
        if reason is None:
            kept.append(run)
        else:
            record.append(Exclusion("run", reason, run.participant_id, run.file))
    return kept


def _with_events(runs: list[Run], record: list[Exclusion], settings: Settings) -> list[Run]:
    """Read each run's events, and remove the responses to them."""
    kept = []
    for run in runs:
        try:
            kept.append(with_events(run, settings))
        except (DataError, MissingInputError) as error:
            record.append(Exclusion.for_error(error, run.participant_id, run.file))
    return kept


def _unless_listed(unread: list[Exclusion], settings: People) -> list[Exclusion]:
    """Count it as no fault if a run that the user leaves out cannot be read."""
    names = {e: RunName(e.participant_id, e.file) for e in unread if e.participant_id and e.file}
    listed = listed_runs(settings.exclude, list(names.values()))
    return [
        Exclusion("run", LISTED, *names[e][:2]) if names.get(e) in listed else e for e in unread
    ]


def _study(
    runs: list[Run],
    record: list[Exclusion],
    settings: Settings,
    regions: pd.DataFrame | None,
    noun: str,
) -> Study:
    given, unread = _by_person(runs), [e for e in record if e.participant_id and e.file]
    if runs := _with_events(_screened(runs, record, settings.people), record, settings):
        runs = _same_regions(runs, record, noun)
        runs = _covered_regions(runs, settings.regions.max_missing, record, noun)
    if not runs:
        raise _too_few(_name_the_people(record, set()), 0)
    people = _by_person(runs)
    sample = _usable(people, record, settings)
    record = _name_the_people(record, set(sample.ids))
    # One person can be analysed alone, but not by accident.
    if len(sample.ids) < (
        MIN_PEOPLE if any(own.excluded == "participant" for own in record) else 1
    ):
        raise _too_few(record, len(sample.ids))
    used = [people[name] for name in sample.ids]
    times = _repetition_times([run for own in used for run in own], settings.people.pool_trs)
    about = {
        "usable_seconds": map(_usable_seconds, used, sample.runs),
        "mean_fd": map(_mean_fd, used),
    }
    table = pd.DataFrame({name: list(values) for name, values in about.items()}, index=sample.ids)
    if sample.spikes is not None:
        table["n_spikes"] = [sum(map(len, own)) for own in sample.spikes]
    gone, names = list(people_left_out(record)), {run.name for own in used for run in own}
    motion = [_mean_fd(given[name]) if name in given else np.nan for name in gone]
    return Study(
        sample,
        table,
        times,
        record,
        runs=used,
        regions=_described(sample.variables, regions),
        left_out=pd.DataFrame({"mean_fd": motion}, index=gone),
        unused=[run for own in given.values() for run in own if run.name not in names],
        unread=unread,
    )


def assemble(
    runs: list[Run],
    earlier: list[Exclusion],
    settings: Settings,
    regions: pd.DataFrame | None = None,
    noun: str = "region",
) -> Study:
    """Apply the rules of inclusion.

    ``earlier`` holds what could not even be read, ``regions`` what is known of the columns, and
    ``noun`` what one of them is called. An error lists everyone as ``left_out``.
    """
    runs = sorted(runs, key=lambda run: (run.participant_id, run.file))
    record = _without_stray_names(_unless_listed(earlier, settings.people), runs)
    try:
        return _study(runs, record, settings, regions, noun)
    except SgimmeError as error:
        read = {run.participant_id for run in runs}
        own = people_left_out(_name_the_people(record, read))
        error.left_out = tuple((dict.fromkeys(sorted(read), error.reason) | own).items())
        raise
