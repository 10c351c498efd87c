"""The search among many regions, and the shortcuts that make it affordable."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme import SGIMME
from bids_sgimme.gimme.inputs.moments import measure_pairs
from bids_sgimme.gimme.refined.pooling import Criteria, may_exceed, null_spread
from bids_sgimme.settings.gimme import Gimme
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
    partial = rng.normal(0, 0.2, (count, 32)) * (rng.random((count, 32)) < 0.8)
    n, families = np.full(count, 100.0), np.arange(count)
    _, size = Criteria(Gimme(), 32).test_shared(partial, n, families, in_subgroup=False)
    assert may_exceed(partial, 0.1)[size > 0.1].all()
    assert not may_exceed(partial, 2.0).any()


@pytest.mark.parametrize("cells", [500, 20_000])
@pytest.mark.parametrize("spread", [0.5, 2.0])
def test_the_null_spread_is_that_of_people_about_each_cell(cells, spread):
    rng, n = np.random.default_rng(0), np.full(200, 10_000.0)
    partial = rng.uniform(-0.1, 0.1, cells) + rng.normal(0, spread / 100, (200, cells))
    assert null_spread(partial, n) == pytest.approx(max(spread, 1), rel=0.02)


def test_pairs_give_their_correlations_unless_a_cell_is_missing():
    pairs, (correlation, sd) = np.random.default_rng(0).normal(3, 2, (50, 4)), np.empty((2, 4, 4))
    assert measure_pairs(pairs.copy(), correlation, sd[0])
    assert correlation == pytest.approx(np.corrcoef(pairs.T))
    assert sd[0] == pytest.approx(pairs.std(axis=0))
    assert not measure_pairs(pairs[:, [0, 1, 2, 2]].copy(), correlation, sd[0])
    pairs[3, 1] = np.nan
    assert not measure_pairs(pairs, correlation, sd[0]) and np.isnan(pairs).sum() == 1
