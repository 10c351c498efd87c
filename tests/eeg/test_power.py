import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.errors import UsageError
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.bands import band_power, summary_of
from bids_sgimme.signals.eeg.power import measure
from bids_sgimme.signals.eeg.recording import Recording
from bids_sgimme.simulate.eeg import RESTING, write_recording


def whole(data, rate=100.0, spans=None):
    return Recording(data, rate, list("abcd")[: len(data)], spans or [(0, data.shape[1])])


@pytest.mark.parametrize("rate", [160, 500, 512, 1000])
def test_a_known_sine_gives_its_known_power(tmp_path, measured, rate):
    time = np.arange(30 * rate) / rate
    sine, mains = 20 * np.sin(2 * np.pi * 10 * time), 30 * np.sin(2 * np.pi * 50 * time)
    data = np.array([sine + mains + 4000, -sine - mains])
    write_recording(tmp_path, "sub-01_task-rest", data, rate, ["O1", "O2"])
    found, row = measured(tmp_path)
    assert row["alpha"] == pytest.approx(20**2 / 2, rel=0.01)
    assert row["alpha_relative"] > 0.999
    np.testing.assert_allclose(found.power.series["alpha"], np.log10(200), atol=0.005)
    at_mains = found.spectrum.set_index("frequency").loc[50]
    assert at_mains["density"] < at_mains["before"] / 100


def test_neighbouring_bands_share_no_bin():
    power = measure(whole(20 * np.sin(2 * np.pi * 12 * np.arange(1000) / 100)[None]), Eeg())
    row = summary_of(power.frequencies, power.density[0], Eeg().bands)
    assert (row["alpha"], row["low_beta"]) == pytest.approx((26.6, 173.4), abs=0.1)


def test_the_spectrum_is_that_of_mne(resting, resting_raw):
    epochs = mne.make_fixed_length_epochs(resting_raw, 2, overlap=1)
    theirs = epochs.compute_psd("welch", n_fft=250, window="hamming").get_data().mean(axis=0)
    ours = measure(Recording(resting, 125.0, resting_raw.ch_names, [(0, 5000)]), Eeg())
    np.testing.assert_allclose(ours.density, theirs * 1e12, rtol=1e-8)


def test_planted_power_survives_the_whole_pipeline(tmp_path, measured, resting):
    write_recording(tmp_path, "sub-01_task-rest", resting)
    found, row = measured(tmp_path)
    assert found.record["Components"] > 10
    assert {band: row[band] for band in RESTING} == pytest.approx(RESTING, rel=0.1)
    assert row["theta_beta"] == pytest.approx(10 / (5 + 4), rel=0.1)


def test_windows_of_white_noise_are_independent():
    noise = np.random.default_rng(0).normal(size=(1, 400_000))
    alpha = measure(whole(noise), Eeg()).series["alpha"]
    assert len(alpha) == 2000
    assert abs(alpha.autocorr()) < 3 / np.sqrt(2000)


@given(st.integers(0, 1000), st.floats(0.1, 10), st.integers(200, 700), st.integers(0, 300))
def test_power_scales_with_the_square_and_ignores_gaps(seed, gain, start, length):
    data = np.random.default_rng(seed).normal(size=(2, 1200))
    spans = [(0, start), (start + length, 1200)]
    plain = measure(whole(data, spans=spans), Eeg())
    data[:, start : start + length] = 40
    scaled = measure(whole(gain * data, spans=spans), Eeg())
    np.testing.assert_allclose(scaled.density, gain**2 * plain.density, atol=1e-12)
    inside = [k + 200 <= start or k >= start + length for k in range(0, 1200, 200)]
    assert plain.series["alpha"].notna().tolist() == inside


@given(st.floats(1.5, 19.5))
def test_a_band_is_the_sum_of_its_parts(cut):
    frequencies, density = np.arange(100) / 2, np.random.default_rng(0).random(100)
    parts = band_power(frequencies, density, 1, cut) + band_power(frequencies, density, cut, 20)
    assert parts == pytest.approx(band_power(frequencies, density, 1, 20))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"eeg_bands": ("alpha",)}, "such as alpha=8-12"),
        ({"eeg_bands": ("a=12-8",)}, "such as alpha=8-12"),
        ({"eeg_bands": ("a=1-4", "a=4-8")}, "taken"),
        ({"eeg_bands": ("gamma=30-90",)}, "outside the filter"),
        ({"eeg_window": 0.5}, "too coarse"),
        ({"eeg_series": "gamma"}, "--eeg-series takes"),
        ({"eeg_ica_remove": ("brain",)}, "--eeg-ica-remove takes"),
    ],
)
def test_settings_that_cannot_work(options, cause):
    with pytest.raises(UsageError, match=cause):
        Eeg(**options)
