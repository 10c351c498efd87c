"""Read tables with a row per person or per visit, and their times."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.tables.dates import dates_of_numbers, dates_of_text
from bids_sgimme.tables.ids import check_ids as check_ids
from bids_sgimme.tables.names import find_id
from bids_sgimme.tables.phenotypes import read_record_sheet, records_of, typed_table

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
    whole = read_record_sheet(path, [id_column] if id_column else [], missing_values, "names")
    sheet = whole.without_empty_rows()
    who, first = find_id(sheet, id_column), sheet.columns[0]
    if who is None and sheet.named and not first.name and first.filled.all():
        who = first if len(np.unique(first.keys())) == len(sheet.lines) else None
    if who is not None:
        return records_of(sheet, who, missing_values)
    table = typed_table(
        sheet, [c for c in sheet.columns if c.name or not sheet.named], missing_values
    )
    count = len(whole.lines)
    ids = pd.Index([f"row-{k + 1:0{len(str(count))}}" for k in range(count)], name="participant_id")
    table.index, table.attrs["empty"] = ids[whole.filled()], ids[~whole.filled()].tolist()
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
