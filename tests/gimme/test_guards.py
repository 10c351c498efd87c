import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from bids_sgimme import SGIMME
from bids_sgimme.gimme.evidence.existence import LEVELS, projected_masses, tail_test
from bids_sgimme.simulate import simulate_sgimme
from tests.gimme.designs import band_pass, netsim, without_subgroups
from tests.gimme.scoring import found_paths, p_value


@given(st.integers(0, 10**6), st.integers(4, 9))
def test_excess_mass_is_that_of_an_exhaustive_search(seed, count):
    points = np.sort(np.random.default_rng(seed).normal(size=count))
    spans = list(itertools.combinations_with_replacement(range(count), 2))
    gains = []
    for level in LEVELS / points.std():
        mass = {(a, b): (b - a + 1) / count - level * (points[b] - points[a]) for a, b in spans}
        two = max(mass[one] + mass[other] for one in spans for other in spans if one[1] < other[0])
        gains.append(max(two - max(mass.values()), 0))
    assert projected_masses(points[None, None])[1][0, 0] == pytest.approx(max(gains), abs=1e-9)


@pytest.mark.parametrize("kind", ["identical", "random", "gradient", "lengths"])
def test_samples_without_subgroups_are_seldom_split(kind):
    # At a true level of 5%, more than 7 of 50 has a probability of 0.3%.
    assert sum(p_value(without_subgroups(kind, 30, k), k) <= 0.05 for k in range(50)) <= 7


def test_true_subgroups_are_found():
    samples = (
        simulate_sgimme(random_state=k, n_people=25, n_subgroups=2 + k % 3) for k in range(20)
    )
    assert sum(p_value(sample.series) <= 0.05 for sample in samples) >= 19


def test_a_subgroup_of_a_tenth_is_found():
    samples = (simulate_sgimme(random_state=k, n_people=180).series for k in range(10))
    assert sum(p_value(list(series.values())[:100]) <= 0.05 for series in samples) >= 9


@pytest.mark.parametrize("shape", ["uniform", "normal", "exponential", "standard_cauchy"])
def test_the_tails_of_one_mode_seldom_look_like_a_subgroup(shape):
    draw = getattr(np.random.default_rng(0), shape)
    assert np.mean([tail_test(draw(size=60))[0] <= 0.05 for _ in range(2000)]) <= 0.06


@pytest.mark.parametrize("number", [1, 2])
def test_netsim_stays_whole_and_walktraps_partition_is_kept(shared, number):
    series, _ = netsim(number)
    guarded, published = (
        SGIMME(search="published", censor_spikes=False, as_published=off).fit(series)
        for off in (False, True)
    )
    assert set(guarded.labels_) == {1}
    assert "subgroup" not in set(guarded.paths_["level"])
    assert guarded.participants_["walktrap"].max() > 1
    assert published.labels_.max() > 1


@pytest.mark.parametrize("seconds", [0.8, 2.0])
@pytest.mark.parametrize("censored", [0, 0.15])
@pytest.mark.parametrize("count", [3, 20])
def test_band_passed_noise_gets_few_paths(seconds, censored, count):
    rng = np.random.default_rng(0)
    noise = signal.lfilter([1], [1, -0.3], rng.normal(size=(count, 300, 10)), axis=1)
    series = np.stack([band_pass(values, seconds) for values in noise])
    series[rng.random((count, 300)) < censored] = np.nan
    model = SGIMME().fit(series)
    assert found_paths(model).sum() / count <= 0.3
    assert (model.participants_["n_pairs"] > 2 * model.participants_["n_effective"]).all()
    if not censored:
        assert found_paths(SGIMME(as_published=True).fit(series)).sum() / count > 2


def test_filtered_series_keep_most_of_the_true_paths_that_the_published_search_finds():
    sample = simulate_sgimme(n_people=30, n_timepoints=300)
    series = [band_pass(table.to_numpy(), 2.0) for table in sample.series.values()]
    guarded, published = (
        found_paths(SGIMME(as_published=off).fit(series)) for off in (False, True)
    )
    true = sample.weights != 0
    assert (guarded & true).sum() > 0.85 * (published & true).sum()
    assert (guarded & ~true).sum() < (published & ~true).sum()


@pytest.mark.parametrize("seed", range(4))
def test_unfiltered_series_get_the_published_result(seed):
    series = simulate_sgimme(random_state=seed).series
    guarded, published = (
        SGIMME(search="published", detrend="none", as_published=off).fit(series)
        for off in (False, True)
    )
    pd.testing.assert_frame_equal(guarded.paths_, published.paths_)
