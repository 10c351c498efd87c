"""Read one person's table of time series."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.limits import MAX_TIME_POINTS
from bids_sgimme.settings.tables import Tables
from bids_sgimme.tables.arrays import ARRAYS, read_array
from bids_sgimme.tables.codes import without_codes
from bids_sgimme.tables.reading import Entry, note
from bids_sgimme.tables.roles import NotSeriesError, ReadOptions, Roles, decide
from bids_sgimme.tables.sheet import Column, Sheet, read_sheet
from bids_sgimme.tables.timeline import place_rows
from bids_sgimme.tables.workbook import WORKBOOKS

TEXTS = (".tsv", ".csv", ".txt", ".1d", ".dat")
EXTENSIONS = (*TEXTS, *(f"{text}.gz" for text in TEXTS), *ARRAYS, *WORKBOOKS)


@dataclass(frozen=True)
class Table:
    """One run's values, of shape (time, region), NaN where missing."""

    path: Path
    values: Floats
    names: list[str] | None  #: None if the file names no regions
    session: str = ""
    label: str = ""  #: tells it from other runs in the same file
    lines: Ints | None = None  #: each row's line in the file, where it has one
    #: By position, why a column is unusable. That matters only if it is chosen.
    faults: dict[int, str] = field(default_factory=dict)
    reading: tuple[Entry, ...] = ()  #: what the file's other columns were taken for
    is_diary: bool = False
    n_planned: int | None = None  #: time points or prompts, with the missed ones
    n_repeated: int = 0  #: second answers to one prompt, which are left out

    def without(self, names: Collection[str]) -> "Table":
        """Return the table less these columns."""
        kept = {k: name for k, name in enumerate(self.names or ()) if name not in names}
        faults = {new: self.faults[old] for new, old in enumerate(kept) if old in self.faults}
        values = self.values.take(list(kept), axis=1)
        return replace(self, values=values, names=list(kept.values()), faults=faults)

    def where(self, row: int, column: int) -> str:
        """Name a cell for a message."""
        down = f"time point {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.path}, {down}, column {self.names[column] if self.names else column + 1}"


class TransposedError(UsageError):
    """A table seems to have its regions in rows, and nobody said so."""


def _faults(sheet: Sheet, variables: list[Column]) -> dict[int, str]:
    counts, faults = Counter(column.name for column in variables), {}
    for k, column in enumerate(variables):
        if sheet.named and not column.name:
            faults[k] = f"{sheet.path}: region {k + 1} has no name. Name every region."
        elif sheet.named and counts[column.name] > 1:
            faults[k] = f"{sheet.path}: two regions are named {column.name}. Give each its own."
        elif fault := sheet.fault(column):
            faults[k] = fault
    return faults


def _check_short_rows(sheet: Sheet, variables: list[Column], answered: Flags) -> None:
    """Some programs end a row at its last answer. A lone such row more likely lost a cell."""
    short = np.flatnonzero(answered & (sheet.lengths <= variables[-1].position))
    if len(short) and (len(short) in (1, answered.sum()) or sheet.separator == " "):
        raise DataError(
            f"{sheet.where(short[0])}: {sheet.lengths[short[0]]} cells where the table has "
            f"{len(sheet.columns)}. Give every line one cell per column, with n/a for a missing "
            "value."
        )


def _refuse_named_rows(sheet: Sheet, roles: Roles) -> None:
    first = sheet.columns[0]
    words = [word for word in first.words if word]
    labels = len(words) > 1 and all(word[0].isalpha() for word in words)
    timed = any(times.column is first for times in roles.clock.parts)
    wide = len(words) < 20 or len(sheet.columns) > len(words)
    if labels and wide and not timed and not sheet.turned and len(words) == first.filled.sum():
        raise TransposedError(
            f"{sheet.path} has names such as {words[-1][:40]!r} down its first column, so it "
            "looks transposed. If its rows are regions, add --regions-in rows; if the column "
            "labels time points, name it time."
        )


def _groups(sheet: Sheet, roles: Roles, answered: Flags) -> list[Ints]:
    """Return the rows of each person, session and run. An empty row goes with the one above."""
    keys = {"person": roles.person}
    for column in filter(None, (roles.session, roles.run)):
        if len(lost := np.flatnonzero(answered & ~column.filled)):
            raise DataError(f"{sheet.where(lost[0], column)} is empty. Fill it in for every row.")
        keys[column.name] = pd.Series(column.keys()).replace(-1, np.nan).ffill().bfill().to_numpy()
    if len(keys) == 1 and roles.id is None:
        return [np.arange(len(answered))]
    return list(pd.DataFrame(keys).groupby(list(keys), sort=False).indices.values())


def split_runs(sheet: Sheet, roles: Roles, options: ReadOptions) -> list[tuple[int, Table]]:
    """Return every run in a table, each with one of its rows there."""
    variables, declared = roles.variables, options.tables.missing_values
    if not variables:
        raise DataError(f"{sheet.path} holds no series of numbers. Give it one column per region.")
    answered = np.zeros(len(sheet.lines), bool)
    clock = [times.column for times in roles.clock.parts]
    for column in (column for column in variables if column not in clock):
        answered |= ~np.isnan(without_codes(column.numbers, declared))
    _check_short_rows(sheet, variables, answered)
    model = Table(
        path=sheet.path,
        values=np.empty((0, 0)),
        names=[column.name for column in variables] if sheet.named else None,
        faults=_faults(sheet, variables),
        reading=tuple(roles.entries),
        is_diary=roles.clock.is_diary,
    )
    runs = []
    for rows in _groups(sheet, roles, answered):
        first = rows[answered[rows].argmax()]
        label = "".join(f", {c.name} {c.cell(first)}" for c in (roles.session, roles.run) if c)
        session = roles.session.cell(first).removeprefix("ses-") if roles.session else ""
        parts = place_rows(sheet, roles.clock, rows, answered, options.lags)
        for k, placed in enumerate(parts, 1):
            length = placed.positions.max(initial=-1) + 1
            values, lines = np.full((length, len(variables)), np.nan), np.zeros(length, np.int32)
            cells = np.column_stack([column.numbers[placed.rows] for column in variables])
            values[placed.positions] = without_codes(cells, declared)
            lines[placed.positions] = sheet.lines[placed.rows]
            table = replace(
                model,
                values=values,
                session=session,
                label=label + f", stretch {k}" * (len(parts) > 1),
                lines=None if sheet.turned else lines,
                n_planned=placed.n_planned,
                n_repeated=placed.n_repeated,
            )
            runs.append((int(first), table))
    return runs


def _from_array(path: Path, options: Tables) -> list[Table]:
    array = read_array(path, options.mat_variable)
    turned = options.regions_in == "rows" and array.names is None
    values = without_codes(array.values.T if turned else array.values, options.missing_values)
    reading = tuple(Entry("column", name, "ignored", "no region") for name in array.others)
    table = Table(path, values, array.names, reading=reading)
    if array.runs is None or len(numbers := np.unique(array.runs)) == 1:
        return [table]
    return [replace(table, values=values[array.runs == k], label=f", run {k:g}") for k in numbers]


def _refuse_matrix(values: Floats) -> None:
    """A symmetric table holds correlations or the like. Fisher's z is infinite on its diagonal."""
    square = len(values) == values.shape[1] > 2 and len(np.unique(values[np.isfinite(values)])) > 1
    if square and np.allclose(values, values.T, 1e-4, 1e-6, equal_nan=True):
        raise NotSeriesError("a symmetric matrix, as of correlations")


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
        raise DataError(f"{path} has only one line. It needs one per time point.")
    if len(sheet.columns) - len(sheet.lines) in (0, 1):
        _refuse_matrix(np.column_stack([c.numbers for c in sheet.columns[-len(sheet.lines) :]]))
    roles = decide(sheet, options)
    _refuse_named_rows(sheet, roles)
    if not roles.clock.parts and not sheet.filled().all():
        roles.entries.append(note("Rows of empty cells are missing time points."))
    return [table for _, table in split_runs(sheet, roles, options)]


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
    if others:
        raise DataError(f"{path} holds several runs. Save one file for each.")
    if table.faults:
        raise DataError(next(iter(table.faults.values())))
    return table
