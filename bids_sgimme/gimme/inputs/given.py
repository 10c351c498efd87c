"""Subgroups that the user names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.partitions import UNASSIGNED


def labels_by_id(given: Any, ids: list[str]) -> dict[str, Any]:
    """Take a mapping, a Series, R's table of ids and labels, or a list in the order of the ids."""
    if isinstance(given, pd.DataFrame) and given.shape[1] == 2:
        given = given.set_index(given.columns[0]).iloc[:, 0]
    if isinstance(given, Mapping | pd.Series):
        labels = {str(name): label for name, label in given.items()}
        if len(labels) < len(given):
            raise UsageError("confirm_subgroups lists a person twice. Give each one label.")
    elif np.ndim(given) == 1 and len(given) == len(ids):
        labels = dict(zip(ids, given, strict=True))
    else:
        raise UsageError("confirm_subgroups must map each participant id to a label.")
    if absent := [name for name in ids if name not in labels]:
        raise UsageError(
            f"confirm_subgroups lacks {absent[0]}. Give everyone a label, or None for no subgroup."
        )
    return labels


def numbered(labels: Mapping[str, Any], ids: list[str]) -> tuple[Ints, list[str | None]]:
    """Return subgroups from 1, in the labels' sorted order, and each person's label as text."""
    values = pd.Series([labels[name] for name in ids]).infer_objects()
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        values = values.map(str, na_action="ignore")
    codes, kinds = pd.factorize(values, sort=True)
    if len(kinds) < 2 or np.bincount(codes[codes >= 0]).max() < 2:
        raise UsageError(
            f"The given subgroups have {len(kinds)} different labels for {len(ids)} people. Give "
            "at least two labels, and one of them to two people or more."
        )
    names = [kind if isinstance(kind, str) else f"{kind:.15g}" for kind in kinds]
    return np.where(codes < 0, UNASSIGNED, codes + 1), [names[k] if k >= 0 else None for k in codes]
