"""QC-FC and the distance of a run's network from the others'."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bids_sgimme.quality.measures import (
    MAX_PAIRS,
    connectivity,
    motion_correlation,
    network_distances,
    region_pairs,
)


def qcfc(networks, motion, distances, sites=None, families=None):
    n = len(motion)
    sites, families = (
        np.zeros(n, int) if sites is None else sites,
        np.arange(n) if families is None else families,
    )
    return motion_correlation(networks, motion, distances, sites, families, seed=0)


@given(st.integers(0, 999))
def test_connectivity_is_numpys_over_the_uncensored_rows_of_centred_runs(seed):
    rng = np.random.default_rng(seed)
    runs = [rng.normal(k, 1, (30, 4)) for k in (0, 50)]
    runs[0][rng.choice(30, 5)] = np.nan
    kept = [run[~np.isnan(run[:, 0])] for run in runs]
    expected = np.corrcoef(np.vstack([run - run.mean(axis=0) for run in kept]).T)
    pairs = region_pairs(list("abcd"))
    np.testing.assert_allclose(np.tanh(connectivity(runs, pairs)), expected[pairs])


def test_the_same_pairs_are_sampled_in_any_order_of_the_regions():
    names = np.array([f"region {k}" for k in range(120)])
    found = [
        {*zip(*(own[at] for at in region_pairs(own)), strict=True)} for own in (names, names[::-1])
    ]
    assert found[0] == found[1] and len(found[0]) == MAX_PAIRS


def test_a_run_is_measured_against_the_used_runs_of_other_people():
    networks = np.array([[0.0, 0], [2, 2], [4, 4], [7, 7], [100, 100]])
    used = np.array([True, True, True, True, False])
    found = network_distances(networks, ["a", "a", "b", "c", "d"], used)
    np.testing.assert_allclose(found, [5.5, 3.5, 0, 4.5, 96])


def test_a_planted_artefact_between_near_regions_is_found_as_scipy_measures_it():
    rng = np.random.default_rng(0)
    motion, distances = rng.gamma(2, 0.1, 60), rng.uniform(10, 150, 45)
    networks = rng.normal(0, 0.1, (60, 45)) + np.outer(motion, np.exp(-distances / 50))
    found = qcfc(networks, motion, distances)
    r = stats.pearsonr(networks, motion[:, None], axis=0).statistic
    np.testing.assert_allclose(found.r, r)
    assert found.median == pytest.approx(np.median(np.abs(r)))
    assert found.chance == pytest.approx(0.6745 / np.sqrt(59), rel=0.1)
    assert found.distance_dependence == pytest.approx(stats.spearmanr(r, distances).statistic)
    assert max(found.p, found.distance_p) <= 0.002 and found.distance_dependence < -0.5


def test_sites_and_dependent_connections_raise_no_false_alarms():
    rng, sites, alarms = np.random.default_rng(1), np.repeat([0, 1], 15), []
    distances = rng.uniform(10, 150, 20)
    for _ in range(100):
        shared = np.outer(rng.normal(size=30) + 3 * sites, distances / 100)
        found = qcfc(
            shared + rng.normal(0, 0.3, (30, 20)), rng.gamma(2, 0.1, 30) + sites, distances, sites
        )
        alarms.append([found.p <= 0.05, found.distance_p <= 0.05])
    assert np.mean(alarms, axis=0).max() <= 0.11  # the 99th percentile at a level of 5%


def test_few_people_or_equal_motion_give_no_correlation():
    networks, distances = np.random.default_rng(0).normal(size=(12, 6)), np.full(6, np.nan)
    assert qcfc(networks, np.full(12, 0.1), distances) is None
    assert qcfc(networks, np.r_[np.arange(9.0), [np.nan] * 3], distances) is None
    assert np.isnan(qcfc(networks, np.arange(12.0), distances).distance_p)
