"""The record of who entered what, and the comparison of those left out with the rest."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bids_sgimme.cli import tools
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.signals.study import Exclusion, in_brief
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.study import attrition

SHORT, CONSTANT, UNDIAGNOSED = slice(0, 7), slice(7, 9), slice(9, 12)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Forty people, of whom the youngest have short series, and three have no diagnosis."""
    folder, rng = tmp_path_factory.mktemp("inclusion"), np.random.default_rng(0)
    design = {"n_regions": 4, "group_paths": 2, "subgroup_paths": 0, "individual_paths": 0}
    series = simulate_sgimme(n_people=40, n_timepoints=80, random_state=0, **design).series
    people = pd.DataFrame({"age": np.arange(20.0, 60), "iq": rng.normal(100, 15, 40)}, list(series))
    people["dx"] = np.resize(["patient", "control"], 40)
    people.loc[people.index[UNDIAGNOSED], "dx"] = None
    (folder / "in").mkdir()
    for name, table in series.items():
        table = table[:6] if name in people.index[SHORT] else table
        table = table.assign(V2=1.5) if name in people.index[CONSTANT] else table
        table.to_csv(folder / "in" / f"{name}.csv", index=False)
    people.to_csv(folder / "in/participants.tsv", sep="\t", index_label="participant_id")
    flags = [
        "--as-published",
        "--test",
        "dx",
        "--permutations",
        "99",
        "--resamples",
        "0",
        "--nprocs",
        "1",
    ]
    assert tools.main(["fit", str(folder / "in"), str(folder / "out"), *flags]) == 0
    (saved,) = Saved.find(folder / "out", "inclusion")
    return saved, people, (folder / "out/report.html").read_text(encoding="utf-8")


def test_the_table_and_the_page_count_each_cause_and_each_analysis(run):
    saved, people, page = run
    table = saved.table("exclusions").fillna({"analysis": ""})
    assert table.groupby(["excluded", "analysis", "cause"])["participant_id"].agg(
        list
    ).to_dict() == {
        ("participant", "", "too little usable data"): list(people.index[SHORT]),
        ("participant", "", "a series that hardly varies"): list(people.index[CONSTANT]),
        ("analysis", "Test of dx", "no value for dx"): list(people.index[UNDIAGNOSED]),
    }
    assert "9 people were left out. Of those analysed, 3 are missing from some" in page
    for box in ("In the input (n = 40)", "7: too little usable data", "Test of dx (n = 28)"):
        assert box in page


def test_those_left_out_are_compared_with_the_rest(run):
    saved, people, page = run
    tests = saved.table("attrition").set_index("variable")
    for name in ("age", "iq"):
        expected = stats.kruskal(people[name][:9], people[name][9:]).pvalue
        assert tests.loc[name, "p"] == pytest.approx(expected)
    assert tests["q"].to_numpy() == pytest.approx(stats.false_discovery_control(tests["p"]))
    assert "Those left out differ from the rest in age (lower), so" in page
    assert "Those left out of “Test of dx” were not compared" in page


def test_the_terminal_joins_only_exclusions_with_one_cause():
    causes = [Reason("too short")] * 3 + [Reason("too still")] * 4
    exclusions = [Exclusion("participant", cause, f"sub-{k}") for k, cause in enumerate(causes)]
    lines = [line.partition(". For example")[0] for line, _ in in_brief(exclusions)]
    assert lines == [
        "3 people (sub-0, sub-1, sub-2): too short",
        "4 people (sub-3, sub-4, sub-5, sub-6): too still",
    ]


def test_those_left_out_of_latent_profiles_are_compared_with_the_rest(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"]).assign(age=range(20, 60))
    table.loc[32:, ["a", "b"]] = np.nan
    table.to_csv(tmp_path / "scores.csv", index_label="person")
    flags = ["--indicators", "a", "b", "--max-profiles", "1", "--id-column", "person"]
    assert tools.main(["profiles", str(tmp_path / "scores.csv"), str(tmp_path / "o"), *flags]) == 0
    (saved,) = Saved.find(tmp_path / "o", "attrition")
    (row,) = saved.table("attrition").itertuples()
    assert (row.variable, row.n_used, row.n_left_out) == ("age", 32, 8)
    assert row.p == pytest.approx(stats.kruskal(table["age"][:32], table["age"][32:]).pvalue)
    page = (tmp_path / "o/report.html").read_text(encoding="utf-8")
    assert "differ from the rest in age (higher)" in page


def test_dropouts_are_compared_at_the_visits_that_they_came_to():
    """Their mean age over the visits is lower only because they left."""
    ages, studies = pd.Series(np.resize([20.0, 30.0], 20), [f"p{k}" for k in range(20)]), []
    for title, own in {"first": ages, "last": ages[:10] + 40}.items():
        people = own.to_frame("age").assign(score=own.index.str.len())
        study = SimpleNamespace(
            people=people.assign(mean_fd=np.nan), phenotypes=people, left_out=pd.DataFrame()
        )
        studies.append(SimpleNamespace(title=title, study=study))
    known = attrition.known_across(studies).count().to_dict()
    assert known == {"mean_fd": 0, "score": 20, "age (first)": 20, "age (last)": 10}
