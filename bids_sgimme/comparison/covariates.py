"""Choose the columns that a comparison adjusts for, and code them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.confounds import confound_of, find_confound
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import is_categorical, orthonormal


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """Take one name, several or none."""
    return [names] if isinstance(names, str) else list(() if names is None else names)


def require_columns(people: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse a name that is not a column."""
    for name in names:
        if isinstance(name, list) or name not in people.columns:
            known = ", ".join(map(str, people.columns[:30])) or "none"
            raise UsageError(
                f"The table of people has no column {name}. Its columns: {known}.",
                Reason("a column that an option names is missing"),
            )


@dataclass(frozen=True)
class Adjustment:
    """What a comparison allows for. A confound or the family is a column, "auto" or "none"."""

    named: Sequence[str] = ()  #: whoever lacks one of these is left out
    site: str | None = "auto"
    motion: str | None = "auto"
    length: str | None = "auto"
    family: str | None = "auto"
    categorical: Sequence[str] = ()  #: columns whose numbers are the codes of groups
    continuous: Sequence[str] = ()  #: columns whose few whole numbers are amounts
    measured: Sequence[str] = ()  #: further confounds of each scan, which may be unknown for some

    @property
    def columns(self) -> list[str]:
        """The named covariates."""
        return as_names(self.named)

    def roles(self, people: pd.DataFrame, test: str | None = None) -> dict[str, str]:
        """Map each covariate's column to its role. The tested column is never a covariate."""
        roles = {name: confound_of(name) or "named" for name in (*self.columns, *self.measured)}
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


def people_in(scans: pd.Index) -> list[str]:
    """Return the ids in an index of ids, or of (id, condition)."""
    return list(scans.unique(0))


def no_value_for(names: Sequence[str]) -> Reason:
    """Say that somebody is left out for lacking these columns."""
    return Reason("no value for {names}", "no value for {names}.", names=Named(listed(names, 3)))


def complete_cases(
    scans: pd.DataFrame, required: Sequence[str], roles: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, str], dict[str, str], list[str]]:
    """Keep the scans with every required value, and the covariates that vary among them.

    Returns those scans and covariates, why each person without any is left out, and notes.
    """
    missing = scans[list(dict.fromkeys(required))].isna()
    for name in missing.columns[missing.all()]:
        raise DataError(
            Reason(
                "{name} is missing for everyone",
                "{name} is missing for everyone analysed. Choose another column.",
                name=Named(name),
            )
        )
    table = scans[~missing.any(axis=1)]
    lacking = missing.groupby(level=0, sort=False).any()
    is_gone = ~lacking.index.isin(people_in(table.index))
    excluded: dict[str, str] = {
        person: no_value_for(list(row.index[row])) for person, row in lacking[is_gone].iterrows()
    }
    notes = [
        f"{what} for having no {name}: {listed(list(column.index[column]))}."
        for what, who in (("Left out", is_gone), ("Some visits are left out", ~is_gone))
        for name, column in lacking[who].items()
        if column.any()
    ]
    varying = {name: role for name, role in roles.items() if table[name].nunique() > 1}
    for name in roles:
        if name not in varying and name in required:
            notes.append(f"{name} is the same for everyone, so it needs no adjusting for.")
        elif name in varying and (unknown := people_in(table.index[table[name].isna()])):
            notes.append(
                f"People with no {name} were kept, and adjusted for as unknown: {listed(unknown)}."
            )
    return table, varying, excluded, notes


def changes_within_people(column: "pd.Series[Any]") -> bool:
    """Say whether anybody has different values in different scans."""
    if not isinstance(column.index, pd.MultiIndex):
        return False
    return bool(column.groupby(level=0).nunique().max() > 1)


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


def share_left(values: Floats, blocks: Sequence[Floats]) -> float:
    """Return the share of a sum of squares that some regressors leave."""
    basis = orthonormal(np.empty((len(values), 0)), *blocks)
    return float(1 - ((basis.T @ values) ** 2).sum() / (values**2).sum()) if values.any() else 0.0
