"""Turn a question and a table of scans into contrasts: what is tested, in whom, and beside what."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.comparison.codes import with_types
from bids_sgimme.comparison.contrasts import Contrast, Design, Kind, Question, Term
from bids_sgimme.comparison.covariates import (
    Adjustment,
    changes_within_people,
    complete_cases,
    groups_of,
    people_in,
    regressors_of,
    require_columns,
    share_left,
)
from bids_sgimme.comparison.regression import Regression, Scans, contrast_of, on_rows
from bids_sgimme.comparison.sandwich import MIN_DF
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.families import families_of, has_relatives
from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import is_categorical

#: Up to this many groups are compared in pairs; more are each compared with all the others.
MAX_PAIRED_GROUPS = 4
MAX_GROUPS = 50
#: A column moves in step with the visits if they leave less than this share of its changes.
IN_STEP = 0.2


class _Comparison(NamedTuple):
    """A score, or two of a column's groups."""

    regressor: Floats
    score: str | None = None
    groups: tuple[str, str] | None = None
    other_groups: Sequence[Floats] = ()

    def term(self, kind: Kind, conditions: tuple[str, ...] = ()) -> Term:
        return Term(kind, self.score, self.groups, conditions)

    def unit(self, scans: Scans) -> float:
        """Return the SD of a score between people, or 1."""
        return float((scans.means @ self.regressor).std(ddof=1)) if self.score else 1.0


def _comparisons(column: "pd.Series[Any]") -> list[_Comparison]:
    """Code a score, or each comparison of a column's groups."""
    (codes, levels), name = groups_of(column), Named(column.name)
    if len(levels) < 2:
        raise DataError(
            Reason(
                "{name} is the same for everyone",
                "{name} is the same for everyone analysed. Test another column.",
                name=name,
            )
        )
    if not is_categorical(column):
        scores = column.to_numpy(float)
        return [_Comparison(scores - scores.mean(), score=str(column.name))]
    if len(levels) > MAX_GROUPS:
        raise DataError(
            Reason(
                "{name} has too many groups",
                "{name} has {count} different values that are not all numbers, and the limit is "
                "{limit} groups. Test a column of groups or of numbers.",
                name=name,
                count=len(levels),
                limit=MAX_GROUPS,
            )
        )
    members = [(codes == k).astype(float) for k in range(len(levels))]
    for level, member in zip(levels, members, strict=True):
        if len(people := people_in(column.index[member > 0])) < 2:
            raise DataError(
                f"The group {level} of {name} has one person, {people[0]}. Join it to another, or "
                "leave that cell empty.",
                Reason("a group of {name} has one person", name=name),
            )
    if len(levels) > MAX_PAIRED_GROUPS:
        alone = zip(levels, members, strict=True)
        return [_Comparison(own, groups=("others", level)) for level, own in alone]
    return [
        _Comparison(
            regressor=members[b],
            groups=(levels[a], levels[b]),
            other_groups=[own for k, own in enumerate(members) if k not in (a, b)],
        )
        for a, b in combinations(range(len(levels)), 2)
    ]


def _visit_indicators(scans: Scans) -> Floats:
    """Return a column for each condition; with a scan per person, the intercept."""
    if not isinstance(scans.table.index, pd.MultiIndex):
        return np.ones((len(scans.table), 1))
    return np.asarray(pd.get_dummies(scans.conditions), float)


def _moves_with_visits(scans: Scans, values: Floats) -> bool:
    changes = on_rows(scans.changes, values)
    visits = on_rows(scans.changes, _visit_indicators(scans))
    return bool(changes.any()) and share_left(changes, [visits]) < IN_STEP


class _Builder:
    """Builds the contrasts of one question, and keeps the record of what they adjust for."""

    def __init__(self, scans: Scans, question: Question, named: Sequence[str]) -> None:
        self.scans, self.question, self.named = scans, question, named
        self.adjusted: dict[str, str] = {}
        self.notes: list[str] = []
        changing = [name for name in scans.roles if changes_within_people(scans.table[name])]
        in_step = [
            name
            for name in changing
            if scans.roles[name] == "named"
            and _moves_with_visits(scans, regressors_of(scans.table[name], "named"))
        ]
        self.changing = [name for name in changing if name not in in_step]
        self.notes += [
            f"{name} moves in step with the visits, so each person's mean of it is adjusted for."
            for name in in_step
        ]

    def _levels(self, scans: Scans, names: Sequence[str]) -> dict[str, Floats]:
        """Code each person's mean of these covariates."""
        self.adjusted |= {name: scans.roles[name] for name in names}
        return {n: scans.own_mean(regressors_of(scans.table[n], scans.roles[n])) for n in names}

    def _changes(self, scans: Scans) -> dict[str, Floats]:
        """Code the covariates that change from scan to scan."""
        self.adjusted |= {f"change in {name}": scans.roles[name] for name in self.changing}
        return {
            f"change in {name}": regressors_of(scans.table[name], scans.roles[name])
            for name in self.changing
        }

    def mean(self) -> list[Contrast]:
        """Test the mean against zero."""
        scans = self.scans
        ones, covariates = np.ones(len(scans.table)), self._levels(scans, self._named())
        model = Regression(Term("mean"), ones, [], covariates)
        return [contrast_of("the mean", scans, scans.means, model)]

    def _named(self) -> list[str]:
        return [name for name in self.scans.roles if name in self.named]

    def between(self, column: str, kind: Kind = "level") -> list[Contrast]:
        """Compare people, by the mean of their scans."""
        scans = self.scans
        visits, covariates = _visit_indicators(scans), self._levels(scans, list(scans.roles))
        models = (
            Regression(
                term=own.term(kind),
                tested=own.regressor,
                fixed=[visits, *own.other_groups],
                covariates=covariates,
                unit=own.unit(scans),
                other_groups=own.other_groups if kind == "level" else (),
            )
            for own in _comparisons(scans.table[column])
        )
        return [contrast_of(column, scans, scans.means, model) for model in models]

    def within(self, column: str) -> list[Contrast]:
        """Compare each person's scans by a column that changes, allowing for the visit."""
        scans, contrasts = self.scans, []
        fixed = [_visit_indicators(scans)]
        if _moves_with_visits(scans, regressors_of(scans.table[column], "named")):
            fixed = []
            self.notes.append(
                f"{column} moves in step with the visits, so its effect within people cannot be "
                "told from anything else that changes between them."
            )
        for own in _comparisons(scans.table[column]):
            sd = float(np.sqrt(np.mean((scans.changes @ own.regressor) ** 2))) if own.score else 1.0
            beside = [*fixed, *own.other_groups]
            model = Regression(own.term("within"), own.regressor, beside, self._changes(scans), sd)
            contrasts.append(contrast_of(f"{column} within people", scans, scans.changes, model))
        return contrasts

    def _those_possible(self, parts: Mapping[str, Callable[[], list[Contrast]]]) -> list[Contrast]:
        """Build the parts of a question that have an answer, and note why the others have none."""
        contrasts, errors = [], {}
        for name, build in parts.items():
            try:
                contrasts += build()
            except DataError as error:
                errors[name] = error
        if not contrasts:
            raise next(iter(errors.values()))
        self.notes += [f"Not tested: {name}, as {e.reason.cause}." for name, e in errors.items()]
        return contrasts

    def within_and_between(self, column: str) -> list[Contrast]:
        """Separate having more of a score than usual from having more of it than others."""
        return self._those_possible(
            {
                f"{column} within people": partial(self.within, column),
                f"{column} between people": partial(self.between, column, "between"),
            }
        )

    def _over_time(self, scans: Scans, term: Term, codes: list[Floats]) -> list[Contrast]:
        """Test the last of some codes of time, or its interaction, adjusted for the others."""
        column, (*earlier, code) = self.question.column, codes
        # What is constant in a person cancels in their change, unless people are compared. A
        # confound that is measured in every scan acts on that scan, so its change is enough.
        constant = [name for name in scans.roles if column and name not in self.changing]
        levels = self._levels(scans, [n for n in scans.roles if n in (*constant, *self.named)])
        covariates = self._changes(scans) | {
            name: np.hstack([block * own[:, None] for own in codes])
            for name, block in levels.items()
        }
        span = float(np.ptp(code))
        if column is None:
            model = Regression(term, code, earlier, covariates, span)
            return [contrast_of(term.label, scans, scans.changes, model)]
        contrasts = []
        for own in _comparisons(scans.table[column]):
            fixed = [_visit_indicators(scans), *(own.regressor * time for time in earlier)]
            fixed += [group * time for group in own.other_groups for time in codes]
            model = Regression(
                term=own.term(term.kind, term.conditions),
                tested=own.regressor * code,
                fixed=fixed,
                covariates=covariates,
                unit=span * own.unit(scans),
                other_groups=own.other_groups,
                time=code,
            )
            contrasts.append(contrast_of(column, scans, scans.changes, model))
        return contrasts

    def _pair(self, pair: tuple[str, str]) -> list[Contrast]:
        """Compare two conditions, in those who have both."""
        scans = self.scans.where(self.scans.conditions.isin(pair))
        scans = scans.where(pd.Index(scans.people).duplicated(keep=False))
        term = Term("change", conditions=pair)
        if (count := len(scans.table) // 2) <= MIN_DF:
            raise DataError(
                Reason(
                    "only {count} people have both",
                    "{count} people have both conditions of {pair}, and a paired test takes "
                    "{least}. Add people, or leave a condition out.",
                    count=count,
                    pair=Named(term.label),
                    least=MIN_DF + 1,
                )
            )
        return self._over_time(scans, term, [np.asarray(scans.conditions == pair[1], float)])

    def pairs(self) -> list[Contrast]:
        """Compare each two conditions."""
        pairs = combinations(self.question.conditions, 2)
        return self._those_possible({f"{b} − {a}": partial(self._pair, (a, b)) for a, b in pairs})

    def course(self) -> list[Contrast]:
        """Test the linear trend over the visits and, where enough people have three, its bend."""
        scans, visits = self.scans, self.question.conditions
        time = pd.Index(visits).get_indexer(scans.conditions) - (len(visits) - 1) / 2
        contrasts = self._over_time(scans, Term("trend", conditions=visits), [time])
        if (np.bincount(scans.people) > 2).sum() > 2 * MIN_DF:
            with suppress(DataError):
                term = Term("curvature", conditions=visits)
                return contrasts + self._over_time(scans, term, [time, time**2])
        self.notes.append("Too few people have three visits to test whether the course bends.")
        return contrasts

    def contrasts(self) -> list[Contrast]:
        """Return what answers the question."""
        column = self.question.column
        if self.question.by is not None:
            return self.course() if self.question.is_course else self.pairs()
        if column is None:
            return self.mean()
        changes = changes_within_people(self.scans.table[column])
        return self.within_and_between(column) if changes else self.between(column)


def _absences(scans: pd.Index, question: Question) -> tuple[Mapping[str, str], list[str]]:
    """Return why those with one condition are left out, and notes on who lacks which."""
    has = pd.Series(True, scans).unstack(fill_value=False)
    has = has.reindex(people_in(scans), columns=list(question.conditions), fill_value=False)
    alone = has[has.sum(axis=1) < 2]
    if len(alone) == len(has):
        raise DataError(
            Reason(
                "nobody has two conditions",
                "Nobody has two of {conditions}. Give a person one id in all.",
                conditions=Named(listed(list(has))),
            )
        )
    excluded = {
        person: Reason(
            "only one condition", "lacks {rest}.", rest=Named(listed(list(row.index[~row])))
        )
        for person, row in alone.iterrows()
    }
    if question.is_course:
        has = has.drop(alone.index)
        counts = ", ".join(f"{count} at {visit}" for visit, count in has.sum().items())
        note = f"People with two visits or more count with those that they have: {counts}."
        return excluded, [] if has.all(axis=None) else [note]
    notes = [
        f"Left out of comparisons with {name}, which they lack: {listed(list(has.index[~own]))}."
        for name, own in has.items()
        if not own.all()
    ]
    return excluded, notes


def by_person(scans: pd.DataFrame, roles: Mapping[str, str]) -> pd.DataFrame:
    """Return a row for each person: the mean of a number that changes, or else the first value."""
    groups = scans.groupby(level=0, sort=False)
    table = groups.first()
    for name, column in scans.items():
        if changes_within_people(column) and not is_categorical(column, roles.get(str(name))):
            table[name] = groups[name].mean()
    return table


def design_of(scans: pd.DataFrame, question: Question, adjustment: Adjustment) -> Design:
    """Design the test of a question.

    ``scans`` has a row for each person, or is a ``scan_table``, with one for each person and
    condition. Its columns are what is known of them.
    """
    tested = [] if question.column is None else [question.column]
    require_columns(scans, tested)
    roles = adjustment.roles(scans, question.column)
    scans = with_types(scans, tested + adjustment.columns, adjustment)
    if not tested:
        roles = {
            name: role
            for name, role in roles.items()
            if name in adjustment.columns or changes_within_people(scans[name])
        }
    table, roles, excluded, notes = complete_cases(scans, tested + adjustment.columns, roles)
    if question.by is not None:
        unpaired, absences = _absences(table.index, question)
        table = table[~table.index.isin(list(unpaired), level=0)]
        excluded, notes = {**excluded, **unpaired}, notes + absences
    families = families_of(scans.groupby(level=0, sort=False).first(), adjustment.family)
    first_members = np.unique(families, return_index=True)[1][families]
    used = Scans(table, roles, scans.index, first_members)
    builder = _Builder(used, question, adjustment.columns)
    contrasts = builder.contrasts()
    own = families[np.unique(used.people)]
    return Design(
        question=question,
        scans=scans.index,
        contrasts=contrasts,
        table=by_person(table[tested + list(roles)], roles),
        covariates=builder.adjusted,
        excluded=excluded,
        notes=notes + builder.notes,
        n_families=len(np.unique(own)) if has_relatives(own) else None,
    )


def with_exclusions(design: Design, excluded: Mapping[str, str]) -> Design:
    """Add to the record those who were left out before the design was made."""
    if not excluded:
        return design
    note = f"Left out for lack of usable data: {listed(list(excluded))}."
    return replace(design, excluded=design.excluded | dict(excluded), notes=[note, *design.notes])
