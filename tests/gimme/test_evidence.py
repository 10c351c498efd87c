import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.gimme.evidence import associations
from bids_sgimme.gimme.evidence.stability import match_subgroups
from bids_sgimme.gimme.subgroups import find_subgroups
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.networks import run_process
from tests.gimme.scoring import found_paths

seeds = st.integers(0, 10**6)


@pytest.fixture(scope="module")
def sample():
    return simulate_sgimme(n_people=30, n_timepoints=300, individual_paths=1)


@pytest.fixture(scope="module")
def model(sample):
    return SGIMME().fit(sample.series).resample(20)


def test_real_subgroups_are_stable(model):
    stability = model.stability_
    assert (stability.subgroups["stability"] > 0.9).all()
    own = stability.membership.merge(model.participants_[["participant_id", "subgroup"]])
    assert len(own) == 30
    assert own["probability"].mean() > 0.95
    assert stability.halves.adjusted_rand > 0.8


def test_selection_foretells_how_often_new_data_give_the_path(model, sample):
    rng = np.random.default_rng(1)
    again = [SGIMME().fit(run_process(sample.weights, 300, rng)) for _ in range(20)]
    truth = np.mean([found_paths(other) for other in again], axis=(0, 1))
    paths = model.stability_.group_paths.query("found > 0.2")
    source, target = (paths[end].str[1:].astype(int) - 1 for end in ("source", "target"))
    assert np.abs(paths["selected"] - truth[target, source + 10 * paths["lag"]]).mean() < 0.1
    now = paths["lag"] == 0
    assert np.abs(paths["reversed"] - truth[source, target])[now].mean() < 0.1


def test_spurious_subgroups_are_not():
    series = simulate_sgimme(n_people=40, n_subgroups=1, individual_paths=0).series
    stability = SGIMME(as_published=True).fit(series).resample(20).stability_
    assert stability.subgroups["stability"].mean() < 0.6
    assert stability.halves.adjusted_rand < 0.3
    assert SGIMME().fit(series).resample(2).stability_.membership.empty


def test_weights_exist_for_paths_that_a_person_lacks(model, sample):
    keys = ["participant_id", "source", "target", "lag"]
    both = model.weights_.merge(sample.paths, "left", keys, suffixes=("", "_true"))
    assert both.groupby("participant_id").size().nunique() == 1
    lacking = both["beta"][both["beta_true"].isna()]
    assert len(lacking) > 100
    assert (lacking != 0).all()
    assert (both["beta"] - both["beta_true"].fillna(0)).abs().median() < 0.05


@pytest.mark.parametrize("measure", ["correlations", "lagged correlations"])
def test_baselines_correlate_peoples_correlations(sample, measure):
    model = SGIMME(similarity=measure, censor_spikes=False).fit(sample.series)
    profiles = []
    for table in sample.series.values():
        r = np.corrcoef(np.hstack([table[1:], table[:-1]]).T)
        lagged = r[:10, 10:].ravel() if measure != "correlations" else []
        profiles.append(np.arctanh(np.r_[r[np.triu_indices(10, 1)], lagged]))
    expected = np.corrcoef(profiles)
    assert_allclose(model.similarity_, (expected - expected.min()) * (1 - np.eye(30)), atol=1e-9)


@given(seeds)
def test_agreement_measures(seed):
    rng = np.random.default_rng(seed)
    one, other = rng.integers(1, 4, (2, 30))
    assert adjusted_rand(one, other) == pytest.approx(adjusted_rand_score(one, other))
    matched, jaccard = match_subgroups(one, 1 + rng.permutation(3)[one - 1], 3)
    assert (matched == one).all()
    assert np.nanmin(jaccard) == 1


@given(seeds)
def test_tests_are_scipys(seed):
    rng = np.random.default_rng(seed)
    labels, ids = 1 + np.arange(24) % 3, [f"s{k:02}" for k in range(24)]
    table = pd.DataFrame({"age": rng.integers(8, 14, 24) * 1.0, "iq": rng.normal(size=24)}, ids)
    table.loc["s03", "iq"] = np.nan
    weights = pd.DataFrame({"participant_id": ids, "beta_std": rng.normal(size=24)})
    by_subgroup = associations.compare_subgroups(labels, table)
    by_weight = associations.compare_weights(weights.assign(source="a", target="b", lag=0), table)
    for k, name in enumerate(table):
        groups = [table[name][labels == label].dropna() for label in (1, 2, 3)]
        assert by_subgroup["p"][k] == pytest.approx(stats.kruskal(*groups).pvalue)
        expected = stats.spearmanr(table[name], weights["beta_std"], nan_policy="omit")
        assert by_weight.loc[k, ["effect", "p"]].tolist() == pytest.approx(list(expected), abs=1e-9)
    assert_allclose(by_weight["q"], by_weight["p"])  # one path, and a family for each phenotype


def test_each_confound_gets_its_verdict():
    labels = np.repeat([1, 2], 20)
    table = pd.DataFrame(
        {
            "func_mean_fd": 0.2 * labels + np.linspace(0, 0.1, 40),
            "SITE_ID": np.tile([7.0, 3.0, 5.0, 9.0], 10),
            "session": np.where(labels == 1, "pre", "post"),
            "n_pairs": 150,
            "age": labels * 10.0,
            "composite": labels * 10.0,
        }
    )
    verdicts = associations.check_confounds(labels, table).set_index("confound")["verdict"]
    assert verdicts.to_dict() == {
        "motion": "explains",
        "site": "no evidence",
        "session": "explains",
        "scan length": "not tested",
    }


def test_a_column_that_cannot_be_tested_says_why():
    table = pd.DataFrame({"name": list("abcdefgh"), "rare": [1.0] + [np.nan] * 7})
    result = associations.compare_subgroups(np.repeat([1, 2], 4), table)
    assert result["test"].str.extract("(categories|fewer)")[0].tolist() == ["categories", "fewer"]
    assert result["q"].isna().all()


def test_the_category_with_the_higher_weight_is_named():
    ids = list("abcdefgh")
    weights = pd.DataFrame({"participant_id": ids, "beta_std": range(8)})
    table = pd.DataFrame({"dx": ["control"] * 4 + ["ADHD"] * 4, "sex": [1.0] * 4 + [2.0] * 4}, ids)
    result = associations.compare_weights(weights.assign(source="a", target="b", lag=0), table)
    assert result["higher_in"].tolist() == ["ADHD", "2"]


@pytest.mark.parametrize("count", [4, 6, 8, 12])
def test_a_few_people_with_many_connections_are_seldom_split(count):
    rng = np.random.default_rng(count)
    found = [find_subgroups(rng.normal(size=(count, 780)), seed=k)[0] for k in range(200)]
    assert sum(test.supported for test in found) <= 14


def test_two_clear_subgroups_of_four_are_found():
    strengths = np.random.default_rng(0).normal(size=(8, 780)) + np.repeat([0, 1], 4)[:, None]
    assert find_subgroups(strengths)[1].tolist() == [1, 1, 1, 1, 2, 2, 2, 2]


def test_people_who_differ_by_noise_alone_are_split_at_no_more_than_the_level():
    samples = np.random.default_rng(0).normal(size=(800, 30, 100))
    assert sum(find_subgroups(strengths)[0].supported for strengths in samples) <= 0.05 * 800
