"""Read tables with a row per person or per visit, and their times and dates."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import DataError
from bids_sgimme.io.tables.grid import is_value, name_key, read_grid
from bids_sgimme.io.tables.phenotypes import ID_COLUMNS, find_column, read_records, typed_column

#: What a column of times is called, the likeliest first.
TIME_COLUMNS = ("time", "age", "acq_time", "date", "years", "months", "weeks", "days", "t")
#: What a column that names the planned visits is called.
VISIT_COLUMNS = ("session_id", "session", "visit", "wave", "timepoint", "occasion")

_NUMERIC_DATE = r"^(\d{1,2})([./-])\s?(\d{1,2})\2\s?\d{2,4}\b"
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "stdev")
_YEAR = pd.Timedelta(days=365.25)


def read_people(path: Path, id_column: str | None) -> pd.DataFrame:
    """Read a table indexed by id. Without ids or row names, people are row-1, row-2 and so on."""
    if id_column is not None:
        return read_records(path, (id_column,))
    grid = read_grid(path)
    header, first = grid.rows[0], 1
    if find_column(header, ID_COLUMNS) is not None:
        del grid  # read_records reads the file again, and a large one should not be held twice
        return read_records(path)
    if all(map(is_value, header)):
        header, first = [f"V{j + 1}" for j in range(len(header))], 0
    if (twice := Counter(filter(None, header)).most_common(1)[0])[1] > 1:
        raise DataError(f"{path}: two columns are named {twice[0]}. Give each its own name.")
    kept = [k for k, row in enumerate(grid.rows) if k >= first and any(row) and row != header]
    if kept and all(len(grid.rows[k]) == len(header) + 1 for k in kept):
        header = ["", *header]  # R leaves out the cell above its row names.
    if long := [k for k in kept if len(grid.rows[k]) > len(header)]:
        raise DataError(f"{grid.where(long[0])}: there are more cells than the header has.")
    rows = [grid.rows[k] + [""] * (len(header) - len(grid.rows[k])) for k in kept]
    columns = {n: typed_column(grid, [row[j] for row in rows]) for j, n in enumerate(header) if n}
    ids = [f"row-{k:0{len(str(len(rows)))}}" for k in range(1, len(rows) + 1)]
    if not header[0] and len({row[0] for row in rows} - {""}) == len(rows):
        ids = [row[0] for row in rows]
    table = pd.DataFrame(columns, index=range(len(rows)))
    return table.set_axis(pd.Index(ids, name="participant_id", dtype="str"))


def check_ids(ids: "pd.Index", where: object) -> None:
    """Refuse a row of totals, and ids that differ only in case, which would split a person."""
    distinct = ids.unique()
    folded = distinct.str.casefold()
    if len(summaries := distinct[folded.str.rstrip(":").isin(_SUMMARIES)]):
        raise DataError(f"{where}: the row {summaries[0]} looks like a summary. Remove it.")
    if folded.has_duplicates:
        alike = distinct[folded == folded[folded.duplicated()][0]]
        raise DataError(
            f"{where}: {alike[0]} and {alike[1]} may be one person. Spell them the same if they "
            "are, and differently if not."
        )


def _day_first(text: "pd.Series") -> bool:
    """Say whether dates such as 03/04/2020 start with the day, or refuse to guess."""
    parts = text.str.extract(_NUMERIC_DATE)
    first, second = parts[0].astype(int), parts[2].astype(int)
    days, months = (first > 12).any() or (parts[1] == ".").all(), (second > 12).any()
    if days == months and (first != second).any():
        raise DataError(
            f"The dates of {text.name}, such as {text[(first != second).to_numpy()].iloc[0]}, "
            "could start with the day or with the month. Write them as YYYY-MM-DD."
        )
    return bool(days)


def _dates(text: "pd.Series") -> "pd.Series":
    """Parse dates in any one spelling; what is no date becomes NaT."""
    numeric = text.str.match(_NUMERIC_DATE).to_numpy(bool)
    dated = text.where(numeric | text.str.contains(r"\d{4}").to_numpy(bool))
    found = pd.to_datetime(dated.where(~numeric), format="mixed", utc=True, errors="coerce")
    found = found.dt.as_unit("us")
    if numeric.any():
        day_first = _day_first(text[numeric])
        found[numeric] = pd.to_datetime(
            text[numeric], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
        )
    return found


def as_times(column: "pd.Series", people: "pd.Series") -> tuple["pd.Series", bool]:
    """Return numbers as they are, and dates as years since each person's first; say which."""
    given = column.dropna()
    numbers = pd.to_numeric(given, errors="coerce")
    named = re.search("^date|date$|acqtime", name_key(str(column.name)))
    if named and len(given) and numbers.between(18_000_101, 22_001_231).all():
        given = numbers.astype(int)
    elif named and len(given) and numbers.between(15_000, 80_000).all():
        # A spreadsheet's count of days, from 1941 to 2119.
        given = pd.to_datetime(numbers, unit="D", origin="1899-12-30")
    elif 2 * numbers.count() >= len(given):
        return column, False
    dates = _dates(given.astype("str"))
    if dates.isna().any():
        raise DataError(
            f"The time {column.name} holds {given[dates.isna()].iloc[0]!r}, which is neither a "
            "number nor a date. Correct it, or name another column with --time."
        )
    return ((dates - dates.groupby(people).transform("min")) / _YEAR).reindex(column.index), True
