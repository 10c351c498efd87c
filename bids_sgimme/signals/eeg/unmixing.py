"""Series of power in which one source of the brain is not counted twice.

A source reaches every electrode, and a rhythm that is no sine also has power at its harmonics.
Plain band power therefore rises and falls together across regions and bands even when no two
sources have anything to do with each other. The functions here take the Fourier coefficients of
short windows, shape (window, frequency, channel), and give each source to one series only.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import scipy  # whose subpackages load on first use
from numpy.typing import NDArray

from bids_sgimme.core.compiled import Flags, Floats, Ints

Coefficients = NDArray[np.complex128]

#: A source is a rhythm if its peak is this many times the background in its direction.
PROMINENCE = 2.5
#: At most this share of the scalp's dimensions is given to rhythms.
RHYTHM_SHARE = 0.5
#: Filters are fitted without the part of the recording that they are applied to. Fitted to all of
#: it they would make power trade off between sources, and so give negative paths.
FOLDS = 6
#: Sources are told apart by how their power changes over blocks of so many windows. At any one
#: length, a coupling of their power could just offset the beats between them.
BLOCKS = (1, 8)
#: Fewer windows than this cannot separate sources.
MIN_WINDOWS = 24
SWEEPS = 6
#: The weight of the sources' spectra against that of their changes in power, in separating them.
SPECTRAL_WEIGHT = 2.5
#: Variances below this share of the largest are rounding error.
TINY = 1e-7


def _covariances(coefficients: Coefficients) -> Floats:
    """Return the real part of the cross-spectrum, summed over the last axis but one."""
    return (coefficients.swapaxes(-1, -2) @ coefficients.conj()).real


def _inverse_root(matrices: NDArray[np.inexact]) -> NDArray[np.inexact]:
    """Return the symmetric orthogonalisation (Löwdin's) of signals with these covariances."""
    scale = np.sqrt(np.einsum("...ii->...i", matrices).real)[..., None, :]
    variances, axes = np.linalg.eigh(matrices / scale / scale.swapaxes(-1, -2))
    roots = np.maximum(variances, TINY)[..., None, :] ** -0.5
    return (axes * roots) @ axes.conj().swapaxes(-1, -2) / scale


def _rhythms(coefficients: Coefficients, bins: Ints) -> tuple[Floats, list[int]]:
    """Find the sources that peak in one of ``bins``. Return their scalp patterns, and those bins.

    As in spatio-spectral decomposition (Nikulin et al., 2011), they maximise the ratio of power at
    the peak to that of the background.
    """
    spectra = _covariances(coefficients[:, 1:].swapaxes(0, 1))
    frequencies = np.log(np.arange(1, coefficients.shape[1]))
    levels = np.log(np.einsum("fii->f", spectra))
    line = np.polyfit(frequencies, levels, 1)
    low = levels <= np.polyval(line, frequencies)
    trend = np.polyval(np.polyfit(frequencies[low], levels[low], 1), frequencies)
    spectra = spectra / np.exp(trend)[:, None, None]
    variances, axes = np.linalg.eigh(spectra[levels - trend <= np.median(levels - trend)].mean(0))
    keep = variances > TINY * variances[-1]
    whiten, colour = (
        axes[:, keep] / np.sqrt(variances[keep]),
        axes[:, keep] * np.sqrt(variances[keep]),
    )
    spectra = whiten.T @ spectra[bins - 1] @ whiten
    patterns, peaks = [], []
    for _ in range(int(RHYTHM_SHARE * keep.sum())):
        ratios, directions = np.linalg.eigh(spectra)
        best = int(np.argmax(ratios[:, -1]))
        # Chance alone spreads the eigenvalues, up to the edge of Marchenko and Pastur's law.
        chance = (1 + np.sqrt(keep.sum() / len(coefficients))) ** 2
        if ratios[best, -1] < PROMINENCE * chance:
            break
        direction = directions[best, :, -1]
        patterns.append(colour @ direction)
        peaks.append(int(bins[best]))
        away = np.eye(len(direction)) - np.outer(direction, direction)
        spectra = away @ spectra @ away
    return np.reshape(patterns, (len(peaks), len(whiten))), peaks


def power_by_band(coefficients: Coefficients, bands: Mapping[str, Ints]) -> dict[str, Floats]:
    """Return each band's power in each window, less the sources whose rhythm is in another band.

    ``bands`` has each band's bins. A harmonic, and the flank of a peak, have the scalp pattern of
    the rhythm that they belong to, so projecting that pattern out removes them.
    """
    edges = np.concatenate(list(bands.values()))
    patterns, peaks = _rhythms(coefficients, np.arange(edges.min(), edges.max() + 1))
    homes = [min(bands, key=lambda name: np.abs(bands[name] - peak).min()) for peak in peaks]
    power = {}
    for name, bins in bands.items():
        # The taper shares power between neighbouring bins, so a band leaves a bin to the one below.
        below = [other for other in bands.values() if other.max() == bins.min() - 1]
        own = coefficients[:, bins[1:] if below and len(bins) > 1 else bins]
        foreign = np.linalg.qr(patterns[[home != name for home in homes]].T)[0]
        power[name] = (np.abs(own - own @ foreign @ foreign.T) ** 2).sum(axis=1).mean(axis=1)
    return power


def _leading_signals(covariance: Floats, regions: Sequence[Flags]) -> Floats:
    """Return the weights, (region, channel), of each region's first principal component."""
    weights = np.zeros((len(regions), len(covariance)))
    for row, inside in zip(weights, regions, strict=True):
        row[inside] = np.linalg.eigh(covariance[np.ix_(inside, inside)])[1][:, -1]
    return weights


def _of_pair(two: Floats, matrices: Coefficients) -> tuple[Floats, Floats, Coefficients]:
    """Return the two powers and the cross-spectrum of filtered signals, each (fit, matrix)."""
    products = np.einsum("kai,kbj->kijab", two, two).reshape(len(two), -1, 4)
    pair = matrices.reshape(*matrices.shape[:-2], -1) @ products
    return pair[..., 0].real, pair[..., 3].real, pair[..., 1]


def _temporal_tilt(
    pair: tuple[Floats, Floats, Coefficients], weights: Floats, size: int
) -> Coefficients:
    """Return what blocks of ``size`` windows say of four times the angle, and how firmly."""
    starts = np.arange(0, weights.shape[1] - size + 1, size)
    first, second, cross, weights = (np.add.reduceat(a, starts, axis=1) for a in (*pair, weights))
    total = first + second + 0.2 * size  # so that no loud or quiet block decides alone
    points = (first - second + 2j * cross.real) / total
    imaginary = (weights * (2 * cross.imag / total) ** 2).sum(axis=1) + TINY
    excess = (weights * np.abs(points) ** 2).sum(axis=1) / imaginary - 2
    return excess * (weights * points**2).sum(axis=1) / imaginary / size


def _angle(two: Floats, windows: Coefficients, spectra: Coefficients, weights: Floats) -> Floats:
    """Return, for each fit, the rotation that separates the signals behind ``two`` filters.

    Turning them by an angle turns the point (difference in power, twice the real cross-spectrum)
    by twice that angle, and leaves the imaginary cross-spectrum alone. Separate sources have no
    real cross-spectrum at any frequency. And since their phases drift apart, its real part varies
    from block to block as its imaginary part does, whether or not their power is coupled.
    """
    first, second, cross = _of_pair(two, spectra)
    spectral = ((first - second + 2j * cross.real) ** 2).sum(axis=1)
    pair = _of_pair(two, windows)
    temporal = sum(_temporal_tilt(pair, weights, size) for size in BLOCKS)
    return np.angle(temporal + SPECTRAL_WEIGHT * spectral) / 4


def _separate(signals: Coefficients, used: Flags) -> Floats:
    """Return filters, (fit, source, signal). Each fit takes the windows that ``used`` marks.

    It orthogonalises the signals, and then turns them pair by pair, as Jacobi's method does.
    """
    weights = used / used.sum(axis=1, keepdims=True)
    products = signals[..., None] * signals[..., None, :].conj()
    spectra, windows = np.tensordot(weights, products, 1), products.sum(axis=1)
    filters = np.asarray(_inverse_root(spectra.real.sum(axis=1)), float)
    for i, j in [*combinations(range(signals.shape[2]), 2)] * SWEEPS:
        two = filters[:, [i, j]]
        angle = _angle(two, windows, spectra, weights)[:, None]
        filters[:, i] = np.cos(angle) * two[:, 0] + np.sin(angle) * two[:, 1]
        filters[:, j] = np.cos(angle) * two[:, 1] - np.sin(angle) * two[:, 0]
    return filters


def _incoherent_power(sources: Coefficients) -> Floats:
    """Orthogonalise at each frequency, which also removes what is shared with a phase lag."""
    by_bin = sources.swapaxes(0, 1)
    spectra = by_bin.swapaxes(1, 2) @ by_bin.conj()
    power = np.abs(by_bin @ _inverse_root(spectra).swapaxes(1, 2)) ** 2
    return np.einsum("fti,fii->ti", power, spectra.real)


def power_by_region(coefficients: Coefficients, regions: Sequence[Flags]) -> Floats | None:
    """Return the power, (window, region), of one source for each region, in one band.

    ``coefficients`` holds that band's bins, and ``regions`` marks each region's channels. None
    means that the recording is too short, or has fewer independent signals than regions.
    """
    covariance = _covariances(coefficients).mean(axis=0)
    leading = _leading_signals(covariance, regions)
    variances = np.linalg.eigvalsh(leading @ covariance @ leading.T)
    if len(coefficients) < MIN_WINDOWS or variances[0] <= TINY * variances[-1]:
        return None
    signals = coefficients @ leading.T
    folds = np.arange(len(signals)) * FOLDS // len(signals)
    # The last fit takes every window, and only tells which source is which.
    *held_out, whole = _separate(signals, folds != np.arange(FOLDS + 1)[:, None])
    patterns = covariance @ (whole @ leading).T
    reach = np.array([(patterns[inside] ** 2).mean(axis=0) for inside in regions])
    rows, order = scipy.optimize.linear_sum_assignment(reach, maximize=True)
    power = np.empty((len(signals), len(regions)))
    for k, filters in enumerate(held_out):
        likeness = (patterns.T[order] @ leading.T @ filters.T) ** 2
        match = scipy.optimize.linear_sum_assignment(likeness, maximize=True)[1]
        power[folds == k] = _incoherent_power(signals @ filters[match].T)[folds == k]
    return power * reach[rows, order]
