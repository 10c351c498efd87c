import os

import mne
import numpy as np
import pytest

from bids_sgimme.signals.eeg.recording import PoorRecording
from bids_sgimme.simulate.eeg import CHANNELS, RESTING, write_recording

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


@pytest.mark.parametrize("mark", ["boundary", "EDGE boundary", "BAD_join"])
def test_a_step_between_blocks_adds_no_delta(tmp_path, measured, resting, mark):
    resting[:5, 2625:] += 1000
    folder = write_recording(tmp_path, STEM, resting).parent
    (folder / f"{STEM}_events.tsv").write_text(f"onset\tduration\ttrial_type\n21\t0\t{mark}\n")
    found, row = measured(tmp_path, ica=False, max_amplitude=0)
    assert bands_of(row) == pytest.approx(RESTING, rel=0.1)
    assert np.flatnonzero(found.power.series["delta"].isna()).tolist() == [10]


def test_a_gross_artefact_costs_its_window(tmp_path, measured, resting):
    resting[3, 1300:1310] += 900
    write_recording(tmp_path, STEM, resting)
    found, row = measured(tmp_path, ica=False)
    assert np.flatnonzero(found.power.series["delta"].isna()).tolist() == [5]
    assert bands_of(row) == pytest.approx(RESTING, rel=0.1)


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
    assert row == pytest.approx(measured(tmp_path / "bare", **options)[1], rel=1e-3)
    assert np.flatnonzero(found.power.series["alpha"].isna()).tolist() == [39]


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
