import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from bids_sgimme import SGIMME, fit_usem
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.simulate import simulate_sgimme

KEYS = ["participant_id", "source", "target", "lag", "level"]
SMALL = {
    "n_people": 16,
    "n_regions": 6,
    "group_paths": 4,
    "subgroup_paths": 3,
    "individual_paths": 1,
}
seeds = st.integers(0, 10**6)
searches = st.sampled_from(["published", "refined"])


@pytest.fixture
def series():
    return simulate_sgimme(**SMALL).series


@settings(max_examples=15)
@given(seeds, searches)
def test_units_and_offsets_change_no_path(seed, search):
    series, rng = simulate_sgimme(random_state=seed, **SMALL).series, np.random.default_rng(seed)
    scales = {name: 10 ** rng.uniform(-4, 4, 6) for name in series}
    moved = {name: (table + 1e4) * scales[name] for name, table in series.items()}
    one, other = (SGIMME(search=search).fit(data) for data in (series, moved))
    pd.testing.assert_frame_equal(one.paths_[KEYS], other.paths_[KEYS])
    assert_allclose(one.paths_["z"], other.paths_["z"], rtol=1e-5, atol=1e-6)
    ratio = [
        scales[who][int(target[1:]) - 1] / scales[who][int(source[1:]) - 1]
        for who, source, target in one.paths_[KEYS[:3]].itertuples(index=False)
    ]
    assert_allclose(one.paths_["beta"] * ratio, other.paths_["beta"], rtol=1e-5)


@settings(max_examples=10)
@given(seeds, searches)
def test_order_of_people_and_columns_and_number_of_threads_change_nothing(seed, search):
    series = simulate_sgimme(random_state=seed, **SMALL).series
    shuffled = dict(reversed(series.items()))
    shuffled["sub-05"] = shuffled["sub-05"].iloc[:, ::-1]
    one = SGIMME(search=search).fit(series).resample(4)
    other = SGIMME(search=search, n_jobs=3).fit(shuffled).resample(4)
    pd.testing.assert_frame_equal(one.paths_, other.paths_, check_exact=True)
    pd.testing.assert_frame_equal(one.participants_, other.participants_, check_exact=True)
    pd.testing.assert_frame_equal(one.stability_.paths, other.stability_.paths, check_exact=True)
    assert one.subgroup_test_ == other.subgroup_test_


def test_no_pair_spans_runs_or_censored_volumes(series):
    values = series["sub-01"].to_numpy().copy()
    first, second = values[:90], values[90:]
    second[40] = np.nan
    fit = fit_usem([first + 1000, second - 50])
    pairs = [np.hstack([run[1:], run[:-1]]) for run in (first, second)]
    pairs = np.vstack([z - z.mean(axis=0) for z in (z[~np.isnan(z).any(axis=1)] for z in pairs)])
    assert fit.fit["n_pairs"] == len(pairs) == 89 + 109 - 2
    slopes = (pairs[:, :6] * pairs[:, 6:]).sum(axis=0) / (pairs[:, 6:] ** 2).sum(axis=0)
    assert_allclose(fit.paths["beta"], slopes)


def test_subgroups_and_shared_paths_are_found_despite_unequal_lengths():
    sample = simulate_sgimme(n_people=30, n_timepoints=300, individual_paths=1)
    series = [v[: 200 + 3 * k] for k, v in enumerate(sample.series.values())]
    model = SGIMME(censor_spikes=False).fit(series)
    assert adjusted_rand(model.labels_, sample.labels) == 1
    assert model.participants_["n_pairs"].tolist() == [199 + 3 * k for k in range(30)]
    found = model.paths_.merge(sample.paths, on=KEYS[:4])
    assert len(found) > 0.85 * max(len(model.paths_), len(sample.paths))


def test_the_stopping_rules_differ_as_documented():
    series = simulate_sgimme(n_people=12, n_timepoints=80, strength=0.25).series
    fits = {
        stop: SGIMME(search="published", stop=stop, subgroups=False).fit(series).participants_
        for stop in ("standard", "significance", "model fit")
    }
    assert (fits["standard"]["status"] == "no additional significant paths").any()
    assert (fits["model fit"]["status"] == "converged normally").all()
    strong = simulate_sgimme(n_people=12).series
    early, late = (
        len(SGIMME(search="published", stop=s).fit(strong).paths_)
        for s in ("standard", "significance")
    )
    assert early < late


def test_fewer_pairs_than_columns_leave_chi_squared_undefined():
    sample = simulate_sgimme(n_people=6, n_subgroups=1, n_regions=25, n_timepoints=45)
    model = SGIMME().fit(sample.series)
    assert model.participants_[["chisq", "rmsea", "cfi", "nnfi"]].isna().all(axis=None)
    crossing = model.paths_.query("source != target")
    assert len(crossing.merge(sample.paths, on=KEYS[:4])) > 0.6 * len(crossing) > 10


@pytest.mark.parametrize(
    ("spoil", "reason", "search"),
    [
        (lambda table: table[:30], "too few time points: 29", "published"),
        (lambda table: table[:2], "too few time points: 0", "refined"),
        (lambda table: table.assign(V2=7.3), "V2 is constant", "published"),
        (lambda table: 0 * table + np.arange(6), "no series varies", "refined"),
        (lambda table: table.assign(V4=3 - 2 * table["V1"]), "V4 duplicates V1", "refined"),
        (lambda table: table.assign(V3=np.nan), "V3 has no values", "published"),
        (lambda table: table.assign(V3=np.inf), "V3 holds an infinite", "refined"),
    ],
)
def test_an_unusable_person_is_excluded_on_the_record(series, spoil, reason, search):
    rest = SGIMME(search=search).fit(
        {name: table for name, table in series.items() if name != "sub-03"}
    )
    with pytest.warns(UserWarning, match=f"sub-03: .*{reason}"):
        model = SGIMME(search=search).fit(series | {"sub-03": spoil(series["sub-03"])})
    assert model.exclusions_["participant_id"].tolist() == ["sub-03"]
    assert model.participants_["status"][2] == "excluded"
    assert_array_equal(model.labels_, np.insert(rest.labels_, 2, -1))
    pd.testing.assert_frame_equal(model.paths_, rest.paths_)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.rename(columns={"V2": "X"}), "sub-03.*lacks V2; has extra X"),
        (lambda table: table.assign(V2="text"), "sub-03.*not all numbers"),
        (lambda table: table["V1"], "sub-03.*shape"),
    ],
)
def test_tables_that_do_not_match_are_refused(series, spoil, message):
    with pytest.raises(DataError, match=message):
        SGIMME().fit(series | {"sub-03": spoil(series["sub-03"])})


@pytest.mark.parametrize("wrong", [{"stop": "never"}, {"group_cutoff": 75}, {"search": "best"}])
def test_settings_are_checked(series, wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        SGIMME(**wrong).fit(series)


def test_too_many_regions_are_refused():
    with pytest.raises(DataError, match="2 to 500 regions"):
        SGIMME().fit(np.zeros((3, 40, 501)))


@pytest.mark.parametrize("search", ["published", "refined"])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("p", [2, 6])
def test_tiny_samples_run(series, count, p, search):
    people = [table.iloc[:, :p] for table in series.values()][:count]
    model = SGIMME(search=search).fit(people).resample(2)
    assert model.paths_["participant_id"].nunique() == len(model.labels_) == count


def test_it_clones_and_pickles(series):
    model = clone(SGIMME(stop="significance", n_jobs=2)).fit(series)
    again = pickle.loads(pickle.dumps(model))
    assert again.get_params()["stop"] == "significance"
    pd.testing.assert_frame_equal(again.weights_, model.weights_)


def test_rows_keep_the_order_of_a_dict_so_that_a_pipeline_matches_y():
    sample = simulate_sgimme(**SMALL)
    order = np.random.default_rng(0).permutation(16)
    ids = np.array(list(sample.series))[order].tolist()
    shuffled, y = {name: sample.series[name] for name in ids}, sample.labels[order]
    pipeline = make_pipeline(SGIMME(), LogisticRegression()).fit(shuffled, y)
    assert_array_equal(pipeline.predict(sample.series), sample.labels)
    model = pipeline[0]
    assert model.transform(shuffled).index.tolist() == ids
    assert model.predict_proba(shuffled).index.tolist() == ids
    assert_array_equal(model.predict(shuffled), model.labels_[order])
    assert_array_equal(SGIMME().fit_predict(shuffled), model.labels_[order])


def test_it_names_its_features_and_takes_a_random_state(series):
    model = SGIMME(random_state=np.random.RandomState(0)).set_output(transform="pandas")
    strengths = model.fit_transform(series)
    assert strengths.index.tolist() == list(series)
    assert strengths.columns.tolist() == model.get_feature_names_out().tolist()
    assert (model.n_features_in_, model.feature_names_in_[0]) == (6, "V1")
    again = SGIMME(random_state=np.random.RandomState(0)).fit(series)
    assert again.subgroup_test_ == model.subgroup_test_
