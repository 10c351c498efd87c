"""Resting EEG with known band power, written as EEG-BIDS."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Floats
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
