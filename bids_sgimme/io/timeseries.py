"""Read one table of time series."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError
from bids_sgimme.io.grid import MISSING, Grid, is_number, read_grid, with_decimal_points

logger = logging.getLogger(__name__)

EXTENSIONS = (".tsv", ".csv", ".txt", ".1d")


@dataclass(frozen=True)
class Table:
    """Values of shape (time, region), NaN where missing."""

    path: Path
    values: Floats
    names: list[str] | None  #: None if the file names no regions


def _is_value(cell: str) -> bool:
    return cell.lower() in MISSING or is_number(cell)


def _looks_like_names(cells: list[str], others: list[str]) -> bool:
    """Tell a line of names from a line of data. Atlas label numbers are names too."""
    given = [cell for cell in cells if cell.lower() not in MISSING]
    if any(is_number(cell) and not cell.isdigit() for cell in given):
        return False
    if any(not is_number(cell) for cell in given):
        return True
    measured = any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in others)
    return measured and len(set(given)) == len(given) >= max(len(cells) - 1, 2)


def _rectangle(grid: Grid) -> list[list[str]]:
    """Check that rows are equally long. R leaves out the header cell above row names."""
    width = Counter(map(len, grid.rows)).most_common(1)[0][0]
    rows = [row if any(row) else [""] * width for row in grid.rows]
    if len(rows[0]) == width - 1 and not all(map(_is_value, rows[0])):
        rows[0] = ["", *rows[0]]
    for k, row in enumerate(rows):
        if len(row) != width:
            raise DataError(
                f"{grid.where(k)}: {len(row)} cells where other lines have {width}. Give every "
                "line one cell per column, with n/a for a missing value."
            )
    return rows


def _numbers(grid: Grid, rows: list[list[str]], top: int, left: int) -> Floats:
    cells = [cell for row in rows[top:] for cell in row[left:]]
    shape = (len(rows) - top, len(rows[0]) - left)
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
            row, column = divmod(k, shape[1])
            raise DataError(
                f"{grid.where(top + row)}, column {left + column + 1}: {cell[:40]!r} is not a "
                "number. Correct it, or write n/a for a missing value."
            )
    return np.array(cells, dtype=float).reshape(shape)


def _check_names(path: Path, names: list[str]) -> list[str]:
    if "" in names:
        raise DataError(f"{path}: region {names.index('') + 1} has no name. Name every region.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError(f"{path}: two regions are named {name}. Give each its own name.")
    return names


def read_table(path: Path, regions_in_rows: bool = False, header: str = "auto") -> Table:
    """Read time series. ``header`` says whether regions are named: auto, yes or no."""
    grid = read_grid(path)
    rows = _rectangle(grid)
    if len(rows) < 2:
        raise DataError(f"{path} has only one line. It needs one per time point.")
    across, down = rows[0], [row[0] for row in rows]
    body = [cell for row in rows[1:6] for cell in row[1:]]
    named, other = (down, across) if regions_in_rows else (across, down)
    has_names = _looks_like_names(named, body) if header == "auto" else header == "yes"
    # The other margin may number or label the time points, as R and pandas write it.
    has_index = has_names and named[0] == "" and all(other[1:])
    if regions_in_rows and not has_index:
        has_index = not any(map(_is_value, other[1:]))
    top, left = (has_index, has_names) if regions_in_rows else (has_names, has_index)
    values = _numbers(grid, rows, top, left)
    blank = [grid.lines[k] for k, row in enumerate(rows) if not any(row)]
    if regions_in_rows:
        values = values[[any(row) for row in rows[top:]]].T
        named = [row[0] for row in rows if any(row)]
    elif blank:
        logger.warning(
            "%s: %d rows of empty cells (the first is line %d) are read as missing time points. "
            "Delete them if they are only spacing.",
            *(path, len(blank), blank[0]),
        )
    names = _check_names(path, named[has_index:]) if has_names else None
    return Table(path, values, names)
