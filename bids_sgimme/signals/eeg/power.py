"""Spectra and band power, in windows that lie wholly within unbroken signal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import periodogram

from bids_sgimme.compiled import Floats
from bids_sgimme.settings.eeg import SCALP_REGIONS, Eeg
from bids_sgimme.signals.eeg.bands import band_power
from bids_sgimme.signals.eeg.channels import scalp_regions
from bids_sgimme.signals.eeg.recording import Recording, Span, spans_of


@dataclass(frozen=True)
class Power:
    """One recording's power."""

    frequencies: Floats
    density: Floats  #: (channel, frequency) in µV²/Hz, by Welch's method
    #: log10 µV² in each non-overlapping window, by band and by band and region; NaN if unused
    series: pd.DataFrame
    starts: list[int]  #: the first samples of the windows in ``density``
    rejected: int  #: non-overlapping windows that exceeded the amplitude limit


def _measured_spans(recording: Recording) -> list[Span]:
    if recording.blocks is None:
        return recording.spans
    wanted = np.zeros(recording.data.shape[1], bool)
    for block in recording.blocks:
        wanted[slice(*(max(round(seconds * recording.rate), 0) for seconds in block))] = True
    return [
        (start + first, start + last)
        for start, stop in recording.spans
        for first, last in spans_of(wanted[start:stop])
    ]


def window_density(recording: Recording, start: int, length: int) -> Floats:
    """Return one window's spectrum, (channel, frequency), with a Hamming taper."""
    return periodogram(recording.data[:, start : start + length], recording.rate, "hamming")[1]


def _columns(recording: Recording) -> dict[str, Floats]:
    """Return the weights that average channels, by the suffix of their columns' names."""
    count = len(recording.names)
    weights = {"": np.full(count, 1 / count)}
    regions = [] if recording.positions is None else scalp_regions(recording.positions)
    for region in SCALP_REGIONS:
        inside = np.array([own == region for own in regions], float)
        weights[f"_{region}"] = inside / inside.sum() if inside.any() else np.full(count, np.nan)
    return weights


def measure(recording: Recording, settings: Eeg) -> Power:
    """Measure a cleaned recording.

    The spectrum averages windows that overlap by half. The series uses every second one, since
    overlap would make a window's power depend on that of the one before.
    """
    length, bands = round(settings.eeg_window * recording.rate), settings.bands
    frequencies = np.fft.rfftfreq(length, 1 / recording.rate).astype(np.float64)
    weights = _columns(recording)
    averaging = np.array(list(weights.values()))
    rows = np.full((recording.data.shape[1] // length, len(weights), len(bands)), np.nan)
    total = np.zeros((len(recording.names), len(frequencies)))
    starts, rejected = [], 0
    for first, stop in _measured_spans(recording):
        for half in range(2 * first // length, 2 * stop // length):
            start = half * length // 2
            if start < first or start + length > stop:
                continue
            spread = np.ptp(recording.data[:, start : start + length], axis=1).max()
            if 0 < settings.eeg_max_amplitude < spread:
                rejected += half % 2 == 0
                continue
            density = window_density(recording, start, length)
            total += density
            starts.append(start)
            if half % 2 == 0:
                powers = [band_power(frequencies, density, *band) for band in bands.values()]
                rows[half // 2] = averaging @ np.transpose(powers)
    names = [band + suffix for suffix in weights for band in bands]
    logs = np.log10(np.where(rows > 0, rows, np.nan)).reshape(len(rows), len(names))
    series = pd.DataFrame(logs, columns=names)
    return Power(frequencies, total / max(len(starts), 1), series, starts, rejected)
