"""Samples in which an arrow would be wrong, each for a reason that the model leaves out.

Every generator returns the series (N, time, p) and the true edges (p, p), with targets
in rows.
"""

import numpy as np
from scipy.signal import fftconvolve, lfilter
from scipy.stats import gamma

from bids_sgimme.simulate.networks import run_process

Design = tuple[np.ndarray, np.ndarray]
#: Neural steps per volume, and volumes that are dropped at the start.
STEPS, BURN_IN = 4, 30


def _autoregressive(shocks: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Filter shocks (N, time, p) with coefficients (N, p), and keep their variance."""
    values = shocks.copy()
    for t in range(1, shocks.shape[1]):
        values[:, t] = coefficients * values[:, t - 1] + np.sqrt(1 - coefficients**2) * shocks[:, t]
    return values


def as_ratings(series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add measurement error, round to a scale of 1 to 7 with a floor, and miss a fifth."""
    count, length, p = series.shape
    noisy = series + rng.uniform(0.3, 0.7, p) * rng.normal(size=series.shape)
    ratings = np.clip(np.rint(rng.uniform(1.5, 4, p) + 1.3 * noisy), 1, 7)
    ratings[rng.random((count, length)) < 0.2] = np.nan
    return ratings


def diary(kind: str, seed: int, count: int = 60, length: int = 150, p: int = 6) -> Design:
    """Return diaries in which no item affects another, or in which the items form a chain.

    Their innovations are ``correlated``, or also ``heavy-tailed``; or all items follow one
    ``hidden`` cause that changes slowly. ``ratings`` are correlated, and read off a scale. The
    chain runs ``one-way``, or has ``feedback`` in every other link.
    """
    rng = np.random.default_rng(seed)
    if kind in ("one-way", "feedback"):
        edges = np.eye(p, k=-1) > 0
        edges |= edges.T & (np.arange(p) % 2 == 1) & (kind == "feedback")
        now, inertia = edges * rng.uniform(0.25, 0.45, (p, p)), np.diag(rng.uniform(0.3, 0.5, p))
        weights = np.hstack([now, inertia]) * rng.uniform(0.9, 1.1, (count, p, 2 * p))
        weights[:, :, p:] *= 0.8 if kind == "feedback" else 1.0  # to stay stationary
        return run_process(weights, length, rng), edges
    shape, loadings = (count, BURN_IN + length, p), rng.uniform(0.4, 0.8, p)
    loadings *= rng.choice([-1, 1], p)
    inertia = rng.uniform(0.2, 0.6, p) + rng.normal(0, 0.08, (count, p))
    common, own = rng.normal(size=(*shape[:2], 1)), rng.normal(size=shape)
    if kind == "heavy-tailed":
        common, own = (rng.standard_t(3, part.shape) for part in (common, own))
    own *= np.sqrt(1 - loadings**2)
    if kind == "hidden":
        slow = _autoregressive(common, np.full((count, 1), rng.uniform(0.7, 0.9)))
        series = loadings * slow + _autoregressive(own, inertia)
    else:
        series = _autoregressive(loadings * common + own, inertia)
    series = series[:, BURN_IN:]
    return as_ratings(series, rng) if kind == "ratings" else series, np.zeros((p, p), bool)


def surrogate(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rebuild a real diary from each item's autoregression and its shuffled rows of residuals."""
    now, past = (own - np.nanmean(values, axis=0) for own in (values[1:], values[:-1]))
    whole = ~np.isnan(now + past).any(axis=1)
    now, past = now[whole], past[whole]
    inertia = (now * past).sum(axis=0) / np.maximum((past**2).sum(axis=0), 1e-12)
    rebuilt = rng.choice(now - inertia * past, len(values))
    for t in range(1, len(rebuilt)):
        rebuilt[t] += inertia * rebuilt[t - 1]
    return np.where(np.isnan(values), np.nan, rebuilt)


def _bursts(shape: tuple[int, ...], rate: np.ndarray | float, rng: np.random.Generator):
    """Return standardised drive. The rarer its bursts per step, the more it is skewed."""
    impulses = rng.normal(size=shape) if np.all(rate == np.inf) else rng.poisson(rate, shape)
    drive = lfilter([1.0], [1.0, -0.8], impulses, axis=1)
    return (drive - drive.mean(axis=(0, 1))) / drive.std(axis=(0, 1))


def _scanned(neural: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return BOLD at a TR of 2 s, with each region's own delay and noise."""
    p = neural.shape[2]
    times = np.arange(0, 32, 2 / STEPS)[:, None] - rng.normal(0, 0.4, p)
    responses = gamma.pdf(times, 6) - gamma.pdf(times, 16) / 6
    bold = fftconvolve(neural, responses[None], axes=1)[:, STEPS * BURN_IN : len(neural[0]) : STEPS]
    bold = bold / bold.std(axis=1, keepdims=True)
    return bold + rng.uniform(0.15, 0.45, p) * rng.normal(size=bold.shape)


def bold_network(weights: np.ndarray, count: int, seed: int, length: int = 300) -> np.ndarray:
    """Return BOLD whose regions are coupled by these weights, with targets in rows."""
    rng, p = np.random.default_rng(seed), len(weights)
    drive = _bursts((count, STEPS * (BURN_IN + length), p), 0.04, rng)
    return _scanned(drive @ np.linalg.inv(np.eye(p) - weights).T, rng)


def bold(kind: str, seed: int, count: int = 50, length: int = 300, p: int = 8) -> Design:
    """Return BOLD whose regions lie on a ring, or share a global signal.

    Neighbours on the ring have a ``hidden`` cause each, or ``symmetric`` coupling and unequal
    skew, or ``changing`` one-way coupling that switches on and off. A ``global`` signal comes in
    bursts, or is ``global Gaussian``, and has unequal loadings. A ``steady`` one-way chain is the
    control, also ``steady and global``. With ``motion``, a symmetric ring has upward spikes in some
    regions of a third of the people.
    """
    rng = np.random.default_rng(seed)
    shape = (count, STEPS * (BURN_IN + length), p)
    ring, chain = np.roll(np.eye(p), 1, axis=0), np.eye(p, k=-1)
    rates = rng.permutation(np.geomspace(0.015, 0.4, p)) if kind == "symmetric" else 0.04
    neural = _bursts(shape, rates, rng)
    if kind == "hidden":
        loadings = np.diag(rng.uniform(0.5, 1.3, p)) + ring * rng.uniform(0.5, 1.3, p)
        neural += _bursts(shape, 0.04, rng) @ loadings.T
    elif kind in ("symmetric", "motion"):
        neural = neural @ np.linalg.inv(np.eye(p) - rng.uniform(0.15, 0.3) * (ring + ring.T))
    elif kind == "changing":
        switched_on = np.cumsum(rng.random(shape) < 1 / 60, axis=1) % 2
        for k in range(1, p):
            neural[..., k] += rng.uniform(0.6, 1.2) * switched_on[..., k] * neural[..., k - 1]
    elif kind.startswith("steady"):
        neural = neural @ np.linalg.inv(np.eye(p) - chain * rng.uniform(0.35, 0.6, p)).T
    if "global" in kind:
        rate = np.inf if "Gaussian" in kind else 0.04
        neural += _bursts((*shape[:2], 1), rate, rng) * rng.uniform(0.3, 1.5, p)
    series = _scanned(neural, rng)
    if kind == "motion":
        jerks = rng.exponential(3, (count, length, 1)) * (rng.random((count, length, 1)) < 0.03)
        series[::3] += jerks[::3] * np.where(rng.random(p) < 0.5, rng.uniform(0.3, 1.5, p), 0)
    return series, (chain > 0) & kind.startswith(("steady", "changing"))
