"""The outputs of the comparison of EEG measures."""

from bids_sgimme.comparison.glossary import GLOSSARY as NETWORKS
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.signals.eeg.glossary import GLOSSARY as EEG

_SHARED = ("tested", "contrast", "effect", "se", "ci_low", "ci_high", "d", "t", "df", "q", "p_fwe")

GLOSSARY = Glossary(
    "eegcomparison",
    {
        "effects": "With --test: the adjusted effect on every EEG measure.",
        "meanspectra": "The mean log spectrum of each group or condition, without adjustment.",
        "electrodes": "Where the channels of the scalp maps are.",
    },
    {name: NETWORKS.describe(name) for name in (*_SHARED, "n_people")}
    | {name: EEG.describe(name) for name in ("frequency", "channel", "x", "y", "z")}
    | {
        "family": "band power, other measures, regions, spectrum or channels. Each is corrected "
        "for its own tests.",
        "measure": "A column of the table of power; a frequency in Hz, for log10 density; or a "
        "band at a channel, for log10 power.",
        "p": "Two-sided probability, uncorrected.",
        "se": "Standard error: of an effect, by the sandwich, or of a mean.",
        "mean": "Mean log10 density, in log10(µV²/Hz).",
        "group": "The group, the condition or both. A score is cut at its median.",
    },
    headings=NETWORKS.headings,
)
