"""The estimator of growth mixtures."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.workers import Workers, workers
from bids_sgimme.mixtures.auxiliary.outcomes import Z95
from bids_sgimme.mixtures.estimator import Mixture, by_person, labels_of
from bids_sgimme.mixtures.growth.model import GrowthModel, VisitSums
from bids_sgimme.mixtures.growth.visits import Visits, as_visits, from_wide
from bids_sgimme.settings.mixtures import GROWTH_STRUCTURES, Growth


class GrowthMixture(Mixture):
    """Find classes of people with like straight-line trajectories.

    Each person has their own visit times, and may miss visits.

    Parameters
    ----------
    n_classes : int
        Number of classes.
    structure : {"shared", "free", "free_random", "lcga"}
        People's intercepts and slopes vary about their class's with covariance Ψ, and visits
        about a person's line with variance σ². Classes share both; share neither; share only
        σ²; or have no Ψ and share σ².
    n_starts : int
        Random starts.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int or RandomState
        Seed of the starts and of all resampling.

    Attributes
    ----------
    loglik_, aic_, bic_, sabic_, caic_, icl_, entropy_ : float
        Lower criteria are better; their sample size is the number of people.
    n_parameters_ : int
    n_features_in_ : int
    ids_ : Index
        The people, in the order in which they first appear.
    labels_ : ndarray, shape (N,)
        Classes from 1, largest first, in the order of ``ids_``; -1 for a person without a
        usable visit.
    posteriors_ : DataFrame, shape (N, K)
    weights_ : ndarray, shape (K,)
    means_ : ndarray, shape (K, 2)
        Intercept at time 0, and slope.
    psi_ : ndarray, shape (K, 2, 2)
    residual_variances_ : ndarray, shape (K,)
    classes_ : DataFrame
        Each class's size and line, with 95% intervals, and its ``first_level`` and ``last_level``
        at the earliest and the latest observed time.
    modes_ : DataFrame
        Every distinct maximum, best first, with the starts that reached it.
    statistics_ : dict
        The criteria, and the local optima in brief.
    cautions_ : list of str
        What speaks against trusting the fit.
    exclusions_ : DataFrame
        People without a usable visit, and values without a time.

    See Also
    --------
    compare_trajectories : Chooses the number of classes, and tests whether they exist.

    References
    ----------
    Martin and von Oertzen (2015). Structural Equation Modeling 22(2), 264–275.

    Examples
    --------
    >>> from bids_sgimme.simulate import simulate_trajectories
    >>> model = GrowthMixture(n_classes=2, n_starts=10).fit(simulate_trajectories())
    >>> model.posteriors_.shape
    (300, 2)
    """

    def __init__(
        self,
        n_classes: int = 2,
        *,
        structure: str = "shared",
        n_starts: int = Growth.growth_starts,
        n_jobs: int | None = 1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_classes = n_classes
        self.structure = structure
        self.n_starts = n_starts
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _visits(self, long: Any, id: str, time: str, outcome: str, to_fit: bool) -> Visits:
        if isinstance(long, pd.DataFrame):
            if to_fit:
                validate_data(self, long.rename(columns=str), skip_check_array=True)
            return as_visits(long, id, time, outcome, to_fit=to_fit)
        least = 2 if to_fit else 1
        sizes = {"ensure_min_samples": least, "ensure_min_features": least}
        values = validate_data(self, long, reset=to_fit, ensure_all_finite=False, **sizes)
        return as_visits(from_wide(values), "participant_id", "time", "y", to_fit=to_fit)

    def fit(
        self,
        long: Any,
        y: None = None,
        *,
        id: str = "participant_id",
        time: str = "time",
        outcome: str = "y",
    ) -> Self:
        """Estimate the classes by maximum likelihood.

        Parameters
        ----------
        long : DataFrame or array
            One row per visit. An array is person × visit, at the times 0, 1, 2 and so on.
        y : None
            Ignored.
        id, time, outcome : str
            The names of the table's columns.

        Returns
        -------
        GrowthMixture
            The fitted estimator.
        """
        visits = self._visits(long, id, time, outcome, to_fit=True)
        with workers(self.n_jobs) as pool:
            self._fit_prepared(visits, pool)
        self._warn()
        return self

    def _fit_prepared(self, visits: Visits, pool: Workers) -> Self:
        """Fit visits that are already checked, without warnings."""
        self._check(GROWTH_STRUCTURES)
        self._model = model = GrowthModel(VisitSums(visits), self.n_classes, self.structure)
        self._search(model, visits.given_rows(model.data.rows), visits.ids_as_given, pool)
        self._span = visits.time.min(), visits.time.max()
        self.ids_, self.exclusions_ = visits.ids_as_given, visits.exclusions()
        return self

    def _keep_parameters(self, theta: Floats) -> None:
        self.means_, self.psi_, self.residual_variances_ = self._model.in_units(theta)

    def fit_predict(self, long: Any, y: None = None, **columns: str) -> Ints:
        """Fit, and return ``labels_``.

        Parameters
        ----------
        long : DataFrame
            One row per visit.
        y : None
            Ignored.
        **columns : str
            ``id``, ``time`` and ``outcome``, as for ``fit``.

        Returns
        -------
        ndarray, shape (N,)
            Classes from 1, in the order of ``ids_``.
        """
        return self.fit(long, **columns).labels_

    @property
    def classes_(self) -> pd.DataFrame:
        """Each class's size and line, with 95% intervals."""
        table, to_units = self._classes(), self._model.data.to_units
        covariance = to_units @ self.solution_.covariance[:, 1:3, 1:3] @ to_units.T
        for j, name in enumerate(("intercept", "slope")):
            mean, se = self.means_[:, j], np.sqrt(covariance[:, j, j])
            table[name], table[f"{name}_se"] = mean, se
            table[f"{name}_lower"], table[f"{name}_upper"] = mean - Z95 * se, mean + Z95 * se
        return table.assign(
            first_level=self.means_ @ [1, self._span[0]],
            last_level=self.means_ @ [1, self._span[1]],
            intercept_variance=self.psi_[:, 0, 0],
            slope_variance=self.psi_[:, 1, 1],
            covariance=self.psi_[:, 0, 1],
            residual_variance=self.residual_variances_,
        )

    @property
    def modes_(self) -> pd.DataFrame:
        """A row for each class of each mode."""
        check_is_fitted(self)
        means = np.array([self._model.in_units(theta)[0] for theta in self.solution_.thetas])
        return self._modes(means, ["intercept", "slope"])

    def predict_proba(
        self, long: Any, *, id: str = "participant_id", time: str = "time", outcome: str = "y"
    ) -> pd.DataFrame:
        """Return the class probabilities of new people.

        Parameters
        ----------
        long : DataFrame
            One row per visit.
        id, time, outcome : str
            The names of its columns.

        Returns
        -------
        DataFrame, shape (N, K)
            By id, in the order given; NaN for a person without a usable visit.
        """
        check_is_fitted(self)
        visits = self._visits(long, id, time, outcome, to_fit=False)
        data = VisitSums(visits, self._model.data)
        chances = self._model.on(data).posteriors(self.solution_.theta)
        return by_person(chances, visits.given_rows(data.rows), visits.ids_as_given)

    def transform(self, long: Any, **columns: str) -> pd.DataFrame | Floats:
        """Return the class probabilities, as features for a pipeline.

        Parameters
        ----------
        long : DataFrame or array
            As for ``fit``.
        **columns : str
            ``id``, ``time`` and ``outcome``, as for ``fit``.

        Returns
        -------
        DataFrame or ndarray, shape (N, K)
            A row per person, in the order given; indexed by id if ``long`` is a DataFrame.
        """
        chances = self.predict_proba(long, **columns)
        return chances.add_prefix("posterior_") if hasattr(long, "columns") else chances.to_numpy()

    def fit_transform(self, long: Any, y: None = None, **columns: str) -> pd.DataFrame | Floats:
        """Fit, and return the class probabilities.

        Parameters
        ----------
        long : DataFrame or array
            As for ``fit``.
        y : None
            Ignored.
        **columns : str
            ``id``, ``time`` and ``outcome``, as for ``fit``.

        Returns
        -------
        DataFrame or ndarray, shape (N, K)
            As for ``transform``.
        """
        return self.fit(long, **columns).transform(long, **columns)

    def predict(self, long: Any, **columns: str) -> Ints:
        """Return the likeliest class of new people.

        Parameters
        ----------
        long : DataFrame
            One row per visit.
        **columns : str
            ``id``, ``time`` and ``outcome``, as for ``fit``.

        Returns
        -------
        ndarray, shape (N,)
            Classes from 1, in the order given; -1 without a usable visit.
        """
        return labels_of(self.predict_proba(long, **columns))

    def score(
        self,
        long: Any,
        y: None = None,
        *,
        id: str = "participant_id",
        time: str = "time",
        outcome: str = "y",
    ) -> float:
        """Return the mean log-likelihood per person.

        Parameters
        ----------
        long : DataFrame
            One row per visit.
        y : None
            Ignored.
        id, time, outcome : str
            The names of its columns.

        Returns
        -------
        float
            Higher is better. People without a usable visit do not count.
        """
        check_is_fitted(self)
        data = VisitSums(self._visits(long, id, time, outcome, to_fit=False), self._model.data)
        return self._mean_loglik(self._model.on(data))

    def loglik_at(
        self,
        long: Any,
        weights: ArrayLike,
        means: ArrayLike,
        psi: ArrayLike,
        residual_variances: ArrayLike,
        *,
        id: str = "participant_id",
        time: str = "time",
        outcome: str = "y",
    ) -> float:
        """Return the log-likelihood at given parameters, such as another program's.

        Parameters
        ----------
        long : DataFrame
            One row per visit.
        weights, means, psi, residual_variances : array
            Shaped as the attributes of those names.
        id, time, outcome : str
            The names of its columns.

        Returns
        -------
        float
            Summed over people.
        """
        self._check(GROWTH_STRUCTURES)
        data = VisitSums(as_visits(long, id, time, outcome))
        model = GrowthModel(data, self.n_classes, self.structure)
        try:
            given = (np.asarray(v, float) for v in (weights, means, psi, residual_variances))
            theta = model.from_units(*given).reshape(1, *model.slots.shape)
        except (ValueError, IndexError):
            raise UsageError("The parameters do not have the shapes of this model's.") from None
        return float(model.step(theta).loglik[0] + model.jacobian)
