"""The signals that the app reads. To add one, list its ``Signal`` here."""

from bids_sgimme.signals.eeg.plan import EEG
from bids_sgimme.signals.fmri.plan import FMRI

#: If a dataset has none of them, the first says what was looked for.
SIGNALS = (FMRI, EEG)
