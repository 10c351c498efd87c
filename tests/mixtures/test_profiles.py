import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.mixtures.fitting import search
from bids_sgimme.mixtures.profiles.analysis import explore_profiles
from bids_sgimme.mixtures.profiles.estimator import LatentProfiles
from bids_sgimme.simulate.classes import simulate_profiles

PEOPLE = simulate_profiles(150, missing=0.05)
TABLE = PEOPLE.drop(columns="true_class")
QUICK = {"profile_starts": 30, "max_profiles": 4, "lrt_replicates": 0}


def fitted(table=TABLE, n_classes=3, **options):
    return LatentProfiles(n_classes, **{"n_starts": 30} | options).fit(table)


def test_recovers_classes_and_predicts():
    model = pickle.loads(pickle.dumps(clone(LatentProfiles(3, n_starts=30)).fit(TABLE)))
    assert adjusted_rand_score(PEOPLE["true_class"], model.labels_) > 0.75
    assert (np.diff(model.weights_) < 0).all()
    assert_array_equal(model.predict(TABLE[::-1].iloc[:7, ::-1]), model.labels_[::-1][:7])
    census = model.modes_.drop_duplicates("mode")
    assert census["starts"].sum() == 30
    assert census["loglik"].is_monotonic_decreasing


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(["pooled", "free_full"]))
def test_rows_order_and_threads_change_nothing(seed, structure):
    shuffled = TABLE.sample(frac=1, random_state=seed)
    a, b = fitted(structure=structure), fitted(shuffled, structure=structure, n_jobs=2)
    assert a.loglik_ == b.loglik_
    assert_array_equal(a.labels_[shuffled.index], b.labels_)


@settings(max_examples=10)
@given(st.floats(-12, 12), st.floats(-1000, 1000))
def test_units_change_only_the_units(power, shift):
    factor = 10**power
    plain = fitted(standardize=False)
    moved = fitted(TABLE.assign(x1=(TABLE["x1"] + shift) * factor), standardize=False)
    expected = plain.loglik_ - TABLE["x1"].count() * np.log(factor)
    assert moved.loglik_ == pytest.approx(expected, abs=1e-5)
    before, after = (model.profiles_.query("variable == 'x1'") for model in (plain, moved))
    assert_allclose(after["lower"] / factor - shift, before["lower"], atol=1e-3)


def test_one_class_has_the_usual_standard_errors():
    columns = TABLE.iloc[:, 1:]
    assert_allclose(fitted(n_classes=1).profiles_["se"], columns.sem(ddof=0), rtol=1e-5)


def test_reversing_turns_z_but_not_the_raw_means():
    plain, turned = fitted().profiles_, fitted(reverse=["x2"]).profiles_
    assert_allclose(turned["mean"], plain["mean"], atol=1e-3)
    assert_allclose(turned["z"], plain["z"].mask(plain["variable"] == "x2", -plain["z"]), atol=1e-3)


def test_winsorizing_tames_an_outlier():
    table = TABLE.copy()
    table.loc[0, "x1"] = 14.0
    with pytest.warns(UserWarning, match="has one member"):
        fitted(table, 4, n_starts=300)
    assert fitted(table, 4, winsorize=2).classes_["n"].min() > 1


def test_restrictions_hold_in_the_data_units():
    model = fitted(
        structure="free",
        standardize=False,
        fixed_means=[None, {"x1": 1.0}],
        fixed_variances={"x3": 0.9},
        equal_means=[{"classes": [2, 3], "indicators": ["x1", "x2"]}],
    )
    assert_allclose(model.means_[1:, 0], 1.0)
    assert model.means_[1, 1] == model.means_[2, 1]
    assert_allclose(model.variances_[:, 2], 0.9)
    assert model.n_parameters_ == 2 + (15 - 3) + (15 - 3)
    assert model.profiles_["se"].isna().tolist() == model.profiles_["fixed"].tolist()


def test_a_row_without_values_is_recorded():
    table = TABLE.copy()
    table.iloc[4, 1:] = np.nan
    with pytest.warns(UserWarning, match="sub-005: No indicator"):
        model = fitted(table)
    assert model.labels_[4] == -1
    assert model.bic_ == fitted(table.drop(4)).bic_


def test_far_apart_classes_are_not_taken_for_collapsed():
    table = simulate_profiles(60, [[0, 0], [500, 500]]).iloc[:, :3]
    assert fitted(table, 2).entropy_ == pytest.approx(1)


def test_many_collapsed_starts_are_explained():
    table = TABLE.assign(x2=TABLE["x2"].clip(lower=-0.4))
    with pytest.warns(UserWarning, match="starts collapsed, as no variance of x2 was left"):
        fitted(table, structure="free", n_starts=200)


def test_screening_a_large_sample_finds_the_same_maximum(monkeypatch):
    table = simulate_profiles(1500).iloc[:, :-1]
    whole = fitted(table)
    monkeypatch.setattr(search, "MANY_PEOPLE", 300)
    assert fitted(table).statistics_["starts_continued"] == 20
    assert fitted(table, n_jobs=2).loglik_ == fitted(table).loglik_
    assert fitted(table).loglik_ == pytest.approx(whole.loglik_, abs=1e-5)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.dropna()[:3], {"n_classes": 5}, "More classes than the data can hold"),
        (TABLE[:6], {"n_classes": 5}, "more than the data's .* values can hold"),
        (TABLE.assign(x2=7), {}, r"x2 is constant \(7\)"),
        (TABLE.assign(x2=np.nan), {}, "x2 has no values"),
        (TABLE.assign(x2="high"), {}, "x2 holds text, such as 'high'"),
        (TABLE.assign(x2=np.inf), {}, "x2 holds an infinite"),
        (pd.concat([TABLE, TABLE[:1]]), {}, "sub-001 has two rows"),
        (TABLE[["x1"]].assign(b=np.arange(150) % 2 * 1.0)[["b"]], {"n_classes": 2}, "can hold"),
        (
            TABLE.assign(x2=PEOPLE["true_class"] == 1),
            {"structure": "free"},
            "every start collapsed: no variance of x2",
        ),
        (
            TABLE.dropna().eval("x5 = x1 + x2"),
            {"structure": "shared_full"},
            "x[125] was left.*follows from the other",
        ),
        (np.zeros((5, 201)), {}, "limits are"),
    ],
)
def test_bad_data(table, options, message):
    with pytest.raises(DataError, match=message):
        fitted(table, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"structure": "VVV"}, "structure must be one of"),
        ({"n_classes": 0}, "n_classes must be"),
        ({"fixed_means": [0, 1, 2, 3]}, "name class 4"),
        ({"fixed_means": 0.5}, "must be a list"),
        ({"fixed_means": [{"iq": 1}]}, "names iq"),
        ({"fixed_variances": {"x1": 0}}, "above 0"),
        ({"fixed_variances": {"x1": 1}, "structure": "free_full"}, "only with the structure"),
        ({"equal_means": [{"classes": [0, 1], "indicators": ["x1"]}]}, "counted from 1"),
        (
            {"fixed_means": [0, 1], "equal_means": [{"classes": [1, 2], "indicators": ["x1"]}]},
            "fixed at different values",
        ),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(UsageError, match=message):
        fitted(**options)


def test_bootstrap_rejects_too_few_classes_and_keeps_its_level():
    test = fitted(n_starts=10).bootstrap_test(19)
    assert test.p_value == 0.05
    assert test.statistic == pytest.approx(2 * (fitted().loglik_ - fitted(n_classes=2).loglik_))
    p_values = []
    for seed in range(12):
        noise = simulate_profiles(60, [[0, 0, 0]], random_state=seed).iloc[:, :-1]
        found = explore_profiles(noise, max_profiles=2, profile_starts=4, lrt_replicates=9)
        p_values.append(found.tables["fit"]["lrt_p"][1])
    assert 0.3 < np.mean(p_values) < 0.8


def test_framework_chooses_and_accounts_for_everyone():
    found = explore_profiles(
        TABLE, profile_structure=("pooled", "free"), as_published=True, **QUICK
    )
    assert (found.model.n_classes, found.model.structure) == (3, "pooled")
    assert_allclose(found.tables["flow"].groupby(["structure", "n_classes"])["expected"].sum(), 150)
    own = found.tables["modes"].query("structure == 'pooled' and n_classes == 3 and mode == 1")
    assert own["like_class"].tolist() == [1, 2, 3]
    assert not found.cautions


@pytest.mark.parametrize("missing", [0, 0.05])
def test_a_continuum_is_pointed_out(missing):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(300, 1)) + rng.normal(0, 0.7, (300, 4))
    found = explore_profiles(
        np.where(rng.random(table.shape) < missing, np.nan, table), as_published=True, **QUICK
    )
    assert found.model.n_classes > 1
    assert any("slices of a continuum" in text for text in found.cautions)


def test_restrictions_as_the_command_line_gives_them():
    given = {"fixed_means": ("-0.8", "2:x1=0.7"), "equal_means": ("2,3:x2",)}
    found = explore_profiles(TABLE, fixed_variances=("x4=0.5",), n_profiles=3, **given, **QUICK)
    means = found.model.means_
    assert (set(means[0]), means[1, 0], means[1, 1]) == ({-0.8}, 0.7, means[2, 1])
    refits = found.tables["sensitivity"].set_index("refit")["n_parameters"]
    assert (refits - refits["as chosen"]).to_dict() == {
        "as chosen": 0,
        "without fixed means": 6,
        "without fixed variances": 1,
        "without equal means": 1,
    }
