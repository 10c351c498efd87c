"""A folder of tables, or one long table, as a study."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import DataError, SgimmeError, UsageError
from bids_sgimme.core.limits import check_size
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
from bids_sgimme.signals.study import SAME_TR, Exclusion, Run, Study, assemble
from bids_sgimme.tables.diaries import barely_varying, compliance
from bids_sgimme.tables.inputs import InputTables, LabelledTable, read_inputs
from bids_sgimme.tables.orientation import refuse_transposed
from bids_sgimme.tables.reading import Entry, announce_reading, note
from bids_sgimme.tables.sites import repetition_times
from bids_sgimme.tables.timeseries import Table
from bids_sgimme.tables.values import (
    are_ratings,
    censor_zero_rows,
    copies,
    refuse_undeclared_codes,
)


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

    @property
    def ids(self) -> list[str]:
        """Everyone who has a table."""
        return self.phenotypes.index.tolist()

    def study(self, people: list[str], settings: Settings) -> Study:
        """Apply the rules of inclusion to these people."""
        chosen = {*people, None}
        runs = [run for run in self.runs if run.participant_id in chosen]
        unread = [problem for problem in self.unread if problem.participant_id in chosen]
        times = self.times[people]
        if times.max() > SAME_TR * times.min() and not settings.people.pool_trs:
            raise UsageError(
                f"Repetition times differ: {times.min():g} s for {times.idxmin()} and "
                f"{times.max():g} s for {times.idxmax()}, so a lag would not mean the same for "
                "everyone. Analyse them apart with --split-by tr, or together with --pool-trs."
            )
        study = assemble(runs, unread, settings, self.regions)
        phenotypes = self.phenotypes.loc[study.sample.ids]
        study = replace(study, phenotypes=phenotypes, reading=self.reading)
        if not self.is_diary:
            return study
        exclusions = [
            replace(e, reason=re.sub(r"\b(?<!--)region(?=s?\b)", "variable", e.reason))
            for e in study.exclusions
        ]
        diary = {"compliance": compliance(runs), "invariant": barely_varying(runs)}
        return replace(study, exclusions=exclusions, diary=diary)


def _chosen(inputs: InputTables, atlas: Atlas | None, settings: Settings) -> list[pd.DataFrame]:
    """Keep the chosen columns of each run, by name, and return their rows of the atlas."""
    wanted, model = settings.regions.regions, settings.gimme
    usual = Counter(run.table.values.shape[1] for run in inputs.runs).most_common(1)
    described: dict[object, pd.DataFrame] = {}

    def choose(table: Table) -> Table:
        width = table.values.shape[1]
        if table.names is None and width != usual[0][0]:
            raise DataError(
                f"{table.path} has {width} unnamed regions where most tables have {usual[0][0]}, "
                "so they cannot be matched. Give everyone the same regions, or name them in a "
                "header."
            )
        if (key := tuple(table.names or [width])) not in described:
            plain = replace(table, names=None) if is_positional(table) else table
            columns = column_regions(plain, atlas).reset_index(drop=True)
            named = [name for name in model.inputs if wanted and name in set(columns["name"])]
            described[key] = select_regions(columns, (*wanted, *named), str(table.path))
            inputs.reading += [
                Entry("column", name, "ignored", "not among --regions")
                for name in columns["name"].drop(described[key].index)
            ]
        at, names = described[key].index, described[key]["name"].tolist()
        if faults := [fault for k, fault in table.faults.items() if k in at]:
            raise DataError(faults[0])
        values = table.values if len(at) == width else table.values.take(at, axis=1)
        return replace(table, values=values, names=names)

    runs, inputs.runs = inputs.runs[::-1], []
    while runs:  # so that unchosen columns are freed on the way
        run = runs.pop()
        try:
            inputs.runs.append(replace(run, table=choose(run.table)))
        except (DataError, UsageError) as error:
            inputs.errors[run.participant_id, run.file] = error
    return list(described.values())


def _without_copies(inputs: InputTables) -> None:
    runs = inputs.runs
    found = dict(copies([run.table for run in runs], [run.file for run in runs]))
    for k, first in found.items():
        inputs.errors[runs[k].participant_id, runs[k].file] = DataError(
            f"its values are an exact copy of those of {runs[first].participant_id} "
            f"({runs[first].file}). Remove the copy, or put the right data in its place."
        )
    inputs.runs = [run for k, run in enumerate(runs) if k not in found]


def _clean_values(inputs: InputTables, settings: Settings) -> bool:
    """Refuse codes, make gaps of zeros, and note it all. Say whether the data are a diary's."""
    tables, declared = [run.table for run in inputs.runs], settings.tables.missing_values
    refuse_undeclared_codes(tables, declared)
    answers = any(table.is_diary for table in tables) or are_ratings(tables)
    zeros = 0
    for table in () if answers else tables:
        own = [k for k, n in enumerate(table.names or ()) if n not in settings.gimme.inputs]
        zeros += censor_zero_rows(table.values, own)
    repeated = sum(table.n_repeated for table in tables)
    for happened, text in (
        (declared, f"Declared as missing: {', '.join(declared)}."),
        (zeros, f"{zeros:,} rows of zeros are read as censored time points."),
        (repeated, f"{repeated:,} second answers to a prompt are left out; the first is kept."),
    ):
        inputs.reading += [note(text)] * bool(happened)
    scanned = settings.regions.atlas or settings.tables.tr or settings.gimme.signal == "bold"
    return answers and not scanned


def _summary(runs: list[LabelledTable]) -> Entry:
    people = len({run.participant_id for run in runs})
    sessions = len({run.table.session for run in runs} - {""})
    text = f"{people:,} people have {len(runs):,} runs"
    text += f" in {sessions} sessions, which are pooled" * (sessions > 1)
    roles = {entry.role for run in runs for entry in run.table.reading}
    if roles & {"day", "prompt"}:
        return note(f"{text}. No lag crosses a night or a missed prompt.")
    if "time" in roles:
        return note(f"{text}. Rows are in order of time, and no lag crosses a skipped step.")
    return note(f"{text}. Rows are taken as consecutive, oldest first.")


def _exclusion(name: str, file: str, error: SgimmeError, source: Path) -> Exclusion:
    folder = source.parent if source.is_file() else source
    reason = str(error).replace(f"{folder}/", "") if folder != Path() else str(error)
    code = DataError.exit_code if isinstance(error, UsageError) else error.exit_code
    return Exclusion("run", reason, name, file, exit_code=code)


def _as_run(run: LabelledTable, seconds: float, averaged: pd.DataFrame | None) -> Run:
    """Given the regions by name, ``averaged``, take their networks' means."""
    values, names = run.table.values, run.table.names or []
    if averaged is not None:
        own = averaged.loc[names].reset_index(drop=True)
        values, names = average_networks(values, own), networks_of(own)["name"].tolist()
    check_size(1, len(names))
    return Run(
        participant_id=run.participant_id,
        file=run.file,
        series=pd.DataFrame(values, columns=names, copy=False),
        repetition_time=seconds,
        session=run.table.session,
        task=run.task,
        n_planned=run.table.n_planned,
    )


def read_tables(source: Path, settings: Settings, progress: Progress = silent) -> Tables:
    """Read everyone's tables. A file that cannot be read is recorded, and the rest go on."""
    wanted = settings.regions
    atlas = load_atlas(wanted.atlas, wanted.atlas_labels) if wanted.atlas else None
    inputs = read_inputs(source, settings, set(atlas.files if atlas else ()), progress)
    times = repetition_times(settings.tables.tr, inputs.phenotypes)
    if settings.tables.regions_in == "auto" and source.is_dir():
        refuse_transposed([run.table for run in inputs.runs if not run.table.is_diary])
    n_unread = len(inputs.errors) if inputs.runs else 0
    described = _chosen(inputs, atlas, settings)
    if not inputs.runs:  # The cause is then most likely one for all, so it is told once.
        raise list(inputs.errors.values())[n_unread]
    regions = pd.concat(described).drop_duplicates("name").set_index("name", drop=False)
    is_diary = _clean_values(inputs, settings)
    _without_copies(inputs)
    unread = [_exclusion(*key, error, source) for key, error in inputs.errors.items()]
    averaged = regions if wanted.average_networks else None
    runs = [_as_run(run, float(times[run.participant_id]), averaged) for run in inputs.runs]
    reading = [entry for run in inputs.runs for entry in run.table.reading]
    reading += [Entry("column", name, "variable") for name in regions.index]
    reading = list(dict.fromkeys([*reading, _summary(inputs.runs), *inputs.reading]))
    announce_reading(reading)
    regions = regions.reset_index(drop=True)
    if wanted.average_networks:
        reason = "it belongs to no network."
        unread += [Exclusion("region", reason, region=name) for name in without_network(regions)]
        regions = networks_of(regions)
    return Tables(runs, unread, inputs.phenotypes, times, regions, reading, is_diary)
