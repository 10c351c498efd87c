"""Spectra and band power, in windows that lie wholly within unbroken signal."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.fft import rfft
from scipy.signal import get_window

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.settings.eeg import SCALP_REGIONS, Eeg
from bids_sgimme.signals.eeg.bands import Bands, band_power, span_of
from bids_sgimme.signals.eeg.channels import scalp_regions
from bids_sgimme.signals.eeg.recording import Recording, Span, spans_of
from bids_sgimme.signals.eeg.unmixing import Coefficients, power_by_band, power_by_region

#: Windows that are transformed at once, which bounds the memory.
BATCH = 64


@dataclass(frozen=True)
class Windows:
    """The usable windows of a recording, on a grid on which they overlap by half."""

    length: int  #: in samples
    halves: Ints  #: each one's start, in half windows
    rejected: int  #: non-overlapping windows that exceeded the amplitude limit

    @property
    def apart(self) -> Flags:
        """Mark every second one. Overlap would make a window's power depend on the one before."""
        return self.halves % 2 == 0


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


def usable_windows(recording: Recording, seconds: float, limit: float) -> Windows:
    """Find the windows in which no channel spans more than ``limit`` µV; 0 is no limit."""
    length, halves, rejected = round(seconds * recording.rate), [], 0
    for first, stop in _measured_spans(recording):
        for half in range(2 * first // length, 2 * stop // length):
            start = half * length // 2
            if start < first or start + length > stop:
                continue
            if 0 < limit < np.ptp(recording.data[:, start : start + length], axis=1).max():
                rejected += half % 2 == 0
            else:
                halves.append(half)
    return Windows(length, np.array(halves, np.int64), rejected)


def frequencies_of(recording: Recording, windows: Windows) -> Floats:
    """Return the frequency of each bin."""
    return np.fft.rfftfreq(windows.length, 1 / recording.rate).astype(np.float64)


def _coefficients(recording: Recording, windows: Windows) -> Iterator[Coefficients]:
    """Yield batches, (window, frequency, channel), whose squares are densities in µV²/Hz."""
    taper, samples = get_window("hamming", windows.length), np.arange(windows.length)
    scale = np.full(windows.length // 2 + 1, 1 / (recording.rate * taper @ taper))
    scale[1 : (windows.length + 1) // 2] *= 2  # for the negative frequencies
    starts = windows.halves * windows.length // 2
    for k in range(0, len(starts), BATCH):
        pieces = recording.data[:, starts[k : k + BATCH, None] + samples]
        pieces = (pieces - pieces.mean(axis=2, keepdims=True)) * taper
        yield (rfft(pieces) * np.sqrt(scale)).transpose(1, 2, 0)


def welch_density(recording: Recording, windows: Windows) -> Floats:
    """Return each channel's spectrum, (channel, frequency), in µV²/Hz."""
    total = sum((np.abs(batch) ** 2).sum(axis=0) for batch in _coefficients(recording, windows))
    return np.transpose(total) / len(windows.halves)


def _regions(recording: Recording) -> dict[str, Flags]:
    """Mark the channels of each scalp region that has any."""
    own = [] if recording.positions is None else scalp_regions(recording.positions)
    return {region: np.array(own) == region for region in SCALP_REGIONS if region in own}


def _as_series(
    power: dict[str, Floats], recording: Recording, windows: Windows, bands: Bands
) -> pd.DataFrame:
    """Lay log power on the recording's time, with a column for every band and region."""
    table = pd.DataFrame(power, index=windows.halves // 2, dtype=float)[windows.apart]
    columns = [*bands, *(f"{band}_{region}" for region in SCALP_REGIONS for band in bands)]
    table = table.reindex(index=range(recording.data.shape[1] // windows.length), columns=columns)
    return np.log10(table.where(table > 0))


def power_series(recording: Recording, windows: Windows, bands: Bands) -> pd.DataFrame:
    """Return log10 µV² in each non-overlapping window, by band and by band and region."""
    frequencies, regions = frequencies_of(recording, windows), _regions(recording)
    parts: dict[str, list[Floats]] = {name: [] for name in bands}
    for batch in _coefficients(recording, windows):
        density = np.abs(batch.swapaxes(1, 2)) ** 2
        for name, band in bands.items():
            parts[name].append(band_power(frequencies, density, *band))
    power = {}
    for name, batches in parts.items():
        channels = np.vstack(batches)
        power[name] = channels.mean(axis=1)
        power |= {f"{name}_{r}": channels[:, inside].mean(axis=1) for r, inside in regions.items()}
    return _as_series(power, recording, windows, bands)


def unmixed_series(
    recording: Recording, bands: Bands, settings: Eeg, *, by_region: Iterable[str] | None = None
) -> pd.DataFrame:
    """Return the same columns with each source in one band, or one region, only.

    ``by_region`` names the bands whose regions are wanted; by default, all.
    """
    windows = usable_windows(recording, settings.series_window, settings.eeg_max_amplitude)
    frequencies, regions = frequencies_of(recording, windows), _regions(recording)
    step, power = frequencies[1], {}
    bins = {}
    for name, (low, high) in bands.items():
        first = min(max(round(low / step), 1), len(frequencies) - 1)
        bins[name] = np.arange(first, np.clip(round(high / step), first + 1, len(frequencies)))
    if len(windows.halves):
        top = max(round(span_of(bands)[1] / step) + 4, 12)  # a little background beyond the bands
        coefficients = np.vstack(
            [batch[:, :top].copy() for batch in _coefficients(recording, windows)]
        )
        power = {name: own * step for name, own in power_by_band(coefficients, bins).items()}
        for name in (by_region or bands) if regions else ():
            sources = power_by_region(coefficients[:, bins[name]], list(regions.values()))
            if sources is not None:
                power |= {f"{name}_{r}": sources[:, k] * step for k, r in enumerate(regions)}
    return _as_series(power, recording, windows, bands)
