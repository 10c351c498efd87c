"""Extended infomax ICA, and the decision on each component."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
import pandas as pd
from scipy.signal import butter, sosfiltfilt
from scipy.stats import kurtosis

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.reasons import Reason
from bids_sgimme.settings.eeg import COMPONENT_KINDS, Eeg
from bids_sgimme.signals.eeg.channels import channel_at, info_of, sphere_of
from bids_sgimme.signals.eeg.choices import Choice, with_choices
from bids_sgimme.signals.eeg.recording import PoorRecording, Recording

#: ICA needs about this many samples per weight, and there are components² weights.
SAMPLES_PER_WEIGHT = 20
MAX_COMPONENTS = 64
#: Longer recordings are thinned to this many samples for the fit.
MAX_SAMPLES = 150_000
#: ICA must see blinks to learn them, so only seconds above this multiple of the limit are left out.
ICA_AMPLITUDE_FACTOR = 4
#: Picard's tolerance. Its default of 1e-7 takes half as long again, for the same components.
TOLERANCE = 1e-4
#: Blinks and saccades have most of their power here, in Hz, and alpha has none.
EYE_BAND = (1.0, 5.0)
#: A component that ICLabel finds likelier eye than brain, and at least this likely,
PLAUSIBLE_EYE = 0.2
#: is removed if it has this correlation with the signals at the eyes.
EYE_CORRELATION = 0.4
#: Whatever ICLabel says, so is one that is all but the same as recorded EOG; or as the frontal
#: channels, if it comes in bursts as blinks do, which this excess kurtosis shows.
SAME_SIGNAL, BLINK_KURTOSIS = 0.9, 3.0


@dataclass(frozen=True)
class Components:
    """What ICA found."""

    ica: Any  #: MNE's, with the removed components in ``exclude``
    patterns: Floats  #: (component, channel)
    #: A row per component, numbered from 1: the evidence, its ``status`` and the ``reason``.
    table: pd.DataFrame


def _probabilities(raw: Any, ica: Any) -> Floats:
    # ONNX Runtime reports its use to its maker, unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("ORT_INTRA_OP_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
    import onnxruntime
    from mne_icalabel.iclabel import iclabel_label_components

    onnxruntime.disable_telemetry_events()
    return np.asarray(iclabel_label_components(raw, ica, inplace=False, backend="onnx"), float)


def _training_samples(training: Recording, limit: float) -> Ints:
    """Return the samples of the whole seconds that hold no gross artefact."""
    step = round(training.rate)
    referenced = training.data - training.data.mean(axis=0)
    firsts = [
        first
        for start, stop in training.spans
        for first in range(start, stop - step + 1, step)
        if not limit or np.ptp(referenced[:, first : first + step], axis=1).max() <= limit
    ]
    if not firsts:
        raise PoorRecording(
            Reason(
                "too high an amplitude",
                "every second of it spans over {limit:g} µV (--eeg-max-amplitude).",
                limit=limit,
            )
        )
    return np.add.outer(firsts, np.arange(step)).ravel()


def _frontal_signals(data: Floats, positions: Floats) -> list[Floats]:
    """Return what stands in for vertical and horizontal EOG: Fp1 with Fp2, and F7 against F8."""
    poles = [k for site in ("Fp1", "Fp2") if (k := channel_at(site, positions)) is not None]
    left, right = channel_at("F7", positions), channel_at("F8", positions)
    vertical = data[poles or [int(np.argmax(positions[:, 1]))]].mean(axis=0)
    return [vertical] if left is None or right is None else [vertical, data[left] - data[right]]


def _correlations(sources: Floats, signals: Sequence[Floats], rate: float) -> Floats:
    """Return each source's multiple correlation with the signals, in the band of the eyes."""
    if not len(signals):
        return np.full(len(sources), np.nan)
    band = butter(2, EYE_BAND, "bandpass", fs=rate, output="sos")
    sources, predictors = sosfiltfilt(band, sources).T, sosfiltfilt(band, signals).T
    fitted = predictors @ np.linalg.lstsq(predictors, sources)[0]
    return np.linalg.norm(fitted, axis=0) / np.linalg.norm(sources, axis=0)


def decide(evidence: pd.DataFrame, settings: Eeg) -> pd.DataFrame:
    """Add each component's ``kind``, its ``status``, and the ``reason`` for removal."""
    probabilities = evidence[list(COMPONENT_KINDS)]
    kind, probability = probabilities.idxmax(axis=1), probabilities.max(axis=1)
    eye, brain, eyes = evidence["eye"], evidence["brain"], "eye" in settings.eeg_ica_remove
    frontal, eog = evidence["frontal_correlation"], evidence["eog_correlation"]
    follows = (frontal >= EYE_CORRELATION) | (eog >= EYE_CORRELATION)
    rules = {
        "ICLabel": kind.isin(settings.eeg_ica_remove) & (probability >= settings.eeg_ica_threshold),
        "ICLabel and eye signals": eyes & follows & (eye > brain) & (eye >= PLAUSIBLE_EYE),
        "EOG": eyes & (eog >= SAME_SIGNAL),
        "blinks": eyes & (frontal >= SAME_SIGNAL) & (evidence["kurtosis"] >= BLINK_KURTOSIS),
    }
    reason = np.select(list(rules.values()), list(rules), "")
    as_eye = ~np.isin(reason, ["", "ICLabel"])
    kind, probability = kind.mask(as_eye, "eye"), probability.mask(as_eye, eye)
    decision = {"status": np.where(reason == "", "kept", "removed"), "reason": reason}
    decision |= {"kind": kind.to_numpy(), "probability": probability.to_numpy()}
    return pd.DataFrame({"component": evidence.index + 1} | decision).join(evidence)


def _decompose(data: Floats, training: Recording, seed: int) -> tuple[Any, Any] | None:
    """Return MNE's recording and its ICA, if the channels hold at least two signals."""
    # Interpolation, the average reference and bridged electrodes each lower the rank.
    variances = np.linalg.eigvalsh(np.cov(data))
    rank = int((variances > 1e-7 * variances[-1]).sum())
    count = min(rank, math.isqrt(data.shape[1] // SAMPLES_PER_WEIGHT), MAX_COMPONENTS)
    if count < 2:
        return None
    # ICLabel learnt maps drawn about the head's centre. MNE's origin is centimetres lower, which
    # lifts the eyes of a dense net onto the forehead, where blinks go unrecognised.
    positions = np.asarray(training.positions)
    info = info_of(training.names, training.rate, positions - sphere_of(positions)[0])
    raw = mne.io.RawArray(data * 1e-6, info)
    # Picard maximises the likelihood of extended infomax, in far fewer steps.
    how = {"ortho": False, "extended": True, "tol": TOLERANCE}
    ica = mne.preprocessing.ICA(
        count, method="picard", fit_params=how, random_state=seed, max_iter=500
    )
    return raw, ica.fit(raw, decim=math.ceil(data.shape[1] / MAX_SAMPLES))


def remove_artefacts(
    recording: Recording,
    training: Recording,
    settings: Eeg,
    *,
    seed: int,
    choices: Sequence[Choice] = (),
) -> tuple[Recording, Components | None]:
    """Fit and label on ``training``, a 1–100 Hz copy, and subtract from ``recording``.

    Both are on the recorded reference, and so is the result. ICLabel needs the average reference.
    """
    samples = _training_samples(training, ICA_AMPLITUDE_FACTOR * settings.eeg_max_amplitude)
    common = training.data[:, samples].mean(axis=0)
    data = training.data[:, samples] - common
    if (fitted := _decompose(data, training, seed)) is None:
        return recording, None
    raw, ica = fitted
    unmixing = ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_]
    sources, patterns = unmixing @ data, np.linalg.pinv(unmixing).T
    frontal = _frontal_signals(data, np.asarray(training.positions))
    eog = [] if training.eog is None else list(training.eog[:, samples])
    evidence = pd.DataFrame(_probabilities(raw, ica), columns=list(COMPONENT_KINDS)).assign(
        variance_share=(patterns**2).sum(axis=1) * sources.var(axis=1) / data.var(axis=1).sum(),
        kurtosis=kurtosis(sources, axis=1),
        frontal_correlation=_correlations(sources, frontal, training.rate),
        eog_correlation=_correlations(sources, eog, training.rate),
    )
    table = with_choices(decide(evidence, settings), choices)
    ica.exclude = removed = np.flatnonzero(table["status"] == "removed").tolist()
    # A source is also in the mean of the channels, which the average reference had taken out.
    in_common = np.linalg.lstsq(sources.T, common)[0]
    artefacts = unmixing[removed] @ (recording.data - recording.data.mean(axis=0))
    cleaned = recording.data - (patterns + in_common[:, None])[removed].T @ artefacts
    return replace(recording, data=cleaned), Components(ica, patterns, table)
