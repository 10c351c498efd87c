"""Say what each column is: id, session, run, day, prompt, time, variable, phenotype or ignored.

A role comes from the user's options or from a customary name. A column that only looks as if it
had one is a question, whose message gives the option.
"""

import re
from dataclasses import dataclass, field, fields, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from bids_sgimme.core.checks import clock_pattern
from bids_sgimme.core.checks.codes import is_whole
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.spellings import merge_spellings
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.settings import Settings
from bids_sgimme.settings.comparison import CONDITIONS
from bids_sgimme.settings.tables import Tables
from bids_sgimme.tables.clock import STAMPS, Clock, holds_dates
from bids_sgimme.tables.names import NAMES, is_id_name, name_key, named_as, rank_of, stated
from bids_sgimme.tables.patterns import Rows
from bids_sgimme.tables.reading import Entry
from bids_sgimme.tables.sheet import Column, Sheet

_NUMBER_WITH_UNIT = re.compile(r"[-+−(<>~$€£]*\s?\d[\d.,'’\s]*[%)$€£A-Za-zµ°/²\s]{0,8}|=.*")
_TIME_ROLES = ("day", "prompt", "time", "year", "month", "week", "weekday", "hour", "minute")
#: What a column looks like, by the role that it then may have.
_LOOKS = {
    "time": "holds times, or rises or falls in every row",
    "day": "counts stretches of rows",
    "prompt": "counts up and starts again",
    "session": "keeps each value for one stretch of a person's rows",
}


def input_names(settings: Settings) -> list[str]:
    """Return the columns that only predict, such as a task's events."""
    return [*settings.gimme.inputs, *settings.tasks.modulation]


def named_columns(settings: Settings) -> dict[str, str]:
    """Return the phenotypes that the analyses' options name, each with its flag."""
    names: dict[str, str] = {}
    for section in (settings.comparison, settings.ergodicity, settings.gimme):
        for setting in fields(section):
            if setting.metadata["metavar"] == "COLUMN" and (own := getattr(section, setting.name)):
                flag = setting.name.replace("_", "-")
                names |= dict.fromkeys([own] if isinstance(own, str) else own, flag)
    return {name: flag for name, flag in names.items() if name not in ("auto", "none", *CONDITIONS)}


def discovery_columns(settings: Settings) -> list[str]:
    """Return the phenotypes that the run of ``--apply-from`` tested or adjusted for."""
    earlier, names = settings.comparison.apply_from, []
    for saved in Saved.sound(earlier) if earlier else ():
        for name, test in saved.summary.get("Tests", {}).items():
            names += [
                test.get("Column") or name,
                *saved.summary.get("Settings", {}).get("adjust", ()),
            ]
    return list(dict.fromkeys(names))


def named_phenotypes(settings: Settings) -> frozenset[str]:
    """Return the keys of all phenotype columns that the settings or the discovery name."""
    names = [settings.tables.split_by or "", (settings.tables.tr or "").partition(":")[0]]
    names += [
        *named_columns(settings),
        *settings.comparison.test,
        settings.gimme.subgroup_column or "",
    ]
    names += discovery_columns(settings)
    names += [name.partition("@")[0] for name in names]
    return frozenset(map(name_key, names)) - {""}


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
            inputs=frozenset(name.casefold() for name in input_names(settings)),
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
    clock: dict[str, Floats] = field(default_factory=dict)  #: by the kinds of ``timeline``
    variables: list[Column] = field(default_factory=list)
    phenotypes: list[Column] = field(default_factory=list)  #: of people or of their sessions
    entries: list[Entry] = field(default_factory=list)  #: for all but the variables


class NotSeriesError(DataError):
    """A file among the series holds something else. Its message says what."""


def _one_spelling(column: Column) -> Column:
    """Give Control and control one spelling."""
    if not column.words:
        return column
    return replace(column, cells=merge_spellings(pd.Series(column.cells)).to_numpy(object))


def _signals(columns: list[Column], rows: Ints) -> set[Column]:
    """Find the plain signals quickly: in these rows they have decimals, and go up and down."""
    start = np.array([column.numbers[rows] for column in columns]).reshape(len(columns), len(rows))
    ups, downs = (start[:, 1:] > start[:, :-1]).any(1), (start[:, 1:] < start[:, :-1]).any(1)
    found = compress(columns, (np.floor(start) < start).any(axis=1) & ups & downs)
    return {
        c for c in found if not any(rank_of(c.name, r) == 1 for r in ("metadata", "age", "time"))
    }


class _Assignment:
    """Gives out the roles in turn. ``left`` holds the columns that have none yet."""

    def __init__(self, sheet: Sheet, options: ReadOptions, who: Column | None) -> None:
        person = np.zeros(len(sheet.lines), np.int64) if who is None else pd.factorize(who.cells)[0]
        self.sheet, self.options, self.roles = sheet, options, Roles(person, who)
        self.people = self.visits = self.runs = Rows(person)
        self.left = {column.position: column for column in sheet.columns}
        if who is not None:
            self.give(who, "id")
        for column in sheet.columns:
            if name_key(column.label) in map(name_key, options.tables.ignore_columns):
                self.give(column, "ignored", Reason("by --ignore-columns"))

    def give(self, column: Column, role: str, reason: str = "") -> None:
        if self.left.pop(column.position, None):
            if self.options.is_modelled(column.name):  # as the time is, under --exogenous time
                self.roles.variables.append(column)
            self.roles.entries.append(Entry("column", column.label, role, reason))

    def free(self, modelled: frozenset[str]) -> list[Column]:
        """Return the columns that have no role, and for which the user named none."""
        roles = ("session", "run", "day", "prompt", "time")
        named = {name_key(self.options.column(role) or "none") for role in roles}
        left = (column for column in self.left.values() if column.name.casefold() not in modelled)
        return [column for column in left if name_key(column.name) not in named]

    def is_tested(self, column: Column) -> bool:
        return name_key(column.name) in self.options.phenotypes

    def question(self, column: Column, looks: str, *roles: str) -> UsageError:
        flags = " or ".join(f"--{role}-column {column.label!r}" for role in roles)
        return UsageError(
            f"{self.sheet.path}: {column.label} {looks}. If it is the {' or '.join(roles)}, give "
            f"{flags}. Otherwise give --ignore-columns {column.label!r}, or model it by naming it "
            "with --exogenous or among --regions."
        )

    def check_owner(self) -> None:
        """Make sure that a file in a folder holds one person's series."""
        free = self.free(self.options.variables | self.options.inputs)
        distinct = [c.name for c in free if len(c.words) == len(c.numbers) > 1]
        kinds = identifying_columns(pd.DataFrame(columns=distinct)).values() if distinct else ()
        if any(rank_of(name, "id") for name in distinct) or ("a name" in kinds and len(free) < 20):
            raise NotSeriesError(Reason("a row per person"))
        for column in (c for c in named_as(free, "id") if is_whole(c.numbers) and c.filled.any()):
            if not self.people.changes(column.keys()):
                self.give(column, "ignored", Reason("the file's name gives the id"))
            elif column.words or self.people.in_blocks(column.keys()):
                raise DataError(
                    f"{self.sheet.path} stacks several values of {column.name}. Give this one "
                    "table in place of its folder, or save one file per person.",
                    Reason("several people in one person's file"),
                )

    def split_by(self, role: str) -> Column | None:
        """Take the column that cuts a person's rows into sessions or runs."""
        free = self.free(self.options.variables | self.options.inputs)
        # In capitals, SES is socioeconomic status.
        found = [c for c in named_as(free, role) if c.name != "SES" and is_whole(c.numbers)]
        found = [c for c in map(_one_spelling, found) if c.filled.any()]
        found = [c for c in found if self.roles.id is None or self.people.changes(c.keys())]
        for column in map(_one_spelling, filter(self.is_tested, free)) if role == "session" else ():
            # A phase that is tested, such as before and after, is a condition.
            is_label = column.is_text or pd.Series(column.keys()).nunique() == 2
            if is_label and 2 * self.people.changes(column.keys()) > self.people.count:
                found.append(column)
        if name := self.options.column(role):
            found = [] if name == "none" else [stated(self.sheet, name, f"--{role}-column")]
        if not found:
            return None
        self.give(column := _one_spelling(found[0]), role)
        self.runs = self.runs.split(column.keys())
        return column

    def check_split(self, column: Column, role: str, outer: Rows, clock: Clock) -> None:
        """Ask about a column that is named as sessions or runs are, but does not behave so."""
        keys, times = column.keys(), list(clock.times.values())
        if outer.in_blocks(keys) or not outer.changes(keys):
            return
        if self.options.column(role) or self.is_tested(column):
            if not times:  # The rows of other sessions lie between, and no lag may skip them.
                clock.times["counter"] = np.argsort(self.people.order).astype(float)
            return
        restarts = set(clock.times) - {"day", "weekday"} and outer.distinct(*times) < 0.8
        if not (restarts or outer.in_blocks(keys, outer.sorted_by(*times))):
            looks = f"is named as a {role} is, but its values do not fill stretches of time"
            raise self.question(column, looks, role, "prompt", "time")

    def find_clock(self) -> Clock:
        clock = Clock(self.sheet, self.free(self.options.variables), self.runs, self.options.tables)
        for column, role in clock.roles.items():
            self.give(column, role)
        first = self.sheet.columns[0]
        if self.sheet.named and not first.name and first.position in self.left:
            # R and pandas write row names under an empty heading. In one person's file they show
            # which rows were removed; in a long table they count through everyone.
            is_time = not (
                self.roles.id or clock.times or self.options.column("time") or first.words
            )
            if is_time and first.filled.any() and (self.runs.steps(first.numbers) > 0).all():
                clock.times["counter"] = first.numbers
                self.give(first, "time")
            elif is_whole(first.numbers):
                self.give(first, "ignored", Reason("row names"))
        return clock

    def is_phenotype(self, column: Column) -> bool:
        """Say whether a column describes people or their sessions, and so cannot be a series."""
        if rank_of(column.name, "age") or not self.roles.id:
            return bool(rank_of(column.name, "age"))
        changes = self.visits.changes(_one_spelling(column).keys())
        if changes and self.is_tested(column):
            raise DataError(
                f"{self.sheet.path}: {column.name} changes {changes:,} times within people, so it "
                "describes neither them nor their sessions. Give it one value for each, or name "
                "the sessions with --session-column."
            )
        says_anything = column.name and (column.words or np.nan_to_num(column.numbers).any())
        is_wanted = self.is_tested(column) or not rank_of(column.name, "metadata")
        return bool(says_anything and is_wanted and not changes)

    def looks_like(self, column: Column, clock: Clock) -> str | None:
        """Return the role that a column's values suggest."""
        keys, people = column.keys(), self.people
        if column.is_text:
            return "time" if holds_dates(column) and self.runs.changes(keys) else None
        if pattern := clock_pattern(self.runs.steps(column.numbers, clock.order), self.runs.count):
            return pattern
        # A rare symptom may change once, but nearly everyone has its one usual value.
        changes = people.changes(keys) if self.roles.id else 0
        is_common = changes and (2 * changes > people.count or len(np.unique(keys)) > 3)
        return "session" if is_common and people.in_blocks(keys) else None

    def may_limit_lags(self, column: Column, looks: str, clock: Clock) -> bool:
        """Say whether a column could show a night or a missed prompt that the clock does not."""
        has_days = clock.has("day", "weekday", "prompt", *STAMPS)
        # A counter that never skips may count only the answers.
        counts = self.runs.steps(
            clock.times.get("counter", np.full(len(column.numbers), np.nan)), clock.order
        )
        has_steps = clock.has("prompt", "hour", *STAMPS) or len(np.unique(counts.round(2))) > 1
        if looks == "time" and not column.is_text:
            steps = self.runs.steps(column.numbers, clock.order)
            is_even = steps.max() < 1.5 * steps.min() or (len(counts) and steps.max() < 0)
            return not has_steps and not is_even
        if looks in ("time", "prompt"):
            is_daily = clock.has("day") and self.runs.distinct(clock.times["day"]) > 0.8
            return not (has_days and (has_steps or is_daily))
        return looks == "day" and not has_days

    def why_ignored(self, column: Column, looks: str | None, clock: Clock) -> Reason | None:
        """Say why a column that has no other role is no variable either."""
        name, varies = column.name, self.runs.changes(column.keys())
        if rank_of(name, "metadata") and (set(clock.times) - {"counter"} or not varies):
            return Reason("about the prompt, not an answer")
        if column.is_text and not all(map(_NUMBER_WITH_UNIT.fullmatch, column.words[:20])):
            return Reason("dates or times") if holds_dates(column) else Reason("text")
        if self.sheet.named and not name and not column.filled.any():
            return Reason("empty")
        if is_id_name(name) and rank_of(name, "id") < len(NAMES["id"]) and is_whole(column.numbers):
            return Reason("an identifier")
        # Names such as volume and minutes also fit answers.
        is_time = any(rank_of(name, r) for r in _TIME_ROLES) and (
            rank_of(name, "time") < 2 or looks
        )
        if holds_dates(column) or (
            is_time and (clock.times or not varies or self.options.column("time"))
        ):
            return Reason("a measure of time that is not used")
        return None

    def find_variables(self, clock: Clock) -> None:
        first = self.runs.order[:20][self.runs.unit[self.runs.order[:20]] == 0]
        left, options = list(self.left.values()), self.options
        signals = _signals(left, first)
        for column in left:
            if options.is_modelled(column.name) or (
                column in signals and not self.is_tested(column)
            ):
                self.roles.variables.append(column)
                continue
            if self.is_phenotype(column):
                self.give(column, "phenotype")
                self.roles.phenotypes.append(_one_spelling(column))
                continue
            looks = self.looks_like(column, clock)
            reason = self.why_ignored(column, looks, clock)
            may_ask = options.column("time") != "none" and not is_id_name(column.name)
            if looks and (
                not (reason or options.chooses)
                or (may_ask and self.may_limit_lags(column, looks, clock))
            ):
                raise self.question(column, _LOOKS[looks], looks)
            if reason:
                self.give(column, "ignored", reason)
            else:
                self.roles.variables.append(column)
        self.roles.variables.sort(key=lambda column: column.position)


def assign_roles(sheet: Sheet, options: ReadOptions, who: Column | None = None) -> Roles:
    """Give every column its role. ``who`` holds the ids, where the table is everyone's."""
    task = _Assignment(sheet, options, who)
    if who is None:
        task.check_owner()
    session, task.visits = task.split_by("session"), task.runs
    run, clock = task.split_by("run"), task.find_clock()
    if session:
        task.check_split(session, "session", task.people, clock)
    if run:
        task.check_split(run, "run", task.visits, clock)
    task.find_variables(clock)
    return replace(task.roles, session=session, run=run, clock=clock.times)
