import os
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

from bids_sgimme.core.errors import DataError
from bids_sgimme.io.names import Scan, entities_of
from bids_sgimme.settings.eeg import COMPONENT_KINDS, Eeg
from bids_sgimme.signals.eeg.choices import Choice, read_choices, with_choices
from bids_sgimme.signals.eeg.components import decide
from bids_sgimme.signals.eeg.export import export
from bids_sgimme.signals.eeg.recording import PoorRecording
from tests.signals.eeg.simulation import CHANNELS, RATE, RESTING, scalp_pattern, write_recording

STEM = "sub-01_task-rest"


def bands_of(row):
    return {band: row[band] for band in RESTING}


def test_noisy_and_flat_channels_are_interpolated(tmp_path, measured, resting):
    resting[CHANNELS.index("C3")] = np.random.default_rng(1).normal(0, 100, resting.shape[1])
    resting[CHANNELS.index("P4")] = 0
    write_recording(tmp_path, STEM, resting)
    found, row = measured(tmp_path, ica=False)
    assert found.record["BadChannels"] == {"C3": "unusual amplitude", "P4": "flat"}
    assert bands_of(row) == pytest.approx(RESTING, rel=0.1)
    with pytest.raises(PoorRecording, match="2 of its 19 channels are bad"):
        measured(tmp_path, max_bad_channels=0.1)


@pytest.mark.parametrize(
    "mark",
    [
        "boundary\tn/a",
        "EDGE boundary\t1",
        "BAD_join\t1",
        "discontinuity\t2",
        "STATUS/boundary\t3",
        "STATUS\tboundary",
        "n/a\tboundary",
    ],
)
def test_a_step_between_blocks_adds_no_delta(tmp_path, measured, resting, mark):
    resting[:5, 2625:] += 1000
    folder = write_recording(tmp_path, STEM, resting).parent
    (folder / f"{STEM}_events.tsv").write_text(
        f"onset\tduration\ttrial_type\tvalue\n21\t0\t{mark}\n"
    )
    found, row = measured(tmp_path, ica=False, max_amplitude=0)
    assert bands_of(row) == pytest.approx(RESTING, rel=0.1)
    assert np.flatnonzero(found.series["delta"].isna()).tolist() == [10]


def test_a_gross_artefact_costs_its_window(tmp_path, measured, resting):
    resting[3, 1300:1310] += 900
    write_recording(tmp_path, STEM, resting)
    found, row = measured(tmp_path, ica=False)
    assert np.flatnonzero(found.series["delta"].isna()).tolist() == [5]
    assert bands_of(row) == pytest.approx(RESTING, rel=0.1)


def test_removed_blinks_stay_removed_on_the_recorded_reference(tmp_path, measured, resting):
    time = np.arange(resting.shape[1]) / RATE
    blinks = 150 * np.exp(-(((time % 2.3 - 1) / 0.08) ** 2))
    pattern = scalp_pattern("Fp1", 0.4) + scalp_pattern("Fp2", 0.4)
    pattern = (pattern - pattern.min()) / np.ptp(pattern)  # against a reference far from the eyes
    data = np.vstack([resting + pattern[:, None] * blinks, blinks + resting[0]])
    write_recording(tmp_path, STEM, data, names=[*CHANNELS, "VEOG"])
    found, row = measured(tmp_path, reference="recorded")
    assert row["delta"] == pytest.approx(RESTING["delta"], rel=0.15)
    first = found.cleaned.components.table.iloc[0]
    assert first["status"] == "removed" and first["eog_correlation"] > 0.95
    kept = Choice(1, remove=False, variance_share=first["variance_share"])
    found, row = measured(tmp_path, reference="recorded", choices=[kept])
    assert row["delta"] > 3 * RESTING["delta"] and found.record["OverriddenComponents"] == 1

    export(found.cleaned, tmp_path / f"{STEM}_desc-clean", Eeg())
    raw = mne.io.read_raw(tmp_path / f"{STEM}_desc-clean_eeg.fif", preload=True)
    np.testing.assert_allclose(raw.get_data(units="uV"), found.cleaned.recording.data, atol=1e-3)
    ica = mne.preprocessing.read_ica(tmp_path / f"{STEM}_desc-clean_ica.fif")
    assert abs(np.corrcoef(ica.get_sources(raw).get_data()[0], blinks)[0, 1]) > 0.95


def evidence(eye, brain, frontal, eog=np.nan, kurtosis=0.5):
    kinds = dict.fromkeys(COMPONENT_KINDS, 0.0) | {"eye": eye, "brain": brain}
    kinds["other"] = 1 - eye - brain
    rest = {"frontal_correlation": frontal, "eog_correlation": eog, "variance_share": 0.2}
    return pd.DataFrame([kinds | rest | {"kurtosis": kurtosis}])


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        ((0.78, 0.05, 0.9), "removed"),
        ((0.45, 0.05, 0.7), "removed"),
        ((0.85, 0.05, 0.1), "removed"),
        ((0.05, 0.10, 0.3, 0.9), "removed"),
        ((0.78, 0.05, 0.1), "kept"),
        ((0.25, 0.60, 0.9), "kept"),
        ((0.01, 0.98, 0.95, 0.6), "kept"),
        ((0.01, 0.98, 0.95, np.nan, 8), "removed"),
    ],
)
def test_the_signals_at_the_eyes_settle_a_doubtful_component(facts, status):
    assert decide(evidence(*facts), Eeg())["status"].item() == status
    assert decide(evidence(*facts), Eeg(eeg_ica_remove=("heart",)))["status"].item() == "kept"


@pytest.mark.parametrize(
    ("choice", "cause"), [(Choice(2, True), "there are 1"), (Choice(1, True, 0.3), "has changed")]
)
def test_a_choice_made_on_another_decomposition_is_refused(choice, cause):
    with pytest.raises(DataError, match=cause):
        with_choices(decide(evidence(0.1, 0.9, 0.1), Eeg()), [choice])


def test_the_users_table_is_matched_to_one_recording(tmp_path):
    names = ("sub-01_task-rest", "sub-01_task-maths", "sub-02_task-rest")
    scans = [Scan(Path(f"{name}_eeg.edf"), entities_of(Path(f"{name}_eeg.edf"))) for name in names]
    table = tmp_path / "choices.csv"
    rows = "File,Component,Status\nsub-01/eeg/sub-01_task-rest_eeg.edf,3,Removed\n02,1,kept\n"
    table.write_text(rows)
    assert read_choices(table, scans) == {
        "sub-01_task-rest": (Choice(3, remove=True),),
        "sub-02_task-rest": (Choice(1, remove=False),),
    }
    for row, cause in (
        ("sub-01,1,kept", "fits 2 EEG recordings"),
        ("sub-03,1,kept", "fits 0 EEG recordings"),
        ("sub-02,0,kept", "counted from 1"),
        ("sub-02,2,maybe", "kept or removed"),
        ("sub-02,1,removed", "says otherwise"),
    ):
        table.write_text(rows + row)
        with pytest.raises(DataError, match=f"line 4.*{cause}"):
            read_choices(table, scans)


def test_without_positions_the_skipped_steps_are_on_the_record(tmp_path, measured, resting):
    resting[2] = 0
    write_recording(tmp_path, STEM, resting, names=[f"ch{k}" for k in range(19)])
    found, _ = measured(tmp_path)
    assert set(found.record["Skipped"]) == {"interpolation", "ICA"}
    assert len(found.topography) == 18


def test_flat_padding_and_an_ecg_channel_do_not_leak_in(shared, tmp_path, measured, to_bids):
    raw = mne.io.read_raw(shared / "data/eeg/eegmat/Subject31_1.edf")
    to_bids(raw, tmp_path / "as_recorded")
    bare = raw.load_data().copy().pick(raw.ch_names[:19]).crop(tmax=39312 / 500)
    write_recording(tmp_path / "bare", STEM, bare.get_data() * 1e6, 500, bare.ch_names)
    options = {"ica": False, "line_frequency": 50.0}
    found, row = measured(tmp_path / "as_recorded", **options)
    assert found.record["OtherChannels"] == ["EEG A2-A1", "ECG ECG"]
    assert found.record["FlatSeconds"] == pytest.approx(1.37, abs=0.01)
    assert row == pytest.approx(measured(tmp_path / "bare", **options)[1], rel=1e-3, abs=1e-3)
    assert np.flatnonzero(found.series["alpha"].isna()).tolist() == [39]


@pytest.fixture(scope="module")
def eyes(shared, tmp_path_factory, to_bids):
    root = tmp_path_factory.mktemp("eegmmidb")
    for task, run in (("open", "R01"), ("closed", "R02")):
        raw = mne.io.read_raw(shared / f"data/eeg/eegmmidb/S003{run}.edf", verbose="ERROR")
        to_bids(raw, root, task=task)
    return root


def test_alpha_rises_with_closed_eyes_and_blinks_are_removed(eyes, measured):
    (opened, _), (closed, _) = (measured(eyes, task=(task,)) for task in ("open", "closed"))
    occipital = [f.topography.groupby("region")["alpha"].mean() for f in (opened, closed)]
    assert occipital[1]["occipital"] > 10 * occipital[0]["occipital"]
    assert set(closed.record["BadChannels"]) == {"C4..", "Cp6."}  # and not O1, for its alpha
    assert occipital[1].idxmax() == "occipital"
    assert "eye" in [part["Kind"] for part in opened.record["RemovedComponents"]]
    with_blinks, _ = measured(eyes, task=("open",), ica=False, max_amplitude=0)
    delta = [f.topography.set_index("channel")["delta"]["Fpz."] for f in (opened, with_blinks)]
    assert delta[0] < delta[1] / 3
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
