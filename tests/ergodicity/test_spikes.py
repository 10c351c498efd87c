"""The spike screen finds planted spikes, and leaves heavy tails and ratings alone."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bids_sgimme.core.series import as_sample
from bids_sgimme.core.spikes import censor_spikes, find_spikes, spike_table


def smooth(shocks):
    return lfilter([1], [1, -0.4], shocks, axis=0)


@pytest.mark.parametrize("seed", range(10))
def test_planted_spikes_are_found_whatever_the_units_trend_and_gaps(seed):
    rng = np.random.default_rng(seed)
    run, rows = smooth(rng.standard_normal((200, 10))), np.sort(rng.choice(190, 8, replace=False))
    run[rows] += 7 * rng.choice([-1, 1], (8, 10 if seed % 2 else 1))
    run = (run + 0.1 * np.arange(200)[:, None]) * rng.lognormal(0, 3, 10) + rng.normal(0, 100, 10)
    run[195:] = np.nan
    events = (np.arange(200) % 30 == 0)[:, None]
    assert find_spikes(run).tolist() == rows.tolist()
    assert find_spikes(np.hstack([run, events])).tolist() == rows.tolist()


def test_heavy_tails_and_ratings_are_not_spikes():
    rng = np.random.default_rng(0)
    assert len(find_spikes(smooth(rng.standard_t(3, (5000, 10))))) < 25
    mood = rng.standard_t(3, (300, 1)) + 0.5 * rng.standard_normal((300, 6))
    for ratings in (
        np.rint(mood + 2).clip(1, 7),
        np.rint(8 * mood + 20).clip(0, 100),
        mood.clip(0),
    ):
        assert not len(find_spikes(ratings))
        assert not len(find_spikes(ratings / ratings.std(axis=0)))


def test_gaussian_series_are_left_whole():
    rng = np.random.default_rng(0)
    shocks = rng.standard_normal((300, 150, 5)) + rng.standard_normal((300, 150, 1))
    assert not any(len(find_spikes(smooth(own))) for own in shocks)


def test_a_sample_is_screened_once_and_on_the_record():
    runs = np.random.default_rng(0).standard_normal((3, 100, 6))
    runs[2, 40] = 9
    screened = censor_spikes(as_sample({"a": runs[0], "b": [runs[1], runs[2]]}))
    assert np.isnan(screened.runs[1][1][40]).all()
    assert np.isfinite(runs).all()
    assert censor_spikes(screened) is screened
    assert spike_table(screened.subset([1])).to_numpy().tolist() == [["b", 2, 41]]
