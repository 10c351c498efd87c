"""Put a person's rows in order of time, with a gap wherever no lag may be taken.

One set of columns orders the rows. Then every column that tells the time counts the steps from
each row to the next, and the largest count holds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.dates import DAY, HOUR

#: A time may be off its step by this share of a step, as rounded times are.
JITTER = 0.25
#: A longer pause, in steps, begins a new run.
LONGEST_GAP = 50
#: Up to this share of a person's prompts may be answered twice. More means stacked series.
MOST_REPEATS = 0.25
#: A night is a time of day of this length in which a person never answers.
SHORTEST_NIGHT = 7 * HOUR
#: Timestamps that are usually closer than this many seconds are a recording's, not a diary's.
SHORTEST_INTERVAL = 600
#: Between numbered prompts, this many times their usual interval means that one was missed.
OVERDUE = 1.75

Kind = Literal["day", "weekday", "prompt", "timestamp", "time of day", "counter"]
#: The kinds of column that can order the rows, the best first.
_ORDERS: tuple[tuple[Kind, ...], ...] = (
    ("day", "prompt"),
    ("timestamp",),
    ("day", "time of day"),
    ("day", "counter"),
    ("counter",),
    ("day",),
)


@dataclass(frozen=True, eq=False)
class Times:
    """What a column says of each row's time."""

    name: str
    kind: Kind
    values: Floats  #: seconds for a timestamp or a time of day; NaN if unknown
    is_local: bool = True  #: False for a timestamp in UTC

    def take(self, rows: Ints) -> "Times":
        """Return these rows."""
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, eq=False)
class Timeline:
    """A person's rows of one session, in order of time."""

    where: Callable[[int], str]  #: names a row for a message
    rows: Ints
    answered: Flags
    clock: list[Times]
    untimed: Ints  #: how many empty rows without a time lie above each row in the file
    n_untimed: int = 0
    day: Floats | None = None
    n_repeated: int = 0  #: second answers to one prompt, which are left out

    def of(self, kind: Kind) -> Floats | None:
        """Return the values of the first column of a kind."""
        return next((times.values for times in self.clock if times.kind == kind), None)

    def take(self, at: Ints) -> "Timeline":
        """Return the rows at these places."""
        return replace(
            self,
            rows=self.rows[at],
            answered=self.answered[at],
            clock=[times.take(at) for times in self.clock],
            untimed=self.untimed[at],
            day=None if self.day is None else self.day[at],
        )

    @property
    def nights(self) -> Flags:
        """Whether a new day begins after each row but the last."""
        return np.diff(np.zeros(len(self.rows)) if self.day is None else self.day) != 0

    @property
    def intervals(self) -> Floats:
        """The seconds to the next row; NaN across a night, or if unknown."""
        stamps, hours = self.of("timestamp"), self.of("time of day")
        seconds = stamps if stamps is not None else hours
        steps = np.diff(np.full(len(self.rows), np.nan) if seconds is None else seconds)
        return np.where(self.nights, np.nan, steps if stamps is not None else steps % DAY)


@dataclass(frozen=True)
class Schedule:
    """What everyone's rows together show. One person may have missed too many to tell."""

    is_diary: bool
    is_daily: bool  #: whether there is at most one entry a day
    days: float  #: the usual days between entries, if it is daily
    seconds: float  #: the usual interval within a day; NaN if unknown
    after_prompt: dict[float, float]  #: the usual interval after each numbered prompt
    numbers_skip: bool  #: whether prompt numbers or counters show the missed prompts
    has_empty_rows: bool


@dataclass(frozen=True)
class Placed:
    """Rows of the table in order of time, and each one's row in the series."""

    rows: Ints
    positions: Ints
    times_of_day: Floats | None = None  #: the prompt's number, or the hours into the day
    n_planned: int | None = None  #: the prompts that there should be, where that is known
    n_repeated: int = 0


def _refuse_unordered(line: Timeline, name: str) -> None:
    raise DataError(
        f"{line.where(line.rows[0])}: by {name}, this person's rows are not in order of time, and "
        "no column tells the rows of one day apart. If they are there twice, remove the copies. "
        "Otherwise sort the table from oldest to newest, or give --prompt-column, --time-column "
        f"or --session-column. If {name} is an answer, name "
        "it with the others in --regions.",
        Reason("rows that are not in order of time"),
    )


def _without_repeats(line: Timeline, again: Flags, names: str, allowed: bool) -> Timeline:
    """Drop the rows that repeat the time of the one before."""
    twice = np.flatnonzero(again & line.answered[1:] & line.answered[:-1]) + 1
    if len(twice) > (max(MOST_REPEATS * (~again).sum(), 2) if allowed else 0):
        raise DataError(
            f"{line.where(line.rows[twice[0]])} has the same {names} as an earlier row of this "
            f"person, and so do {len(twice) - 1} more. Give each time one row, or name the column "
            "that tells them apart with --session-column, --day-column or --prompt-column. If "
            f"{names} is an answer, name it with the others in --regions.",
            Reason("several rows for one time"),
        )
    moments = np.cumsum(np.append(True, ~again))
    order = np.lexsort((~line.answered, moments))
    kept = order[np.append(True, np.diff(moments[order]) > 0)]
    return replace(line.take(kept), n_repeated=line.n_repeated + len(twice))


def _day_starts(stamps: Times) -> float | None:
    """Return the middle of a person's night, in seconds after midnight; None if they have none."""
    hours = np.unique(stamps.values[np.isfinite(stamps.values)] % DAY)
    pauses = np.diff(np.append(hours, hours[:1] + DAY))
    if not (long := pauses >= SHORTEST_NIGHT).any():
        return None
    at_night = long & ((4 * HOUR - hours) % DAY < pauses) & stamps.is_local
    k = at_night.argmax() if at_night.any() else pauses.argmax()
    return float((hours[k] + pauses[k] / 2) % DAY)


def _days(line: Timeline) -> Floats | None:
    """Number each row's day, from a column of days or else from what starts again each day."""
    if (day := line.of("day")) is not None and np.isfinite(day).all():
        return day
    steps = []
    for times in line.clock:
        moves = np.diff(times.values)
        if times.kind == "timestamp" and (start := _day_starts(times)) is not None:
            steps.append(np.diff((times.values - start) // DAY))
        elif times.kind in ("day", "weekday"):
            steps.append(moves % 7)
        elif times.kind in ("prompt", "time of day"):
            if np.nansum(np.sign(moves)) < -0.2 * len(moves) - 2:
                _refuse_unordered(line, times.name)
            steps.append(np.where(moves <= 0, 1.0, 0.0))
    return np.append(0, np.nancumsum(np.fmax.reduce(steps))) if steps else None


def order_rows(clock: list[Times], answered: Flags, where: Callable[[int], str]) -> Timeline:
    """Sort one person's rows of one session. ``answered`` marks those that have data."""
    rows = np.arange(len(answered))
    line = Timeline(where, rows, answered, clock, np.zeros(len(rows), int))
    whole = {t.kind: t for t in clock[::-1] if np.isfinite(t.values[answered]).all()}
    kinds = next((kinds for kinds in _ORDERS if whole.keys() >= set(kinds)), ())
    for times in () if kinds else clock:
        if len(lost := np.flatnonzero(answered & ~np.isfinite(times.values))):
            raise DataError(
                f"{where(lost[0])}, column {times.name}: the row has data, but no time that can "
                "be read. Give every row its time.",
                Reason("a row without its time"),
            )
    keys = [whole[kind] for kind in kinds]
    timed = np.all([np.isfinite(times.values) for times in keys or clock] or [rows >= 0], axis=0)
    line = replace(line, untimed=np.cumsum(~timed), n_untimed=int((~timed).sum())).take(rows[timed])
    if len(line.rows) < 2:
        return line
    values = [times.values[line.rows] for times in keys]
    is_tied = kinds == ("day",) and len(np.unique(values[0])) * (1 + MOST_REPEATS) < len(line.rows)
    if is_tied and (np.diff(values[0]) < 0).any():
        _refuse_unordered(line, keys[0].name)
    if keys:
        later = [times.values for times in line.clock if times.kind == "timestamp"]
        line = line.take(np.lexsort((*later, *values[::-1])))
    if keys and kinds != ("day",):
        again = np.all([np.diff(times.values[line.rows]) == 0 for times in keys], axis=0)
        names = " and ".join(times.name for times in keys)
        line = _without_repeats(line, again, names, allowed=kinds != ("counter",))
    if (np.diff(line.rows) < 0).any():  # their place in the file then says nothing
        line = replace(line, untimed=np.zeros_like(line.untimed))
    return replace(line, day=_days(line))


def _usual(intervals: Floats) -> float:
    """Return one step's length. The longer intervals are those with a missed prompt in them."""
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return np.nan
    short = np.quantile(intervals, 0.25, method="lower")
    return float(np.median(intervals[intervals < 1.9 * short]))


def find_schedule(lines: list[Timeline]) -> Schedule:
    """Work out how often people were prompted."""
    has_empty_rows = any(not line.answered.all() or line.n_untimed for line in lines)
    lines = [line for line in lines if line.clock and len(line.rows) > 1]

    def pooled(values: Callable[[Timeline], "np.ndarray | None"]) -> Floats:
        return np.concatenate([np.empty(0), *(v for v in map(values, lines) if v is not None)])

    def prompts(line: Timeline) -> Floats:
        found = line.of("prompt")
        return np.full(len(line.rows) - 1, np.nan) if found is None else found[:-1]

    def skips(line: Timeline) -> Flags:
        counts = [t.values for t in line.clock if t.kind in ("prompt", "counter")]
        return np.array([(np.diff(own)[~line.nights] > 1).any() for own in counts])

    days = pooled(lambda line: None if line.day is None else np.diff(line.day))
    intervals, numbers = pooled(lambda line: line.intervals), pooled(prompts)
    numbered, timed = np.isfinite(numbers), intervals > 0
    is_daily = not numbered.any() and (days == 0).sum() < MOST_REPEATS * (days != 0).sum()
    seconds = np.nan if is_daily else _usual(intervals)
    return Schedule(
        is_diary=bool(is_daily or seconds >= SHORTEST_INTERVAL or (len(days) and not timed.any())),
        is_daily=bool(is_daily),
        days=_usual(days),
        seconds=seconds,
        after_prompt={
            number: float(np.median(intervals[timed & (numbers == number)]))
            for number in np.unique(numbers[timed & numbered]).tolist()
        },
        numbers_skip=bool(pooled(skips).any()),
        has_empty_rows=has_empty_rows,
    )


def _counted_steps(line: Timeline, counter: Times) -> Floats:
    """Count a counter's steps. Beside a day it may be a time of day, and so uneven."""
    intervals = np.where(line.nights, np.nan, np.diff(counter.values))
    steps = intervals / _usual(intervals)
    whole = np.maximum(np.round(steps), 1)
    uneven = np.flatnonzero(np.abs(steps - whole) > JITTER * whole)
    if len(uneven) and all(times.kind == "counter" for times in line.clock):
        raise DataError(
            f"{line.where(line.rows[uneven[0] + 1])}, column {counter.name}: the times are not "
            "evenly spaced, and a lag needs equal steps. Resample the series, or take the rows as "
            "they are with --time-column none.",
            Reason("times that are not evenly spaced"),
        )
    return whole


def _steps(line: Timeline, schedule: Schedule) -> Floats:
    """Count the steps from each row to the next within a day. NaN is unknown."""
    counts = [_counted_steps(line, times) for times in line.clock if times.kind == "counter"]
    if (prompts := line.of("prompt")) is None:
        counts.append(np.round(line.intervals / schedule.seconds))
    else:
        counts.append(np.diff(prompts))
        if schedule.after_prompt:
            # Numbers that never skip may count the answers, not the prompts.
            usual = [schedule.after_prompt.get(k, schedule.seconds) for k in prompts[:-1].tolist()]
            trusted = (schedule.numbers_skip or schedule.has_empty_rows) & np.isfinite(counts[-1])
            counts.append(np.where(trusted, 1, np.ceil(line.intervals / usual / OVERDUE)))
    if all(times.kind in ("day", "weekday") for times in line.clock):
        counts.append(np.ones(len(line.rows) - 1))
    return np.fmax.reduce(counts)


def _times_of_day(line: Timeline, day: Floats) -> Floats:
    if (prompts := line.of("prompt")) is not None:
        return prompts
    for times in line.clock:
        if times.kind in ("timestamp", "time of day"):
            start = _day_starts(times) or 0.0
            hours = ((times.values - start) % DAY + start) / HOUR
            return hours - 24 if start > DAY / 2 else hours
    return np.arange(len(day)) - np.searchsorted(day, day).astype(float)


def place_rows(line: Timeline, schedule: Schedule, lags: int) -> list[Placed]:
    """Give each row its place, and cut the series into runs at long pauses.

    A night becomes ``lags`` empty rows, beside those of the prompts that were missed.
    """
    if len(line.rows) < 2:
        return [
            Placed(
                line.rows,
                np.arange(len(line.rows)),
                None,
                len(line.rows),
            )
        ]
    if schedule.is_daily and line.day is not None:
        line = _without_repeats(line, ~line.nights, "day", allowed=True)
    elif schedule.is_diary and line.of("prompt") is None:  # an answer that was sent twice
        line = _without_repeats(line, line.intervals < schedule.seconds / 50, "time", allowed=True)
    day, prompts, nights, per_day, hours = line.day, line.of("prompt"), line.nights, 0, None
    if schedule.is_daily and day is not None:
        steps, nights = np.round(np.diff(day) / schedule.days), np.zeros_like(nights)
    else:
        steps = _steps(line, schedule)
        if day is not None:
            per_day = int(np.median(np.unique(day, return_counts=True)[1]))
            across = 1 + (np.diff(day) - 1) * per_day
            if prompts is not None and np.isfinite(prompts).any():
                per_day = int(np.nanmax(prompts) - np.nanmin(prompts)) + 1
                across = np.nan_to_num(np.diff(prompts) + np.diff(day) * per_day, nan=1)
            steps = np.where(nights, across, steps)
            hours = _times_of_day(line, day) if schedule.is_diary else None
    skipped = np.nansum(steps[~nights] - 1) - line.n_untimed
    has_every_row = schedule.has_empty_rows and skipped < 0.05 * len(steps) + 1
    steps = np.maximum(np.nan_to_num(steps, nan=2), 1 + np.diff(line.untimed))
    cuts = np.flatnonzero(steps > max(LONGEST_GAP, 7 * per_day)) + 1
    steps[cuts - 1] = 1
    positions = np.append(0, np.cumsum(np.minimum(steps, 10 * LONGEST_GAP) + lags * nights))
    is_dated = any(times.kind in ("day", "timestamp") for times in line.clock)
    runs: list[Placed] = []
    for own in np.split(np.arange(len(line.rows)), cuts):
        at, planned = (positions[own] - positions[own[0]]).astype(int), None
        if schedule.is_daily:
            planned = int(at[-1]) + 1
        elif day is not None and prompts is not None and is_dated:
            planned = max(per_day * int(np.ptp(day[own]) + 1), len(own))
        elif has_every_row:
            planned = len(own) + (0 if runs else line.n_untimed)
        own_hours = None if hours is None else hours[own]
        runs.append(Placed(line.rows[own], at, own_hours, planned, 0 if runs else line.n_repeated))
    return runs
