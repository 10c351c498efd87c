"""Read the subgroups that the user gives."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.spellings import merge_spellings
from bids_sgimme.tables.folder import id_of
from bids_sgimme.tables.ids import with_our_ids
from bids_sgimme.tables.names import find_column, find_id
from bids_sgimme.tables.numbers import MISSING, is_number
from bids_sgimme.tables.phenotypes import MISSING_CODE, read_levels, with_levels
from bids_sgimme.tables.sheet import read_sheet

LABEL_COLUMNS = ("subgroup", "sub_membership", "group", "label")


def read_subgroups(path: Path, ids: list[str]) -> "pd.Series":
    """Return each person's label, from a table of phenotypes or from R gimme's two columns.

    Those are a file's name and its subgroup, under any header or none, after any row numbers.
    """
    sheet = read_sheet(path, header="yes", verbatim=lambda name: True)
    columns = [column for column in sheet.columns if column.name]
    header = [column.name for column in columns]
    at = find_column(header, LABEL_COLUMNS)
    label = columns[at] if at is not None else columns[-1] if len(columns) == 2 else None
    if label is None or len(columns) < 2:
        raise UsageError(
            f"{path} must have a column named subgroup beside its ids. The columns are: "
            f"{', '.join(header) or 'none'}.",
            Reason("the table of subgroups has no column subgroup"),
        )
    who = find_id(sheet, None) or next(column for column in columns if column is not label)
    labels, known = dict[str, str](), set(ids)
    # The first line is a row like the others if there is no header. A header matches nobody.
    rows = [(who.cell(k), label.cell(k)) for k in np.flatnonzero(sheet.filled()).tolist()]
    for file, own in [(who.name, label.name), *rows]:
        name = file if file in known else id_of(re.split(r"[/\\]", file)[-1])
        if labels.setdefault(name, own) != own:
            raise DataError(
                f"{path}: {name} is in two subgroups. Keep one row per person.",
                Reason("a person is in two subgroups"),
            )
    table = with_our_ids(pd.DataFrame({label.name: labels}, dtype="str"), ids, path)
    cells = table[label.name].reindex(ids)
    cells = merge_spellings(cells.mask(cells.str.lower().isin([*MISSING, MISSING_CODE])))
    if cells.dropna().map(lambda cell: is_number(cell) and "," not in cell).all():
        return with_levels(cells.astype(float), read_levels(path).get(label.name))
    return cells
