"""Planned power, against formulas and against whole simulated studies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.inference import infer
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.workers import workers
from bids_sgimme.plan.pilot import Pilot, expected_reliability
from bids_sgimme.plan.power import needed_table, power_table


def pilot_of(strengths, reliability=0.5, covariates=None):
    connections = pd.DataFrame({"lag": 0, "reliability": [reliability] * strengths.shape[1]})
    covariates = pd.DataFrame(index=range(len(strengths))) if covariates is None else covariates
    return Pilot.of(strengths, connections, covariates)


def population(n, rng, size=150):
    """Connections that share five factors."""
    loadings = np.random.default_rng(1).normal(size=(5, size))
    loadings *= 0.5 / np.linalg.norm(loadings, axis=0)
    return rng.normal(size=(n, 5)) @ loadings + 0.75**0.5 * rng.normal(size=(n, size))


@pytest.mark.parametrize(("length", "variance"), [(0.5, 1.5), (1, 1), (4, 0.625)])
def test_independent_connections_have_the_power_of_a_corrected_t_test(length, variance):
    pilot = pilot_of(np.random.default_rng(0).normal(size=(400, 50)))
    found = power_table(pilot, [120], [length], [(1, 0.0), (1, 0.6)])
    critical = stats.t.isf((1 - 0.95 ** (1 / 50)) / 2, 118)
    expected = stats.nct.sf(critical, 118, 0.6 * (120 / 4 / variance) ** 0.5)
    assert found["power_connection"][1] == pytest.approx(expected, abs=0.05)
    assert found["power"][0] == pytest.approx(0.05, abs=0.02)


def test_a_small_pilot_gives_the_power_of_larger_fresh_studies():
    rng, group = np.random.default_rng(0), np.arange(100) % 2
    pilot = pilot_of(population(40, rng))
    planned = power_table(pilot, [100], [1], [(25, 0.3 / pilot.typical_sd)])["power"][0]
    people = pd.DataFrame({"g": group}).rename(index=str)
    design, found = design_of(people, Question("g"), Adjustment()), []
    for seed in range(150):
        effect = rng.permutation(np.arange(150) < 25) * rng.choice([-0.3, 0.3], 150)
        values = {"": population(100, rng) + np.outer(group, effect)}
        found.append(infer(design, values, n_permutations=199, seed=seed)[""].omnibus_p <= 0.05)
    assert 0.3 < planned < 0.9
    assert planned == pytest.approx(np.mean(found), abs=0.1)


def test_differences_between_sites_do_not_count_as_variance():
    values, site = population(80, np.random.default_rng(0)), np.arange(80) % 4
    sites = pd.DataFrame({"site": site})
    plain, shifted = (pilot_of(own, covariates=sites) for own in (values, values + site[:, None]))
    assert shifted.sd == pytest.approx(plain.sd)
    assert set(plain.draw(200, 1, np.random.default_rng(0))[0]["site"].value_counts()) <= {
        *range(40, 61)
    }


def test_the_plan_does_not_depend_on_the_threads():
    asked = pilot_of(population(30, np.random.default_rng(0), 20)), [20, 40], [1, 2], [(2, 0.5)]
    with workers(2) as pool:
        pd.testing.assert_frame_equal(power_table(*asked, workers=pool), power_table(*asked))


def test_the_people_needed_are_interpolated():
    power = pd.DataFrame({"length": 1, "n_connections": 1, "d": 0.5, "n_people": [16, 36, 100]})
    power = power.assign(
        power=stats.norm.cdf(stats.norm.ppf(0.8) + np.array([-2, -1, 1])),
        power_connection=[0.1, 0.3, 0.7],
    )
    assert needed_table(power).loc[0, "n_people"] == 8**2
    assert needed_table(power)["n_people_connection"].isna().all()


@given(st.floats(0.01, 0.99), st.floats(1, 10))
def test_longer_series_are_more_reliable(reliability, length):
    low, high = expected_reliability(reliability, length)
    assert reliability - 1e-12 <= low <= high
    assert high == pytest.approx(reliability / (reliability + (1 - reliability) / length))


def test_a_tiny_pilot_is_refused():
    with pytest.raises(DataError, match="at least 11 people, and this one has 8"):
        pilot_of(np.random.default_rng(0).normal(size=(8, 20)))
