"""Split one long table, with an id column, into each person's runs."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import DataError
from bids_sgimme.io.tables.grid import MISSING, Grid, is_number, read_grid
from bids_sgimme.io.tables.phenotypes import ID_COLUMNS, find_column, typed_column
from bids_sgimme.io.tables.timeline import RUN_COLUMNS, TIME_COLUMNS
from bids_sgimme.io.tables.timeseries import rectangle

REGION_COLUMNS = ("region", "roi", "node", "parcel", "variable")
VALUE_COLUMNS = ("value", "signal", "bold")


@dataclass(frozen=True)
class LongTable:
    """Everyone's cells."""

    runs: dict[str, dict[str, Grid]]  #: by id, then by a name for the run
    phenotypes: pd.DataFrame  #: the columns that never change within a person


def _people(grid: Grid, at: int) -> dict[str, list[int]]:
    people = defaultdict(list)
    for k, row in enumerate(grid.rows[1:], 1):
        if not any(row) or row == grid.rows[0]:
            continue
        if not row[at] or set(row[at]) & set("/\\") or row[at].startswith("."):
            raise DataError(
                f"{grid.where(k)}: the id {row[at]!r} is empty or cannot name a file. Give every "
                "row an id without slashes or a leading dot."
            )
        people[row[at]].append(k)
    return dict(sorted(people.items()))


def _widened(grid: Grid, time_column: str | None) -> Grid:
    """Give each region its column, where a table has one row per region and time."""
    header = grid.rows[0]
    region, value = find_column(header, REGION_COLUMNS), find_column(header, VALUE_COLUMNS)
    if region is None or value is None:
        return grid
    time = find_column(header, (time_column,) if time_column else ("time", *sorted(TIME_COLUMNS)))
    if time is None:
        raise DataError(f"{grid.path} has a row per region, but no time. Give --time-column.")
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    lines: dict[str, int] = {}
    for k, row in enumerate(grid.rows[1:], 1):
        if row[region] in cells[row[time]]:
            raise DataError(
                f"{grid.where(k)}: {row[region]} has a second value at time {row[time]}. Remove "
                "it, or tell runs apart by a column named run."
            )
        cells[row[time]][row[region]] = row[value]
        lines.setdefault(row[time], grid.lines[k])
    names = sorted({row[region] for row in grid.rows[1:]})
    rows = [[when, *(found.get(name, "") for name in names)] for when, found in cells.items()]
    return replace(
        grid, rows=[[header[time], *names], *rows], lines=[grid.lines[0], *lines.values()]
    )


def _describes_people(grid: Grid, column: int, people: dict[str, list[int]]) -> bool:
    """Say whether a column has one value per person, and is not a region that is dead for all."""
    values = set()
    for own in people.values():
        first = grid.rows[own[0]][column]
        if any(grid.rows[k][column] != first for k in own):
            return False
        values.add(first)
    dead = all(v.lower() in MISSING or (is_number(v) and not v.strip("0.,")) for v in values)
    return not dead


def read_long_table(path: Path, id_column: str | None, time_column: str | None) -> LongTable:
    """Group the rows by id, session and run."""
    grid = read_grid(path)
    grid = replace(grid, rows=rectangle(grid))
    header = grid.rows[0]
    at = find_column(header, (id_column,) if id_column else ID_COLUMNS)
    if at is None:
        raise DataError(
            f"{path} has no column {id_column or ID_COLUMNS[0]}; its header starts with "
            f"{', '.join(header[:4])[:80]}. Name the column of ids with --id-column, or give a "
            "folder with one table per person."
        )
    people = _people(grid, at)
    if all(len(own) == 1 for own in people.values()):
        raise DataError(f"{path} has one row per {header[at]}. Give a row per person and time.")
    splits = [k for names in RUN_COLUMNS if (k := find_column(header, names)) is not None]
    rest = [k for k in range(len(header)) if k != at and k not in splits]
    fixed = [k for k in rest if _describes_people(grid, k, people)]
    # Row names count through the whole table, so they say nothing of one person's time.
    varying = [k for k in rest if k not in fixed and (k or header[k])]
    runs: dict[str, dict[str, Grid]] = {}
    for name, own in people.items():
        by_run: dict[str, list[int]] = defaultdict(lambda: [0])
        for k in own:
            by_run["".join(f", {header[j]} {grid.rows[k][j]}" for j in splits)].append(k)
        runs[name] = {}
        for run, rows in by_run.items():
            cells = [[grid.rows[k][j] for j in varying] for k in rows]
            part = replace(grid, rows=cells, lines=[grid.lines[k] for k in rows])
            runs[name][path.name + run] = _widened(part, time_column)
    firsts = [grid.rows[own[0]] for own in people.values()]
    columns = {header[k]: typed_column(grid, [row[k] for row in firsts]) for k in fixed}
    phenotypes = pd.DataFrame(columns, index=range(len(people))).set_axis(list(people))
    return LongTable(runs, phenotypes)
