"""Each person's own response to events, as a smoothed finite impulse response (sFIR).

The response's values at successive time points are regression weights with a Gaussian prior
that makes neighbours alike. Ours: the region, the smoothness and the size
of the prior are those of the highest marginal likelihood, under AR(1) noise.
"""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.tasks.responses import canonical_shape

MAX_TAPS = 200
#: The prior's correlation lengths, as shares of the response's length.
SMOOTHNESS = (1.5 / 16, 2.5 / 16, 4 / 16)
#: The prior's sizes, as ratios of signal to noise along its leading direction.
SIZES = np.geomspace(1, 1e6, 19)
#: A response fitted to noise would predict that noise, so it must beat none by these odds.
MIN_ODDS = 20.0
#: Other kinds of event are partialled out with this many smooth shapes each.
NUISANCE_SHAPES = 5


class Response(NamedTuple):
    """A response with a peak of 1, at 0, 1, 2, ... sampling intervals after an event."""

    values: Floats
    region: int | None  #: None where no region responds, and the canonical shape is used
    log_odds: float  #: of a response against none, in the best region


def count_taps(length: float, interval: float) -> int:
    """Return how many time points a response of this many seconds covers."""
    return round(length / interval) + 1


def delayed(events: Floats, taps: int) -> Floats:
    """Return the events at each delay, shape (time, taps)."""
    padded = np.concatenate([np.zeros(taps), events])
    return np.lib.stride_tricks.sliding_window_view(padded, taps)[1:, ::-1]


def _prior_root(taps: int, smoothness: float) -> Floats:
    """Return R, strongest column first, such that R R' is the prior's correlation."""
    times = np.linspace(0, 1, taps)
    spectrum, vectors = np.linalg.eigh(np.exp(-0.5 * ((times[:, None] - times) / smoothness) ** 2))
    return (vectors * np.sqrt(np.maximum(spectrum, 0)))[:, ::-1]


def _without(values: Floats, others: Floats) -> Floats:
    return values - others @ np.linalg.lstsq(others, values)[0]


def _whitened(series: Floats, design: Floats, nuisance: Floats, paired: Flags) -> Floats | None:
    """Return the series, then the design, free of AR(1) noise and of the nuisance columns."""
    now = np.flatnonzero(paired & ~np.isnan(series) & ~np.isnan(np.roll(series, 1)))
    if len(now) < design.shape[1] + nuisance.shape[1] + 10:
        return None
    both = np.column_stack([series[now], series[now - 1]])
    noise = _without(both, np.hstack([design[now], design[now - 1, -1:], nuisance[now]]))
    if not noise[:, 1].any():
        return None
    rho = np.clip(noise[:, 0] @ noise[:, 1] / (noise[:, 1] @ noise[:, 1]), -0.98, 0.98)
    own = np.column_stack([series, design])
    return _without(own[now] - rho * own[now - 1], nuisance[now] - rho * nuisance[now - 1])


def _posterior(series: Floats, design: Floats, root: Floats) -> tuple[float, Floats]:
    """Return the best log odds over the prior's sizes, and the posterior mean for that size."""
    left, singular, right = np.linalg.svd(design @ root, full_matrices=False)
    if singular[0] < 1e-9 or not series.any():
        return -np.inf, np.zeros(len(root))
    along = left.T @ series
    ratios = SIZES[:, None] * (singular / singular[0]) ** 2
    explained = (ratios / (1 + ratios)) @ along**2 / (series @ series)
    odds = -0.5 * (len(series) * np.log1p(-explained) + np.log1p(ratios).sum(axis=1))
    best = odds.argmax()
    gain = SIZES[best] * singular / singular[0] ** 2 / (1 + ratios[best])
    return float(odds[best]), root @ right.T @ (gain * along)


def _inflation(series: Floats, fitted: Floats) -> float:
    """Return Bartlett's factor for noise that is still smooth, as after band-pass filtering."""
    both = np.stack([series - fitted, fitted])
    lags = range(1, min(len(series) // 4, 30))
    products = np.array([(both[:, k:] * both[:, :-k]).sum(axis=1) for k in lags])
    return max(1 + 2 * float((products / (both**2).sum(axis=1)).prod(axis=1).sum()), 1.0)


def estimate_responses(
    regions: list[Floats], events: list[Floats], length: float, interval: float
) -> list[Response]:
    """Return one response per kind of event.

    Each run gives its regions, shape (time, region) with NaN for gaps, and events (time, kind).
    """
    taps, series = count_taps(length, interval), np.concatenate(regions)
    run = np.repeat(np.arange(len(regions)), [len(values) for values in regions])
    paired, means = np.diff(run, prepend=-1) == 0, np.eye(len(regions))[run]
    kinds = range(events[0].shape[1])
    designs = [np.concatenate([delayed(own[:, kind], taps) for own in events]) for kind in kinds]
    roots = [_prior_root(taps, smoothness) for smoothness in SMOOTHNESS]
    shapes, responses = roots[1][:, :NUISANCE_SHAPES], []
    for kind in kinds:
        nuisance = np.hstack([means, *(designs[k] @ shapes for k in kinds if k != kind)])
        best, inflation = Response(np.zeros(taps), None, -np.inf), 1.0
        for region, values in enumerate(series.T):
            if (white := _whitened(values, designs[kind], nuisance, paired)) is None:
                continue
            for root in roots:
                odds, shape = _posterior(white[:, 0], white[:, 1:], root)
                if odds > best.log_odds:
                    best = Response(shape / shape[np.abs(shape).argmax()], region, odds)
                    inflation = _inflation(white[:, 0], white[:, 1:] @ shape)
        best = best._replace(log_odds=best.log_odds / inflation)
        if best.log_odds < np.log(MIN_ODDS * series.shape[1]):
            usual = canonical_shape(np.linspace(0, (taps - 1) * interval, taps))
            best = Response(usual, None, best.log_odds)
        responses.append(best)
    return responses
