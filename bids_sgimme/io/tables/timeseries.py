"""Read one table of time series."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError, UsageError
from bids_sgimme.io.tables.arrays import ARRAYS, read_array
from bids_sgimme.io.tables.grid import (
    MISSING,
    Grid,
    is_number,
    is_value,
    read_grid,
    with_decimal_points,
)
from bids_sgimme.io.tables.timeline import counts_up, is_label, is_time, regions_over_time
from bids_sgimme.io.tables.workbook import WORKBOOKS
from bids_sgimme.limits import MAX_TIME_POINTS

logger = logging.getLogger(__name__)

EXTENSIONS = (".tsv", ".csv", ".txt", ".1d", ".dat", *ARRAYS, *WORKBOOKS)


@dataclass(frozen=True)
class Table:
    """Values of shape (time, region), NaN where missing."""

    path: Path
    values: Floats
    names: list[str] | None  #: None if the file names no regions


class TransposedError(UsageError):
    """A table seems to have its regions in rows, and nobody said so."""


def _looks_like_names(cells: list[str], others: list[str]) -> bool:
    """Tell a line of names from a line of data. Atlas label numbers are names too."""
    given = [cell for cell in cells if cell.lower() not in MISSING]
    if any(is_number(cell) and not cell.isdigit() for cell in given):
        return False
    if any(not is_number(cell) for cell in given):
        return True
    if len(given) > 4 and given[0] in ("0", "1") and counts_up(np.array(given, dtype=float)):
        return True
    measured = any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in others)
    return measured and len(set(given)) == len(given) >= max(len(cells) - 1, 2)


def rectangle(grid: Grid) -> list[list[str]]:
    """Check that rows are equally long. R leaves out the header cell above row names."""
    width = Counter(map(len, grid.rows)).most_common(1)[0][0]
    rows = [row if any(row) else [""] * width for row in grid.rows]
    if len(rows[0]) == width - 1 and not all(map(is_value, rows[0])):
        rows[0] = ["", *rows[0]]
    for k, row in enumerate(rows):
        if len(row) != width:
            raise DataError(
                f"{grid.where(k)}: {len(row)} cells where other lines have {width}. Give every "
                "line one cell per column, with n/a for a missing value."
            )
    return rows


def _numbers(grid: Grid, rows: list[list[str]], where: Callable[[int, int], str]) -> Floats:
    cells = [cell for row in rows for cell in row]
    shape = (len(rows), len(rows[0]))
    try:
        values = np.array(cells, dtype=float)
        if "_" not in "".join(cells):
            return values.reshape(shape)
    except ValueError:
        pass
    cells = [cell.replace("−", "-") for cell in cells]
    cells = with_decimal_points(grid, ["nan" if c.lower() in MISSING else c for c in cells])
    for k, cell in enumerate(cells):
        if cell != "nan" and ("," in cell or not is_number(cell)):
            raise DataError(
                f"{where(*divmod(k, shape[1]))}: {cell[:40]!r} is not a number. Correct it, or "
                "write n/a for a missing value."
            )
    return np.array(cells, dtype=float).reshape(shape)


def _check_names(path: Path, names: list[str]) -> list[str]:
    if "" in names:
        raise DataError(f"{path}: region {names.index('') + 1} has no name. Name every region.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError(f"{path}: two regions are named {name}. Give each its own name.")
    return names


def _upright(grid: Grid, regions_in_rows: bool) -> tuple[list[list[str]], list[int]]:
    """Return the cells with regions in columns, and the lines that they came from."""
    rows = rectangle(grid)
    if len(rows) < 2:
        raise DataError(f"{grid.path} has only one line. It needs one per time point.")
    blank = [line for line, row in zip(grid.lines, rows, strict=True) if not any(row)]
    if regions_in_rows:
        turned = [list(column) for column in zip(*filter(any, rows), strict=True)]
        return turned, [line for line in grid.lines if line not in blank]
    if blank:
        logger.warning(
            "%s: %d rows of empty cells (the first is line %d) are read as missing time points. "
            "Delete them if they are only spacing.",
            *(grid.path, len(blank), blank[0]),
        )
    return rows, grid.lines


def _numeric_columns(
    path: Path, names: list[str] | None, data: list[list[str]], time: str | None, turned: bool
) -> list[int]:
    """Return the columns that are not labels of the rows."""
    filled = list(filter(any, data)) or data
    keep = [
        k
        for k, cell in enumerate(filled[0])
        if is_value(cell) or not is_label(names[k] if names else None, [r[k] for r in filled], time)
    ]
    if not keep:
        raise DataError(f"{path} holds no numbers. Give it one column per region.")
    first = [row[0] for row in filled]
    distinct = 1 < len(set(first)) == len(first)
    if keep[0] == 0 and not turned and distinct and all(c[:1].isalpha() for c in first):
        raise TransposedError(
            f"{path} has names such as {first[-1][:40]!r} down its first column, so it looks "
            "transposed. If its rows are regions, add --regions-in rows; if the column labels "
            "time points, name it time."
        )
    return keep


def table_of(grid: Grid, regions_in_rows: bool, header: str, time_column: str | None) -> Table:
    """Make time series of cells."""
    rows, lines = _upright(grid, regions_in_rows)
    body = [cell for row in rows[1:6] for cell in row[1:]]
    named = _looks_like_names(rows[0], body) if header == "auto" else header == "yes"
    names, data = rows[0] if named else None, rows[named:]
    if time_column and not any(is_time(name, time_column) for name in names or ()):
        raise DataError(f"{grid.path} has no column {time_column}. Correct --time-column.")
    if not data or not data[0]:
        raise DataError(f"{grid.path} has no time points. Check --regions-in and --header.")
    keep = _numeric_columns(grid.path, names, data, time_column, regions_in_rows)

    def where(row: int, column: int) -> str:
        down, across = row + named, keep[column]
        if regions_in_rows:
            return f"{grid.path}, line {lines[across]}, column {down + 1}"
        return f"{grid.path}, line {lines[down]}, column {(names and names[across]) or across + 1}"

    if len(keep) < len(rows[0]):
        data = [[row[k] for k in keep] for row in data]
    values, names = _numbers(grid, data, where), names and [names[k] for k in keep]
    values, names = regions_over_time(values, names, time_column, str(grid.path))
    return Table(grid.path, values, names and _check_names(grid.path, names))


def read_table(
    path: Path,
    regions_in_rows: bool = False,
    header: str = "auto",
    time_column: str | None = None,
    mat_variable: str | None = None,
) -> Table:
    """Read time series. ``header`` says whether regions are named: auto, yes or no."""
    if path.suffix.lower() in ARRAYS:
        values = read_array(path, mat_variable)
        return Table(path, values.T if regions_in_rows else values, None)
    return table_of(read_grid(path, MAX_TIME_POINTS), regions_in_rows, header, time_column)
