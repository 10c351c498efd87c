import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from bids_sgimme.comparison.measures import compare_measures, compare_paired_measures
from bids_sgimme.comparison.reliability import intraclass, recognition
from bids_sgimme.comparison.sandwich import Sandwich, estimate
from bids_sgimme.core.confounds import confound_of, find_confound

seeds = st.integers(0, 10_000)
FEW = {"n_permutations": 99}


def study(seed, n=48, n_measures=4, groups="ab"):
    rng = np.random.default_rng(seed)
    ids = [f"s{k:03}" for k in range(n)]
    people = {"dx": np.resize(list(groups), n), "age": rng.uniform(8, 60, n)}
    people |= {"site": rng.permutation(n) % 3 + 1, "mean_fd": rng.lognormal(-2, 0.5, n)}
    measures = pd.DataFrame(rng.normal(size=(n, n_measures)), ids).add_prefix("m")
    return measures, pd.DataFrame(people, ids)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("test", "groups", "terms"),
    [("dx", "ab", ["dx[T.b]"]), ("dx", "abc", ["dx[T.b]", "dx[T.c]"]), ("age", "ab", ["age"])],
)
def test_effects_and_errors_are_statsmodels(seed, test, groups, terms):
    measures, people = study(seed, groups=groups)
    found = compare_measures(measures, people, test, ["age", "dx"], **FEW)
    fit = smf.ols("m1 ~ dx + age + C(site) + mean_fd", measures.join(people)).fit(cov_type="HC2")
    rows = found.table.query("measure == 'm1'")[: len(terms)]
    assert_allclose(rows["effect"], fit.params[terms], atol=1e-10)
    assert_allclose(rows["se"], fit.bse[terms], atol=1e-10)
    assert_allclose(found.table["q"], stats.false_discovery_control(found.table["p"]))
    assert {"site": "site", "mean_fd": "motion"}.items() <= found.design.covariates.items()


def test_p_values_and_intervals_are_those_of_the_formulas():
    """Bell and McCaffrey's degrees of freedom, with each person's noise as a weight."""
    measures, people = study(0)
    table = compare_measures(measures, people[["dx", "age"]], "dx", ["age"], **FEW).table
    covariates = np.column_stack([np.ones(48), people["age"]])
    full = np.column_stack([covariates, people["dx"] == "b"])
    left, errors = (np.eye(48) - m @ np.linalg.pinv(m) for m in (covariates, full))
    residuals = left @ measures.to_numpy()
    noise = 10 + (residuals**2 / (residuals**2).sum(axis=0)).sum(axis=1) * 46 / np.diag(left)
    weights = np.linalg.pinv(full)[-1] ** 2 / np.diag(errors) * noise
    values = np.linalg.eigvalsh(errors @ np.diag(weights) @ errors)
    df = values.sum() ** 2 / (values**2).sum()
    assert_allclose(table["df"], df, rtol=1e-6)
    assert_allclose(table["p"], 2 * stats.t.sf(table["t"].abs(), df), rtol=1e-6)
    assert_allclose(table["ci_high"], table["effect"] + stats.t.isf(0.025, df) * table["se"])


def test_the_omnibus_test_of_one_change_is_scipys_sign_flip_test():
    change = study(0, n=12, n_measures=1)[0] + 0.4
    ours = compare_paired_measures({"a": 0 * change, "b": change}, n_permutations=20_000)
    theirs = stats.permutation_test(
        (change["m0"],),
        lambda v, axis: np.abs(v.mean(axis)),
        permutation_type="samples",
        alternative="greater",
    )
    assert ours.omnibus_p == pytest.approx(theirs.pvalue, rel=0.1)


@pytest.mark.parametrize("size", [5, 100, 10_000])
@pytest.mark.parametrize("seed", range(4))
def test_six_people_cannot_give_a_p_below_that_of_their_signs(seed, size):
    change = study(seed, n=6, n_measures=3)[0] + size
    found = compare_paired_measures({"a": 0 * change, "b": change})
    assert_allclose([found.omnibus_p, *found.table["p_fwe"]], 2 / 2**6, rtol=0.3)


def test_family_wise_p_values_are_nilearns():
    from nilearn.mass_univariate import permuted_ols

    measures, people = study(0, n=120, n_measures=30)
    member = (people["dx"] == "b").to_numpy(float)[:, None]
    measures += member * np.linspace(0, 0.8, 30)
    ours = compare_measures(measures, people[["dx", "age"]], "dx", ["age"]).table["p_fwe"]
    theirs = permuted_ols(
        member, measures.to_numpy(), people[["age"]].to_numpy(), n_perm=5000, random_state=0
    )
    assert_allclose(ours, 10 ** -theirs["logp_max_t"][0], atol=0.04)


@settings(max_examples=8)
@given(seeds)
def test_permuted_statistics_are_those_of_a_refit(seed):
    measures, people = study(seed)
    contrast = compare_measures(measures, people, "dx", n_permutations=19).design.contrasts[0]
    own, sandwich = estimate(contrast, measures.to_numpy()), Sandwich(contrast)
    weights = sandwich.weights(contrast.adjusted(contrast.tested)[:, None])
    (fast,) = sandwich.statistics(weights, own)
    assert_allclose(fast[0], own.table["t"], rtol=1e-4, atol=1e-5)


@settings(max_examples=8)
@given(seeds)
def test_order_units_and_covariate_effects_change_nothing(seed):
    measures, people = study(seed)
    plain = compare_measures(measures, people, "dx", ["age"], **FEW)
    changed = (1000 * measures).add(people["age"] + 50 * people["site"], axis=0)[::-1]
    other = compare_measures(changed, people.sample(frac=1, random_state=0), "dx", ["age"], **FEW)
    assert_allclose(other.table[["t", "p_fwe"]], plain.table[["t", "p_fwe"]], atol=1e-6)
    assert other.omnibus_p == plain.omnibus_p
    assert other.prediction["score"][0] == pytest.approx(plain.prediction["score"][0])


@pytest.mark.parametrize("trouble", ["small noisy group", "skew"])
def test_false_findings_stay_rare(trouble):
    people = study(0, n=60, groups="abbbbbb")[1][["dx"]]
    found = []
    for seed in range(120):
        measures, _ = study(seed, n=60, n_measures=200)
        noise = np.where(people["dx"] == "a", 2, 1)
        measures = measures**2 if trouble == "skew" else measures.mul(noise, axis=0)
        result = compare_measures(measures, people, "dx", random_state=seed, **FEW)
        found.append(result.omnibus_p <= 0.05)
    assert np.mean(found) <= 0.1


def test_a_count_that_is_mostly_zero_is_no_finding_in_a_small_group():
    people, rng = study(0, n=100, groups="abbbbbbbbb")[1][["dx"]], np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(0.2, (100, 400)), people.index)
    assert compare_measures(counts, people, "dx", **FEW).table["q"].min() > 0.05


@pytest.mark.parametrize("effect", [0.0, 0.6, 0.7, 0.8, 0.9])
def test_stopping_early_changes_no_verdict(effect, monkeypatch):
    measures, people = study(1, n_measures=10)
    measures["m0"] += effect * (people["dx"] == "b")
    early = compare_measures(measures, people, "dx")
    monkeypatch.setattr("bids_sgimme.comparison.inference.MIN_REACHED", 10**6)
    full = compare_measures(measures, people, "dx")
    for one, other in (
        (early.omnibus_p, full.omnibus_p),
        (early.table["p_fwe"], full.table["p_fwe"]),
    ):
        assert_allclose(one, other, rtol=0.15)
        assert_allclose(np.minimum(one, 0.05), np.minimum(other, 0.05))


def test_a_measure_that_some_lack_is_tested_in_the_others():
    measures, people = study(0)
    measures.iloc[:9, 1] = np.nan
    whole = compare_measures(measures, people, "dx", ["age"], **FEW).table
    alone = compare_measures(measures[9:][["m1"]], people, "dx", ["age"], **FEW).table
    assert whole["n_people"].tolist() == [48, 39, 48, 48]
    assert_allclose(
        whole.loc[1, ["effect", "se"]].astype(float), alone.loc[0, ["effect", "se"]].astype(float)
    )


def test_the_detectable_effect_is_found_four_times_in_five():
    found = []
    for seed in range(15):
        measures, people = study(seed, n=80, n_measures=20)
        size = compare_measures(measures, people, "dx", n_permutations=499).detectable_effect
        planted = measures.add(size * (people["dx"] == "b"), axis=0)
        planted.iloc[:, 5:] = measures.iloc[:, 5:]
        table = compare_measures(planted, people, "dx", n_permutations=499).table
        found += (table["p_fwe"][:5] <= 0.05).tolist()
    assert 0.68 < np.mean(found) < 0.92


def test_prediction_finds_a_weak_wide_effect_and_not_a_covariates():
    measures, people = study(0, n=150, n_measures=200)
    member = (people["dx"] == "b").astype(float)
    people["mean_fd"] += 0.1 * member
    confounded = compare_measures(measures.add(5 * people["mean_fd"], axis=0), people, "dx")
    real = compare_measures(measures.add(0.3 * member, axis=0), people, "dx")
    assert confounded.prediction["p"][0] > 0.05 and confounded.omnibus_p > 0.05
    row = real.prediction.iloc[0]
    assert row["p"] < 0.01 and row["score"] > 0.7 and row["folds"] == "3 by site"


def test_paired_tests_are_t_tests_of_the_change():
    (before, people), (after, _) = study(0), study(1)
    with pytest.warns(UserWarning, match="with after, which they lack: s000"):
        found = compare_paired_measures({"before": before, "after": after[1:]}, **FEW)
    assert_allclose(found.table["t"], stats.ttest_rel(after[1:], before[1:]).statistic)
    assert found.design.excluded == {"s000": "lacks after."}
    crossed = compare_paired_measures({"before": before, "after": after}, people[["dx"]], "dx")
    change = after - before
    welch = stats.ttest_ind(change[1::2], change[::2], equal_var=False)
    assert_allclose(crossed.table["t"], welch.statistic)
    assert crossed.table["contrast"][0] == "(after − before) × (b − a)"


def test_a_change_that_motion_causes_is_adjusted_away():
    (before, one), (after, other) = study(0), study(1)
    motion = {"a": one[["mean_fd"]], "b": other[["mean_fd"]] + 0.08}
    after = after.add(20 * (motion["b"] - motion["a"])["mean_fd"], axis=0)
    conditions = {"a": before, "b": after}
    assert compare_paired_measures(conditions).omnibus_p < 0.01
    assert compare_paired_measures(conditions, confounds=motion).omnibus_p > 0.05


def test_what_cannot_be_tested_is_named():
    measures, people = study(0)
    people["dose"] = 5.0 * (people["dx"] == "b")
    with pytest.raises(ValueError, match="dx is collinear with dose, so"):
        compare_measures(measures, people, "dx", ["age", "dose"])
    with pytest.raises(ValueError, match="dx is collinear with site, so"):
        compare_measures(measures, people.assign(site=people["dx"]), "dx")
    with pytest.raises(ValueError, match=r"collinear with site.* in all but one or two people"):
        compare_measures(measures, people.assign(site=["b", *people["dx"][1:]]), "dx", motion=None)
    with pytest.raises(ValueError, match="group c of dx has one person, s003"):
        compare_measures(measures, people.assign(dx=[*"abac", *"ab" * 22]), "dx")
    with pytest.raises(ValueError, match="no column iq"):
        compare_measures(measures, people, "dx", ["iq"])
    with pytest.warns(UserWarning, match="no dx: s003"):
        compare_measures(measures, people.assign(dx=[*"aba", "", *"ab" * 22]), "dx", None, **FEW)
    people.loc["s005", "age"] = people.loc["s007", "mean_fd"] = np.nan
    with pytest.warns(UserWarning, match="no age: s005.* no mean_fd .*: s007"):
        found = compare_measures(measures.assign(flat=1.0), people, "dx", ["age"], **FEW)
    assert found.design.excluded == {"s005": "no value for age."}
    assert found.table["q"].isna().tolist() == [False] * 4 + [True]


def test_confounds_are_recognised_by_one_rule():
    kinds = {
        "motion": ["func_mean_fd", "MeanFD", "head_motion", "mean_fd (phenotype)"],
        "site": ["SITE_ID", "Site Name", "scanner", "centre"],
        "scan length": ["n_pairs", "usable_seconds", "n_volumes", "scan_duration"],
        "session": ["session"],
        None: ["SES", "ses", "motion_sickness", "AGE_AT_SCAN", "scan", "lesion_site", "duration"],
    }
    for kind, names in kinds.items():
        assert [confound_of(name) for name in names] == [kind] * len(names)
    table = pd.DataFrame({"func_num_fd": [1], "func_mean_fd": [0.1], "scanner": "x", "site": "y"})
    assert [find_confound(table, kind) for kind in ("motion", "site")] == ["func_mean_fd", "site"]


def test_reliability_is_shrout_and_fleisss():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    icc = intraclass(np.array(ratings, float).T[:, :, None]).iloc[0]
    expected = [0.71, 0.34, 0.95, 0.29]
    assert icc[["icc", "ci_low", "ci_high", "icc_agreement"]].round(2).tolist() == expected
    first = np.random.default_rng(0).normal(size=(10, 30))
    second = first[[1, 0, *range(2, 10)]] + 3
    assert recognition(np.stack([first, second]), ["a", "b"])["recognised"][0] == 0.8
