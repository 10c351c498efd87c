import random

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bids_sgimme.ergodicity import glasso
from bids_sgimme.ergodicity.derivatives import (
    glla,
    glla_weights,
    person_derivatives,
    pooled_correlation,
)
from bids_sgimme.ergodicity.networks import estimate_network
from bids_sgimme.settings.ergodicity import Ergodicity

SEEDS = st.integers(0, 2**32)
NAMES = ["a", "b", "c"]


def correlations(seed, p, n, common=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(n, p)) * 0.5
    values += common * rng.normal(size=(n, 1))
    return np.corrcoef(values.T)


@given(st.integers(3, 9), st.integers(1, 3), st.floats(0.1, 3))
def test_glla_recovers_a_parabola_and_its_derivatives(window, lag, step):
    times = step * np.arange(40)
    centres = times[: 40 - (window - 1) * lag] + (window - 1) * lag * step / 2
    weights = glla_weights(window, lag, step)
    found = [glla(1 + 2 * times + 3 * times**2, order, lag) for order in weights.T]
    expected = [1 + 2 * centres + 3 * centres**2, 2 + 6 * centres, 6 + 0 * centres]
    assert_allclose(found, expected, rtol=1e-7)


@given(SEEDS, st.integers(1, 3))
def test_a_censored_value_breaks_the_series_as_a_new_run_does(seed, lag):
    run = np.random.default_rng(seed).normal(size=(60, 3))
    run[30, 1] = np.nan
    settings = Ergodicity(glla_lag=lag, scale_series=False)
    censored = person_derivatives([run], NAMES, settings).values
    assert len(censored) == 59 - 2 * 4 * lag
    assert_array_equal(censored, person_derivatives([run[:30], run[31:]], NAMES, settings).values)


@given(SEEDS, st.integers(0, 2))
def test_each_runs_units_do_not_matter(seed, order):
    first, second = np.random.default_rng(seed).normal(size=(2, 40, 3))
    plain, scaled = (
        pooled_correlation([person_derivatives(runs, NAMES, Ergodicity(glla_order=order))])
        for runs in ([first, second], [1e-12 * first, 1000 * second + 5000])
    )
    assert_allclose(plain, scaled, atol=1e-9)


@given(SEEDS, st.integers(2, 40), st.integers(12, 300), st.sampled_from([0, 5]))
@example(0, 50, 200, 50)  # nearly all of the variance is a global signal
def test_the_selected_network_solves_the_graphical_lasso(seed, p, n, common):
    target = correlations(seed, p, n, common)
    chosen = glasso.ebic_glasso(target, n)
    inverse = np.linalg.inv(np.eye(p) - chosen.weights)
    gradient = inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal())) - target
    edges = chosen.weights != 0
    assert_allclose(gradient[edges], -chosen.penalty * np.sign(chosen.weights[edges]), atol=1e-6)
    assert np.abs(gradient).max() <= chosen.penalty + 1e-6


@given(SEEDS, st.integers(3, 25), st.integers(12, 300))
def test_a_rough_first_pass_selects_what_a_fine_one_does(seed, p, n):
    target = correlations(seed, p, n)
    chosen = glasso.ebic_glasso(target, n)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(glasso, "ROUGH", glasso.FINE)
        fine = glasso.ebic_glasso(target, n)
    assert (chosen.step, chosen.gamma) == (fine.step, fine.gamma)


def test_a_given_gamma_does_not_fall_back():
    target = np.eye(4)
    target[0, 1] = target[1, 0] = 0.6
    assert [glasso.ebic_glasso(target, 100, gamma).gamma for gamma in (None, 0.5)] == [0, 0.5]


def test_uncorrelated_regions_have_no_edges_and_no_communities():
    network = estimate_network(np.eye(4), 100)
    assert not network.edges.any()
    assert network.n_communities == 0


def test_pythons_random_state_is_left_alone():
    before = random.getstate()
    estimate_network(correlations(0, 10, 100), 100)
    assert random.getstate() == before
