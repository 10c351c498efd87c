import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.recovery import score
from bids_sgimme import SGIMME
from bids_sgimme.gimme.refined.mixture import cluster_paths
from bids_sgimme.gimme.refined.moves import climb
from bids_sgimme.partitions import adjusted_rand
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.networks import run_process
from tests.gimme import oracle


def climbed(series, start):
    cov, n = oracle.pair_covariance(series)
    cov = cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
    p, held, out = len(start), start[None].copy(), np.zeros(1)
    rows = np.where(np.eye(p, 2 * p, p), -np.inf, 13.0)[None]
    climb(cov[None], np.array([float(n)]), rows, held, np.zeros((1, p, p), bool), np.arange(1), out)

    def objective(theta):
        return n * oracle.loss(theta, cov) + 13 * (np.count_nonzero(theta) - p)

    assert ((rows[0] != 0) == (held[0] | np.eye(p, 2 * p, dtype=bool))).all()
    assert out[0] == pytest.approx(objective(np.eye(p, 2 * p) - rows[0]), abs=1e-6)
    return held[0], out[0], objective(oracle.estimate(start, cov))


@given(st.integers(0, 10**6))
def test_the_tracked_objective_is_the_penalised_likelihood_and_only_falls(seed):
    sample = simulate_sgimme(random_state=seed, n_people=1, n_subgroups=1, n_regions=7)
    start = np.eye(7, 14, 7, dtype=bool) | np.tril(sample.weights[0] != 0)
    _, after, before = climbed(sample.series["sub-01"].to_numpy(), start)
    assert after <= before + 1e-6


@pytest.mark.parametrize("both_ways", [False, True])
def test_a_wrong_direction_and_its_patches_are_mended(both_ways):
    weights = 0.6 * np.eye(3, 6, 3)
    weights[1, 0], weights[0, 1], weights[0, 5] = 0.5, -0.4 * both_ways, -0.5
    start = np.eye(3, 6, 3, dtype=bool)
    start[0, [1, 4, 5]] = start[1, [3, 5]] = True
    held, _, _ = climbed(run_process(weights[None], 2000, np.random.default_rng(0))[0], start)
    assert (held == (weights != 0)).all()


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_the_mixture_finds_planted_classes_and_no_others(seed, classes):
    rng = np.random.default_rng(seed)
    truth = np.arange(40) % classes
    marks = rng.random((40, 180)) < 0.02
    marks[:, :24] |= np.arange(24) // 6 == truth[:, None]
    assert adjusted_rand(cluster_paths(marks, rng.integers(1, 4, 40)), truth) == 1


def test_it_beats_the_published_search_in_the_papers_hardest_condition():
    results = {"published": [], "refined": []}
    for seed in range(10):
        sample = simulate_sgimme(random_state=seed, n_people=25, n_subgroups=4, unequal=True)
        for search, scores in results.items():
            found = score(SGIMME(search=search).fit(sample.series), sample)
            measures = ("ARI", "other direction recall", "other direction precision")
            scores.append([found[measure] for measure in measures])
    published, refined = (np.mean(scores, axis=0) for scores in results.values())
    assert (refined >= [0.95, 98, 98]).all()
    assert (refined > published).all()
