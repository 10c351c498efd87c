"""The scikit-learn face of S-GIMME."""

from collections.abc import Mapping
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin

from bids_sgimme.errors import UsageError
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.description import describe
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.fitted import Fitted
from bids_sgimme.gimme.inputs.given import labels_by_id
from bids_sgimme.gimme.parameters import Parameters
from bids_sgimme.gimme.results.solutions import find_solutions
from bids_sgimme.partitions import UNASSIGNED
from bids_sgimme.series import Series, as_sample, exclusion_table
from bids_sgimme.workers import SERIAL, Progress, workers


class SGIMME(Parameters, Fitted, ClusterMixin, BaseEstimator):
    """Give each person a directed network, and find subgroups of people.

    Parameters
    ----------
    subgroups : bool
        Look for subgroups. If False, everybody is in subgroup 1.
    search : {"published", "refined"}
        The paper's search, or ours, which goes on from it and is more accurate.
    as_published : bool
        Turn off both guards, the test of subgroups and the allowance for smooth series, and
        give R's result.
    similarity : {"paths", "correlations", "lagged correlations"}
        What people are clustered on. The last two are the paper's baselines.
    stop : {"standard", "significance", "model fit"}
        A person's search ends at excellent fit or when no path is significant; only when no
        path is significant; or only at excellent fit, which is R's default.
    group_cutoff, subgroup_cutoff : float
        The share of the group, or of a subgroup, for whom a shared path must be significant.
    alpha : float
        Significance level, before Bonferroni correction.
    model : {"usem", "hybrid", "var"}
        Within a time point: directed paths, those or residual covariances, or covariances only.
    lags : int
        Previous time points in the model, up to 10.
    ar : bool
        Give everyone the autoregressive paths, without a test.
    paths : str
        Prior paths in lavaan's syntax: ``"V2 ~ V1; V3 ~ 0.5*V4lag; V4 ~ 0*V3"``.
    exogenous, outcome : list of str
        Variables that only predict (``"V5&lag"`` adds their lags), or predict no other.
    products : list of str
        Products to add as exogenous variables, such as ``"V1*V5"``, which is named V1_by_V5.
    center_products : bool, optional
        Centre variables before they are multiplied. Default: unless ``as_published`` is set
        without ``convolve``.
    detrend : {"auto", "linear", "quadratic", "none"}
        The trend to remove from each person's series. "auto" removes a linear or quadratic one
        where a test finds it, and nothing with ``as_published``.
    zscore : bool
        Scale each person's variables to unit variance.
    convolve : list of str
        Columns of events, 0 or 1, to convolve with each person's response and make exogenous.
    response_length : float
        Of that response, in seconds.
    tr : float or dict
        Seconds between time points, for everyone or by id. Only ``convolve`` needs it.
    missing : {"auto", "fiml", "drop"}
        "auto" takes full-information ML for people who lack single cells, and otherwise drops
        the pairs that touch a missing row.
    scope : {"group", "individual", "pooled"}
        GIMME; each person alone (indSEM); or one model, named "all", of everyone (aggSEM).
    group_correction : {"people", "paths", "fdr"} or float
    individual_correction : {"bonferroni", "fdr"}
        What ``alpha`` is corrected for; a number is the level itself.
    direction_cutoff : float
        The share of people for whom a shared contemporaneous path must beat its reverse.
    rmsea_cutoff, srmr_cutoff, nnfi_cutoff, cfi_cutoff : float
    n_excellent : int
        A fit is excellent when this many of the four indices reach their cutoffs.
    subgroup_method : str
        "walktrap", "infomap", "louvain", "edge-betweenness", "label-prop", "fast-greedy",
        "leading-eigen" or "spinglass".
    subgroup_features : {"all", "lagged", "contemporaneous"}
        The paths that similarity counts.
    similarity_threshold : {"lowest", "search"} or float
        Subtract the lowest similarity, or set a share of the lowest to zero.
    confirm_subgroups : dict, Series or DataFrame
        Each id's label. These are the subgroups, and none are looked for.
    multiple_solutions : bool
    tie_tolerance : float
        Also follow every other choice between modification indices this close.
    latent : str
        Factors that replace their indicators: ``"L1 =~ V1 + V2 + V3; L2 =~ V4 + V5 + V6"``.
    latent_estimator : {"miiv", "pml", "svd"}
    latent_scores : {"regression", "bartlett"}
    latent_scaling : {"first", "group", "individual"}
        How loadings are estimated, factors scored, and scaling indicators chosen.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int
        Seed of all resampling.

    Attributes
    ----------
    paths_ : DataFrame
        One row per person and path: ``participant_id``, ``source``, ``target``, ``lag``,
        ``level``, ``beta`` in the data's units, and ``beta_std`` with its ``se``, ``z``
        and ``p``.
    participants_ : DataFrame
        One row per person, sorted by id: ``subgroup``, ``walktrap`` (the partition, whether
        or not it is used), ``status``, ``n_pairs``, ``n_effective`` and the fit indices.
        A person who cannot be modelled has the status "excluded".
    labels_ : ndarray, shape (N,)
        Subgroups from 1, in the order of ``participants_``; -1 for a person without one.
    similarity_ : DataFrame, shape (N, N), or None
        The number of significant, equally signed paths that two people share, less the
        smallest such number.
    clustering_ : {"exact", "sampled"}
        Past 1,500 people a sample is clustered and the rest join it. ``similarity_`` and
        ``modularity_`` are then the sample's.
    modularity_ : float
        Of the Walktrap partition.
    subgroup_test_ : SubgroupTest
        ``p_value`` and ``supported``. With ``as_published`` it decides nothing.
    weights_ : DataFrame
        Everyone's weight on every group and subgroup path, for comparisons between people.
    stability_ : Stability
        Set by ``resample``.
    covariances_ : DataFrame
        As ``paths_``, for residual covariances: ``first``, ``second``, ``covariance``,
        ``correlation``.
    responses_, loadings_, latent_paths_ : DataFrame or None
        With ``convolve``, each person's responses. With ``latent``, the loadings, and the paths
        free of measurement error; those of ``paths_`` are between factor scores.
    solutions_ : Solutions or None
        With ``multiple_solutions``: ``summary``, ``paths`` and ``complete``.
    exclusions_ : DataFrame
        ``participant_id`` and ``reason`` of each excluded person.
    variables_ : list of str
        The regions (V1, V2, ... for arrays) or factors, then the exogenous variables.
    """

    def _intervals(self, ids: list[str]) -> dict[str, float]:
        if isinstance(self.tr, Mapping | pd.Series):
            return {str(name): float(seconds) for name, seconds in self.tr.items()}
        return dict.fromkeys(ids, float(self.tr)) if isinstance(self.tr, Real) else {}

    def fit(self, series: Series, y: None = None, *, progress: Progress | None = None) -> Self:
        """Search everyone's networks.

        Parameters
        ----------
        series : dict or list
            Maps a participant id to a time × variable DataFrame or array, or to a list of
            them, one per run. A plain list of people works too. NaN marks censored values.
        y : None
            Ignored.
        progress : callable, optional
            Called as ``progress(step, done, total)``; ``total`` is None where it is unknown.
        """
        settings = self._settings()
        sample = as_sample(series)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = int(np.random.default_rng(seed).integers(2**32))
        given = labels_by_id(self.confirm_subgroups, sample.ids) if settings.confirmatory else None
        with workers(self.n_jobs, progress) as pool:
            analysis = Analysis(sample, settings, seed, pool, given, self._intervals(sample.ids))
            analysis.search_group()
            analysis.find_subgroups()
            result = analysis.finish()
        analysis.workers, self._analysis, self._result = SERIAL, analysis, result
        self.solutions_ = find_solutions(analysis) if settings.multiple_solutions else None
        self.__dict__.pop("stability_", None)
        people, similarity = result.participants, result.similarity
        if result.excluded and settings.scope != "pooled":
            people = people.set_index("participant_id").reindex(sample.ids).reset_index()
            people["status"] = people["status"].fillna("excluded")
            if similarity is not None and result.clustering == "exact":
                similarity = similarity.reindex(index=sample.ids, columns=sample.ids)
        self.paths_ = result.paths
        self.participants_ = people
        self.labels_ = people["subgroup"].to_numpy(dtype=int, na_value=UNASSIGNED)
        self.similarity_ = similarity
        self.clustering_ = result.clustering
        self.modularity_ = result.modularity
        self.exclusions_ = exclusion_table(result.excluded, "Excluded from the analysis")
        self.variables_ = result.variables
        return self

    def transform(self, series: Series) -> pd.DataFrame:
        """Return a row per id: everyone's strength on every connection."""
        description, _ = describe(self._analysis.people, self.signal)
        return description.transform(as_sample(series))

    @property
    def subgroup_test_(self) -> SubgroupTest:
        """Whether subgroups exist."""
        return self._analysis.test

    @property
    def weights_(self) -> pd.DataFrame:
        """Everyone's weight on every group and subgroup path."""
        return self._analysis.weights()

    def resample(self, n_resamples: int | None = None, *, progress: Progress | None = None) -> Self:
        """Repeat the fitted search on resampled people and time, and set ``stability_``.

        The default is 100 repeats, or down to 20 for large data. The series must not have been
        changed since ``fit``.
        """
        if not hasattr(self, "_analysis") or (n_resamples is not None and n_resamples < 1):
            raise UsageError("Call fit first, and ask for one resample or more.")
        analysis = self._analysis
        count = n_resamples or analysis.default_resamples()
        try:
            with workers(self.n_jobs, progress) as analysis.workers:
                self.stability_ = analysis.resample(count)
        finally:
            analysis.workers = SERIAL
        return self
