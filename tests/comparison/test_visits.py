"""Repeated visits: the course, its interaction with groups, and scores that change."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.api import OLS

from bids_sgimme.comparison.measures import compare_measures, compare_paired_measures
from bids_sgimme.comparison.visits import are_visits, condition_order

pytestmark = pytest.mark.filterwarnings("ignore:.*visits:UserWarning")
VISITS = ["baseline", "month6", "month12"]
FEW = {"n_permutations": 99}


def trial(seed, n=60, n_measures=3):
    """A long table of twins. A quarter of the people, those highest on m0, drop out."""
    rng = np.random.default_rng(seed)
    person, time = np.divmod(np.arange(3 * n), 3)
    level = rng.normal(size=(n // 2, n_measures))[person // 2]
    level += rng.normal(size=(n, n_measures))[person]
    table = pd.DataFrame(level + rng.normal(size=level.shape)).add_prefix("m")
    table = table.assign(
        participant_id=[f"s{k:03}" for k in person],
        session=np.array(VISITS)[time],
        time=time,
        family_id=person // 2,
        dx=np.where(person // 2 % 2, "patient", "control"),
        age=rng.uniform(20, 40, n)[person] + time / 2 + rng.normal(0, 0.02, 3 * n),
        hamd=rng.normal(size=n)[person] + rng.normal(size=3 * n) - time,
        mean_fd=rng.lognormal(-2, 0.4, 3 * n),
    )
    drops = level[:, 0] > np.quantile(level[:, 0], 0.75)
    return table[~drops | (time <= person % 2)].reset_index(drop=True)


def compared(table, test=None, adjust=(), **options):
    measures = table.set_index("participant_id").filter(regex=r"^m\d")
    conditions = {name: measures[(table["session"] == name).to_numpy()] for name in VISITS}
    people = table.drop(columns=[*measures, "time"])
    return compare_paired_measures(conditions, people, test, adjust, **FEW | options)


def assert_like_statsmodels(row, formula, term, table):
    """The model has an intercept for each person; its rows are centred to save estimating them."""
    data = smf.ols(formula, table).data
    y, x = data.orig_endog, data.orig_exog
    y, x = (own - own.groupby(table["participant_id"]).transform("mean") for own in (y, x))
    x = x.loc[:, x.abs().max() > 1e-9]
    fit = OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": table["family_id"]})
    assert row["effect"] == pytest.approx(fit.params[term])
    assert row["se"] == pytest.approx(fit.bse[term], rel=0.01)


def test_the_trend_is_statsmodels_with_an_intercept_for_each_person():
    table = trial(0, n=400)
    found = compared(table)
    assert found.table["contrast"].unique().tolist() == [
        "trend, baseline to month12",
        "curvature, baseline to month12",
    ]
    assert_like_statsmodels(found.table.iloc[0], "m0 ~ time + mean_fd", "time", table)
    assert_like_statsmodels(
        found.table.iloc[3], "m0 ~ time + I(time**2) + mean_fd", "I(time ** 2)", table
    )
    assert (len(found.design.table), len(found.design.excluded)) == (352, 48)  # who came once


def test_the_interaction_is_statsmodels():
    table = trial(1, n=400).drop(columns="mean_fd")
    table["treated_time"] = table["time"] * (table["dx"] == "patient")
    row = compared(table.drop(columns="treated_time"), "dx").table.iloc[0]
    assert row["contrast"] == "(trend, baseline to month12) × (patient − control)"
    assert_like_statsmodels(row, "m0 ~ session + treated_time", "treated_time", table)


def test_a_score_is_split_within_and_between_people():
    table = trial(2, n=400)
    own_mean = table.groupby("participant_id")["hamd"].transform("mean")
    table["m1"] += table["hamd"] - own_mean
    table["m2"] += own_mean
    found = compared(table, "hamd").table
    assert_like_statsmodels(found.iloc[0], "m0 ~ hamd + session + mean_fd", "hamd", table)
    assert found.query("p < 1e-4")[["measure", "contrast"]].to_numpy().tolist() == [
        ["m1", "per unit of hamd, within people"],
        ["m2", "per unit of hamd, between people"],
    ]


def test_a_score_that_merely_falls_while_a_measure_does_is_no_finding():
    table = trial(3)
    table["m1"] -= 3 * table["time"]
    assert compared(table).omnibus_p <= 0.01 and compared(table, "hamd").table["q"].min() > 0.05


def test_dropouts_who_differ_from_the_rest_make_no_trend():
    effects = [compared(trial(seed, n=200, n_measures=1)).table.iloc[0] for seed in range(10)]
    assert abs(np.mean([row["t"] for row in effects])) < 3 / np.sqrt(10)


def test_age_enters_by_its_mean():
    table = trial(4)
    with pytest.warns(
        UserWarning, match="age moves in step with the visits, so each person's mean"
    ):
        found = compared(table, adjust=["age"])
    at_mean = table.assign(age=table.groupby("participant_id")["age"].transform("mean"))
    assert_allclose(found.table["t"], compared(at_mean, adjust=["age"]).table["t"])
    assert found.design.covariates == {"age": "named", "change in mean_fd": "motion"}


@settings(max_examples=5, derandomize=True)
@given(st.integers(0, 1000))
def test_the_order_of_rows_and_what_is_constant_in_a_person_change_nothing(seed):
    table = trial(seed)
    shifted = table.assign(m0=table["m0"] + 100 * table["family_id"]).sample(frac=1, random_state=0)
    one, other = compared(table, "dx"), compared(shifted, "dx")
    assert_allclose(one.table[["t", "p_fwe"]], other.table[["t", "p_fwe"]], atol=1e-6)


def test_a_group_given_only_at_baseline_holds_for_every_visit():
    table = trial(5)
    once = table.assign(dx=table["dx"].where(table["time"] == 0))
    assert compared(once, "dx").table.equals(compared(table, "dx").table)


@pytest.mark.filterwarnings("ignore:Left out")
def test_conditions_without_an_order_are_paired_and_a_rare_one_stops_nothing():
    table = trial(6)
    assert len(compared(table, ordered=False).design.contrasts) == 3
    found = compared(table.drop(table.index[table["time"] == 2][2:]), ordered=False)
    assert found.table["contrast"].unique().tolist() == ["month6 − baseline"]
    assert "Not tested: month12 − month6, as only" in " ".join(found.design.notes)


@pytest.mark.parametrize(
    "labels",
    [
        ["baseline", "week2", "month6", "month12", "year2"],
        ["pre", "mid", "post", "followup"],
        ["before", "during", "after"],
        ["01", "2", "10"],
        ["screening", "T0", "T1"],
    ],
)
def test_visits_are_ordered_by_their_names(labels):
    assert sorted(sorted(labels), key=condition_order) == labels and are_visits(labels)


@pytest.mark.parametrize(
    "labels", [["placebo", "drug1", "drug2"], ["a", "b", "c"], ["pre", "month6", "post"]]
)
def test_other_names_tell_no_order(labels):
    assert not are_visits(labels)


def test_codes_are_asked_about():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"dx": [1, 2, 3] * 20, "age": rng.integers(9, 13, 60)})
    people["rating"] = rng.integers(1, 8, 60)
    measures = pd.DataFrame({"m": rng.normal(size=60) + 2 * (people["dx"] == 2)})
    with pytest.raises(ValueError, match="Add --categorical dx to compare groups"):
        compare_measures(measures, people, "dx")
    with pytest.raises(ValueError, match="--continuous rating"):
        compare_measures(measures, people, "age", ["rating"])
    groups = compare_measures(measures, people, "dx", ["age"], categorical=["dx"])
    assert groups.table["contrast"].tolist() == ["2 − 1", "3 − 1", "3 − 2"]
    slope = compare_measures(measures, people, "dx", continuous="dx")
    assert groups.omnibus_p < 0.001 and slope.table["contrast"].tolist() == ["per unit of dx"]
