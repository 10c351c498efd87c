"""From one recording's file to its power, with a record of what was removed."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
import pandas as pd

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import UsageError
from bids_sgimme.io.eeg import Source
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.bands import band_power
from bids_sgimme.signals.eeg.channels import scalp_regions
from bids_sgimme.signals.eeg.cleaning import Cleaned, as_it_is, clean, downsampled, line_frequencies
from bids_sgimme.signals.eeg.power import Power, measure, window_density
from bids_sgimme.signals.eeg.reading import read_recording
from bids_sgimme.signals.eeg.recording import PoorRecording, Recording


@dataclass(frozen=True)
class Extracted:
    """One recording's results."""

    cleaned: Cleaned
    power: Power
    spectrum: pd.DataFrame  #: ``frequency``, ``density`` and, if we cleaned it, ``before``
    topography: pd.DataFrame  #: ``channel``, ``region`` and each band's power
    record: dict[str, Any]


def _before(recording: Recording, power: Power, settings: Eeg) -> Floats:
    """Return the spectrum of the same windows before cleaning, on the same reference."""
    if settings.eeg_reference == "average":
        recording = replace(recording, data=recording.data - recording.data.mean(axis=0))
    length = round(settings.eeg_window * recording.rate)
    return np.mean([window_density(recording, k, length).mean(axis=0) for k in power.starts], 0)


def _check(power: Power, recording: Recording, settings: Eeg) -> None:
    if not power.starts:
        raise PoorRecording(
            f"no window of {settings.eeg_window:g} s is usable; {power.rejected} span more than "
            f"{settings.eeg_max_amplitude:g} µV (--eeg-max-amplitude)."
        )
    if power.density.mean() < 1e-12:
        raise PoorRecording(
            f"nothing is left of its {len(recording.names)} channels after the average "
            "reference, since they are all alike. Try --eeg-reference recorded."
        )


def _record(read: Recording, cleaned: Cleaned, power: Power, settings: Eeg) -> dict[str, Any]:
    parts = cleaned.components
    removed = [(k, *parts.label(k)) for k in parts.removed] if parts else []
    return read.notes | {
        "Channels": len(read.names),
        "BadChannels": cleaned.recording.bad,
        "Components": len(parts.patterns) if parts else None,
        "RemovedComponents": [
            {"Number": k + 1, "Kind": kind, "Probability": round(p, 3)} for k, kind, p in removed
        ],
        "Skipped": cleaned.skipped,
        "RejectedSeconds": power.rejected * settings.eeg_window,
        "UsableSeconds": int(power.series.iloc[:, 0].count()) * settings.eeg_window,
        "WelchWindows": len(power.starts),
    }


def _topography(recording: Recording, power: Power, settings: Eeg) -> pd.DataFrame:
    regions = None if recording.positions is None else scalp_regions(recording.positions)
    powers = {
        name: band_power(power.frequencies, power.density, *band)
        for name, band in settings.bands.items()
    }
    return pd.DataFrame({"channel": recording.names, "region": regions} | powers)


def extract(source: Source, settings: Eeg, cleaning: bool, seed: int) -> Extracted:
    """Read a recording, clean it if ``cleaning``, and measure it."""
    # MNE warns of short spans and of sidecars that we read ourselves; the record has what matters.
    with mne.use_log_level("ERROR"), warnings.catch_warnings(action="ignore"):
        read = read_recording(source, settings)
        if cleaning:
            read = downsampled(read, settings.eeg_sampling_rate)
        highest = max(high for _, high in settings.bands.values())
        if highest > read.rate / 2:
            raise UsageError(
                f"{source.scan.path}: at {read.rate:g} Hz, no power up to {highest:g} Hz can be "
                "measured. Change --eeg-bands or --eeg-sampling-rate."
            )
        cleaned = clean(read, settings, seed) if cleaning else as_it_is(read, settings)
        power = measure(cleaned.recording, settings)
        _check(power, cleaned.recording, settings)
        topography = _topography(cleaned.recording, power, settings)
    spectrum = pd.DataFrame({"frequency": power.frequencies, "density": power.density.mean(axis=0)})
    record = _record(read, cleaned, power, settings)
    if cleaning:
        spectrum["before"] = _before(read, power, settings)
        record["LineFrequencies"] = line_frequencies(read, settings)
    return Extracted(cleaned, power, spectrum, topography, record)
