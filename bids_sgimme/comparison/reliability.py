"""Test–retest reliability of measures that were taken twice or more."""

from itertools import combinations

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.comparison.driver import Tester
from bids_sgimme.comparison.strengths import Strengths
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.gimme.subgroups import find_subgroups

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


def _stacked(strengths: Strengths) -> Floats:
    """Return a (condition, person, connection) array, NaN where a person lacks a condition."""
    ids = sorted(set().union(*strengths.present.values()))
    return np.stack([table.reindex(ids).to_numpy() for table in strengths.tables.values()])


def reliability(strengths: Strengths, alpha: float) -> pd.DataFrame:
    """Return each connection's intraclass correlations across the conditions."""
    return strengths.description.connections.join(intraclass(_stacked(strengths), alpha))


def agreement(strengths: Strengths, tester: Tester) -> pd.DataFrame:
    """Say for each pair of conditions whether people, and their subgroups, are recognised."""
    labels = {
        name: pd.Series(find_subgroups(own.to_numpy(), tester.alpha, tester.seed)[1], own.index)
        for name, own in strengths.tables.items()
    }
    table, rows = recognition(_stacked(strengths), list(labels)), []
    for first, second in zip(table["first"], table["second"], strict=True):
        one, other = labels[first].align(labels[second], join="inner")
        counts = labels[first].max(), labels[second].max()
        rows.append((*counts, adjusted_rand(one, other) if max(counts) > 1 else np.nan))
    columns = ["subgroups_first", "subgroups_second", "adjusted_rand"]
    return table.join(pd.DataFrame(rows, columns=columns))
