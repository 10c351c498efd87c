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
from bids_sgimme.mixtures.auxiliary.variables import aligned
from bids_sgimme.mixtures.estimator import Mixture, by_person, labels_of
from bids_sgimme.mixtures.growth.curves import TERMS
from bids_sgimme.mixtures.growth.model import GrowthData, GrowthModel
from bids_sgimme.mixtures.growth.tables import GrowthEffects, class_levels, growth_effects
from bids_sgimme.mixtures.growth.visits import Visits, as_visits, from_wide
from bids_sgimme.settings.mixtures import GROWTH_STRUCTURES, Growth


class GrowthMixture(Mixture):
    """Find classes of people whose measure changes alike over time.

    Each person has their own visit times, and may miss visits.

    Parameters
    ----------
    n_classes : int
        Number of classes. With one, this is a latent growth model.
    curve : {"linear", "quadratic", "spline"}
        The shape of each class's mean. The spline is a natural cubic one with 3 degrees of freedom.
    structure : {"shared", "free", "free_random", "lcga"}
        People's intercepts and slopes vary about their class's with covariance Ψ, and visits
        about a person's own curve with variance σ². Classes share both; share neither; share only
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
    means_ : ndarray, shape (K, T)
        The intercept and the slope at time 0, then a quadratic term or the spline's two.
    psi_ : ndarray, shape (K, 2, 2)
    residual_variances_ : ndarray, shape (K,)
    classes_ : DataFrame
        Each class's size and coefficients, with 95% intervals, and the first and last of its
        ``levels_``.
    levels_ : DataFrame
        Each class's mean, with a 95% interval, at the times at which that class was seen.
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
        curve: str = "linear",
        structure: str = "shared",
        n_starts: int = Growth.growth_starts,
        n_jobs: int | None = 1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_classes = n_classes
        self.curve = curve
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

    def _model_of(self, visits: Visits) -> GrowthModel:
        self._check(GROWTH_STRUCTURES)
        if self.curve not in TERMS:
            raise UsageError(f"curve must be one of {', '.join(TERMS)}, not {self.curve!r}.")
        return GrowthModel(GrowthData.of(visits, self.curve), self.n_classes, self.structure)

    def _smaller_model(self) -> GrowthModel:
        return GrowthModel(self._model.data, self.n_classes - 1, self.structure)

    def _fit_prepared(self, visits: Visits, pool: Workers) -> Self:
        """Fit visits that are already checked, without warnings."""
        self._model = model = self._model_of(visits)
        self._search(model, visits.given_rows(model.data.rows), visits.ids_as_given, pool)
        self._times = visits.time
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
        return self.fit(long, None, **columns).labels_

    @property
    def levels_(self) -> pd.DataFrame:
        """Each class's mean, with a 95% interval, at the times at which that class was seen."""
        check_is_fitted(self)
        return class_levels(self._model, self.solution_, self._times)

    @property
    def classes_(self) -> pd.DataFrame:
        """Each class's size and coefficients, with 95% intervals."""
        table, model = self._classes(), self._model
        covariance = self.solution_.covariance[:, model.curve_entries][:, :, model.curve_entries]
        covariance = model.to_units @ covariance @ model.to_units.T
        for j, name in enumerate(TERMS[self.curve]):
            mean, se = self.means_[:, j], np.sqrt(covariance[:, j, j])
            table[name], table[f"{name}_se"] = mean, se
            table[f"{name}_lower"], table[f"{name}_upper"] = mean - Z95 * se, mean + Z95 * se
        levels = self.levels_.groupby("class")[["time", "mean"]]
        for end, own in (("first", levels.first()), ("last", levels.last())):
            table = table.join(own.set_axis([f"{end}_time", f"{end}_level"], axis=1), on="class")
        return table.assign(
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
        return self._modes(means, list(TERMS[self.curve]))

    def covariate_effects(self, covariates: Any, predictors: Any = None) -> GrowthEffects:
        """Estimate how covariates act on the intercept and the slope, alike in every class.

        The classes are estimated anew with them, starting from this fit.

        Parameters
        ----------
        covariates : DataFrame or array
            One row per person, as for ``compare``. People who lack a covariate are left out.
        predictors : DataFrame or array, optional
            What predicts the class in that model. By default the covariates do, so that a
            difference between the classes is not mistaken for an effect within them.

        Returns
        -------
        GrowthEffects
            The table ``effects``, and the model's ``loglik`` and ``n_parameters``.
        """
        check_is_fitted(self)
        tables = (covariates, covariates if predictors is None else predictors)
        own = (aligned(table, self.ids_).iloc[self._rows] for table in tables)
        return growth_effects(self._model, self.solution_.theta, *own)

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
        data = self._model.data.rescaled(visits)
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
        return self.fit(long, None, **columns).transform(long, **columns)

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
        data = self._model.data.rescaled(self._visits(long, id, time, outcome, to_fit=False))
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
        model = self._model_of(as_visits(long, id, time, outcome))
        try:
            given = (np.asarray(v, float) for v in (weights, means, psi, residual_variances))
            theta = model.from_units(*given).reshape(1, *model.slots.shape)
        except (ValueError, IndexError):
            raise UsageError("The parameters do not have the shapes of this model's.") from None
        return float(model.step(theta).loglik[0] + model.jacobian)
