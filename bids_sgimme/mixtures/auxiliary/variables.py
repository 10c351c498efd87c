"""Line auxiliary variables up with the classes, and measure how often people are misclassified."""

from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import align
from bids_sgimme.mixtures.fitting.model import EMPTY
from bids_sgimme.mixtures.profiles.indicators import as_frame, as_numbers

MAX_LEVELS = 30
#: The classification matrix is as good as singular below this singular value.
SINGULAR = 0.05


class UnclearClassesError(DataError):
    """The classes overlap too much to correct for misclassification."""


def aligned(table: Any, people: "pd.Index") -> pd.DataFrame:
    """Return a table's rows for ``people``: by id or index, or in order for an array."""
    name = "The table of outcomes or covariates"
    if not isinstance(table, pd.DataFrame | pd.Series | dict):
        values = np.asarray(table).reshape(len(table), -1)
        return align(values, people, name).set_axis(as_frame(values).columns, axis=1)
    frame = as_frame(table)
    if frame.index.equals(people):
        return frame
    # Row numbers could pass for numeric ids, and give everyone a neighbour's values.
    if people.name and not frame.index.name and frame.index.dtype.kind == "i":
        raise DataError(
            f"The auxiliary variables do not name the people, such as {people[0]}. Give them a "
            "column participant_id, or the index of the table that was fitted."
        )
    return align(frame, people, name)


def occupied(posteriors: pd.DataFrame) -> pd.DataFrame:
    """Drop the people who were not classified, and the empty classes."""
    kept = posteriors.loc[posteriors.notna().all(axis=1), posteriors.sum() >= EMPTY]
    if kept.shape[1] < 2:
        raise UnclearClassesError(
            Reason("there is one class", "There is one class, so there is nothing to compare.")
        )
    return kept.div(kept.sum(axis=1), axis=0).fillna(1 / kept.shape[1])


def classification_matrix(posteriors: Floats) -> Floats:
    """Return D: for each true class (row), the chance of being assigned to each (column)."""
    assigned = np.eye(posteriors.shape[1])[posteriors.argmax(axis=1)]
    matrix = posteriors.T @ assigned / posteriors.sum(axis=0)[:, None]
    if np.linalg.svd(matrix, compute_uv=False)[-1] < SINGULAR:
        raise UnclearClassesError(
            Reason(
                "the classes overlap too much",
                "The classes overlap so much that one of them is hardly ever assigned, and "
                "misclassification cannot be corrected. Use fewer classes, or pseudo-class draws.",
            )
        )
    return matrix


def coded(column: "pd.Series", role: str) -> tuple[Floats, list[str | None]]:
    """Return numbers as one column, and categories as a 0/1 column for each level."""
    numbers = pd.to_numeric(column, errors="coerce").notna().sum()
    if not isinstance(column.dtype, pd.CategoricalDtype) and 2 * numbers >= column.count():
        return as_numbers(column, role)[:, None], [None]
    codes, levels = pd.factorize(column.astype("str").where(column.notna()), sort=True)
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"The {role} {column.name} is text with {len(levels)} different values, and the limit "
            f"is {MAX_LEVELS}. Merge categories, or choose another column.",
            Reason("{name} has too many categories", name=Named(column.name)),
        )
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(levels))), [*levels]
