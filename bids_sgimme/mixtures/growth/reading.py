"""Gather a measure's visits from a table or a dataset."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.mixtures.columns import auxiliary_columns, choose, measures_among
from bids_sgimme.mixtures.growth.visits import Visits, as_visits
from bids_sgimme.mixtures.profiles.indicators import as_numbers
from bids_sgimme.settings.mixtures import Growth
from bids_sgimme.tables.dates import dates_of_numbers, dates_of_text
from bids_sgimme.tables.measures import Catalogue
from bids_sgimme.tables.names import find_column
from bids_sgimme.tables.numbers import is_number
from bids_sgimme.tables.phenotypes import refuse_codes

logger = logging.getLogger(__name__)

#: What a column of times is called, the likeliest first.
TIME_COLUMNS = (
    *("time", "age", "acq_time", "date", "visit_date", "years", "months", "weeks", "days", "t"),
    *("year", "month", "week", "day"),
)
#: What a column that names the planned visits is called.
VISIT_COLUMNS = ("session_id", "session", "visit", "wave", "timepoint", "occasion")

_YEAR = pd.Timedelta(days=365.25)
#: The spellings of each unit of time in a column's name, and its days.
_UNITS = {
    "days": ("d|days?", 1),
    "weeks": ("w|wks?|weeks?", 7),
    "months": ("m|mos?|mths?|months?", 365.25 / 12),
    "years": ("y|yrs?|years?", 365.25),
}
_BASELINE = {"baseline", "base", "bl", "pre", "intake"}


@dataclass(frozen=True)
class Followed:
    """A measure's visits, and what to call its value and its time."""

    visits: Visits
    name: str
    time: str
    columns: dict[str, list[str]] = field(default_factory=dict)  #: those of one table, by role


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
            "number nor a date. Correct it, or name another column with --time.",
            Reason("a time is neither a number nor a date"),
        )
    return ((dates - dates.groupby(people).transform("min")) / _YEAR).reindex(column.index), True


def per_person(table: pd.DataFrame, patterns: Sequence[str], flag: str) -> pd.DataFrame:
    """Return columns of a long table that have one value for each person."""
    by_person = auxiliary_columns(table, patterns, flag).groupby(level=0)
    for name, counts in by_person.nunique().items() if patterns else ():
        if (counts > 1).any():
            raise DataError(
                f"--{flag} {name} changes between the visits of {counts.idxmax()}. Give one "
                "value per person, such as the first."
            )
    return by_person.first()


def _from_long(values: "pd.Series", times: "pd.Series", labels: "pd.Series | None") -> Followed:
    """Take columns that are indexed alike, by person first."""
    name, time = str(values.name), str(times.name)
    if name == time:
        raise UsageError(
            f"{name} cannot be followed over itself. Change --follow or --time.",
            Reason("--follow and --time name the same column"),
        )
    people = pd.Series(values.index.get_level_values(0))
    when, dated = as_times(times.reset_index(drop=True), people)
    long = pd.DataFrame({" id": people, time: when, name: values.reset_index(drop=True)})
    if labels is not None:
        long[" visit"] = labels.to_numpy()
    visits = as_visits(long, " id", time, name, None if labels is None else " visit")
    return Followed(visits, name, "years since the first visit" if dated else time)


def _times_in_names(names: list[str]) -> tuple[list[float], str]:
    """Read the times of columns such as y_baseline and y_3mo, and name their unit.

    Visits that are merely numbered, as t1, t2 and t3 are, count from 0.
    """
    words = [re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", name.lower()) for name in names]
    # What all the names begin with, such as phq 9, says nothing of time.
    start = next((k for k, own in enumerate(zip(*words, strict=False)) if len(set(own)) > 1), 0)
    times, units = [], []
    for own in words:
        numbers = [float(word) for word in own[start:] if is_number(word)]
        numbers = numbers or ([0.0] if _BASELINE.intersection(own[start:]) else [])
        times.append(numbers[0] if len(numbers) == 1 else np.nan)
        # In y1, y2 and w1, w2 a single letter names the outcome or the wave.
        near = [word for word in own[max(start - 1, 0) : start] if len(word) > 1] + own[start:]
        units.append(next((u for u in _UNITS for w in near if re.fullmatch(_UNITS[u][0], w)), ""))
    unit = next((unit for unit in _UNITS if unit in units), "")
    if unit:
        days = [_UNITS[own][1] if own else np.nan for own in units]
        times = [t and t * own / _UNITS[unit][1] for t, own in zip(times, days, strict=True)]
    elif sorted(times) == list(range(1, len(times) + 1)):
        times = [t - 1 for t in times]
    if np.isnan(times).any() or len(set(times)) < len(times):
        raise UsageError(
            f"The names of {', '.join(names)} do not say when they were measured. Give a time for "
            f"each with --time; for equal steps, --time {' '.join(map(str, range(len(names))))}."
        )
    logger.info("By their names, the visits are at %s.", ", ".join(f"{t:g}" for t in times))
    return times, unit or "time"


def _from_wide(values: pd.DataFrame, times: Sequence[str], columns: pd.DataFrame) -> Followed:
    """Take a column for each visit; ``times`` are numbers, or name the ``columns``."""
    if values.index.has_duplicates:
        twice = values.index[values.index.duplicated()][0]
        raise DataError(f"{twice} has repeated rows. With a column per visit, keep one row each.")
    unit = "time"
    if columns.empty:
        numbers = [float(time.replace(",", ".")) for time in times]
        if not times:
            numbers, unit = _times_in_names(list(values.columns))
        columns = pd.DataFrame(np.tile(numbers, (len(values), 1)), index=values.index)
    if columns.shape[1] != values.shape[1]:
        raise UsageError(
            f"--follow names {values.shape[1]} visits, and --time {columns.shape[1]}. Give a "
            "number or a column for each visit."
        )
    stacked = np.concatenate([as_numbers(column, "outcome") for _, column in values.items()])
    when = pd.concat([column for _, column in columns.items()]).rename(unit)
    name = f"{values.columns[0]} to {values.columns[-1]}"
    labels = pd.Series(np.arange(1, values.shape[1] + 1).repeat(len(values)))
    return _from_long(pd.Series(stacked, when.index, name=name), when, labels)


def _named(times: Sequence[str]) -> Sequence[str]:
    return () if all(map(is_number, times)) else times


def follow_table(table: pd.DataFrame, settings: Growth) -> Followed:
    """Gather the visits of a table with a row per visit, or with a column per visit."""
    if table.empty:
        raise DataError("The table has no visits. Give a row for each, below the header.")
    names = list(table.columns)
    followed = choose(table, settings.follow, "follow")
    times = choose(table, _named(settings.visit_time), "time")
    if len(followed) > 1:
        refuse_codes(table[[*followed, *times]])
        found = _from_wide(table[followed], settings.visit_time, table[times])
        return replace(found, columns={"time": times, "variable": followed})
    if not table.index.has_duplicates:
        raise DataError(
            "Every row is another person. If the visits are in columns, name them all with "
            "--follow; if in rows, name the people's column with --id-column."
        )
    # What never changes within a person, such as the age at baseline, is neither time nor measure.
    changing = table.groupby(level=0).nunique().max() > 1
    others = [name for name in names if name not in followed and changing[name]]
    at, visit = (
        find_column(others, (*TIME_COLUMNS, *VISIT_COLUMNS)),
        find_column(others, VISIT_COLUMNS),
    )
    if len(times) != 1 and (settings.visit_time or at is None):
        raise UsageError(
            f"Name the one column of times with --time. There are: {', '.join(names)}."
        )
    time, label = times[0] if times else others[at or 0], None if visit is None else others[visit]
    if not followed:
        taken = {time, label, *choose(table, settings.outcomes, "outcomes")}
        taken |= set(choose(table, settings.covariates, "covariates"))
        left = measures_among(table[[name for name in others if name not in taken]], "follow")
        followed = [name for name in left if name.lower() == "y"] or left
        if len(followed) != 1:
            raise UsageError(
                f"Name the column to follow with --follow: {', '.join(left or names)}."
            )
    refuse_codes(table[list({followed[0], time})])
    found = _from_long(table[followed[0]], table[time], None if label is None else table[label])
    visits = [label] if label and label != time else []
    return replace(found, columns={"session": visits, "time": [time], "variable": followed})


def follow_dataset(catalogue: Catalogue, settings: Growth) -> Followed:
    """Gather a measure's sessions, with their times from ``sessions.tsv`` or its own table."""
    plain = len(settings.follow) == 1 and "@" not in settings.follow[0]
    if not plain or len(found := catalogue.find(settings.follow[0], "follow", "sessions")) > 1:
        times = catalogue.by_person(_named(settings.visit_time), "time")
        return _from_wide(
            catalogue.by_person(settings.follow, "follow"), settings.visit_time, times
        )
    values = found[0].checked().rename(catalogue.label(found[0]))
    if (count := len(values.index.unique("session"))) < 3:
        raise DataError(
            f"{values.name} has values at {count} of the sessions, and a trajectory "
            "needs three. Follow a column of sessions.tsv, or of a table with a session_id.",
            Reason("what is followed has values at fewer than three sessions"),
        )
    if settings.visit_time:
        clock = catalogue.find(settings.visit_time[0], "time", "sessions")
    else:
        near = [m for m in catalogue.measures if m.kind == "sessions" and m is not found[0]]
        near += [m for m in catalogue.measures if m.source == found[0].source and m is not found[0]]
        near = [m for m in near if m.values.groupby(level=0).nunique().max() > 1]
        at = find_column([measure.name for measure in near], TIME_COLUMNS)
        clock = [] if at is None else [near[at]]
    if (
        len(clock) != 1
        or len(settings.visit_time) > 1
        or not any(clock[0].checked().index.unique("session"))
    ):
        raise DataError(
            "The sessions have no times. Add age or acq_time to each sub-*_sessions.tsv, or name "
            "one column that has a value for each session with --time.",
            Reason("the sessions have no times"),
        )
    both = pd.concat([values, clock[0].checked().rename(" time")], axis=1).sort_index()
    absent = pd.Index(catalogue.people).difference(both.index.unique(0))
    both = both.reindex(both.index.append(pd.MultiIndex.from_product([absent, [""]])))
    labels = both.index.get_level_values(1).to_series()
    return _from_long(both.iloc[:, 0], both.iloc[:, 1].rename(clock[0].name), labels)
