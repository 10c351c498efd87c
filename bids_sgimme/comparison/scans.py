"""Arrange what is known of people and their conditions in one table, with a row for each scan."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.covariates import listed
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import align

MAX_CONDITIONS = 10
#: Conditions of these names come first, so that an effect is what follows less what went before.
_FIRST = ("baseline", "base", "bl", "before", "pre", "test", "rest")


def condition_order(label: str) -> tuple[bool, list[str]]:
    """Return the key that sorts the labels of sessions or tasks."""
    parts = re.split(r"(\d+)", label)
    return label.lower() not in _FIRST, [p.zfill(12) if p.isdigit() else p for p in parts]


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


def scan_table(
    present: Mapping[str, Sequence[str]],
    people: pd.DataFrame | None,
    confounds: Mapping[Any, pd.DataFrame] | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each person in each condition, and the names of the ``confounds``."""
    everyone = people_table(people, sorted(set().union(*present.values())))
    given = {str(name): table for name, table in (confounds or {}).items()}
    measured = {name: people_table(given.get(name), ids) for name, ids in present.items()}
    names = [n for n in next(iter(measured.values())) if all(n in own for own in measured.values())]
    tables = {
        name: own[names].join(everyone.drop(columns=names, errors="ignore"))
        for name, own in measured.items()
    }
    return in_order(tables), names
