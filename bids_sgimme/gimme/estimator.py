"""S-GIMME as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.series import Sample, Series, as_sample, exclusion_table
from bids_sgimme.core.spikes import spike_table
from bids_sgimme.core.statistics import align_values
from bids_sgimme.core.workers import Progress, workers
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.data import Metadata, model_data, screened
from bids_sgimme.gimme.default import analyse
from bids_sgimme.gimme.fitted import Fitted
from bids_sgimme.gimme.inputs.denoising import Removed, denoising_of
from bids_sgimme.gimme.inputs.observed import is_diary, unusable
from bids_sgimme.gimme.inputs.prepare import as_modelled
from bids_sgimme.gimme.model.design import with_variables
from bids_sgimme.gimme.parameters import Parameters
from bids_sgimme.gimme.results.solutions import find_solutions
from bids_sgimme.settings.model import Modelling


def _by_id(values: Any, ids: list[str], name: str) -> dict[str, Any]:
    """Take a mapping by id, or a list in the order of the ids, that covers everyone."""
    if values is None:
        return {}
    if not isinstance(values, Mapping | pd.Series):
        if not hasattr(values, "__len__") or len(values) != len(ids):
            raise UsageError(f"{name} must have an entry for each of the {len(ids)} people.")
        return dict(zip(ids, values, strict=True))
    known = {str(key): value for key, value in values.items()}
    if len(known) < len(values):
        raise UsageError(f"{name} lists a person twice. Give each one entry.")
    if absent := [key for key in ids if key not in known]:
        raise UsageError(f"{name} lacks {absent[0]}. Give it for everyone.")
    return known


def _labels(given: Any, ids: list[str]) -> dict[str, Any]:
    """Take what ``_by_id`` does, or R's table of ids and labels."""
    if isinstance(given, pd.DataFrame) and given.shape[1] == 2:
        given = given.set_index(given.columns[0]).iloc[:, 0]
    return _by_id(given, ids, "confirm_subgroups")


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**32))


def _given_order(series: Series, sample: Sample) -> list[str]:
    """Return the ids as the caller ordered them, which is how ``y`` is ordered in a Pipeline."""
    return [str(name) for name in series] if isinstance(series, Mapping) else sample.ids


def _removed(given: Any) -> Removed:
    runs = given if isinstance(given, list | tuple) else [given]
    arrays = [np.asarray(run, float) for run in runs]
    return [own.reshape(len(own), -1) if own.size > 1 else int(own.sum()) for own in arrays]


def _removed_by_id(given: Any, ids: list[str]) -> dict[str, Removed]:
    return {name: _removed(own) for name, own in _by_id(given, ids, "removed_confounds").items()}


class SGIMME(Parameters, Fitted, ClusterMixin, TransformerMixin, BaseEstimator):
    """Give each person a directed network, and find subgroups of people.

    Parameters
    ----------
    subgroups : bool
        Look for subgroups. If False, everybody is in subgroup 1.
    search : {"refined", "published"}
        Ours, or the paper's. The paper's also runs for a model that ours does not cover, and
        where one of its own settings is changed; ``search_note_`` then says why.
    signal : {"generic", "bold"}
        With "bold", directions rest on the skew of BOLD, and never on the likelihood.
    censor_spikes : bool
        Censor the time points at which many regions are far out at once.
    as_published : bool
        Run the paper's search without any of our guards, and give R's result.
    similarity : {"paths", "correlations", "lagged correlations"}
        What the published search clusters people on. The last two are the paper's baselines.
    stop : {"standard", "significance", "model fit"}
        A person's published search ends at excellent fit or when no path is significant; only
        when no path is significant; or only at excellent fit, which is R's default.
    group_cutoff, subgroup_cutoff : float
        The share of the group, or of a subgroup, who must have a shared path.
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
        "auto" keeps rows that lack single cells, by EM or, in the published search, by
        full-information ML. It drops the pairs that touch a wholly missing row.
    scope : {"group", "individual", "pooled"}
        GIMME; each person alone (indSEM); or one model, named "all", of everyone (aggSEM).
    group_correction : {"people", "paths", "fdr"} or float
        What ``alpha`` is corrected for in the published votes; a number is the level itself.
    individual_correction : {"bonferroni", "fdr"}
        The same in each person's published search.
    direction_cutoff : float
        The share of people for whom a shared contemporaneous path must beat its reverse.
    rmsea_cutoff, srmr_cutoff, nnfi_cutoff, cfi_cutoff : float
        The values from which the four fit indices are excellent.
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
        Also follow every other choice between tied paths.
    tie_tolerance : float
        Modification indices this close are tied.
    latent : str
        Factors that replace their indicators: ``"L1 =~ V1 + V2 + V3; L2 =~ V4 + V5 + V6"``.
    latent_estimator : {"miiv", "pml", "svd"}
        How loadings are estimated.
    latent_scores : {"regression", "bartlett"}
        How factors are scored.
    latent_scaling : {"first", "group", "individual"}
        Which indicator gives a factor its scale.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int, RandomState or Generator
        Seed of all resampling.

    Attributes
    ----------
    networks_ : DataFrame
        Everyone's ``estimate``, ``ci_low`` and ``ci_high`` on every connection, by
        ``participant_id``, ``first``, ``second`` and ``lag``. At lag 0 it is the partial
        correlation (of the innovations, where lags are described). At a lag, and for an input, it
        is the standardised weight of ``first`` in predicting ``second``. NaN where one of the two
        never varied.
    held_out_ : DataFrame
        Per person, R² in the last third of their series of networks estimated without it:
        ``r2_own`` and ``r2_group`` from all other variables and, where lags are described,
        ``forecast_r2_own`` and ``forecast_r2_group`` from the past alone.
    measures_ : DataFrame
        One row per person. Columns that begin with ``n_paths`` or ``path_density`` count the rows
        of ``paths_``. Strength, centrality and inertia come from ``networks_``, and ``item_mean``,
        ``item_sd`` and ``item_rmssd`` from the series as given.
    dimensions_ : DataFrame
        One row per person: scores on the dimensions along which people differ reliably, if any.
    dimension_summary_, dimension_patterns_ : DataFrame
        Each dimension's ``reliability`` in held-out people and its ``variance_share``; and how
        each connection changes along it.
    paths_ : DataFrame
        One row per person and path: ``participant_id``, ``source``, ``target``, ``lag``,
        ``level``, ``direction`` ("supported" or "undetermined"), ``beta`` in the data's units,
        and ``beta_std`` with its ``se``, ``z`` and ``p``. These three are NaN for individual
        paths, unless the published search was asked for. In the default, the weights are those of
        ``networks_``, and an undetermined pair has its partial correlation.
    participants_ : DataFrame
        One row per person, sorted by id: ``subgroup``, ``walktrap`` (the published search's
        partition, used or not), ``status``, ``n_pairs``, ``n_effective`` and the fit indices,
        which the default leaves NaN for BOLD and filtered series.
        A person who cannot be modelled has the status "excluded".
    labels_ : ndarray, shape (N,)
        Subgroups from 1, in the order of ``participants_``; -1 for a person without one.
    similarity_ : DataFrame, shape (N, N), or None
        How alike two people's strengths are or, in the published search, the number of
        significant, equally signed paths that they share; less the smallest value.
    clustering_ : {"exact", "sampled"}
        Past 1,500 people a sample is clustered and the rest join it. ``similarity_`` and
        ``modularity_`` are then the sample's.
    modularity_ : float
        Of the subgroups or, in the published search, of the Walktrap partition.
    subgroup_test_ : SubgroupTest
        ``p_value``, ``supported``, and the ``cause`` of a gap that is due to data quality. With
        ``as_published`` it decides nothing.
    search_, search_note_ : str, and str or None
        The search that ran, and why if the refined one had to give way.
    weights_ : DataFrame
        Everyone's weight on every group and subgroup path. Given subgroups play no part in it.
    reliability_ : DataFrame
        ``first``, ``second``, ``lag`` and ``reliability`` of each column of ``transform``.
    shared_model_ : SharedModel
        What applies to new people. Its ``to_dict`` can be saved as JSON.
    spikes_ : DataFrame
        ``participant_id``, ``run`` and ``time_point`` of each censored spike.
    repairs_ : DataFrame
        What else was mended in the series, such as jumps at joins and the course over the day.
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
    feature_names_in_, n_features_in_ : ndarray of str, and int
        The columns of the series that ``fit`` saw, and their number.

    Notes
    -----
    A pickled model keeps its results, and applies to new people, but does not carry the series.

    References
    ----------
    Gates, K. M., Lane, S. T., Varangis, E., Giovanello, K., and Guskiewicz, K. (2017).
    Unsupervised classification during time-series model building. Multivariate Behavioral
    Research, 52, 129–148.

    Examples
    --------
    >>> from bids_sgimme import SGIMME
    >>> from bids_sgimme.simulate import simulate_sgimme
    >>> sample = simulate_sgimme(n_people=20, n_subgroups=2)
    >>> model = SGIMME().fit(sample.series)
    >>> model.participants_["subgroup"].value_counts().tolist()
    [10, 10]
    >>> model.transform(sample.series).shape
    (20, 135)
    """

    def _intervals(self, ids: list[str]) -> dict[str, float]:
        if isinstance(self.tr, Mapping | pd.Series):
            return {str(name): float(seconds) for name, seconds in self.tr.items()}
        return dict.fromkeys(ids, float(self.tr)) if isinstance(self.tr, Real) else {}

    def fit(
        self,
        series: Series,
        y: None = None,
        *,
        removed_confounds: Any = None,
        motion: Any = None,
        family: Any = None,
        region_networks: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Search everyone's networks.

        Parameters
        ----------
        series : dict or list
            Maps a participant id to a time × variable DataFrame or array, or to a list of
            them, one per run. A plain list of people works too. NaN marks censored values.
        y : None
            Ignored.
        removed_confounds : dict or list, optional
            Arranged like ``series``: the time × regressor tables that have been regressed out of
            them. Tests allow for the lost degrees of freedom, and autoregressions for their
            bias. A number of regressors in place of a table gives only the former.
        motion : dict or list, optional
            Each person's mean displacement. In BOLD, a direction must also show without those who
            moved more than the median.
        family : dict, Series or list, optional
            Each person's family, if some are related. The test of subgroups, held-out folds and
            resampling then keep relatives together.
        region_networks : dict, optional
            Each region's network in an atlas, for ``measures_`` within and between them.
        progress : callable, optional
            Called as ``progress(step, done, total)``; ``total`` is None where it is unknown.

        Returns
        -------
        SGIMME
            The fitted estimator.
        """
        settings = self._settings()
        sample = screened(as_sample(series), settings)
        seed, ids = _seed(self.random_state), sample.ids
        metadata = Metadata(
            labels=_labels(self.confirm_subgroups, ids) if settings.confirmatory else None,
            intervals=self._intervals(ids),
            removed=_removed_by_id(removed_confounds, ids),
            motion=_by_id(motion, ids, "motion"),
            families=align_values(family, ids, "family"),
            atlas=dict({} if region_networks is None else region_networks),
        )
        with workers(self.n_jobs, progress) as pool:
            analysis = analyse(model_data(sample, settings, seed, pool, metadata), pool)
        self._analysis = analysis
        self.feature_names_in_ = np.array(sample.variables, dtype=object)
        self.n_features_in_ = len(sample.variables)
        self.solutions_ = find_solutions(analysis) if settings.multiple_solutions else None
        self.search_, self.search_note_ = analysis.data.settings.search, analysis.data.search_note
        self.spikes_ = spike_table(sample)
        self.exclusions_ = exclusion_table(analysis.data.excluded, "Excluded from the analysis")
        self._keep(analysis, ids)
        return self

    def _keep(self, analysis: Analysis, ids: list[str]) -> None:
        self.__dict__.pop("stability_", None)
        people, similarity = analysis.participants, analysis.similarity
        if analysis.data.excluded and self.scope != "pooled":
            people = people.set_index("participant_id").reindex(ids).reset_index()
            people["status"] = people["status"].fillna("excluded")
            if similarity is not None and analysis.clustering == "exact":
                similarity = similarity.reindex(index=ids, columns=ids)
        self.paths_ = analysis.paths
        self.participants_ = people
        self.labels_ = people["subgroup"].to_numpy(dtype=int, na_value=UNASSIGNED)
        self.similarity_ = similarity
        self.clustering_ = analysis.clustering
        self.modularity_ = analysis.partition.modularity
        self.variables_ = analysis.data.layout.nodes

    def __getstate__(self) -> dict[str, Any]:
        """Leave everyone's series behind."""
        state = dict(super().__getstate__())
        if "_analysis" in state and any(self._analysis.data.people.runs):
            state["_analysis"] = self._analysis.without_series()
        return state

    def _as_modelled(self, series: Series | Sample) -> Sample:
        """Prepare any people's series as ``fit`` did. Whoever cannot be modelled keeps no runs."""
        analysis, sample = self._fitted(), as_sample(series)
        sample = screened(
            with_variables(sample, self.feature_names_in_.tolist()), analysis.data.settings
        )
        ratings = is_diary(sample)
        sample, reasons = as_modelled(sample, analysis.data.settings, self._intervals(sample.ids))
        sample = with_variables(sample, analysis.data.layout.variables)
        inputs = tuple(sample.variables[len(analysis.data.layout.targets) :])
        model = Modelling(lags=analysis.data.layout.lags, exogenous=inputs)
        found = unusable(sample, model, ratings)
        reasons = {sample.ids[k]: why for k, why in found.items()} | reasons
        exclusion_table(reasons, "Cannot be modelled")
        runs = [[] if k in reasons else own for k, own in zip(sample.ids, sample.runs, strict=True)]
        return replace(sample, runs=runs)

    def transform(self, series: Series) -> pd.DataFrame:
        """Give people's strengths on every connection, less those of the fitted group.

        They are not pooled and no label enters them, so they suit tests and classifiers.

        Parameters
        ----------
        series : dict or list
            As for ``fit``; the same people or others.

        Returns
        -------
        DataFrame
            A row per id, in the order given; NaN for whoever cannot be modelled. The columns are
            ``A -- B`` for each pair and, unless the series are BOLD or filtered, ``A -> B`` at
            lag 1. ``reliability_`` describes them.
        """
        sample = self._as_modelled(series)
        description = self._fitted().data.description
        strengths = description.transform(sample).loc[_given_order(series, sample)]
        return strengths - description.group_strengths

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns of ``transform``.

        Parameters
        ----------
        input_features : list of str, optional
            Ignored: the names come from the variables that ``fit`` saw.

        Returns
        -------
        ndarray of str
            One name per connection.
        """
        return np.array(self._fitted().data.description.columns, dtype=object)

    def fit_transform(self, series: Series, y: None = None, **options: Any) -> pd.DataFrame:
        """Fit, and return the same people's strengths.

        Parameters
        ----------
        series : dict or list
            As for ``fit``.
        y : None
            Ignored.
        **options
            Those of ``fit``.

        Returns
        -------
        DataFrame
            As ``transform``.
        """
        return self.fit(series, **options).transform(series)

    def predict_networks(self, series: Series, *, removed_confounds: Any = None) -> pd.DataFrame:
        """Estimate other people's networks, with the fitted sample as their prior.

        Parameters
        ----------
        series : dict or list
            As for ``fit``; one person is enough.
        removed_confounds : dict or list, optional
            As for ``fit``. Give them here if you gave them there.

        Returns
        -------
        DataFrame
            As ``networks_``.
        """
        given = as_sample(series)
        sample = self._as_modelled(given)
        removed = _removed_by_id(None if self.as_published else removed_confounds, given.ids)
        denoising = denoising_of(given, sample.ids, removed)
        return self.shared_model_.networks(sample, denoising=denoising).table(sample.ids)

    def predict(self, series: Series) -> Ints:
        """Assign people to the fitted subgroups, by their strengths.

        Parameters
        ----------
        series : dict or list
            As for ``fit``.

        Returns
        -------
        ndarray, shape (N,)
            Subgroups from 1, in the order given; -1 for whoever cannot be modelled.
        """
        sample = self._as_modelled(series)
        labels = pd.Series(self._fitted().shared_model.predict(sample), sample.ids)
        return labels[_given_order(series, sample)].to_numpy()

    def fit_predict(self, series: Series, y: None = None, **options: Any) -> Ints:
        """Fit, and return the same people's subgroups.

        Parameters
        ----------
        series : dict or list
            As for ``fit``.
        y : None
            Ignored.
        **options
            Those of ``fit``.

        Returns
        -------
        ndarray, shape (N,)
            The values of ``labels_``, in the order given.
        """
        self.fit(series, **options)
        labels = pd.Series(self.labels_, self.participants_["participant_id"])
        order = _given_order(series, as_sample(series))
        return labels.reindex(order, fill_value=UNASSIGNED).to_numpy()

    def predict_proba(self, series: Series) -> pd.DataFrame:
        """Give people's probabilities of the fitted subgroups.

        Parameters
        ----------
        series : dict or list
            As for ``fit``.

        Returns
        -------
        DataFrame
            A row per id, in the order given, and a column per subgroup.
        """
        sample = self._as_modelled(series)
        return self.shared_model_.probabilities(sample).loc[_given_order(series, sample)]

    def score(self, series: Series, y: None = None) -> float:
        """Measure how well the subgroups' networks describe people.

        Parameters
        ----------
        series : dict or list
            As for ``fit``.
        y : None
            Ignored.

        Returns
        -------
        float
            The log-likelihood of a standardised time point given its predictors, as a mean over
            each person's time points and then over people. Higher is better.
        """
        return float(self.shared_model_.log_likelihoods(self._as_modelled(series)).mean())

    def resample(self, n_resamples: int | None = None, *, progress: Progress | None = None) -> Self:
        """Repeat the fitted search on resampled people and time, and set ``stability_``.

        The series must not have been changed since ``fit``.

        Parameters
        ----------
        n_resamples : int, optional
            The default is 100, or down to 20 for large data.
        progress : callable, optional
            As for ``fit``.

        Returns
        -------
        SGIMME
            The estimator itself.
        """
        analysis = self._with_series()
        if n_resamples is not None and n_resamples < 1:
            raise UsageError("Ask for one resample or more.")
        count = n_resamples or analysis.default_resamples()
        with workers(self.n_jobs, progress) as pool:
            self.stability_ = analysis.resample(count, pool)
        return self
