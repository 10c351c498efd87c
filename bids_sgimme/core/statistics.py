"""The small statistics that every analysis needs: p values, FDR, categories and matching by id."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.spellings import merge_spellings

#: Singular values under this share of the largest belong to regressors that others repeat.
RANK_TOLERANCE = 1e-6


def monte_carlo_p(n_reached: Any, n_draws: int) -> Any:
    """Return the p value when ``n_reached`` of ``n_draws`` null draws were as extreme as the data.

    The data count as one more draw, so p is never zero (Phipson and Smyth, 2010).
    """
    return (1 + n_reached) / (1 + n_draws)


@overload
def permutation_p(observed: float, null: ArrayLike, tolerance: float = 0.0) -> float: ...
@overload
def permutation_p(observed: Floats, null: ArrayLike, tolerance: ArrayLike = 0.0) -> Floats: ...
def permutation_p(observed: Any, null: ArrayLike, tolerance: Any = 0.0) -> Any:
    """Return the one-sided p value of each statistic against one null; large values are extreme.

    A draw within ``tolerance`` below a statistic counts as a tie. Without a statistic or a draw,
    p is NaN.
    """
    draws = np.sort(np.asarray(null))
    n_reached = len(draws) - np.searchsorted(draws, observed - tolerance)
    p = np.where(
        np.isnan(observed) | (not len(draws)), np.nan, monte_carlo_p(n_reached, len(draws))
    )
    return p if p.ndim else float(p)


def fdr(p_values: ArrayLike) -> Floats:
    """Return Benjamini and Hochberg's q values. A NaN stays NaN, and does not count as a test.

    SciPy's ``false_discovery_control`` gives the same, but importing it slows a whole command.
    """
    p = np.asarray(p_values, float)
    tested = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[tested] * len(tested) / np.arange(1, len(tested) + 1)
    q = np.full(len(p), np.nan)
    q[tested] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return q


def column_means(rows: Floats) -> Floats:
    """Return each column's mean over the values that it has; 0 if it has none."""
    sums = np.einsum("ij->j", rows)
    if not math.isnan(sums.sum()):
        return np.asarray(sums / max(len(rows), 1))
    return np.nansum(rows, axis=0) / np.maximum((~np.isnan(rows)).sum(axis=0), 1)


def correlation_of(scatter: Floats, flat: float = 0.0) -> Floats:
    """Scale centred cross-products, or a stack of them, to a unit diagonal.

    A variable whose own product is at most ``flat`` correlates with no other.
    """
    squares, each = scatter.diagonal(axis1=-2, axis2=-1), np.arange(scatter.shape[-1])
    scale = 1 / np.sqrt(np.where(squares <= flat, np.inf, squares))
    correlation = scatter * (scale[..., :, None] * scale[..., None, :])
    correlation[..., each, each] = 1.0
    return np.asarray(correlation)


def orthonormal(*regressors: Floats) -> Floats:
    """Return an orthonormal basis of some columns or blocks of columns, whatever their units."""
    columns = np.column_stack(regressors)
    norms = np.linalg.norm(columns, axis=0)
    basis, values, _ = np.linalg.svd(columns[:, norms > 0] / norms[norms > 0], full_matrices=False)
    return np.asarray(basis[:, values > RANK_TOLERANCE * values.max(initial=0)])


def is_categorical(column: "pd.Series[Any]", role: str | None = None) -> bool:
    """Say whether a column holds groups: text, two values, or sites and sessions however coded."""
    if (role or confound_of(column.name)) in ("site", "session"):
        return True
    return not pd.api.types.is_numeric_dtype(column.infer_objects()) or column.nunique() == 2


def align(table: Any, ids: Sequence[Any] | pd.Index, name: str) -> pd.DataFrame:
    """Return one row of ``table`` for each id, in their order, and empty where it has none.

    A DataFrame is matched by its column ``participant_id`` or else by its index, and a Series or
    a mapping by its keys; ids are compared as text, and spellings such as HC and hc are merged.
    A list or an array is taken to be in the
    order of ``ids``. ``name`` is what an error calls the table.
    """
    index = pd.Index(ids)
    if isinstance(table, Mapping):
        table = pd.Series(dict(table), dtype=object).infer_objects()
    if not isinstance(table, pd.DataFrame | pd.Series):
        if isinstance(table, str) or not hasattr(table, "__len__") or len(table) != len(index):
            raise DataError(f"{name} must have one entry for each of the {len(index)} people.")
        return pd.DataFrame(table if isinstance(table, np.ndarray) else pd.Series(table)).set_axis(
            index
        )
    table = pd.DataFrame(table)
    if "participant_id" in table.columns:
        table = table.set_index("participant_id")
    table, wanted = table.set_axis(table.index.map(str)), index.map(str)
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise DataError(f"{name} has two rows for {twice}. Keep one row per person.")
    if len(wanted) and not wanted.isin(table.index).any():
        raise DataError(
            f"{name} lists none of the people, such as {wanted[0]}. Index it by their ids, or give "
            "it a column participant_id."
        )
    table = table.reindex(wanted).set_axis(index)
    for k in np.flatnonzero([not pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]):
        table.isetitem(k, merge_spellings(table.iloc[:, k]))
    return table


def align_values(values: Any, ids: Sequence[Any] | pd.Index, name: str) -> dict[Any, Any]:
    """Return one value by id, as ``align`` matches them, for the people who have one."""
    if values is None:
        return {}
    return dict(align(values, ids, name).iloc[:, 0].dropna().items())
