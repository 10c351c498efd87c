"""Series share no power that volume conduction or harmonics explain, and keep real coupling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_sgimme.settings.eeg import SCALP_REGIONS, Eeg
from bids_sgimme.signals.eeg.power import power_series, unmixed_series, usable_windows
from bids_sgimme.signals.eeg.recording import Recording
from tests.signals.eeg.simulation import CHANNELS, electrode_positions, simulate_sources

BANDS = list(Eeg().bands)
REGIONS = [f"alpha_{region}" for region in SCALP_REGIONS]
PEOPLE, SECONDS, RATE = 10, 240, 50
#: Four standard errors of a correlation that is pooled over everyone's windows.
CHANCE = 4 / np.sqrt(PEOPLE * SECONDS)


def as_recording(data):
    return Recording(data, RATE, list(CHANNELS), [(0, data.shape[1])], electrode_positions())


def pooled_correlations(kind):
    """Return everyone's mean correlations: of plain band power, and of the unmixed series."""
    plain, unmixed = 0, 0
    for seed in range(PEOPLE):
        recording = as_recording(simulate_sources(kind, SECONDS, np.random.default_rng(seed), RATE))
        plain += power_series(recording, usable_windows(recording, 2, 0), Eeg().bands).corr()
        unmixed += unmixed_series(recording, Eeg().bands, Eeg()).corr()
    return plain / PEOPLE, unmixed / PEOPLE


def strongest(correlations, names):
    return np.abs(correlations.loc[names, names].to_numpy() - np.eye(len(names))).max()


@pytest.mark.parametrize(
    ("kind", "misleading"),
    [("noise", REGIONS), ("harmonic", BANDS), ("edge", BANDS), ("independent", REGIONS)],
)
def test_uncoupled_sources_give_uncorrelated_series(kind, misleading):
    plain, unmixed = pooled_correlations(kind)
    assert strongest(plain, misleading) > 2 * CHANCE
    assert strongest(unmixed, BANDS) < CHANCE
    assert strongest(unmixed, REGIONS) < CHANCE


def test_coupled_sources_stay_coupled_in_their_own_bands_and_regions():
    _, unmixed = pooled_correlations("coupled")
    for pair in (("theta", "alpha"), ("alpha_frontal", "alpha_occipital")):
        assert unmixed.loc[pair] > 2 * CHANCE
        unmixed.loc[pair] = unmixed.loc[pair[::-1]] = 0
    assert strongest(unmixed, BANDS) < CHANCE and strongest(unmixed, REGIONS) < CHANCE


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.floats(0.1, 3), st.permutations(range(19)))
def test_the_series_follow_the_gain_and_ignore_the_order_of_channels(gain, order):
    data = simulate_sources("coupled", 30, np.random.default_rng(0), RATE)
    recording = as_recording(data)
    changed = as_recording(gain * data[order])
    changed.positions[:] = recording.positions[order]
    first, second = (unmixed_series(own, Eeg().bands, Eeg()) for own in (recording, changed))
    assert len(first) == 30
    columns = BANDS + REGIONS
    np.testing.assert_allclose(second[columns], first[columns] + 2 * np.log10(gain), atol=1e-3)
