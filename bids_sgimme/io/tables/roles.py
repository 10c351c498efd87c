"""Decide what each column is: id, session, run, day, prompt, time, variable, phenotype or ignored.

The user's options come first. Otherwise a column needs a customary name and values to match, so
that a rating called ``day`` or a region called ``Sub`` stays a variable. Where two readings are
plausible, the user is asked.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Flags, Floats, Ints
from bids_sgimme.errors import DataError, UsageError
from bids_sgimme.io.tables.grid import name_key
from bids_sgimme.io.tables.reading import Entry
from bids_sgimme.io.tables.sheet import Column, Sheet
from bids_sgimme.io.tables.timeline import Clock, Times, holds_dates, read_times
from bids_sgimme.privacy import words_of
from bids_sgimme.settings.tables import Tables

_NUMBER = "(id|no|nr|num|number|code|label|var|index|idx|count|counter|n)"
_UNIT = "(s|secs?|seconds|ms|msec|min|mins|minutes|h|hours|days|tr|utc|local|of ?day|elapsed)"
#: The customary names of each role, the likeliest first, as ``name_key`` spells them.
NAMES = {
    "id": (
        "participantid",
        f"(participant|subject|subj|person){_NUMBER}?|sub{_NUMBER}",
        "id|ids",
        f"(record|patient|child|user|respondent|study|case|srcsubject|pp|ppt|p){_NUMBER}",
        "patient|respondent|user|pp|ppn|ppt|subjectkey|eid|guid|uuid|record|case|sub",
    ),
    "session": (f"(session|ses|sess|visit|wave|burst){_NUMBER}?", "timepoint|occasion"),
    "run": (f"(run|scan|block){_NUMBER}?",),
    "day": (f"(study|diary)?day{_NUMBER}?|days|day(of|in)study", "date"),
    "prompt": (f"(beep|prompt|ping|notification){_NUMBER}?(of|in|within|per)?(day)?",),
    "time": (
        f"(elapsed|scan|acq|unix|epoch|date)?time(s|stamp|point|step)?{_NUMBER}?{_UNIT}?",
        f"(t|tr|volume|vol|frame|sample|onset|occasion|obs|observation){_NUMBER}?{_UNIT}?",
        "seconds|secs?|minutes|subbrick|index|unnamed0|row|weeks?|months?|visit|wave|session",
    ),
    "region": ("region|roi|node|parcel|variable|item",),
    "value": ("value|signal|bold|rating|response",),
}
#: What survey programs record beside the answers.
_BOOKKEEPING = re.compile(
    r"(response|completion|survey)?(duration|latency|delay)(in)?(s|secs?|seconds|ms|min)?"
    r"|(response|reaction)time|weekday|dayofweek|weekend|weeks?|hour|minute|months?|year"
    r"|missed|completed|answered|finished|progress|compliance"
)
_NUMBER_WITH_UNIT = re.compile(r"[-+−(<>~$€£]*\s?\d[\d.,'’\s]*[%)$€£A-Za-zµ°/²\s]{0,8}")


@dataclass(frozen=True)
class Wishes:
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
        return name_key(name) in stated or is_id_name(name) or any(_rank(name, r) for r in roles)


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


@lru_cache(maxsize=10_000)
def _rank(name: str, role: str) -> int:
    """Return 1 for the likeliest names of a role, 2 for the next, and 0 for any other name."""
    key = name_key(name)
    return next((k for k, pattern in enumerate(NAMES[role], 1) if re.fullmatch(pattern, key)), 0)


def is_id_name(name: str) -> bool:
    """Say whether a name is an id's, of people or of anything else."""
    return bool(_rank(name, "id")) or words_of(name).endswith(" id")


def named_as(columns: list[Column], role: str) -> list[Column]:
    """Return the columns with a customary name for a role, the likeliest first."""
    ranked = ((_rank(column.name, role), column) for column in columns if column.name)
    return [column for rank, column in sorted(ranked, key=lambda pair: pair[0]) if rank]


def stated(sheet: Sheet, name: str, flag: str) -> Column:
    """Return the column that an option names, however it is spelt."""
    found = [column for column in sheet.columns if column.name == name]
    found += [c for c in sheet.columns if c.name and name_key(c.name) == name_key(name)]
    if not found:
        names = ", ".join(column.name for column in sheet.columns[:12])[:200]
        raise DataError(f"{sheet.path} has no column {name}. Correct {flag}. It has: {names}.")
    return found[0]


def is_whole(numbers: Floats) -> bool:
    """Say whether every number that exists is whole."""
    return not (np.floor(numbers) < numbers).any()


def likeliest_id(names: list[str], wanted: str | None) -> int | None:
    """Return the place in a header of the ids, if their name leaves no doubt."""
    keys = list(map(name_key, names))
    if wanted:
        return keys.index(name_key(wanted)) if name_key(wanted) in keys else None
    found = [k for k, name in enumerate(names) if 0 < _rank(name, "id") < len(NAMES["id"])]
    return min(found, key=lambda k: _rank(names[k], "id"), default=None)


def find_id(sheet: Sheet, name: str | None) -> Column | None:
    """Return the column of people's ids. Measurements with decimals are never ids."""
    if name:
        return stated(sheet, name, "--id-column")
    found = [c for c in named_as(sheet.columns, "id") if is_whole(c.numbers) and c.filled.any()]
    return next(iter(found), None)


class _Decider:
    """Gives out the roles in turn. ``left`` holds the columns that have none yet."""

    def __init__(self, sheet: Sheet, wishes: Wishes, who: Column | None) -> None:
        self.sheet, self.wishes, self.long = sheet, wishes, who is not None
        person = np.zeros(len(sheet.lines), np.int64) if who is None else pd.factorize(who.codes)[0]
        self.roles, self.left = Roles(person, who), list(sheet.columns)
        self.order = np.argsort(person, kind="stable")
        self.n_people = int(person.max(initial=0)) + 1
        if who is not None:
            self.give(who, "id")

    def give(self, column: Column, role: str, reason: str = "") -> None:
        self.left.remove(column)
        if self.is_modelled(column):  # as the time is, under --exogenous time
            self.roles.variables.append(column)
        name = column.name or f"column {column.position + 1}"
        self.roles.entries.append(Entry("column", name, role, reason))

    def is_modelled(self, column: Column) -> bool:
        return bool(column.name) and column.name.casefold() in self.wishes.modelled

    def free(self) -> list[Column]:
        """Return the columns that neither have a role nor are named by the user."""
        roles = ("session", "day", "prompt", "time")
        taken = {name_key(name) for role in roles if (name := self.wishes.column(role))}
        return [c for c in self.left if not self.is_modelled(c) and name_key(c.name) not in taken]

    def steps(self, values: Floats | Ints, known: Flags, order: Ints | None = None) -> Floats:
        """Return the differences between each person's consecutive known values."""
        order = self.order if order is None else order
        rows = order[known[order]]
        with np.errstate(invalid="ignore", over="ignore"):
            return np.diff(values[rows].astype(float))[np.diff(self.roles.person[rows]) == 0]

    def count(self, *values: Floats | Ints, known: Flags) -> int:
        """Count the distinct values, or combinations of them, that each person has."""
        columns = {k: own[known] for k, own in enumerate((self.roles.person, *values))}
        return int((~pd.DataFrame(columns).duplicated()).sum())

    def in_blocks(self, column: Column, order: Ints | None = None) -> bool:
        """Say whether each value fills one stretch of several rows, as a session's label does."""
        keys = column.keys()
        known = keys >= 0
        steps = self.steps(keys, known, order)
        blocks = np.count_nonzero(steps) + known.sum() - len(steps)
        return bool(0 < 3 * blocks <= known.sum()) and blocks == self.count(keys, known=known)

    def orderly(self, values: Floats) -> bool:
        """Say whether values nearly always move one way, or fill a grid when sorted."""
        known = np.isfinite(values)
        moves = np.sign(self.steps(values, known))
        if abs(moves.sum()) > 0.7 * np.count_nonzero(moves) > 0:
            return True
        steps = self.steps(values, known, np.lexsort((values, self.roles.person)))
        return len(steps) > 0 and steps.all() and np.isclose(steps, steps.min()).mean() > 0.7

    def times(self, role: str, accept: Callable[[Column, Times], bool]) -> Iterator[Times]:
        """Read the columns that could have a role of the clock, and yield those that fit it."""
        if name := self.wishes.column(role):
            if name.lower() != "none":
                column = stated(self.sheet, name, f"--{role}-column")
                yield from filter(None, [read_times(self.sheet, column, required=True)])
            return
        if (self.wishes.column("time") or "").lower() == "none":
            return
        taken = [self.wishes.column(other) for other in ("session", "day", "prompt", "time")]
        left = [c for c in self.left if name_key(c.name) not in {name_key(n) for n in taken if n}]
        named = named_as(left, role)
        dated = [c for c in left if role != "prompt" and c not in named and holds_dates(c)]
        for column in (*named, *sorted(dated, key=lambda c: -c.filled.sum())):
            times = read_times(self.sheet, column)
            if times is not None and accept(column, times):
                yield times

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
            elif self.in_blocks(column) or column.text.any():
                raise DataError(
                    f"{self.sheet.path} stacks several values of {column.name}. Give this one "
                    "table in place of its folder, or save one file per person."
                )

    def find_phenotypes(self) -> None:
        """Take the columns that never change within a person, unless they are empty or zero."""
        for column in self.free():
            filled = column.filled
            values = column.numbers if column.codes is None else column.codes
            dead = not column.text.any() and not column.numbers[filled].any()
            if column.name and not dead and not self.steps(values, filled).any():
                self.give(column, "phenotype")
                self.roles.phenotypes.append(column)

    def find_clock(self) -> None:
        def counts_prompts(column: Column, times: Times) -> bool:
            return times.kind == "number" and is_whole(times.values) and times.varies

        def tells_time(column: Column, times: Times) -> bool:
            if times.kind != "number":
                return times.varies and times.kind != "date"
            if _rank(column.name, "session") and self.in_blocks(column):
                return False
            named = _rank(column.name, "time") == 1 and not self.in_blocks(column)
            return times.varies and (named or self.orderly(times.values))

        prompt = next(self.times("prompt", counts_prompts), None)
        time = next(self.times("time", tells_time), None)

        def tells_day(column: Column, times: Times) -> bool:
            if times.kind != "number" or not is_whole(times.values):
                return times.kind == "date" and (times.varies or prompt is not None)
            known = ~np.isnan(times.values)
            others = [own.values for own in (prompt or time,) if own]
            fits = others and self.count(times.values, *others, known=known) > 0.95 * known.sum()
            needed = others and self.count(*others, known=known) < 0.6 * known.sum()
            return times.varies and (self.orderly(times.values) or bool(fits and needed))

        day = next(self.times("day", tells_day), None)
        if day is None and prompt and time and time.kind == "date":
            day, time = time, None
        if day and not prompt:
            known = ~np.isnan(day.values)
            if self.count(day.values, known=known) > 0.7 * known.sum():  # one entry a day
                day, time = None, self.daily(day, time)
        for role, times in (("day", day), ("prompt", prompt), ("time", time)):
            if times and times.column in self.left:
                self.give(times.column, role)
        self.roles.clock = Clock(day, prompt, time)

    def daily(self, day: Times, time: Times | None) -> Times:
        """Return the time of a diary whose days are its steps."""
        if time is None or not (self.wishes.column("time") or time.kind == "time of day"):
            return day
        if time.kind != "time of day":
            return time
        self.give(day.column, "time")
        return day.at(time)

    def find_splits(self) -> None:
        """Take the columns that cut a person's rows into sessions and runs."""
        clock = [times.values for times in self.roles.clock.parts]
        everyone = np.ones(len(self.order), bool)
        repeats = clock and self.count(*clock, known=everyone) < 0.8 * len(everyone)
        by_time = np.lexsort((*clock[::-1], self.roles.person))
        for role in ("session", "run"):
            # In capitals, SES is socioeconomic status.
            named = [c for c in named_as(self.free(), role) if c.name != "SES"]
            found = [
                column
                for column in named
                if is_whole(column.numbers)
                and (repeats or self.in_blocks(column) or self.in_blocks(column, by_time))
            ]
            if name := self.wishes.column(role):
                found = (
                    [] if name.lower() == "none" else [stated(self.sheet, name, "--session-column")]
                )
            if found and found[0] in self.left:
                self.give(found[0], role)
                setattr(self.roles, role, found[0])

    def why_ignored(self, column: Column) -> str | None:
        """Say why a column that has no other role is no variable either."""
        if self.roles.clock.is_diary and _BOOKKEEPING.fullmatch(name_key(column.name)):
            return "about the prompt, not an answer"
        if column.codes is not None and 2 * column.text.sum() > column.filled.sum():
            words = [word for word, wordy in zip(column.words, column.wordy, strict=True) if wordy]
            if holds_dates(column) or not all(map(_NUMBER_WITH_UNIT.fullmatch, words[:20])):
                return "text"
        if self.sheet.named and not column.name:
            if not column.filled.any():
                return "empty"
            if column.position == 0 and (is_whole(column.numbers) or self.rises(column)):
                return "row names"
        if column.name and words_of(column.name).endswith(" id") and is_whole(column.numbers):
            return "an identifier"
        if self.roles.clock.parts and self.repeats_clock(column):
            return "another measure of time"
        return "rises in every row" if self.rises(column) else None

    def repeats_clock(self, column: Column) -> bool:
        named = any(_rank(column.name, role) for role in ("day", "prompt", "time"))
        return named and (bool(_rank(column.name, "prompt")) or self.orderly(column.numbers))

    def rises(self, column: Column, sign: int = 1) -> bool:
        """Say whether a column rises in every row, which no measurement does for long."""
        start = column.numbers[self.order[:4]]
        if (
            self.roles.person[self.order[:4]].max() == 0
            and (sign * start[1:] <= sign * start[:-1]).any()
        ):
            return False
        steps = sign * self.steps(column.numbers, ~np.isnan(column.numbers))
        equal = len(steps) > 3 and np.allclose(steps, steps[0], 1e-6, 0)
        return bool((steps > 0).all()) and (equal or len(steps) >= 20)

    def find_unnamed_clock(self) -> None:
        """Take row numbers, or any whole numbers that rise, as the time: they may skip."""
        if self.roles.clock.parts or self.wishes.column("time"):
            return
        for column in self.free():
            # A long table's row names count through everyone, so they say nothing of time.
            if is_id_name(column.name) or (self.long and not column.name):
                continue
            if column.name and self.rises(column, -1):
                raise UsageError(
                    f"{self.sheet.path}: {column.name} falls in every row, so the table may be "
                    f"sorted newest first. If it is the time, give --time-column {column.name!r}; "
                    "if the rows are in order, give --time-column none."
                )
            names = self.sheet.named and not column.name and column.position == 0
            steps = self.steps(column.numbers, column.filled) if names or self.rises(column) else []
            if len(steps) and np.min(steps) > 0 and np.mean(steps == np.min(steps)) > 0.5:
                self.give(column, "time", "it rises in every row")
                self.roles.clock = Clock(time=Times(column, column.numbers.astype(float)))
                return

    def ask_about_steps(self, column: Column) -> None:
        """A column that changes only a few times in everyone may mark sessions."""
        if self.n_people < 3 or self.wishes.chooses or self.wishes.column("session"):
            return
        changes = np.count_nonzero(self.steps(column.numbers, column.filled))
        if 2 * changes > self.n_people and self.in_blocks(column):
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
                self.ask_about_steps(column)
                self.roles.variables.append(column)
        self.roles.variables.sort(key=lambda column: column.position)


def decide(sheet: Sheet, wishes: Wishes, who: Column | None = None) -> Roles:
    """Give every column its role. ``who`` holds the ids, where the table is everyone's."""
    decider = _Decider(sheet, wishes, who)
    if who is None:
        decider.find_owners()
    else:
        decider.find_phenotypes()
    decider.find_clock()
    decider.find_splits()
    decider.find_unnamed_clock()
    decider.find_variables()
    return decider.roles
