"""Each person's likelihood, on the band that their series fill."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.inputs.spectra import Spectrum, correlation_of, pair_rows
from bids_sgimme.gimme.refined.moves import (
    SEARCH,
    Complexes,
    Fits,
    Likelihoods,
    search_people,
)

#: Gauss and Legendre's rule, which averages log |det B| over a band.
PLACES, WEIGHTS = np.polynomial.legendre.leggauss(4)
#: How far autoregressions are expected to lie from the common one. A narrow band says little.
AUTOREGRESSION_SD = 0.15


def new_fits(held: Flags) -> Fits:
    """Return networks with these paths, not yet fitted."""
    count, p, _ = held.shape
    theta, partial, variance = np.zeros((3, *held.shape))
    return Fits(held.copy(), theta, partial, variance, np.zeros((count, p, p)), np.zeros(count))


def fit_networks(
    data: Likelihoods,
    held: Flags,
    price: Floats,
    *,
    kind: Ints | None = None,
    task: int = SEARCH,
    loops: bool = False,
    workers: Workers = SERIAL,
) -> Fits:
    """Do a task of ``search_people`` for everyone. Without ``kind`` all pay the same (p, 2p)."""
    fits, everyone = new_fits(held), np.arange(len(held))
    if kind is None:
        price, kind = price[None], np.zeros_like(everyone)
    prices, kinds = np.ascontiguousarray(price), kind
    workers.run(
        lambda people: search_people(data, prices, kinds, task, loops, fits, people), everyone
    )
    return fits


def whole_band(correlation: Floats, n: Floats) -> Likelihoods:
    """Return the usual likelihood of pairs with these correlations."""
    weights = np.tile(np.eye(1, len(PLACES)), (len(n), 1))
    return Likelihoods(
        correlation, n, np.zeros(weights.shape, np.complex128), weights, np.zeros((len(n), 2))
    )


def pooled(data: Likelihoods, people: Ints) -> Likelihoods:
    """Return the likelihood of one network for all these people, who count alike."""
    share = np.bincount(people, minlength=len(data.n)) / len(people)
    on_band = people[data.weights[people, 0] < 1]
    nodes, weights = np.zeros(1 + len(PLACES), complex), np.zeros(1 + len(PLACES))
    if len(on_band):
        nodes[:-1] = np.exp(1j * np.angle(data.nodes[on_band]).mean(axis=0))
        weights[:-1] = WEIGHTS / 2 * len(on_band) / len(people)
    weights[-1] = 1 - len(on_band) / len(people)
    used = weights > 0
    return Likelihoods(
        np.tensordot(share, data.cov, 1)[None],
        np.array([data.n[people].sum()]),
        nodes[used][None],
        weights[used][None],
        (share @ data.prior)[None],
    )


@dataclass(frozen=True)
class Filtered:
    """One person's series with the common gain divided out, but for a common autoregression."""

    spectrum: Spectrum
    gain: Floats
    autoregression: float

    @classmethod
    def of(cls, spectrum: Spectrum, gain: Floats, autoregression: float) -> "Filtered":
        """Take the spectrum ``gain`` for the product of a filter and this autoregression."""
        own = 1 + autoregression**2 - 2 * autoregression * np.cos(spectrum.frequencies)
        return cls(spectrum, gain * own, autoregression)

    def rows(self) -> Floats:
        """Return the centred pairs, shape (n, 2p)."""
        return pair_rows(self.spectrum.whitened(self.gain), self.spectrum.present)

    def nodes(self) -> Complexes:
        """Return the places on the unit circle at which the determinant is taken."""
        low, high = self.spectrum.frequencies[[0, -1]]
        return np.asarray(np.exp(-1j * (low + (high - low) * (PLACES + 1) / 2)))

    def residuals(self, theta: Floats) -> Floats:
        """Return what weights in the recording's units leave of the series, shape (T, p)."""
        values = self.spectrum.whitened(self.gain)
        return values - np.hstack([values, np.vstack([values[:1], values[:-1]])]) @ theta.T

    def with_residual_gain(self, theta: Floats) -> "Filtered":
        """Take the gain from the residuals of these weights."""
        cosines = dct(self.residuals(theta), axis=0, norm="ortho")[self.spectrum.band]
        return Filtered(self.spectrum, self.gain * self.spectrum.gain(cosines), self.autoregression)


def put_on_band(data: Likelihoods, k: int, series: Filtered) -> Floats:
    """Make person k's likelihood that of this series; return the deviations of its columns."""
    rows, centre = series.rows(), series.autoregression
    data.cov[k], p = correlation_of(rows), rows.shape[1] // 2
    data.nodes[k], data.weights[k] = series.nodes(), WEIGHTS / 2
    residual = 1 + centre**2 - 2 * centre * data.cov[k].diagonal(p).mean()
    data.prior[k] = centre, residual / (data.n[k] * AUTOREGRESSION_SD**2)
    return np.asarray(rows.std(axis=0))
