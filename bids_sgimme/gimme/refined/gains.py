"""Tell the gain that people's regions share from their networks' own smoothness.

A filter and an autoregression that all regions have look alike in any one series. They differ
along connections, since only the autoregression smooths what a region receives from another.
"""

from collections.abc import Sequence

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.gimme.inputs.series_kind import best_connected
from bids_sgimme.gimme.inputs.spectra import Band, Recording, Spectrum, correlate_rows
from bids_sgimme.gimme.refined.dynamic import MIN_PENALTY, STARTING_SIZES, DynamicSearch
from bids_sgimme.gimme.refined.likelihood import (
    Whitened,
    fit_networks,
    on_band,
    with_residual_gains,
)
from bids_sgimme.gimme.refined.moves import Likelihoods
from bids_sgimme.gimme.refined.pooling import Criteria
from bids_sgimme.gimme.refined.subgroups import Subgroups
from bids_sgimme.settings.gimme import Gimme

#: The common autoregressions that are tried, on at most this many people.
AUTOREGRESSIONS, MAX_PEOPLE = (0.0, 0.3, 0.55, 0.75), 48


def whiten(recordings: Sequence[Recording], band: Band) -> list[Whitened]:
    """Divide each recording by the spectrum that its regions have in common."""
    spectra = (Spectrum.of(recording, band) for recording in recordings)
    return [Whitened(spectrum, spectrum.gain()) for spectrum in spectra]


def band_likelihoods(
    series: Sequence[Whitened], n: Floats, band: Band, autoregression: float
) -> Likelihoods:
    """Return the likelihoods of whitened series, in which this autoregression was left."""
    correlations = np.array([correlate_rows(own.rows()) for own in series])
    return on_band(correlations, n, band, autoregression)


def _objectives(series: list[Whitened], n: Floats, band: Band, autoregression: float) -> Floats:
    """Return everyone's penalised −2 log L per value, after a short search."""
    series = [own.leaving(autoregression) for own in series]
    data = band_likelihoods(series, n, band, autoregression)
    p, everyone = data.cov.shape[1] // 2, np.arange(len(n))
    forced, allowed = np.eye(p, 2 * p, p, dtype=bool), ~np.tile(np.eye(p, dtype=bool), 2)
    criteria = Criteria(Gimme(), int(allowed.sum()))
    node = np.tile(np.arange(p), 2)
    whole = Subgroups.of(np.ones_like(everyone), allowed[:, :p], everyone)
    search = DynamicSearch(data, forced, allowed, node, criteria, whole)
    shared = search.pooled_network(everyone, forced, restart=False)
    penalty = search.penalties(criteria.critical, shared)
    fits = fit_networks(data, np.array([shared] * len(n)), penalty)
    series = with_residual_gains(series, fits)
    fits = fit_networks(band_likelihoods(series, n, band, autoregression), fits.held, penalty)
    each = MIN_PENALTY / n - np.log1p(-(STARTING_SIZES[-1] ** 2))
    return fits.objective / n + [own.log_scale() for own in series] + each * shared.sum()


def common_autoregression(recordings: Sequence[Recording], n: Floats, band: Band) -> float:
    """Return the autoregression under which sparse networks fit these people best."""
    kept = best_connected(recordings)
    roughness = [np.abs(np.diff(own.values, axis=0)).mean() for own in recordings]
    spaced = np.linspace(0, len(n) - 1, min(len(n), MAX_PEOPLE)).astype(int)
    people = np.argsort(roughness)[spaced]  # so that the order of people does not matter
    parts = [Recording(recordings[k].values[:, kept], recordings[k].present) for k in people]
    series = whiten(parts, band)
    objectives = np.array([_objectives(series, n[people], band, own) for own in AUTOREGRESSIONS])
    worst = np.where(np.isfinite(objectives), objectives, -1e9).max(axis=0)
    return AUTOREGRESSIONS[int(np.minimum(objectives, worst).sum(axis=1).argmin())]
