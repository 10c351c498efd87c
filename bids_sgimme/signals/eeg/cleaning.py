"""The cleaning of Arnett and Flaherty (2022), with MNE, pyprep and ICLabel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import mne
import numpy as np
from pyprep import NoisyChannels
from scipy.stats import iqr

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.channels import MIN_CHANNELS, info_of, sphere_of
from bids_sgimme.signals.eeg.choices import Choice
from bids_sgimme.signals.eeg.components import EYE_BAND, Components, remove_artefacts
from bids_sgimme.signals.eeg.recording import PoorRecording, Recording

#: The band that ICLabel was trained on, in Hz.
ICLABEL_BAND = (1.0, 100.0)
#: PREP's z-scores flag any outlier among like channels, such as O1 with the eyes closed. We also
#: ask that a channel exceed the median one by this factor,
MIN_OUTLIER_RATIO = 3.0
#: and that it be uncorrelated in this share of seconds. PREP's 1% is one second of a short run.
MIN_UNCORRELATED_SHARE = 0.1


@dataclass(frozen=True)
class Cleaned:
    """A recording after cleaning. Its ``bad`` channels are interpolated, or gone."""

    recording: Recording
    components: Components | None
    skipped: dict[str, str]  #: step → why this recording does not allow it


def downsampled(recording: Recording, highest: int) -> Recording:
    """Lower the rate to a whole number of at most ``highest`` Hz, span by span."""
    rate = min(highest, math.floor(recording.rate))
    ratio = rate / recording.rate
    if ratio == 1:
        return recording
    spans = [(round(start * ratio), round(stop * ratio)) for start, stop in recording.spans]

    def resampled(channels: Floats) -> Floats:
        data = np.zeros((len(channels), round(channels.shape[1] * ratio)))
        for (start, stop), (first, last) in zip(recording.spans, spans, strict=True):
            for old, new in zip(channels, data, strict=True):
                piece = old[start:stop] - old[start:stop].mean()
                new[first:last] = mne.filter.resample(
                    piece, last - first, stop - start, npad="auto"
                )
        return data

    eog = None if recording.eog is None else resampled(recording.eog)
    return replace(recording, data=resampled(recording.data), eog=eog, rate=rate, spans=spans)


def _filtered(recording: Recording, low: float, high: float) -> Recording:
    """Band-pass each span on its own, so that no step or artefact rings into its neighbours."""
    data, rate = np.zeros_like(recording.data), recording.rate
    for start, stop in recording.spans:
        piece = recording.data[:, start:stop]
        piece = piece - piece.mean(axis=1, keepdims=True)
        data[:, start:stop] = mne.filter.filter_data(
            piece, rate, low, high if high < rate / 2 else None, pad="reflect"
        )
    return replace(recording, data=data, low_pass=min(recording.low_pass, high, rate / 2))


def line_frequencies(recording: Recording, settings: Eeg) -> list[float]:
    """Return the mains frequencies to remove."""
    given = settings.eeg_line_frequency
    known = recording.line_frequency if given is None else given
    return [
        f for f in ([50.0, 60.0] if known is None else [known]) if 0 < f < recording.rate / 2 - 1
    ]


def _without_line_noise(recording: Recording, lines: list[float]) -> Recording:
    """Fit and subtract sinusoids, as CleanLine does; a notch would also take the signal there."""
    data = recording.data.copy()
    for start, stop in recording.spans if lines else ():
        data[:, start:stop] = mne.filter.notch_filter(
            data[:, start:stop], recording.rate, lines, "10s", method="spectrum_fit"
        )
    return replace(recording, data=data)


def _noisy_channels(recording: Recording, seed: int) -> dict[str, str]:
    """Apply PREP's criteria to the channels that are not yet known to be bad."""
    known = (*recording.bad, recording.reference)
    picks = [k for k, name in enumerate(recording.names) if name not in known]
    if len(picks) < 2:
        return {}
    info = info_of([recording.names[k] for k in picks], recording.rate, None)
    data = recording.joined()[picks]
    finder = NoisyChannels(mne.io.RawArray(data * 1e-6, info), do_detrend=False, random_state=seed)
    finder.find_bad_by_deviation()
    finder.find_bad_by_hfnoise()
    finder.find_bad_by_correlation(frac_bad=MIN_UNCORRELATED_SHARE)
    bad = dict.fromkeys(map(str, finder.bad_by_correlation), "unlike every other channel")
    for why, flagged, sizes in (
        ("high-frequency noise", finder.bad_by_hf_noise, iqr(np.diff(data), axis=1)),
        ("unusual amplitude", finder.bad_by_deviation, iqr(data, axis=1)),
    ):
        ratios = dict(zip(info.ch_names, sizes / np.median(sizes), strict=True))
        bad |= {
            str(name): why
            for name in flagged
            if not 1 / MIN_OUTLIER_RATIO < ratios[name] < MIN_OUTLIER_RATIO
        }
    return bad


def _repaired(recording: Recording, *, interpolate: bool) -> Recording:
    """Interpolate or drop the bad channels."""
    data, positions = recording.data, recording.positions
    if recording.bad and interpolate and positions is not None:
        raw = mne.io.RawArray(
            data, info_of(recording.names, recording.rate, positions), copy="both"
        )
        raw.info["bads"] = list(recording.bad)
        data = raw.interpolate_bads(origin=sphere_of(positions)[0]).get_data()
    elif recording.bad:
        good = [k for k, name in enumerate(recording.names) if name not in recording.bad]
        data, positions = data[good], None if positions is None else positions[good]
        recording = replace(recording, names=[recording.names[k] for k in good])
    return replace(recording, data=data, positions=positions)


def average_referenced(recording: Recording) -> Recording:
    """Subtract the mean of the channels."""
    return replace(recording, data=recording.data - recording.data.mean(axis=0))


def _refuse_many_bad(recording: Recording, settings: Eeg) -> None:
    bad, total = recording.bad, len(recording.names)
    if len(bad) > settings.eeg_max_bad_channels * total or len(bad) == total:
        raise PoorRecording(
            Reason(
                "too many bad channels",
                "{count} of its {total} channels are bad ({names}), and --eeg-max-bad-channels is "
                "{most:g}.",
                count=len(bad),
                total=total,
                names=Named(", ".join(list(bad)[:12])),
                most=settings.eeg_max_bad_channels,
            )
        )


def _why_no_scalp_map(recording: Recording) -> str | None:
    """Say why the steps that need a map of the scalp cannot be taken."""
    if len(recording.names) < MIN_CHANNELS:
        return f"there are fewer than {MIN_CHANNELS} channels"
    return (
        "electrode positions are unknown (see --eeg-montage)"
        if recording.positions is None
        else None
    )


def without_cleaning(recording: Recording, settings: Eeg) -> Cleaned:
    """Take a recording that is already clean; only channels known to be bad are replaced."""
    _refuse_many_bad(recording, settings)
    obstacle = _why_no_scalp_map(recording)
    skipped = {"interpolation": obstacle} if obstacle and recording.bad else {}
    return Cleaned(_repaired(recording, interpolate=not obstacle), None, skipped)


def clean(
    recording: Recording, settings: Eeg, *, seed: int, choices: Sequence[Choice] = ()
) -> Cleaned:
    """Filter, repair and re-reference a downsampled recording, and remove its artefacts."""
    obstacle, skipped = _why_no_scalp_map(recording), {}
    recording = _without_line_noise(recording, line_frequencies(recording, settings))
    wide = _filtered(recording, *ICLABEL_BAND)
    bad = recording.bad
    if settings.eeg_find_bad_channels and len(recording.names) >= MIN_CHANNELS:
        bad = _noisy_channels(wide, seed) | bad
    elif settings.eeg_find_bad_channels:
        skipped["the search for bad channels"] = str(obstacle)
    bad = {name: bad[name] for name in recording.names if name in bad}
    recording = _filtered(
        replace(recording, bad=bad), settings.eeg_high_pass, settings.eeg_low_pass
    )
    _refuse_many_bad(recording, settings)
    recording = _repaired(recording, interpolate=not obstacle)
    if obstacle and bad:
        skipped["interpolation"] = obstacle
    components = None
    if settings.eeg_ica and obstacle:
        skipped["ICA"] = obstacle
    elif settings.eeg_ica:
        training = _repaired(replace(wide, bad=bad), interpolate=True)
        if wide.eog is not None:
            training = replace(
                training, eog=_filtered(replace(wide, data=wide.eog), *EYE_BAND).data
            )
        recording, components = remove_artefacts(
            recording, training, settings, seed=seed, choices=choices
        )
        if components is None:
            skipped["ICA"] = "the channels hold fewer than two independent signals"
    if settings.eeg_reference == "average":
        recording = average_referenced(recording)
    return Cleaned(recording, components, skipped)
