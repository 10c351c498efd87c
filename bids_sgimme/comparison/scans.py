"""Arrange what is known of people and their conditions in one table, with a row for each scan."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.covariates import changes_within_people
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.series import session_key
from bids_sgimme.core.statistics import align

MAX_CONDITIONS = 10
#: What a column is called that gives a table of people a row for each condition.
_CONDITION_COLUMNS = ("session", "session_id", "condition", "visit", "phase")


def check_conditions(names: Sequence[object]) -> None:
    """Refuse too few conditions, or too many."""
    if not 2 <= len(names) <= MAX_CONDITIONS:
        raise DataError(
            Reason(
                "there are {count} conditions",
                "A paired comparison takes 2 to {limit} conditions, not {count}: {names}.",
                limit=MAX_CONDITIONS,
                count=len(names),
                names=Named(listed(names)),
            )
        )


def people_table(people: pd.DataFrame | None, ids: Sequence[str]) -> pd.DataFrame:
    """Return one row for each id, empty where the table has none."""
    index = pd.Index(ids, name="participant_id")
    if people is None:
        return pd.DataFrame(index=index)
    table = align(people, index, "The table of people")
    return table.mask(table.isin([np.inf, -np.inf, ""]))


def by_scan(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Join each condition's table of people into one, indexed by (id, condition)."""
    return pd.concat(tables, names=["condition", "participant_id"]).swaplevel()


def in_order(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return ``by_scan`` with each person's scans together, in the order of the conditions."""
    scans = by_scan(tables)
    if len(tables) == 1:
        return scans
    return scans.iloc[np.argsort(scans.index.get_level_values(0), kind="stable")]


def _by_condition(people: pd.DataFrame) -> dict[str, pd.DataFrame] | None:
    """Split a table that has a row for each person and condition; None if it has one a person."""
    if isinstance(people.index, pd.MultiIndex):
        people = people.rename_axis(["participant_id", "condition"]).reset_index()
    ids = people.get("participant_id", people.index)
    name = next((name for name in _CONDITION_COLUMNS if name in people), None)
    if name is None or not ids.duplicated().any():
        return None
    return {str(label): own.drop(columns=name) for label, own in people.groupby(name)}


def _matched_to_conditions(
    present: Mapping[str, Sequence[str]], people: pd.DataFrame | None
) -> dict[str, pd.DataFrame]:
    """Return what is known of each condition's people."""
    parts = None if people is None or len(present) == 1 else _by_condition(pd.DataFrame(people))
    if parts is None:
        everyone = people_table(people, sorted(set().union(*present.values())))
        return {name: everyone.loc[list(ids)] for name, ids in present.items()}
    parts = {session_key(label): table for label, table in parts.items()}
    if unknown := [name for name in present if session_key(name) not in parts]:
        raise DataError(
            f"The table of people has no rows for {listed(unknown)}. Spell its conditions as "
            "those of the series.",
            Reason("the phenotypes lack one of the conditions"),
        )
    tables = {name: people_table(parts[session_key(name)], ids) for name, ids in present.items()}
    scans = with_constants_filled(by_scan(tables))
    return {name: scans.xs(name, level="condition") for name in present}


def with_constants_filled(scans: pd.DataFrame) -> pd.DataFrame:
    """Give all of a person's scans the value of a column that changes in nobody."""
    constant = [name for name, column in scans.items() if not changes_within_people(column)]
    return scans.assign(**{n: scans[n].groupby(level=0).transform("first") for n in constant})


def scan_table(
    present: Mapping[str, Sequence[str]],
    people: pd.DataFrame | None,
    confounds: Mapping[Any, pd.DataFrame] | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each person in each condition, and the names of the ``confounds``."""
    known = _matched_to_conditions(present, people)
    given = {str(name): table for name, table in (confounds or {}).items()}
    measured = {name: people_table(given.get(name), ids) for name, ids in present.items()}
    names = [n for n in next(iter(measured.values())) if all(n in own for own in measured.values())]
    tables = {
        name: own[names].join(known[name].drop(columns=names, errors="ignore"))
        for name, own in measured.items()
    }
    return in_order(tables), names
