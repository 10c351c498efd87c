"""From people's correlations to their paths. Resampling repeats this part of the search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.inputs.series_kind import SeriesKind
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED, INDIVIDUAL
from bids_sgimme.gimme.refined.dynamic import DynamicSearch
from bids_sgimme.gimme.refined.forecasts import offsets
from bids_sgimme.gimme.refined.further import further_paths
from bids_sgimme.gimme.refined.likelihood import on_band, whole_band
from bids_sgimme.gimme.refined.moves import Fits, Likelihoods
from bids_sgimme.gimme.refined.pooling import Criteria, mean_correlation
from bids_sgimme.gimme.refined.regressions import regularised
from bids_sgimme.gimme.refined.static import static_pairs
from bids_sgimme.gimme.refined.subgroups import Subgroups
from bids_sgimme.settings.gimme import Gimme


def oriented(level: Codes, arrows: Flags, allowed: Flags) -> Codes:
    """Reverse the chosen paths at lag 0 that run against ``arrows`` (p, p), where that may be."""
    p, level = len(arrows), level.copy()
    now = level[:, :, :p]
    k, i, j = np.nonzero((now > FORCED) & (arrows & allowed[:, :p]).T)
    now[k, j, i], now[k, i, j] = now[k, i, j], ABSENT
    return level


def _without_rivals(level: Codes, partial: Floats, lag: int) -> None:
    """Of two paths between a pair at this lag, keep the given, the shared or the stronger one."""
    p = level.shape[1]
    columns = slice(lag * p, (lag + 1) * p)
    block, size = level[:, :, columns], partial[:, :, columns]
    k, i, j = np.nonzero((block > FORCED) & (block != ABSENT).swapaxes(1, 2))
    mean = np.abs(size).mean(axis=0)

    def rank(target: Ints, source: Ints) -> Floats:
        own = block[k, target, source]
        shared = mean[target, source] + INDIVIDUAL - own
        return np.where(own == INDIVIDUAL, np.abs(size[k, target, source]), shared)

    weaker = (rank(i, j) < rank(j, i)) | (rank(i, j) == rank(j, i)) & (i < j)
    block[k[weaker], i[weaker], j[weaker]] = ABSENT


class Found(NamedTuple):
    """What a search found."""

    level: Codes  #: (N, p, D)
    fits: Fits | None  #: None if the series are static
    offsetting: Flags  #: (N, p, p) lagged paths that forecast nothing, and offset one at lag 0

    def drawn(self, arrows: Flags | None = None) -> Codes:
        """Return the levels without those, unless the path at lag 0 is among the ``arrows``.

        Beside a pair without direction, they only stand in for its correlated innovations.
        """
        level, p = self.level.copy(), self.level.shape[1]
        lagged = level[:, :, p : 2 * p]
        hidden = self.offsetting if arrows is None else self.offsetting & ~arrows[:, :, :p]
        lagged[hidden & (lagged != FORCED)] = ABSENT
        return level


@dataclass(frozen=True)
class PathSearch:
    """What is decided for a study before its paths are searched."""

    layout: Layout
    settings: Gimme
    kind: SeriesKind
    autoregression: float = 0.0  #: the smoothness that filtered networks have of their own

    @property
    def is_static(self) -> bool:
        """Whether the series are filtered, and only pairs at lag 0 are searched."""
        return not self.kind.lagged

    @property
    def criteria(self) -> Criteria:
        """The thresholds, for as many candidates as there are."""
        layout, p = self.layout, len(self.layout.targets)
        if self.is_static:
            return Criteria(self.settings, p * (p - 1) // 2 + int(self.further.sum()))
        return Criteria(self.settings, layout.n_candidates)

    @property
    def further(self) -> Flags:
        """The open cells (p, D) that filtered series leave to a second step.

        Those are the inputs and, unless the series are static, the lags beyond the first.
        """
        layout, p = self.layout, len(self.layout.targets)
        columns = layout.node >= p if self.is_static else np.arange(len(layout.node)) >= 2 * p
        return np.asarray(layout.allowed & columns & self.kind.filtered)

    def likelihoods(self, correlations: Floats, n: Floats) -> Likelihoods:
        """Return the likelihoods of people's rows, which are whitened if they were filtered."""
        cov = regularised(correlations, n)
        if self.kind.band is None:
            return whole_band(cov, n)
        return on_band(cov, n, self.kind.band, self.autoregression)

    def _static(self, correlations: Floats, n: Floats, subgroups: Subgroups) -> tuple[Flags, Flags]:
        """Give each pair the cell whose source is the better connected region, if that is open."""
        p, (allowed, start) = correlations.shape[1], (self.layout.allowed, self.layout.start)
        forced = start[:, :p] == FORCED
        found = static_pairs(correlations, n, subgroups, self.criteria, forced | forced.T)
        rank = np.argsort(np.argsort((mean_correlation(correlations, n) ** 2).sum(axis=0)))
        cells = allowed[:, :p] & ((rank[:, None] < rank) | ~allowed[:, :p].T) & ~forced.T
        shared, own = (pairs & cells for pairs in found)
        return shared, own

    def _dynamic(
        self,
        data: Likelihoods,
        subgroups: Subgroups,
        workers: Workers,
        update_gains: Callable[[Fits], Likelihoods] | None,
    ) -> tuple[Flags, Fits]:
        width = data.cov.shape[1]
        forced, allowed = self.layout.start[:, :width] == FORCED, self.layout.allowed[:, :width]
        node = self.layout.node[:width]
        search = DynamicSearch(data, forced, allowed, node, self.criteria, subgroups, workers)
        fits, shared = search.alternate(search.first_guess())
        if update_gains is not None:
            search = replace(search, data=update_gains(fits))
            del fits
            fits, shared = search.alternate(search.second_guess(shared))
        fits, shared = search.reconcile(fits, shared)
        return shared, fits

    def run(
        self,
        searched: Floats,
        plain: Floats | None,
        n: Floats,
        subgroups: Subgroups,
        workers: Workers = SERIAL,
        update_gains: Callable[[Fits], Likelihoods] | None = None,
    ) -> Found:
        """Search everyone's paths.

        ``plain`` are the correlations (N, D, D) of the layout's columns, which filtered series need
        only for ``further`` cells. ``searched`` are the same or, if the series are filtered, those
        of their whitened rows. ``update_gains`` improves those once there are residuals.
        """
        layout, p, fits = self.layout, len(self.layout.targets), None
        offsetting = np.zeros((len(n), p, p), bool)
        if self.is_static:
            shared, own = self._static(searched, n, subgroups)
        else:
            data = self.likelihoods(searched, n)
            shared, fits = self._dynamic(data, subgroups, workers, update_gains)
            own = fits.held
        padding = ((0, 0), (0, 0), (0, len(layout.columns) - own.shape[2]))
        level = np.pad(subgroups.levels(shared, own), padding)
        level[:, layout.start == FORCED] = FORCED
        if plain is not None and self.further.any():
            # In static series an input's effect is its total one, since no path has a direction.
            given = (level != ABSENT) & ((layout.node >= p) | (not self.is_static))
            found = further_paths(
                plain, n, given, self.further, subgroups, self.criteria, layout.node
            )
            level = np.where(self.further, subgroups.levels(*found), level)
        if fits is not None:
            _without_rivals(level, fits.partial, 0)
            if self.kind.bold:  # where a lag is no evidence of direction either
                _without_rivals(level, fits.partial, 1)
            if not self.kind.filtered:
                offsetting = offsets(data.cov, fits, n, subgroups.members, shared)
        return Found(level, fits, offsetting)
