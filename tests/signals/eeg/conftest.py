import warnings

import mne
import mne_bids
import numpy as np
import pytest

from bids_sgimme.io.eeg import find_recordings, is_cleaned
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.settings.signals import Selection
from bids_sgimme.signals.eeg.channels import info_of
from bids_sgimme.signals.eeg.extraction import extract
from bids_sgimme.signals.eeg.measures import Measured, pool
from tests.signals.eeg.simulation import CHANNELS, RATE, simulate_eeg


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("ERROR"):
        yield


@pytest.fixture
def measured():
    """Extract the first recording of a dataset; return the result, and its row of measures."""

    def run(root, choices=(), **options):
        settings = Eeg(**{f"eeg_{name}": value for name, value in options.items()})
        source = find_recordings(root, Selection(), settings.eeg_task)[0]
        found = extract(source, settings, not is_cleaned(source.scan), 0, choices)
        saved = Measured(found.record, found.spectrum, found.topography)
        return found, pool([saved], settings.aperiodic_range).measures

    return run


@pytest.fixture(scope="session")
def to_bids():
    """Write MNE's data as mne-bids does."""

    def write(raw, root, subject="01", task="rest", **how):
        path = mne_bids.BIDSPath(subject, task=task, datatype="eeg", root=root)
        with warnings.catch_warnings(action="ignore"):
            return mne_bids.write_raw_bids(raw, path, overwrite=True, verbose="ERROR", **how)

    return write


@pytest.fixture
def resting():
    return simulate_eeg(40, np.random.default_rng(0))


@pytest.fixture
def resting_raw(resting):
    return mne.io.RawArray(resting * 1e-6, info_of(list(CHANNELS), RATE, None))
