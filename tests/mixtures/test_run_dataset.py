"""The app's stages, on a dataset's tables and the other analyses' results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.files import write_tsv
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.mixtures import crossing as mixtures
from bids_sgimme.mixtures.growth import report as growth
from bids_sgimme.mixtures.growth.reading import follow_dataset
from bids_sgimme.mixtures.profiles import report as profiles
from bids_sgimme.mixtures.run import catalogue_of
from bids_sgimme.settings import Settings
from bids_sgimme.settings.mixtures import Growth, Profiles
from bids_sgimme.settings.signals import Selection
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.simulate.classes import DEMO_SETTINGS, write_demo_tables
from bids_sgimme.workflows.steps.group import GroupLevel, jobs_of
from bids_sgimme.workflows.steps.registry import wanted_analyses

IDS = [f"sub-{k:02}" for k in range(1, 37)]
SUBGROUPS = np.arange(36) % 2 + 1


def save(out, stem, analysis, **tables):
    writer = Writer(out, f"group/{stem}", Glossary(analysis, dict.fromkeys(tables, ""), {}))
    for name, columns in tables.items():
        table = pd.DataFrame({"participant_id": IDS, **columns})
        writer.table(name, table, dict.fromkeys(table.columns, "A column."))
    writer.finish({"Methods": []})


@pytest.fixture
def call(tmp_path):
    root, out, rng = tmp_path / "raw", tmp_path / "out/.pending/run", np.random.default_rng(0)
    write_demo_tables(root, dict(zip(IDS, SUBGROUPS, strict=True)))
    write_tsv(root / "participants.tsv", pd.DataFrame({"participant_id": range(1, 37), "age": 8.0}))
    power = {"theta_log": SUBGROUPS + rng.normal(0, 0.2, 36), "theta_beta": rng.normal(size=36)}
    save(out, "task-rest_desc-eeg", "eeg", power=power)
    save(out, "ses-01_task-rest", "ergodicity", clusters={"cluster": SUBGROUPS})
    for k in (1, 2, 3):
        weights = {"source": "A", "target": "B", "lag": 1, "beta_std": k + np.arange(36) / 100}
        more = {"subgroups": {"subgroup": 3 - SUBGROUPS}} if k == 1 else {}
        save(out, f"ses-0{k}_task-rest", "gimme", weights=weights, **more)
    own = {
        "profiles": Profiles(**DEMO_SETTINGS["profiles"]),
        "growth": Growth(**DEMO_SETTINGS["growth"], n_trajectories=2),
    }
    return DatasetJob(root=root, out=out, settings=Settings(**own), command="bids-sgimme")


def analyse(call, work):
    group = GroupLevel.pending(OutputFolder(work / "out", "run"), call.command)
    for analysis in wanted_analyses("app", call.settings):
        for job in jobs_of(analysis, call, []):
            group.attempt(analysis, job, SERIAL)
    return group.exit_code()


def test_the_nodes_join_every_partition_and_eeg(call, tmp_path):
    assert analyse(call, tmp_path) == 0
    crossed = Saved.of(call.out, call.stem, "mixtures")
    labels = crossed.table("memberships").set_index("participant_id")
    assert list(labels) == ["S-GIMME subgroup", "information cluster", "profile", "trajectory"]
    assert (list(labels.index), labels.nunique().tolist()) == (IDS, [2, 2, 2, 2])
    assert crossed.table("agreement").iloc[0][["ari", "p"]].tolist() == [1, 0.001]
    assert mixtures.chapters(crossed)[0].listings[0].rows[0][:6] == [
        "S-GIMME subgroup 1",
        "A1",
        "18",
        "",
        "0",
        "18",
    ]
    answer, closest = mixtures.chapters(crossed)[0].findings[:2]
    assert answer.startswith(
        "These sort people more alike than chance would: S-GIMME subgroup with"
    )
    assert closest.startswith(
        "Of the 18 people in S-GIMME subgroup 1, 18 are in information cluster 2"
    )
    found = crossed.sibling("profiles")
    differing = found.table("tests").query("p_fdr < 0.01")["variable"]
    assert differing.tolist() == ["symptoms", "theta_log"]
    assert "EEG power by profile" in [chapter.title for chapter in profiles.chapters(found)]
    assert growth.chapters(crossed.sibling("growth"))[2].title == "EEG power by trajectory"


def test_one_failing_analysis_leaves_the_others(call, tmp_path, caplog):
    call = replace(call, settings=replace(call.settings, profiles=Profiles(indicators=("iq",))))
    assert analyse(call, tmp_path) == 64
    assert Saved.find(call.out, "growth") and Saved.find(call.out, "mixtures")
    [failed] = Saved.find(call.out, "profiles", failed=True)
    assert "Error" in failed.summary and "phenotype cognition: verbal, reasoning" in caplog.text


def test_paths_of_every_lag_have_a_name(call):
    weights = {
        "source": "A",
        "target": "B",
        "lag": [1, 2, 3] * 12,
        "beta_std": [0.1, 0.2, 0.3] * 12,
    }
    save(call.out, "task-long", "gimme", weights=weights)
    table = catalogue_of(call, Profiles()).by_person(["task-long:*"], "indicators")
    assert table.max().to_dict() == {"task-long:A->B_lag1": 0.1, "A->B_lag2": 0.2, "A->B_lag3": 0.3}


def test_names(call):
    catalogue = catalogue_of(call, Profiles())
    names = ["AGE", "sessions:age@2", "eeg:*_log", "A->B_lag1@ses-03", "cognition:m*"]
    table = catalogue.by_person(names, "indicators")
    assert list(table) == ["age", "sessions:age@ses-2", "theta_log", "A->B_lag1@ses-3", "memory"]
    assert (list(table.index), table.notna().all(axis=None)) == (IDS, True)
    assert table["A->B_lag1@ses-3"]["sub-02"] == 3.01
    with pytest.raises(UsageError, match="Choose one of them, as in reading@ses-1"):
        catalogue.by_person(["reading"], "indicators")
    some = replace(call.settings, selection=Selection(participant_label=("02", "sub-05")))
    assert catalogue_of(replace(call, settings=some), Profiles()).people == ["sub-02", "sub-05"]


def test_a_path_weight_is_followed_over_dates(call):
    for name in IDS[1:]:
        dates = {
            "session_id": ["ses-01", "ses-02", "ses-03"],
            "acq_time": ["2020-01-01T09:00:00", None, "2024-01-01T09:00:00"],
        }
        write_tsv(call.root / name / f"{name}_sessions.tsv", pd.DataFrame(dates))
    (call.root / IDS[0] / f"{IDS[0]}_sessions.tsv").unlink()
    followed = follow_dataset(catalogue_of(call, Growth()), Growth(follow=("A->B_lag1",)))
    assert_allclose(followed.visits.table()[["time", "value"]][:2], [[0, 1.01], [4, 3.01]])
    assert followed.visits.exclusions()["excluded"].tolist() == ["participant"] + ["visit"] * 35


@pytest.mark.parametrize(
    ("name", "start"), [("A--B", 1), ("B -- A", 1), ("connections:A -> B", 2), ("density", 3)]
)
def test_a_connection_or_a_measure_is_followed(call, name, start):
    for k in (1, 2, 3):
        strengths, measures = {"A -- B": 1 + k / 10, "A -> B": 2 + k / 10}, {"density": 3 + k / 10}
        save(call.out, f"ses-0{k}_task-rest", "gimme", strengths=strengths, measures=measures)
    visits = follow_dataset(catalogue_of(call, Growth()), Growth(follow=(name,))).visits
    assert_allclose(visits.y, np.tile(start + np.array([0.1, 0.2, 0.3]), 36))


def test_following_needs_three_sessions_and_one_row_each(call):
    with pytest.raises(DataError, match="needs three"):
        follow_dataset(catalogue_of(call, Growth()), Growth(follow=("verbal",)))
    twice = pd.DataFrame({"participant_id": "sub-01", "session_id": [1, 2, 3, 3], "mood": range(4)})
    write_tsv(call.root / "phenotype" / "mood.tsv", twice)
    with pytest.raises(DataError, match="mood: sub-01 has repeated rows for ses-3"):
        follow_dataset(catalogue_of(call, Growth()), Growth(follow=("mood",)))


def test_a_table_of_other_people_is_refused(call):
    others = pd.DataFrame({"participant_id": ["P1", "P2"], "iq": [90, 110]})
    write_tsv(call.root / "phenotype" / "school.tsv", others)
    with pytest.raises(DataError, match="school lists none of the dataset's people"):
        catalogue_of(call, Profiles()).by_person(["verbal", "iq"], "indicators")
