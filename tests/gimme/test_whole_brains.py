"""The search among many regions, and the shortcuts that make it affordable."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from bids_sgimme import SGIMME
from bids_sgimme.gimme.inputs.moments import measure_pairs
from bids_sgimme.gimme.refined.cycles import closing_paths
from bids_sgimme.gimme.refined.pooling import empirical_null, may_exceed, pool_evidence
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.networks import is_stationary
from tests.gimme.scoring import score

SEEDS = st.integers(0, 2**32)


def test_the_paths_of_220_regions_are_found():
    paths = {"group_paths": 220, "individual_paths": 20, "strength": 0.3}
    sample = simulate_sgimme(n_people=6, n_subgroups=1, n_regions=220, n_timepoints=1200, **paths)
    assert all(is_stationary(own) and np.count_nonzero(own) == 460 for own in sample.weights)
    found = score(SGIMME(subgroups=False).fit(sample.series), sample)
    assert min(value for name, value in found.items() if "path" in name) > 95


@given(SEEDS, st.integers(1, 12))
def test_no_cell_whose_median_is_large_enough_is_passed_over(seed, count):
    rng = np.random.default_rng(seed)
    partial, least = rng.normal(0, 0.2, (count, 4, 8)), rng.uniform(0, 0.2, (4, 8))
    size = pool_evidence(partial.reshape(count, -1), np.full(count, 100.0), 0.05, 0.75).size
    assert may_exceed(partial, least).ravel()[size > least.ravel()].all()
    assert not may_exceed(partial, least + 2).any()


@given(SEEDS, st.sampled_from([5, 7, 8]))
def test_the_empirical_null_is_made_of_medians(seed, count):
    rng = np.random.default_rng(seed)
    partial, n = rng.uniform(-1, 1, (count, 2001)), rng.uniform(30, 900, count)
    z = np.arctanh(0.999 * partial) * np.sqrt(n)[:, None]
    centre, spread = empirical_null(partial, n)
    assert centre == pytest.approx(np.median(z, axis=0), abs=1e-3)
    assert spread == pytest.approx(np.median(np.abs(z - centre)) / 0.6745, rel=2e-3)


@given(SEEDS, st.integers(2, 40))
def test_a_path_closes_a_cycle_if_its_target_leads_to_its_source(seed, p):
    paths = np.random.default_rng(seed).random((p, p)) < 1.2 / p
    leads = np.isfinite(shortest_path(paths, unweighted=True)) & ~np.eye(p, dtype=bool)
    assert (closing_paths(paths) == leads.T).all()


def test_pairs_give_their_correlations_unless_a_cell_is_missing():
    pairs, (correlation, sd) = np.random.default_rng(0).normal(3, 2, (50, 4)), np.empty((2, 4, 4))
    assert measure_pairs(pairs.copy(), correlation, sd[0])
    assert correlation == pytest.approx(np.corrcoef(pairs.T))
    assert sd[0] == pytest.approx(pairs.std(axis=0))
    assert not measure_pairs(pairs[:, [0, 1, 2, 2]].copy(), correlation, sd[0])
    pairs[3, 1] = np.nan
    assert not measure_pairs(pairs, correlation, sd[0]) and np.isnan(pairs).sum() == 1
