"""Check the model on time points that it has not seen."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.series import Sample
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.description import Description, inverse_of
from bids_sgimme.gimme.model.correlations import MIN_ROWS
from bids_sgimme.gimme.model.design import Design
from bids_sgimme.gimme.model.networks import Networks
from bids_sgimme.gimme.shared_model import SharedModel

#: The share of each person's rows, from the start, that the check's model is fitted to.
TRAINING = 2 / 3
COLUMNS = ("r2_own", "r2_group", "forecast_r2_own", "forecast_r2_group")


def training_rows(rows: Floats) -> Floats:
    """Return the rows that are not held out."""
    return rows[: int(TRAINING * len(rows))]


def _explained(rows: Floats, weights: Floats, precision: Floats) -> tuple[float, float]:
    """Return R² from all else at the same time point and before, and from the past alone."""
    p = len(weights)
    seen, rows = ~np.isnan(rows[:, :p]), np.nan_to_num(rows)
    errors = np.where(seen, rows[:, :p] - rows[:, p:] @ weights.T, 0.0)
    left = np.where(seen, errors @ precision / precision.diagonal(), 0.0)
    total = (rows[:, :p] ** 2).sum()
    return 1 - (left**2).sum() / total, 1 - (errors**2).sum() / total


def held_out_prediction(
    design: Design,
    sample: Sample,
    prior: SharedModel | None = None,
    divide: Callable[[Floats], Ints] | None = None,
) -> pd.DataFrame:
    """Return, per person, how well their own network and the group's predict their last third.

    The whole model is fitted again to everyone's first two thirds, unless a ``prior`` from other
    people is given. ``divide`` finds subgroups, from 1, in the strengths of those two thirds.
    """
    p = len(design.layout.targets)
    if prior is None:
        people = design.correlate(sample, training_rows)
        halves = design.halves(design.some_of(sample), training_rows)
        description = Description.fit(design, people, halves)
        estimates, labels = description.estimates(people), np.ones(len(people), np.int64)
        if divide is not None:
            labels = divide(description.features(estimates))
        pooling = SharedModel.fit(description, estimates, labels).prior
        networks = Networks.of(description, pooling, people, estimates, labels - 1)
    else:
        description, networks = prior.description, prior.networks(sample, training_rows)
    weights, covariance = description.group
    group = weights, inverse_of(covariance)
    values = np.full((len(sample.ids), 2, 2), np.nan)
    for k, rows in enumerate(design.rows(sample)):
        rows, training = rows[:, design.columns], training_rows(rows)[:, design.columns]
        # The whole series gives the units, since a rare rating may hardly vary in one part.
        sd = np.sqrt(column_means(rows**2))
        test = (rows[len(training) + design.layout.lags :] - column_means(training)) / np.where(
            sd > 0, sd, np.nan
        )
        if len(test) > MIN_ROWS and np.nansum(test[:, :p] ** 2) > 0:
            own, precision = (part[0] for part in networks.matrices(np.array([k])))
            values[k, :, 0] = _explained(test, own[:, design.columns[p:] - p], precision)
            values[k, :, 1] = _explained(test, *group)
    table = pd.DataFrame(values.reshape(-1, 4), columns=COLUMNS)
    table.insert(0, "participant_id", sample.ids)
    return table if design.lagged else table.drop(columns=list(COLUMNS[2:]))
