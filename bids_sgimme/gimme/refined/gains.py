"""Tell the gain that people's regions share from their networks' own smoothness.

A filter and an autoregression that all regions have look alike in any one series. They differ
along connections, since only the autoregression smooths what a region receives from another.
"""

from dataclasses import dataclass, replace

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.gimme.inputs.spectra import Spectrum
from bids_sgimme.gimme.refined.likelihood import Filtered, fit_networks, put_on_band
from bids_sgimme.gimme.refined.moves import Fits
from bids_sgimme.gimme.refined.search import MIN_PENALTY, STARTING_SIZES, Search

#: The common autoregressions that are tried.
AUTOREGRESSIONS = (0.0, 0.3, 0.55, 0.75)
#: They are tried on at most this many people, and of the best connected regions.
MOST_PEOPLE, MOST_REGIONS = 48, 20


@dataclass
class Bands:
    """The people whose likelihood is on a band, by their position, and their present series."""

    series: dict[int, Filtered]
    sd: Floats  #: (N, 2p) of the filtered columns, in units of the recordings'; 1 for other people

    @classmethod
    def start(cls, search: Search, spectra: dict[int, Spectrum], autoregression: float) -> "Bands":
        """Put these people on their bands, taking the gain from their mean spectrum."""
        bands = cls({}, np.ones(search.data.cov.shape[:2]))
        for k, spectrum in spectra.items():
            bands._put(search, k, Filtered.of(spectrum, spectrum.gain(), autoregression))
        return bands

    def _put(self, search: Search, k: int, series: Filtered) -> None:
        self.series[k], self.sd[k] = series, put_on_band(search.data, k, series)

    @property
    def people(self) -> Ints:
        """Their positions."""
        return np.array(list(self.series), np.int64)

    def units(self, people: Ints | int) -> Floats:
        """Return what takes weights (..., p, 2p) between filtered series to the recordings'."""
        sd = self.sd[people]
        return np.asarray(sd[..., : sd.shape[-1] // 2, None] / sd[..., None, :])

    def update_gain(self, search: Search, fits: Fits) -> None:
        """Take each gain from the residuals of the person's network."""

        def task(people: Ints) -> None:
            for k in people.tolist():
                self._put(
                    search, k, self.series[k].with_residual_gain(fits.theta[k] * self.units(k))
                )

        search.workers.run(task, self.people)

    def log_scales(self) -> Floats:
        """Return what each person's filtering and scaling took out of −2 log L, per value."""
        p, scales = self.sd.shape[1] // 2, np.zeros(len(self.sd))
        for k, series in self.series.items():
            scales[k] = 2 * np.log(self.sd[k, :p]).sum() + p * np.log(series.gain).mean()
        return scales


def _objectives(
    search: Search, spectra: list[Spectrum], kind: Ints, autoregression: float
) -> Floats:
    """Return everyone's penalised −2 log L per value, after a short search."""
    bands, n = Bands.start(search, dict(enumerate(spectra)), autoregression), search.data.n
    shared = search.first_guess(kind, search.peers(kind), restart=False)
    price = search.prices(search.max_penalty, shared)
    fits = fit_networks(search.data, shared[kind], price, kind=kind)
    bands.update_gain(search, fits)
    objective = fit_networks(search.data, fits.held, price, kind=kind).objective
    each = MIN_PENALTY / n - np.log1p(-(STARTING_SIZES[-1] ** 2))
    return np.asarray(objective / n + bands.log_scales() + each * shared.sum(axis=(1, 2))[kind])


def common_autoregression(search: Search, spectra: dict[int, Spectrum], kind: Ints) -> float:
    """Return the autoregression under which sparse networks fit these people best."""
    people, p = np.array(list(spectra)), len(search.forced)
    smoothness = [np.abs(spectra[k].cosines).mean() for k in people]
    spaced = np.linspace(0, len(people) - 1, min(len(people), MOST_PEOPLE)).astype(int)
    people = people[np.argsort(smoothness)[spaced]]
    data = search.data.subset(people)
    connectedness = (data.cov[:, :p, :p].mean(axis=0) ** 2).sum(axis=0)
    regions = np.sort(np.argsort(-connectedness)[:MOST_REGIONS])
    columns = np.r_[regions, p + regions]
    trial = replace(
        search,
        data=data._replace(cov=np.ascontiguousarray(data.cov[:, columns][:, :, columns])),
        forced=search.forced[np.ix_(regions, columns)],
        allowed=search.allowed[np.ix_(regions, columns)],
    )
    own = [replace(spectra[k], cosines=spectra[k].cosines[:, regions]) for k in people]
    kind = np.unique(kind[people], return_inverse=True)[1]
    objectives = np.array([_objectives(trial, own, kind, value) for value in AUTOREGRESSIONS])
    worst = np.where(np.isfinite(objectives), objectives, -1e9).max(axis=0)
    return AUTOREGRESSIONS[int(np.minimum(objectives, worst).sum(axis=1).argmin())]
