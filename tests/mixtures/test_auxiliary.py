import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bids_sgimme.core.errors import DataError
from bids_sgimme.mixtures.auxiliary.outcomes import compare_outcomes, prediction_table
from bids_sgimme.mixtures.auxiliary.regression import three_step
from bids_sgimme.mixtures.partitions import agreement, match_classes


def certain(labels):
    return pd.get_dummies(pd.Series(labels)).astype(float)


def blurred(n, seed):
    """Return true classes, and exact posteriors from one noisy indicator."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=n)
    second = 1 / (1 + np.exp(-2 * (2 * truth - 1 + rng.normal(size=n))))
    return truth, pd.DataFrame({1: 1 - second, 2: second}), rng


def test_bch_is_unbiased_where_draws_shrink():
    truth, posteriors, rng = blurred(20_000, 0)
    y = truth + rng.normal(size=len(truth))
    bch, draws = (compare_outcomes(posteriors, y, m).contrasts.iloc[0] for m in ("bch", "draws"))
    assert abs(bch["estimate"] + 1) < 3 * bch["se"] < 0.08
    assert -0.7 < draws["estimate"] < -0.4


def test_bch_keeps_its_level():
    _, posteriors, rng = blurred(200, 1)
    p = compare_outcomes(posteriors, rng.normal(size=(200, 300))).tests["p"]
    assert stats.kstest(p, "uniform").pvalue > 0.01


@given(st.integers(0, 10**6))
def test_with_certain_classes_both_methods_give_plain_means(seed):
    rng = np.random.default_rng(seed)
    labels, y = np.arange(60) % 3 + 1, pd.Series(rng.normal(size=60), name="y")
    y[rng.choice(60, 8)] = np.nan
    for method, ddof in (("bch", 0), ("draws", 1)):
        means = compare_outcomes(certain(labels), y.sample(frac=1, random_state=0), method).means
        assert_allclose(means["estimate"], y.groupby(labels).mean())
        assert_allclose(means["se"], y.groupby(labels).sem(ddof=ddof))


def test_draws_follow_rubins_rules(monkeypatch):
    draws = np.array([[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1], [0, 1, 1, 1, 1, 1]])
    monkeypatch.setattr("bids_sgimme.mixtures.auxiliary.outcomes._draw", lambda *_: draws)
    y = np.array([1.0, 3, 8, 5, 6, 7])
    first = compare_outcomes(certain([1, 1, 1, 2, 2, 2]), y, "draws").means.iloc[0]
    within, between = (13 / 3 + 1) / 2, 1.5 * 2
    lost = between / (within + between)
    df = 1 / (lost**2 + 1 / ((1 - lost) * 1.5 * 2.5 / 4.5))
    assert (first["estimate"], first["draws_skipped"]) == (3, 1)
    assert first["upper"] == pytest.approx(3 + stats.t.ppf(0.975, df) * np.sqrt(within + between))


@pytest.mark.parametrize("method", ["bch", "draws"])
def test_a_unanimous_class_gets_wilsons_interval(method):
    y = pd.DataFrame({"dx": ["a"] * 10 + ["a", "b"] * 10})
    means = compare_outcomes(certain([1] * 10 + [2] * 20), y, method).means
    wilson = stats.binomtest(10, 10).proportion_ci(method="wilson")
    assert_allclose(means.loc[0, ["lower", "upper"]].astype(float), wilson)


def test_with_certain_classes_bch_is_welchs_test():
    rng = np.random.default_rng(0)
    groups = [rng.normal(k / 2, 1 + k, size) for k, size in enumerate((30, 6, 9))]
    found = compare_outcomes(certain(np.repeat([1, 2, 3], [30, 6, 9])), np.concatenate(groups))
    assert found.tests["p"][0] == pytest.approx(stats.f_oneway(*groups, equal_var=False).pvalue)
    assert found.contrasts["p"][0] == pytest.approx(
        stats.ttest_ind(*groups[:2], equal_var=False).pvalue
    )
    interval = stats.ttest_1samp(groups[1], 0).confidence_interval()
    assert_allclose(found.means.loc[1, ["lower", "upper"]].astype(float), interval)


def test_with_certain_classes_proportions_get_pearsons_test():
    labels, y = np.arange(60) % 3 + 1, np.random.default_rng(0).choice(list("abcd"), 60)
    found = compare_outcomes(certain(labels), pd.Series(y)).tests.iloc[0]
    expected = stats.chi2_contingency(pd.crosstab(labels, y))
    assert found[["statistic", "p", "df"]].tolist() == pytest.approx(expected[:3])


def test_a_tiny_class_is_kept_out_of_the_test():
    found = compare_outcomes(certain([1] * 20 + [2] * 20 + [3]), np.r_[np.arange(40) % 5, 99.0])
    assert np.isnan(found.means["se"][2])
    assert (found.tests["df"][0], found.tests["p"][0]) == (1, pytest.approx(1))


def test_three_step_is_unbiased():
    truth, posteriors, rng = blurred(20_000, 2)
    slope = three_step(posteriors, 10 * (truth + rng.normal(size=len(truth)))).coefficients.iloc[1]
    assert abs(slope["estimate"] - 0.1) < 3 * slope["se"] < 0.01


def test_with_certain_classes_three_step_is_the_log_odds_ratio():
    labels, sex = (
        np.repeat([1, 1, 2, 2], [30, 10, 15, 25]),
        np.repeat(list("fmfm"), [30, 10, 15, 25]),
    )
    slope = three_step(certain(labels), pd.DataFrame({"sex": sex})).coefficients.iloc[1]
    assert (slope["variable"], slope["level"]) == ("sex", "m")
    assert slope["estimate"] == pytest.approx(np.log(5), abs=1e-4)
    assert slope["se"] == pytest.approx(np.sqrt(1 / 30 + 1 / 10 + 1 / 15 + 1 / 25), abs=1e-4)


@pytest.mark.parametrize("x", [np.arange(60.0), np.r_[np.zeros(45), np.ones(15)]])
def test_separation_gives_no_number(x):
    found = three_step(certain(np.repeat([1, 2], 30)), pd.DataFrame({"x": x}))
    assert found.separated == ["x"]
    assert found.coefficients[["estimate", "p"]].isna().all(axis=None)


def test_a_covariates_test_is_the_likelihood_ratio_even_under_separation():
    labels, sex = np.repeat([1, 1, 2], [30, 10, 20]), np.repeat(list("fmm"), [30, 10, 20])
    found = three_step(certain(labels), pd.DataFrame({"sex": sex}))
    table = pd.crosstab(labels, sex)
    expected = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
    assert found.separated == ["sex"]
    assert found.tests.loc[0, ["statistic", "p", "df"]].tolist() == pytest.approx(
        expected[:3], rel=1e-3
    )


def test_classes_of_a_few_people_make_no_covariate_significant():
    rng, posteriors = np.random.default_rng(0), certain(np.repeat([1, 2, 3, 4], [50, 30, 2, 1]))
    found = [three_step(posteriors, rng.normal(size=(83, 3)) > 0.5) for _ in range(25)]
    assert all(own.separated for own in found)
    assert stats.kstest(np.concatenate([own.tests["p"] for own in found]), "uniform").pvalue > 0.01


def test_prediction_is_leave_one_out_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2))
    y, labels = x[:, 0] + rng.normal(size=40), (x[:, 0] > 0) + 1
    found = prediction_table(pd.DataFrame({"y": y}), labels, x).iloc[0]

    def error(model, columns):
        return np.square(y - cross_val_predict(model, columns, y, cv=LeaveOneOut())).sum()

    for name, columns in (("r2_classes", labels[:, None]), ("r2_indicators", x)):
        expected = 1 - error(LinearRegression(), columns) / error(DummyRegressor(), x)
        assert found[name] == pytest.approx(expected, abs=1e-4)


def test_bad_outside_variables():
    named = certain(np.arange(20) % 2 + 1).rename(index=str).rename_axis("participant_id")
    with pytest.raises(DataError, match="do not name the people"):
        compare_outcomes(named, pd.DataFrame({"y": range(20)}))
    with pytest.raises(DataError, match="V2 follows from the others"):
        three_step(named, np.outer(range(20), [1, 2]))
    with pytest.raises(DataError, match="overlap so much"):
        compare_outcomes(pd.DataFrame({1: [0.7] * 20, 2: 0.3}), np.arange(20))


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 4)), min_size=8, max_size=40))
def test_agreement_is_the_adjusted_rand_index(pairs):
    a, b = (pd.Series(labels) for labels in zip(*pairs, strict=True))
    expected = adjusted_rand_score(a, b) if min(a.nunique(), b.nunique()) > 1 else np.nan
    assert agreement(a, b)[1] == pytest.approx(expected, nan_ok=True)


def test_restricted_classes_are_never_swapped():
    means, others = np.array([[0.0], [5], [9]]), np.array([[5.0], [0]])
    assert_allclose(match_classes(means, others, np.array([False]))[0], [2, 1, np.nan])
    assert_allclose(match_classes(means, others, np.array([True]))[0], [1, 2, np.nan])


def test_each_statistic_gives_its_p_with_its_degrees_of_freedom():
    rng, labels = np.random.default_rng(0), np.arange(45) % 3 + 1
    table = pd.DataFrame({"mean": rng.normal(0, labels), "share": rng.choice(["a", "b"], 45)})
    found = compare_outcomes(certain(labels), table)
    mean, share = found.tests.itertuples()
    groups = [table["mean"][labels == k] for k in (1, 2, 3)]
    assert mean.p == pytest.approx(stats.f.sf(mean.statistic, mean.df, mean.df2))
    assert share.p == pytest.approx(stats.chi2.sf(share.statistic, share.df))
    first = found.contrasts.iloc[0]
    welch = stats.ttest_ind(*groups[:2], equal_var=False)
    assert [first["estimate"] / first["se"], first["df"]] == pytest.approx(
        [welch.statistic, welch.df]
    )
