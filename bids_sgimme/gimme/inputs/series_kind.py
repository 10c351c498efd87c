"""What a study's series are. That is decided once, from the whole sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import Sample
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.inputs.rows import lagged_rows
from bids_sgimme.gimme.inputs.spectra import (
    WHOLE_BAND,
    Band,
    Recording,
    Spectrum,
    as_recording,
    common_band,
    correlate_rows,
    pair_rows,
)

Complexes = NDArray[np.complex128]

#: Filtered series are described with lags if this share of their coherence is out of phase. In
#: BOLD only that counts which the regions' haemodynamic delays cannot explain.
MIN_OUT_OF_PHASE, MIN_BEYOND_DELAYS = 0.12, 0.05
#: What is decided for a study rests on at most this many variables.
MAX_VARIABLES = 20


@dataclass(frozen=True)
class SeriesKind:
    """How everyone's series in a study are treated."""

    bold: bool = False
    #: The frequencies that the series fill, in cycles per time point; None if not filtered.
    band: Band | None = None
    lagged: bool = True  #: whether lagged connections between variables are described

    @property
    def filtered(self) -> bool:
        """Whether a filter or a haemodynamic response has smoothed the series."""
        return self.band is not None

    def sentence(self, interval: float | None = None) -> str:
        """Say what was decided. ``interval`` is the seconds between everyone's time points."""
        if self.band is None:
            return "The series were treated as unfiltered, and lagged effects were estimated."
        low, high = (edge / (interval or 1) for edge in self.band)
        band = f"{low:.3f} to {high:.3f} {'Hz' if interval else 'cycles per time point'}"
        delays = " apart from regional delays" if self.bold else ""
        lags = (
            "They led and lagged one another, so lagged effects were estimated."
            if self.lagged
            else f"They were almost in phase{delays}, so the hierarchical model and the strengths "
            "had no lagged connections."
        )
        name = "BOLD" if self.bold else "filtered"
        return f"The series were treated as {name}, with power from {band}. {lags}"

    def to_dict(self) -> dict[str, Any]:
        """Return the decision, for the summary."""
        band = None if self.band is None else list(self.band)
        return {"Bold": self.bold, "Band": band, "Lagged": self.lagged}


def best_connected(recordings: Sequence[Recording]) -> Ints:
    """Return the positions of the variables that correlate most with the others."""
    p = recordings[0].values.shape[1]
    if p <= MAX_VARIABLES:
        return np.arange(p)
    total = np.zeros((p, p))
    for recording in recordings:
        total += correlate_rows(recording.values)
    return np.sort(np.argsort(-(total**2).sum(axis=0))[:MAX_VARIABLES])


def _coherency(recordings: Sequence[Recording], band: Band) -> Complexes:
    """Return the group's mean coherency over the band, from correlations at lags 0 and 1."""
    kept = best_connected(recordings)
    p = len(kept)
    mean = np.zeros((2 * p, 2 * p))
    for recording in recordings:
        spectrum = Spectrum.of(Recording(recording.values[:, kept], recording.present), band)
        rows = pair_rows(spectrum.whitened(spectrum.gain()), recording.present)
        mean += correlate_rows(rows) / len(recordings)
    lagged = mean[:p, p:]
    sine = np.sqrt(max(1 - lagged.diagonal().mean() ** 2, 1e-6))
    return np.asarray(mean[:p, :p] - np.eye(p) + 0.5j * (lagged - lagged.T) / sine)


def _without_delays(coherency: Complexes) -> Complexes:
    """Shift each variable by the phase that brings it closest to the others, by least squares."""
    weights, phases = np.abs(coherency) ** 2, np.angle(coherency**2) / 2
    laplacian = np.diag(weights.sum(axis=1)) - weights
    delays = np.linalg.lstsq(laplacian, (weights * phases).sum(axis=1), rcond=None)[0]
    return np.asarray(coherency * np.exp(-1j * (delays[:, None] - delays)))


def _out_of_phase(coherency: Complexes, values: float) -> float:
    """Return the share of the squared coherency that is imaginary, beyond chance."""
    p = len(coherency)
    # A correlation of 0.1 for each variable is added, so that unconnected series are in phase.
    total = (np.abs(coherency) ** 2).sum() + 2 * p * 0.1**2
    return float(((coherency.imag**2).sum() - p * (p - 1) / values) / total)


def _without_inputs(runs: list[Floats], variables: list[str], layout: Layout) -> list[Floats]:
    """Return the targets of each run, less their regression on the exogenous columns."""
    p, inputs = len(layout.targets), np.flatnonzero(layout.node >= len(layout.targets))
    if len(inputs) == 0:
        return [run[:, [variables.index(name) for name in layout.targets]] for run in runs]
    blocks = [lagged_rows(run, variables, layout) for run in runs if len(run) > layout.lags]
    blocks = [rows - column_means(rows) for rows in blocks]
    rows = np.concatenate(blocks)
    rows = np.nan_to_num(rows[~np.isnan(rows[:, :p]).all(axis=1)])
    weights = np.linalg.lstsq(rows[:, inputs], rows[:, :p], rcond=None)[0]
    return [own[:, :p] - np.nan_to_num(own[:, inputs]) @ weights for own in blocks]


def recordings_of(sample: Sample, layout: Layout) -> list[Recording]:
    """Return each person's targets as one series, without the effects of exogenous inputs."""
    return [as_recording(_without_inputs(runs, sample.variables, layout)) for runs in sample.runs]


def stated_band(runs: Sequence[tuple[float | None, float | None, float]]) -> Band:
    """Return the median run's filter, from each one's cutoffs in Hz and its repetition time."""
    edges = np.array([(low or 0, high or np.inf) for low, high, _ in runs], float)
    edges *= np.array([seconds for *_, seconds in runs])[:, None]
    low, high = np.median(np.where(np.isnan(edges), WHOLE_BAND, edges).clip(*WHOLE_BAND), axis=0)
    return float(low), float(high)


def _band(everyone: Sequence[Recording], stated: Band) -> Band:
    """Return where the series have power, within what their filter let pass."""
    measured = common_band(everyone)
    low, high = max(measured[0], stated[0]), min(measured[1], stated[1])
    if low >= high:
        raise DataError(
            f"The sidecars state a filter that passes {stated[0]:.3f} to {stated[1]:.3f} cycles "
            f"per time point, but the series have their power from {measured[0]:.3f} to "
            f"{measured[1]:.3f}. Correct the cutoffs or the repetition time.",
            Reason("the series have no power in the band that their sidecars state"),
        )
    return low, high


def series_kind(
    sample: Sample, layout: Layout, signal: str, factors: Floats, stated: Band = WHOLE_BAND
) -> SeriesKind:
    """Decide from ``signal``, the band ``stated`` in the sidecars, and everyone's series.

    ``factors`` are people's time points per independent value. Series count as filtered if they
    are BOLD, if a filter is stated, or if the median factor is above 1.
    """
    if signal != "bold" and stated == WHOLE_BAND and np.median(factors) <= 1:
        return SeriesKind()
    everyone = recordings_of(sample, layout)
    band = _band(everyone, stated)
    coherency = _coherency(everyone, band)
    values = 2 * (band[1] - band[0]) * sum(own.present.sum() for own in everyone)
    if signal == "bold":
        lagged = _out_of_phase(_without_delays(coherency), values) > MIN_BEYOND_DELAYS
        return SeriesKind(True, band, lagged)
    return SeriesKind(False, band, _out_of_phase(coherency, values) > MIN_OUT_OF_PHASE)
