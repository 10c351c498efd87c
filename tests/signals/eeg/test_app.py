import json
import re
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.signal import welch

from bids_sgimme.cli.app import main
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_tsv
from bids_sgimme.simulate import simulate_sgimme
from tests.report.pages import check_page
from tests.signals.eeg.simulation import CHANNELS, RATE, RESTING, simulate_eeg, write_recording

PEOPLE = ["sub-01", "sub-02", "sub-03"]
POWER_ONLY = ("--eeg-series", "none", "--eeg-min-time", "10")


def run(root, out, *flags, level="group"):
    return main([str(root), str(out), level, "--nprocs", "1", *map(str, flags)])


def record(root, stem, alpha=25.0, seconds=20, seed=0):
    data = simulate_eeg(seconds, np.random.default_rng(seed), RESTING | {"alpha": alpha})
    return write_recording(root, f"{stem}_desc-preproc", data)


def power_in(out, stem="task-rest"):
    return read_tsv(out / f"group/{stem}_desc-eeg_power.tsv").set_index("participant_id")


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("bids_sgimme.signals.eeg.figures.drawings", lambda *_: {})


def test_the_eight_eegmat_people_run_end_to_end(shared, tmp_path, to_bids):
    root, out = tmp_path / "raw", tmp_path / "out"
    for path in sorted(shared.glob("data/eeg/eegmat/*_1.edf")):
        to_bids(mne.io.read_raw(path), root, path.stem[7:9])
    assert run(root, out, "--no-ergodicity") == 0
    power = power_in(out)
    assert len(power) == 8
    assert power["alpha"].between(3, 60).all()
    np.testing.assert_allclose(
        power["theta_beta"], power["theta"] / (power["low_beta"] + power["high_beta"])
    )
    (networks,) = Saved.find(out, "gimme")
    assert set(networks.table("paths")["target"]) == set(RESTING)
    assert len(networks.table("fit")) == 8
    assert {"eeg", "gimme"} <= check_page(out)
    page = (out / "sub-31.html").read_text(encoding="utf-8")
    assert "ECG ECG" in page and page.count("<svg") >= 3
    assert "Pion-Tonachini, L." in (out / "logs/CITATION.md").read_text(encoding="utf-8")
    validator = Path(sys.executable).with_name("bids-validator-deno")
    checked = subprocess.run([validator, out], capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout


def test_the_table_of_measures_follows_from_scipys_spectrum(tmp_path, undrawn):
    data = simulate_eeg(30, np.random.default_rng(3))
    write_recording(tmp_path / "in", "sub-01_task-rest_desc-preproc", data)
    assert run(tmp_path / "in", tmp_path / "out", *POWER_ONLY) == 0
    hertz, density = welch(data, RATE, "hamming", 2 * RATE)

    def power(low, high, channels=CHANNELS):
        rows = [CHANNELS.index(name) for name in channels]
        return density[rows][:, (hertz >= low) & (hertz < high)].sum(axis=1).mean() * hertz[1]

    expected = {
        "delta": power(1, 4),
        "alpha_log": np.log10(power(8, 12)),
        "theta_relative": power(4, 7) / power(1, 21),
        "theta_beta": power(4, 7) / power(12, 21),
        "alpha_log_occipital": np.log10(power(8, 12, ["O1", "O2"])),
        "alpha_asymmetry": np.log(power(8, 12, ["F4"]) / power(8, 12, ["F3"])),
    }
    found = power_in(tmp_path / "out").iloc[0]
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


def test_a_listed_run_enters_no_measure(tmp_path, undrawn):
    record(tmp_path / "in", "sub-01_task-rest_run-1", alpha=10)
    record(tmp_path / "in", "sub-01_task-rest_run-2", alpha=50)
    (tmp_path / "list.txt").write_text("sub-01_run-2\n")
    assert (
        run(tmp_path / "in", tmp_path / "out", *POWER_ONLY, "--exclude", tmp_path / "list.txt") == 0
    )
    assert power_in(tmp_path / "out")["alpha"].item() == pytest.approx(10, rel=0.05)


def test_runs_are_pooled_and_tasks_kept_apart(tmp_path, undrawn):
    root, out = tmp_path / "in", tmp_path / "out"
    record(root, "sub-01_task-rest_run-1", alpha=10, seconds=61)
    record(root, "sub-01_task-rest_run-2", alpha=50, seconds=21)
    record(root, "sub-01_task-closed", alpha=200)
    record(root, "sub-01_task-rest_acq-closed", alpha=300)
    assert run(root, out, *POWER_ONLY) == 0
    assert power_in(out)["alpha"].item() == pytest.approx((3 * 10 + 50) / 4, rel=0.05)
    assert power_in(out, "task-closed")["alpha"].item() == pytest.approx(200, rel=0.05)
    assert run(root, out, *POWER_ONLY, "--eeg-task", "rest", "--eeg-bands", "slow=1-7") == 0
    assert power_in(out).columns.tolist()[:3] == ["slow", "slow_log", "slow_relative"]
    assert "group/task-closed_desc-eeg" in {saved.stem for saved in Saved.earlier(out)}
    assert not any("task-closed" in saved.stem for saved in Saved.find(out))


def test_a_task_effect_and_a_group_effect_are_found_in_their_bands(tmp_path, undrawn):
    root, out, rng = tmp_path / "in", tmp_path / "out", np.random.default_rng(0)
    rows = ["participant_id\tdiagnosis\tage"]
    for k in range(12):
        own = {band: power * rng.lognormal(0, 0.1) for band, power in RESTING.items()}
        own["theta"] *= 2 if k % 2 else 1
        for task, alpha in (("rest", own["alpha"]), ("maths", own["alpha"] / 2)):
            data = simulate_eeg(12, rng, own | {"alpha": alpha})
            write_recording(root, f"sub-{k:02}_task-{task}_desc-preproc", data)
        rows.append(f"sub-{k:02}\t{('control', 'patient')[k % 2]}\t{rng.integers(20, 60)}")
    (root / "participants.tsv").write_text("\n".join(rows))
    flags = ("--test", "task", "diagnosis", "--adjust", "age", "--permutations", "999")
    assert run(root, out, *POWER_ONLY, *flags) == 0
    for stem, tested, band, contrast, effect in (
        ("across-task", "task", "alpha", "maths − rest", -0.301),
        ("task-rest", "diagnosis", "theta", "patient − control", 0.301),
    ):
        saved = Saved.of(out, f"group/{stem}_desc-eeg", "eegcomparison")
        table = saved.table("effects").query("tested == @tested and family == 'band power'")
        best = table.loc[table["p"].idxmin()]
        assert (best["measure"], best["contrast"]) == (f"{band}_log", contrast)
        assert best["effect"] == pytest.approx(effect, abs=0.08) and best["p_fwe"] < 0.05
        assert saved.summary["Tests"][tested]["AdjustedFor"] == {"age": "named"}
    page = (out / "group.html").read_text(encoding="utf-8")
    assert "Yes, in alpha" in page and "patient (6)" in page


def test_participant_work_is_reused_until_its_input_changes(tmp_path, undrawn, capsys):
    root, out = tmp_path / "in", tmp_path / "out"
    for name in PEOPLE:
        record(root, f"{name}_task-rest")
    assert run(root, out, *POWER_ONLY, "--participant-label", "02", level="participant") == 0
    assert [page.name for page in out.glob("*.html")] == ["sub-02.html"]
    assert run(root, out, *POWER_ONLY) == 0
    assert "2 recordings to extract" in capsys.readouterr().err
    record(root, "sub-02_task-rest", alpha=100)
    assert run(root, out, *POWER_ONLY) == 0
    assert power_in(out).loc["sub-02", "alpha"] == pytest.approx(100, rel=0.05)


def test_short_and_unreadable_recordings_are_on_the_record(tmp_path, undrawn):
    root, out = tmp_path / "in", tmp_path / "out"
    headers = [
        record(root, f"{name}_task-rest", seconds=s)
        for name, s in zip(PEOPLE, (20, 20, 6), strict=True)
    ]
    (root / "participants.tsv").write_text("Subject;age\n1;8,5\n2;9,5\n3;10\n")
    assert run(root, out, "--eeg-min-time", "10") == 0
    assert "No networks were estimated" in (out / "group.html").read_text(encoding="utf-8")
    headers[1].write_text("not a header")
    assert run(root, out, "--eeg-min-time", "10") == 65
    reasons = read_tsv(out / "group/task-rest_desc-eeg_recordings.tsv")["reason"]
    assert "the recording cannot be read" in reasons[1] and "6 s of EEG are usable" in reasons[2]
    assert str(tmp_path) not in reasons[1]
    assert power_in(out).index.tolist() == ["sub-01"]


def test_a_minute_with_a_pop_gets_a_network(tmp_path, undrawn):
    root, out = tmp_path / "in", tmp_path / "out"
    for seed, name in enumerate(PEOPLE):
        data = simulate_eeg(60, np.random.default_rng(seed))
        data[3, 3740:3765] += 900
        write_recording(root, f"{name}_task-rest_desc-preproc", data)
    assert run(root, out, "--no-ergodicity", "--resamples", "0") == 0
    assert len(Saved.find(out, "gimme")[0].table("fit")) == len(PEOPLE)
    methods = (out / "logs/CITATION.md").read_text(encoding="utf-8")
    assert not re.search(r"\b(TR|scans?|regions?|ha?emodynamic)\b", methods)


def test_a_fault_that_everybody_has_is_said_once(tmp_path, capsys):
    for k in range(1, 7):
        data = simulate_eeg(4, np.random.default_rng(k))
        write_recording(tmp_path / "in", f"sub-0{k}_task-rest_desc-preproc", data * 1e6)
    for level in ("participant", "group"):
        assert run(tmp_path / "in", tmp_path / "out", level=level) == 65
        said = capsys.readouterr().err
        assert said.count("Correct the units") == 1 and "sub-06" in said


def test_nobody_usable_is_an_error_with_the_reason(shared, tmp_path, capsys):
    assert run(shared / "data/eeg/tiny_bids", tmp_path, "--eeg-window", "4") == 65
    assert "its 2 s hold no unbroken signal" in capsys.readouterr().err


def test_the_recipe_models_a_band_by_scalp_region(tmp_path, undrawn):
    recipe = Path(__file__).parents[3] / "workflows/eeg.toml"
    root, out = tmp_path / "in", tmp_path / "out"
    for seed, name in enumerate(PEOPLE):
        record(root, f"{name}_ses-a_task-rest", seconds=120, seed=seed)
    assert run(root, out, "--config-file", recipe, "--no-ergodicity") == 0
    regions = read_tsv(out / "group/ses-a_task-rest_desc-eegseries_regions.tsv")["region"]
    assert regions.tolist() == ["frontal", "central", "temporal", "parietal", "occipital"]
    sidecar = out / "sub-01/ses-a/eeg/sub-01_ses-a_task-rest_stat-power_timeseries.json"
    assert json.loads(sidecar.read_text(encoding="utf-8"))["SamplingFrequency"] == 0.5


@pytest.mark.parametrize("inside", [True, False])
def test_raw_eeg_beside_fmri_derivatives(tmp_path, undrawn, monkeypatch, inside):
    raw, out = tmp_path / "raw", tmp_path / "out"
    derived = raw / "derivatives/series" if inside else tmp_path / "series"
    sample = simulate_sgimme(n_people=4, n_timepoints=150, random_state=0)
    for k, series in enumerate(sample.series.values(), 1):
        path = derived / f"sub-0{k}/func/sub-0{k}_task-rest_atlas-A_timeseries.tsv"
        path.parent.mkdir(parents=True)
        series.to_csv(path, sep="\t", index=False)
        path.with_suffix(".json").write_text('{"RepetitionTime": 2}')
    for k in (1, 2, 3, 5):
        record(raw, f"sub-0{k}_task-closed", alpha=10.0 * k)
    jobs = []
    monkeypatch.setattr(
        "bids_sgimme.workflows.steps.group.GroupLevel.attempt",
        lambda _, analysis, job, workers: jobs.append(job),
    )
    flags = ["--fd-thresh", "0", *POWER_ONLY, *([] if inside else ["--raw-dir", raw])]
    assert run(derived, out, *flags) == 0
    alpha = 10 ** jobs[0].study.phenotypes["eeg_alpha_log"]
    np.testing.assert_allclose(alpha, [10, 20, 30, np.nan], rtol=0.05)
    for person in ("04", "05"):  # each has only one kind of recording
        assert run(derived, out, *flags, "--participant-label", person, level="participant") == 0
