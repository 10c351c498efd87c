"""The compiled steps, against densities written out with SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from bids_sgimme.mixtures.fitting.model import FreeParameters, distinct_draws
from bids_sgimme.mixtures.fitting.search import search
from bids_sgimme.mixtures.growth.model import STRUCTURES, GrowthData, GrowthModel
from bids_sgimme.mixtures.growth.visits import as_visits
from bids_sgimme.mixtures.profiles import model as gaussian
from bids_sgimme.mixtures.profiles.indicators import as_indicators
from bids_sgimme.mixtures.profiles.restrictions import Restrictions
from bids_sgimme.simulate.classes import simulate_profiles, simulate_trajectories

seeds = st.integers(0, 10**6)
TIED = Restrictions([{"x1": 0.3}], {}, [{"classes": [2, 3], "indicators": ["x2", "x4"]}])


def profile_model(structure, seed, missing, restricted, n=40):
    table = simulate_profiles(n, missing=missing, random_state=seed).iloc[:, :5]
    restrictions = TIED if restricted else Restrictions()
    return gaussian.GaussianModel(as_indicators(table), 3, structure, restrictions)


def growth_model(structure, seed, n=25, curve="linear"):
    long = simulate_trajectories(n, jitter=0.4, missing=0.3, random_state=seed)
    visits = as_visits(long, "participant_id", "time", "y")
    return GrowthModel(GrowthData.of(visits, curve), 2, structure), visits


def stepped(model, seed):
    return model.step(model.starts(np.random.default_rng(seed), 1)).update[0]


def check_score(model, theta, seed):
    around = FreeParameters(model, theta, np.zeros(theta.shape, bool))
    direction = np.random.default_rng(seed).normal(size=(1, around.size))
    up, down = (model.step(around.theta(h * direction)).loglik[0] for h in (1e-6, -1e-6))
    slope = (around.gradient(model.step(theta[None]).score) * direction).sum()
    assert slope == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-4)


@given(st.sampled_from(list(gaussian.STRUCTURES)), seeds, st.sampled_from([0, 0.2]), st.booleans())
def test_gaussian_step(structure, seed, missing, restricted):
    model = profile_model(structure, seed, missing, restricted)
    model.floors = model.floors * 1e-6
    theta = stepped(model, seed)
    parts = list(zip(model.means(theta), model.covariances(theta), strict=True))
    joint = np.log(model.weights(theta)) + [
        [multivariate_normal.logpdf(z[seen], m[seen], c[np.ix_(seen, seen)]) for m, c in parts]
        for z, seen in zip(model.data.z, np.isfinite(model.data.z), strict=True)
    ]
    step = model.step(theta[None])
    assert step.loglik[0] == pytest.approx(logsumexp(joint, axis=1).sum(), abs=1e-7)
    assert_allclose(model.posteriors(theta), softmax(joint, axis=1), atol=1e-9)
    assert model.step(step.update).loglik[0] >= step.loglik[0]
    check_score(model, theta, seed)
    if restricted:
        means = model.means(step.update[0])
        assert means[0, 0] == 0.3
        assert (means[1, [1, 3]] == means[2, [1, 3]]).all()


@given(st.sampled_from(list(STRUCTURES)), st.sampled_from(["linear", "quadratic"]), seeds)
def test_growth_step(structure, curve, seed):
    model, visits = growth_model(structure, seed, curve=curve)
    theta, joint = stepped(model, seed), []
    for person in model.data.rows:
        own = visits.person == person
        design = np.c_[np.ones(own.sum()), visits.time[own]]
        joint.append([])
        for mean, psi, noise in zip(*model.in_units(theta), strict=True):
            spread = design @ psi @ design.T + noise * np.eye(own.sum())
            course = np.polynomial.polynomial.polyval(visits.time[own], mean)
            joint[-1].append(multivariate_normal.logpdf(visits.y[own], course, spread))
    expected = logsumexp(np.log(model.weights(theta)) + joint, axis=1).sum()
    assert model.step(theta[None]).loglik[0] + model.jacobian == pytest.approx(expected, abs=1e-7)
    check_score(model, theta, seed)


@pytest.mark.parametrize("restricted", [False, True])
@pytest.mark.parametrize("structure", gaussian.STRUCTURES)
def test_em_ends_where_the_score_is_zero(structure, restricted):
    model = profile_model(structure, 1, 0.1, restricted, n=600)
    theta = search(model, 10, 0).theta
    around = FreeParameters(model, theta, np.zeros(theta.shape, bool))
    assert np.abs(around.gradient(model.step(theta[None]).score)).max() < 0.01


def test_growth_information_matches_second_differences():
    model, _ = growth_model("shared", 3, n=200)
    fit = search(model, 10, 0)
    around = FreeParameters(model, fit.theta, model.slots == 0)
    nudges = 1e-4 * np.eye(around.size)
    curvature = sum(
        -a
        * b
        * model.step(
            around.theta((a * nudges[:, None] + b * nudges).reshape(-1, around.size))
        ).loglik
        for a in (1, -1)
        for b in (1, -1)
    )
    inverse = np.linalg.inv(curvature.reshape(around.size, -1) / 4e-8)
    expected = np.diag(inverse)[around.slots[:, 1:3]]
    assert_allclose(np.einsum("kee->ke", fit.covariance)[:, 1:3], expected, rtol=1e-3)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_growth_model_is_recovered_from_its_own_samples(structure):
    model, _ = growth_model(structure, 0, n=3000, curve="quadratic")
    theta = np.array([[-0.4, -1, 0, 0.3, 0.1, 0.2, -2, 0.4], [-1.1, 1, 0.5, 0.3, 0.1, 0.2, -2, 0]])
    theta[:, 3:6] *= model.random
    refit = search(model.on(model.simulate(theta, np.random.default_rng(0))), 5, 0).theta
    for ours, truth in zip(model.in_units(refit), model.in_units(theta), strict=True):
        assert_allclose(ours, truth, atol=0.12 * np.abs(truth).max())


@given(st.integers(1, 8), st.integers(0, 3), seeds)
def test_starts_use_different_rows(size, spare, seed):
    drawn = distinct_draws(np.random.default_rng(seed), size + spare, 200, size)
    assert (np.diff(np.sort(drawn), axis=1) > 0).all()
    assert set(drawn[:, -1]) == set(range(size + spare))
