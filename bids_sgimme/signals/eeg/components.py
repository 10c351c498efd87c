"""Extended infomax ICA, with components labelled by ICLabel."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from bids_sgimme.compiled import Floats
from bids_sgimme.settings.eeg import COMPONENT_KINDS, Eeg
from bids_sgimme.signals.eeg.channels import info_of, sphere_of
from bids_sgimme.signals.eeg.recording import PoorRecording, Recording

#: ICA needs about this many samples per weight, and there are components² weights.
SAMPLES_PER_WEIGHT = 20
MAX_COMPONENTS = 64
#: Longer recordings are thinned to this many samples for the fit.
MAX_SAMPLES = 150_000
#: Blinks must stay in for ICA to learn them, so it is spared only this multiple of the limit.
GROSS = 4


@dataclass(frozen=True)
class Components:
    """What ICA found."""

    patterns: Floats  #: (component, channel)
    probabilities: Floats  #: (component, kind), in the order of ``COMPONENT_KINDS``
    removed: list[int]

    def label(self, component: int) -> tuple[str, float]:
        """Return a component's likeliest kind, and its probability."""
        kind = int(np.argmax(self.probabilities[component]))
        return COMPONENT_KINDS[kind], float(self.probabilities[component, kind])


def _probabilities(raw: Any, ica: Any) -> Floats:
    # ONNX Runtime reports its use to its maker, unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("ORT_INTRA_OP_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
    import onnxruntime
    from mne_icalabel.iclabel import iclabel_label_components

    onnxruntime.disable_telemetry_events()
    return np.asarray(iclabel_label_components(raw, ica, inplace=False, backend="onnx"), float)


def _calm_seconds(training: Recording, limit: float) -> Floats:
    """Join the whole seconds that hold no gross artefact."""
    step = round(training.rate)
    seconds = (
        training.data[:, first : first + step]
        for start, stop in training.spans
        for first in range(start, stop - step + 1, step)
    )
    calm = [second for second in seconds if not limit or np.ptp(second, axis=1).max() <= limit]
    if not calm:
        raise PoorRecording(f"every second of it spans over {limit:g} µV (--eeg-max-amplitude).")
    return np.hstack(calm)


def remove_artefacts(
    recording: Recording, training: Recording, settings: Eeg, seed: int
) -> tuple[Recording, Components | None]:
    """Fit and label on ``training``, a 1–100 Hz copy, and subtract from ``recording``."""
    data = _calm_seconds(training, GROSS * settings.eeg_max_amplitude)
    # Interpolation, the average reference and bridged electrodes each lower the rank.
    variances = np.linalg.eigvalsh(np.cov(data))
    rank = int((variances > 1e-7 * variances[-1]).sum())
    count = min(rank, math.isqrt(data.shape[1] // SAMPLES_PER_WEIGHT), MAX_COMPONENTS)
    if count < 2:
        return recording, None
    # ICLabel learnt maps drawn about the head's centre. MNE's origin is centimetres lower, which
    # lifts the eyes of a dense net onto the forehead, where blinks go unrecognised.
    positions = np.asarray(training.positions)
    info = info_of(training.names, training.rate, positions - sphere_of(positions)[0])
    raw = mne.io.RawArray(data * 1e-6, info)
    # Picard maximises the likelihood of extended infomax, in far fewer steps.
    how = {"method": "picard", "fit_params": {"ortho": False, "extended": True}}
    ica = mne.preprocessing.ICA(count, random_state=seed, max_iter=500, **how)
    ica.fit(raw, decim=math.ceil(data.shape[1] / MAX_SAMPLES))
    probabilities = _probabilities(raw, ica)
    unwanted = [COMPONENT_KINDS.index(kind) for kind in settings.eeg_ica_remove]
    likeliest = probabilities.argmax(axis=1)
    removed = np.flatnonzero(
        np.isin(likeliest, unwanted) & (probabilities.max(axis=1) >= settings.eeg_ica_threshold)
    ).tolist()
    if removed:
        whole = mne.io.RawArray(recording.data * 1e-6, raw.info)
        recording = replace(recording, data=ica.apply(whole, exclude=removed).get_data() * 1e6)
    return recording, Components(ica.get_components().T, probabilities, removed)
