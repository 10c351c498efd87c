import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from bids_sgimme import SGIMME, compare_networks
from bids_sgimme.cli.tools import main
from bids_sgimme.comparison.planting import plant
from tests.report.pages import check_page

QUICK = ["--resamples", "0", "--nprocs", "1"]


def write_study(folder, seed, sessions=("",), tr_column=2, start=0):
    """Patients have a path from A to B, unless it is before treatment; everyone has C to D."""
    rng, ids = np.random.default_rng(seed), [f"sub-{k:02}" for k in range(start, start + 24)]
    people = {"dx": ["control", "patient"] * 12, "age": rng.uniform(8, 60, 24).round(1)}
    people |= {"site": ["X"] * 12 + ["Y"] * 12, "surname": [f"Lovelace{k}" for k in range(24)]}
    people, series = pd.DataFrame(people, pd.Index(ids, name="participant_id")), {}
    (folder / "series").mkdir(parents=True)
    people.assign(tr=tr_column).to_csv(folder / "people.tsv", sep="\t")
    for name, dx in people["dx"].items():
        for session in sessions:
            run = plant([rng.normal(size=(150, 4))], np.array([[2, 3]]), 0.6)
            run = plant(run, np.array([[0, 1]]), 0.5 * (dx == "patient" and session != "pre"))
            series[name] = pd.DataFrame(run[0], columns=list("ABCD"))
            ending = f"_ses-{session}" * bool(session)
            series[name].to_csv(folder / "series" / f"{name}{ending}.tsv", sep="\t", index=False)
    return series, people


def fit(folder, *flags):
    given = [folder / "series", folder / "out", "--participants-file", folder / "people.tsv"]
    return main(["fit", *map(str, given), *QUICK, *map(str, flags)])


def table(folder, name):
    (path,) = folder.glob(f"out/group/*{name}.tsv")
    return pd.read_csv(path, sep="\t")


def page(folder):
    return (folder / "out" / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def discovery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovery")
    series, people = write_study(folder, 0)
    assert (
        fit(folder, "--permutations", 199, "--test", "DX", "age", "--adjust", "age", "--tr", "tr")
        == 0
    )
    return folder, series, people


def test_the_command_gives_the_librarys_answer_and_says_what_it_used(discovery):
    folder, series, people = discovery
    expected = compare_networks(series, people, "dx", ["age"], n_permutations=199)
    written = table(folder, "connections").query("tested == 'dx'")
    columns = ["effect", "p", "q", "p_fwe"]
    assert_allclose(written[columns], expected.connections[columns], rtol=1e-4)
    (summary,) = folder.glob("out/group/*analysis-comparison_summary.json")
    tests = json.loads(summary.read_text(encoding="utf-8"))["Tests"]
    assert tests["dx"]["AdjustedFor"] == {"age": "named", "site": "site"}
    answer = "Yes, networks differ by dx. Most clearly, A – B is higher in patient than in control."
    assert answer in page(folder)
    assert "No evidence that networks vary with age." in page(folder)
    assert "Power was" in page(folder)
    assert not list(folder.glob("out/group/*associations.tsv"))


def test_without_a_test_there_is_a_screen_that_names_nobody(tmp_path):
    write_study(tmp_path, 1)
    assert fit(tmp_path, "--no-subgroups") == 0
    best = table(tmp_path, "associations").sort_values("p").iloc[0]
    assert best[["variable", "source", "target", "higher_in"]].tolist() == [
        "dx",
        *"AB",
        "category 2",
    ]
    assert "exploratory screen" in page(tmp_path)
    assert fit(tmp_path, "--test", "surname", "--no-subgroups") == 64
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(b"Lovelace" in path.read_bytes() for path in files)


def test_sessions_are_paired(tmp_path):
    write_study(tmp_path, 2, sessions=("pre", "post"))
    (tmp_path / "series" / "sub-03_ses-post.tsv").unlink()
    assert fit(tmp_path, "--test", "session", "dx", "--pattern", "{id}_ses-{ses}.tsv") == 0
    found = table(tmp_path, "across-session*connections").query("p_fwe <= 0.02")
    assert found[["tested", "contrast", "first", "second"]].to_numpy().tolist() == [
        ["session", "post − pre", "A", "B"],
        ["dx × session", "(post − pre) × (patient − control)", "A", "B"],
    ]
    assert set(table(tmp_path, "across-session*uncompared")["participant_id"]) == {"sub-03"}
    assert "Test–retest reliability" in page(tmp_path)
    assert "conditions" in check_page(tmp_path / "out")


def test_the_workflow_compares_files(discovery, tmp_path):
    from bids_sgimme.workflows import init_comparison_wf

    folder = discovery[0]
    workflow = init_comparison_wf(options={"test": ["dx"], "adjust": ["age"], "permutations": 199})
    workflow.base_dir = str(tmp_path)
    workflow.inputs.inputnode.timeseries = sorted(map(str, folder.glob("series/*.tsv")))
    workflow.inputs.inputnode.participants = str(folder / "people.tsv")
    (node,) = (node for node in workflow.run().nodes if node.name == "comparison")
    ours = pd.read_csv(node.result.outputs.connections, sep="\t")
    written = table(folder, "connections").query("tested == 'dx'")
    assert_allclose(ours["effect"], written["effect"], atol=1e-9)


def test_a_finished_run_is_applied_to_new_people(discovery, tmp_path):
    folder, old, _ = discovery
    new, _ = write_study(tmp_path, 3, start=50)
    assert fit(tmp_path, "--apply-from", folder / "out", "--tr", "tr") == 0
    assert not list(tmp_path.glob("out/group/*paths.tsv"))
    assert not list(tmp_path.glob("out/individual/*.html"))
    model, applied = SGIMME(random_state=0).fit(old), table(tmp_path, "applied")
    assert_allclose(
        table(tmp_path, "strengths").iloc[:, 1:],
        model.transform(new) + model.shared_model_.description.group_strengths,
        atol=1e-5,
    )
    assert applied["subgroup"].tolist() == model.predict(new).tolist()
    assert applied["log_likelihood"].mean() == pytest.approx(model.score(new), abs=1e-4)
    for name, pair in ("shared", ["C", "D"]), ("effect", ["A", "B"]):
        recurring = table(tmp_path, f"{name}replication").query("replicated")
        assert pair in recurring[["first", "second"]].to_numpy().tolist()
    patterns = table(tmp_path, "patternreplication").set_index("tested")["replicated"]
    assert patterns.to_dict() == {"age": False, "dx": True}
    assert "The discovery found none, so there is nothing to replicate." in page(tmp_path)
    assert "Controlling the false discovery rate" in page(tmp_path)
    assert "Yes, its pattern recurs here." in page(tmp_path)


def test_a_reversed_effect_is_called_reversed(discovery, tmp_path):
    _, people = write_study(tmp_path, 3, start=50)
    people.assign(dx=people["dx"].array[::-1], tr=2).to_csv(tmp_path / "people.tsv", sep="\t")
    assert fit(tmp_path, "--apply-from", discovery[0] / "out", "--tr", "tr") == 0
    row = table(tmp_path, "patternreplication").set_index("tested").loc["dx"]
    assert row["reversed"] and not row["replicated"]
    assert "No: its pattern is reversed here." in page(tmp_path)


def test_measures_are_tested_as_they_were_saved(discovery):
    folder, _, people = discovery
    effects = (
        table(folder, "measureeffects").query("tested == 'dx'").set_index(["family", "measure"])
    )
    saved = table(folder, "_measures").set_index("participant_id").join(people)
    for key, column in (
        (("measures", "strength_A"), "strength_A"),
        (("autoregressions", "B"), "inertia_B"),
    ):
        fitted = smf.ols(f"{column} ~ dx + age + site", saved).fit()
        assert effects.loc[key, "effect"] == pytest.approx(fitted.params["dx[T.patient]"])
    assert effects.loc[("measures", "strength_A"), "q"] < 0.05
    assert ("measures", "n_paths") in effects.index


def test_given_subgroups_are_not_tested_against_their_own_labels(tmp_path):
    write_study(tmp_path, 6)
    flags = ("--subgroup-column", "dx", "--as-published", "--test", "dx", "--permutations", 99)
    assert fit(tmp_path, *flags) == 0
    assert "dx" not in set(table(tmp_path, "phenotypes")["variable"])
    assert not table(tmp_path, "measureeffects")["measure"].str.startswith("n_paths").any()


def test_codes_are_asked_about_before_the_search(tmp_path, capsys):
    _, people = write_study(tmp_path, 7)
    people.assign(dx=[1, 2, 3, 2] * 6).to_csv(tmp_path / "people.tsv", sep="\t")
    assert fit(tmp_path, "--test", "dx") == 64
    assert "Add --categorical dx to compare groups" in capsys.readouterr().err
    assert not list(tmp_path.glob("out/**/*paths.tsv"))
    assert fit(tmp_path, "--test", "dx", "--categorical", "dx", "--permutations", 199) == 0
    found = table(tmp_path, "connections").query("p_fwe <= 0.05 and first == 'A'")
    assert found["contrast"].tolist() == ["2 − 1", "3 − 2"]


def test_a_score_from_the_phenotype_folder_is_matched_to_its_visit(tmp_path, capsys):
    """Patients' path is absent at pre, and so is their score. Rows and labels are in disorder."""
    _, people = write_study(tmp_path, 8, sessions=("pre", "post", "followup"))
    (tmp_path / "series" / "sub-03_ses-followup.tsv").unlink()
    rng, folder = np.random.default_rng(0), tmp_path / "series" / "phenotype"
    rows = [
        (name, f"ses-{visit}", 10 * (dx == "patient" and visit != "pre") + rng.normal())
        for visit in ("post", "pre", "followup")
        for name, dx in people["dx"][::-1].items()
    ]
    folder.mkdir()
    scores = pd.DataFrame(rows, columns=["participant_id", "session_id", "hamd"])
    scores.to_csv(folder / "mood.tsv", sep="\t", index=False)
    (folder / "unused.tsv").write_text("no\tids\n1\t2\n")
    flags = ("--pattern", "{id}_ses-{ses}.tsv", "--permutations", 199, "--test", "session", "dx")
    assert fit(tmp_path, *flags, "hamdd") == 64
    assert "no phenotype column hamdd. The columns are: dx, age" in capsys.readouterr().err
    assert fit(tmp_path, *flags, "hamd") == 0
    effects = table(tmp_path, "across-session*connections")
    found = effects.query("p_fwe <= 0.02 and first == 'A' and second == 'B' and effect > 0")
    assert set(zip(found["tested"], found["contrast"], strict=True)) >= {
        ("dx × session", "(trend, pre to followup) × (patient − control)"),
        ("hamd", "per unit of hamd, within people"),
        ("hamd", "per unit of hamd, between people"),
    }
    assert table(tmp_path, "across-session*uncompared").empty
    assert "A – B rises from pre to followup in patient, relative to control" in page(tmp_path)
    assert "conditions" in check_page(tmp_path / "out")
    course = table(tmp_path, "course").query("tested == 'dx × session' and group == 'patient'")
    assert course["condition"][:3].tolist() == ["pre", "post", "followup"]


@pytest.mark.parametrize("file", ["people.tsv", "series/phenotype/mood.tsv"])
def test_one_visits_value_is_used_throughout_and_in_a_replication(file, tmp_path):
    for folder, seed in (tmp_path / "old", 9), (tmp_path / "new", 10):
        people = write_study(folder, seed, start=seed * 10 - 90)[1][["dx"]]
        baseline = 10 * (people["dx"] == "patient") + np.linspace(0, 1, 24)
        visits = [people.assign(session_id=k, hamd=own) for k, own in ((1, baseline), (2, 0.5))]
        (folder / file).parent.mkdir(exist_ok=True)
        pd.concat(visits).drop(columns="dx").to_csv(folder / file, sep="\t")
    old, new = tmp_path / "old", tmp_path / "new"
    assert fit(old, "--test", "hamd") == 64  # the scans have no sessions to match
    assert fit(old, "--test", "hamd@01", "--permutations", 199, "--no-subgroups") == 0
    assert fit(new, "--apply-from", old / "out") == 0
    assert table(new, "patternreplication").set_index("tested")["replicated"]["hamd@01"]


def test_a_diarys_phase_is_a_condition(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for person in range(16):
        for phase, weight, start in ("before", 0, 1), ("after", 0.7, 15):
            values = plant([rng.normal(size=(70, 3))], np.array([[0, 1]]), weight)[0]
            days = {"day": start + np.arange(70) // 5, "beep": np.arange(70) % 5 + 1}
            own = pd.DataFrame(values, columns=["sad", "tense", "tired"])
            rows.append(own.assign(id=person, phase=phase, tired=own["tired"] + weight, **days))
    pd.concat(rows).to_csv(tmp_path / "diary.csv", index=False)
    words = ["fit", tmp_path / "diary.csv", tmp_path / "out", "--test", "phase", *QUICK]
    assert main([*map(str, words), "--permutations", "199"]) == 0
    assert "sad – tense is higher in after than in before" in page(tmp_path)
    best = table(tmp_path, "measureeffects").set_index("measure").loc["item_mean_tired"]
    assert best["tested"] == "phase" and best["ci_low"] < 0.7 < best["ci_high"]


def test_another_design_is_not_applied(discovery, tmp_path, capsys):
    write_study(tmp_path, 3, tr_column=3)
    earlier = discovery[0] / "out"
    assert fit(tmp_path, "--apply-from", earlier, "--tr", "tr") == 65
    assert "repetition time (TR) of 3 s, and the model's had 2 s" in capsys.readouterr().err
    assert fit(tmp_path, "--apply-from", earlier, "--regions", *"ABC") == 65
    assert "the sample lacks D" in capsys.readouterr().err
    assert fit(discovery[0], "--apply-from", earlier) == 64
    assert table(discovery[0], "paths").size


def test_no_subgroups_comes_with_those_that_would_have_shown(tmp_path):
    write_study(tmp_path, 4, sessions=("pre",))
    assert fit(tmp_path) == 0
    (path,) = tmp_path.glob("out/group/*analysis-gimme_summary.json")
    about = json.loads(path.read_text(encoding="utf-8"))["DetectableSubgroups"]
    assert about["Paths"] == 2 and 0.2 <= about["Weight"] <= 0.7
    assert f"differ by {about['Weight']} on 2 connections" in page(tmp_path)


@pytest.mark.parametrize("flag", ["--test", "--adjust"])
def test_a_misspelt_column_is_refused_before_the_search(flag, tmp_path, capsys):
    write_study(tmp_path, 5)
    assert fit(tmp_path, flag, "agee") == 64
    assert f"{flag}: there is no phenotype column agee" in capsys.readouterr().err
    assert not list(tmp_path.glob("out/**/*paths.tsv"))
