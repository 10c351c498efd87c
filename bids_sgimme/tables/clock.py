"""Find the columns that tell the time, by the user's options or their names, and read them."""

import calendar
import re
from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from bids_sgimme.core.checks.codes import is_whole
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.settings.tables import Tables
from bids_sgimme.tables.dates import (
    DAY,
    HOUR,
    dates_of_numbers,
    dates_of_text,
    is_date,
    seconds_of_day,
)
from bids_sgimme.tables.names import named_as, rank_of, stated
from bids_sgimme.tables.patterns import Rows
from bids_sgimme.tables.sheet import Column, Sheet

_CALENDAR = {
    name.lower(): float(k)
    for names in (calendar.day_name, calendar.day_abbr, calendar.month_name, calendar.month_abbr)
    for k, name in enumerate(names)
    if name
}
_DAY_PARTS = ("morning", "midday", "noon", "afternoon", "evening", "night")
STAMPS = ("timestamp", "utc")


def holds_dates(column: Column) -> bool:
    """Say whether a column's text is mostly dates or times of day."""
    words = column.words[:20]
    dated = sum(is_date(word) or not np.isnan(seconds_of_day(word)) for word in words)
    return 2 * dated > len(words) and column.is_text


def _of_dates(dates: "pd.Series", in_utc: bool = False) -> tuple[str, Floats]:
    seconds = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    return (STAMPS[in_utc], seconds) if (seconds % DAY > 0).any() else ("day", seconds / DAY)


def read_times(sheet: Sheet, column: Column) -> tuple[str, Floats]:
    """Return a column's kind, of ``timeline.KINDS``, and its values. Other text is all NaN."""
    if not column.is_text:
        numbers = np.where(np.isinf(column.numbers), np.nan, column.numbers)
        low, high = np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=0)
        if (
            low > 15_000
            and (dates := dates_of_numbers(pd.Series(numbers, name=column.name))) is not None
        ):
            return _of_dates(dates)
        for unit in (1, 1000):  # since 1970, in seconds or milliseconds
            if 9e8 * unit < low and high < 4e9 * unit:
                return "utc", numbers / unit
        return "counter", numbers
    codes, words = pd.factorize(column.cells)

    def each(read: Callable[[str], float]) -> Floats:
        return np.array(list(map(read, words)), float)[codes]

    if not holds_dates(column):
        if all(word.lower() in _CALENDAR for word in column.words):
            return "weekday", each(lambda word: _CALENDAR.get(word.lower(), np.nan))
        if len(parts := [p for p in _DAY_PARTS if p in map(str.lower, column.words)]) == len(
            column.words
        ):
            return "prompt", each(
                lambda w: parts.index(w.lower()) if w.lower() in parts else np.nan
            )
        is_numbered = len({re.sub(r"\d+", "0", word, count=1) for word in column.words}) == 1
        number = re.compile(r"\d+" if is_numbered else "(?!)")  # as in Day 3
        return "counter", each(lambda word: float(m[0]) if (m := number.search(word)) else np.nan)
    if not any(map(is_date, column.words[:20])):
        return "hour", each(seconds_of_day)
    dates = dates_of_text(pd.Series(words, name=f"{sheet.path}, {column.label}", dtype="str"))
    return _of_dates(dates.take(codes), column.words[0].endswith(("Z", "UTC", "+00:00")))


class Clock:
    """The columns that say when each row is. Those that are ``free`` may do so by their name."""

    def __init__(self, sheet: Sheet, free: list[Column], rows: Rows, settings: Tables) -> None:
        self.sheet, self.free, self.rows = sheet, free, rows
        self.read = cache(partial(read_times, sheet))
        self.times: dict[str, Floats] = {}  #: by their kind
        self.roles: dict[Column, str] = {}
        options = {role: getattr(settings, f"{role}_column") for role in ("day", "prompt", "time")}
        for role, name in options.items():
            if name not in (None, "none"):
                self._take(stated(sheet, name, f"--{role}-column"), role)
        if options["time"] == "none":
            return
        dated = dict.fromkeys([*named_as(free, "date"), *named_as(free, "time")])
        # Of several columns of one kind, such as sent and answered, the most complete counts.
        for column in sorted(dated, key=lambda column: -column.filled.sum()):
            kind = self._kind_of_dates(column)
            if (
                kind
                and not options.get(kind)
                and not self.has(*(STAMPS if kind in STAMPS else [kind]))
            ):
                self._take(column, kind if kind in options else "time")
        for role in ("day", "weekday", "prompt", "hour"):
            is_known = self.has(role, *{"weekday": ["day"], "hour": STAMPS}.get(role, ()))
            if not is_known and not options.get(role) and (named := self._named(role)):
                self._take(named, role)
        for column in named_as(free, "time"):
            if not self.has("counter") and column not in self.roles and self._is_counter(column):
                self._take(column, "time")

    def has(self, *kinds: str) -> bool:
        """Say whether a column of any of these kinds was found."""
        return any(kind in self.times for kind in kinds)

    @cached_property
    def order(self) -> Ints:
        """The rows by unit and time, roughly."""
        kinds = ("day", *STAMPS, "prompt", "hour") if self.has("day") else (*STAMPS, "counter")
        return self.rows.sorted_by(*(self.times[kind] for kind in kinds if kind in self.times))

    def _kind_of_dates(self, column: Column) -> str | None:
        """Return the kind of a column that tells the rows' times by more than a number."""
        is_another_stamp = self.has(*STAMPS) and ":" in "".join(column.words[:20])
        if is_another_stamp or not self.rows.changes(column.keys()):
            return None
        is_loose = rank_of(column.name, "date") > 2
        try:
            kind, values = self.read(column)
        except DataError:  # Dates that can be read in two ways matter only if they are needed.
            if is_loose or self.has("day") or self._named("day"):
                return None
            raise
        moves = np.sign(steps := self.rows.steps(values))[steps != 0]
        if kind in ("counter", "weekday") or not len(moves):
            return None
        return (
            kind if not is_loose or abs(moves.mean()) > (0.25 if kind == "hour" else 0.8) else None
        )

    def _named(self, role: str) -> Column | None:
        """Return the first column with a role's name that holds numbers, or names for them."""
        for column in named_as(self.free, role):
            if column in self.roles or holds_dates(column):
                continue
            kind, values = self.read(column)
            says_more = self.rows.changes(values) or (role == "year" and column.filled.any())
            if (
                kind in ("counter", "weekday", "prompt")
                and says_more
                and (is_whole(values) or role == "hour")
            ):
                return column
        return None

    def _beside(self, role: str) -> Floats | None:
        """Take a column that completes another, as the minute does the hour."""
        if column := self._named(role):
            self.roles[column] = "time" if role == "minute" else "day"
        return self.read(column)[1] if column else None

    def _take(self, column: Column, role: str) -> None:
        kind, values = self.read(column)
        if np.isnan(values).all():
            raise DataError(
                f"{self.sheet.path}: {column.label} holds neither numbers nor dates. Number the "
                f"rows' times, or correct --{role}-column.",
                Reason("a row without its time"),
            )
        if kind == "counter" and role == "day":
            kind, values = "day", self._whole_days(column, values)
        elif kind == "counter" and role == "hour":
            minutes = self._beside("minute")
            kind, values = "hour", HOUR * values + (0 if minutes is None else 60 * minutes)
        elif kind == "counter" and role == "weekday":
            kind = "weekday"
        elif kind == "counter" and role == "prompt":
            known = values[~np.isnan(values)]
            if self.rows.distinct(values) < 0.9 or np.ptp(known) < 12:  # or it counts on and on
                step = np.gcd.reduce((known - known.min()).astype(np.int64))
                kind, values = "prompt", values / max(step, 1)
        self.times[kind] = values
        self.roles[column] = {"weekday": "day", "hour": "time"}.get(role, role)

    def _whole_days(self, column: Column, days: Floats) -> Floats:
        """Count on a day that starts again with each month or week."""
        year, month, week = map(self._beside, ("year", "month", "week"))
        larger = [
            part for part in (year, month, week if month is None else None) if part is not None
        ]
        if (self.rows.steps(days, self.rows.sorted_by(*larger, days)) < 0).any():
            if month is None:
                return days if week is None else 7 * week + days
            parts = {
                "year": 2000 if year is None else 2000 + year % 100,
                "month": month,
                "day": days,
            }
            return _of_dates(pd.to_datetime(pd.DataFrame(parts), errors="coerce", utc=True))[1]
        steps = self.rows.steps(days)
        if 0 < (steps < -24).sum() == (steps < 0).sum() and np.nanmax(days) <= 31:
            raise DataError(
                f"{self.sheet.path}: {column.label} starts again within a person, as the day of "
                "the month does. Add the columns month and year, or give whole dates; if it "
                "starts again with each wave, name that with --session-column.",
                Reason("rows out of order"),
            )
        return days

    def _is_counter(self, column: Column) -> bool:
        """A second column of time must agree with the first, or else it is no time."""
        kind, values = self.read(column) if not holds_dates(column) else ("", column.numbers)
        is_signal = rank_of(column.name, "time") > 1 and not is_whole(values[values < 0])
        if kind != "counter" or is_signal or not self.rows.changes(values):
            return False
        days = self.rows.split(self.times["day"]) if self.has("day") else self.rows
        if list(self.times) == ["day"] and days.count < 0.8 * len(values):
            return days.distinct(values) > 0.95  # It orders each day's rows.
        is_daily = days.count >= 0.8 * len(values)
        order = self.rows.sorted_by(
            *(self.times[k] for k in ("day", *STAMPS, "prompt") if self.has(k))
        )
        steps = (self.rows if is_daily else days).steps(values, order)
        return not self.times or (steps > 0).sum() > 0.95 * len(steps)
