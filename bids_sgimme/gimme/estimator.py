"""The scikit-learn face of S-GIMME."""

import warnings
from dataclasses import fields
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin

from bids_sgimme.errors import UsageError
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.evidence.stability import default_resamples
from bids_sgimme.gimme.search import UNASSIGNED
from bids_sgimme.series import Series, as_sample
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.workers import SERIAL, Progress, workers


class SGIMME(ClusterMixin, BaseEstimator):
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
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int
        Seed of all resampling.

    Attributes
    ----------
    paths_ : DataFrame
        One row per person and path: ``participant_id``, ``source``, ``target``, ``lag`` (0
        or 1), ``level``, ``beta`` in the data's units, and ``beta_std`` with its ``se``, ``z``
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
    modularity_ : float
        Of the Walktrap partition.
    subgroup_test_ : SubgroupTest
        ``p_value`` and ``supported``. With ``as_published`` it decides nothing.
    weights_ : DataFrame
        Everyone's weight on every group and subgroup path, for comparisons between people.
    stability_ : Stability
        Set by ``resample``.
    exclusions_ : DataFrame
        ``participant_id`` and ``reason`` of each excluded person.
    variables_ : list of str
        The regions; V1, V2, ... for arrays.
    """

    def __init__(
        self,
        *,
        subgroups: bool = Gimme.subgroups,
        search: str = Gimme.search,
        as_published: bool = Gimme.as_published,
        similarity: str = Gimme.similarity,
        stop: str = Gimme.stop,
        group_cutoff: float = Gimme.group_cutoff,
        subgroup_cutoff: float = Gimme.subgroup_cutoff,
        alpha: float = Gimme.alpha,
        n_jobs: int | None = 1,
        random_state: int | None = 0,
    ) -> None:
        self.subgroups = subgroups
        self.search = search
        self.as_published = as_published
        self.similarity = similarity
        self.stop = stop
        self.group_cutoff = group_cutoff
        self.subgroup_cutoff = subgroup_cutoff
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.random_state = random_state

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
        settings = Gimme(**{s.name: getattr(self, s.name, s.default) for s in fields(Gimme)})
        sample = as_sample(series)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = int(np.random.default_rng(seed).integers(2**32))
        with workers(self.n_jobs, progress) as pool:
            analysis = Analysis(sample, settings, seed, pool)
            analysis.search_group()
            analysis.find_subgroups()
            result = analysis.finish()
        analysis.workers, self._analysis = SERIAL, analysis
        self.__dict__.pop("stability_", None)
        people, similarity = result.participants, result.similarity
        if result.excluded:
            listed = "\n".join(f"{name}: {why}" for name, why in result.excluded.items())
            warnings.warn(f"Excluded from the analysis:\n{listed}", stacklevel=2)
            people = people.set_index("participant_id").reindex(sample.ids).reset_index()
            people["status"] = people["status"].fillna("excluded")
            if similarity is not None:
                similarity = similarity.reindex(index=sample.ids, columns=sample.ids)
        self.paths_ = result.paths
        self.participants_ = people
        self.labels_ = people["subgroup"].to_numpy(dtype=int, na_value=UNASSIGNED)
        self.similarity_ = similarity
        self.modularity_ = result.modularity
        self.exclusions_ = pd.DataFrame(
            {"participant_id": list(result.excluded), "reason": list(result.excluded.values())}
        )
        self.variables_ = result.variables
        return self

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
        count = n_resamples or default_resamples(len(analysis.sample.ids), len(self.variables_))
        try:
            with workers(self.n_jobs, progress) as analysis.workers:
                self.stability_ = analysis.resample(count)
        finally:
            analysis.workers = SERIAL
        return self
