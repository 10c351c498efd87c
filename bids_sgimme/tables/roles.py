"""Decide what each column is: id, session, run, day, prompt, time, variable, phenotype or ignored.

The user's options come first. Otherwise a column needs a customary name and values to match, so
that a rating called ``day`` or a region called ``Sub`` stays a variable. Where two readings are
plausible, the user is asked.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.privacy import words_of
from bids_sgimme.settings.tables import Tables
from bids_sgimme.tables.grid import name_key
from bids_sgimme.tables.names import BOOKKEEPING, is_id_name, named_as, rank_of, stated
from bids_sgimme.tables.patterns import Rows, combined, is_whole
from bids_sgimme.tables.reading import Entry
from bids_sgimme.tables.sheet import Column, Sheet
from bids_sgimme.tables.timeline import Clock, Times, holds_date_numbers, holds_dates, read_times

_NUMBER_WITH_UNIT = re.compile(r"[-+−(<>~$€£]*\s?\d[\d.,'’\s]*[%)$€£A-Za-zµ°/²\s]{0,8}")


@dataclass(frozen=True)
class ReadOptions:
    """What the user said of the tables."""

    tables: Tables = Tables()  # noqa: RUF009
    modelled: frozenset[str] = frozenset()  #: columns named as regions, inputs or the like
    chooses: bool = False  #: whether ``--regions`` picks the variables
    lags: int = 1

    def column(self, role: str) -> str | None:
        """Return the name that an option gives for a role."""
        return getattr(self.tables, f"{role}_column", None)

    def labels(self, name: str) -> bool:
        """Say whether a column may label rows, so that its spelling matters."""
        roles = ("id", "session", "run", "region")
        stated = {name_key(self.column(role) or "?") for role in roles}
        return name_key(name) in stated or is_id_name(name) or any(rank_of(name, r) for r in roles)


@dataclass
class Roles:
    """What a table's columns are."""

    person: Ints  #: each row's person, numbered from 0
    id: Column | None = None
    session: Column | None = None
    run: Column | None = None
    clock: Clock = field(default_factory=Clock)
    variables: list[Column] = field(default_factory=list)
    phenotypes: list[Column] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)  #: for all but the variables


class NotSeriesError(DataError):
    """A file among the series holds something else. Its message says what."""


class _Decider:
    """Gives out the roles in turn. ``left`` holds the columns that have none yet."""

    def __init__(self, sheet: Sheet, options: ReadOptions, who: Column | None) -> None:
        person = np.zeros(len(sheet.lines), np.int64) if who is None else pd.factorize(who.codes)[0]
        self.sheet, self.options, self.rows = sheet, options, Rows(person)
        self.roles, self.left = Roles(person, who), list(sheet.columns)
        named = (options.column(role) for role in ("session", "day", "prompt", "time"))
        self.stated = {name_key(name) for name in named if name}
        if who is not None:
            self.give(who, "id")

    def give(self, column: Column, role: str, reason: str = "") -> None:
        if column in self.left:
            self.left.remove(column)
            if self.is_modelled(column):  # as the time is, under --exogenous time
                self.roles.variables.append(column)
            name = column.name or f"column {column.position + 1}"
            self.roles.entries.append(Entry("column", name, role, reason))

    def is_modelled(self, column: Column) -> bool:
        return bool(column.name) and column.name.casefold() in self.options.modelled

    def unstated(self) -> list[Column]:
        return [column for column in self.left if name_key(column.name) not in self.stated]

    def free(self) -> list[Column]:
        """Return the columns that have no role, and that the user did not name."""
        return [column for column in self.unstated() if not self.is_modelled(column)]

    def find_owners(self) -> None:
        """In one person's file, set aside the columns that name the person."""
        for column in named_as(self.free(), "id"):
            count = len(np.unique(column.keys()[column.filled]))
            if not is_whole(column.numbers) or not count:
                continue
            if count == 1:
                self.give(column, "ignored", "the file's name gives the id")
            elif count == column.filled.sum() and column.text.any():
                raise NotSeriesError("a row per person")
            elif self.rows.in_blocks(column) or column.text.any():
                raise DataError(
                    f"{self.sheet.path} stacks several values of {column.name}. Give this one "
                    "table in place of its folder, or save one file per person."
                )

    def find_phenotypes(self) -> None:
        """Take the columns that never change within a person, unless they are empty or zero."""
        for column in self.free():
            dead = not column.text.any() and not np.nan_to_num(column.numbers).any()
            if column.name and not dead and not self.rows.changes(column):
                self.give(column, "phenotype")
                self.roles.phenotypes.append(column)

    def find_splits(self, accept: Callable[[Column], bool]) -> None:
        """Take the columns that cut a person's rows into sessions and runs."""
        for role in (role for role in ("session", "run") if getattr(self.roles, role) is None):
            if name := self.options.column(role):
                found = [stated(self.sheet, name, f"--{role}-column")] if name != "none" else []
            else:  # In capitals, SES is socioeconomic status.
                named = (c for c in named_as(self.free(), role) if c.name != "SES")
                found = [c for c in named if is_whole(c.numbers) and c.filled.any() and accept(c)]
            if found:
                self.give(found[0], role)
                setattr(self.roles, role, found[0])
                self.rows = Rows(combined(self.rows.unit, found[0].keys()))

    def splits_by_time(self, column: Column) -> bool:
        """In a shuffled table, a session is a block of times, or tells equal times apart."""
        clock = [times.values for times in self.roles.clock.parts]
        if not clock:
            return False
        repeats = self.rows.distinct(*clock) < 0.8 < self.rows.distinct(*clock, column.keys())
        return repeats or self.rows.in_blocks(column, self.rows.sorted_by(*clock))

    def times(self, role: str, accept: Callable[[Times], bool]) -> Times | None:
        """Return the column that the user names for a role of the clock, or the first that fits."""
        name = self.options.column(role)
        if name and name != "none":
            return read_times(self.sheet, stated(self.sheet, name, f"--{role}-column"), True)
        if "none" in (name, self.options.column("time")):
            return None
        if role == "prompt":
            others = [column for column in self.free() if column.name and self.rows.cycles(column)]
        else:
            others = sorted(filter(holds_dates, self.unstated()), key=lambda c: -c.filled.sum())
            others += [c for c in named_as(self.unstated(), "time") if holds_date_numbers(c)]
        found = (read_times(self.sheet, c) for c in (*named_as(self.unstated(), role), *others))
        return next((times for times in found if times and times.varies and accept(times)), None)

    def tells_time(self, times: Times) -> bool:
        if times.kind != "number":
            return times.kind != "date"
        return rank_of(times.column.name, "time") == 1 or self.rows.orderly(times.values)

    def tells_day(self, times: Times, within: Times | None) -> bool:
        if times.kind != "number":
            return times.kind == "date"
        if not is_whole(times.values):
            return False
        if self.rows.orderly(times.values):
            return True
        # In a shuffled table, only the day and the prompt together tell the rows apart.
        parts = [times.values, *([within.values] if within else [])]
        return max(map(self.rows.distinct, parts)) < 0.6 and self.rows.distinct(*parts) > 0.95

    def find_clock(self) -> None:
        prompt = self.times("prompt", lambda t: t.kind == "number" and is_whole(t.values))
        if prompt:
            self.give(prompt.column, "prompt")
        time = self.times("time", self.tells_time)
        day = self.times("day", lambda times: self.tells_day(times, prompt or time))
        if day is None and prompt and time and time.kind == "date":
            day, time = time, None
        if day and not prompt and self.rows.distinct(day.values) > 0.7:  # one entry a day
            if time and time.kind == "time of day":
                self.give(day.column, "time")
                time = day.at(time)
            elif not self.options.column("time"):
                time = day
            day = None
        for role, times in (("day", day), ("time", time)):
            if times:
                self.give(times.column, role)
        self.roles.clock = Clock(day, prompt, time)

    def find_unnamed_clock(self) -> None:
        """Take row numbers, or any numbers that rise by steps, as the time: they may skip."""
        if self.roles.clock.parts or self.options.column("time"):
            return
        for column in self.free():
            # A long table's row names count through everyone, so they say nothing of time.
            if is_id_name(column.name) or (self.roles.id and not column.name):
                continue
            if column.name and self.rows.rises(column, -1):
                raise UsageError(
                    f"{self.sheet.path}: {column.name} falls in every row, so the table may be "
                    f"sorted newest first. If it is the time, give --time-column {column.name!r}; "
                    "if the rows are in order, give --time-column none."
                )
            if not self.is_row_names(column) and not self.rows.rises(column):
                continue
            steps = self.rows.steps(column.numbers, ~np.isnan(column.numbers))
            if len(steps) and steps.min() > 0 and np.isclose(steps, steps.min()).mean() > 0.5:
                self.give(column, "time", "it rises in every row")
                self.roles.clock = Clock(time=Times(column, column.numbers.astype(float)))
                return

    def is_row_names(self, column: Column) -> bool:
        unnamed = self.sheet.named and not column.name and column.position == 0
        return unnamed and (is_whole(column.numbers) or self.rows.rises(column))

    def repeats_clock(self, column: Column) -> bool:
        if rank_of(column.name, "prompt") or self.rows.climbs(column):
            return True
        named = rank_of(column.name, "day") or rank_of(column.name, "time")
        return bool(named) and self.rows.orderly(column.numbers)

    def why_ignored(self, column: Column) -> str | None:
        """Say why a column that has no other role is no variable either."""
        if self.roles.clock.is_diary and BOOKKEEPING.fullmatch(name_key(column.name)):
            return "about the prompt, not an answer"
        if holds_dates(column):
            return "dates or times"
        if column.is_text and not all(map(_NUMBER_WITH_UNIT.fullmatch, column.texts[:20])):
            return "text"
        if self.sheet.named and not column.name and not column.filled.any():
            return "empty"
        if self.is_row_names(column):
            return "row names"
        if words_of(column.name).endswith(" id") and is_whole(column.numbers):
            return "an identifier"
        if self.roles.clock.parts and self.repeats_clock(column):
            return "another measure of time"
        return "it rises in every row" if self.rows.rises(column) else None

    def ask_about_blocks(self, column: Column) -> None:
        """A column that changes only a few times, in everyone, may mark sessions or days."""
        if self.options.chooses or self.options.column("session") or not column.name:
            return
        count = self.roles.person.max() + 1
        shared = count > 2 and 2 * self.rows.changes(column) > count
        if (shared or self.rows.climbs(column)) and self.rows.in_blocks(column):
            raise UsageError(
                f"{self.sheet.path}: each value of {column.name} fills one stretch of a person's "
                f"rows. If it marks sessions or days, give --session-column {column.name!r} or "
                f"--day-column {column.name!r}; if it is an input, --exogenous {column.name!r}. "
                "Otherwise name the variables with --regions."
            )

    def find_variables(self) -> None:
        for column in list(self.left):
            if self.is_modelled(column):
                self.roles.variables.append(column)
            elif reason := self.why_ignored(column):
                self.give(column, "ignored", reason)
            else:
                self.ask_about_blocks(column)
                self.roles.variables.append(column)
        self.roles.variables.sort(key=lambda column: column.position)


def decide(sheet: Sheet, options: ReadOptions, who: Column | None = None) -> Roles:
    """Give every column its role. ``who`` holds the ids, where the table is everyone's."""
    decider = _Decider(sheet, options, who)
    if who is None:
        decider.find_owners()
    else:
        decider.find_phenotypes()
    decider.find_splits(lambda column: decider.rows.in_blocks(column))
    decider.find_clock()
    decider.find_splits(decider.splits_by_time)
    decider.find_unnamed_clock()
    decider.find_variables()
    return decider.roles
