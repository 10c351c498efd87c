"""Turn the time series that callers pass into one validated form."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.limits import MAX_TIME_POINTS, check_size
from bids_sgimme.core.messages import listed

#: Variation below this share of a series' size is rounding error.
FLAT = 1e-11
#: An id mapped to a time × variable table or to a list of them; or a plain list of people.
Series = Mapping[Any, Any] | Sequence[Any] | np.ndarray


@dataclass(frozen=True)
class Repair:
    """A fault in a person's series that was mended."""

    fault: str
    participant_id: str
    run: int  #: from 1
    time_point: int | None = None  #: from 1; None if it concerns the whole run


@dataclass(frozen=True)
class Sample:
    """People sorted by id. Each has runs of shape (time, variable), NaN where missing."""

    ids: list[str]
    variables: list[str]
    runs: list[list[Floats]]
    #: Arranged like ``runs``, the rows that were censored as spikes; None if not screened.
    spikes: list[list[Ints]] | None = None
    #: Arranged like ``runs``, a diary's prompt numbers or hours; None if they are unknown.
    times_of_day: list[list[Floats]] | None = None
    #: What ``check_series`` mended; None in a caller's series that it has not yet seen.
    repairs: list[Repair] | None = field(default_factory=list)
    cells_checked: bool = False  #: whether a reader has looked for codes among the values
    night_rows: int | None = None  #: the empty rows of a night, and so the most lags

    def subset(self, people: Sequence[int]) -> Self:
        """Return the people at these positions."""
        ids, times = [self.ids[k] for k in people], self.times_of_day
        kept = set(ids)
        return replace(
            self,
            ids=ids,
            times_of_day=None if times is None else [times[k] for k in people],
            repairs=self.repairs and [own for own in self.repairs if own.participant_id in kept],
            runs=[self.runs[k] for k in people],
            spikes=None if self.spikes is None else [self.spikes[k] for k in people],
        )


def session_key(label: object) -> str:
    """Spell ses-01, 01 and a spreadsheet's 1.0 alike; no session is the empty string."""
    if pd.isna(label) or label == "":
        return ""
    return "ses-" + re.sub(r"^0*(\d+)(\.0)?$", r"\1", str(label).lower().removeprefix("ses-"))


def checked_tr(tr: float | None) -> float:
    """Return a caller's repetition time, if it is one."""
    if tr is None or not 0 < tr < np.inf:
        raise UsageError(f"tr must be a number of seconds above 0, not {tr!r}.")
    return tr


def check_signal(signal: str) -> None:
    """Refuse a kind of signal that is not known."""
    if signal not in ("generic", "bold"):
        raise UsageError(f"signal must be 'generic' or 'bold', not {signal!r}.")


def describe_mismatch(found: Sequence[str], expected: Sequence[str]) -> str:
    """Say how two sets of variable names differ."""
    parts = []
    for verb, names in (
        ("lacks", [name for name in expected if name not in found]),
        ("has extra", [name for name in found if name not in expected]),
    ):
        if names:
            parts.append(f"{verb} {listed(names, 5)}")
    return "; ".join(parts)


def _people(series: Series) -> list[tuple[str, Any]]:
    if isinstance(series, pd.DataFrame) or (isinstance(series, np.ndarray) and series.ndim != 3):
        raise DataError(
            "Got one table. Pass a dict or list with one table per person or, if it holds "
            "everyone's rows, read_series(table)."
        )
    if not isinstance(series, Mapping):
        digits = max(len(str(len(series))), 2)
        return [(f"sub-{k + 1:0{digits}}", runs) for k, runs in enumerate(series)]
    numbered = all(isinstance(key, int | np.integer) for key in series)
    people = [(str(key), series[key]) for key in sorted(series, key=int if numbered else str)]
    if len({name for name, _ in people}) < len(people):
        raise DataError("Two participant ids read the same as text. Give each person their own.")
    return people


def _values(table: Any, name: str) -> Floats:
    if isinstance(table, pd.DataFrame) and isinstance(table.index, pd.DatetimeIndex):
        steps = np.diff(table.index.to_numpy()) / np.timedelta64(1, "s")
        if len(steps) and not 0 < steps.max() <= 1.5 * steps.min():
            raise DataError(
                f"{name}: the times in the index are not evenly spaced, so a lag would cross a "
                "night or a gap. Pass the long table through read_series."
            )
    try:
        if isinstance(table, pd.DataFrame):
            table = table.to_numpy()
            if table.dtype == object:
                table = np.where(pd.isna(table), np.nan, table)
        elif isinstance(table, np.ma.MaskedArray):
            table = np.ma.filled(table.astype(float), np.nan)
        values = np.asarray(table, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name}: the series is not all numbers ({error}). Use NaN for missing values."
        ) from None
    if values.ndim != 2:
        raise DataError(
            f"{name}: the series has shape {values.shape}. Give a table with one row per time "
            "point and one column per variable, or a list of such tables."
        )
    if len(values) > MAX_TIME_POINTS:
        raise DataError(
            f"{name}: {len(values):,} time points are past the limit of {MAX_TIME_POINTS:,} a "
            "run. Shorten or downsample the series."
        )
    return values


def _names(table: Any, width: int, name: str) -> list[str]:
    if not isinstance(table, pd.DataFrame):
        return [f"V{k + 1}" for k in range(width)]
    names = [str(column) for column in table.columns.tolist()]
    if len(set(names)) < width:
        twice = next(column for column in names if names.count(column) > 1)
        raise DataError(f"{name}: two columns are named {twice}. Give each its own name.")
    return names


def as_sample(series: Series | Sample) -> Sample:
    """Sort people by id and align their columns by name."""
    if isinstance(series, Sample):
        return series
    people = _people(series)
    if not people:
        raise DataError("There are no people to analyse. Pass at least one time series.")
    variables: list[str] | None = None
    everyone = []
    for name, tables in people:
        several = isinstance(tables, list | tuple) and (not tables or np.ndim(tables[0]) == 2)
        runs = []
        for table in tables if several else [tables]:
            values = _values(table, name)
            names = _names(table, values.shape[1], name)
            if variables is None:
                variables, first = names, name
                check_size(len(people), len(names))
            if names != variables:
                if set(names) != set(variables):
                    raise DataError(
                        f"{name}: its regions differ from those of {first}: it "
                        f"{describe_mismatch(names, variables)}. Give everyone the same regions."
                    )
                values = np.ascontiguousarray(values[:, [names.index(v) for v in variables]])
            runs.append(values)
        everyone.append(runs)
    return Sample([name for name, _ in people], variables or [], everyone, repairs=None)


def exclusion_table(reasons: dict[str, str], warning: str | None = None) -> pd.DataFrame:
    """Return ids and reasons. Given a ``warning``, also tell the public function's caller."""
    if reasons and warning:
        listed = "\n".join(f"{name}: {why}" for name, why in reasons.items())
        warnings.warn(f"{warning}:\n{listed}", stacklevel=3)
    return pd.DataFrame({"participant_id": list(reasons), "reason": list(reasons.values())})
