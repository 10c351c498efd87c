"""The mixtures as scikit-learn estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bids_sgimme import GrowthMixture, LatentProfiles
from bids_sgimme.simulate import simulate_profiles, simulate_trajectories

PEOPLE = simulate_profiles(90, [[-2] * 3, [2] * 3]).sample(frac=1, random_state=0)
LONG = simulate_trajectories(60, distance=8).sample(frac=1, random_state=0)
CASES = {
    "profiles": (LatentProfiles, PEOPLE.set_index("participant_id").filter(like="x"), PEOPLE),
    "growth": (GrowthMixture, LONG, LONG.drop_duplicates("participant_id")),
}
EXCEPTIONS = {"check_clustering": "Classes count from 1, as in the tables and the literature."}


@pytest.mark.filterwarnings("ignore:The data may not hold", "ignore:.*left out")
@parametrize_with_checks(
    [LatentProfiles(2, n_starts=2), GrowthMixture(2, structure="lcga", n_starts=2)],
    expected_failed_checks=lambda estimator: EXCEPTIONS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("case", CASES)
def test_a_pipeline_keeps_people_in_the_order_given(case):
    kind, table, people = CASES[case]
    pipeline = make_pipeline(kind(2, n_starts=5), LogisticRegression())
    pipeline.set_output(transform="pandas").fit(table, people["true_class"])
    assert pipeline.score(table, people["true_class"]) == 1
    features = pipeline[0].transform(table)
    assert features.index.tolist() == people["participant_id"].tolist()
    assert list(features) == list(pipeline[0].get_feature_names_out())
    assert_allclose(features, pipeline[0].posteriors_, atol=1e-12)
    assert pipeline[0].n_features_in_ == table.shape[1]


@pytest.mark.parametrize("case", CASES)
def test_a_random_state_seeds_the_starts_and_the_draws(case):
    kind, table, people = CASES[case]
    fits = [kind(2, n_starts=3, random_state=np.random.RandomState(1)).fit(table) for _ in "ab"]
    assert_array_equal(fits[0].posteriors_, fits[1].posteriors_)
    means = [fit.compare(np.arange(len(people)), "draws").means["estimate"] for fit in fits]
    assert_array_equal(*means)


def test_an_array_of_visits_is_the_long_table():
    wide = LONG.pivot(index="participant_id", columns="time", values="y").to_numpy()
    assert (
        GrowthMixture(n_starts=5).fit(wide).loglik_ == GrowthMixture(n_starts=5).fit(LONG).loglik_
    )
