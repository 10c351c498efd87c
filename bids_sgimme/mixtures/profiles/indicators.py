"""Check a table of indicators, and put it in the form that the models take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.mixtures.fitting.model import MAX_ROWS

MAX_INDICATORS = 200
MAX_VALUES = 20_000_000


def as_numbers(column: "pd.Series", role: str) -> Floats:
    """Return a column as floats, NaN where missing, or say why it is not numeric."""
    reason = Reason("{name} holds something other than numbers", name=Named(column.name))
    if column.dtype.kind in "mMc":
        message = f"The {role} {column.name} holds {column.dtype}. Convert it to numbers."
        raise DataError(message, reason)
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    text = np.isnan(values) & column.notna().to_numpy()
    if text.any():
        raise DataError(
            f"The {role} {column.name} holds text, such as {column[text].iloc[0]!r}. Make it "
            "numeric, with n/a for missing values, or choose another column.",
            reason,
        )
    if (np.abs(values) > 1e150).any():
        message = f"The {role} {column.name} holds an infinite value. Replace it with n/a."
        raise DataError(message, reason)
    return np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN that makes NumPy warn


def check_varies(values: Floats, name: str, role: str) -> None:
    """Refuse a column that is empty or constant."""
    seen = values[~np.isnan(values)]
    if not len(seen):
        message = f"The {role} {name} has no values. Fill it in, or choose another column."
        raise DataError(message, Reason("{name} has no values", name=Named(name)))
    if np.ptp(seen) <= 1e-12 * np.abs(seen).max():
        raise DataError(
            f"The {role} {name} is constant ({seen[0]:g}), so it tells nobody apart. "
            "Leave it out, or choose another column.",
            Reason("{name} is constant", name=Named(name)),
        )


def as_frame(table: Any) -> pd.DataFrame:
    """Return a table with distinct text names, indexed by ``participant_id`` if it has one."""
    if not isinstance(table, pd.DataFrame | pd.Series) and np.ndim(table) == 2:
        table = pd.DataFrame(table).rename(columns=lambda j: f"V{j + 1}")
    elif not isinstance(table, pd.DataFrame | pd.Series | dict):
        raise DataError("Give a table with one row per person and one column per variable.")
    frame = pd.DataFrame(table).rename(columns=str)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise DataError(
            f"Two columns are named {twice}. Give each its own name.",
            Reason("two columns have one name"),
        )
    if "participant_id" in frame:
        frame = frame.set_index("participant_id")
    if frame.index.name == "participant_id" and frame.index.has_duplicates:
        twice = frame.index[frame.index.duplicated()][0]
        raise DataError(
            f"{twice} has two rows. Keep one row per person.", Reason("a person has two rows")
        )
    return frame


@dataclass(frozen=True)
class Indicators:
    """People with at least one value, sorted by their gaps and values, so that order is moot."""

    z: Floats  #: person × indicator, NaN where missing; raw = centre + scale × z
    rows: Ints  #: each person's row in the table
    index: "pd.Index"  #: of the whole table
    names: list[str]
    centre: Floats
    scale: Floats  #: negative for a reversed indicator
    #: Whether results are in z-scores; if not, they are in the table's units.
    standardized: bool
    n_winsorized: int = 0

    @property
    def origin(self) -> Floats:
        """What z = 0 is in the units of the results."""
        return np.zeros(len(self.names)) if self.standardized else self.centre * np.sign(self.scale)

    @property
    def unit(self) -> Floats:
        """What one unit of z is in the units of the results."""
        return np.ones(len(self.names)) if self.standardized else np.abs(self.scale)

    @cached_property
    def distinct(self) -> Floats:
        """The distinct rows, with gaps at the mean."""
        return np.unique(np.nan_to_num(self.z), axis=0)

    @cached_property
    def columns(self) -> tuple[Floats, Floats]:
        """Indicator × person values with 0 in the gaps; and 1 where seen, if there are gaps."""
        gaps = np.isnan(self.z.T)
        seen = np.ascontiguousarray(~gaps if gaps.any() else gaps[:0], dtype=float)
        return np.ascontiguousarray(np.nan_to_num(self.z.T)), seen

    def subset(self, rows: Ints) -> Self:
        """Return some of the people, given in rising order."""
        return replace(self, z=self.z[rows], rows=self.rows[rows])

    def rescaled(self, values: Floats, index: "pd.Index") -> Self:
        """Return a table of raw values on this one's scale."""
        z = (values - self.centre) / self.scale
        gaps = np.isnan(z)
        rows = np.lexsort((*np.nan_to_num(values).T, *gaps.T))
        rows = rows[~gaps[rows].all(axis=1)]
        return replace(self, z=z[rows], rows=rows, index=index)


def as_values(frame: pd.DataFrame) -> Floats:
    """Return person × indicator numbers, within the limits of size."""
    n, size = frame.shape
    if not size or not n:
        raise DataError(
            "The table has no indicators, or no people. Give at least one of each.",
            Reason("there are no indicators, or no people"),
        )
    if size > MAX_INDICATORS or n > min(MAX_ROWS, MAX_VALUES // size):
        raise DataError(
            f"The table has {n:,} rows and {size:,} indicators. The limits are {MAX_ROWS:,} rows, "
            f"{MAX_INDICATORS} indicators and {MAX_VALUES:,} values. Choose fewer.",
            Reason("the table is too large"),
        )
    return np.column_stack([as_numbers(frame[name], "indicator") for name in frame.columns])


def _moments(values: Floats) -> tuple[Floats, Floats]:
    ordered = np.sort(values, axis=0)  # so that not even rounding depends on the rows' order
    return np.nanmean(ordered, axis=0), np.nanstd(ordered, axis=0, ddof=1)


def as_indicators(
    table: Any,
    standardize: bool = True,
    reverse: Sequence[str] = (),
    winsorize: float | None = None,
    one_scale: bool = False,
) -> Indicators:
    """Check and standardise a table. With ``one_scale``, columns keep their relative sizes."""
    frame = as_frame(table)
    names, values = list(frame.columns), as_values(frame)
    for name, column in zip(names, values.T, strict=True):
        check_varies(column, name, "indicator")
    if unknown := [name for name in reverse if name not in names]:
        raise UsageError(
            f"{unknown[0]} is to be reversed, but the indicators are {names}.",
            Reason("a column to reverse is no indicator"),
        )
    centre, scale = _moments(values)
    n_winsorized = 0
    if winsorize is not None:
        n_winsorized = int((np.abs(values - centre) > winsorize * scale).sum())
        values = values.clip(centre - winsorize * scale, centre + winsorize * scale)
        centre, scale = _moments(values)
    if one_scale:
        scale = np.full(len(names), scale.mean())
    scale = np.where([name in reverse for name in names], -scale, scale)
    nobody = np.empty(0, int)
    blank = Indicators(values, nobody, frame.index, names, centre, scale, standardize, n_winsorized)
    return blank.rescaled(values, frame.index)
