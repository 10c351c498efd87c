"""Read the table that names an atlas's regions."""

from collections import Counter
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import DataError, MissingInputError
from bids_sgimme.io.grid import Grid, is_number, read_grid

_COLUMNS = {
    "index": ("index", "id", "number", "roi label", "value"),
    "name": ("name", "label", "region", "roi name", "roi"),
    "network": ("network", "network_label", "network_name"),
}


def label_table_of(atlas: Path) -> Path:
    """Return the table that goes with an atlas file; a table is its own."""
    if not atlas.name.lower().endswith((".nii", ".nii.gz")):
        return atlas
    table = atlas.with_name(atlas.name[: atlas.name.lower().rindex(".nii")] + ".tsv")
    if not table.exists():
        raise MissingInputError(
            f"{atlas} has no {table.name} beside it. Add one, with the columns index and name."
        )
    return table


def _columns(grid: Grid) -> tuple[dict[str, int], int]:
    """Find the columns by header or, without one, by content; also return the first data row."""
    header = [cell.lower() for cell in grid.rows[0]]
    found = {}
    for role, spellings in _COLUMNS.items():
        if matches := [header.index(word) for word in spellings if word in header]:
            found[role] = matches[0]
    if "name" in found:
        return found, 1
    if header[0].isdigit() and len(header) > 1 and not is_number(header[1]):
        return {"index": 0, "name": 1}, 0
    if len(header) == 1:
        return {"name": 0}, 0
    raise DataError(
        f"{grid.path}: no column names the regions. Add a header line with index and name."
    )


def read_labels(path: Path) -> pd.DataFrame:
    """Return ``index``, ``name`` and ``network``, in the order of the index; 0 is background."""
    grid = read_grid(path)
    columns, first = _columns(grid)
    regions: list[tuple[int, str, str]] = []
    for k, row in enumerate(grid.rows):
        if k < first or not any(row):
            continue
        cells = {role: row[at] if at < len(row) else "" for role, at in columns.items()}
        index = cells.get("index", str(len(regions) + 1))
        if not (index.removesuffix(".0").isdecimal() and cells["name"]):
            raise DataError(f"{grid.where(k)}: give a whole number as index, and a name.")
        regions.append((int(float(index)), cells["name"], cells.get("network", "")))
    table = pd.DataFrame(regions, columns=["index", "name", "network"])
    # Some atlases count their regions from 0, so only a background row is dropped.
    background = table["name"].str.lower().isin(["background", "unknown", "none", "???"])
    table = table[~((table["index"] == 0) & background)]
    if table.empty:
        raise DataError(f"{path} lists no regions. Give one line per region.")
    for role in ("index", "name"):
        value, count = Counter(table[role]).most_common(1)[0]
        if count > 1:
            raise DataError(f"{path}: two regions have the {role} {value}. Give each its own.")
    return table.sort_values("index", ignore_index=True)
