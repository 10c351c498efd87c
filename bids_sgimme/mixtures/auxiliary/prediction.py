"""What dividing people costs: how well classes predict an outcome, beside the indicators."""

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.mixtures.auxiliary.variables import coded

#: A ridge penalty just large enough to predict a person who is alone in a class.
_RIDGE = 1e-3


def _left_out_error(predictors: Floats, y: Floats) -> float:
    """Return the squared error of a linear regression that leaves out each person in turn."""
    x, y = predictors - predictors.mean(axis=0), y - y.mean(axis=0)
    x /= x.std(axis=0) + 1e-12
    weights = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T).T
    leverage = 1 / len(y) + np.vecdot(x, weights)
    return float(np.square((y - x @ (weights.T @ y)) / (1 - leverage[:, None])).sum())


def prediction_table(outcomes: pd.DataFrame, labels: Ints, indicators: Floats) -> pd.DataFrame:
    """Return each outcome's cross-validated R², from people's classes and from their indicators.

    The categories of an outcome are predicted as 0 or 1, and their squared errors are added.
    """
    classes, rows = (labels[:, None] == np.unique(labels)).astype(float), []
    for name, column in outcomes.items():
        seen = column.notna().to_numpy()
        y, shares = coded(column, "outcome")[0][seen], [np.nan, np.nan]
        if len(y) > 2 and np.ptp(y, axis=0).any():
            chance = _left_out_error(np.empty((len(y), 0)), y)
            shares = [1 - _left_out_error(x[seen], y) / chance for x in (classes, indicators)]
        rows.append((name, len(y), *shares))
    return pd.DataFrame(rows, columns=["variable", "n", "r2_classes", "r2_indicators"])
