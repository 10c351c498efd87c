"""The mean strength of the clearest connections in each condition, for the report's figure."""

import pandas as pd

from bids_sgimme.comparison.results import NetworkComparison
from bids_sgimme.comparison.sample import figure_groups
from bids_sgimme.core.privacy import MIN_CATEGORY

CLEAREST = 3
_KEYS = ["first", "second", "lag"]


def course_of(result: NetworkComparison, connections: pd.DataFrame) -> pd.DataFrame:
    """Return each group's unadjusted mean in each condition, from (scan, connection) strengths."""
    design = result.design
    clearest = result.connections.sort_values("p", kind="stable")[_KEYS].drop_duplicates()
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
