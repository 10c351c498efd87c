"""Check a long table of visits, and put it in the forms that the methods take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.mixtures.fitting.model import MAX_ROWS
from bids_sgimme.mixtures.profiles.indicators import MAX_VALUES, as_numbers, check_varies

MAX_ALIGNED_VISITS = 100


@dataclass(frozen=True)
class Visits:
    """The visits that have a time and a value, sorted by person and time."""

    ids: "pd.Index"  #: everyone in the table, sorted, even those without such a visit
    person: Ints  #: each visit's position in ``ids``
    time: Floats
    y: Floats
    label: "pd.Series | None"  #: what the table calls each visit, if it says
    ids_as_given: "pd.Index"  #: the same people, in the order in which they first appear
    untimed: "pd.Series"  #: by person, the number of values that were dropped for lack of a time

    def given_rows(self, rows: Ints) -> Ints:
        """Turn positions in ``ids`` into positions in ``ids_as_given``."""
        return self.ids_as_given.get_indexer(self.ids[rows])

    def table(self) -> pd.DataFrame:
        """Return the visits as a long table."""
        columns = {"participant_id": self.ids[self.person], "time": self.time, "value": self.y}
        return pd.DataFrame(columns)

    def exclusions(self) -> pd.DataFrame:
        """Return who, and whose visits, could not be used, and why."""
        absent = self.ids.delete(np.unique(self.person))
        rows = [(name, "participant", "No visit has both a time and a value.") for name in absent]
        for name, count in self.untimed.drop(absent, errors="ignore").items():
            rows.append((name, "visit", f"{count} of the visits with a value had no time."))
        return pd.DataFrame(rows, columns=["participant_id", "excluded", "reason"])

    def by_visit(self) -> tuple[pd.DataFrame, str]:
        """Return person × visit values, in order of time, and how visits were lined up."""
        most = np.bincount(self.person).max()
        if most > MAX_ALIGNED_VISITS or most * len(self.ids) > MAX_VALUES:
            raise DataError(
                Reason(
                    "too many visits",
                    "Somebody has {most:,} visits, and at most {limit} can be lined up, with "
                    "{values:,} values in all.",
                    most=most,
                    limit=MAX_ALIGNED_VISITS,
                    values=MAX_VALUES,
                )
            )
        order = pd.Series(self.time).groupby(self.person).cumcount() + 1
        keys, how = order.to_numpy(), "their order in time"
        if len(np.unique(self.time)) <= 2 * most:
            keys, how = self.time, "their time"
        elif self.label is not None and self.label.notna().all():
            named = pd.DataFrame({"person": self.person, "label": self.label.to_numpy()})
            if not named.duplicated().any() and self.label.nunique() <= 2 * most:
                keys, how = self.label.to_numpy(), "their label"
        codes, names = pd.factorize(keys, sort=True)
        values = np.full((len(self.ids), len(names)), np.nan)
        values[self.person, codes] = self.y
        ranked = np.argsort(order.groupby(codes).mean().to_numpy(), kind="stable")
        if how == "their time":
            ranked = np.arange(len(names))
        return pd.DataFrame(values[:, ranked], columns=[f"visit {v}" for v in names[ranked]]), how


def from_wide(values: Floats) -> pd.DataFrame:
    """Return a row per visit, given person × visit values at the times 0, 1, 2 and so on."""
    person, time = np.indices(values.shape).reshape(2, -1)
    return pd.DataFrame({"participant_id": person, "time": time, "y": values.ravel()})


def _require(long: Any, names: list[str]) -> pd.DataFrame:
    if not isinstance(long, pd.DataFrame):
        raise DataError("Give a DataFrame with one row per visit: person, time and outcome.")
    if len(long) > MAX_ROWS:
        raise DataError(f"The table has {len(long):,} rows. The limit is {MAX_ROWS:,}.")
    if names[0] not in long and names[0] in long.index.names:
        long = long.reset_index()
    for name in names:
        if (found := list(long.columns).count(name)) != 1:
            raise DataError(
                f"The table has {'more than one' if found else 'no'} column {name}. Its columns "
                f"are {', '.join(map(str, long.columns))}."
            )
    if len(set(names)) < len(names):
        raise DataError(f"The id, time and outcome must be different columns, not {names}.")
    if long[names[0]].isna().any():
        raise DataError(f"A row has no {names[0]}. Give every visit its person.")
    return long


def as_visits(
    long: Any, id: str, time: str, outcome: str, visit: str | None = None, to_fit: bool = True
) -> Visits:
    """Check a table with one row per visit; ``to_fit`` a model, times and values must vary."""
    long = _require(long, [id, time, outcome, *([visit] if visit else [])])
    t, y = as_numbers(long[time], "time"), as_numbers(long[outcome], "outcome")
    person, ids = pd.factorize(long[id], sort=True)
    order = np.lexsort((t, person))
    twice = order[1:][(np.diff(person[order]) == 0) & (np.diff(t[order]) == 0)]
    if len(twice):
        raise DataError(
            f"{ids[person[twice[0]]]} has repeated rows at {time} {t[twice[0]]:g}. Keep one row "
            "per person and time, or give times that tell the visits apart.",
            Reason("somebody has two values at one time"),
        )
    order = order[np.isfinite(t + y)[order]]
    if to_fit:
        check_varies(y, outcome, "outcome")
        check_varies(t[order], time, "time")
        check_varies(y[order], outcome, "outcome")
    untimed = long[id][np.isnan(t) & np.isfinite(y)].value_counts().sort_index()
    label = long[visit].iloc[order] if visit else None
    ids = pd.Index(np.asarray(ids), name="participant_id")
    return Visits(
        ids, person[order], t[order], y[order], label, ids[pd.unique(person)], untimed[untimed > 0]
    )
