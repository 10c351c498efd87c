"""The methods text of EEG."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from bids_sgimme.settings.eeg import SCALP_REGIONS, Eeg
from bids_sgimme.signals.eeg.aperiodic import ALPHA_RANGE, MAX_PEAKS, MIN_PEAK_HEIGHT, PEAK_WIDTHS


def _steps(settings: Eeg, records: Sequence[dict[str, Any]]) -> list[str]:
    lines = sorted({line for record in records for line in record["LineFrequencies"]})
    sentences = [
        f"EEG was cleaned by a published procedure (Arnett & Flaherty, 2022) with "
        f"MNE-Python {version('mne')} (Gramfort et al., 2013). Each unbroken stretch was "
        f"downsampled to at most {settings.eeg_sampling_rate} Hz and filtered from "
        f"{settings.eeg_high_pass:g} to {settings.eeg_low_pass:g} Hz, or to the Nyquist frequency "
        "if that was lower."
    ]
    if lines:
        hertz = " and ".join(f"{line:g}" for line in lines)
        sentences.append(f"Line noise at {hertz} Hz was removed by fitting sinusoids.")
    noisy = (
        ", or that failed PREP's tests of amplitude, high-frequency noise or correlation "
        "(Bigdely-Shamlo et al., 2015) at the more lenient thresholds of bids-sgimme,"
    )
    sentences.append(
        f"Channels that were flat or marked bad{noisy * settings.eeg_find_bad_channels} were "
        "interpolated with spherical splines."
    )
    average = settings.eeg_reference == "average"
    sentences.append(f"The {'average reference was taken' if average else 'reference was kept'}.")
    if any(record["Components"] for record in records):
        sentences.append(
            "Extended infomax ICA was fitted by Picard (Ablin et al., 2018) to a 1–100 Hz copy "
            "after PCA reduction, and components were removed if ICLabel (Pion-Tonachini et al., "
            f"2019) classed them as artefact ({', '.join(settings.eeg_ica_remove)}) with a "
            f"probability of at least {settings.eeg_ica_threshold:g}."
        )
        sentences += [
            "So were those that it found likelier eye than brain, with a probability of at least "
            "0.2, and that correlated by at least 0.4 with the frontal or EOG channels from 1 to "
            "5 Hz; and any that correlated by at least 0.9 with EOG or, with an excess kurtosis "
            "of at least 3, with the frontal channels."
        ] * ("eye" in settings.eeg_ica_remove)
        if changed := sum(record["OverriddenComponents"] for record in records):
            sentences.append(f"The authors reversed {changed} of these decisions.")
    return sentences


def cleaning_methods(settings: Eeg, records: Sequence[dict[str, Any]]) -> str:
    """Describe what was done to the recordings that have these records."""
    cleaned = [record for record in records if record["Cleaned"]]
    sentences = _steps(settings, cleaned) if cleaned else []
    if not cleaned:
        sentences.append(
            f"EEG was read, already cleaned, with MNE-Python {version('mne')} (Gramfort et al., "
            "2013). Channels that were flat or marked bad were interpolated."
        )
    if any(record["Projectors"] for record in records):
        sentences.append("The projectors stored in the files were applied.")
    skipped = Counter(item for record in records for item in record["Skipped"].items())
    for (step, why), count in sorted(skipped.items()):
        instead = "; bad channels were dropped instead" * (step == "interpolation")
        sentences.append(
            f"{count} of {len(records)} recordings went without {step}, because {why}{instead}."
        )
    if settings.eeg_events:
        sentences.append(f"Only the events {', '.join(settings.eeg_events)} were measured.")
    limit = f" or spanned more than {settings.eeg_max_amplitude:g} µV on a channel"
    sentences.append(
        "Windows were left out if they held flat padding, a break or a stretch marked bad"
        f"{limit * bool(settings.eeg_max_amplitude)}."
    )
    return " ".join(sentences)


def _band(name: str, settings: Eeg) -> str:
    return "{} {:g}–{:g} Hz".format(name.replace("_", " "), *settings.bands[name])


def power_methods(settings: Eeg, fit_range: tuple[float, float]) -> str:
    """Describe the table with one row per person."""
    bands = ", ".join(_band(name, settings) for name in settings.bands)
    edges = [edge for band in settings.bands.values() for edge in band]
    ratio = "theta" in settings.bands and any("beta" in name for name in settings.bands)
    return (
        f"Spectra were estimated by Welch's method ({settings.eeg_window:g} s Hamming windows, "
        "half overlapping), averaged over scalp channels and runs, and summed from each band's "
        f"lower edge up to but without its upper ({bands}). Relative power is the share of "
        f"{min(edges):g}–{max(edges):g} Hz. "
        + "Theta:beta is theta power over the power of the beta bands. " * ratio
        + "The aperiodic exponent and offset were fitted from {:g} to {:g} Hz ".format(*fit_range)
        + f"by FOOOF {version('fooof')} (Donoghue et al., 2020), without a knee and with up to "
        f"{MAX_PEAKS} peaks that were {PEAK_WIDTHS[0]:g}–{PEAK_WIDTHS[1]:g} Hz wide and at least "
        f"{MIN_PEAK_HEIGHT:g} log10 units high. The alpha peak was the centre of gravity of the "
        f"highest peak above that background from {ALPHA_RANGE[0]:g} to "
        f"{ALPHA_RANGE[1]:g} Hz. "
        + "Every band's edges were scaled by the recording's alpha peak over 10 Hz, if it had one. "
        * settings.eeg_anchor_bands
        + "Frontal alpha asymmetry was ln(F4) − ln(F3). " * ("alpha" in settings.bands)
        + f"People needed {settings.eeg_min_time:g} s of usable EEG."
    )


def series_methods(settings: Eeg) -> str:
    """Describe the time series."""
    if settings.eeg_series == "bands":
        what = f"over the whole scalp ({', '.join(_band(n, settings) for n in settings.bands)})"
        unmixing = (
            "So that harmonics and the flanks of a peak would not join bands, the scalp patterns "
            "of rhythms were found by their prominence over the background, and each was "
            "projected out of every band but its own. Adjacent bands were kept one bin apart."
        )
    else:
        what = f"({_band(settings.eeg_series, settings)}) in {', '.join(SCALP_REGIONS)} sources"
        unmixing = (
            "So that volume conduction would not join areas, the first principal components of "
            "their channels were separated into as many sources by cross-fitted joint "
            "diagonalisation of their cross-spectra, and orthogonalised at each frequency. Each "
            "source was assigned to an area by its pattern."
        )
    return (
        f"The time series were the base-10 logarithm of band power {what}, in non-overlapping "
        f"Hamming windows of {settings.series_window:g} s. {unmixing} No lag was taken across an "
        "unused window."
    )
