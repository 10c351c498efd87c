"""Read the subgroups that the user gives."""

import re
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.tables.folder import id_of
from bids_sgimme.tables.ids import match_ids
from bids_sgimme.tables.lines import read_lines
from bids_sgimme.tables.names import find_column
from bids_sgimme.tables.numbers import MISSING, is_number
from bids_sgimme.tables.phenotypes import read_phenotypes

LABEL_COLUMNS = ("subgroup", "sub_membership", "group", "label")


def _of_pairs(path: Path, pairs: list[list[str]], ids: list[str]) -> "pd.Series | None":
    """Match the first cell of each pair, an id or a file's name; a header matches nobody."""
    labels: dict[str, str] = {}
    known = set(ids)
    for file, label in pairs:
        name = file if file in known else id_of(re.split(r"[/\\]", file)[-1])
        if labels.setdefault(name, label) != label:
            raise DataError(f"{path}: {name} is in two subgroups. Keep one row per person.")
    if not (matched := match_ids(ids, list(labels))):
        return None
    cells = [labels[matched[name]] if name in matched else "" for name in ids]
    column = pd.Series([None if c.lower() in MISSING else c for c in cells], ids, "str", path.name)
    numbered = column.dropna().map(lambda cell: is_number(cell) and "," not in cell).all()
    return column.astype(float) if numbered else column


def read_subgroups(path: Path, ids: list[str]) -> "pd.Series":
    """Return each person's label, from a table of phenotypes or from R gimme's two columns.

    Those are a file's name and its subgroup, under any header or none, after any row numbers.
    """
    rows = [row for row in read_lines(path).cells() if any(row)]
    if rows and len(rows[-1]) == 3 and (len(rows[0]) == 2 or not rows[0][0]):
        rows = [row[-2:] for row in rows]
    pairs = all(len(row) == 2 for row in rows) and find_column(rows[0][:1], LABEL_COLUMNS) is None
    if pairs and (labels := _of_pairs(path, rows, ids)) is not None:
        return labels
    table = read_phenotypes(path, ids)
    at = 0 if table.shape[1] == 1 else find_column(list(table.columns), LABEL_COLUMNS)
    if at is None:
        raise UsageError(
            f"{path} must have a column named subgroup beside its ids. The columns are: "
            f"{', '.join(table.columns) or 'none'}."
        )
    return table.iloc[:, at]
