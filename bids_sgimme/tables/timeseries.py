"""Turn a table's rows into runs: one person's file, or everyone's rows of a long table."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.limits import MAX_TIME_POINTS
from bids_sgimme.core.reasons import Reason
from bids_sgimme.settings.tables import Tables
from bids_sgimme.tables.arrays import ARRAYS, read_array
from bids_sgimme.tables.numbers import without_codes
from bids_sgimme.tables.patterns import combined
from bids_sgimme.tables.reading import Entry, label_note, note
from bids_sgimme.tables.roles import NotSeriesError, ReadOptions, Roles, assign_roles
from bids_sgimme.tables.sheet import RAGGED, Column, Sheet, read_sheet
from bids_sgimme.tables.timeline import (
    Schedule,
    Timeline,
    Times,
    find_schedule,
    order_rows,
    place_rows,
)
from bids_sgimme.tables.workbook import WORKBOOKS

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
    clock: list[Times] = field(default_factory=list)  #: until the rows are placed in time
    times_of_day: Floats | None = None
    n_planned: int | None = None  #: a diary's prompts, with the missed ones
    n_repeated: int = 0  #: second answers to one prompt, which are left out

    def without(self, names: Collection[str]) -> "Table":
        """Return the table less these columns."""
        kept = {k: name for k, name in enumerate(self.names or ()) if name not in names}
        faults = {new: self.faults[old] for new, old in enumerate(kept) if old in self.faults}
        values = self.values.take(list(kept), axis=1)
        return replace(self, values=values, names=list(kept.values()), faults=faults)

    def where(self, row: int) -> str:
        """Name a row for a message."""
        down = f"time point {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.path}, {down}"

    def timeline(self, inputs: Collection[str] = ()) -> Timeline:
        """Sort the rows by time. An input, such as the day, makes no row an answer."""
        answers = [name not in inputs for name in self.names] if self.names else slice(None)
        answered = np.asarray(~np.isnan(self.values)[:, answers].all(axis=1))
        return order_rows(self.clock, answered, self.where)

    def placed(self, line: Timeline, schedule: Schedule, lags: int) -> list["Table"]:
        """Return the series with a row for each step of time, cut at long pauses."""
        if not self.clock:
            return [replace(self, n_planned=len(self.values) if schedule.has_empty_rows else None)]
        runs, parts = [], place_rows(line, schedule, lags)
        for k, part in enumerate(parts, 1):
            length = part.positions.max(initial=-1) + 1
            values, hours = np.full((length, self.values.shape[1]), np.nan), None
            values[part.positions] = self.values[part.rows]
            if part.times_of_day is not None:
                hours = np.full(length, np.nan)
                hours[part.positions] = part.times_of_day
            run = replace(
                self,
                values=values,
                file=f"{self.file}, stretch {k}" if len(parts) > 1 else self.file,
                lines=None,
                clock=[],
                times_of_day=hours,
                n_planned=part.n_planned,
                n_repeated=part.n_repeated,
            )
            runs.append(run)
        return runs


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


def _check_short_rows(sheet: Sheet, variables: list[Column], answered: Flags) -> None:
    """Some programs end a row at its last answer. A lone such row more likely lost a cell."""
    short = np.flatnonzero(answered & (sheet.lengths <= variables[-1].position))
    if len(short) and (len(short) in (1, answered.sum()) or sheet.separator == " "):
        raise DataError(
            f"{sheet.where(short[0])}: {sheet.lengths[short[0]]} cells where the table has "
            f"{len(sheet.columns)}. Give every line one cell per column, with n/a for a missing "
            "value.",
            RAGGED,
        )


def _refuse_named_rows(sheet: Sheet, roles: Roles) -> None:
    if not (first := sheet.columns[0]).is_text:
        return
    words = [word for word in first.words if word]
    labels = len(words) > 1 and all(word[0].isalpha() for word in words)
    timed = any(times.name == first.name for times in roles.clock)
    wide = len(words) < 20 or len(sheet.columns) > len(words)
    if labels and wide and not timed and not sheet.turned and len(words) == first.filled.sum():
        raise TransposedError(
            f"{sheet.path} has names such as {words[-1][:40]!r} down its first column, so it "
            "looks transposed. If its rows are regions, add --regions-in rows; if the column "
            "labels time points, name it time.",
            Reason("a table that looks transposed"),
        )


def _groups(sheet: Sheet, roles: Roles, answered: Flags) -> list[Ints]:
    """Return the rows of each person, session and run. An empty row goes with the one above."""
    keys, rows = [roles.person], np.arange(len(answered))
    for column in filter(None, (roles.session, roles.run)):
        if len(lost := np.flatnonzero(answered & ~column.filled)):
            raise DataError(
                f"{sheet.where(lost[0], column)} is empty. Fill it in for every row.",
                Reason("a row without its session or run"),
            )
        above = np.maximum.accumulate(np.where(column.filled, rows, column.filled.argmax()))
        keys.append(column.keys()[above])
    rows = rows[sheet.filled()] if roles.clock and roles.id is None else rows
    group = combined(*keys)[rows]
    return np.split(rows[np.argsort(group, kind="stable")], np.bincount(group).cumsum()[:-1])


def split_runs(sheet: Sheet, roles: Roles, options: ReadOptions) -> list[Table]:
    """Return the rows of each person, session and run, in the order of the file."""
    variables = roles.variables
    if not variables:
        raise NotSeriesError(Reason("no series of numbers"))
    answered = np.zeros(len(sheet.lines), bool)
    for column in variables:
        answered |= ~np.isnan(column.numbers)
    _check_short_rows(sheet, variables, answered)
    own = [] if roles.id else [c for c in roles.phenotypes if not np.isnan(c.numbers).all()]
    model = Table(
        path=sheet.path,
        values=np.empty((0, 0)),
        names=[column.name for column in variables] if sheet.named else None,
        faults=_faults(sheet, variables),
        reading=(*roles.entries, *label_note(sheet.n_label_rows)),
        about={column.name: float(np.nanmin(column.numbers)) for column in own},
    )
    runs = []
    for rows in filter(len, _groups(sheet, roles, answered)) if len(answered) else ():
        first = rows[answered[rows].argmax()]
        values = np.array([column.numbers[rows] for column in variables]).T.copy()
        table = replace(
            model,
            values=without_codes(values, options.tables.missing_values),
            participant_id=roles.id.cell(first) if roles.id else "",
            session=roles.session.cell(first).removeprefix("ses-") if roles.session else "",
            file="".join(f", {c.name} {c.cell(first)}" for c in (roles.session, roles.run) if c),
            lines=None if sheet.turned else sheet.lines[rows],
            clock=[times.take(rows) for times in roles.clock],
        )
        runs.append(table)
    return runs or [replace(model, values=np.empty((0, len(variables))))]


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
    sheet = read_sheet(
        path,
        header=settings.header,
        turned=settings.regions_in == "rows",
        missing_values=settings.missing_values,
        verbatim=options.labels,
        max_rows=MAX_TIME_POINTS,
    )
    if len(sheet.lines) < 2 - sheet.named:
        raise DataError(f"{path} has only one line. It needs one per time point.", RAGGED)
    if len(sheet.columns) - len(sheet.lines) in (0, 1):
        _refuse_matrix(np.column_stack([c.numbers for c in sheet.columns[-len(sheet.lines) :]]))
    roles = assign_roles(sheet, options)
    _refuse_named_rows(sheet, roles)
    if not roles.clock and not sheet.filled().all():
        roles.entries.append(note(Reason("Rows of empty cells are missing time points.")))
    return split_runs(sheet, roles, options)


def read_table(
    path: Path,
    regions_in_rows: bool = False,
    header: str = "auto",
    time_column: str | None = None,
    mat_variable: str | None = None,
) -> Table:
    """Read a file that holds one run. ``header`` says if regions are named: auto, yes or no."""
    options = Tables(
        regions_in="rows" if regions_in_rows else "columns",
        header=header,
        time_column=time_column,
        mat_variable=mat_variable,
    )
    try:
        table, *others = read_runs(path, ReadOptions(options))
    except NotSeriesError as error:
        raise DataError(f"{path} holds {error}. Give a table of time series.") from None
    if table.faults:
        raise next(iter(table.faults.values()))
    line = table.timeline()
    table, *stretches = table.placed(line, find_schedule([line]), lags=1)
    if others or stretches:
        raise DataError(f"{path} holds several runs. Save one file for each.")
    return table
