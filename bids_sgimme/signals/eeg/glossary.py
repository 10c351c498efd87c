"""The outputs of EEG."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bids_sgimme.io.glossary import Glossary
from bids_sgimme.settings.eeg import COMPONENT_KINDS, SCALP_REGIONS

#: What follows the entities of one recording's files.
ENDINGS = {
    "timeseries": "stat-power_timeseries.tsv",
    "record": "stat-power_timeseries.json",
    "spectrum": "stat-power_spectrum.tsv",
    "topography": "stat-power_topography.tsv",
    "unmixed": "desc-unmixed_stat-power_timeseries.tsv",
    "components": "desc-ica_components.tsv",
}
BY_USER = "the user's table"


class RemovalRule(NamedTuple):
    """How the pages word a rule that removes components."""

    label: str  #: above the component's map
    evidence: str  #: filled in from the component's row


#: By the ``reason`` in the table of components.
REMOVAL_RULES = {
    "ICLabel": RemovalRule(
        "ICLabel", "ICLabel classed it as {kind}, with a probability of {probability:.2f}"
    ),
    "ICLabel and eye signals": RemovalRule(
        "eye signals",
        "ICLabel found it likelier eye ({eye:.2f}) than brain ({brain:.2f}), and it follows the "
        "signals at the eyes (r = {eye_correlation:.2f})",
    ),
    "EOG": RemovalRule("EOG", "it follows the EOG channels (r = {eog_correlation:.2f})"),
    "blinks": RemovalRule(
        "blinks",
        "it follows the frontal channels (r = {frontal_correlation:.2f}) in bursts, as blinks do "
        "(excess kurtosis {kurtosis:.1f})",
    ),
    BY_USER: RemovalRule("your table", "the table given as --eeg-components removes it"),
}
COMPONENT_COLUMNS = {
    "component": "The component's number, from 1. MNE counts from 0.",
    "status": "Whether the component was kept or removed.",
    "reason": "The rule that removed it, or the user's table.",
    "kind": "The class as which it was removed, or else the one that ICLabel finds likeliest.",
    "probability": "ICLabel's probability of that class.",
    **{kind: f"ICLabel's probability of the class {kind}." for kind in COMPONENT_KINDS},
    "variance_share": "Its share of the variance from 1 to 100 Hz, on the average reference.",
    "kurtosis": "Its excess kurtosis, which is high for bursts such as blinks.",
    "frontal_correlation": "Its multiple correlation with Fp1 + Fp2 and F7 − F8, from 1 to 5 Hz.",
    "eog_correlation": "Its multiple correlation with the EOG channels; n/a without any.",
}
SIDECARS: dict[str, dict[str, Any]] = {
    "timeseries": {
        "Description": "Power in consecutive, non-overlapping windows; n/a where a window is not "
        "usable. A column is a band over the whole scalp, or a band in one scalp region.",
        "Units": "log10(µV²)",
    },
    "spectrum": {
        "Description": "Power spectral density over the whole scalp, at each frequency in Hz. "
        "'before' is that of the same windows before cleaning.",
        "Units": "µV²/Hz",
    },
    "topography": {
        "Description": "Each channel's absolute power in each band, and its position in metres "
        "about the head's centre: x right, y front, z up.",
        "Units": "µV²",
    },
    "unmixed": {
        "Description": "The series that networks are estimated from. A band's column lacks the "
        "sources whose rhythm is in another band. A region's column is one source, separated from "
        "those of the other regions. n/a where a window is not usable.",
        "Units": "log10(µV²)",
    },
    "components": {"Description": "Each independent component, and why it was kept or removed."}
    | {name: {"Description": text} for name, text in COMPONENT_COLUMNS.items()},
}
RECORDING_GLOSSARY = Glossary(
    "", {name: about["Description"] for name, about in SIDECARS.items()}, COMPONENT_COLUMNS, ENDINGS
)
#: One recording's figures, by the end of their names.
FIGURES = {
    "spectrum": "Power over the whole scalp. Bands are shaded.",
    "windows": "Power in each window. Grey marks the windows that were not used.",
    "topography": "Power in each band. Crosses mark interpolated channels.",
    "components": "Independent components, each with its class and ICLabel's probability of that. "
    "A thick ring marks those that were removed, and the title names the rule.",
}

GLOSSARY = Glossary(
    "eeg",
    {
        "power": "Each person's EEG measures, with runs pooled.",
        "spectrum": "Each person's power spectrum over the whole scalp, in µV²/Hz.",
        "topography": "Each person's absolute power in each band at each channel, in µV².",
        "components": "Every recording's independent components. An edited copy can be given "
        "as --eeg-components.",
        "recordings": "Each EEG recording: what cleaning removed, and whether it is used.",
    },
    {
        "theta_beta": "Theta power over the summed power of the beta bands.",
        "alpha_peak": "The centre of the highest peak above the aperiodic background from 6.5 to "
        "13.5 Hz, in Hz; n/a if there is none.",
        "alpha_asymmetry": "Frontal alpha asymmetry: the natural logarithm of alpha power at F4 "
        "over that at F3.",
        "aperiodic_exponent": "The exponent χ of the background, whose density falls as 1/f^χ.",
        "aperiodic_offset": "The background's density at 1 Hz, in log10(µV²/Hz).",
        "aperiodic_r_squared": "How well the background and the peaks fit the log spectrum.",
        "aperiodic": "The fitted background, in µV²/Hz.",
        "channel": "The channel's name in the recording.",
        "region": "The scalp region of the nearest 10-10 electrode.",
        "x": "Metres to the right of the head's centre.",
        "y": "Metres in front of the head's centre.",
        "z": "Metres above the head's centre.",
        "frequency": "Frequency in Hz.",
        "density": "Power spectral density in µV²/Hz.",
        "file": "The recording, within its dataset.",
        "seconds": "Length of the recording.",
        "usable_seconds": "Time in the non-overlapping windows that were kept.",
        "channels": "Number of scalp channels.",
        "bad_channels": "Number of channels that were interpolated or, without positions, dropped.",
        "components": "Number of independent components; n/a if ICA was not run.",
        "removed_components": "Number of components that were removed as artefacts.",
        "reason": "Why the recording is not used; n/a if it is.",
    },
)


def describe_power(bands: Mapping[str, tuple[float, float]], anchored: bool) -> dict[str, str]:
    """Describe the columns that are named after bands."""
    about, scaled = {}, ", both times the person's alpha peak over 10 Hz" if anchored else ""
    for name, (low, high) in bands.items():
        about[name] = f"Absolute power from {low:g} Hz up to {high:g} Hz{scaled}, in µV²."
        about[f"{name}_log"] = f"Base-10 logarithm of {name}."
        about[f"{name}_relative"] = f"{name} as a share of the power across the span of all bands."
        about[f"{name}_periodic"] = f"log10 of {name} over the aperiodic background's power there."
        for region in SCALP_REGIONS:
            about[f"{name}_log_{region}"] = f"log10 of mean {name} over the {region} channels."
    return about
