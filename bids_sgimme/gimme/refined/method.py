"""The course of one refined search, from people's series to their paths and directions."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.evidence.contrasts import beats_permuted_labels, largest_contrasts
from bids_sgimme.gimme.evidence.stability import Draw
from bids_sgimme.gimme.inputs.series_kind import recordings_of
from bids_sgimme.gimme.inputs.spectra import Band, correlate_rows
from bids_sgimme.gimme.kernel.model import ABSENT, INDIVIDUAL
from bids_sgimme.gimme.model.correlations import person_rows
from bids_sgimme.gimme.refined.forecasts import forecast_arrows
from bids_sgimme.gimme.refined.gains import common_autoregression, whiten
from bids_sgimme.gimme.refined.likelihood import Whitened, with_residual_gains
from bids_sgimme.gimme.refined.moves import Fits, Likelihoods
from bids_sgimme.gimme.refined.paths import PathSearch, oriented
from bids_sgimme.gimme.refined.skew import skew_arrows
from bids_sgimme.gimme.refined.subgroups import Subgroups
from bids_sgimme.gimme.subgroups import partition

#: Subgroups that were found from the strengths differ on a pair from this |z| on.
FOUND_CONTRAST = 2.5
#: One person's rows with 0 in their gaps, and the root of each column's share seen.
Rows = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Refined:
    """A finished search, with what is needed to repeat it."""

    level: Codes  #: (N, p, D) over the layout's columns
    supported: Flags  #: (N, p, D) whether a path's direction rests on evidence
    n: Floats  #: (N,) independent values
    data: ModelData
    search: PathSearch
    labels: Ints
    differing: Flags
    whitened: list[Rows]  #: empty unless the series are filtered
    orientation: Flags  #: (p, p) the cells at lag 0 that repeats take in place of their reverse

    @cached_property
    def _plain_rows(self) -> list[Rows]:
        return [_zero_filled(_rows(self.data, k)) for k in range(len(self.n))]

    def repeat(self, people: Ints, draw: Draw) -> tuple[Ints, Ints, Codes]:
        """Search again on some rows of some people; return them, their labels and their levels.

        People's gains are held, as are the arrows and where subgroups differ.
        """
        data, search, labels = self.data, self.search, self.labels[people]
        regrouped, plain = self.labels.max() > 1 and data.given is None, None
        if regrouped or search.further.any() or not self.whitened:
            plain, share = _drawn(self._plain_rows, people, draw)
            searched = plain
            if regrouped:
                n_rows = (data.correlations.n_rows[people] * share).astype(np.int64)
                labels = partition(data.description.resampled(plain, n_rows))
        if self.whitened:
            searched, share = _drawn(self.whitened, people, draw)
        n = np.maximum(self.n[people] * share, 1.0)
        subgroups = Subgroups.of(labels, self.differing, data.families[people])
        level = search.run(searched, plain, n, subgroups).drawn(self.supported[people])
        return people, labels, oriented(level, self.orientation, data.layout.allowed)


def _zero_filled(rows: Floats) -> Rows:
    """Standardise rows and put 0 in their gaps."""
    filled = np.nan_to_num(rows)
    size = np.sqrt((filled**2).sum(axis=0) / max(len(rows), 1))
    seen = np.maximum((~np.isnan(rows)).sum(axis=0), 1) / max(len(rows), 1)
    return filled / np.where(size > 0, size, 1.0), np.sqrt(seen)


def _drawn(rows: list[Rows], people: Ints, draw: Draw) -> tuple[Floats, Floats]:
    """Return the correlations of these people's drawn rows, and the share of rows that they are."""
    width = rows[0][0].shape[1]
    correlations, share = np.empty((len(people), width, width)), np.empty(len(people))
    for at, k in enumerate(people.tolist()):
        own, seen = rows[k]
        chosen = own[draw(k, len(own))]
        chosen -= chosen.sum(axis=0) / max(len(chosen), 1)
        # The zeros in the gaps shrink a correlation by the roots of its columns' shares.
        correlations[at] = correlate_rows(chosen) / (seen * seen[:, None])
        share[at] = len(chosen) / max(len(own), 1)
    correlations[:, np.arange(width), np.arange(width)] = 1.0
    return correlations.clip(-1, 1, out=correlations), share


def _rows(data: ModelData, k: int) -> Floats:
    return person_rows(data.people.runs[k], data.people.variables, data.layout, lagged=True)


def _differing(data: ModelData, labels: Ints) -> Flags:
    """Mark the pairs of variables (p, nodes) on which subgroups may have paths of their own."""
    design, layout = data.description.design, data.layout
    pairs, p = np.zeros((len(layout.targets), len(layout.nodes)), bool), len(layout.targets)
    if len(np.unique(labels)) > 1:
        targets, columns = design.cells
        crossing = layout.node[columns] != targets
        values = data.estimates.values[:, crossing]
        if data.given is None:
            differs = largest_contrasts(values, labels) > FOUND_CONTRAST
        else:
            alpha = data.settings.alpha
            differs = beats_permuted_labels(values, labels, alpha, data.seed, data.families)
        pairs[targets[crossing][differs], layout.node[columns[crossing][differs]]] = True
        pairs[:, :p] |= pairs[:, :p].T.copy()
    return pairs


def _whitened(data: ModelData, band: Band) -> tuple[list[Whitened], Floats, float]:
    """Return everyone's whitened series, their independent values, and the autoregression left."""
    recordings = recordings_of(data.people, data.layout)
    series = whiten(recordings, band)
    values = [own.spectrum.share(own.gain) * own.spectrum.present.sum() for own in series]
    n = np.maximum(np.array(values) / [own.factor for own in data.denoising], 1.0)
    if not data.kind.lagged:
        return series, n, 0.0
    autoregression = common_autoregression(recordings, n, band)
    return [own.leaving(autoregression) for own in series], n, autoregression


def _independent_rows(data: ModelData) -> Floats:
    """Count the rows on which a correlation rests, less what persistent residuals cost."""
    seen = data.correlations.seen
    share = seen.sum(axis=1) / np.maximum(np.count_nonzero(seen, axis=1), 1)
    return np.asarray(np.maximum(data.correlations.n_rows * share**2 / data.factors, 1.0))


def _correlations(series: list[Whitened], lagged: bool) -> tuple[Floats, list[Rows]]:
    """Return the correlations of people's whitened rows, and those rows in single precision."""
    correlations: list[Floats] = []
    kept: list[Rows] = []
    for rows in (own.rows(lagged) for own in series):
        correlations.append(correlate_rows(rows))
        kept.append((cast(Floats, rows.astype(np.float32)), np.ones(1)))
    return np.array(correlations), kept


def _forecast_arrows(
    data: ModelData, search: PathSearch, level: Codes, fits: Fits, n: Floats
) -> Flags:
    p = len(data.layout.targets)
    held = level[:, :, : p * (data.layout.lags + 1)] != ABSENT
    supported = forecast_arrows(
        data.moments.correlation,
        fits,
        held=held,
        shared=held & (level[:, :, : held.shape[2]] != INDIVIDUAL),
        n=n,
        families=data.families,
        rows=lambda k: _rows(data, k),
        criteria=search.criteria,
    )
    now = fits.held[:, :, :p]
    supported[:, :, :p] &= ~(now & now.swapaxes(1, 2))  # no feedback is claimed
    return supported


def refined_search(data: ModelData, labels: Ints, workers: Workers) -> Refined:
    """Search everyone's paths, and say which directions are supported."""
    layout, kind, p = data.layout, data.kind, len(data.layout.targets)
    series: list[Whitened] = []
    rows: list[Rows] = []
    plain, n = data.moments.correlation, _independent_rows(data)
    searched, autoregression = plain, 0.0
    if kind.band is not None:
        series, n, autoregression = _whitened(data, kind.band)
        searched, rows = _correlations(series, kind.lagged)
    search = PathSearch(layout, data.settings, kind, autoregression)

    def update_gains(fits: Fits) -> Likelihoods:
        series[:] = with_residual_gains(series, fits)
        correlations, rows[:] = _correlations(series, lagged=True)
        return search.likelihoods(correlations, n)

    differing = _differing(data, labels)
    subgroups = Subgroups.of(labels, differing, data.families)
    update = update_gains if series else None
    found = search.run(searched, plain, n, subgroups, workers, update)
    level, arrows = found.drawn(), np.zeros((p, p), bool)
    # An autoregression and the effect of an input have their direction by definition.
    supported = (level != ABSENT) & ((layout.node >= p) | (layout.node == np.arange(p)[:, None]))
    if kind.bold:
        shared = (level[:, :, :p] != ABSENT) & (level[:, :, :p] != INDIVIDUAL)
        shared |= shared.swapaxes(1, 2).copy()
        spectra = [own.spectrum for own in series]
        arrows = skew_arrows(spectra, shared, data.families, data.motion)
        level = oriented(level, arrows, layout.allowed)
        supported[:, :, :p] = arrows & shared & (level[:, :, :p] != ABSENT)
    elif found.fits is not None and not kind.filtered:
        forecast = _forecast_arrows(data, search, level, found.fits, n)
        supported[:, :, : forecast.shape[2]] |= forecast
        level = found.drawn(supported)
    if search.is_static:  # a pair's cell is arbitrary there, so repeats take that of the sample
        held = (level[:, :, :p] != ABSENT).any(axis=0)
        arrows = held & ~held.T
    return Refined(level, supported, n, data, search, labels, differing, rows, arrows)
