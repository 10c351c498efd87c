"""Describe the people of a comparison by group, and the course of their clearest connections."""

from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.covariates import groups_of
from bids_sgimme.core.privacy import MIN_CATEGORY, identifying_columns, pool_rare
from bids_sgimme.core.statistics import is_categorical

EVERYONE = "everyone"
COLUMNS = ["variable", "category", "group", "n", "mean", "sd"]
CLEAREST = 3
_KEYS = ["first", "second", "lag"]


def _printable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    codes, levels = groups_of(pool_rare(column))
    return pd.Series(pd.Categorical.from_codes(codes, levels), column.index)


def figure_groups(design: Design) -> "pd.Series[Any]":
    """Return each person's group in a figure. A score is cut at its median."""
    if (name := design.question.column) is None:
        return pd.Series(EVERYONE, design.table.index)
    column = design.table[name]
    if is_categorical(column):
        codes, levels = groups_of(column)
        return pd.Series(np.array(levels)[codes], column.index)
    halves = np.where(column > column.median(), "higher", "lower")
    return pd.Series([f"{half} {name}" for half in halves], column.index)


def describe_sample(design: Design) -> pd.DataFrame:
    """Count the people and their categories, and give the mean and SD of each number.

    The variables are those of the design. A category or group of fewer than five is not shown.
    """
    table, tested = design.table, design.question.column
    groups, rows = {EVERYONE: table.index}, []
    if tested is not None and is_categorical(table[tested]):
        groups |= table.groupby(_printable(table[tested]), observed=True).groups
        table = table.drop(columns=tested)
    rows += [("people", None, group, len(ids), None, None) for group, ids in groups.items()]
    for name, column in table.drop(columns=list(identifying_columns(table))).items():
        if is_categorical(column, design.covariates.get(name)):
            shown = _printable(column)
            # Counts of the only category that may be shown would give the others away.
            for level in shown.cat.categories if shown.nunique() > 1 else ():
                counts = {group: (shown[ids] == level).sum() for group, ids in groups.items()}
                rows += [(name, level, group, n, None, None) for group, n in counts.items()]
            continue
        for group, ids in groups.items():
            if (own := column[ids].astype(float)).count() >= MIN_CATEGORY:
                rows.append((name, None, group, own.count(), own.mean(), own.std()))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"mean": float, "sd": float})


def course_of(design: Design, effects: pd.DataFrame, connections: pd.DataFrame) -> pd.DataFrame:
    """Return each group's unadjusted mean in each condition, for the clearest ``connections``."""
    clearest = effects.sort_values("p", kind="stable")[_KEYS].drop_duplicates()
    table = connections.reindex(design.scans)[pd.MultiIndex.from_frame(clearest[:CLEAREST])]
    people, conditions = (table.index.get_level_values(k) for k in range(2))
    groups = figure_groups(design).reindex(people).to_numpy()
    in_order = pd.Categorical(conditions, design.question.conditions)
    parts = {
        key: values.groupby([groups, in_order], observed=True).agg(
            n_people="count", mean="mean", se="sem"
        )
        for key, values in table.items()
    }
    course = pd.concat(parts, names=[*_KEYS, "group", "condition"]).reset_index()
    return course[course["n_people"] >= MIN_CATEGORY]
