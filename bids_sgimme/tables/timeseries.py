"""Turn a table's rows into runs: one person's file, or everyone's rows of a long table."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.limits import MAX_TIME_POINTS
from bids_sgimme.core.reasons import Reason
from bids_sgimme.settings.tables import Tables
from bids_sgimme.tables.arrays import ARRAYS, read_array
from bids_sgimme.tables.lines import ragged, read_lines
from bids_sgimme.tables.numbers import without_codes
from bids_sgimme.tables.patterns import Rows
from bids_sgimme.tables.reading import Entry, label_note, note
from bids_sgimme.tables.roles import NotSeriesError, ReadOptions, Roles, assign_roles
from bids_sgimme.tables.sheet import Column, Sheet, read_sheet
from bids_sgimme.tables.timeline import TimelineError, place_rows
from bids_sgimme.tables.workbook import WORKBOOKS, UnreadableError

TEXTS = (".tsv", ".csv", ".txt", ".1d", ".dat")
EXTENSIONS = (*TEXTS, *(f"{text}.gz" for text in TEXTS), *ARRAYS, *WORKBOOKS)


@dataclass(frozen=True)
class Table:
    """One run's values, of shape (time, region), NaN where missing."""

    path: Path
    values: Floats
    names: list[str] | None  #: None if the file names no regions
    participant_id: str = ""
    session: str = ""
    task: str = ""
    file: str = ""  #: relative to the input folder, with what tells the run from others in it
    events: Path | None = None
    lines: Ints | None = None  #: each row's line in the file, where it has one
    #: By position, why a column is unusable. That matters only if it is chosen.
    faults: dict[int, DataError] = field(default_factory=dict)
    reading: tuple[Entry, ...] = ()  #: what the file's other columns were taken for
    about: dict[str, float] = field(default_factory=dict)  #: phenotypes in a person's own file
    clock: dict[str, Floats] = field(default_factory=dict)  #: until the rows are placed in time
    times_of_day: Floats | None = None
    n_planned: int | None = None  #: a diary's prompts, with the missed ones
    n_repeated: int = 0  #: second answers to one prompt, which are left out

    def without(self, names: Collection[str]) -> "Table":
        """Return the table less these columns."""
        kept = {k: name for k, name in enumerate(self.names or ()) if name not in names}
        faults = {new: self.faults[old] for new, old in enumerate(kept) if old in self.faults}
        values = self.values.take(list(kept), axis=1)
        return replace(self, values=values, names=list(kept.values()), faults=faults)

    def answered(self, inputs: Collection[str]) -> Flags:
        """Say which rows have data. An input, such as the day, makes no row an answer."""
        columns = [name not in inputs for name in self.names] if self.names else slice(None)
        return np.asarray(~np.isnan(self.values)[:, columns].all(axis=1))

    def where(self, row: int) -> str:
        """Name a row for a message."""
        down = f"time point {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.path}, {down}"


class TransposedError(UsageError):
    """A table seems to have its regions in rows, and nobody said so."""


def _faults(sheet: Sheet, variables: list[Column]) -> dict[int, DataError]:
    counts, faults = Counter(column.name for column in variables), {}
    unnamed = Reason("a column without a name of its own")
    for k, column in enumerate(variables):
        if sheet.named and not column.name:
            faults[k] = DataError(f"{sheet.path}: region {k + 1} has no name. Name it.", unnamed)
        elif sheet.named and counts[column.name] > 1:
            message = f"{sheet.path}: two regions are named {column.name}. Give each its own name."
            faults[k] = DataError(message, unnamed)
        elif fault := sheet.fault(column):
            faults[k] = DataError(fault, Reason("a cell is not a number"))
    return faults


def _refuse_named_rows(sheet: Sheet, roles: Roles) -> None:
    first = sheet.columns[0]
    are_names = 1 < len(first.words) == first.filled.sum() and all(
        w[0].isalpha() for w in first.words
    )
    is_wide = len(first.words) < max(20, len(sheet.columns))
    if are_names and is_wide and not roles.clock and not sheet.turned:
        raise TransposedError(
            f"{sheet.path} has names such as {first.words[-1][:40]!r} down its first column, so it "
            "looks transposed. If its rows are regions, add --regions-in rows; if the column "
            "labels time points, name it time.",
            Reason("a table that looks transposed"),
        )


def _check_rows(sheet: Sheet, roles: Roles, answered: Flags) -> None:
    """Some programs end a row at its last answer. A lone such row more likely lost a cell."""
    short = np.flatnonzero(answered & (sheet.lengths <= roles.variables[-1].position))
    if len(short) and (len(short) in (1, answered.sum()) or sheet.separator == " "):
        raise ragged(sheet.where(short[0]), sheet.lengths[short[0]], len(sheet.columns))
    for column in filter(None, (roles.session, roles.run)):
        if len(lost := np.flatnonzero(answered & ~column.filled)):
            raise DataError(
                f"{sheet.where(lost[0], column)} is empty. Fill it in for every row.",
                Reason("a row without its session or run"),
            )


def split_runs(sheet: Sheet, roles: Roles, options: ReadOptions) -> list[Table]:
    """Return the rows of each person, session and run, in the order of the file."""
    if not (variables := roles.variables):
        raise NotSeriesError(Reason("no series of numbers"))
    answered = ~np.all([np.isnan(column.numbers) for column in variables], axis=0)
    _check_rows(sheet, roles, answered)
    about = [] if roles.id else [c for c in roles.phenotypes if not np.isnan(c.numbers).all()]
    model = Table(
        path=sheet.path,
        values=np.empty((0, len(variables))),
        names=[column.name for column in variables] if sheet.named else None,
        faults=_faults(sheet, variables),
        reading=(*roles.entries, *label_note(sheet.n_label_rows)),
        about={column.name: float(np.nanmin(column.numbers)) for column in about},
    )
    splits, runs = [column for column in (roles.session, roles.run) if column], []
    # An empty row goes with the one above, or says nothing if the rows have their times.
    labels = (pd.Series(column.keys()).ffill().bfill().to_numpy() for column in splits)
    units = Rows(roles.person).split(*labels)
    order = units.order[sheet.filled()[units.order]] if roles.clock else units.order
    for rows in filter(len, np.split(order, np.flatnonzero(np.diff(units.unit[order])) + 1)):
        first = rows[answered[rows].argmax()]
        values = np.array([column.numbers[rows] for column in variables]).T.copy()
        table = replace(
            model,
            values=without_codes(values, options.tables.missing_values),
            participant_id=roles.id.cell(first) if roles.id else "",
            session=roles.session.cell(first).removeprefix("ses-") if roles.session else "",
            file="".join(f", {column.name} {column.cell(first)}" for column in splits),
            lines=None if sheet.turned else sheet.lines[rows],
            clock={kind: times[rows] for kind, times in roles.clock.items()},
        )
        runs.append(table)
    return runs or [model]


def _stretches(table: Table, rows: dict[str, np.ndarray]) -> Iterator[Table]:
    """Lay out a table by its ``rows`` of ``place_rows``."""
    parts = np.split(np.arange(len(rows["row"])), np.flatnonzero(np.diff(rows["stretch"])) + 1)
    for k, own in enumerate(parts, 1):
        at, planned = rows["position"][own], rows["planned"][own[0]]
        values, times = (
            np.full((at[-1] + 1, table.values.shape[1]), np.nan),
            np.full(at[-1] + 1, np.nan),
        )
        values[at], times[at] = table.values[rows["row"][own]], rows["time_of_day"][own]
        yield replace(
            table,
            values=values,
            file=f"{table.file}, stretch {k}" if len(parts) > 1 else table.file,
            lines=None,
            times_of_day=None if np.isnan(times).all() else times,
            n_planned=None if np.isnan(planned) else int(planned),
            n_repeated=int(rows["repeats"][0]) if k == 1 else 0,
        )


def place_in_time(
    tables: list[Table], inputs: Collection[str] = (), lags: int = 1
) -> tuple[list[list[Table] | DataError], bool]:
    """Give each table a row for each step of time, or say why not. Also say if it is a diary."""
    answered = [table.answered(inputs) for table in tables]
    shows_missed, is_diary = not all(own.all() for own in answered), False
    placed: list[list[Table] | DataError] = [
        [replace(table, n_planned=len(table.values) if shows_missed else None)] for table in tables
    ]
    for kinds in {frozenset(table.clock) for table in tables if table.clock}:
        rows = pd.concat(
            pd.DataFrame({"run": k, "row": range(len(own)), "answered": own, **tables[k].clock})
            for k, own in enumerate(answered)
            if tables[k].clock.keys() == kinds
        ).reset_index(drop=True)
        while True:
            try:
                found, has_prompts = place_rows(rows, lags)
                break
            except TimelineError as error:
                for k, row in zip(error.rows["run"], error.rows["row"], strict=True):
                    names = [
                        e.name for e in tables[k].reading if e.role in ("day", "prompt", "time")
                    ]
                    placed[k] = DataError(
                        f"{tables[k].where(row)}: by {' and '.join(names)}, {error.text} If such a "
                        "column is an answer, name it with the others in --regions.",
                        error.reason,
                    )
                rows = rows[~rows["run"].isin(error.rows["run"])]
        columns, is_diary = {n: own.to_numpy() for n, own in found.items()}, is_diary or has_prompts
        for k, own in found.groupby("run").indices.items():
            placed[k] = list(_stretches(tables[k], {n: c[own] for n, c in columns.items()}))
    return placed, is_diary


def _from_array(path: Path, options: Tables) -> list[Table]:
    array = read_array(path, options.mat_variable)
    turned = options.regions_in == "rows" and array.names is None
    values = without_codes(array.values.T if turned else array.values, options.missing_values)
    reading = tuple(Entry("column", name, "ignored", Reason("no region")) for name in array.others)
    table = Table(path, values, array.names, reading=reading)
    if array.runs is None or len(numbers := np.unique(array.runs)) == 1:
        return [table]
    return [replace(table, values=values[array.runs == k], file=f", run {k:g}") for k in numbers]


def _refuse_matrix(values: Floats) -> None:
    """A symmetric table holds correlations or the like. Fisher's z is infinite on its diagonal."""
    square = len(values) == values.shape[1] > 2 and len(np.unique(values[np.isfinite(values)])) > 1
    if square and np.allclose(values, values.T, 1e-4, 1e-6, equal_nan=True):
        raise NotSeriesError(Reason("a symmetric matrix, as of correlations"))


def read_runs(path: Path, options: ReadOptions) -> list[Table]:
    """Read one person's file, which may hold several sessions or runs."""
    settings = options.tables
    if path.name.lower().endswith(ARRAYS):
        tables = _from_array(path, settings)
        _refuse_matrix(tables[0].values)
        return tables
    lines = read_lines(path, MAX_TIME_POINTS)
    sheet = read_sheet(
        lines.turned() if settings.regions_in == "rows" else lines,
        header=settings.header,
        missing_values=settings.missing_values,
        verbatim=options.labels,
    )
    if len(sheet.lines) < 2 - sheet.named:
        raise UnreadableError(f"{path} has only one line. It needs one per time point.")
    if len(sheet.columns) - len(sheet.lines) in (0, 1):
        _refuse_matrix(np.column_stack([c.numbers for c in sheet.columns[-len(sheet.lines) :]]))
    roles = assign_roles(sheet, options)
    _refuse_named_rows(sheet, roles)
    if not roles.clock and not sheet.filled().all():
        roles.entries.append(note(Reason("Rows of empty cells are missing time points.")))
    return split_runs(sheet, roles, options)


def read_table(path: Path, **settings: Any) -> Table:
    """Read a file that holds one run, with any of the settings of tables."""
    try:
        tables = read_runs(path, ReadOptions(Tables(**settings)))
    except NotSeriesError as error:
        raise DataError(f"{path} holds {error}. Give a table of time series.") from None
    runs = place_in_time(tables)[0][0]
    if isinstance(runs, DataError):
        raise runs
    if len(tables) + len(runs) > 2:
        raise DataError(f"{path} holds several runs. Save one file for each.")
    if runs[0].faults:
        raise next(iter(runs[0].faults.values()))
    return runs[0]
