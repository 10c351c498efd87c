"""Resting EEG with known band power, written as EEG-BIDS."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.io.files import write_bytes, write_json, write_text, write_tsv
from bids_sgimme.settings.eeg import Eeg

#: The 10-20 system from above: x to the right, y to the front.
PLACES = {
    **{"Fp1": (-0.31, 0.95), "Fp2": (0.31, 0.95), "F7": (-0.81, 0.59), "F3": (-0.41, 0.52)},
    **{"Fz": (0.0, 0.5), "F4": (0.41, 0.52), "F8": (0.81, 0.59), "T7": (-1.0, 0.0)},
    **{"C3": (-0.5, 0.0), "Cz": (0.0, 0.0), "C4": (0.5, 0.0), "T8": (1.0, 0.0)},
    **{"P7": (-0.81, -0.59), "P3": (-0.41, -0.52), "Pz": (0.0, -0.5), "P4": (0.41, -0.52)},
    **{"P8": (0.81, -0.59), "O1": (-0.31, -0.95), "O2": (0.31, -0.95)},
}
CHANNELS = tuple(PLACES)
#: Whole-scalp power in µV², typical of adults at rest.
RESTING = {"delta": 20.0, "theta": 10.0, "alpha": 25.0, "low_beta": 5.0, "high_beta": 4.0}
RATE = 125


def simulate_eeg(
    seconds: float, rng: np.random.Generator, power: Mapping[str, float] = RESTING, rate: int = RATE
) -> Floats:
    """Return (channel, sample) in µV, on the average reference, with this power in each band.

    Each band is noise within its edges, from sources that spread smoothly over the scalp.
    """
    count, places = round(seconds * rate), np.array(list(PLACES.values()))
    frequencies = np.fft.rfftfreq(count, 1 / rate)
    spread = np.exp(-((places[:, None] - places) ** 2).sum(axis=2) / 0.8)
    spread -= spread.mean(axis=0)

    def noise(low: float, high: float, variance: float) -> Floats:
        spectrum = np.fft.rfft(rng.normal(size=(len(places), count)))
        spectrum[:, (frequencies < low) | (frequencies >= high)] = 0
        signal = spread @ np.fft.irfft(spectrum, count)
        return signal * np.sqrt(variance / signal.var())

    bands = Eeg().bands
    # Clear of the edges, so that a window's taper leaks next to nothing into the next band.
    parts = [noise(bands[name][0] + 0.5, bands[name][1] - 1, power[name]) for name in bands]
    return np.sum(parts, axis=0) + noise(0.1, rate / 2, 1.0)


def scalp_pattern(channel: str, width: float = 0.8) -> Floats:
    """Return how a source under this electrode reaches each one, on the average reference."""
    places = np.array(list(PLACES.values()))
    pattern = np.exp(-((places - PLACES[channel]) ** 2).sum(axis=1) / width)
    return pattern - pattern.mean()


def simulate_background(
    seconds: float, rng: np.random.Generator, exponent: float = 1.0, rate: int = RATE
) -> Floats:
    """Return (channel, sample) in µV: independent sources of 1/f noise, mixed over the scalp.

    The whole scalp's density is 10 µV²/Hz at 1 Hz, and falls as frequency ** -exponent.
    """
    count = round(seconds * rate)
    frequencies = np.fft.rfftfreq(count, 1 / rate)
    gain = np.sqrt(10 * rate / 2 * np.maximum(frequencies, 0.3) ** -exponent)
    sources = np.fft.irfft(np.fft.rfft(rng.normal(size=(len(PLACES), count))) * gain, count)
    mixing = np.column_stack([scalp_pattern(name, 0.4) for name in CHANNELS])
    return mixing @ sources / np.sqrt((mixing**2).sum() / len(mixing))


def slow_fluctuation(seconds: float, rng: np.random.Generator, rate: int = RATE) -> Floats:
    """Return noise of unit variance that changes over seconds, as the power of rhythms does."""
    count = round(seconds * rate)
    gain = 1 / (1 + (np.fft.rfftfreq(count, 1 / rate) / 0.15) ** 2)
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=count)) * gain, count)
    return (noise - noise.mean()) / noise.std()


def simulate_rhythm(
    amplitude: Floats,
    frequency: float,
    rng: np.random.Generator,
    *,
    harmonic: float = 0.0,
    rate: int = RATE,
) -> Floats:
    """Return a rhythm with this amplitude at each sample, whose frequency wanders by 0.4 Hz.

    ``harmonic`` is the relative amplitude of its phase-locked second harmonic.
    """
    drift = 0.4 * slow_fluctuation(len(amplitude) / rate, rng, rate)
    phase = 2 * np.pi * (np.cumsum(frequency + drift) / rate + rng.random())
    return amplitude * (np.cos(phase) + harmonic * np.cos(2 * phase))


def simulate_sources(
    kind: str, seconds: float, rng: np.random.Generator, rate: int = RATE
) -> Floats:
    """Return (channel, sample) in µV: a 1/f background, with rhythms whose power waxes and wanes.

    Only 'coupled' holds a network. 'noise' has no rhythm, 'harmonic' an occipital alpha with a 20%
    harmonic, and 'edge' an alpha at the top of its band. 'independent' has occipital alpha, frontal
    alpha and central theta. 'coupled' has the same, but the log amplitudes of the last two
    correlate by 0.6 with that of the first.
    """
    data, leader = (
        simulate_background(seconds, rng, rate=rate),
        slow_fluctuation(seconds, rng, rate),
    )
    alpha, coupling = rng.uniform(8.5, 10.5), 0.6 * (kind == "coupled")
    sources: dict[str, list[tuple[str, float, float, float]]] = {
        "noise": [],
        "harmonic": [("O1", alpha, 25, 0.2)],
        "edge": [("Pz", 11.7, 20, 0)],
        "independent": [("O1", alpha, 12, 0), ("Fz", alpha, 12, 0), ("C3", 5.5, 12, 0)],
    }
    sources["coupled"] = sources["independent"]
    for k, (channel, frequency, size, harmonic) in enumerate(sources[kind]):
        own = slow_fluctuation(seconds, rng, rate)
        slow = coupling * leader + np.sqrt(1 - coupling**2) * own if k else leader
        amplitude = size * np.exp(0.4 * slow)
        rhythm = simulate_rhythm(amplitude, frequency, rng, harmonic=harmonic, rate=rate)
        data += scalp_pattern(channel)[:, None] * rhythm
    return data


def electrode_positions() -> Floats:
    """Return the electrodes on a sphere, (channel, 3), in metres."""
    places = np.array(list(PLACES.values()))
    down, around = np.linalg.norm(places, axis=1) * np.pi / 2, np.arctan2(*places.T[::-1])
    sphere = [np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)]
    return 0.095 * np.column_stack(sphere)


def phase_randomised(data: Floats, rng: np.random.Generator) -> Floats:
    """Return a copy with the same spectra and cross-spectra, and no further coupling of power."""
    spectrum = np.fft.rfft(data)
    phases = np.exp(2j * np.pi * rng.random(spectrum.shape[1]))
    return np.fft.irfft(spectrum * phases, data.shape[1])


def write_recording(
    root: Path, stem: str, data: Floats, rate: float = RATE, names: Sequence[str] = CHANNELS
) -> Path:
    """Write µV as BrainVision, with sidecars, and return the header's path.

    ``stem`` is a BIDS name such as ``sub-01_task-rest``; ``desc-preproc`` marks it as clean.
    """
    levels = [part for part in stem.split("_") if part.startswith(("sub-", "ses-"))]
    folder = root.joinpath(*levels, "eeg")
    files = f"[Common Infos]\nCodepage=UTF-8\nDataFile={stem}_eeg.eeg\n"
    channels = "".join(f"Ch{k}={name},,1,µV\n" for k, name in enumerate(names, 1))
    write_bytes(folder / f"{stem}_eeg.eeg", data.T.astype("<f4").tobytes())
    write_text(
        folder / f"{stem}_eeg.vmrk",
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{files}\n[Marker Infos]\n",
    )
    write_text(
        folder / f"{stem}_eeg.vhdr",
        f"Brain Vision Data Exchange Header File Version 1.0\n{files}MarkerFile={stem}_eeg.vmrk\n"
        f"DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels={len(names)}\n"
        f"SamplingInterval={1e6 / rate}\n\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n\n"
        f"[Channel Infos]\n{channels}",
    )
    table = pd.DataFrame({"name": names, "type": "EEG", "units": "µV"})
    write_tsv(folder / f"{stem}_channels.tsv", table)
    about = {"TaskName": "rest", "SamplingFrequency": rate, "EEGReference": "average"}
    about |= {"PowerLineFrequency": 50, "SoftwareFilters": "n/a"}
    write_json(folder / f"{stem}_eeg.json", about)
    return folder / f"{stem}_eeg.vhdr"
