"""The sequential bootstrap test gives the verdict of the full one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bids_sgimme import GrowthMixture, LatentProfiles
from bids_sgimme.mixtures.fitting import bootstrap
from bids_sgimme.simulate import simulate_profiles, simulate_trajectories

pytestmark = pytest.mark.filterwarnings("ignore:The data may not hold")

NOISE = simulate_profiles(60, [[0, 0, 0]], random_state=1).filter(like="x")


def test_drawing_stops_when_the_test_cannot_reject_whatever_the_threads():
    one, two = (LatentProfiles(2, n_starts=5, n_jobs=n).fit(NOISE).bootstrap_test() for n in (1, 2))
    assert_array_equal(one.simulated, two.simulated)
    reached = one.simulated >= one.statistic
    assert (reached.sum(), reached[-1]) == (5, True)
    assert one.p_value == 5 / len(reached) > 0.05


@pytest.mark.parametrize("replicates", [19, 99, 199])
def test_stopping_keeps_the_level_exactly(monkeypatch, replicates):
    """With the data at each rank among the samples in turn, 5% of the ranks reject."""
    model, rejected = LatentProfiles(2, n_starts=2).fit(NOISE), 0
    for higher in range(replicates + 1):
        ratios = iter(np.random.default_rng(0).permutation(replicates) < higher)
        monkeypatch.setattr(bootstrap, "simulated_ratio", lambda *_, own=ratios: 1e3 * next(own))
        rejected += model.bootstrap_test(replicates).p_value <= 0.05
    assert rejected == (replicates + 1) / 20


def test_growth_classes_are_tested():
    two = GrowthMixture(2, n_starts=5).fit(long := simulate_trajectories(100, distance=6))
    test = two.bootstrap_test(19)
    assert test.p_value == 0.05
    assert test.statistic == pytest.approx(2 * (two.loglik_ - GrowthMixture(1).fit(long).loglik_))
    samples = (simulate_trajectories(80, 1, random_state=seed) for seed in range(8))
    p = [GrowthMixture(2, n_starts=3).fit(own).bootstrap_test(19).p_value for own in samples]
    assert 0.25 < np.mean(p) < 0.85
