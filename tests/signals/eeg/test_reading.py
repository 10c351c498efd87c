import shutil

import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest
from scipy.signal import welch

from bids_sgimme.core.errors import DataError, MissingInputError, UsageError
from bids_sgimme.io.eeg import find_recordings
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.settings.signals import Selection
from bids_sgimme.signals.eeg.channels import scalp_regions
from bids_sgimme.signals.eeg.events import blocks_of
from bids_sgimme.signals.eeg.reading import read_recording
from bids_sgimme.signals.eeg.recording import PoorRecording
from tests.signals.eeg.simulation import CHANNELS, RESTING, write_recording

STEM = "sub-01_task-rest"


def read(root, **options):
    return read_recording(find_recordings(root, Selection(), ())[0], Eeg(**options))


def folder_in(root):
    (root / "sub-01/eeg").mkdir(parents=True, exist_ok=True)
    return root / "sub-01/eeg"


@pytest.mark.parametrize("kind", ["EDF", "BDF", "BrainVision", "EEGLAB"])
def test_every_format_gives_the_same_microvolts(tmp_path, to_bids, resting, resting_raw, kind):
    resting_raw.info["bads"] = ["C3"]
    resting_raw.set_annotations(mne.Annotations([10], [2], ["BAD_movement"]))
    to_bids(resting_raw, tmp_path, format=kind, allow_preload=True)
    recording = read(tmp_path)
    np.testing.assert_allclose(recording.data, resting, atol=0.01)
    assert recording.bad == {"C3": "marked bad"}
    assert recording.spans == [(0, 1250), (1500, 5000)]


def test_sidecars_are_applied_as_mne_bids_applies_them(shared):
    root = shared / "data/eeg/tiny_bids"
    path = mne_bids.BIDSPath("01", "eeg", "rest", datatype="eeg", root=root)
    theirs = mne_bids.read_raw_bids(path, verbose="ERROR").pick("eeg")
    ours = read(root, eeg_window=1.0)
    assert ours.names == theirs.ch_names
    assert list(ours.bad) == theirs.info["bads"] == ["PO10"]
    assert ours.line_frequency == theirs.info["line_freq"]
    np.testing.assert_allclose(ours.data, theirs.get_data() * 1e6)


@pytest.mark.parametrize(
    ("sample", "count"),
    [
        ("BDF/test_bdf_stim_channel.bdf", 3),
        ("EDF/chtypes_edf.edf", 25),
        ("EEGLAB/test_raw_2021.set", 3),
    ],
)
def test_other_signals_are_told_from_eeg_without_sidecars(shared, tmp_path, sample, count):
    path = shared / "data/eeg/formats" / sample
    shutil.copy(path, folder_in(tmp_path) / f"{STEM}_eeg{path.suffix}")
    assert len(read(tmp_path).names) == count


def test_a_missing_data_file_is_named(shared, tmp_path):
    path = shared / "data/eeg/formats/EEGLAB/test_raw_h5.set"
    shutil.copy(path, folder_in(tmp_path) / f"{STEM}_eeg.set")
    with pytest.raises(MissingInputError, match=r"\.fdt"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "empty"), (300, "cannot be read"), (90_000, "cut short")]
)
def test_a_damaged_file_is_refused(tmp_path, resting_raw, kept, cause):
    path = folder_in(tmp_path) / f"{STEM}_eeg.edf"
    resting_raw.export(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DataError, match=f"{path.name}.*{cause}"):
        read(tmp_path)


def test_a_dangling_link_says_how_to_fetch_it(tmp_path, resting):
    data = write_recording(tmp_path, STEM, resting).with_suffix(".eeg")
    data.unlink()
    data.symlink_to(tmp_path / "annex")
    with pytest.raises(MissingInputError, match="datalad get"):
        read(tmp_path)


@pytest.mark.parametrize("gain", [1e-6, 1e6])
def test_wrong_units_are_refused(tmp_path, resting, gain):
    write_recording(tmp_path, STEM, resting * gain)
    with pytest.raises(DataError, match="units"):
        read(tmp_path)


def edf_labelled(root, raw, header_unit, listed_unit=None):
    """Write µV as EDF, under any label."""
    path = folder_in(root) / f"{STEM}_eeg.edf"
    raw.export(path)
    content = path.read_bytes()
    path.write_bytes(content.replace(b"uV      ", header_unit.ljust(8).encode(), len(CHANNELS)))
    if listed_unit:
        table = pd.DataFrame({"name": CHANNELS, "type": "EEG", "units": listed_unit})
        table.to_csv(path.with_name(f"{STEM}_channels.tsv"), sep="\t", index=False)


@pytest.mark.parametrize(
    ("header", "listed"),
    [("", "uV"), ("", "microV"), ("mV", "µV"), ("uv", None), ("UV", "n/a"), ("uV", "V")],
)
def test_edf_units_come_from_the_header_or_channels_tsv(
    tmp_path, resting, resting_raw, header, listed
):
    edf_labelled(tmp_path, resting_raw, header, listed)
    np.testing.assert_allclose(read(tmp_path).data, resting, atol=0.01)


@pytest.mark.parametrize(("header", "listed"), [("", None), ("mV", None), ("mV", "mV")])
def test_edf_units_that_nothing_puts_right_are_named(tmp_path, resting_raw, header, listed):
    edf_labelled(tmp_path, resting_raw, header, listed)
    with pytest.raises(DataError, match="Correct the units"):
        read(tmp_path)


def test_a_renamed_brainvision_header_finds_the_files_beside_it(tmp_path, resting):
    header = write_recording(tmp_path, STEM, resting)
    header.write_text(header.read_text("utf-8").replace(f"={STEM}_eeg", "=rec001"), "utf-8")
    np.testing.assert_allclose(read(tmp_path).data, resting, atol=1e-4)
    header.with_suffix(".eeg").unlink()
    with pytest.raises(MissingInputError, match=r"DataFile=.*rec001\.eeg"):
        read(tmp_path)


@pytest.mark.parametrize(("size", "montage"), [(64, "biosemi64"), (64, None), (32, "biosemi32")])
def test_biosemi_pins_get_the_positions_of_their_cap(tmp_path, size, montage):
    data = np.random.default_rng(0).normal(0, 10, (size, 500))
    pins = [f"{bank}{pin}" for bank in "AB" for pin in range(1, 33)][:size]
    write_recording(tmp_path, STEM, data, names=pins)
    regions = scalp_regions(read(tmp_path, eeg_montage=montage).positions)
    known = {"A1": "frontal", "A27": "occipital", "B16": "central", "B20": "temporal"}
    known = known if size == 64 else {"A1": "frontal", "A16": "occipital", "A32": "central"}
    assert {pin: regions[pins.index(pin)] for pin in known} == known


def test_projectors_that_were_saved_unapplied_are_applied(tmp_path, resting, resting_raw):
    pattern = np.linspace(1, 0, len(CHANNELS))[:, None]
    blinks = 1e-4 * pattern * np.sin(np.arange(resting.shape[1]) / 10)
    raw = mne.io.RawArray(resting * 1e-6 + blinks, resting_raw.info)
    raw.add_proj(mne.compute_proj_raw(raw, n_eeg=1)).set_eeg_reference(projection=True)
    raw.save(folder_in(tmp_path) / f"{STEM}_proc-clean_raw.fif")
    recording = read(tmp_path)
    np.testing.assert_allclose(recording.data, raw.apply_proj().get_data(units="uV"), atol=1e-3)
    assert recording.data.std() < resting.std() and len(recording.notes["Projectors"]) == 2


def test_scalp_regions_of_the_10_20_system(tmp_path, resting):
    write_recording(tmp_path, STEM, resting, names=[f"EEG {n.upper()}-REF" for n in CHANNELS])
    regions = pd.Series(CHANNELS).groupby(scalp_regions(read(tmp_path).positions)).agg(" ".join)
    assert regions.to_dict() == {
        "frontal": "Fp1 Fp2 F7 F3 Fz F4 F8",
        "central": "C3 Cz C4",
        "temporal": "T7 T8 P7 P8",
        "parietal": "P3 Pz P4",
        "occipital": "O1 O2",
    }


@pytest.mark.parametrize("system", ["CapTrak", "EEGLAB"])
def test_numbered_channels_are_placed_by_electrodes_tsv(tmp_path, resting, system):
    write_recording(tmp_path / "named", STEM, resting)
    known = read(tmp_path / "named").positions
    names = [str(k) for k in range(len(known))]
    folder = write_recording(tmp_path, STEM, resting, names=names).parent
    assert read(tmp_path).positions is None
    x, y, z = 1000 * known.T
    axes = {"x": x, "y": y} if system == "CapTrak" else {"x": y, "y": -x}
    table = pd.DataFrame({"name": names, **axes, "z": z})
    table.to_csv(folder / f"sub-01_space-{system}_electrodes.tsv", sep="\t", index=False)
    about = f'{{"EEGCoordinateSystem": "{system}"}}'
    (folder / f"sub-01_space-{system}_coordsystem.json").write_text(about)
    assert scalp_regions(read(tmp_path).positions) == scalp_regions(known)


def test_the_flat_vertex_of_an_egi_net_is_its_reference(tmp_path):
    data = np.random.default_rng(0).normal(0, 10, (129, 500))
    data[[4, 128]] = 0
    write_recording(tmp_path, STEM, data, names=[*(f"E{k}" for k in range(1, 129)), "Cz"])
    recording = read(tmp_path)
    assert (recording.reference, recording.bad) == ("Cz", {"E5": "flat"})
    regions = scalp_regions(recording.positions)
    assert (regions[10], regions[74], regions[128]) == ("frontal", "occipital", "central")


def test_only_the_named_events_are_measured(tmp_path, measured, resting):
    resting[:, 2500:] *= 3
    folder = write_recording(tmp_path, STEM, resting).parent
    events = "onset\tduration\ttrial_type\n0\tn/a\topen\n20\t20\tclosed\n"
    (folder / f"{STEM}_events.tsv").write_text(events)
    for name, gain in (("open", 1), ("closed", 9)):
        found, row = measured(tmp_path, events=(name,), ica=False)
        assert row["alpha"] == pytest.approx(gain * RESTING["alpha"], rel=0.15)
        assert found.record["UsableSeconds"] == 20
    with pytest.raises(PoorRecording, match="Its events are: closed, open"):
        measured(tmp_path, events=("rest",))


@pytest.mark.parametrize(
    ("case", "event"), [("eeg-event-column", "S  4"), ("eeg-pulse-markers", "closed fast")]
)
def test_events_as_converters_write_them_give_the_plain_tables_blocks(
    shared, measured, case, event
):
    (found, row), (clean, expected) = (
        measured(shared / "cases/open" / case / name, events=(event,), ica=False)
        for name in ("bids", "clean")
    )
    assert found.record["UsableSeconds"] == clean.record["UsableSeconds"] > 40
    assert row["alpha"] == pytest.approx(expected["alpha"])


def test_a_condition_between_two_markers_is_not_taken_for_a_pause_in_a_train():
    events = [
        (0, 0, "open"),
        (10, 0, "closed"),
        (13, 0, "open"),
        (13.2, 0, "click"),
        (14, 0, "open"),
    ]
    assert blocks_of(events, ("open",), 20, window=2) == [(0, 10), (13, 14), (14, 20)]


@pytest.mark.parametrize(
    ("detrend", "used"), [(None, slice(None)), (0, slice(None)), (1, slice(0, None, 2))]
)
def test_overlapping_epochs_are_joined_where_they_agree(
    tmp_path, measured, resting_raw, detrend, used
):
    events = [[125 * k, 0, 1] for k in range(31)]
    epochs = mne.Epochs(
        resting_raw, events, None, 0, 1.992, baseline=None, detrend=detrend, preload=True
    )
    epochs.save(folder_in(tmp_path) / f"{STEM}_proc-clean_epo.fif")
    density = welch(1e6 * epochs.get_data()[used], 125, "hamming", 250)[1].mean(axis=(0, 1))
    np.testing.assert_allclose(
        measured(tmp_path)[0].spectrum["density"][1:60], density[1:60], rtol=1e-4
    )


def test_epochs_are_chosen_by_their_condition(tmp_path, measured, resting_raw):
    events = [[250 * k, 0, 1 + (k >= 15)] for k in range(20)]
    epochs = mne.Epochs(resting_raw, events, {"open": 1, "closed": 2}, 0, 1.992, baseline=None)
    epochs.save(folder_in(tmp_path) / f"{STEM}_proc-clean_epo.fif")
    assert measured(tmp_path, events=("closed",))[0].record["UsableSeconds"] == 10


def test_cleaned_epochs_keep_their_gaps(tmp_path, measured, resting_raw):
    folder = folder_in(tmp_path)
    epochs = mne.make_fixed_length_epochs(resting_raw, 2, preload=True).drop([3, 4])
    epochs.save(folder / f"{STEM}_proc-clean_epo.fif")
    resting_raw.save(folder / f"{STEM}_proc-filt_raw.fif")
    from_epochs = measured(tmp_path)[0].series["alpha"]
    assert np.flatnonzero(from_epochs.isna()).tolist() == [3]
    (folder / f"{STEM}_proc-clean_epo.fif").unlink()
    resting_raw.save(folder / f"{STEM}_proc-clean_raw.fif")
    found, _ = measured(tmp_path)
    assert found.record["Components"] is None
    np.testing.assert_allclose(from_epochs.dropna(), found.series["alpha"].drop([3, 4]))


def test_eeglab_epochs_are_not_taken_for_neighbours(tmp_path, measured, resting_raw):
    epochs = mne.make_fixed_length_epochs(resting_raw, 4, preload=True)
    epochs.export(folder_in(tmp_path) / f"{STEM}_desc-preproc_eeg.set")
    found, row = measured(tmp_path)
    assert found.series["alpha"].notna().tolist()[:6] == [True, True, False] * 2
    assert row["alpha"] == pytest.approx(RESTING["alpha"], rel=0.1)


def test_two_cleanings_of_one_recording_are_a_choice(tmp_path, resting):
    for label in ("preproc", "cleaned"):
        write_recording(tmp_path, f"{STEM}_desc-{label}", resting)
    with pytest.raises(UsageError, match="differ in 'desc': cleaned, preproc"):
        read(tmp_path)
    (tmp_path / "filter.json").write_text('{"eeg": {"description": "preproc"}}')
    (source,) = find_recordings(tmp_path, Selection(bids_filter_file=tmp_path / "filter.json"), ())
    assert "desc-preproc" in source.channels.name


def test_bad_stretches_are_not_lost_to_a_misspelt_header(tmp_path, resting):
    folder = write_recording(tmp_path, STEM, resting).parent
    (folder / f"{STEM}_events.tsv").write_text("onset\tduration\tTrial Type\n4\t2\tBAD_move\n")
    with pytest.raises(DataError, match=r"events\.tsv must start with"):
        read(tmp_path)
