"""Read tables with a row per person or per visit, and their times."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.tables.dates import dates_of_numbers, dates_of_text
from bids_sgimme.tables.ids import check_ids as check_ids
from bids_sgimme.tables.names import find_id
from bids_sgimme.tables.phenotypes import read_filled_rows, records_of, typed_table

#: What a column of times is called, the likeliest first.
TIME_COLUMNS = (
    *("time", "age", "acq_time", "date", "visit_date", "years", "months", "weeks", "days", "t"),
    *("year", "month", "week", "day"),
)
#: What a column that names the planned visits is called.
VISIT_COLUMNS = ("session_id", "session", "visit", "wave", "timepoint", "occasion")

_YEAR = pd.Timedelta(days=365.25)


def read_people(
    path: Path, id_column: str | None, missing_values: Collection[str] = ()
) -> pd.DataFrame:
    """Read a table indexed by id. Without ids or row names, row-7 is the file's seventh row."""
    sheet = read_filled_rows(path, [id_column] if id_column else [], missing_values, "names")
    who, first = find_id(sheet, id_column), sheet.columns[0]
    if who is None and sheet.named and not first.name and first.filled.all():
        who = first if len(np.unique(first.keys())) == len(sheet.lines) else None
    if who is not None:
        return records_of(sheet, who, missing_values)
    columns = [column for column in sheet.columns if column.name or not sheet.named]
    table = typed_table(sheet, columns, missing_values)
    count = sheet.places.max(initial=-1) + 1
    ids = [f"row-{k:0{len(str(count))}}" for k in range(1, count + 1)]
    table.index = pd.Index([ids[k] for k in sheet.places], name="participant_id", dtype="str")
    table.attrs |= {"label_rows": sheet.n_label_rows, "empty": sorted(set(ids) - set(table.index))}
    return table


def as_times(column: "pd.Series", people: "pd.Series") -> tuple["pd.Series", bool]:
    """Return numbers as they are, and dates as years since each person's first; say which."""
    given = column.dropna()
    numbers = pd.to_numeric(given, errors="coerce")
    dates = dates_of_numbers(numbers) if numbers.notna().all() else None
    if dates is None and 2 * numbers.count() >= len(given):
        return column, False
    dates = dates_of_text(given.astype("str")) if dates is None else dates
    if dates.isna().any():
        raise DataError(
            f"The time {column.name} holds {given[dates.isna()].iloc[0]!r}, which is neither a "
            "number nor a date. Correct it, or name another column with --time."
        )
    return ((dates - dates.groupby(people).transform("min")) / _YEAR).reindex(column.index), True
