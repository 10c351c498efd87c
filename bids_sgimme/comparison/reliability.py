"""Test–retest reliability of measures that were taken twice or more."""

from itertools import combinations

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Floats

#: Fewer complete people than this give no intraclass correlation.
MIN_PEOPLE = 3


def intraclass(measures: Floats, alpha: float = 0.05) -> pd.DataFrame:
    """Return each measure's ICC(3,1) with its interval, and ICC(2,1), after Shrout and Fleiss.

    ``measures`` is (condition, person, measure); those who lack a condition are left out. ``icc``
    is consistency, which a change common to everyone does not lower, and ``icc_agreement`` is
    absolute agreement, which it does.
    """
    values = measures[:, np.isfinite(measures).all(axis=(0, 2))]
    k, n, n_measures = values.shape
    columns = ["icc", "ci_low", "ci_high", "icc_agreement"]
    if n < MIN_PEOPLE:
        return pd.DataFrame(np.nan, range(n_measures), columns).assign(n_people=n)
    values = values - values.mean(axis=(0, 1))
    people, conditions = values.mean(axis=0), values.mean(axis=1, keepdims=True)
    between = k * (people**2).sum(axis=0) / (n - 1)
    shift = n * (conditions**2).sum(axis=(0, 1)) / (k - 1)
    df = (n - 1) * (k - 1)
    error = ((values - people - conditions) ** 2).sum(axis=(0, 1)) / df
    between = np.where(between + error > 0, between, np.nan)
    bounds = scipy.stats.f.isf(alpha / 2, n - 1, df), 1 / scipy.stats.f.isf(alpha / 2, df, n - 1)
    iccs = [(between - f * error) / (between + (k - 1) * f * error) for f in (1, *bounds)]
    iccs.append((between - error) / (between + (k - 1) * error + k * (shift - error) / n))
    return pd.DataFrame(dict(zip(columns, iccs, strict=True))).assign(n_people=n)


def _profiles(values: Floats) -> Floats:
    """Return how each person departs from the sample, at unit length."""
    values = values - values.mean(axis=0)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)


def recognition(measures: Floats, conditions: list[str]) -> pd.DataFrame:
    """For each pair of conditions, return how often a scan is most like its owner's other one."""
    rows, present = [], np.isfinite(measures[:, :, 0])
    for a, b in combinations(range(len(conditions)), 2):
        both = present[a] & present[b]
        alike = _profiles(measures[a, both]) @ _profiles(measures[b, both]).T
        own = np.arange(len(alike))
        share = np.mean([alike.argmax(axis=0) == own, alike.argmax(axis=1) == own])
        rows.append([conditions[a], conditions[b], len(own), share, 1 / len(own)])
    return pd.DataFrame(rows, columns=["first", "second", "n_people", "recognised", "chance"])
