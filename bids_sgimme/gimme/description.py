"""One description of everyone: a strength on every connection, from the same model for all.

No search and no label enters it, so people can be compared on it. Each person's correlations are
shrunk towards the sample's, and their matrix logarithm is taken, which removes most of what is
merely indirect (Varoquaux et al. 2010).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.series import Sample, describe_mismatch
from bids_sgimme.core.workers import SERIAL, batches
from bids_sgimme.gimme.inputs.layout import build_layout
from bids_sgimme.gimme.inputs.observed import missing_rule, observe, unusable
from bids_sgimme.gimme.inputs.smoothness import smoothness_factors
from bids_sgimme.gimme.inputs.spectra import (
    Recording,
    Spectrum,
    as_recording,
    correlation_of,
    pair_rows,
)
from bids_sgimme.settings.model import Modelling

#: The largest weight of the sample's correlations in a person's.
HALFWAY = 0.5
#: Unfiltered BOLD is described with its lags if their mean reliability is above this, judged
#: on at most this many people.
RELIABLE_LAGS, MOST_JUDGED = 0.4, 200


def _apply(matrices: Floats, *functions: Callable[[Floats], Floats]) -> list[Floats]:
    """Apply each function to the eigenvalues of positive definite matrices."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, 1e-10)[..., None, :]
    return [(vectors * function(values)) @ vectors.swapaxes(-1, -2) for function in functions]


def _inverse_root(values: Floats) -> Floats:
    return 1 / np.sqrt(values)


def described_rows(recording: Recording, smooth: bool) -> Floats:
    """Return the centred rows whose correlations describe a person."""
    if not smooth:
        return pair_rows(recording.values, recording.present)
    spectrum = Spectrum.of(recording)
    rows = spectrum.whitened(spectrum.gain())[recording.present]
    return np.asarray(rows - rows.mean(axis=0))


def _less_mean(values: Floats) -> Floats:
    return values - np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)


def with_variables(sample: Sample, variables: list[str]) -> Sample:
    """Return a sample with a model's variables alone, in their order."""
    if sample.variables == variables:
        return sample
    if not set(variables) <= set(sample.variables):
        raise DataError(
            "These series do not have the model's regions: the sample "
            f"{describe_mismatch(sample.variables, variables)}. Give the same regions."
        )
    at = [sample.variables.index(name) for name in variables]
    runs = [[run[:, at] for run in own] for own in sample.runs]
    return replace(sample, variables=variables, runs=runs)


def usable_people(sample: Sample) -> Flags:
    """Say who can be described."""
    usable = np.ones(len(sample.ids), bool)
    usable[list(unusable(sample, Modelling()))] = False
    return usable


@dataclass(frozen=True, eq=False)
class Description:
    """How to turn anyone's series into strengths. ``to_dict`` gives its whole state."""

    variables: list[str]
    #: Whether the series are BOLD or filtered. They are then whitened within their band, and
    #: described at lag 0 alone: their lags tell of the filter and of haemodynamic delays.
    smooth: bool
    reference: Floats  #: the sample's mean correlations: (p, p) if smooth, else (2p, 2p)
    shrinkage: float  #: the weight of the reference in each person's correlations

    @classmethod
    def of(cls, variables: list[str], smooth: bool, correlations: Floats, n: Floats) -> Self:
        """Take the reference from people's ``correlations``, which rest on ``n`` rows each."""
        width = correlations.shape[1]
        crowding = float(width / np.quantile(n, 0.1))
        shrinkage = min(max(3 * crowding, HALFWAY / 2) if smooth else crowding**2, HALFWAY)
        # The ridge matters only where all people together have fewer values than there are regions.
        ridge = min(float(width / n.sum()) ** 2, 0.1)
        reference = (1 - ridge) * correlations.mean(axis=0) + ridge * np.eye(width)
        return cls(variables, smooth, reference, shrinkage)

    @cached_property
    def cells(self) -> tuple[Ints, Ints, Ints]:
        """The positions of each connection's first and second variable, and its lag."""
        p = len(self.variables)
        first, second = np.triu_indices(p, 1)
        targets, sources = np.nonzero(~np.eye(p, dtype=bool) & (not self.smooth))
        lag = np.repeat([0, 1], [len(first), len(sources)])
        return np.r_[first, sources], np.r_[second, targets], lag

    @cached_property
    def connections(self) -> pd.DataFrame:
        """``first``, ``second`` and ``lag`` of each strength. At lag 1, ``first`` leads."""
        names, (first, second, lag) = np.array(self.variables, dtype=object), self.cells
        return pd.DataFrame({"first": names[first], "second": names[second], "lag": lag})

    @property
    def columns(self) -> list[str]:
        """A name for each connection: ``A -- B`` at lag 0, and ``A -> B`` at lag 1."""
        rows = self.connections.itertuples(index=False)
        return [f"{first} {'->' if lag else '--'} {second}" for first, second, lag in rows]

    @cached_property
    def _tangent_point(self) -> list[Floats]:
        return _apply(self.reference, _inverse_root, np.log)

    def _strengths(self, correlations: Floats) -> Floats:
        p = len(self.variables)
        first, second = (ends[: p * (p - 1) // 2] for ends in self.cells[:2])
        shrunk = (1 - self.shrinkage) * correlations + self.shrinkage * self.reference
        if self.smooth:
            root, centre = self._tangent_point
            logarithm = centre + _apply(root @ shrunk @ root, np.log)[0] / (1 - self.shrinkage)
            return np.asarray(logarithm[:, first, second])
        # The current rows of the precision matrix, in units of each variable's own innovation.
        rows = np.asarray(np.linalg.inv(shrunk)[:, :p], float)
        unit = 1 / np.sqrt(np.einsum("kii->ki", rows[:, :, :p]))
        rows *= unit[:, :, None] * np.tile(unit, 2)[:, None]
        logarithm, root = _apply(rows[:, :, :p], np.log, _inverse_root)
        now, lagged = -logarithm[:, first, second], -root @ rows[:, :, p:]
        return np.hstack([now, lagged[:, ~np.eye(p, dtype=bool)]])

    def strengths(self, correlations: Floats) -> Floats:
        """Return (people, connections) from the correlations of ``described_rows``."""
        values = np.empty((len(correlations), len(self.cells[0])))
        for part in batches(np.arange(len(values)), self.reference.size):
            values[part] = self._strengths(correlations[part])
        return values

    def _table(self, sample: Sample, task: Callable[[list[list[Floats]]], Floats]) -> pd.DataFrame:
        sample = with_variables(sample, self.variables)
        values = np.full((len(sample.ids), len(self.connections)), np.nan)
        people = np.flatnonzero(usable_people(sample))
        for part in batches(people, self.reference.size):
            values[part] = task([sample.runs[k] for k in part])
        index = pd.Index(sample.ids, name="participant_id")
        return pd.DataFrame(values, index=index, columns=self.columns, copy=False)

    def transform(self, sample: Sample) -> pd.DataFrame:
        """Return a row of strengths per id; NaN for a person who cannot be modelled."""

        def task(people: list[list[Floats]]) -> Floats:
            rows = (described_rows(as_recording(runs), self.smooth) for runs in people)
            return self.strengths(np.array([correlation_of(own) for own in rows]))

        return self._table(sample, task)

    def correlations(self, sample: Sample) -> pd.DataFrame:
        """Return plain correlations, as Fisher's z, with the rows and columns of ``transform``."""
        first, second, lag = self.cells
        first = first + len(self.variables) * lag

        def plain(runs: list[Floats]) -> Floats:
            rows = [np.hstack([run[1:], run[:-1]]) if not self.smooth else run for run in runs]
            table = np.vstack([_less_mean(own[~np.isnan(own).all(axis=1)]) for own in rows])
            if np.isnan(table).any():
                return np.asarray(pd.DataFrame(table).corr().to_numpy()[second, first])
            return np.asarray(correlation_of(table)[second, first])

        return self._table(sample, lambda people: np.arctanh([plain(runs) for runs in people]))

    def split_half_reliability(self, recordings: Iterable[Recording]) -> Floats:
        """Return, for each connection, the reliability of the differences between people.

        That is the correlation between the halves of their series, stepped up to the whole length
        by Spearman and Brown's formula, and no less than 0. It needs four people.
        """
        halves = []
        for recording in recordings:
            rows = described_rows(recording, self.smooth)
            parts = [own - own.mean(axis=0) for own in np.array_split(rows, 2)]
            halves.append(self.strengths(np.array([correlation_of(own) for own in parts])))
        if len(halves) < 4:
            return np.full(len(self.connections), np.nan)
        early, late = (np.array(halves) - np.mean(halves, axis=0)).swapaxes(0, 1)
        size = np.sqrt((early**2).sum(axis=0) * (late**2).sum(axis=0))
        agreement = np.maximum((early * late).sum(axis=0) / np.maximum(size, 1e-300), 0)
        return np.asarray(2 * agreement / (1 + agreement))

    def reliability(self, sample: Sample) -> pd.DataFrame:
        """Return ``connections`` with their split-half ``reliability`` in a sample."""
        sample = with_variables(sample, self.variables)
        recordings = (as_recording(sample.runs[k]) for k in np.flatnonzero(usable_people(sample)))
        return self.connections.assign(reliability=self.split_half_reliability(recordings))

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        return {
            "Variables": self.variables,
            "Smooth": self.smooth,
            "Reference": self.reference.tolist(),
            "Shrinkage": self.shrinkage,
        }

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        reference = np.array(state["Reference"], dtype=float)
        return cls(list(state["Variables"]), bool(state["Smooth"]), reference, state["Shrinkage"])


def _lags_tell_people_apart(variables: list[str], recordings: list[Recording]) -> bool:
    """Say whether people differ in their lagged connections as reliably as ``RELIABLE_LAGS``."""
    step = len(recordings) // MOST_JUDGED + 1
    description, _ = describe_recordings(variables, recordings[::step], smooth=False)
    reliability = description.split_half_reliability(recordings[::step])
    return bool(reliability[description.cells[2] > 0].mean() > RELIABLE_LAGS)


def are_smooth(
    signal: str, factors: Floats, variables: list[str], recordings: list[Recording]
) -> bool:
    """Say whether a sample is to be described at lag 0 alone.

    That holds if it is filtered, by most people's Bartlett factors. It holds for BOLD too, unless
    its lags tell people apart: otherwise they would only dilute the rest.
    """
    if (factors > 1).mean() > 0.5:
        return True
    return signal == "bold" and not _lags_tell_people_apart(variables, recordings)


def describe_recordings(
    variables: list[str], recordings: Sequence[Recording], smooth: bool
) -> tuple[Description, Floats]:
    """Fit the description to these people, and return it with their strengths."""
    width = len(variables) * (1 if smooth else 2)
    correlations, n = np.empty((len(recordings), width, width)), np.empty(len(recordings))
    for k, recording in enumerate(recordings):
        rows = described_rows(recording, smooth)
        correlations[k], n[k] = correlation_of(rows), len(rows)
    description = Description.of(variables, smooth, correlations, n)
    return description, description.strengths(correlations)


def describe(sample: Sample, signal: str = "generic") -> tuple[Description, pd.DataFrame]:
    """Fit the description to a sample, and return it with their strengths, as ``transform``."""
    layout = build_layout(sample.variables, Modelling())
    observed, reasons = observe(sample, layout, missing_rule(Modelling(), layout), SERIAL)
    if len(reasons) == len(sample.ids):
        k, reason = next(iter(reasons.items()))
        raise DataError(f"Nobody can be described. For example, {sample.ids[k]}: {reason}")
    people = np.setdiff1d(np.arange(len(sample.ids)), list(reasons))
    usable = sample.subset(people.tolist())
    factors = smoothness_factors(usable, observed.subset(people), SERIAL)
    recordings = [as_recording(runs) for runs in usable.runs]
    smooth = are_smooth(signal, factors, sample.variables, recordings)
    description, strengths = describe_recordings(sample.variables, recordings, smooth)
    table = pd.DataFrame(strengths, index=usable.ids, columns=description.columns, copy=False)
    return description, table.reindex(pd.Index(sample.ids, name="participant_id"))
