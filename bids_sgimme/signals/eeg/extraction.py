"""From one recording's file to its power, with a record of what was removed."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.eeg import Source
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.aperiodic import SpectralFit, fit_range, fit_spectrum
from bids_sgimme.signals.eeg.bands import Bands, band_power, own_bands, span_of
from bids_sgimme.signals.eeg.channels import centred, channel_at, scalp_regions
from bids_sgimme.signals.eeg.choices import Choice
from bids_sgimme.signals.eeg.cleaning import (
    Cleaned,
    average_referenced,
    clean,
    downsampled,
    line_frequencies,
    without_cleaning,
)
from bids_sgimme.signals.eeg.glossary import BY_USER
from bids_sgimme.signals.eeg.power import (
    Windows,
    frequencies_of,
    power_series,
    unmixed_series,
    usable_windows,
    welch_density,
)
from bids_sgimme.signals.eeg.reading import read_recording
from bids_sgimme.signals.eeg.recording import PoorRecording, Recording


@dataclass(frozen=True)
class Extracted:
    """One recording's results."""

    cleaned: Cleaned
    bands: Bands  #: its own, if they are anchored to its alpha peak
    fit: SpectralFit
    spectrum: pd.DataFrame  #: ``frequency``, ``density`` and, if we cleaned it, ``before``
    topography: pd.DataFrame  #: ``channel``, ``region``, each band's power, and the position
    series: pd.DataFrame  #: log10 µV² in each window, by band and by band and region
    unmixed: pd.DataFrame  #: the same for networks, with each source in one column only
    record: dict[str, Any]


def _density(recording: Recording, windows: Windows, settings: Eeg) -> Floats:
    if not len(windows.halves):
        raise PoorRecording(
            Reason(
                "no usable window",
                "no window of {window:g} s is usable; {count} span more than {limit:g} µV "
                "(--eeg-max-amplitude).",
                window=settings.eeg_window,
                count=windows.rejected,
                limit=settings.eeg_max_amplitude,
            )
        )
    density = welch_density(recording, windows)
    if density.mean() < 1e-12:
        raise PoorRecording(
            Reason(
                "channels that are all alike",
                "nothing is left of its {count} channels after the average reference, since they "
                "are all alike. Try --eeg-reference recorded.",
                count=len(recording.names),
            )
        )
    return density


def _sums_to_zero(recording: Recording) -> bool:
    """Say whether the channels are on the average reference, but for any that were dropped."""
    start, stop = recording.spans[0]
    data = recording.data[:, start:stop][:, : round(10 * recording.rate)]
    return bool(data.mean(axis=0).std() < 0.1 * data.std(axis=1).mean())


def _record(read: Recording, cleaned: Cleaned, windows: Windows, settings: Eeg) -> dict[str, Any]:
    recording, parts = cleaned.recording, cleaned.components
    removed = parts.table.query("status == 'removed'").to_dict("records") if parts else []
    places = recording.positions
    pair = [None] if places is None else [channel_at(site, places) for site in ("F3", "F4")]
    return read.notes | {
        "Channels": len(read.names),
        "BadChannels": recording.bad,
        "Components": len(parts.table) if parts else None,
        "RemovedComponents": [
            {"Number": c["component"], "Kind": c["kind"], "Probability": round(c["probability"], 3)}
            | {"Reason": c["reason"]}
            for c in removed
        ],
        "OverriddenComponents": int((parts.table["reason"] == BY_USER).sum()) if parts else 0,
        "Skipped": cleaned.skipped,
        "RejectedSeconds": windows.rejected * settings.eeg_window,
        "UsableSeconds": int(windows.apart.sum()) * settings.eeg_window,
        "WelchWindows": len(windows.halves),
        "SamplingRate": recording.rate,
        "AverageReference": _sums_to_zero(recording),
        "LowPass": recording.low_pass,
        "AsymmetryChannels": [] if None in pair else [recording.names[k or 0] for k in pair],
    }


def _topography(
    recording: Recording, frequencies: Floats, density: Floats, bands: Bands
) -> pd.DataFrame:
    places = recording.positions
    regions = None if places is None else scalp_regions(places)
    powers = {name: band_power(frequencies, density, *band) for name, band in bands.items()}
    table = pd.DataFrame({"channel": recording.names, "region": regions} | powers)
    table[["x", "y", "z"]] = np.nan if places is None else centred(places)
    return table


def _cleaned(
    source: Source, settings: Eeg, *, cleaning: bool, seed: int, choices: Sequence[Choice]
) -> tuple[Recording, Cleaned]:
    """Return the recording as it was read, at its final rate, and after cleaning."""
    read = read_recording(source, settings)
    if cleaning:
        read = downsampled(read, settings.eeg_sampling_rate)
    if (highest := span_of(settings.bands)[1]) > read.rate / 2:
        raise UsageError(
            f"{source.scan.path}: at {read.rate:g} Hz, no power up to {highest:g} Hz can be "
            "measured. Change --eeg-bands or --eeg-sampling-rate.",
            Reason("its sampling rate is too low for the bands"),
        )
    if cleaning:
        cleaned = clean(read, settings, seed=seed, choices=choices)
    else:
        cleaned = without_cleaning(read, settings)
    if choices and cleaned.components is None:
        raise DataError(
            f"--eeg-components names {source.scan.path}, which goes without ICA.",
            Reason("--eeg-components names a recording without ICA"),
        )
    return read, cleaned


def extract(
    source: Source, settings: Eeg, cleaning: bool, seed: int, choices: Sequence[Choice] = ()
) -> Extracted:
    """Read a recording, clean it if ``cleaning``, and measure it."""
    # MNE warns of short spans and of sidecars that we read ourselves; the record has what matters.
    with mne.use_log_level("ERROR"), warnings.catch_warnings(action="ignore"):
        read, cleaned = _cleaned(source, settings, cleaning=cleaning, seed=seed, choices=choices)
    recording = cleaned.recording
    windows = usable_windows(recording, settings.eeg_window, settings.eeg_max_amplitude)
    frequencies = frequencies_of(recording, windows)
    density = _density(recording, windows, settings)
    spectrum = pd.DataFrame({"frequency": frequencies, "density": density.mean(axis=0)})
    fit = fit_spectrum(frequencies, density.mean(axis=0), fit_range(settings, recording.low_pass))
    anchor = fit.alpha_peak if settings.eeg_anchor_bands else np.nan
    bands = own_bands(settings.bands, anchor, frequencies[1])
    record = _record(read, cleaned, windows, settings) | {"Bands": bands}
    record |= {"AlphaPeak": fit.alpha_peak, "AperiodicExponent": fit.exponent}
    if cleaning:  # the same windows, on the same reference
        before = average_referenced(read) if settings.eeg_reference == "average" else read
        spectrum["before"] = welch_density(before, windows).mean(axis=0)
        record["LineFrequencies"] = line_frequencies(read, settings)
    return Extracted(
        cleaned=cleaned,
        bands=bands,
        fit=fit,
        spectrum=spectrum,
        topography=_topography(recording, frequencies, density, bands),
        series=power_series(recording, windows, bands),
        unmixed=unmixed_series(recording, bands, settings),
        record=record,
    )
