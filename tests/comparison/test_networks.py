import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from bids_sgimme import compare_conditions, compare_networks
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.planting import detectable_subgroups, plant
from bids_sgimme.comparison.screen import screen
from bids_sgimme.comparison.summaries import summarise
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.description import describe
from bids_sgimme.gimme.evidence.associations import compare_subgroups

FEW = {"n_permutations": 199}
PATH = np.array([[0, 1]])


def study(seed, weight=0.0, n=40, length=150):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"dx": ["control", "patient"] * (n // 2), "age": rng.uniform(8, 60, n)})
    people.index = [f"s{k:02}" for k in range(n)]
    series = {
        name: plant([rng.normal(size=(length, 4))], PATH, weight * (dx == "patient"))[0]
        for name, dx in people["dx"].items()
    }
    return series, people


def found(table):
    return table.query("p_fwe <= 0.01")[["first", "second", "lag"]].to_numpy().tolist()


def test_a_planted_path_is_found_and_no_label_enters_the_strengths():
    series, people = study(0, weight=0.3)
    result = compare_networks(series, people, "dx", ["age"], **FEW)
    assert found(result.connections) == found(result.correlations) == [["V1", "V2", 0]]
    assert result.omnibus_p <= 0.01 and result.covariates == {"age": "named"}
    fit = smf.ols("y ~ dx + age", people.assign(y=result.strengths["V1 -- V2"])).fit()
    assert result.connections["effect"][0] == pytest.approx(fit.params["dx[T.patient]"], abs=1e-10)
    other = compare_networks(
        series, people.assign(dx=people["dx"].sort_values().array), "dx", **FEW
    )
    assert other.strengths.equals(result.strengths)
    ages = result.sample.query("variable == 'age'").set_index("group")["mean"]
    assert_allclose(ages[["control", "patient"]], people.groupby("dx")["age"].mean())


def test_the_detectable_path_is_about_that_of_the_textbook():
    result = compare_networks(*study(1), "dx", n_permutations=999)
    # (t at .05 / 18 tests + z at .8) × the standard error of a difference in correlations
    textbook = (3.2 + 0.85) * np.sqrt(4 / 40 / 150)
    assert result.tests["detectable_path"][0] == pytest.approx(textbook, rel=0.15)


def test_groups_that_lose_unequal_shares_are_censored_alike():
    series, people = study(2, weight=0.4)
    for name in people.index[people["dx"] == "patient"]:
        series[name][30:70] = np.nan
    with pytest.warns(UserWarning, match="groups differ too much in usable length"):
        result = compare_networks(series, people, "dx", **FEW)
    assert found(result.connections) == [["V1", "V2", 0]]
    assert "usable_length" not in result.covariates  # it is now the same for everyone
    with pytest.raises(ValueError, match="dx is collinear with n_volumes"):
        compare_networks(series, people.assign(n_volumes=[150, 110] * 20), "dx", length="n_volumes")


def test_conditions_are_paired_by_id_and_crossed_with_groups():
    (before, people), (after, _) = study(3), study(4, weight=0.5, length=100)
    own = np.random.default_rng(5).uniform(-0.8, 0.8, 40)
    for series in before, after:
        for weight, name in zip(own, people.index, strict=True):
            series[name] = plant([series[name]], np.array([[2, 3]]), weight)[0]
    del after["s00"]
    with pytest.warns(UserWarning, match="they lack: s00.*conditions differ too much"):
        result = compare_conditions({"before": before, "after": after}, people, "dx", **FEW)
    assert found(result.connections) == found(result.interaction.connections) == [["V1", "V2", 0]]
    assert result.connections["effect"][0] > 0
    assert result.exclusions.to_numpy().tolist() == [["s00", "lacks after."]]
    reliable = result.reliability.query("icc > 0.7")[["first", "second", "lag"]]
    assert reliable.to_numpy().tolist() == [["V3", "V4", 0]]


def test_an_artefact_of_motion_goes_away_in_matched_people_and_an_effect_stays():
    series, people = study(9, n=160)
    is_patient = people["dx"] == "patient"
    noise = np.random.default_rng(0).normal(0, 1, 160)
    people["mean_fd"] = np.exp(-3 + 1.5 * is_patient + noise)
    weights = 0.6 * (people["mean_fd"] > 0.1)  # which no straight line follows
    spoilt = {name: plant([run], PATH, weights[name])[0] for name, run in series.items()}
    result = compare_networks(spoilt, people, "dx", **FEW)
    assert result.omnibus_p <= 0.01 and result.matched["p"][0] > 0.05
    real = compare_networks(study(9, weight=0.3, n=160)[0], people, "dx", **FEW).matched.iloc[0]
    assert real["p"] <= 0.01 and 40 < real["n_people"] < 160
    unrelated = people.assign(mean_fd=np.repeat(np.exp(noise[:80]), 2))
    assert compare_networks(series, unrelated, "dx", **FEW).matched.empty


def test_summaries_follow_arrows_networks_and_the_samples_signs():
    connections = pd.DataFrame({"first": [*"aabc"], "second": [*"bcca"], "lag": [0, 0, 0, 1]})
    strengths = np.array([[0.4, -0.2, 0.0, 0.3], [0.2, 0.1, 0.06, 0.1]])
    arrows = pd.DataFrame({"source": ["b"], "target": ["a"]})
    values, names = summarise(strengths, connections, {"a": "X", "b": "X", "c": "Y"}, arrows)
    second = pd.Series(values[1], names)
    expected = {("density", "all"): 0.75, ("strength", "a"): 0.05, ("in-strength", "a"): 0.15}
    expected |= {("out-strength", "b"): 0.2, ("within network", "X"): 0.2}
    expected["between networks", "X – Y"] = 0.02
    assert second[list(expected)].tolist() == pytest.approx(list(expected.values()))


def test_the_screen_adjusts_and_skips_what_is_no_phenotype():
    series, people = study(6, weight=0.4)
    description, strengths = describe(as_sample(series))
    people["site"] = np.where(np.arange(40) % 10 < 8, people["dx"], people["dx"][::-1]) + "s"
    people["local"] = (people["site"] == "patients") + np.random.default_rng(0).normal(0, 0.1, 40)
    people = people.assign(**{"Unnamed: 0": range(40), "surname": people.index + "x"})
    people["SES"] = np.arange(40) % 7
    tests, screened = screen(strengths, description.connections, people, list(people), Adjustment())
    screened = screened.set_index("variable")
    assert "surname" not in screened.index and "numbers" in screened["not_tested"]["Unnamed: 0"]
    assert screened["n_fdr"][["dx", "local"]].tolist() == [1, 0]
    best = tests.sort_values("p").iloc[0]
    assert best[["variable", "higher_in"]].tolist() == ["dx", "patient"]
    assert best["q"] == pytest.approx(18 * best["p"])
    assert set(tests.query("variable == 'SES'")["effect_name"]) == {"slope"}


def test_longer_scans_would_show_weaker_subgroups():
    samples = [as_sample(study(7, length=length)[0]) for length in (40, 600)]
    short, long = (
        detectable_subgroups(description, own, strengths.to_numpy())
        for own, (description, strengths) in zip(samples, map(describe, samples), strict=True)
    )
    assert long <= 0.3 < short


def test_a_rare_category_cannot_be_told_by_subtraction():
    series, people = study(8)
    people["status"] = ["positive"] * 2 + ["negative"] * 38
    sample = compare_networks(series, people, "dx", ["status"], **FEW).sample
    assert sample["variable"].unique().tolist() == ["people"]
    row = compare_subgroups([1, 2] * 20, people[["status"]]).iloc[0]
    assert row["test"].startswith("not tested") and pd.isna(row["by_subgroup"])
