"""Write a cleaned recording and its ICA as FIF files."""

import warnings
from pathlib import Path

import mne
import numpy as np
import pandas as pd

from bids_sgimme.io.files import write_json, write_tsv
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.channels import centred, info_of
from bids_sgimme.signals.eeg.cleaning import Cleaned
from bids_sgimme.signals.eeg.recording import Recording, spans_of


def _annotations(recording: Recording) -> "mne.Annotations":
    """Mark what holds no signal and where the signal is broken, beside the recording's events."""
    empty = np.ones(recording.data.shape[1], bool)
    for start, stop in recording.spans:
        empty[start:stop] = False
    marks = [(start, stop - start, "BAD_no_signal") for start, stop in spans_of(empty)]
    marks += [(start, 0, "BAD boundary") for start, _ in recording.spans[1:]]
    marks += [(start, 0, "EDGE boundary") for start, _ in recording.spans[1:]]
    events = [(at / recording.rate, length / recording.rate, name) for at, length, name in marks]
    events += recording.events
    return mne.Annotations(*([event[k] for event in events] for k in range(3)))


def export(cleaned: Cleaned, start: Path, settings: Eeg) -> None:
    """Write the files whose names begin with ``start``, in a folder that is published whole."""
    recording = cleaned.recording
    positions = None if recording.positions is None else centred(recording.positions)
    table = pd.DataFrame({"name": recording.names, "type": "EEG", "units": "V", "status": "good"})
    table["status_description"] = (
        table["name"].map(recording.bad).map("interpolated: {}".format, na_action="ignore")
    )
    write_tsv(Path(f"{start}_channels.tsv"), table)
    filters = {"HighPass": {"Hz": settings.eeg_high_pass}, "LowPass": {"Hz": recording.low_pass}}
    about = {"SamplingFrequency": recording.rate, "EEGReference": settings.eeg_reference}
    about |= {"PowerLineFrequency": recording.line_frequency or "n/a", "SoftwareFilters": filters}
    write_json(Path(f"{start}_eeg.json"), about)
    with mne.use_log_level("ERROR"), warnings.catch_warnings(action="ignore"):
        info = info_of(recording.names, recording.rate, positions)
        info["line_freq"] = recording.line_frequency
        with info._unlock():  # MNE lets only its own filters say this
            info.update(highpass=settings.eeg_high_pass, lowpass=recording.low_pass)
        raw = mne.io.RawArray(recording.data * 1e-6, info)
        raw.set_eeg_reference([])  # or MNE would add an average reference of its own
        raw.set_annotations(_annotations(recording))
        raw.save(f"{start}_eeg.fif", split_naming="bids", overwrite=True)
        if cleaned.components:
            cleaned.components.ica.save(f"{start}_ica.fif", overwrite=True)
