"""EEG measures go through the same designs as networks."""

import numpy as np
import pandas as pd
import pytest

from bids_sgimme.cli.app import main
from bids_sgimme.io.derivatives import Saved
from tests.report.pages import check_page
from tests.signals.eeg.simulation import RESTING, simulate_eeg, write_recording

FLAGS = ["--nprocs", "1", "--eeg-series", "none", "--eeg-min-time", "10", "--permutations", "499"]


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """Patients' theta doubles at each of three visits. Two people also have another task."""
    root, rng = tmp_path_factory.mktemp("eeg"), np.random.default_rng(0)
    people = pd.DataFrame({"participant_id": [f"sub-{k:02}" for k in range(12)]})
    people["dx"], scores = ["control", "patient"] * 6, []
    for k, name in enumerate(people["participant_id"]):
        for visit in range(2 if k == 4 else 3):
            data = simulate_eeg(
                12, rng, RESTING | {"theta": RESTING["theta"] * 2 ** (k % 2 * visit)}
            )
            write_recording(root, f"{name}_ses-0{visit + 1}_task-rest_desc-preproc", data)
            scores.append((name, visit + 1, 5 * (k % 2) * visit + rng.normal()))
        if k < 2:
            write_recording(root, f"{name}_ses-01_task-maths_desc-preproc", data)
    people.to_csv(root / "participants.tsv", sep="\t", index=False)
    (root / "phenotype").mkdir()
    scores = pd.DataFrame(scores, columns=["participant_id", "session_id", "fatigue"])
    scores.to_csv(root / "phenotype" / "scores.tsv", sep="\t", index=False)
    return root


def test_a_course_and_a_score_are_found_though_one_task_has_two_people(
    trial, tmp_path, monkeypatch
):
    monkeypatch.setattr("bids_sgimme.signals.eeg.figures.drawings", lambda *_: {})
    words = [str(trial), str(tmp_path), "group", *FLAGS, "--test", "session", "dx", "fatigue"]
    assert main(words) == 65
    failed = [own.stem for own in Saved.find(tmp_path, failed=True) if "Error" in own.summary]
    assert failed == ["group/ses-01_task-maths_desc-eeg"]
    saved = Saved.of(tmp_path, "group/across-session_task-rest_desc-eeg", "eegcomparison")
    theta = saved.table("effects").query("measure == 'theta_log'").set_index("contrast")
    trend = theta.loc["(trend, session 01 to session 03) × (patient − control)"]
    assert trend["effect"] == pytest.approx(np.log10(2), abs=0.06) and trend["q"] < 0.01
    assert theta.loc["per unit of fatigue, within people", "q"] < 0.01
    assert {"eeg", "eegcomparison"} <= check_page(tmp_path)
    page = (tmp_path / "group.html").read_text(encoding="utf-8")
    assert (
        "Theta power rises from session 01 to session 03 in patient, relative to control, at "
        in page
    )


def test_a_name_is_checked_before_anything_is_extracted(trial, tmp_path, capsys):
    assert main([str(trial), str(tmp_path / "out"), "group", *FLAGS, "--test", "fatige"]) == 64
    assert "no phenotype column fatige. The columns are: dx, fatigue" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
