"""The outputs of EEG."""

from collections.abc import Mapping

from bids_sgimme.io.glossary import Glossary

#: What follows the entities of one recording's files.
ENDINGS = {
    "timeseries": "stat-power_timeseries.tsv",
    "record": "stat-power_timeseries.json",
    "spectrum": "stat-power_spectrum.tsv",
    "topography": "stat-power_topography.tsv",
}
SIDECARS = {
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
    "topography": {"Description": "Each channel's absolute power in each band.", "Units": "µV²"},
}
#: One recording's figures, by the end of their names.
FIGURES = {
    "spectrum": "Power over the whole scalp. Bands are shaded.",
    "windows": "Power in each window. Grey marks the windows that were not used.",
    "topography": "Power in each band. Crosses mark interpolated channels.",
    "components": "The components that were removed, with ICLabel's probability.",
}

GLOSSARY = Glossary(
    "eeg",
    {
        "power": "Each person's EEG band power over the whole scalp, with runs pooled.",
        "spectrum": "Each person's power spectrum over the whole scalp, in µV²/Hz.",
        "recordings": "Each EEG recording: what cleaning removed, and whether it is used.",
    },
    {
        "theta_beta": "Theta power over the summed power of the beta bands.",
        "frequency": "Frequency in Hz.",
        "density": "Power spectral density in µV²/Hz.",
        "file": "The recording, within its dataset.",
        "seconds": "Length of the recording.",
        "usable_seconds": "Time in the non-overlapping windows that were kept.",
        "channels": "Scalp channels.",
        "bad_channels": "Of those, the ones that were interpolated or, without positions, dropped.",
        "components": "Independent components; n/a if ICA was not run.",
        "removed_components": "Of those, the ones removed as artefacts.",
        "reason": "Why the recording is not used; n/a if it is.",
    },
)


def describe_power(bands: Mapping[str, tuple[float, float]]) -> dict[str, str]:
    """Describe the columns that are named after bands."""
    about = {}
    for name, (low, high) in bands.items():
        about[name] = f"Absolute power from {low:g} Hz up to {high:g} Hz, in µV²."
        about[f"{name}_log"] = f"Base-10 logarithm of {name}."
        about[f"{name}_relative"] = f"{name} as a share of the power across the span of all bands."
    return about
