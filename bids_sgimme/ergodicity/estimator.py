"""Dynamic exploratory graph analysis, as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.partitions import UNASSIGNED, nullable
from bids_sgimme.core.series import Series, as_sample, exclusion_table
from bids_sgimme.core.statistics import align_values
from bids_sgimme.core.workers import Progress, Workers, workers
from bids_sgimme.ergodicity.analysis import DynamicNetworks, Labels
from bids_sgimme.ergodicity.networks import PartialCorrelationNetwork, network_summaries
from bids_sgimme.settings.ergodicity import Ergodicity


class DynamicEGA(ClusterMixin, BaseEstimator):
    """Estimate networks of the regions' rates of change, and cluster people by them.

    Parameters
    ----------
    glla_window, glla_lag : int
        Time points in a derivative's window, and the steps between them.
    glla_order : {0, 1, 2}
        The derivative that is correlated.
    censor_spikes : bool
        Censor the time points at which many regions are far out at once.
    scale_series : bool
        Z-score each run's regions first.
    ebic_gamma : float, optional
        EBIC's penalty on edges. By default 0.5, then 0.25 and 0 while a region is isolated.
    signed_distances : bool
        Keep the edges' signs in the Jensen–Shannon distances.
    split_half_gap : int, optional
        Time points between a person's halves in the test that gates the clusters.
    alpha : float
        Level of the tests that gate the clusters.
    as_published : bool
        Follow EGAnet: no spike screen or z-scoring, signed distances, and two clusters or more.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int
        Seed of all resampling.

    Attributes
    ----------
    population_network_ : DataFrame, shape (p, p)
        Partial correlations of everyone's stacked derivatives; symmetric, with a zero diagonal.
    networks_, group_networks_ : dict of DataFrame
        The same by participant id, and by label of ``groups``.
    population_communities_ : Series, shape (p,)
        Each region's community, from 1; -1 for none.
    communities_, group_communities_ : DataFrame
        The same with one row per person, and per group.
    distances_ : DataFrame, shape (N, N)
        Jensen–Shannon distances between people; NaN for an excluded person. Above 1,500 people,
        this and ``linkage_`` cover a random 1,500, or fewer past 100 regions.
    labels_ : ndarray, shape (N,)
        Clusters from 1, in the order of ``participants_``; all 1 unless there is evidence of
        clusters. -1 for an excluded person and, where there are clusters, for an empty network.
    ungated_labels_ : ndarray, shape (N,)
        The published partition, which always has two clusters or more.
    modularity_ : float
        Of that partition.
    linkage_ : ndarray
        Ward's tree of the people with a network, as SciPy's ``dendrogram`` takes it.
    split_half_p_value_, one_mode_p_value_ : float
        The evidence that people differ, and that they fall into more than one mode.
    participants_ : DataFrame
        One row per person, sorted by id: ``cluster``, ``distance_to_population``, and the size
        and selection of their network.
    exclusions_ : DataFrame
        ``participant_id`` and ``reason`` of each person without a network.
    spikes_ : DataFrame
        ``participant_id``, ``run`` and ``time_point`` (both from 1) of each censored spike.
    variables_ : list of str
        The regions; V1, V2, ... for arrays.

    References
    ----------
    Golino, Christensen and Nesselroade (2022). PsyArXiv th6rm.

    Examples
    --------
    >>> from bids_sgimme.simulate.factors import simulate_factors
    >>> model = DynamicEGA().fit(simulate_factors(10).series)
    >>> int(model.population_communities_.max()), int(model.labels_.max())
    (3, 1)
    """

    def __init__(
        self,
        *,
        glla_window: int = Ergodicity.glla_window,
        glla_lag: int = Ergodicity.glla_lag,
        glla_order: int = Ergodicity.glla_order,
        censor_spikes: bool = Ergodicity.censor_spikes,
        scale_series: bool = Ergodicity.scale_series,
        ebic_gamma: float | None = Ergodicity.ebic_gamma,
        signed_distances: bool = Ergodicity.signed_distances,
        split_half_gap: int | None = Ergodicity.split_half_gap,
        alpha: float = Ergodicity.alpha,
        as_published: bool = Ergodicity.as_published,
        n_jobs: int | None = 1,
        random_state: int | None = 0,
    ) -> None:
        self.glla_window = glla_window
        self.glla_lag = glla_lag
        self.glla_order = glla_order
        self.censor_spikes = censor_spikes
        self.scale_series = scale_series
        self.ebic_gamma = ebic_gamma
        self.signed_distances = signed_distances
        self.split_half_gap = split_half_gap
        self.alpha = alpha
        self.as_published = as_published
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        series: Series,
        y: None = None,
        *,
        groups: Labels | None = None,
        sites: Labels | None = None,
        family: Labels | None = None,
        tr: float | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Estimate the networks, the distances and the clusters.

        Parameters
        ----------
        series : dict or list
            Maps a participant id to a time × variable DataFrame or array, or to a list of
            them, one per run. A plain list of people works too. NaN marks censored values.
        y : None
            Ignored.
        groups, sites : dict, Series or list, optional
            Labels by participant id. Each group gets a network. Differences between sites do
            not count as evidence that people differ.
        family : dict, Series or list, optional
            Each person's family by participant id. The tests then allow for relatives being alike.
        tr : float, optional
            Seconds between time points, to keep a person's halves 20 s apart.
        progress : callable, optional
            Called as ``progress(step, done, total)``.

        Returns
        -------
        DynamicEGA
            The fitted estimator.
        """
        options = self.get_params()
        n_jobs, seed = options.pop("n_jobs"), options.pop("random_state")
        settings, sample = Ergodicity(**options), as_sample(series)
        order = [str(name) for name in series] if isinstance(series, Mapping) else sample.ids
        known, known_sites = (
            align_values(groups, order, "groups"),
            align_values(sites, order, "sites"),
        )
        with workers(n_jobs, progress) as pool:
            analysis = DynamicNetworks(
                sample, settings, pool, seed, known_sites, tr, align_values(family, order, "family")
            )
            self._keep_networks(analysis, known)
            self._keep_clusters(analysis, sample.ids, pool)
        self.exclusions_ = exclusion_table(analysis.excluded, "Excluded from the analysis")
        self.variables_, self.spikes_ = analysis.regions, analysis.spikes
        return self

    def _keep_networks(self, analysis: DynamicNetworks, groups: dict[str, Any]) -> None:
        regions = pd.Index(analysis.regions)

        def frames(
            networks: dict[Any, PartialCorrelationNetwork],
        ) -> tuple[dict[Any, pd.DataFrame], pd.DataFrame]:
            labels = np.array([network.communities for network in networks.values()], np.int64)
            return (
                {
                    k: pd.DataFrame(v.matrix(), regions, regions, copy=False)
                    for k, v in networks.items()
                },
                pd.DataFrame(labels.reshape(-1, len(regions)), list(networks), regions),
            )

        pooled = {k: analysis.pooled(members) for k, members in analysis.members(groups).items()}
        own = dict(zip(analysis.ids, analysis.networks, strict=True))
        self.networks_, self.communities_ = frames(own)
        self.group_networks_, self.group_communities_ = frames(pooled)
        self.population_network_ = pd.DataFrame(analysis.population.matrix(), regions, regions)
        self.population_communities_ = pd.Series(analysis.population.communities, regions)

    def _keep_clusters(self, analysis: DynamicNetworks, ids: list[str], pool: Workers) -> None:
        found = analysis.cluster(pool)
        clusters, measured = found.clusters, [analysis.ids[k] for k in found.measured]

        def for_all(labels: Ints) -> Ints:
            return pd.Series(labels, analysis.ids).reindex(ids, fill_value=UNASSIGNED).to_numpy()

        self.labels_, self.ungated_labels_ = for_all(clusters.labels), for_all(clusters.ungated)
        self.distances_ = pd.DataFrame(found.distances, measured, measured, copy=False)
        if len(measured) == len(analysis.ids):
            self.distances_ = self.distances_.reindex(index=ids, columns=ids)
        self.linkage_: Floats = clusters.merges
        self.modularity_ = float(max(clusters.modularities, default=np.nan))
        self.split_half_p_value_ = analysis.split_half.decisive.p_value
        self.one_mode_p_value_ = clusters.one_mode_p_value
        people = network_summaries(analysis.networks).set_axis(analysis.ids)
        people.insert(0, "distance_to_population", found.to_population)
        people = people.reindex(ids).reset_index(names="participant_id")
        people.insert(1, "cluster", nullable(self.labels_))
        self.participants_ = people
