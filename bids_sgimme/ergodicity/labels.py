"""Sites and groups as callers give them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.series import Series

#: A label by participant id; or labels in the order of people who were given as a list.
Labels: TypeAlias = Mapping[Any, Any] | Sequence[Any] | np.ndarray | pd.Series


def by_id(labels: Labels | None, series: Series, name: str) -> Labels | None:
    """Refuse bare labels for named people if the order given is not the sorted order."""
    if labels is None or isinstance(labels, Mapping | pd.Series) or not isinstance(series, Mapping):
        return labels
    numbered = all(isinstance(key, int | np.integer) for key in series)
    if list(series) != sorted(series, key=int if numbered else str):
        raise DataError(
            f"{name} is a list, and could follow either the order of the series or that of the "
            "sorted ids. Pass a dict from participant id to label."
        )
    return labels


def labels_of(labels: Labels | None, ids: list[str], name: str) -> dict[str, Any]:
    """Return the labels of ``ids``. People without one are left out."""
    if labels is None:
        return {}
    if isinstance(labels, Mapping | pd.Series):
        given = {str(key): label for key, label in labels.items()}
        if given.keys().isdisjoint(ids):
            raise DataError(f"{name} names none of the people, such as {ids[0]}. Key it by id.")
    elif isinstance(labels, str) or len(labels) != len(ids):
        raise DataError(f"{name} must have one label for each of the {len(ids)} people.")
    else:
        given = dict(zip(ids, labels, strict=True))
    return {key: given[key] for key in ids if not pd.isna(given.get(key))}


def members_by_label(labels: Sequence[Any]) -> dict[Any, Ints]:
    """Return the positions of each label but None: numbers in order, then text."""
    members = defaultdict(list)
    for position, label in enumerate(labels):
        if label is not None:
            members[label.item() if isinstance(label, np.generic) else label].append(position)
    order = sorted(
        members, key=lambda x: (0, x, "") if isinstance(x, int | float) else (1, 0, str(x))
    )
    return {label: np.array(members[label]) for label in order}
