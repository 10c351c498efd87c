"""Estimate how much each person's connections change while an event is under way.

With K the inverse of the group's covariance, z = K x holds what is each variable's own. A small
change T in the covariance of z changes the partial correlation of i and j by
T_ij − r_ij (T_ii + T_jj) / 2, where r is the correlation of z. A change in a variable's variance
alone therefore changes nothing.

T is the quadratic form z′Qz. A plain contrast of event and baseline would be biased, because
removing the responses takes more of the slow fluctuations during events, and connections depend on
frequency. So Q is that contrast made orthogonal to every stationary covariance (Rao, 1971).
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Self

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.statistics import correlation_of, orthonormal
from bids_sgimme.tasks.responses import (
    beside_confounds,
    event_course,
    response_regressors,
)

#: A run's time points, whose square is held in memory.
MAX_TIME_POINTS = 5000
#: A stationary covariance is described by its spectrum in at most this many bands.
N_BANDS = 16
#: Frequencies with less than this share of the greatest power are not amplified further.
WHITENING_FLOOR = 0.1
#: The least contrast of event and baseline: about that of one time point against many.
MIN_GAIN = 1.0


@dataclass(frozen=True)
class EventRun:
    """One run, with what is to be taken out of it and when the events are under way."""

    series: Floats  #: (time, variable), NaN where censored
    regressors: Floats  #: (time, regressor): the confounds, and the responses to all events
    courses: Floats  #: (time, event), from 0 outside an event to 1 within it

    @classmethod
    def of_events(
        cls,
        series: Floats,
        events: pd.DataFrame,
        times: Floats,
        names: Sequence[str],
        bold: bool,
        confounds: Floats | None = None,
        high_pass: float | None = None,
    ) -> Self:
        """Take a run whose events are in seconds; ``names`` are the kinds that may modulate."""
        regressors = response_regressors(series, events, times, confounds, high_pass).columns
        courses = [event_course(events[events["trial_type"] == n], times, bold) for n in names]
        return cls(series, beside_confounds(confounds, regressors), np.column_stack(courses))

    @classmethod
    def of_columns(cls, series: Floats, courses: Floats) -> Self:
        """Take a diary with events of 0 and 1, whose effect on the means may last two more rows."""
        series = np.where(np.isnan(courses).any(axis=1, keepdims=True), np.nan, series)
        courses = np.nan_to_num(courses)
        delayed = [np.pad(courses, ((lag, 0), (0, 0)))[: len(courses)] for lag in range(3)]
        return cls(series, np.hstack(delayed), courses)


@dataclass(frozen=True)
class _Residuals:
    """A run without its regressors, and with zeros where it is censored."""

    now: Floats
    past: Floats  #: the time point before; no columns where lags are not described
    kept: Flags
    basis: Floats  #: orthonormal: what was taken out
    courses: Floats


def _residuals(run: EventRun, lagged: bool) -> _Residuals:
    values = run.series
    if lagged:
        values = np.hstack([values, np.vstack([np.full_like(values[:1], np.nan), values[:-1]])])
    kept = np.asarray(np.isfinite(values).all(axis=1))
    design = np.column_stack([np.ones(len(kept)), run.regressors])
    basis = orthonormal(np.where(kept[:, None], design, 0.0))
    values = np.where(kept[:, None], values, 0.0)
    now, past = np.hsplit(values - basis @ (basis.T @ values), [run.series.shape[1]])
    return _Residuals(now, past, kept, basis, run.courses)


def _standardised(runs: Sequence[EventRun], lagged: bool) -> list[_Residuals] | None:
    """Scale a person's variables to unit variance; None if one of them does not vary."""
    if (longest := max(len(run.series) for run in runs)) > MAX_TIME_POINTS:
        raise DataError(
            Reason(
                "a run is too long for the test of modulation",
                "A run has {count} time points, and the test of modulation takes {most}. "
                "Divide it into shorter runs.",
                count=longest,
                most=MAX_TIME_POINTS,
            )
        )
    parts = [part for run in runs if (part := _residuals(run, lagged)).now.any()]
    if not parts:
        return None
    count = sum(part.kept.sum() for part in parts)
    sd = np.sqrt(sum((part.now**2).sum(axis=0) for part in parts) / count)
    size = np.max(
        [np.abs(np.nan_to_num(run.series)).max(axis=0, initial=0) for run in runs], axis=0
    )
    if (sd <= 1e-9 * size).any():
        return None
    return [
        _Residuals(p.now / sd, p.past / sd if lagged else p.past, p.kept, p.basis, p.courses)
        for p in parts
    ]


def _whitened_projection(run: _Residuals, spectra: Floats) -> Floats:
    """Flatten the run's mean spectrum, so that slow fluctuations do not swamp the others."""
    power = (scipy.fft.dct(run.now, axis=0, norm="ortho") ** 2).mean(axis=1)
    both = np.array([power, (spectra**2).sum(axis=1)])
    power, share_left = scipy.ndimage.gaussian_filter1d(both, len(power) / 20)
    power /= np.maximum(share_left, 0.01)
    gain = power / power.max() + WHITENING_FLOOR
    return scipy.fft.idct(spectra / np.sqrt(gain)[:, None], axis=0, norm="ortho")


def _contrasts(run: _Residuals) -> tuple[Floats, list[Floats]]:
    """Return the whitening filter, and each event's Q: both (time, time)."""
    length = len(run.kept)
    projection = np.diag(run.kept.astype(float)) - run.basis @ run.basis.T
    spectra = scipy.fft.dct(projection, axis=0, norm="ortho")  # (frequency, time)
    whitened = _whitened_projection(run, spectra)
    # Spectra are steepest at the lowest frequencies, so the bands are narrowest there.
    starts = np.unique((length * np.linspace(0, 1, N_BANDS, endpoint=False) ** 1.5).astype(int))
    in_band = np.add.reduceat(scipy.fft.dct(whitened.T, axis=0, norm="ortho") ** 2, starts)
    squares = scipy.fft.dct(spectra, axis=1, norm="ortho") ** 2
    overlap = np.add.reduceat(np.add.reduceat(squares, starts), starts, axis=1)
    weights = np.linalg.lstsq(overlap, in_band @ run.courses, rcond=1e-9)[0]
    by_frequency = np.repeat(weights, np.diff(starts, append=length), axis=0)
    return whitened, [
        (whitened.T * course) @ whitened - (spectra.T * own) @ spectra
        for course, own in zip(run.courses.T, by_frequency.T, strict=True)
    ]


def _precision(runs: Iterable[Floats], count: int) -> Floats:
    """Invert the pooled covariance, with a ridge of variables / time points."""
    covariance = np.asarray(sum(rows.T @ rows for rows in runs)) / count
    ridge = np.diag(covariance.diagonal()) * len(covariance) / count
    return np.asarray(np.linalg.inv(covariance + ridge))


class _GroupModel:
    """The pooled VAR: everyone's changes are measured from this one, which no event enters."""

    def __init__(self, runs: Sequence[_Residuals]) -> None:
        count = int(sum(run.kept.sum() for run in runs))
        self.past_precision = _precision((run.past for run in runs), count)
        self.weights = self.past_precision @ sum(r.past.T @ r.now for r in runs) / count
        self.precision = _precision(map(self.innovations, runs), count)

    def innovations(self, run: _Residuals) -> Floats:
        """Return what the time point before does not forecast."""
        return run.now - run.past @ self.weights

    def changes(self, runs: Sequence[_Residuals]) -> Floats:
        """Return a person's (event, connection): first the pairs, then the lagged weights."""
        p, n_events = len(self.precision), runs[0].courses.shape[1]
        scatter, same_time = np.zeros((p, p)), np.zeros((n_events, p, p))
        lagged = np.zeros((n_events, *self.weights.shape))
        gains = np.zeros((n_events, p))  # what z′Qz gains if one variable takes up all of another
        squares, count = np.zeros(p), sum(run.kept.sum() for run in runs)
        for run in runs:
            innovations, (whitening, contrasts) = self.innovations(run), _contrasts(run)
            z = innovations @ self.precision
            white = whitening @ z
            scatter, squares = scatter + white.T @ white, squares + (z**2).sum(axis=0)
            for event, contrast in enumerate(contrasts):
                weighted = contrast @ z
                same_time[event] += z.T @ weighted
                gains[event] += run.courses[:, event] @ (weighted * z)
                lagged[event] += self.past_precision @ (contrast @ run.past).T @ innovations
        gain = (gains / squares).mean(axis=1) * count
        variance = scatter.diagonal() / np.mean(scatter.diagonal() / squares) / count
        same_time /= np.sqrt(np.outer(variance, variance))
        own = same_time.diagonal(axis1=1, axis2=2)
        same_time = same_time - correlation_of(scatter) * (own[:, :, None] + own[:, None]) / 2
        sums = np.hstack([same_time[:, *np.triu_indices(p, 1)], lagged.reshape(n_events, -1)])
        return sums / np.where(gain >= MIN_GAIN, gain, np.nan)[:, None]


def estimate_changes(people: Sequence[Sequence[EventRun]], lagged: bool) -> Floats:
    """Return the change of each connection during each event, against all other times.

    Returns
    -------
    ndarray, shape (person, event, connection)
        First the partial correlations of the pairs i < j. If ``lagged``, these are of the
        innovations, and the standardised weight of each i in forecasting each j follows. NaN for a
        person with a constant variable, or with too little time during the event or outside it.
    """
    p, n_events = people[0][0].series.shape[1], people[0][0].courses.shape[1]
    changes = np.full((len(people), n_events, p * (p - 1) // 2 + (p * p if lagged else 0)), np.nan)
    usable = {k: own for k, runs in enumerate(people) if (own := _standardised(runs, lagged))}
    if usable:
        model = _GroupModel([run for runs in usable.values() for run in runs])
        for person, runs in usable.items():
            changes[person] = model.changes(runs)
    return changes


def modulation_tables(
    people: Mapping[str, Sequence[EventRun]],
    variables: list[str],
    events: Sequence[str],
    lagged: bool,
) -> dict[str, pd.DataFrame]:
    """Return, for each event, the people who have estimates × (first, second, lag)."""
    connections = [(*pair, 0) for pair in combinations(variables, 2)]
    if lagged:
        connections += [(first, second, 1) for first, second in product(variables, variables)]
    columns = pd.MultiIndex.from_tuples(connections, names=["first", "second", "lag"])
    changes = estimate_changes(list(people.values()), lagged)
    ids = pd.Index(list(people), name="participant_id")
    return {
        event: pd.DataFrame(changes[:, k], ids, columns).dropna(how="all")
        for k, event in enumerate(events)
    }
