"""Take the mean response to each kind of event out of a run's series.

Regions that respond to the same events correlate without being connected, and a response of a
fixed shape removes too little of that (Cole et al., 2019). So the response is a cubic spline in
the time since the event began: a smooth finite impulse response.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.statistics import orthonormal

#: Seconds: a response may begin this long before an event, and last this long after its end.
LEAD, TAIL = 8.0, 32.0
#: For this long after an event begins or ends, the response can change quickly.
RISE = 12.0
#: Seconds between the spline's knots: in that time, in the rest of a response, and on a plateau.
FINE, COARSE, PLATEAU = 2.0, 4.0, 12.0
#: An event without a duration weighs as much as one of this many seconds.
INSTANT = 1.0
#: A series' band ends at the frequency below which this share of its power lies.
IN_BAND = 0.99
#: What must be left of that band once the responses are removed.
MIN_DEGREES_OF_FREEDOM = 15
#: Hz: the usual high-pass filter, for series whose denoising is not known.
USUAL_HIGH_PASS = 0.01


def _since(times: Floats, moments: "pd.Series[float]") -> Floats:
    return times[:, None] - moments.to_numpy(float)


def _durations(events: pd.DataFrame) -> "pd.Series[float]":
    return events["duration"].where(events["duration"] > 0, INSTANT)


def boxcar(events: pd.DataFrame, times: Floats) -> Floats:
    """Return 1 at the times at which an event is under way, and 0 elsewhere."""
    since = _since(times, events["onset"])
    return ((since >= 0) & (since < _durations(events).to_numpy())).any(axis=1).astype(float)


def sampled(events: pd.DataFrame, times: Floats, interval: float) -> Floats:
    """Share each event between the two rows around it, by nearness; 1 means always on."""

    def share_before(seconds: Floats) -> Floats:
        x = np.clip(seconds / interval, -1, 1)
        return 0.5 + x - x * np.abs(x) / 2

    total = np.zeros(len(times))
    for onset, duration in zip(events["onset"], events["duration"], strict=True):
        if duration > 0:
            total += share_before(onset + duration - times) - share_before(onset - times)
        else:
            total += np.maximum(1 - np.abs(onset - times) / interval, 0) * INSTANT / interval
    return total


def _step_response(since: Floats) -> Floats:
    """Return the integral of SPM's double-gamma response, which reaches 1."""
    seconds = since.clip(0)
    return (scipy.special.gammainc(6, seconds) - scipy.special.gammainc(16, seconds) / 6) * 1.2


def canonical_shape(seconds: Floats) -> Floats:
    """Return the canonical response at these times after an instant, with a peak of 1."""
    slope = _step_response(seconds + 1e-4) - _step_response(seconds - 1e-4)
    return slope / np.abs(slope).max()


def canonical_response(events: pd.DataFrame, times: Floats) -> Floats:
    """Return the events convolved with the canonical response; a long block reaches 1."""
    began = _since(times, events["onset"])
    ended = began - _durations(events).to_numpy()
    return (_step_response(began) - _step_response(ended)).sum(axis=1)


def _splines(duration: float) -> "scipy.interpolate.BSpline":
    """Return the B-splines of the response to an event this long, by the time since its onset."""
    knots = [-LEAD]
    while knots[-1] < duration + TAIL:
        since = min((knots[-1] - edge for edge in (0, duration) if knots[-1] >= edge), default=RISE)
        step = FINE if since < RISE else COARSE if since < TAIL else PLATEAU
        passes_the_end = knots[-1] + FINE < duration < knots[-1] + step
        knots.append(duration if passes_the_end else knots[-1] + step)
    # Only the splines that lie wholly within the knots, so that the response ends at zero.
    padded = np.pad(knots, 3, "edge")
    return scipy.interpolate.BSpline(padded, np.eye(len(knots) + 2)[:, 3:-3], 3)


def _summed(
    curves: "scipy.interpolate.BSpline", times: Floats, moments: "pd.Series[float]"
) -> Floats:
    """Add up curves that start at each moment, and that are constant beyond their knots."""
    ends = curves.t[0], curves.t[-1]
    return np.asarray(sum(curves((times - moment).clip(*ends)) for moment in moments))


def _flexible(events: pd.DataFrame, times: Floats) -> list[Floats]:
    """Return regressors for any smooth response to these events. One event has no mean response."""
    if len(events) < 2:
        return []
    onsets, durations = events["onset"], _durations(events)
    columns = [_summed(_splines(durations.median()), times, onsets)]
    if np.ptp(durations) > FINE / 2:  # any response that adds up over the event's duration
        steps = _splines(0).antiderivative()
        columns.append(_summed(steps, times, onsets) - _summed(steps, times, onsets + durations))
    return columns


def _fixed(events: pd.DataFrame, times: Floats) -> list[Floats]:
    """Return the events, their canonical response, its delay, and its habituation over the run."""
    response = canonical_response(events, times)
    delay = response - canonical_response(events, times - 1)
    return [boxcar(events, times), response, delay, response * (times - times.mean())]


def _beyond(known: Floats, columns: Sequence[Floats]) -> Floats:
    """Return a basis of what the columns add to an orthonormal one."""
    both = orthonormal(known, *columns)
    left, values, _ = np.linalg.svd(both - known @ (known.T @ both), full_matrices=False)
    return left[:, values > 0.5]


def _drift_cosines(times: Floats, cutoff: float) -> Floats:
    """Return the cosines of a run that are slower than ``cutoff`` Hz."""
    length = len(times)
    orders = np.arange(1, int(2 * cutoff * np.ptp(times) * length / max(length - 1, 1)) + 1)
    return np.cos(np.pi * np.outer(np.arange(length) + 0.5, orders) / length)


class Responses(NamedTuple):
    """The regressors for a run's responses."""

    columns: Floats  #: (time, regressor)
    reduced: bool = False  #: whether all kinds of event had to share one spline


class _Band(NamedTuple):
    """The frequencies at which a run varies. A low-pass filter leaves fewer than it has rows."""

    kept: Flags  #: the uncensored time points
    size: int  #: the number of its slowest cosines that make up the band

    @classmethod
    def of(cls, series: Floats) -> "_Band":
        bridged = pd.DataFrame(series).interpolate(limit_direction="both").fillna(0).to_numpy()
        power = scipy.fft.dct(bridged - bridged.mean(axis=0), axis=0, norm="ortho") ** 2
        below = np.cumsum(power @ (1 / (power.sum(axis=0) + 1e-100)))
        size = np.searchsorted(below, IN_BAND * below[-1]) + 1 if below[-1] else len(series)
        return cls(np.asarray(np.isfinite(series).any(axis=1)), int(size))

    @property
    def total(self) -> float:
        """Its degrees of freedom."""
        return float(self.size * self.kept.mean())

    def cost(self, basis: Floats) -> float:
        """Return how many of those go with an orthonormal basis of the uncensored time points."""
        whole = np.zeros((len(self.kept), basis.shape[1]))
        whole[self.kept] = basis
        return float((scipy.fft.dct(whole, axis=0, norm="ortho")[: self.size] ** 2).sum())


def _response_basis(
    events: pd.DataFrame, times: Floats, confounds: Floats, modelled: Collection[str], band: _Band
) -> Responses:
    """Return orthonormal regressors for the responses, which are orthogonal to the confounds.

    ``times`` and ``confounds`` are those of the uncensored time points. Each kind of event that
    recurs gets a spline of its own, unless those would take over half of the band's degrees of
    freedom; the other kinds share one. The canonical response to the ``modelled`` kinds stays.
    """
    kinds = dict(list(events.groupby("trial_type")))
    kept = [canonical_response(kinds.pop(name), times) for name in modelled if name in kinds]
    known = orthonormal(np.ones(len(times)), confounds, *kept)
    if not kinds:
        return Responses(known[:, :0])
    columns = [column for own in kinds.values() for column in _fixed(own, times)]
    removed = pd.concat(kinds.values())
    recurs = removed.duplicated("trial_type", keep=False)
    separate = [column for own in kinds.values() for column in _flexible(own, times)]
    basis = _beyond(known, [*columns, *separate, *_flexible(removed[~recurs], times)])
    if len(kinds) == 1 or 2 * band.cost(basis) <= band.total - band.cost(known):
        return Responses(basis)
    responses = [canonical_response(own, times) for own in kinds.values()]
    return Responses(_beyond(known, [*responses, *_flexible(removed, times)]), reduced=True)


def beside_confounds(confounds: Floats | None, regressors: Floats) -> Floats:
    """Return the design of the joint regression, given the confounds if they are known."""
    return regressors if confounds is None else np.hstack([np.nan_to_num(confounds), regressors])


def response_regressors(
    series: Floats,
    events: pd.DataFrame,
    times: Floats,
    confounds: Floats | None = None,
    high_pass: float | None = None,
    modelled: Collection[str] = (),
    n_unknown: int = 0,
) -> Responses:
    """Return the regressors that a run's events add to its confounds.

    A high-pass filter spreads a response over the whole run, so the cosines that it stopped are
    among them. ``confounds`` is None where it is not known how the series were denoised, and
    ``n_unknown`` counts the confounds of which only the number is known.
    """
    cutoff = high_pass or (USUAL_HIGH_PASS if confounds is None else 0.0)
    drifts, kept = _drift_cosines(times, cutoff), np.isfinite(series).any(axis=1)
    known = drifts if confounds is None else np.hstack([drifts, np.nan_to_num(confounds)])
    if not kept.any():
        return Responses(known[:, :0])
    band = _Band.of(series)
    basis, reduced = _response_basis(events, times[kept], known[kept], modelled, band)
    spent = band.cost(orthonormal(np.ones(len(basis)), known[kept], basis))
    spent += n_unknown * band.size / len(times)
    if basis.size and band.total - spent < MIN_DEGREES_OF_FREEDOM:
        raise DataError(
            Reason(
                "too few time points to remove the responses to events",
                "{count} time points, with {total:.0f} degrees of freedom in their band of "
                "frequencies, are too few to remove the confounds and the responses to events, "
                "which take {spent:.0f}. Use fewer confounds or no low-pass filter, or leave the "
                "responses in with --no-remove-responses.",
                count=len(basis),
                total=band.total,
                spent=spent,
            )
        )
    regressors = np.zeros((len(times), basis.shape[1]))
    regressors[kept] = basis
    return Responses(np.hstack([drifts, regressors]) if basis.size else regressors, reduced)


def event_course(events: pd.DataFrame, times: Floats, bold: bool) -> Floats:
    """Return how far the events are under way, from 0 to 1. In BOLD, that follows the response."""
    if not bold:
        return boxcar(events, times)
    response = canonical_response(events, times)
    return (response / np.clip(response.max(), 1e-3, 1)).clip(0, 1)


def events_of_column(column: "pd.Series[float]", times: Floats, interval: float) -> pd.DataFrame:
    """Return each stretch of ones in a column of 0 and 1 as an event, named like the column."""
    starts, ends = np.flatnonzero(np.diff(column == 1, prepend=0, append=0)).reshape(-1, 2).T
    table = {"onset": times[starts], "duration": (ends - starts) * interval}
    return pd.DataFrame(table).assign(trial_type=str(column.name))


def regress_out(series: Floats, regressors: Floats) -> Floats:
    """Return each column's residuals plus its mean. Missing values stay missing."""
    design, cleaned = np.column_stack([np.ones(len(series)), regressors]), series.copy()
    patterns, pattern_of = np.unique(np.isfinite(series), axis=1, return_inverse=True)
    for k, present in enumerate(patterns.T):
        if present.any():
            basis, cells = orthonormal(design[present]), np.ix_(present, pattern_of == k)
            centred = series[cells] - series[cells].mean(axis=0)
            cleaned[cells] -= basis @ (basis.T @ centred)
    return cleaned
