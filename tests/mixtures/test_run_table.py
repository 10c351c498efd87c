"""``sgimme profiles`` and ``sgimme growth``, from a file to the report."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_sgimme import LatentProfiles
from bids_sgimme.cli.tools import main
from bids_sgimme.core.errors import DataError
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures.growth.estimator import GrowthMixture
from bids_sgimme.mixtures.growth.reading import as_times, follow_table
from bids_sgimme.mixtures.growth.report import chapters as growth_chapters
from bids_sgimme.mixtures.profiles.report import chapters
from bids_sgimme.settings.mixtures import Growth
from bids_sgimme.simulate.classes import simulate_profiles, simulate_trajectories
from bids_sgimme.tables.phenotypes import read_people
from tests.mixtures.designs import correlated, hump_and_flat
from tests.report.pages import check_page

WORKFLOWS = Path(__file__).parents[2] / "workflows"
PEOPLE = simulate_profiles(90).drop(columns="true_class")
LONG = simulate_trajectories(60, distance=6).drop(columns="true_class")


def run(command, table, folder, *options):
    table.to_csv(folder / "table.csv", index=False)
    return main([command, str(folder / "table.csv"), str(folder / "out"), *map(str, options)])


def test_the_profiles_recipe(tmp_path):
    rng = np.random.default_rng(0)
    table = simulate_profiles(150, [[-0.5] * 5, [0.5] * 5, [2, 2, 0, -2, -2]], [0.4, 0.4, 0.2])
    third = table.pop("true_class") == 3
    table.columns = ["participant_id", "score_<b>$1$", *(f"score_{k}" for k in range(2, 6))]
    table[["theta_log", "beta_log", "theta_beta", "age"]] = rng.normal(size=(150, 4))
    table["sex"], table["diagnosis"] = rng.choice(["F", "M"], 150), np.where(third, "ADHD", "none")
    quick = ["--max-profiles", 4, "--profile-starts", 20, "--lrt-replicates", 19]
    quick += ["--no-standardize-indicators"]
    assert (
        run("profiles", table, tmp_path, "--config-file", WORKFLOWS / "profiles-adhd.toml", *quick)
        == 0
    )
    [saved] = Saved.find(tmp_path / "out")
    assert saved.table("fit").query("chosen")[["model", "n_classes", "lrt_p"]].values.tolist() == [
        ["restricted", 3, 0.05]
    ]
    assert saved.table("tests").set_index("variable")["p"]["diagnosis"] < 1e-6
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for title in ("Local optima", "Who moves where", "Sensitivity refits", "Both modalities"):
        assert title in page
    assert "Yes, in diagnosis." in page and "profiles" in check_page(tmp_path / "out")
    assert "score_<b>" not in page
    assert "score_&lt;b&gt;$1$" in page


def test_the_trajectories_recipe(tmp_path):
    recipe, table = (
        WORKFLOWS / "trajectories-four-methods.toml",
        LONG.rename(columns={"y": "score"}),
    )
    options = ["--config-file", recipe, "--growth-starts", 5, "--time-origin", 2]
    assert run("growth", table, tmp_path, *options) == 0
    [saved] = Saved.find(tmp_path / "out")
    assert saved.table("methods")["n_classes"].tolist() == [2, 2, 2, 2]
    lines = GrowthMixture(2).fit(LONG).means_
    assert_allclose(
        np.sort(saved.table("classes")["intercept"]), np.sort(lines @ [1, 2]), atol=1e-4
    )
    assert "growth" in check_page(tmp_path / "out")
    assert "Four methods compared" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def page_of(folder):
    return html.unescape((folder / "out" / "report.html").read_text(encoding="utf-8"))


def test_a_continuum_is_summarised_and_related_to_other_variables(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(correlated(rng, 0.7, size=4), columns=["x1", "x2", "x3", "x4"])
    table["y"], table["z"] = table.sum(axis=1) + rng.normal(size=300), rng.normal(size=300)
    table.loc[:2, "y"] = table.loc[5, "z"] = np.nan
    options = ["--outcomes", "y", "--covariates", "z", "--max-profiles", 3, "--profile-starts", 10]
    assert run("profiles", table, tmp_path, *options, "--lrt-replicates", 0) == 0
    [saved], page = Saved.find(tmp_path / "out", "profiles"), page_of(tmp_path)
    assert saved.table("classes")["n"].tolist() == [300]
    sizes = saved.table("members")["bic_class"].value_counts().sort_index().tolist()
    assert saved.table("bicclasses")["n"].tolist() == sizes
    assert "BIC is lowest with 3 classes, the most that were tried" in page
    assert "not kinds of people" in page and f"class 3 (n = {sizes[2]})" in page
    means = saved.table("outcomes").query("method == 'bch'").set_index("class")["estimate"]
    assert f"y is highest in class {means.idxmax()} and lowest in class {means.idxmin()}" in page
    [row] = saved.table("prediction").itertuples()
    assert row.r2_classes + 0.1 < row.r2_indicators
    assert f"predict {row.r2_classes:.0%} of the variance of y" in page
    counts = [(len(step["Used"]), len(step["LeftOut"])) for step in saved.summary["Participants"]]
    assert counts == [(300, 0), (297, 3), (299, 1)]
    assert "profiles" in check_page(tmp_path / "out")
    methods = " ".join(saved.summary["Methods"])
    assert "summary of a continuum" in methods
    assert "bootstrap" not in methods and "missing" not in methods


def test_separation_by_a_tiny_class_is_no_finding(tmp_path):
    table = simulate_profiles(102, [[-3] * 3, [3] * 3]).drop(columns="true_class")
    table.iloc[:2, 1:] += [30, -30, 0]
    table["sex"] = ["f", "f", *["f", "m"] * 50]
    options = ["--covariates", "sex", "--n-profiles", 3, "--max-profiles", 3, "--lrt-replicates", 0]
    assert run("profiles", table, tmp_path, *options, "--profile-starts", 200) == 0
    [saved] = Saved.find(tmp_path / "out", "profiles")
    assert saved.table("regression")["separated"].any()
    [verdict] = chapters(saved)[3].verdicts
    assert (verdict.answer, verdict.strength) == ("No evidence of that.", "none")


def test_pisas_rows_keep_their_places_and_the_empty_ones_are_listed(r_table, tmp_path):
    table = r_table("pisaUSA15")[:1000]
    options = [
        "--n-profiles",
        2,
        "--max-profiles",
        2,
        "--profile-starts",
        10,
        "--lrt-replicates",
        0,
    ]
    assert run("profiles", table, tmp_path, *options) == 0
    [saved] = Saved.find(tmp_path / "out", "profiles")
    members = saved.table("members")
    assert members["participant_id"].tolist() == [f"row-{k:04}" for k in range(1, 1001)]
    with pytest.warns(UserWarning, match="29 left out"):
        labels = LatentProfiles(2, n_starts=10).fit(table).labels_
    assert members["class"].fillna(-1).tolist() == labels.tolist()
    empty = members["participant_id"][table.isna().all(axis=1)].tolist()
    assert saved.table("exclusions")["participant_id"].tolist() == empty
    assert list(saved.summary["Participants"][0]["LeftOut"]) == empty


def test_growth_has_the_papers_table_and_the_covariates_effects(tmp_path):
    table = hump_and_flat(np.random.default_rng(0), height=4, n=80)
    table["dose"] = table["participant_id"] % 5
    table["y"] -= 0.3 * table["dose"] * table["time"]
    options = ["--covariates", "dose", "--max-trajectories", 3, "--growth-starts", 5]
    assert run("growth", table, tmp_path, *options, "--no-compare-methods") == 0
    [saved] = Saved.find(tmp_path / "out", "growth")
    chosen = saved.table("fit").query("chosen").iloc[0]
    assert (chosen["curve"], chosen["n_classes"], chosen["lrt_p"]) == ("quadratic", 2, 0.01)
    fit, effects = growth_chapters(saved)[1:3]
    assert fit.listings[0].header[2:10] == [
        *("Parameters", "LL", "AIC", "BIC", "SABIC", "Entropy", "Smallest", "BLRT p")
    ]
    slope = saved.table("effects")["estimate"][1]
    assert slope == pytest.approx(-0.3, abs=0.1)
    assert effects.verdicts[0].answer == f"Yes. The slope is {-slope:.3g} lower per unit of dose."


def test_a_tiny_table_says_what_it_cannot_hold(tmp_path, capsys):
    assert run("profiles", PEOPLE.iloc[:7, 1:3], tmp_path, "--lrt-replicates", 0) == 0
    assert "can hold" in capsys.readouterr().err
    members = Saved.find(tmp_path / "out")[0].table("members")
    assert members["participant_id"].tolist() == [f"row-{k}" for k in range(1, 8)]


def test_one_profile_is_an_answer(tmp_path):
    table = simulate_profiles(80, [[0, 0, 0, 0]]).drop(columns="true_class")
    assert run("profiles", table, tmp_path, "--max-profiles", 2, "--outcomes", "x4") == 0
    assert "No evidence of classes" in (tmp_path / "out" / "report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("command", "table", "options", "code", "message"),
    [
        ("profiles", PEOPLE.assign(site="A"), [], 65, "table.csv: The indicator site holds text"),
        ("profiles", PEOPLE, ["--indicators", "iq"], 64, "iq names no column. There are: x1"),
        ("profiles", PEOPLE.replace({"sub-90": "Total"}), [], 65, "Total looks like a summary"),
        ("profiles", PEOPLE[:4], ["--n-profiles", 6], 65, "More classes than the data can hold"),
        ("profiles", PEOPLE, ["--indicators", "x*", "--outcomes", "x1"], 64, "circular"),
        ("profiles", PEOPLE, ["--equal-means", "x1"], 64, "entries like 1,3:iq"),
        ("growth", pd.concat([LONG, LONG[:1]]), [], 65, "sub-01 has repeated rows at time 0"),
        ("growth", LONG[:0], [], 65, "has no visits"),
        ("growth", PEOPLE, [], 65, "Every row is another person"),
        ("growth", LONG.assign(z=LONG["y"]), ["--covariates", "z"], 65, "z changes between"),
        ("growth", LONG.replace({"sub-02": "SUB-01"}), [], 65, "may be one person"),
    ],
)
def test_bad_input(tmp_path, capsys, command, table, options, code, message):
    assert run(command, table, tmp_path, *options) == code
    assert message in capsys.readouterr().err


def test_wide_and_long_tables_give_the_same_visits(tmp_path):
    wide = LONG.pivot(index="participant_id", columns="visit", values="y").add_prefix("y")
    wide[[f"age{k}" for k in range(5)]] = range(5)
    wide.to_csv(tmp_path / "wide.csv", sep=";", decimal=",")
    table = read_people(tmp_path / "wide.csv", None)
    for times in ((), ("0", "1", "2", "3", "4"), ("age*",)):
        visits = follow_table(table, Growth(follow=("y*",), visit_time=times)).visits.table()
        assert_allclose(visits[["time", "value"]], LONG[["time", "y"]])


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"],
)
def test_dates_become_years_since_the_first(spelling):
    dates = pd.to_datetime(pd.Series(["2021-03-04", "2020-03-04", None, "2020-01-25"]))
    column = dates.dt.strftime(spelling).rename("date")
    years, dated = as_times(column, pd.Series(list("aaab")))
    assert dated
    assert_allclose(years, [365 / 365.25, 0, np.nan, 0])


def test_a_spreadsheets_day_counts_are_dates():
    years, _ = as_times(pd.Series([43831.0, 45292.0], name="Scan date"), pd.Series(["a", "a"]))
    assert_allclose(years, [0, 4])


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["01/02/2020", "03/04/2021"], "day or with the month"), (["2020-01-01", "soon"], "'soon'")],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(DataError, match=message):
        as_times(pd.Series(cells, name="date"), pd.Series(["a", "a"]))
