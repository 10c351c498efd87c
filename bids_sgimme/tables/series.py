"""A folder of tables, or one long table, as a study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_sgimme.core.checks.codes import are_ratings
from bids_sgimme.core.errors import DataError, SgimmeError, UsageError
from bids_sgimme.core.limits import check_size
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.workers import Progress, silent
from bids_sgimme.settings import Settings
from bids_sgimme.signals.atlas import (
    Atlas,
    average_networks,
    load_atlas,
    networks_of,
    select_regions,
    without_network,
)
from bids_sgimme.signals.columns import column_regions, is_positional
from bids_sgimme.signals.exclude import warn_of_unmatched
from bids_sgimme.signals.study import Exclusion, Run, Study, assemble
from bids_sgimme.tables.diaries import barely_varying, compliance
from bids_sgimme.tables.inputs import InputTables, read_inputs
from bids_sgimme.tables.reading import Entry, announce_reading, note
from bids_sgimme.tables.roles import input_names
from bids_sgimme.tables.sites import confound_column, repetition_times
from bids_sgimme.tables.timeseries import Table, place_in_time
from bids_sgimme.tables.values import check_codes, copies, refuse_transposed


@dataclass(frozen=True)
class Tables:
    """What was read, before anyone is chosen."""

    runs: list[Run]
    unread: list[Exclusion]
    phenotypes: pd.DataFrame  #: a row for everyone who has a table
    times: "pd.Series"  #: repetition times, indexed alike
    regions: pd.DataFrame  #: what is known of the columns of ``runs``
    reading: list[Entry]
    is_diary: bool
    visits: pd.DataFrame  #: the phenotypes that change between sessions
    session_column: str

    @property
    def ids(self) -> list[str]:
        """Everyone who has a table."""
        return self.phenotypes.index.tolist()

    def study(self, people: list[str], settings: Settings) -> Study:
        """Apply the rules of inclusion to these people."""
        chosen = {*people, None}
        runs = [run for run in self.runs if run.participant_id in chosen]
        motion = confound_column(self.phenotypes, "motion", settings.comparison.motion_column)
        if motion is not None:
            motion = pd.to_numeric(motion, errors="coerce").astype(float)
            runs = [
                replace(run, quality={"mean_fd": float(motion[run.participant_id])}) for run in runs
            ]
        unread = [problem for problem in self.unread if problem.participant_id in chosen]
        study = assemble(
            runs, unread, settings, self.regions, "item" if self.is_diary else "region"
        )
        diary = (
            {"compliance": compliance(runs), "invariant": barely_varying(runs)}
            if self.is_diary
            else {}
        )
        return replace(
            study.with_phenotypes(self.phenotypes),
            reading=self.reading,
            diary=diary,
            visits=self.visits,
            session_column=self.session_column,
        )


def _keep(
    inputs: InputTables, results: Sequence[list[Table] | SgimmeError], is_folder: bool
) -> None:
    """Put what became of each run in its place. In a folder, a file that fails is recorded.

    A fault in one long table, or in every file, stops the reading and is told once.
    """
    own = zip(inputs.runs, results, strict=True)
    errors = {(run.participant_id, run.file): e for run, e in own if isinstance(e, SgimmeError)}
    inputs.runs = [run for runs in results if isinstance(runs, list) for run in runs]
    if not inputs.runs or (errors and not is_folder):
        raise next(iter((errors or inputs.errors).values()))
    inputs.errors |= errors


def _choose_columns(
    inputs: InputTables, atlas: Atlas | None, settings: Settings, is_folder: bool
) -> pd.DataFrame:
    """Keep the chosen columns of each run, and return their rows of the atlas."""
    wanted = settings.regions.regions
    usual = Counter(run.values.shape[1] for run in inputs.runs).most_common(1)
    described: dict[object, pd.DataFrame] = {}

    def choose(table: Table) -> Table:
        width = table.values.shape[1]
        if table.names is None and width != usual[0][0]:
            raise DataError(
                f"{table.path} has {width} unnamed regions where most tables have {usual[0][0]}, "
                "so they cannot be matched. Give everyone the same regions, or name them in a "
                "header.",
                Reason("another number of regions than the others have"),
            )
        if (key := tuple(table.names or [width])) not in described:
            plain = replace(table, names=None) if is_positional(table) else table
            columns = column_regions(plain, atlas).reset_index(drop=True)
            named = [
                name for name in input_names(settings) if wanted and name in set(columns["name"])
            ]
            described[key] = select_regions(columns, (*wanted, *named), str(table.path))
            inputs.reading += [
                Entry("column", name, "ignored", Reason("not among --regions"))
                for name in columns["name"].drop(described[key].index)
            ]
        at, names = described[key].index, described[key]["name"].tolist()
        if faults := [fault for k, fault in table.faults.items() if k in at]:
            raise faults[0]
        values = table.values if len(at) == width else table.values.take(at, axis=1)
        return replace(table, values=values, names=names)

    results: list[list[Table] | SgimmeError] = []
    for k, run in enumerate(inputs.runs):
        try:
            inputs.runs[k] = run = choose(run)  # so that unchosen columns are freed on the way
            results.append([run])
        except (DataError, UsageError) as error:
            results.append(error)
    _keep(inputs, results, is_folder)
    return pd.concat(described.values()).drop_duplicates("name").set_index("name", drop=False)


def _leave_out_copies(inputs: InputTables) -> None:
    runs = inputs.runs
    found = dict(copies(runs))
    for k, first in found.items():
        inputs.errors[runs[k].participant_id, runs[k].file] = DataError(
            Reason(
                "an exact copy of another run",
                "its values are an exact copy of those of {person} ({file}). Remove the copy, or "
                "put the right data in its place.",
                person=Named(runs[first].participant_id),
                file=Named(runs[first].file),
            )
        )
    inputs.runs = [run for k, run in enumerate(runs) if k not in found]


def _notes(runs: list[Table], n_filled: int, settings: Settings) -> list[Entry]:
    counts = {"people": len({run.participant_id for run in runs}), "runs": len(runs)}
    if (sessions := len({run.session for run in runs} - {""})) > 1:
        sample = Reason(
            "{people:,} people have {runs:,} runs in {sessions} sessions, which are pooled.",
            sessions=sessions,
            **counts,
        )
    elif counts["runs"] > counts["people"]:
        sample = Reason("{people:,} people have {runs:,} separate series.", **counts)
    else:
        sample = Reason("People in the input: {people:,}.", **counts)
    if any(run.times_of_day is not None for run in runs):
        lags = Reason("No lag crosses a night, or a missed prompt that the table shows.")
    elif any(entry.role in ("day", "prompt", "time") for run in runs for entry in run.reading):
        lags = Reason("Rows are in order of time, and no lag crosses a skipped step.")
    else:
        lags = Reason("Rows are taken as consecutive, oldest first.")
    notes = [Reason("{sample} {lags}", sample=sample, lags=lags)]
    if declared := settings.tables.missing_values:
        notes.append(Reason("Declared as missing: {codes}.", codes=Named(", ".join(declared))))
    if n_filled:
        notes.append(
            Reason(
                "{count:,} rows hold zero, or one value outside the scale, in every column. They "
                "are read as missing.",
                count=n_filled,
            )
        )
    if repeated := sum(run.n_repeated for run in runs):
        notes.append(
            Reason(
                "{count:,} second answers to a prompt are left out; the first is kept.",
                count=repeated,
            )
        )
    return list(map(note, notes))


def _as_run(run: Table, seconds: float, averaged: pd.DataFrame | None) -> Run:
    """Given the regions by name, ``averaged``, take their networks' means."""
    values, names = run.values, run.names or []
    if averaged is not None:
        own = averaged.loc[names].reset_index(drop=True)
        values, names = average_networks(values, own), networks_of(own)["name"].tolist()
    check_size(1, len(names))
    return Run(
        participant_id=run.participant_id,
        file=run.file,
        series=pd.DataFrame(values, columns=names, copy=False),
        repetition_time=seconds,
        events=run.events,
        session=run.session,
        task=run.task,
        n_planned=run.n_planned,
        times_of_day=run.times_of_day,
    )


def read_tables(
    source: Path | pd.DataFrame,
    settings: Settings,
    progress: Progress = silent,
    *,
    as_written: bool = False,
) -> Tables:
    """Read everyone's tables. A file that cannot be read is recorded, and the rest go on.

    The text of phenotypes that the settings do not name is hidden, unless ``as_written``.
    """
    wanted, is_folder = settings.regions, isinstance(source, Path) and source.is_dir()
    atlas = load_atlas(wanted.atlas, wanted.atlas_labels) if wanted.atlas else None
    inputs = read_inputs(source, settings, set(atlas.files if atlas else ()), progress, as_written)
    times = repetition_times(settings.tables.tr, inputs.phenotypes)
    if settings.tables.regions_in == "auto" and is_folder:
        refuse_transposed([run for run in inputs.runs if not run.clock])
    regions = _choose_columns(inputs, atlas, settings, is_folder)
    n_filled = check_codes(inputs.runs, input_names(settings), settings.tables.missing_values)
    placed, has_prompts = place_in_time(inputs.runs, input_names(settings), settings.gimme.lags)
    _keep(inputs, placed, is_folder)
    _leave_out_copies(inputs)
    is_scan = wanted.atlas or settings.tables.tr or settings.gimme.signal == "bold"
    is_diary = not is_scan and (has_prompts or are_ratings([r.values for r in inputs.runs]))
    unread = [Exclusion.for_error(error, *key) for key, error in inputs.errors.items()]
    unread = [replace(e, exit_code=max(e.exit_code, DataError.exit_code)) for e in unread]
    averaged = regions if wanted.average_networks else None
    runs = [_as_run(run, float(times[run.participant_id]), averaged) for run in inputs.runs]
    reading = [entry for own in dict.fromkeys(run.reading for run in inputs.runs) for entry in own]
    reading += [Entry("column", name, "variable") for name in regions.index]
    reading += [*_notes(inputs.runs, n_filled, settings), *inputs.reading]
    announce_reading(reading := list(dict.fromkeys(reading)))
    regions = regions.reset_index(drop=True)
    if wanted.average_networks:
        reason = Reason("it belongs to no network")
        unread += [Exclusion("region", reason, region=name) for name in without_network(regions)]
        regions = networks_of(regions)
    warn_of_unmatched(settings.people.exclude, [run.name for run in runs])
    return Tables(
        runs,
        unread,
        inputs.phenotypes,
        times,
        regions,
        reading,
        is_diary,
        inputs.visits,
        inputs.session_column,
    )
