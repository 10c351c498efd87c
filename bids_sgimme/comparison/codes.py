"""Decide whether a column of whole numbers holds the codes of groups, or a score."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from bids_sgimme.comparison.covariates import Adjustment, as_names, require_columns
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import words_of
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import is_categorical

#: So few whole numbers could be codes whatever they are, and so many if they count up from 0 or 1.
FEW_VALUES, MAX_COUNTED = 5, 10

_QUANTITIES = {"age", "years", "months", "weeks", "days", "iq", "score", "total", "sum", "count"}
_GROUPS = {"group", "grp", "dx", "diagnosis", "arm", "cohort", "race", "ethnicity", "batch"}
_GROUPS |= {"type", "subtype", "class", "category", "condition", "genotype", "code"}


def could_be_codes(column: "pd.Series[Any]") -> bool:
    """Say whether numbers could stand for three groups or more as well as for amounts."""
    if is_categorical(column) or confound_of(column.name):
        return False
    known, words = column.dropna().astype(float), set(words_of(column.name).split())
    count = known.nunique()
    if count < 3 or 2 * count > len(known) or (known % 1 != 0).any():
        return False
    if words & _GROUPS and not words & (_QUANTITIES - {"age"}) and not {"age", "at"} <= words:
        return True
    is_counted = (
        count <= MAX_COUNTED and known.min() in (0, 1) and known.max() - known.min() < count
    )
    return (count <= FEW_VALUES or is_counted) and not words & _QUANTITIES


def as_scores(table: pd.DataFrame, used: Iterable[str], adjustment: Adjustment) -> Adjustment:
    """Take as scores those of the ``used`` columns that are not said to hold codes, unasked."""
    named = [*as_names(adjustment.categorical), *as_names(adjustment.continuous)]
    scores = [
        name for name in used if name in table and name not in named and could_be_codes(table[name])
    ]
    return replace(adjustment, continuous=[*as_names(adjustment.continuous), *scores])


def with_types(table: pd.DataFrame, used: Iterable[str], adjustment: Adjustment) -> pd.DataFrame:
    """Make groups of the columns that are said to hold them. Ask about any other that could."""
    categorical, continuous = as_names(adjustment.categorical), as_names(adjustment.continuous)
    require_columns(table, [*categorical, *continuous])
    for name in continuous:
        if name in categorical or not pd.api.types.is_numeric_dtype(table[name].infer_objects()):
            raise UsageError(
                f"{name} cannot be continuous: it holds text, or is also named as categorical.",
                Reason("a column that is to be continuous holds categories"),
            )
    for name in used:
        if name not in (*categorical, *continuous) and could_be_codes(table[name]):
            values = ", ".join(f"{value:g}" for value in sorted(table[name].dropna().unique())[:12])
            raise UsageError(
                f"{name} has the values {values}, which could be the codes of groups or a score. "
                f"Add --categorical {name} to compare groups, or --continuous {name} to fit a "
                f"slope. In Python, give categorical=[{name!r}] or continuous=[{name!r}].",
                Reason("{name} could hold the codes of groups or a score", name=Named(name)),
            )
    return table.astype(dict.fromkeys(categorical, "category"))
