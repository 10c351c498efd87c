"""Turn a table of people into contrasts: what is tested, in whom, and adjusted for what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.confounds import confound_of, find_confound
from bids_sgimme.core.errors import DataError, UsageError

#: Up to this many groups are compared in pairs; more are each compared with all the others.
MOST_PAIRED_GROUPS = 4
MAX_GROUPS = 50
#: Residual degrees of freedom below which a variance cannot be estimated.
MIN_DF = 3
#: With less than this share of its sum of squares left by the covariates, a test has no answer.
COLLINEAR = 1e-4


@dataclass(frozen=True)
class Contrast:
    """One regression coefficient, to be estimated for every measure."""

    label: str
    people: Ints  #: positions in the design's ids
    tested: Floats  #: (n,)
    basis: Floats  #: (n, k), orthonormal: the covariates, with the intercept unless it is tested
    sites: Ints  #: (n,), within which people are permuted
    aside: Floats  #: (n,), 1 for those in a group that this contrast does not compare
    groups: tuple[str, str] | None = None  #: the effect is the second's mean less the first's
    conditions: tuple[int, int] | None = None  #: the measure is the second less the first
    mean_change: bool = False  #: the intercept is what is tested

    @property
    def unit(self) -> float:
        """What an effect is multiplied by to standardise it: a score's SD, or 1."""
        return 1.0 if self.groups or self.mean_change else float(self.tested.std(ddof=1))

    def values(self, measures: Floats) -> Floats:
        """Take this contrast's (n, measure) values from a (condition, person, measure) array."""
        if self.conditions is None:
            return measures[0, self.people]
        first, second = self.conditions
        return measures[second, self.people] - measures[first, self.people]

    def adjusted(self, values: Floats) -> Floats:
        """Return what the covariates leave of values whose first axis is the people."""
        return values - self.basis @ (self.basis.T @ values)


@dataclass(frozen=True)
class Design:
    """The contrasts that answer one question, with the record of how they were made."""

    tested: str | None  #: the column; None for a mean change
    ids: list[str]
    contrasts: list[Contrast]
    table: pd.DataFrame  #: the tested column and the covariates, of the people used
    covariates: dict[str, str]  #: each column's role: a kind of confound, or "named"
    excluded: dict[str, str] = field(default_factory=dict)  #: reasons by id
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Adjustment:
    """The covariates asked for. A confound is a column's name, "auto" or "none"."""

    named: Sequence[str] = ()
    site: str | None = "auto"
    motion: str | None = "auto"
    length: str | None = "auto"

    @property
    def columns(self) -> list[str]:
        """The named covariates."""
        return (
            [self.named]
            if isinstance(self.named, str)
            else list(() if self.named is None else self.named)
        )

    def roles(self, people: pd.DataFrame, test: str | None = None) -> dict[str, str]:
        """Map each covariate's column to its role. The tested column is never a covariate."""
        roles = {name: confound_of(name) or "named" for name in self.columns}
        for kind, asked in (
            ("site", self.site),
            ("motion", self.motion),
            ("scan length", self.length),
        ):
            if asked == "auto":
                if kind not in (*roles.values(), confound_of(test)):
                    roles |= {name: kind} if (name := find_confound(people, kind)) else {}
            elif asked and asked != "none":
                roles[asked] = kind
        require_columns(people, list(roles))
        return {name: role for name, role in roles.items() if name != test}


def require_columns(people: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse a name that is not a column."""
    for name in names:
        if isinstance(name, list) or name not in people.columns:
            known = ", ".join(map(str, people.columns[:30])) or "none"
            raise UsageError(f"The table of people has no column {name}. Its columns: {known}.")


def listed(names: Sequence[object], most: int = 10) -> str:
    """Join the first few names."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def align(people: pd.DataFrame | None, ids: Sequence[str]) -> pd.DataFrame:
    """Return one row for each id, empty where the table has none."""
    if people is None:
        return pd.DataFrame(index=pd.Index(ids, name="participant_id"))
    people = pd.DataFrame(people)
    if "participant_id" in people.columns:
        people = people.set_index("participant_id")
    people = people.set_axis(people.index.map(str))
    if people.index.has_duplicates:
        twice = people.index[people.index.duplicated()][0]
        raise DataError(f"The table of people has two rows for {twice}. Keep one row per person.")
    if not people.index.isin(ids).any():
        raise DataError(
            f"The table of people lists none of the ids, such as {ids[0]}. Index it by them."
        )
    people = people.reindex(pd.Index(ids, name="participant_id"))
    return people.mask(people.isin([np.inf, -np.inf, ""]))


def is_categorical(column: "pd.Series[Any]", role: str | None = None) -> bool:
    """Say whether a column holds groups: text, two values, or sites whatever their codes."""
    coded = (role or confound_of(column.name)) in ("site", "session")
    return (
        coded or not pd.api.types.is_numeric_dtype(column.infer_objects()) or column.nunique() == 2
    )


def groups_of(column: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Number the groups in sorted order, or a Categorical's own; -1 is missing."""
    codes, levels = pd.factorize(column, sort=True)
    return codes, [f"{v:g}" if isinstance(v, float) else str(v) for v in levels]


def regressors_of(column: "pd.Series[Any]", role: str) -> Floats:
    """Code a covariate, centred. Those who lack it get a mean of their own."""
    if is_categorical(column, role):
        codes = groups_of(column)[0]
        values = (codes[:, None] == np.unique(codes)).astype(float)
    else:
        numbers = column.astype(float)
        values = np.column_stack([numbers.fillna(numbers.mean()), numbers.isna()]).astype(float)
    return (values - values.mean(axis=0))[:, np.ptp(values, axis=0) > 0]


def _basis(n_people: int, blocks: Sequence[Floats]) -> Floats:
    matrix = np.column_stack([np.empty((n_people, 0)), *blocks])
    matrix = matrix[:, matrix.any(axis=0)]
    return orth(matrix / np.linalg.norm(matrix, axis=0), 1e-9) if matrix.size else matrix


def share_left(tested: Floats, blocks: Sequence[Floats]) -> float:
    """Return the share of the tested sum of squares that some regressors leave."""
    basis = _basis(len(tested), blocks)
    return float(1 - ((basis.T @ tested) ** 2).sum() / (tested @ tested))


def checked_basis(
    test: str, tested: Floats, fixed: list[Floats], covariates: Mapping[str, Floats]
) -> Floats:
    """Return the covariates' basis, or say which of them leave nothing to test."""
    basis = _basis(len(tested), [*fixed, *covariates.values()])
    if len(tested) - basis.shape[1] - 1 < MIN_DF:
        raise DataError(
            f"{len(tested)} people are too few to test {test}"
            + (f" with {listed(list(covariates))} adjusted for" if covariates else "")
            + f", which takes {basis.shape[1] + 1 + MIN_DF}. Add people, or adjust for less."
        )
    least = COLLINEAR * share_left(tested, fixed)
    if share_left(tested, [basis]) < least:
        needed = dict(covariates)
        for name in covariates:
            others = [block for other, block in needed.items() if other != name]
            if share_left(tested, [*fixed, *others]) < least:
                del needed[name]
        raise DataError(
            f"{test} is collinear with {listed(list(needed))}, so these data cannot tell their "
            "effects apart. Leave that covariate out (for site, motion or length, give 'none' as "
            "its column), and read the result as the effect of either."
        )
    left = tested - basis @ (basis.T @ tested)
    shares = left**2 / (left @ left)
    if ((shares > 1e-8) & (shares + (basis**2).sum(axis=1) > 1 - 1e-6)).any():
        raise DataError(
            f"{test} is collinear with {listed(list(covariates)) or 'a constant'} in all but one "
            "or two people, so its effect would rest on them alone. Adjust for less."
        )
    return basis


class _Tested(NamedTuple):
    label: str
    regressor: Floats
    groups: tuple[str, str] | None = None
    aside: Sequence[Floats] = ()  #: the indicators of the groups that are not compared


def _tested_regressors(column: "pd.Series[Any]") -> list[_Tested]:
    """Code a score, or each comparison of its groups."""
    codes, levels = groups_of(column)
    if len(levels) < 2:
        state = "the same for" if levels else "missing for"
        raise DataError(f"{column.name} is {state} everyone analysed. Test another column.")
    if not is_categorical(column):
        scores = column.to_numpy(float)
        return [_Tested(f"per unit of {column.name}", scores - scores.mean())]
    if len(levels) > MAX_GROUPS:
        raise DataError(
            f"{column.name} has {len(levels)} different values that are not all numbers, and the "
            f"limit is {MAX_GROUPS} groups. Test a column of groups or of numbers."
        )
    members = [(codes == k).astype(float) for k in range(len(levels))]
    for level, member in zip(levels, members, strict=True):
        if member.sum() < 2:
            raise DataError(
                f"The group {level} of {column.name} has one person, "
                f"{column.index[member.argmax()]}. Join it to another, or leave that cell empty."
            )
    if len(levels) > MOST_PAIRED_GROUPS:
        alone = zip(levels, members, strict=True)
        return [_Tested(f"{level} − others", own, ("others", level)) for level, own in alone]
    return [
        _Tested(
            label=f"{levels[b]} − {levels[a]}",
            regressor=members[b],
            groups=(levels[a], levels[b]),
            aside=[own for k, own in enumerate(members) if k not in (a, b)],
        )
        for a, b in combinations(range(len(levels)), 2)
    ]


def complete_cases(
    people: pd.DataFrame, required: Sequence[str], roles: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, str], dict[str, str], list[str]]:
    """Keep those with every required value, and the covariates that vary among them."""
    missing = people[list(dict.fromkeys(required))].isna()
    for name in missing.columns[missing.all()]:
        raise DataError(f"{name} is missing for everyone analysed. Choose another column.")
    lacking = missing[missing.any(axis=1)]
    excluded = {i: f"no value for {listed(list(row.index[row]))}." for i, row in lacking.iterrows()}
    table = people.drop(index=list(excluded))
    notes = [
        f"Left out for having no {name}: {listed(list(column.index[column]))}."
        for name, column in lacking.items()
        if column.any()
    ]
    varying = {name: role for name, role in roles.items() if table[name].nunique() > 1}
    for name in roles:
        if name not in varying and name in required:
            notes.append(f"{name} is the same for everyone, so it needs no adjusting for.")
        elif name in varying and (unknown := list(table.index[table[name].isna()])):
            notes.append(f"Kept, and adjusted for as unknown, with no {name}: {listed(unknown)}.")
    return table, varying, excluded, notes


def _sites(table: pd.DataFrame, roles: Mapping[str, str]) -> Ints:
    name = next((name for name, role in roles.items() if role == "site"), None)
    return groups_of(table[name])[0] if name else np.zeros(len(table), np.int64)


def contrasts_of(
    table: pd.DataFrame,
    test: str,
    positions: Ints,
    covariates: Mapping[str, Floats],
    roles: Mapping[str, str],
) -> list[Contrast]:
    """Return the contrasts that test a column of ``table``, whose people have these positions."""
    ones = np.ones(len(table))
    return [
        Contrast(
            label=tested.label,
            people=positions,
            tested=tested.regressor,
            basis=checked_basis(test, tested.regressor, [ones, *tested.aside], covariates),
            sites=_sites(table, roles),
            aside=sum(tested.aside, 0 * ones),
            groups=tested.groups,
        )
        for tested in _tested_regressors(table[test])
    ]


def between_people(people: pd.DataFrame, test: str, adjustment: Adjustment) -> Design:
    """Design the comparison of groups, or the regression on a score."""
    require_columns(people, [test])
    roles = adjustment.roles(people, test)
    table, roles, excluded, notes = complete_cases(people, [test, *adjustment.columns], roles)
    covariates = {name: regressors_of(table[name], role) for name, role in roles.items()}
    contrasts = contrasts_of(table, test, people.index.get_indexer(table.index), covariates, roles)
    return Design(
        test, list(people.index), contrasts, table[[test, *roles]], roles, excluded, notes
    )
