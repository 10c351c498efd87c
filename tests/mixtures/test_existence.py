"""Classes are reported where there are gaps, and not where one population is merely not normal."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import NotFittedError

from bids_sgimme import GrowthMixture, LatentProfiles, compare_trajectories, explore_profiles
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.mixtures.existence.assessment import find_gaps
from bids_sgimme.mixtures.existence.copula import IndicatorSample, fill_gap, rating_step
from bids_sgimme.mixtures.existence.gaps import gap_statistic
from bids_sgimme.mixtures.profiles.indicators import as_indicators
from bids_sgimme.simulate import simulate_trajectories
from tests.mixtures.designs import PROFILES, TRAJECTORIES, correlated, profiles

QUICK = {"max_profiles": 4, "profile_starts": 8, "lrt_replicates": 0}
QUICK_GROWTH = {"max_trajectories": 4, "growth_starts": 4, "compare_methods": False}
QUICK_GROWTH |= {"lrt_replicates": 0}


def drawn(designs, name):
    return designs[name][1](np.random.default_rng(0))


def test_the_gap_statistic_is_standard_normal_for_a_flat_density():
    z = [gap_statistic(row)[0] for row in np.random.default_rng(0).uniform(-1, 2, (2000, 600))]
    assert np.mean(z) == pytest.approx(0, abs=0.1)
    assert np.std(z) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("density", [stats.norm, stats.expon, stats.t(2), stats.lognorm(1)])
@given(st.floats(0.02, 0.6), st.floats(0.3, 0.38))
@settings(max_examples=10, derandomize=True, deadline=None)
def test_no_skewed_or_heavy_tailed_density_has_a_gap(density, first, apart):
    low, high = density.ppf([first, first + apart])
    values = density.ppf((np.arange(4000) + 0.5) / 4000)
    assert gap_statistic((values - low) / (high - low))[1] > 0.99


def test_a_third_class_bites_no_gap_out_of_a_disc():
    points = np.random.default_rng(0).uniform(-1, 1, (40_000, 2))
    points = points[np.hypot(*points.T) < 1]
    wedges = (np.arctan2(*points.T) / (2 * np.pi) % 1 * 3).astype(int)
    assert [gap.density_ratio > 1 for gap in find_gaps(points, wedges)] == [True, True]


def test_the_copula_keeps_ratings_and_dependence_but_not_a_gap():
    rng, values = (
        np.random.default_rng(0),
        np.vstack([PROFILES["Likert"][1](np.random.default_rng(k)) for k in range(10)]),
    )
    values[:100, 0], labels = np.nan, (values[:, 1:].mean(axis=1) > 1.5).astype(int)
    data = replace(as_indicators(values), z=values, centre=np.zeros(5), scale=np.ones(5))
    draw = IndicatorSample(data, 0).one_population(np.arange(3000), labels, np.array([[0, 1]]))
    copy = draw(rng)[0]
    assert np.array_equal(np.isnan(copy), np.isnan(values))
    assert set(copy[100:].ravel()) == {0, 1, 2, 3, 4}
    assert np.corrcoef(copy[100:].T) == pytest.approx(np.corrcoef(values[100:].T), abs=0.06)
    margin = np.sort(rng.normal(size=1000) + 5 * (np.arange(1000) % 2))
    fill_gap(margin, np.array([0.0, 5.0]), 0.0)
    assert gap_statistic(margin / 5)[1] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "name", ["skewness 1", "floor at the median", "Likert", "multivariate t, 3 df"]
)
def test_one_population_has_one_profile_and_bics_partition_beside_it(name):
    table = drawn(PROFILES, name)
    found, published = (explore_profiles(table, as_published=p, **QUICK) for p in (False, True))
    members = found.tables["members"]
    assert set(members["class"]) == {1}
    assert published.model.n_classes > 1
    assert members["bic_class"].tolist() == published.tables["members"]["class"].tolist()


@pytest.mark.parametrize(
    "name", ["2 on one indicator", "3 on a line, skewness 1", "3 in a triangle"]
)
def test_true_profiles_are_counted_in_any_order_of_rows(name):
    table = drawn(PROFILES, name)
    found, turned = (explore_profiles(rows, **QUICK) for rows in (table, table[::-1]))
    assert found.model.n_classes == PROFILES[name][0]
    assert found.facts["ExistenceP"] == turned.facts["ExistenceP"]


def test_scale_means_that_heap_at_whole_numbers_are_one_population():
    rng = np.random.default_rng(0)
    traits = correlated(rng, n=1500, size=3)[:, :, None]
    means = np.digitize(traits + 0.2 * rng.normal(size=(1500, 3, 4)), [-1.3, -0.3, 1]).mean(axis=2)
    assert rating_step(means[:, 0]) == 1
    assert rating_step(traits[:, 0, 0].round(1)) == pytest.approx(0.1)
    assert explore_profiles(means, **QUICK).model.n_classes == 1


def test_a_class_at_the_floor_is_found_beside_one_far_above():
    table = (6 + np.random.default_rng(0).normal(size=(200, 3))) * (np.arange(200) % 2)[:, None]
    assert explore_profiles(table, **QUICK).model.n_classes == 2


def test_classes_that_are_asked_for_are_described_with_a_caution():
    found = explore_profiles(drawn(PROFILES, "skewness 1"), n_profiles=3, **QUICK)
    assert found.model.n_classes == 3
    assert any("not all separated" in text for text in found.cautions)


def test_without_evidence_reference_profiles_give_way_to_one_class():
    found = explore_profiles(drawn(PROFILES, "skewness 1"), fixed_means=("-0.5", "0.5"), **QUICK)
    assert found.tables["fit"].query("chosen")[["model", "n_classes"]].values.tolist() == [
        ["unrestricted", 1]
    ]


@pytest.mark.parametrize(
    "name",
    [
        "skewness 2",
        "curved, three cohorts",
        "curved, each person differently",
        "curved, with a floor",
        "3 on a line, curved",
        "hump and flat",
        "hump and flat, own times",
    ],
)
def test_trajectories_are_counted_whatever_the_curve(name):
    found = compare_trajectories(drawn(TRAJECTORIES, name), **QUICK_GROWTH)
    assert found.model.n_classes == TRAJECTORIES[name][0]
    assert (found.model.curve == "linear") == (name == "skewness 2")


def test_straight_lines_through_a_curve_get_a_caution():
    long = drawn(TRAJECTORIES, "curved, three cohorts")
    found = compare_trajectories(long, growth_curve="linear", **QUICK_GROWTH)
    assert found.model.n_classes == 1 < found.bic_model.n_classes
    assert any("curved" in text for text in found.cautions)


def test_levels_are_within_the_observed_times():
    long = simulate_trajectories(100, 1)
    aged = long.assign(time=long["time"] + 8)
    found = compare_trajectories(aged, **QUICK_GROWTH)
    first, last = long.groupby("time")["y"].mean().iloc[[0, -1]]
    assert found.facts["TimeOrigin"] == 8
    levels = found.tables["classes"].loc[0, ["intercept", "first_level", "last_level"]].tolist()
    assert levels == pytest.approx([first, first, last], abs=0.1)
    far = compare_trajectories(aged, time_origin=0, **QUICK_GROWTH)
    assert any("outside the observed 8 to 12" in text for text in far.cautions)


def test_scores_are_mean_log_likelihoods_of_any_people():
    table, long = pd.DataFrame(profiles(np.random.default_rng(0))), simulate_trajectories(60)
    for model, data, half in (
        (LatentProfiles(3, n_starts=5, standardize=False), table, 150),
        (GrowthMixture(2, n_starts=5), long, 150),
    ):
        for use in (lambda m, d=data: m.score(d), lambda m: m.classes_, lambda m: m.modes_):
            with pytest.raises(NotFittedError):
                use(model)
        model = pickle.loads(pickle.dumps(model.fit(data)))
        halves = model.score(data[:half]), model.score(data[half:])
        assert np.mean(halves) == pytest.approx(model.loglik_ / len(model.labels_))


def test_a_lesser_optimum_is_described_if_only_it_has_gaps():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 2
    table = np.c_[4.5 * truth + rng.normal(size=300), rng.lognormal(0, 1.2, (300, 3))]
    found = explore_profiles(table, **QUICK | {"max_profiles": 2, "profile_starts": 40})
    assert found.model.loglik_ < found.bic_model.loglik_
    assert adjusted_rand(truth, found.tables["members"]["class"]) > 0.85
    assert found.tables["fit"].query("chosen")["loglik"].item() == found.model.loglik_
    assert np.ptp(found.tables["means"].query("variable == 'V1'")["mean"]) > 4
    assert any("is described" in text for text in found.cautions)
