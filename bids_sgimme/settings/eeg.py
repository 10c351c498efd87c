"""Settings of EEG cleaning and band power."""

from dataclasses import dataclass

from bids_sgimme.settings.base import Section


@dataclass(frozen=True)
class Eeg(Section):
    """EEG."""
