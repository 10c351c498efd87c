import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.core.errors import UsageError
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.networks import is_stationary


@given(st.integers(0, 10**6), st.integers(2, 4), st.booleans(), st.sampled_from([0, 9]))
def test_people_have_the_papers_paths_and_are_stationary(seed, groups, unequal, pool):
    design = {"n_people": 8, "n_subgroups": groups, "unequal": unequal, "pool": pool}
    sample = simulate_sgimme(random_state=seed, **design)
    held = sample.weights != 0
    assert (held.sum(axis=(1, 2)) == 10 + 10 + 6 + 4).all()
    assert ((held & (sample.levels == 2)).sum(axis=(1, 2)) == 4).all()
    assert not (held[:, :, :10] & held[:, :, :10].swapaxes(1, 2)).any()
    assert all(map(is_stationary, sample.weights))
    assert len(set(sample.labels)) == groups
    assert not unequal or (sample.labels == 1).sum() == 4


def test_series_follow_their_weights():
    sample = simulate_sgimme(n_people=2, n_timepoints=20_000, opposed_paths=2)
    assert (sample.weights[0] * sample.weights[1] < 0).sum() == 2
    values = sample.series["sub-02"].to_numpy()
    noise = values[1:] - np.hstack([values[1:], values[:-1]]) @ sample.weights[1].T
    assert np.abs(np.cov(noise.T) - np.eye(10)).max() < 0.05


def test_an_impossible_design_is_refused():
    with pytest.raises(UsageError, match="3 regions cannot hold"):
        simulate_sgimme(n_regions=3)
