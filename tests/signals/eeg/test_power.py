import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.bands import band_power, own_bands
from bids_sgimme.signals.eeg.power import power_series, usable_windows, welch_density
from bids_sgimme.signals.eeg.recording import Recording
from tests.signals.eeg.simulation import (
    CHANNELS,
    RESTING,
    scalp_pattern,
    simulate_background,
    simulate_rhythm,
    slow_fluctuation,
    write_recording,
)


def whole(data, rate=100.0, spans=None):
    return Recording(data, rate, list("abcd")[: len(data)], spans or [(0, data.shape[1])])


def measure(recording):
    """Return the channels' spectra, and the series of power."""
    windows = usable_windows(recording, 2, 500)
    return welch_density(recording, windows), power_series(recording, windows, Eeg().bands)


def with_alpha(peak, rng, exponent=1.0, seconds=60, under="Pz"):
    amplitude = 40 * peak ** (-exponent / 2) * np.exp(0.3 * slow_fluctuation(seconds, rng))
    rhythm = simulate_rhythm(amplitude, peak, rng, harmonic=0.2)
    return simulate_background(seconds, rng, exponent) + scalp_pattern(under)[:, None] * rhythm


CLEAN = "sub-01_task-rest_desc-preproc"


@pytest.mark.parametrize(("peak", "exponent"), [(7.1, 0.8), (9.37, 2.0), (10.8, 1.0), (12.2, 1.5)])
def test_a_known_peak_and_background_are_recovered(tmp_path, measured, peak, exponent):
    write_recording(tmp_path, CLEAN, with_alpha(peak, np.random.default_rng(0), exponent))
    _, row = measured(tmp_path)
    assert row["alpha_peak"] == pytest.approx(peak, abs=0.25)
    assert row["aperiodic_exponent"] == pytest.approx(exponent, abs=0.1)
    assert row["aperiodic_offset"] == pytest.approx(1, abs=0.1)
    assert row["delta_periodic"] == pytest.approx(0, abs=0.1)


def test_a_spectrum_without_a_peak_has_none_and_keeps_its_bands(tmp_path, measured):
    write_recording(tmp_path, CLEAN, simulate_background(60, np.random.default_rng(0)))
    found, row = measured(tmp_path, anchor_bands=True)
    assert np.isnan(row["alpha_peak"]) and found.bands == Eeg().bands
    assert row["alpha_periodic"] == pytest.approx(0, abs=0.05)


def test_anchored_bands_keep_a_fast_alpha_out_of_beta(tmp_path, measured):
    write_recording(tmp_path, CLEAN, with_alpha(12, np.random.default_rng(0)))
    fixed, own = measured(tmp_path)[1], measured(tmp_path, anchor_bands=True)[1]
    assert fixed["low_beta_periodic"] > 0.3
    assert own["low_beta_periodic"] == pytest.approx(0, abs=0.05)
    assert own["alpha_periodic"] > fixed["alpha_periodic"] + 0.2


def test_asymmetry_is_right_over_left_and_regions_are_their_channels(tmp_path, measured, resting):
    resting[CHANNELS.index("F4")] = 2 * resting[CHANNELS.index("F3")]
    write_recording(tmp_path, CLEAN, resting)
    found, row = measured(tmp_path)
    assert row["alpha_asymmetry"] == pytest.approx(np.log(4))
    occipital = found.topography.set_index("channel").loc[["O1", "O2"], "theta"].mean()
    assert row["theta_log_occipital"] == pytest.approx(np.log10(occipital))


@given(st.floats(1.1, 19.9))
def test_fixed_bands_take_whole_bins(cut):
    frequencies, density = np.arange(100) / 2, np.random.default_rng(0).random(100)
    band = own_bands({"a": (cut, 25)}, np.nan, 0.5)["a"]
    inside = (frequencies >= cut - 5e-4) & (frequencies < 25)
    assert band_power(frequencies, density, *band) == pytest.approx(density[inside].sum() / 2)


@pytest.mark.parametrize("rate", [160, 500, 512, 1000])
def test_a_known_sine_gives_its_known_power(tmp_path, measured, rate):
    time = np.arange(30 * rate) / rate
    sine, mains = 20 * np.sin(2 * np.pi * 10 * time), 30 * np.sin(2 * np.pi * 50 * time)
    data = np.array([sine + mains + 4000, -sine - mains])
    write_recording(tmp_path, "sub-01_task-rest", data, rate, ["O1", "O2"])
    found, row = measured(tmp_path)
    assert row["alpha"] == pytest.approx(20**2 / 2, rel=0.01)
    assert row["alpha_relative"] > 0.999
    np.testing.assert_allclose(found.series["alpha"], np.log10(200), atol=0.005)
    at_mains = found.spectrum.set_index("frequency").loc[50]
    assert at_mains["density"] < at_mains["before"] / 100


def test_neighbouring_bands_share_no_bin():
    series = measure(whole(20 * np.sin(2 * np.pi * 12 * np.arange(1000) / 100)[None]))[1]
    assert (10 ** series.loc[0, ["alpha", "low_beta"]]).tolist() == pytest.approx(
        (26.6, 173.4), abs=0.1
    )


def test_the_spectrum_is_that_of_mne(resting, resting_raw):
    epochs = mne.make_fixed_length_epochs(resting_raw, 2, overlap=1)
    theirs = epochs.compute_psd("welch", n_fft=250, window="hamming").get_data().mean(axis=0)
    ours = measure(Recording(resting, 125.0, resting_raw.ch_names, [(0, 5000)]))[0]
    np.testing.assert_allclose(ours, theirs * 1e12, rtol=1e-8)


def test_planted_power_survives_the_whole_pipeline(tmp_path, measured, resting):
    write_recording(tmp_path, "sub-01_task-rest", resting)
    found, row = measured(tmp_path)
    assert found.record["Components"] > 10
    assert {band: row[band] for band in RESTING} == pytest.approx(RESTING, rel=0.1)
    assert row["theta_beta"] == pytest.approx(10 / (5 + 4), rel=0.1)


def test_windows_of_white_noise_are_independent():
    noise = np.random.default_rng(0).normal(size=(1, 400_000))
    alpha = measure(whole(noise))[1]["alpha"]
    assert len(alpha) == 2000
    assert abs(alpha.autocorr()) < 3 / np.sqrt(2000)


@given(st.integers(0, 1000), st.floats(0.1, 10), st.integers(200, 700), st.integers(0, 300))
def test_power_scales_with_the_square_and_ignores_gaps(seed, gain, start, length):
    data = np.random.default_rng(seed).normal(size=(2, 1200))
    spans = [(0, start), (start + length, 1200)]
    plain = measure(whole(data, spans=spans))
    data[:, start : start + length] = 40
    scaled = measure(whole(gain * data, spans=spans))
    np.testing.assert_allclose(scaled[0], gain**2 * plain[0], atol=1e-12)
    inside = [k + 200 <= start or k >= start + length for k in range(0, 1200, 200)]
    assert plain[1]["alpha"].notna().tolist() == inside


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
        ({"eeg_series_window": 0.5}, "Lengthen --eeg-series-window"),
        ({"eeg_aperiodic_range": "40-2"}, "as in 2-35"),
        ({"eeg_series": "gamma"}, "--eeg-series takes"),
        ({"eeg_ica_remove": ("brain",)}, "--eeg-ica-remove takes"),
    ],
)
def test_settings_that_cannot_work(options, cause):
    with pytest.raises(UsageError, match=cause):
        Eeg(**options)
