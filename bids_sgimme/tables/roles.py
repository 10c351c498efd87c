"""Say what each column is: id, session, run, day, prompt, time, variable, phenotype or ignored.

A role comes from the user's options or from a customary name. A column that only looks as if it
had one is a question, whose message gives the option.
"""

import re
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
import pandas as pd

from bids_sgimme.core.checks.codes import is_whole
from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.spellings import usual_spellings
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.settings import Settings
from bids_sgimme.settings.tables import Tables
from bids_sgimme.tables.clock import Clock, holds_dates, read_times
from bids_sgimme.tables.names import NAMES, is_id_name, name_key, named_as, rank_of, stated
from bids_sgimme.tables.patterns import Rows, combined
from bids_sgimme.tables.reading import Entry
from bids_sgimme.tables.sheet import Column, Sheet
from bids_sgimme.tables.timeline import Times

_NUMBER_WITH_UNIT = re.compile(r"[-+−(<>~$€£]*\s?\d[\d.,'’\s]*[%)$€£A-Za-zµ°/²\s]{0,8}|=.*")
_TIME_ROLES = ("day", "prompt", "time", "year", "month", "week", "weekday", "hour", "minute")


def named_phenotypes(settings: Settings) -> frozenset[str]:
    """Return the keys of the phenotype columns that the settings or the discovery name."""
    names = [settings.tables.split_by or "", (settings.tables.tr or "").partition(":")[0]]
    names.append(settings.gimme.subgroup_column or "")
    earlier = settings.comparison.apply_from
    for saved in Saved.sound(earlier) if earlier else ():
        names += [
            test.get("Column") or name for name, test in saved.summary.get("Tests", {}).items()
        ]
    for section in (settings.comparison, settings.ergodicity, settings.gimme):
        for setting in fields(section):
            if setting.metadata["metavar"] == "COLUMN" and (own := getattr(section, setting.name)):
                names += [own] if isinstance(own, str) else own
    return frozenset(map(name_key, names)) - {"", "auto", "none"}


@dataclass(frozen=True)
class ReadOptions:
    """What the user said of the tables."""

    tables: Tables = Tables()  # noqa: RUF009
    variables: frozenset[str] = frozenset()  #: the keys of the columns that are to be modelled
    inputs: frozenset[str] = frozenset()  #: likewise, but these may tell the time as well
    phenotypes: frozenset[str] = frozenset()  #: those that are tested, adjusted for and so on
    chooses: bool = False  #: whether ``--regions`` picks the variables
    lags: int = 1

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Gather what the settings say of the columns."""
        model, regions = settings.gimme, settings.regions
        named = (name for name in (*regions.regions, *model.outcome) if not name.isdecimal())
        return cls(
            tables=settings.tables,
            variables=frozenset(name.casefold() for name in named),
            inputs=frozenset(name.casefold() for name in model.inputs),
            phenotypes=named_phenotypes(settings),
            chooses=bool(regions.regions or regions.average_networks),
            lags=model.lags,
        )

    def column(self, role: str) -> str | None:
        """Return the name that an option gives for a role."""
        return getattr(self.tables, f"{role}_column", None)

    def is_modelled(self, name: str) -> bool:
        """Say whether the user named a column as a variable or an input."""
        return name.casefold() in self.variables or name.casefold() in self.inputs

    def labels(self, name: str) -> bool:
        """Say whether a column may label rows, so that its spelling matters."""
        roles = ("session", "run", "region")
        if is_id_name(name) or any(rank_of(name, role) for role in roles):
            return True
        return any(
            name_key(name) == name_key(self.column(role) or "none") for role in ("id", *roles)
        )


@dataclass
class Roles:
    """What a table's columns are."""

    person: Ints  #: each row's person, numbered from 0
    id: Column | None = None
    session: Column | None = None
    run: Column | None = None
    clock: list[Times] = field(default_factory=list)
    variables: list[Column] = field(default_factory=list)
    phenotypes: list[Column] = field(default_factory=list)  #: of people or of their sessions
    entries: list[Entry] = field(default_factory=list)  #: for all but the variables


class NotSeriesError(DataError):
    """A file among the series holds something else. Its message says what."""


def _one_spelling(column: Column) -> Column:
    """Give Control and control one code."""
    if column.codes is None or not column.wordy.any() or len(column.words) > 1000:
        return column
    counts = dict(
        zip(column.words, np.bincount(column.codes, minlength=len(column.words)), strict=True)
    )
    return column.respelt(map(usual_spellings(counts).get, column.words, column.words))


def _is_about_rows(name: str) -> bool:
    return bool(rank_of(name, "metadata") or rank_of(name, "age") or rank_of(name, "time") == 1)


class _Assignment:
    """Gives out the roles in turn. ``left`` holds the columns that have none yet."""

    def __init__(self, sheet: Sheet, options: ReadOptions, who: Column | None) -> None:
        person = np.zeros(len(sheet.lines), np.int64) if who is None else pd.factorize(who.codes)[0]
        self.sheet, self.options = sheet, options
        self.people = self.rows = Rows(person)
        self.roles, self.left = Roles(person, who), list(sheet.columns)
        named = (options.column(role) for role in ("session", "run", "day", "prompt", "time"))
        self.stated = {name_key(name) for name in named if name}
        if who is not None:
            self.give(who, "id")
        ignored = set(map(name_key, options.tables.ignore_columns))
        for column in sheet.columns if ignored else ():
            if name_key(column.name or f"V{column.position + 1}") in ignored:
                self.give(column, "ignored", Reason("by --ignore-columns"))

    def give(self, column: Column, role: str, reason: str = "") -> None:
        if column in self.left:
            self.left.remove(column)
            if self.options.is_modelled(column.name):  # as the time is, under --exogenous time
                self.roles.variables.append(column)
            name = column.name or f"column {column.position + 1}"
            self.roles.entries.append(Entry("column", name, role, reason))

    def free(self, inputs: bool = False) -> list[Column]:
        """Return the columns that have no role, and for which the user named none."""
        named = self.options.variables | (frozenset() if inputs else self.options.inputs)
        return [
            column
            for column in self.left
            if column.name.casefold() not in named and name_key(column.name) not in self.stated
        ]

    def ask(self, column: Column, looks: str, *roles: str) -> UsageError:
        name = repr(column.name or f"V{column.position + 1}")
        flags = " or ".join(f"--{role}-column {name}" for role in roles)
        return UsageError(
            f"{self.sheet.path}: {name} {looks}. If it is the {' or '.join(roles)}, give {flags}. "
            f"Otherwise give --ignore-columns {name}, or model it by naming it with --exogenous or "
            "among --regions."
        )

    def check_owner(self) -> None:
        """Make sure that a file in a folder holds one person's series."""
        free = self.free()
        for column in named_as(free, "id"):
            count = len(np.unique(column.keys()[column.filled]))
            if not is_whole(column.numbers) or not count:
                continue
            if count == 1:
                self.give(column, "ignored", Reason("the file's name gives the id"))
            elif count == column.filled.sum() and column.text.any():
                raise NotSeriesError(Reason("a row per person"))
            elif self.rows.in_blocks(column) or column.text.any():
                raise DataError(
                    f"{self.sheet.path} stacks several values of {column.name}. Give this one "
                    "table in place of its folder, or save one file per person.",
                    Reason("several people in one person's file"),
                )
        distinct = [c.name for c in free if c.name and len(c.texts) == len(c.numbers)]
        if distinct and len(free) < 20:
            kinds = identifying_columns(pd.DataFrame(columns=list(set(distinct)))).values()
            if {"a name", "an address"} & set(kinds):
                raise NotSeriesError(Reason("a row per person"))

    def _split_column(self, role: str) -> Column | None:
        if name := self.options.column(role):
            return None if name == "none" else stated(self.sheet, name, f"--{role}-column")
        # In capitals, SES is socioeconomic status.
        named = [c for c in named_as(self.free(), role) if c.name != "SES"]
        named = [c for c in named if is_whole(c.numbers) and c.filled.any()]
        if self.roles.id is not None:
            named = [c for c in named if self.people.changes(_one_spelling(c))]
        tested = [c for c in self.free() if name_key(c.name) in self.options.phenotypes]
        for column in tested if role == "session" and not named else ():
            # A phase that is tested, such as before and after, is a condition.
            column_changes = self.people.changes(_one_spelling(column))
            is_label = column.is_text or len(np.unique(column.keys()[column.filled])) == 2
            if is_label and 2 * column_changes > self.people.count:
                return column
        return next(iter(named), None)

    def find_splits(self) -> None:
        """Take the columns that cut a person's rows into sessions and runs."""
        for role in ("session", "run"):
            if column := self._split_column(role):
                self.give(column, role)
                setattr(self.roles, role, column := _one_spelling(column))
                self.rows = Rows(combined(self.rows.unit, column.keys()))

    def check_splits(self, clock: Clock) -> None:
        """Ask about a column that is named as sessions or runs are, but does not behave so."""
        outer, finer = self.people, clock.has("prompt", "timestamp", "time of day", "counter")
        keys = [times.values for times in clock.times]
        for role in ("session", "run"):
            column = getattr(self.roles, role)
            if column is None:
                continue
            is_stated = (
                self.options.column(role) or name_key(column.name) in self.options.phenotypes
            )
            restarts = finer and outer.distinct(*keys) < 0.8
            in_blocks = outer.in_blocks(column) or not outer.changes(column)
            follows = bool(keys) and outer.in_blocks(column, outer.sorted_by(*keys))
            if is_stated and not in_blocks and not keys:
                # The rows of other sessions lie between, and no lag may skip them.
                places = np.argsort(self.people.order).astype(float)
                clock.times.append(Times("the order of rows", "counter", places))
            elif not (is_stated or in_blocks or restarts or follows):
                looks = f"is named as a {role} is, but its values do not fill stretches of time"
                raise self.ask(column, looks, role, "prompt", "time")
            outer = Rows(combined(outer.unit, column.keys()))

    def find_clock(self) -> Clock:
        clock = Clock(self.sheet, self.free(inputs=True), self.rows, self.options.tables)
        for column, role in clock.used.items():
            self.give(column, role)
        first = self.sheet.columns[0]
        if self.sheet.named and not first.name and first in self.left:
            # R and pandas write row names under an empty heading. In one person's file they show
            # which rows were removed; in a long table they count through everyone.
            alone = self.roles.id is None and not clock.times and not self.options.column("time")
            if alone and (np.diff(first.numbers[first.filled]) > 0).all() and first.filled.any():
                clock.times.append(Times("1", "counter", first.numbers))
                self.give(first, "time")
            elif is_whole(first.numbers):
                self.give(first, "ignored", Reason("row names"))
        self.roles.clock = clock.times
        return clock

    def is_phenotype(self, column: Column) -> bool:
        """Say whether a column describes people or their sessions, and so cannot be a series."""
        if rank_of(column.name, "age"):
            return True
        if (
            rank_of(column.name, "metadata")
            and name_key(column.name) not in self.options.phenotypes
        ):
            return False
        if not column.name or not (column.text.any() or np.nan_to_num(column.numbers).any()):
            return False
        session = self.roles.session
        visits = Rows(combined(self.people.unit, session.keys())) if session else self.people
        if not (changes := visits.changes(_one_spelling(column))):
            return True
        if name_key(column.name) in self.options.phenotypes:
            raise DataError(
                f"{self.sheet.path}: {column.name} changes {changes:,} times within people, so it "
                "describes neither them nor their sessions. Give it one value for each, or name "
                "the sessions with --session-column."
            )
        return False

    def why_ignored(self, column: Column, clock: Clock) -> Reason | None:
        """Say why a column that has no other role is no variable either."""
        is_diary = clock.has("day", "weekday", "prompt", "timestamp", "time of day")
        if rank_of(column.name, "metadata") and (is_diary or not self.rows.changes(column)):
            return Reason("about the prompt, not an answer")
        if holds_dates(column):
            return Reason("dates or times")
        if column.is_text and not all(map(_NUMBER_WITH_UNIT.fullmatch, column.texts[:20])):
            return Reason("text")
        if self.sheet.named and not column.name and not column.filled.any():
            return Reason("empty")
        is_label = is_id_name(column.name) and rank_of(column.name, "id") < len(NAMES["id"])
        if is_label and is_whole(column.numbers):
            return Reason("an identifier")
        ranks = {role: rank_of(column.name, role) for role in _TIME_ROLES}
        # Names such as volume and minutes also fit answers.
        is_time = any(ranks.values()) and (
            ranks["time"] < 2 or self.rows.looks_like(column.numbers)
        )
        if is_time and (
            clock.times or not self.rows.changes(column) or self.options.column("time")
        ):
            return Reason("a measure of time that is not used")
        return None

    def ask_about_time(self, column: Column, clock: Clock, is_used: bool) -> None:
        """Ask about a column that looks like a time, if it would be modelled or limit the lags."""
        has_days = clock.has("day", "weekday", "timestamp", "prompt")
        has_steps = clock.has("prompt", "timestamp", "time of day", "counter")
        may_limit = self.options.column("time") != "none" and not (has_days and has_steps)
        if holds_dates(column):
            is_daily = has_days and self.rows.distinct(*(t.values for t in clock.times)) > 0.8
            if may_limit and not is_daily and self.rows.changes(column):
                times = read_times(self.sheet, column)
                if times and not (times.kind == "day" and has_days):
                    raise self.ask(column, "holds dates or times", "time")
            return
        if not (is_used or may_limit) or column.is_text:
            return
        looks = self.rows.looks_like(column.numbers, clock.order())
        steps = self.rows.steps(column.numbers, np.isfinite(column.numbers))
        is_telling = {"day": not has_days, "prompt": not has_days or not has_steps}
        skips = (steps > 1).any() if clock.times else (steps != 1).any()
        is_telling["time"] = bool(skips) and not has_steps
        if looks and (is_used or is_telling[looks]):
            how = {"time": "rises or falls in every row", "day": "counts stretches of rows"}
            raise self.ask(column, how.get(looks, "counts up and starts again"), looks)

    def ask_about_blocks(self, column: Column) -> None:
        """A column that changes only a few times may mark sessions, or describe people."""
        if not self.roles.id or not self.people.in_blocks(column):
            return
        changes = self.people.changes(column)
        # A rare symptom may change once, but nearly everyone has its one usual value.
        if changes and (2 * changes > self.people.count or np.unique(column.keys()).size > 3):
            raise self.ask(column, "keeps each value for one stretch of a person's rows", "session")

    def find_variables(self, clock: Clock) -> None:
        for column, is_signal in zip(list(self.left), self.rows.fluctuate(self.left), strict=True):
            is_named = name_key(column.name) in self.options.phenotypes
            if self.options.is_modelled(column.name) or (
                is_signal and not is_named and not _is_about_rows(column.name)
            ):
                self.roles.variables.append(column)
            elif (self.roles.id or rank_of(column.name, "age")) and self.is_phenotype(column):
                self.give(column, "phenotype")
                self.roles.phenotypes.append(_one_spelling(column))
            elif reason := self.why_ignored(column, clock):
                if holds_dates(column):
                    self.ask_about_time(column, clock, is_used=False)
                self.give(column, "ignored", reason)
            else:
                self.ask_about_time(column, clock, is_used=not self.options.chooses)
                if not self.options.chooses:
                    self.ask_about_blocks(column)
                self.roles.variables.append(column)
        self.roles.variables.sort(key=lambda column: column.position)


def assign_roles(sheet: Sheet, options: ReadOptions, who: Column | None = None) -> Roles:
    """Give every column its role. ``who`` holds the ids, where the table is everyone's."""
    assignment = _Assignment(sheet, options, who)
    if who is None:
        assignment.check_owner()
    assignment.find_splits()
    clock = assignment.find_clock()
    assignment.check_splits(clock)
    assignment.find_variables(clock)
    return assignment.roles
