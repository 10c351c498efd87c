"""Read a table with one row per person, and match its ids to ours."""

from collections import Counter
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import DataError
from bids_sgimme.io.grid import MISSING, Grid, is_number, read_grid, with_decimal_points

ID_COLUMNS = ("participant_id", "participant", "subject_id", "sub_id", "subject", "subj", "id")
#: ABIDE, among others, writes this for a missing value.
MISSING_CODE = "-9999"


def _column(grid: Grid, cells: list[str]) -> "pd.Series":
    """Make numbers of a column that holds nothing else; other columns stay text."""
    cells = ["" if cell.lower() in MISSING or cell == MISSING_CODE else cell for cell in cells]
    if all(is_number(cell) for cell in cells if cell):
        return pd.Series([float(cell or "nan") for cell in with_decimal_points(grid, cells)])
    return pd.Series([cell or None for cell in cells], dtype="str")


def read_records(path: Path, id_columns: tuple[str, ...] = ID_COLUMNS) -> pd.DataFrame:
    """Read a table with a header, indexed by its id column as text."""
    grid = read_grid(path)
    header = grid.rows[0]
    keys = [cell.lower().replace(" ", "_").replace("-", "_") for cell in header]
    at = next((keys.index(name.lower()) for name in id_columns if name.lower() in keys), None)
    if at is None:
        raise DataError(f"{path} has no column {id_columns[0]}. Give its id column that name.")
    name, count = Counter(filter(None, header)).most_common(1)[0]
    if count > 1:
        raise DataError(f"{path}: two columns are named {name}. Give each its own name.")
    rows = []
    for k, row in enumerate(grid.rows[1:], 1):
        if not any(row):
            continue
        if len(row) > len(header) or len(row) <= at or not row[at]:
            raise DataError(
                f"{grid.where(k)}: the id is missing, or there are more cells than the header "
                "has. Correct the line."
            )
        rows.append(row + [""] * (len(header) - len(row)))
    columns = {
        name: _column(grid, [row[j] for row in rows])
        for j, name in enumerate(header)
        if name and j != at
    }
    table = pd.DataFrame(columns, index=range(len(rows)))
    return table.set_axis(pd.Index([row[at] for row in rows], name="participant_id", dtype="str"))


def _bare(name: str) -> str:
    return name.lower().removeprefix("sub-")


def _unpadded(name: str) -> str:
    return _bare(name).lstrip("0") if _bare(name).isdigit() else _bare(name)


def read_phenotypes(path: Path, ids: list[str]) -> pd.DataFrame:
    """Return one row for each of ``ids``, empty for those the table lacks.

    Ids match as written; failing that, without ``sub-`` and in any case; failing that,
    without the leading zeros that spreadsheets drop. Each only where it is unambiguous.
    """
    table = read_records(path)
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise DataError(f"{path}: {twice} has two rows. Keep one row per person.")
    matched = {name: name for name in ids if name in table.index}
    for key in (_bare, _unpadded):
        ours, theirs = Counter(map(key, ids)), Counter(map(key, table.index))
        unique = {key(name): name for name in table.index if theirs[key(name)] == 1}
        for name in ids:
            if name not in matched and ours[key(name)] == 1 and key(name) in unique:
                matched[name] = unique[key(name)]
    if not matched:
        raise DataError(
            f"{path} lists none of the people analysed, such as {ids[0]}. Make its ids match."
        )
    return table.reindex([matched.get(name) for name in ids]).set_axis(pd.Index(ids))
