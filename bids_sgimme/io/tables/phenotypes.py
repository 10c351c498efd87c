"""Read a table with one row per person, and match its ids to ours."""

import logging
import re
import unicodedata
from collections import Counter
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import DataError, UsageError
from bids_sgimme.io.tables.grid import (
    MISSING,
    Grid,
    is_number,
    name_key,
    read_grid,
    with_decimal_points,
)

logger = logging.getLogger(__name__)

ID_COLUMNS = (
    *("participant_id", "participant", "subject_id", "sub_id", "subj_id", "subject", "subj"),
    *("sub", "person_id", "person", "id"),
)
#: ABIDE, among others, writes this for a missing value.
MISSING_CODE = "-9999"
#: A column with more distinct values than this, nearly all numbers, was meant as numbers.
MOST_LEVELS = 4


def _spelt_alike(cells: list[str]) -> list[str]:
    """Give 'ADHD', 'adhd' and 'ADHD.' their commonest spelling. Genotypes such as Aa stay."""

    def key(cell: str) -> str:
        plain = unicodedata.normalize("NFKC", cell).removesuffix(".")
        return plain if len(plain) == 2 else plain.casefold()

    usual: dict[str, str] = {}
    for cell, _ in Counter(sorted(cells)).most_common():
        usual.setdefault(key(cell), cell)
    return [usual[key(cell)] for cell in cells]


def typed_column(grid: Grid, cells: list[str]) -> "pd.Series":
    """Make numbers of a column that holds nothing else; other columns stay text."""
    cells = ["" if cell.lower() in MISSING or cell == MISSING_CODE else cell for cell in cells]
    numbers = [cell.replace("−", "-") for cell in cells]
    if all(is_number(cell) for cell in numbers if cell):
        return pd.Series([float(cell or "nan") for cell in with_decimal_points(grid, numbers)])
    text = [cell for cell in numbers if cell and not is_number(cell)]
    if 4 * len(text) < sum(map(bool, cells)) and len(set(cells)) > MOST_LEVELS:
        logger.warning(
            "%s: %r is not a number, so its column is read as text. Correct it, or write n/a.",
            *(grid.path, text[0][:40]),
        )
    return pd.Series([cell or None for cell in _spelt_alike(cells)], dtype="str")


def find_column(header: list[str], names: tuple[str, ...]) -> int | None:
    """Return the position of the first of ``names`` that a header has, however it is spelt."""
    keys = list(map(name_key, header))
    for name in names:
        if name_key(name) in keys:
            return header.index(name) if name in header else keys.index(name_key(name))
    return None


def named_column(name: str, phenotypes: pd.DataFrame, flag: str) -> "pd.Series":
    """Return the phenotype that a setting names, however it is spelt."""
    columns = phenotypes.columns.tolist()
    at = find_column(columns, (name,))
    if at is None:
        known = ", ".join(columns[:30]) or "none; give --participants-file"
        raise UsageError(f"{flag}: there is no phenotype column {name}. The columns are: {known}.")
    return phenotypes.iloc[:, at]


def read_records(path: Path, id_columns: tuple[str, ...] = ID_COLUMNS) -> pd.DataFrame:
    """Read a table with a header, indexed by its id column as text."""
    grid = read_grid(path)
    header = grid.rows[0]
    if len(grid.rows) > 1 and all(len(row) == len(header) + 1 for row in grid.rows[1:]):
        header = ["", *header]  # R leaves out the cell above its row names.
    at = find_column(header, id_columns)
    if at is None:
        raise DataError(
            f"{path} has no column {id_columns[0]}; its header starts with "
            f"{', '.join(header[:4])[:80]}. Give its id column that name."
        )
    name, count = Counter(filter(None, header)).most_common(1)[0]
    if count > 1:
        raise DataError(f"{path}: two columns are named {name}. Give each its own name.")
    rows = []
    for k, row in enumerate(grid.rows[1:], 1):
        if not any(row) or row == header:
            continue
        if len(row) > len(header) or len(row) <= at or not row[at]:
            raise DataError(
                f"{grid.where(k)}: the id is missing, or there are more cells than the header "
                "has. Correct the line."
            )
        rows.append(row + [""] * (len(header) - len(row)))
    columns = {
        name: typed_column(grid, [row[j] for row in rows])
        for j, name in enumerate(header)
        if name and j != at
    }
    table = pd.DataFrame(columns, index=range(len(rows)))
    return table.set_axis(pd.Index([row[at] for row in rows], name="participant_id", dtype="str"))


def _bare(name: str) -> str:
    return re.sub(r"^sub(-|_|(?=\d))", "", name.lower())


def _unpadded(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(\.0)?", _bare(name))
    return number[1] if number else _bare(name)


def match_ids(ids: list[str], theirs: list[str]) -> dict[str, str]:
    """Map each of ``ids`` to its spelling in ``theirs``, if it has one.

    Ids match as written; failing that, without ``sub-`` and in any case; failing that,
    without the leading zeros that spreadsheets drop. Each only where it is unambiguous.
    """
    known = set(theirs)
    matched = {name: name for name in ids if name in known}
    for key in (_bare, _unpadded):
        our_counts, their_counts = Counter(map(key, set(ids))), Counter(map(key, known))
        unique = {key(name): name for name in known if their_counts[key(name)] == 1}
        for name in ids:
            if name not in matched and our_counts[key(name)] == 1 and key(name) in unique:
                matched[name] = unique[key(name)]
    return matched


def read_phenotypes(path: Path, ids: list[str]) -> pd.DataFrame:
    """Return one row for each of ``ids``, empty for those the table lacks."""
    table = read_records(path)
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise DataError(f"{path}: {twice} has two rows. Keep one row per person.")
    matched = match_ids(ids, table.index.tolist())
    if not matched:
        raise DataError(
            f"{path} lists none of the people analysed, such as {ids[0]}. Make its ids match."
        )
    return table.reindex([matched.get(name) for name in ids]).set_axis(pd.Index(ids))
