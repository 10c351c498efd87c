"""Put rows in order of time, with a gap wherever no lag may be taken.

One set of columns orders the rows. Then every column that tells the time counts the steps from
each row to the next, and the largest count holds. The usual interval is taken from everyone, since
one person may have missed too many prompts to show it.

The rows come as a table with ``run``, ``row`` and ``answered``, and any of ``KINDS``.
"""

from typing import LiteralString

import numpy as np
import pandas as pd

from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.dates import DAY, HOUR

#: A timestamp, one in UTC, and an hour (the time of day) are in seconds.
KINDS = ("day", "weekday", "prompt", "timestamp", "utc", "hour", "counter")
#: The columns that can order the rows, the best first.
ORDERS = ("day prompt", "timestamp", "utc", "day hour", "day counter", "counter", "day")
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

_UNORDERED = (
    "this person's rows are not in order of time, and no column gives their order. If they are "
    "there twice, remove the copies. Otherwise sort the table from oldest to newest, or give "
    "--prompt-column, --time-column or --session-column."
)


class TimelineError(Exception):
    """Some runs cannot be placed in time. ``rows`` holds the first faulty row of each."""

    def __init__(self, rows: pd.DataFrame, text: str, reason: Reason) -> None:
        self.rows, self.text, self.reason = rows, text, reason


def _refuse(rows: pd.DataFrame, faulty: "pd.Series", cause: LiteralString, text: str) -> None:
    if faulty.any():
        raise TimelineError(rows[faulty].groupby("run").head(1), text, Reason(cause))


def _steps(rows: pd.DataFrame, name: str, within: str = "run") -> "pd.Series":
    """Return each row's difference from the one before; NaN for a first row, or without it."""
    if name not in rows:
        return pd.Series(np.nan, rows.index)
    return rows[name].diff().where(rows[within].diff() == 0)


def _per_run(rows: pd.DataFrame, values: "pd.Series", summary: str) -> "pd.Series":
    return values.groupby(rows["run"]).transform(summary)


def _usual(intervals: "pd.Series") -> float:
    """Return one step's length. The longer intervals are those with a missed prompt in them."""
    intervals = intervals[intervals > 0]
    return float(intervals[intervals < 1.9 * intervals.quantile(0.25, "lower")].median())


def _without_repeats(rows: pd.DataFrame, again: "pd.Series", allowed: bool = True) -> pd.DataFrame:
    """Of the rows for one time, keep the first that has an answer."""
    ranked = rows.assign(moment=(~again).cumsum()).sort_values(
        "answered", ascending=False, kind="stable"
    )
    extra = ranked["moment"].duplicated().reindex(rows.index)
    twice, most = extra & rows["answered"], MOST_REPEATS * _per_run(rows, ~extra, "sum")
    _refuse(
        rows,
        twice & (_per_run(rows, twice, "sum") > (most.clip(2) if allowed else 0)),
        "several rows for one time",
        "the row has the same time as an earlier one of this person. Give each time one row, or "
        "name what tells them apart with --session-column, --day-column or --prompt-column.",
    )
    return rows.assign(repeats=rows["repeats"] + _per_run(rows, twice, "sum"))[~extra]


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort by the best columns that every answer has. Count the empty rows that lack them."""
    clock = [kind for kind in KINDS if kind in rows]
    known = {kind for kind in clock if rows[kind][rows["answered"]].notna().all()}
    keys = next((order.split() for order in ORDERS if known.issuperset(order.split())), [])
    untimed = rows[keys or clock].isna().any(axis=1)
    text = "the row has data, but no time that can be read. Give every row its time."
    _refuse(rows, untimed & rows["answered"], "a row without its time", text)
    rows = rows.assign(
        untimed=untimed.cumsum(), n_untimed=_per_run(rows, untimed, "sum"), repeats=0
    )
    rows = rows[~untimed]
    if keys == ["day"] and rows.duplicated(["run", "day"]).mean() > 0.1:
        is_tied = _per_run(rows, rows.duplicated(["run", "day"]), "mean") > MOST_REPEATS
        _refuse(rows, is_tied & (_steps(rows, "day") < 0), "rows out of order", _UNORDERED)
    rows = rows.sort_values(["run", *keys, *(known & {"timestamp", "utc"})], kind="stable")
    if not rows.index.is_monotonic_increasing:  # their place in the file then says nothing
        rows["untimed"] = 0
    if keys in ([], ["day"]):
        return rows
    return _without_repeats(rows, rows.duplicated(["run", *keys]), keys != ["counter"])


def _midnight(seconds: "pd.Series", is_local: bool) -> float:
    """Return the middle of a person's night, in seconds after 0:00; NaN if they have none."""
    hours = np.unique(seconds.dropna() % DAY)
    pauses = np.diff(np.append(hours, hours[:1] + DAY))
    if not (long := pauses >= SHORTEST_NIGHT).any():
        return np.nan
    at_night = long & ((4 * HOUR - hours) % DAY < pauses) & is_local
    k = at_night.argmax() if at_night.any() else pauses.argmax()
    return float((hours[k] + pauses[k] / 2 + DAY / 2) % DAY - DAY / 2)


def _with_days(rows: pd.DataFrame) -> pd.DataFrame:
    """Add ``seconds``, their ``hours`` into the day, and the ``days`` since the row before."""
    rows, guesses = rows.copy(), [_steps(rows, "weekday") % 7]
    if kind := next((kind for kind in ("timestamp", "utc", "hour") if kind in rows), None):
        midnight = rows.groupby("run")[kind].transform(_midnight, kind != "utc")
        rows["seconds"], rows["date"] = rows[kind], (rows[kind] - midnight) // DAY
        rows["hours"] = ((rows[kind] - midnight) % DAY + midnight) / HOUR
        guesses += [] if kind == "hour" else [_steps(rows, "date")]
    days = _steps(rows, "day")
    for kind in (kind for kind in ("prompt", "hour") if kind in rows and "day" not in rows):
        moves = np.sign(_steps(rows, kind))
        falls = _per_run(rows, moves, "sum") < -0.2 * _per_run(rows, moves, "count") - 2
        _refuse(rows, falls, "rows out of order", _UNORDERED)
        guesses.append((moves <= 0).astype(float).where(moves.notna()))
    rows["days"] = days.fillna(pd.concat(guesses, axis=1).max(axis=1))
    return rows


def _by_day(rows: pd.DataFrame) -> pd.DataFrame:
    """Number everyone's days, and add each row's ``interval`` in seconds within its day."""
    rows = rows.assign(today=((rows["days"] > 0) | (rows["run"].diff() != 0)).cumsum())
    intervals = _steps(rows, "seconds", "today")
    return rows.assign(interval=intervals.where(intervals >= 0, intervals % DAY))


def _counted_steps(rows: pd.DataFrame) -> "pd.Series":
    """Count a counter's steps. Beside other columns it may be a time of day, and so uneven."""
    intervals = _steps(rows, "counter", "today")
    unit = intervals.groupby(rows["run"]).transform("quantile", 0.25, interpolation="lower")
    steps = intervals / _per_run(rows, intervals.where(intervals < 1.9 * unit), "median")
    whole = steps.round().clip(1)
    _refuse(
        rows,
        ((steps - whole).abs() > JITTER * whole) & (sum(kind in rows for kind in KINDS) == 1),
        "times that are not evenly spaced",
        "the times are not evenly spaced, and a lag needs equal steps. Resample the series, or "
        "take the rows as they are with --time-column none.",
    )
    return whole


def _steps_within_days(rows: pd.DataFrame, usual: float) -> "pd.Series":
    """Count the steps since the row before. Where no column knows, no lag is taken."""
    if not rows.columns.isin(["prompt", "seconds", "counter"]).any():
        return pd.Series(1.0, rows.index)
    prompts, timed = _steps(rows, "prompt", "today"), (rows["interval"] / usual).round()
    if "prompt" in rows:
        after = rows["interval"].groupby(rows["prompt"].shift()).transform("median").fillna(usual)
        # Numbers that never skip may count the answers, not the prompts.
        shows_missed = (prompts > 1).any() or not rows["answered"].all()
        timed = np.ceil(rows["interval"] / after / OVERDUE).mask(prompts.notna() & shows_missed)
    return pd.concat([prompts, timed, _counted_steps(rows)], axis=1).max(axis=1).fillna(2).clip(1)


def place_rows(rows: pd.DataFrame, lags: int) -> tuple[pd.DataFrame, bool]:
    """Return the rows that are kept, in order, and whether they are a diary's.

    Each gets its ``stretch`` (a long pause begins another) and its ``position`` in that, where a
    night is ``lags`` empty rows. ``time_of_day``, and the number of prompts that were ``planned``
    for the stretch, are NaN if unknown. ``repeats`` counts the run's second answers.
    """
    rows = _by_day(_with_days(_in_order(rows)))
    days, usual = rows["days"], _usual(rows["interval"])
    is_daily = "prompt" not in rows and (days == 0).sum() < MOST_REPEATS * (days > 0).sum()
    is_diary = is_daily or usual >= SHORTEST_INTERVAL or (np.isnan(usual) and days.notna().any())
    if is_diary and "prompt" not in rows:
        again = days == 0 if is_daily else rows["interval"] < usual / 50
        elapsed = days.groupby(rows["run"]).cumsum().fillna(0)
        rows = _without_repeats(rows.assign(elapsed=elapsed), again)
        rows = _by_day(rows.assign(days=_steps(rows, "elapsed").where(days.notna())))
    days, untimed = rows["days"], _steps(rows, "untimed").fillna(0)
    nights, per_day = (days > 0) & (not is_daily), pd.Series(0, rows.index)
    if is_daily:
        steps = (days / _usual(days)).round().fillna(1).clip(1)
    else:
        steps = _steps_within_days(rows, usual).where(rows["today"].diff() == 0, 1)
    hidden = _per_run(rows, steps - 1, "sum") - rows["n_untimed"]
    if nights.any():
        per_day = _per_run(rows, rows.groupby("today")["run"].transform("size"), "median") // 1
        across = 1 + (days - 1) * per_day
        if "prompt" in rows:
            per_day = (
                1 + _per_run(rows, rows["prompt"], "max") - _per_run(rows, rows["prompt"], "min")
            )
            across = (_steps(rows, "prompt") + days * per_day).fillna(1)
        steps = steps.mask(nights, across)
    steps = np.maximum(steps, 1 + untimed)
    starts = (rows["run"].diff() != 0) | (steps > np.fmax(LONGEST_GAP, 7 * per_day))
    stretch = starts.cumsum()
    position = (steps.clip(None, 10 * LONGEST_GAP) + lags * nights).mask(starts, 0)
    position, size = position.groupby(stretch).cumsum(), stretch.groupby(stretch).transform("size")
    if is_daily:
        planned = position.groupby(stretch).transform("max") + 1
    elif "prompt" in rows and rows.columns.isin(["day", "timestamp", "utc"]).any():
        n_days = days.mask(starts, 1).groupby(stretch).transform("sum")
        planned = np.fmax(per_day * n_days, size)
    else:  # Empty rows show the schedule, if no prompt is missing beside them.
        has_empty_rows = not rows["answered"].all() or rows["n_untimed"].any()
        planned = (size + rows["n_untimed"]).where((hidden < 0.05 * size + 1) & has_empty_rows)
    time_of_day = rows.get("prompt", rows.get("hours", rows.groupby("today").cumcount()))
    placed = rows[["run", "row", "repeats"]].assign(
        stretch=stretch,
        position=position.astype(int),
        planned=planned,
        time_of_day=time_of_day if is_diary and nights.any() else np.nan,
    )
    return placed, bool(is_diary)
