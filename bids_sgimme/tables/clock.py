"""Find the columns that tell the time, by the user's options or their names, and read them."""

import calendar
import re
from collections.abc import Callable
from dataclasses import replace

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
from bids_sgimme.tables.patterns import Rows, combined
from bids_sgimme.tables.sheet import Column, Sheet
from bids_sgimme.tables.timeline import Kind, Times

_CALENDAR = {
    name.lower(): float(k)
    for names in (calendar.day_name, calendar.day_abbr, calendar.month_name, calendar.month_abbr)
    for k, name in enumerate(names)
    if name
}
_ROLES = {"day": "day", "weekday": "day", "prompt": "prompt"}


def holds_dates(column: Column) -> bool:
    """Say whether a column's text is mostly dates or times of day."""
    words = column.texts[:20]
    dated = sum(is_date(word) or not np.isnan(seconds_of_day(word)) for word in words)
    return 2 * dated > len(words) and column.is_text


def _of_dates(column: Column, dates: "pd.Series", rows: Ints | slice) -> Times:
    seconds = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    if (seconds % DAY > 0).any():
        in_utc = any(word.endswith(("Z", "UTC", "+00:00")) for word in column.texts[:1])
        return Times(column.name, "timestamp", seconds[rows], not in_utc)
    return Times(column.name, "day", seconds[rows] / DAY)


def _of_text(sheet: Sheet, column: Column, codes: Ints) -> Times | None:
    """Read dates, times of day, names of days or months, or labels such as Day 3."""

    def times(kind: Kind, read: Callable[[str], float]) -> Times:
        return Times(column.name, kind, np.array(list(map(read, column.words)), float)[codes])

    def number_in(word: str) -> float:
        return float(found[0]) if (found := re.search(r"\d+", word)) else np.nan

    if not holds_dates(column):
        if all(word.lower() in _CALENDAR for word in column.texts):
            return times("weekday", lambda word: _CALENDAR.get(word.lower(), np.nan))
        stems = {re.sub(r"\d+", "0", word, count=1) for word in column.texts}
        return times("counter", number_in) if len(stems) == 1 else None
    if not any(map(is_date, column.texts[:20])):
        return times("time of day", seconds_of_day)
    try:
        dates = dates_of_text(pd.Series(column.words, name=column.name, dtype="str"))
    except DataError as error:
        reason = Reason("dates that could start with the day or the month")
        raise DataError(f"{sheet.path}: {error}", reason) from None
    return _of_dates(column, dates, codes)


def read_times(sheet: Sheet, column: Column) -> Times | None:
    """Read a column as dates, timestamps or times of day; any other numbers are a counter."""
    if column.codes is not None and column.is_text:
        return _of_text(sheet, column, column.codes)
    known = column.numbers[np.isfinite(column.numbers)]
    if len(known) and known.min() >= 15_000:
        dates = dates_of_numbers(pd.Series(column.numbers, name=column.name))
        if dates is not None:
            return _of_dates(column, dates, slice(None))
        for unit in (1, 1000):  # since 1970, in seconds or milliseconds
            if 9e8 * unit < known.min() and known.max() < 4e9 * unit:
                return Times(column.name, "timestamp", column.numbers / unit, is_local=False)
    return Times(column.name, "counter", column.numbers)


class Clock:
    """The columns that say when each row is.

    ``free`` are those that may get a role by their name. ``used`` says what each is taken for.
    """

    def __init__(self, sheet: Sheet, free: list[Column], rows: Rows, settings: Tables) -> None:
        self.sheet, self.free, self.rows = sheet, list(free), rows
        self.times: list[Times] = []
        self.used: dict[Column, str] = {}
        self.off = {r for r in ("day", "prompt") if getattr(settings, f"{r}_column") == "none"}
        for role in ("day", "prompt", "time"):
            if (name := getattr(settings, f"{role}_column")) and name != "none":
                self._take_stated(stated(sheet, name, f"--{role}-column"), role)
        if settings.time_column == "none":
            return
        self._take_dates()
        self._take_day()
        if "prompt" not in self.off and not self.has("prompt"):
            self._add_prompt(self._numbered("prompt"))
        if not self.has("timestamp", "time of day") and (hour := self._numbered("hour", False)):
            minute = self._numbered("minute")
            seconds = hour.values * HOUR + (60 * minute.values if minute else 0)
            self._add(Times(hour.name, "time of day", seconds), hour, minute)
        self._take_counters()

    def has(self, *kinds: Kind) -> bool:
        """Say whether a column of any of these kinds was found."""
        return any(times.kind in kinds for times in self.times)

    def order(self) -> Ints:
        """Return the rows by unit and time, roughly."""
        rank = ("day", "timestamp", "prompt", "time of day", "counter")
        keys = [times.values for kind in rank for times in self.times if times.kind == kind]
        return (
            self.rows.sorted_by(*keys)
            if self.has("day", "timestamp", "counter")
            else self.rows.order
        )

    def _add(self, times: Times, *sources: Times | None) -> None:
        names = {source.name for source in (times, *sources) if source}
        self.times.append(times)
        for column in [c for c in self.sheet.columns if c.name in names and c.name]:
            self.used[column] = _ROLES.get(times.kind, "time")
        self.free = [column for column in self.free if column not in self.used]

    def _varies(self, values: Floats) -> bool:
        return bool(self.rows.steps(values, np.isfinite(values)).any())

    def _take_stated(self, column: Column, role: str) -> None:
        times = read_times(self.sheet, column)
        if times is None or np.isnan(times.values).all():
            raise DataError(
                f"{self.sheet.where(int(column.text.argmax()), column)} is neither a number nor a "
                f"date. Number the rows' times, or correct --{role}-column.",
                Reason("a row without its time"),
            )
        self.used[column] = role
        if role == "prompt" and times.kind == "counter":
            self._add_prompt(times)
        elif role == "day" and times.kind == "counter":
            self._add_day(times)
        else:
            self._add(times)

    def _numbered(self, role: str, whole: bool = True, varying: bool = True) -> Times | None:
        """Return the first column with a role's name that holds numbers, or names for them."""
        for column in named_as(self.free, role):
            times = read_times(self.sheet, column)
            if times is None or times.kind not in ("counter", "weekday"):
                continue
            is_used = self._varies(times.values) if varying else column.filled.any()
            if is_used and (is_whole(times.values) or not whole):
                return times
        return None

    def _take_dates(self) -> None:
        """Of several columns of one kind, such as sent and answered, take the most complete."""
        named = named_as(self.free, "date")
        for column in sorted(named, key=lambda column: -column.filled.sum()):
            is_read = holds_dates(column) or not column.is_text
            if self.has("timestamp") and any(":" in word for word in column.texts[:20]):
                continue
            times = read_times(self.sheet, column) if is_read else None
            if (
                times
                and times.kind not in ("counter", *self.off)
                and not self.has(times.kind)
                and self._varies(times.values)
            ):
                self._add(times)

    def _take_day(self) -> None:
        if "day" in self.off or self.has("day"):
            return
        if (day := self._numbered("day")) and day.kind == "counter":
            self._add_day(day)
        elif weekday := day or self._numbered("weekday"):
            self._add(replace(weekday, kind="weekday"))

    def _add_day(self, day: Times) -> None:
        """A day that starts again each month or week is counted on with the help of those."""
        year, month, week = (
            self._numbered(role, varying=False) for role in ("year", "month", "week")
        )
        days, larger = day.values, [times for times in (year, month) if times] if month else [week]
        order = self.rows.sorted_by(*(times.values for times in larger if times), days)
        if (self.rows.steps(days, np.isfinite(days), order) >= 0).all():
            self._refuse_days_of_month(day)
            larger = []
        elif month:
            parts = {"year": year.values if year else 2000, "month": month.values, "day": days}
            table = pd.DataFrame(parts)
            table["year"] += np.where(table["year"] < 100, 2000, 0)
            dates = pd.to_datetime(table, errors="coerce") - pd.Timestamp(0)
            days = dates.dt.total_seconds().to_numpy() / DAY
        elif week:
            days = 7 * week.values + days
        self._add(Times(day.name, "day", days), *larger)

    def _refuse_days_of_month(self, day: Times) -> None:
        steps = self.rows.steps(day.values, np.isfinite(day.values))
        falls = steps[steps < 0]
        if (
            0 < len(falls) < (steps > 0).sum() / 10
            and falls.max() < -24
            and np.nanmax(day.values) <= 31
        ):
            raise DataError(
                f"{self.sheet.path}: {day.name} starts again within a person, as the day of the "
                "month does. Add the columns month and year, or give whole dates; if it starts "
                "again with each wave, name that with --session-column.",
                Reason("rows that are not in order of time"),
            )

    def _add_prompt(self, prompt: Times | None) -> None:
        if prompt is None:
            return
        known = prompt.values[np.isfinite(prompt.values)]
        if self.rows.distinct(prompt.values) > 0.9 and np.ptp(known) > 12:
            self._add(prompt)  # It counts through the study.
            return
        step = np.gcd.reduce((known - known.min()).astype(np.int64)) if is_whole(known) else 1
        self._add(Times(prompt.name, "prompt", prompt.values / max(step, 1)))

    def _take_counters(self) -> None:
        """A second column of time must agree with the first, or else it is no time."""
        for column in named_as(self.free, "time"):
            times = read_times(self.sheet, column) if not holds_dates(column) else None
            if times is None or times.kind != "counter" or not self._varies(times.values):
                continue
            if rank_of(column.name, "time") > 1 and not is_whole(times.values[times.values < 0]):
                continue  # a signal, as of a region that is called T
            if self.times and not self._follows(times):
                continue
            self._add(times)

    def _follows(self, counter: Times) -> bool:
        days = [times.values for times in self.times if times.kind == "day"]
        within = Rows(combined(self.rows.unit, *days))
        if all(times.kind == "day" for times in self.times) and within.count < 0.8 * len(
            within.unit
        ):
            return within.distinct(counter.values) > 0.95  # It orders each day's rows.
        order = self.order()
        steps = within.steps(counter.values, np.isfinite(counter.values), order)
        return len(steps) > 0 and bool(np.mean(steps > 0) > 0.95)
