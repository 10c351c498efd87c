"""People's likelihoods, over all frequencies or on the study's band, and fits to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.inputs.spectra import Band, Spectrum, pair_rows
from bids_sgimme.gimme.refined.moves import SEARCH, Fits, Likelihoods, search_people
from bids_sgimme.gimme.refined.pooling import mean_correlation

#: Gauss and Legendre's rule, which averages log |det B| over a band.
PLACES, WEIGHTS = np.polynomial.legendre.leggauss(4)
#: How far autoregressions are expected to lie from the common one. A narrow band says little.
AUTOREGRESSION_SD = 0.15


def fit_networks(
    data: Likelihoods,
    held: Flags,
    penalty: Floats,
    *,
    subgroup: Ints | None = None,
    task: int = SEARCH,
    workers: Workers = SERIAL,
) -> Fits:
    """Do a task of ``search_people`` for everyone. Without ``subgroup``, all have one penalty."""
    count, p, _ = held.shape
    theta, partial = np.zeros(held.shape), np.zeros(held.shape)
    fits = Fits(held.copy(), theta, partial, np.zeros((count, p, p)), np.zeros(count))
    if subgroup is None:
        penalty, subgroup = penalty[None], np.zeros(count, np.int64)
    penalties, index = np.ascontiguousarray(penalty), subgroup
    workers.run(
        lambda people: search_people(data, penalties, index, task, fits, people), np.arange(count)
    )
    return fits


def whole_band(correlations: Floats, n: Floats) -> Likelihoods:
    """Return the usual likelihood of rows (y_t, y_(t−1)) with these correlations."""
    return Likelihoods(correlations, n, np.zeros(len(n)), 0.0, np.zeros(1, complex), np.ones(1))


def on_band(correlations: Floats, n: Floats, band: Band, autoregression: float) -> Likelihoods:
    """Return Whittle's likelihood of whitened rows, in which this autoregression was left."""
    frequencies = 2 * np.pi * (band[0] + (band[1] - band[0]) * (PLACES + 1) / 2)
    persistence = correlations.diagonal(correlations.shape[1] // 2, 1, 2).mean(axis=1)
    residual = 1 + autoregression**2 - 2 * autoregression * persistence
    weight = residual / (n * AUTOREGRESSION_SD**2)
    nodes = np.exp(-1j * frequencies)
    return Likelihoods(correlations, n, weight, autoregression, nodes, WEIGHTS / 2)


def pooled(data: Likelihoods, people: Ints) -> Likelihoods:
    """Return the likelihood of one network for all these people."""
    own = data if len(people) == len(data.n) else data.subset(people)
    return data._replace(
        cov=mean_correlation(own.cov, own.n)[None],
        n=own.n.sum(keepdims=True),
        prior_weight=own.prior_weight.mean(keepdims=True),
    )


@dataclass(frozen=True)
class Whitened:
    """One person's series with the common gain divided out."""

    spectrum: Spectrum
    gain: Floats

    def leaving(self, autoregression: float) -> "Whitened":
        """Take the gain for the product of a filter and this autoregression, and leave that in."""
        own = 1 + autoregression**2 - 2 * autoregression * np.cos(self.spectrum.frequencies)
        return Whitened(self.spectrum, self.gain * own)

    def rows(self, lagged: bool = True) -> Floats:
        """Return the centred rows (y_t, y_(t−1)), or y_t alone."""
        values, present = self.spectrum.whitened(self.gain), self.spectrum.present
        if lagged:
            return pair_rows(values, present)
        return np.asarray(values[present] - values[present].mean(axis=0))

    def with_residual_gain(self, theta: Floats) -> "Whitened":
        """Take the gain again, from the residuals of these standardised weights (p, 2p)."""
        values = self.spectrum.whitened(self.gain)
        values /= np.maximum(values.std(axis=0), 1e-300)
        residuals = values - np.hstack([values, np.vstack([values[:1], values[:-1]])]) @ theta.T
        cosines = dct(residuals, axis=0, norm="ortho")[self.spectrum.band]
        return Whitened(self.spectrum, self.gain * self.spectrum.gain(cosines))

    def log_scale(self) -> float:
        """Return what whitening and standardising took out of −2 log L, per value."""
        variances = (self.spectrum.cosines**2 / self.gain[:, None]).mean(axis=0)
        variances = variances[variances > 0]
        return float(np.log(variances).sum() + len(variances) * np.log(self.gain).mean())


def with_residual_gains(series: Sequence[Whitened], fits: Fits) -> list[Whitened]:
    """Take everyone's gain from the residuals of their network."""
    return [own.with_residual_gain(theta) for own, theta in zip(series, fits.theta, strict=True)]
