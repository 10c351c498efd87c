"""Put a person's rows in order of time, with a gap wherever no lag may be taken."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.tables.dates import (
    DAY,
    dates_of_numbers,
    dates_of_text,
    is_date,
    seconds_of_day,
)
from bids_sgimme.tables.sheet import Column, Sheet

#: A time may be off its step by this share of a step, as rounded times are.
JITTER = 0.25
#: A longer pause, in steps, begins a new run.
LONGEST_GAP = 50
#: Up to this share of a person's prompts may be answered twice. More means stacked series.
MOST_REPEATS = 0.25


@dataclass(frozen=True, eq=False)
class Times:
    """A column read as time."""

    column: Column
    values: Floats  #: days for a date; seconds for a timestamp or a time of day
    kind: str = "number"  #: or date, timestamp, or time of day

    @property
    def varies(self) -> bool:
        """Whether it takes several values."""
        known = self.values[np.isfinite(self.values)]
        return len(known) > 0 and bool(known.min() < known.max())

    def at(self, time_of_day: "Times") -> "Times":
        """Return these days with their times of day, as timestamps."""
        seconds = self.values * DAY + np.nan_to_num(time_of_day.values)
        return Times(time_of_day.column, seconds, "timestamp")


@dataclass(frozen=True)
class Clock:
    """The columns that say when a row is. With a day, no lag crosses a night."""

    day: Times | None = None
    prompt: Times | None = None
    time: Times | None = None

    @property
    def parts(self) -> list[Times]:
        """The columns by which rows are sorted."""
        return [times for times in (self.day, self.prompt, self.time) if times]

    @property
    def is_diary(self) -> bool:
        """Whether rows are prompts or days."""
        dated = self.time is not None and self.time.kind in ("date", "timestamp")
        return dated or self.day is not None or self.prompt is not None


@dataclass(frozen=True)
class Placed:
    """Rows of the table in order of time, and each one's row in the series."""

    rows: Ints
    positions: Ints
    n_planned: int  #: the time points or prompts that there should be; nights do not count
    n_repeated: int = 0  #: second answers to one prompt, which are left out


def holds_dates(column: Column) -> bool:
    """Say whether a column's text is mostly dates or times of day."""
    words = column.texts[:20]
    dated = sum(is_date(word) or not np.isnan(seconds_of_day(word)) for word in words)
    return 2 * dated > len(words) and column.is_text


def holds_date_numbers(column: Column) -> bool:
    """Say whether a column's numbers spell dates, as 20191231 does."""
    return dates_of_numbers(pd.Series(column.numbers, name=column.name, dtype=float)) is not None


def _of_dates(column: Column, dates: "pd.Series", rows: Ints | slice) -> Times:
    seconds = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    if (seconds % DAY > 0).any():
        return Times(column, seconds[rows], "timestamp")
    return Times(column, seconds[rows] / DAY, "date")


def _of_text(sheet: Sheet, column: Column, codes: Ints) -> Times | None:
    """Read dates, times of day, or labels that differ only in a number, such as Day 3."""
    if not holds_dates(column):
        if len({re.sub(r"\d+", "0", word, count=1) for word in column.texts}) > 1:
            return None
        found = (re.search(r"\d+", word) for word in column.words)
        return Times(column, np.array([float(m[0]) if m else np.nan for m in found])[codes])
    if not any(map(is_date, column.texts[:20])):
        return Times(
            column, np.array(list(map(seconds_of_day, column.words)))[codes], "time of day"
        )
    try:
        dates = dates_of_text(pd.Series(column.words, name=column.name, dtype="str"))
    except DataError as error:
        raise DataError(f"{sheet.path}: {error}") from None
    return _of_dates(column, dates, codes)


def read_times(sheet: Sheet, column: Column, required: bool = False) -> Times | None:
    """Read a column as numbers, dates or times of day; None if it is none and not ``required``."""
    if column.codes is not None and column.is_text:
        times = _of_text(sheet, column, column.codes)
        if required and (times is None or np.isnan(times.values).all()):
            row = int(column.text.argmax())
            raise DataError(
                f"{sheet.where(row, column)}: {column.cell(row)[:40]!r} is neither a number nor "
                "a date. Number the rows' times, or name another column."
            )
        return times
    numbers = column.numbers.astype(float)
    known = numbers[np.isfinite(numbers)]
    if len(known) and known.min() >= 15_000:
        dates = dates_of_numbers(pd.Series(numbers, name=column.name))
        if dates is not None:
            return _of_dates(column, dates, slice(None))
        for unit in (1, 1000):  # since 1970, in seconds or milliseconds
            if 9e8 * unit < known.min() and known.max() < 4e9 * unit:
                spaced = len(known) > 1 and np.median(np.abs(np.diff(known))) > 600 * unit
                return Times(column, numbers / unit, "timestamp" if spaced else "number")
    return Times(column, numbers)


def _known(sheet: Sheet, parts: list[Times], rows: Ints, answered: Flags) -> Ints:
    """Drop the empty rows whose time is unknown, and refuse such rows with data."""
    for times in parts:
        unknown = ~np.isfinite(times.values[rows])
        if len(lost := rows[unknown & answered[rows]]):
            cell = times.column.cell(lost[0])[:40]
            raise DataError(
                f"{sheet.where(lost[0], times.column)}: the row has data, but "
                f"{f'{cell!r} is no time' if cell else 'no time'}. Give every row its time."
            )
        rows = rows[~unknown]
    return rows


def _first_of_each(
    sheet: Sheet, clock: Clock, keys: list[Times], rows: Ints, answered: Flags
) -> tuple[Ints, int]:
    """Sort rows by time. Of several for one prompt keep the first answer; count the others."""
    later = [clock.time.values[rows]] if clock.time else []
    rows = rows[np.lexsort((*later, ~answered[rows], *(t.values[rows] for t in keys[::-1])))]
    again = np.append(False, np.all([np.diff(t.values[rows]) == 0 for t in keys], axis=0))
    twice = np.flatnonzero(again & answered[rows])
    if len(twice) > (MOST_REPEATS * (~again).sum() if clock.prompt and clock.day else 0):
        row, other = rows[twice[0]], rows[twice[0] - 1]
        when = " and ".join(f"{t.column.name or 'the time'} has {t.column.cell(row)}" for t in keys)
        raise DataError(
            f"{sheet.where(row)}: {when} twice for one person (see also line "
            f"{sheet.lines[other]}). Give each time one row, or name the column that tells them "
            "apart with --session-column, --day-column or --prompt-column."
        )
    return rows[~again], len(twice)


def _steps(sheet: Sheet, time: Times, rows: Ints, within: Flags) -> Floats:
    """Count the steps between consecutive rows. Only those ``within`` a day set the step.

    Prompts come at random times, so there up to one and a half usual intervals are one step.
    """
    intervals = np.diff(time.values[rows])
    if not within.any():
        return np.ones(len(intervals))
    unit = np.quantile(intervals[within], 0.25, method="lower")
    whole = np.maximum(np.round(intervals / unit), 1)
    uneven = within & (np.abs(intervals / unit - whole) > JITTER * whole)
    if not uneven.any():
        return whole
    if time.kind == "number" and within.all():
        k = int(uneven.argmax())
        raise DataError(
            f"{sheet.where(rows[k + 1], time.column)}: the times are not evenly spaced: "
            f"{time.column.cell(rows[k + 1])} follows {time.column.cell(rows[k])}. A lag needs "
            "equal steps. Resample the series, or take the rows as they are with --time-column "
            "none."
        )
    usual = np.median(intervals[within & (intervals < 2.2 * unit)])
    return np.maximum(np.round(intervals / usual), 1)


def _with_days(clock: Clock, prompt: Times, rows: Ints) -> Clock:
    """Without a day, one begins where the prompts start again or twelve hours have passed."""
    time = clock.time
    stamped = time is not None and time.kind != "time of day"
    if time is not None and stamped:
        rows = rows[np.argsort(time.values[rows], kind="stable")]
    steps = np.diff(prompt.values[rows])
    new = steps < 0
    if time is not None and time.kind == "timestamp":
        new |= np.diff(time.values[rows]) > DAY / 2
    elif len(np.unique(prompt.values[rows])) > 0.7 * len(rows):  # they count through the study
        return Clock(time=prompt)
    elif not stamped:
        new = steps <= 0
    days = np.full(len(prompt.values), np.nan)
    days[rows] = np.cumsum(np.append(0, new))
    return replace(clock, day=Times(prompt.column, days))


def _refuse_unordered(sheet: Sheet, times: Times, rows: Ints) -> None:
    raise DataError(
        f"{sheet.where(rows[0], times.column)}: this person's rows are not in order of time, and "
        "no column gives their order. Sort the table from oldest to newest, or name the day and "
        "the prompt with --day-column and --prompt-column."
    )


def _across_days(sheet: Sheet, clock: Clock, day: Times, rows: Ints) -> tuple[Floats, Flags, int]:
    """Return the steps between rows, which of them are nights, and the prompts of a day."""
    days = np.diff(day.values[rows])
    nights = days != 0
    starts = np.flatnonzero(np.append(True, nights))
    if clock.prompt is None:
        per_day = int(np.median(np.diff(np.append(starts, len(rows)))))
        steps = _steps(sheet, clock.time, rows, ~nights) if clock.time else np.ones(len(days))
        return np.where(nights, 1 + np.maximum(days - 1, 0) * per_day, steps), nights, per_day
    prompts = clock.prompt.values[rows]
    unit = max(np.gcd.reduce(np.diff(prompts).astype(np.int64), initial=0), 1)
    spans = np.maximum.reduceat(prompts, starts) - np.minimum.reduceat(prompts, starts)
    restart = np.ptp(prompts) <= 2 * spans.max() + unit
    per_day = int((np.ptp(prompts) if restart else spans.max()) / unit) + 1
    return np.maximum(np.diff(prompts) / unit + restart * days * per_day, 1), nights, per_day


def place_rows(sheet: Sheet, clock: Clock, rows: Ints, answered: Flags, lags: int) -> list[Placed]:
    """Order one person's rows of one session, and cut them into runs at long pauses.

    ``answered`` marks the table's rows that have data. A night is ``lags`` empty rows.
    """
    if not clock.parts:
        return [Placed(rows, np.arange(len(rows)), len(rows))]
    keys = [clock.day, clock.prompt or clock.time] if clock.day else [clock.prompt, clock.time]
    rows = _known(sheet, list(filter(None, keys)), rows, answered)
    if len(rows) < 2:
        return [Placed(rows, np.arange(len(rows)), len(rows))]
    if clock.prompt and not clock.day:
        moves = np.sign(np.diff(clock.prompt.values[rows]))
        timed, clock = clock.time, _with_days(clock, clock.prompt, rows)
        if clock.day and clock.prompt and not timed and moves.mean() < -0.2:
            _refuse_unordered(sheet, clock.prompt, rows)
    repeated = 0
    if clock.day and len(clock.parts) == 1:
        if (np.diff(clock.day.values[rows]) < 0).any():
            _refuse_unordered(sheet, clock.day, rows)
    else:
        rows, repeated = _first_of_each(sheet, clock, clock.parts[:2], rows, answered)
    nights, per_day = np.zeros(len(rows) - 1, bool), 0
    if clock.day:
        steps, nights, per_day = _across_days(sheet, clock, clock.day, rows)
    else:
        steps = _steps(sheet, clock.parts[0], rows, ~nights)
    cuts = np.flatnonzero(steps > max(LONGEST_GAP, 7 * per_day)) + 1
    steps[cuts - 1] = 1
    positions = np.append(0, np.cumsum(np.minimum(steps, 10 * LONGEST_GAP) + lags * nights))
    runs: list[Placed] = []
    for own, at in zip(np.split(rows, cuts), np.split(positions.astype(int), cuts), strict=True):
        planned = len(own)
        if clock.day and clock.prompt:
            planned = per_day * int(np.ptp(clock.day.values[own]) + 1)
        elif not clock.day and clock.parts[0].kind != "timestamp":
            planned = int(at[-1] - at[0] + 1)
        runs.append(Placed(own, at - at[0], max(planned, len(own)), 0 if runs else repeated))
    return runs
