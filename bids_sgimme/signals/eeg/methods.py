"""The methods text of EEG. It names only the steps that these recordings went through."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from bids_sgimme.report.wording import counted
from bids_sgimme.settings.eeg import SCALP_REGIONS, Eeg
from bids_sgimme.signals.eeg.aperiodic import ALPHA_RANGE, MAX_PEAKS, MIN_PEAK_HEIGHT, PEAK_WIDTHS

#: Of the recordings' series.
Sidecars = Sequence[dict[str, Any]]


def _filtering(settings: Eeg, cleaned: Sidecars) -> list[str]:
    rates = " or ".join(f"{hz:g}" for hz in sorted({own["SamplingRate"] for own in cleaned}))
    edges = sorted({min(settings.eeg_low_pass, own["SamplingRate"] / 2) for own in cleaned})
    sentences = [
        f"EEG was preprocessed by a published procedure (Arnett & Flaherty, 2022) with "
        f"MNE-Python {version('mne')} (Gramfort et al., 2013). Each continuous segment was "
        f"analysed at {rates} Hz and band-pass filtered from {settings.eeg_high_pass:g} to "
        f"{' or '.join(f'{hz:g}' for hz in edges)} Hz."
    ]
    if lines := sorted({line for own in cleaned for line in own["LineFrequencies"]}):
        hertz = " and ".join(f"{line:g}" for line in lines)
        sentences.append(f"Line noise at {hertz} Hz was removed by fitting sinusoids.")
    if settings.eeg_find_bad_channels:
        sentences.append(
            "Channels were screened with PREP's tests of amplitude, high-frequency noise and "
            "correlation (Bigdely-Shamlo et al., 2015), at more lenient thresholds than its own."
        )
    return sentences


def _cleaned_elsewhere(sidecars: Sidecars) -> list[str]:
    form = "EEG epochs" if all(own["Epoched"] for own in sidecars) else "EEG recordings"
    averaged = sum(own["AverageReference"] for own in sidecars)
    share = {0: "None", len(sidecars): "All"}.get(averaged, f"{averaged} of {len(sidecars)}")
    return [
        f"{form} that were already cleaned were read with MNE-Python {version('mne')} (Gramfort "
        "et al., 2013), and were neither filtered nor re-referenced.",
        f"{share} were on the average reference.",
    ]


def _bad_channels(sidecars: Sidecars) -> str:
    counts = [len(own["BadChannels"]) for own in sidecars if "interpolation" not in own["Skipped"]]
    if not any(own["BadChannels"] for own in sidecars):
        return "No channel was identified as bad."
    if not any(counts):
        return "Bad channels were dropped."
    return (
        f"Bad channels ({sum(counts)} in all, and at most {max(counts)} in a recording) were "
        "interpolated with spherical splines."
    )


def _ica(settings: Eeg, decomposed: Sidecars) -> list[str]:
    sentences = [
        "Independent components were estimated by extended infomax (Picard; Ablin et al., 2018), "
        "from a copy of the data that was filtered from 1 to 100 Hz and reduced by principal "
        "component analysis. Components were removed if ICLabel (Pion-Tonachini et al., "
        f"2019) classed them as artefact ({', '.join(settings.eeg_ica_remove)}) with a "
        f"probability of at least {settings.eeg_ica_threshold:g}."
    ]
    if "eye" in settings.eeg_ica_remove:
        sentences.append(
            "A component was also removed as ocular if ICLabel found it likelier eye than brain, "
            "with a probability of at least 0.2, and it correlated by at least 0.4 with the "
            "frontal or EOG channels from 1 to 5 Hz; if it correlated by at least 0.9 with the "
            "EOG channels; or if it correlated by at least 0.9 with the frontal channels and had "
            "an excess kurtosis of at least 3."
        )
    if changed := sum(own["OverriddenComponents"] for own in decomposed):
        sentences.append(f"The authors reversed {changed} of these decisions.")
    removed = [len(own["RemovedComponents"]) for own in decomposed]
    return [
        *sentences,
        f"The number of components removed from a recording was {sum(removed) / len(removed):.1f} "
        f"on average, and at most {max(removed)}.",
    ]


def cleaning_methods(settings: Eeg, sidecars: Sidecars) -> str:
    """Describe what was done to the recordings that have these sidecars."""
    if cleaned := [own for own in sidecars if own["Cleaned"]]:
        sentences = [*_filtering(settings, cleaned), _bad_channels(sidecars)]
        average = settings.eeg_reference == "average"
        sentences.append(
            "The data were re-referenced to the average."
            if average
            else "The recorded reference was kept."
        )
    else:
        sentences = [*_cleaned_elsewhere(sidecars), _bad_channels(sidecars)]
    if decomposed := [own for own in cleaned if own["Components"]]:
        sentences += _ica(settings, decomposed)
    if any(own["Projectors"] for own in sidecars):
        sentences.append("The projectors stored in the files were applied.")
    skipped = Counter(item for own in sidecars for item in own["Skipped"].items())
    for (step, why), count in sorted(skipped.items()):
        instead = "; bad channels were dropped instead" if step == "interpolation" else ""
        sentences.append(
            f"In {count} of {counted(len(sidecars), 'recording')}, {step} was omitted because "
            f"{why}{instead}."
        )
    if settings.eeg_events:
        sentences.append(f"Only the events {', '.join(settings.eeg_events)} were analysed.")
    limit = settings.eeg_max_amplitude
    large = f", or exceeded {limit:g} µV peak to peak on a channel" if limit else ""
    sentences.append(
        "Windows were rejected if they contained a flat signal, a discontinuity or a segment "
        f"marked as bad{large}."
    )
    return " ".join(sentences)


def _band(name: str, settings: Eeg) -> str:
    return "{} {:g}–{:g} Hz".format(name.replace("_", " "), *settings.bands[name])


def power_methods(settings: Eeg, fit_range: tuple[float, float], columns: Sequence[str]) -> str:
    """Describe the table with one row per person, which has these columns."""
    bands = ", ".join(_band(name, settings) for name in settings.bands)
    edges = [edge for band in settings.bands.values() for edge in band]
    sentences = [
        f"Spectra were estimated by Welch's method ({settings.eeg_window:g} s Hamming windows, "
        "half overlapping), averaged over scalp channels and runs, and summed from each band's "
        f"lower edge up to but excluding its upper edge ({bands}). Relative power was the share "
        f"of {min(edges):g}–{max(edges):g} Hz."
    ]
    if "theta_beta" in columns:
        sentences.append("The theta:beta ratio was theta power over the power of the beta bands.")
    sentences.append(
        f"The aperiodic exponent and offset were fitted from {fit_range[0]:g} to {fit_range[1]:g} "
        f"Hz by FOOOF {version('fooof')} (Donoghue et al., 2020), without a knee and with up to "
        f"{MAX_PEAKS} peaks that were {PEAK_WIDTHS[0]:g}–{PEAK_WIDTHS[1]:g} Hz wide and at least "
        f"{MIN_PEAK_HEIGHT:g} log10 units high. The alpha peak was the centre of gravity of the "
        f"highest peak above that background from {ALPHA_RANGE[0]:g} to {ALPHA_RANGE[1]:g} Hz."
    )
    if settings.eeg_anchor_bands:
        sentences.append(
            "Every band's edges were scaled by the recording's alpha peak over 10 Hz, if it had "
            "one."
        )
    if "alpha_asymmetry" in columns:
        sentences.append("Frontal alpha asymmetry was the natural log of F4 less that of F3.")
    least = f"Participants were included if they had {settings.eeg_min_time:g} s of usable EEG."
    return " ".join([*sentences, least])


def series_methods(settings: Eeg) -> str:
    """Describe the time series."""
    if settings.eeg_series == "bands":
        what = f"over the whole scalp ({', '.join(_band(n, settings) for n in settings.bands)})"
        unmixing = (
            "To prevent spurious connections from harmonics and spectral leakage, the scalp "
            "pattern of each prominent rhythm was projected out of every band but its own, and "
            "adjacent bands were separated by one frequency bin."
        )
    else:
        what = f"({_band(settings.eeg_series, settings)}) in {', '.join(SCALP_REGIONS)} sources"
        unmixing = (
            "To limit the effect of volume conduction, the first principal components of the "
            "areas' channels were separated into as many sources by cross-fitted joint "
            "diagonalisation of their cross-spectra, and orthogonalised at each frequency. Each "
            "source was assigned to an area by its pattern."
        )
    return (
        f"The time series were the base-10 logarithm of band power {what}, in non-overlapping "
        f"Hamming windows of {settings.series_window:g} s. {unmixing} Lagged effects were not "
        "estimated across rejected windows."
    )
