"""Split one long table, with an id column, into each person's runs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.limits import MAX_REGIONS, check_people, check_size
from bids_sgimme.tables.clock import holds_dates
from bids_sgimme.tables.ids import check_ids, ids_in, no_ids
from bids_sgimme.tables.lines import Lines, read_lines
from bids_sgimme.tables.names import find_id, name_key, named_as
from bids_sgimme.tables.patterns import Rows
from bids_sgimme.tables.phenotypes import typed_table
from bids_sgimme.tables.roles import NotSeriesError, ReadOptions, Roles, assign_roles
from bids_sgimme.tables.sheet import Column, Sheet, read_sheet
from bids_sgimme.tables.timeseries import Table, split_runs

#: Room for ids, times and phenotypes beside the regions.
MOST_OTHER_COLUMNS = 500
#: What messages call a table that is no file.
IN_MEMORY = Path("DataFrame")


def _ids(sheet: Sheet, id_column: str | None) -> Column:
    if not len(sheet.lines):
        raise DataError(f"{sheet.path} has only a header. Give a row per person and time.")
    who = find_id(sheet, id_column)
    if who is None:
        raise no_ids(sheet)
    check_people(len(distinct := pd.unique(ids := ids_in(sheet, who))))
    for name in filter(re.compile(r"^\.|[/\\\x00-\x1f]").search, distinct):
        raise DataError(
            f"{sheet.where(int((ids == name).argmax()))}: the id {name!r} cannot name a file. Give "
            "every row an id without slashes, line breaks or a leading dot."
        )
    if len(distinct) == len(ids):
        raise DataError(
            f"{sheet.path} has one row per {who.name}. Give a row per person and time, or name "
            "another column with --id-column."
        )
    check_ids(distinct, sheet.path, repeated=True)
    return replace(who, cells=ids)


def _widened(sheet: Sheet, who: Column, options: ReadOptions) -> tuple[Sheet, Column]:
    """Give each region its column, where a table has one row per region and time."""
    regions, values = named_as(sheet.columns, "region"), named_as(sheet.columns, "value")
    if not regions or not values:
        return sheet, who
    region, value = regions[0], values[0]
    which, names = pd.factorize(region.cells, sort=True)
    if not 1 < len(names) < len(which) / 2:
        return sheet, who
    roles = ("session", "run", "day", "prompt", "time")
    stated = {name_key(name) for role in roles if (name := options.column(role))}
    keys = [column for role in roles for column in named_as(sheet.columns, role)]
    keys += [c for c in sheet.columns if name_key(c.name) in stated or holds_dates(c)]
    if not keys:
        raise DataError(f"{sheet.path} has a row per region, but no time. Give --time-column.")
    if fault := sheet.fault(value):
        raise DataError(fault)
    check_size(1, 2 if options.chooses else len(names))
    times = Rows(pd.factorize(who.cells)[0]).split(*(column.keys() for column in keys))
    if (wrong := pd.Index(times.unit * len(names) + which).duplicated() | ~region.filled).any():
        raise DataError(
            f"{sheet.where(int(wrong.argmax()), region)}: the region is missing, or has a second "
            "value at this time. Remove it, or tell runs apart by a column named run."
        )
    first, cells = (
        np.unique(times.unit, return_index=True)[1],
        np.full((len(names), times.count), np.nan),
    )
    cells[which, times.unit] = value.numbers
    kept = [c for c in sheet.columns if c is not value and not times.changes(c.keys())]
    wide, no_text = replace(sheet, columns=kept).take(first), np.zeros(len(first), bool)
    for k, name in enumerate(names):
        wide.columns.append(Column(name, len(sheet.columns) + k, cells[k], no_text))
    return replace(wide, lengths=wide.lengths + len(names)), who.take(first)


def _records(sheet: Sheet, roles: Roles, who: Column, options: ReadOptions) -> pd.DataFrame:
    """Take each person's first value in each session."""
    session = [roles.session] if roles.session else []
    visit = Rows(roles.person).split(*(column.keys() for column in session)).unit
    first, columns = np.unique(visit, return_index=True)[1], []
    for column in (*roles.phenotypes, *session):
        rows, filled = first.copy(), np.flatnonzero(column.filled)[::-1]
        rows[visit[filled]] = filled
        columns.append(column.take(rows))
    own = replace(sheet, columns=columns, lines=sheet.lines[first])
    labels = [session[0].cell(row).removeprefix("ses-") if session else "" for row in first]
    table = typed_table(own, columns, options.tables.missing_values)
    return table.set_axis(pd.MultiIndex.from_arrays([[who.cell(row) for row in first], labels]))


def _lines_of(table: pd.DataFrame) -> Lines:
    """Write a DataFrame as text, so that it is read exactly as a file would be."""
    named = [name for name in table.index.names if name is not None and name not in table]
    text = table.reset_index(named).to_csv(sep="\t", index=False, lineterminator="\n").split("\n")
    return Lines(IN_MEMORY, text, list(range(1, len(text) + 1)), "\t")


def read_long_table(
    source: Path | pd.DataFrame, options: ReadOptions
) -> tuple[list[Table], pd.DataFrame, str]:
    """Return the runs, the phenotypes by id and session, and the name of the sessions' column."""
    lines = read_lines(source) if isinstance(source, Path) else _lines_of(source)
    if (width := len(lines.cells(1)[0])) > MAX_REGIONS + MOST_OTHER_COLUMNS and not options.chooses:
        check_size(1, width - 1)
    declared = options.tables.missing_values
    sheet = read_sheet(lines, header="yes", missing_values=declared, verbatim=options.labels)
    del lines
    sheet = sheet.without_empty_rows()
    sheet, who = _widened(sheet, _ids(sheet, options.tables.id_column), options)
    roles = assign_roles(sheet, options, who)
    if not options.chooses:
        check_size(int(roles.person.max()) + 1, max(len(roles.variables), 2))
    try:
        runs = split_runs(sheet, roles, options)
    except NotSeriesError as error:
        raise DataError(f"{sheet.path} holds {error}. Give it one column per variable.") from None
    runs = [replace(run, file=sheet.path.name + run.file) for run in runs]
    runs.sort(key=lambda run: run.participant_id)
    return runs, _records(sheet, roles, who, options), roles.session.name if roles.session else ""
