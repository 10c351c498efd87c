"""Read dates and times of day, in any one spelling."""

import re
import warnings

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.privacy import words_of
from bids_sgimme.core.reasons import Reason

HOUR, DAY = 3600.0, 86_400.0

_NUMERIC_DATE = r"^(\d{1,2})([./-])\s?(\d{1,2})\2\s?\d{2,4}\b"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"{_NUMERIC_DATE}|\d{{4}}([-/.]\d\d?[-/.]\d|-\d\d$)|\d{{8}}T\d"
    rf"|([a-z]+,? )?(\d\d?(st|nd|rd|th)?[-. ]*{_MONTH}|{_MONTH}[- ]\d\d?(st|nd|rd|th)?)[-, ]*\d\d",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]m)?", re.IGNORECASE)
#: Times are taken as the person's own clock showed them, without CET or +01:00.
_ZONE = re.compile(r"(?<=[\dM]) (?![AP]M)[A-Z]{2,5}$|(?<=:\d\d) ?[-+]\d\d:?\d\d$")


def is_date(cell: str) -> bool:
    """Say whether text starts with a date."""
    return bool(_DATE.match(cell))


def seconds_of_day(cell: str) -> float:
    """Read 21:30, 21:30:05 or 9:30 PM; anything else is NaN."""
    if not (match := _TIME_OF_DAY.fullmatch(cell)):
        return np.nan
    hours = int(match[1]) % 12 + 12 * (match[4].lower() == "pm") if match[4] else float(match[1])
    return HOUR * hours + 60 * int(match[2]) + float((match[3] or "0").replace(",", "."))


def _day_first(text: "pd.Series") -> bool:
    """Say whether dates such as 03/04/2020 start with the day, or refuse to guess."""
    parts = text.str.extract(_NUMERIC_DATE)
    first, second = parts[0].astype(int), parts[2].astype(int)
    days, months = (first > 12).any() or (parts[1] == ".").all(), (second > 12).any()
    if days == months and (first != second).any():
        raise DataError(
            f"The dates of {text.name}, such as {text[(first != second).to_numpy()].iloc[0]}, "
            "could start with the day or with the month. Write them as YYYY-MM-DD.",
            Reason("dates that could start with the day or the month"),
        )
    return bool(days)


def dates_of_text(text: "pd.Series") -> "pd.Series":
    """Parse dates; what is no date becomes NaT."""
    text = pd.Series([_ZONE.sub("", cell) for cell in text.tolist()], text.index, object, text.name)
    matches = list(map(_DATE.match, text.tolist()))
    numeric = np.array([bool(match and match[1]) for match in matches], bool)
    others = text.where(np.array(list(map(bool, matches)), bool) & ~numeric)
    with warnings.catch_warnings(action="ignore"):  # about spellings that it had to infer
        found = pd.to_datetime(others, format="mixed", utc=True, errors="coerce").dt.as_unit("us")
        if numeric.any():
            day_first = _day_first(text[numeric])
            found[numeric] = pd.to_datetime(
                text[numeric], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
            ).dt.as_unit("us")
    return found


def dates_of_numbers(numbers: "pd.Series") -> "pd.Series | None":
    """Read 20191231, 201912 or a spreadsheet's count of days as dates, where the name allows."""
    words, given = words_of(numbers.name), numbers.dropna()
    if given.empty:
        return None
    for low, high, spelling in ((19_000_101, 21_001_231, "%Y%m%d"), (190_001, 210_012, "%Y%m")):
        if given.between(low, high).all() and (given % 1 == 0).all():
            text = given.astype(int).astype("str")
            dates = pd.to_datetime(text, format=spelling, utc=True, errors="coerce")
            if dates.notna().all() and (low > 10**6 or re.search("date|month|mm$", words)):
                return dates.reindex(numbers.index)
    if (
        re.search(r"^date|date$|acq time|schedul|stamp|^sent", words)
        and given.between(15_000, 80_000).all()
    ):
        seconds = (numbers.astype(float) * DAY).round()
        return pd.to_datetime(seconds, unit="s", origin="1899-12-30", utc=True)
    return None
