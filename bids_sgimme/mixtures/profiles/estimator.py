"""The estimator of latent profiles."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted, validate_data

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.workers import Workers, workers
from bids_sgimme.mixtures.auxiliary.outcomes import Z95
from bids_sgimme.mixtures.estimator import Mixture, by_person, labels_of
from bids_sgimme.mixtures.profiles.indicators import Indicators, as_frame, as_indicators, as_values
from bids_sgimme.mixtures.profiles.model import GaussianModel
from bids_sgimme.mixtures.profiles.restrictions import ByClass, Restrictions
from bids_sgimme.settings.mixtures import PROFILE_STRUCTURES, Profiles


def _is_array(table: Any) -> bool:
    """Say whether the columns have no names. One kind of sparse matrix is a dict."""
    return issparse(table) or not isinstance(table, pd.DataFrame | pd.Series | dict)


class LatentProfiles(Mixture):
    """Find classes of people with like profiles of continuous indicators.

    Parameters
    ----------
    n_classes : int
        Number of profiles.
    structure : {"pooled", "free", "shared_full", "free_full"}
        Within classes: one variance per indicator (mclust's EEI); one per indicator and class
        (VVI); one covariance matrix (EEE); or one per class (VVV).
    n_starts : int
        Random starts.
    standardize : bool
        Give the likelihood, means and variances for z-scores, and take restrictions in them.
    fixed_means : list, optional
        An entry for each of classes 1, 2, ...: a number fixes all of its means, a dict fixes
        some, and None leaves them free. ``[-0.5, 0.5]`` makes two reference profiles.
    fixed_variances : dict or list, optional
        A dict of indicators fixes their variance in every class; a list is by class.
    equal_means : list of dict, optional
        ``[{"classes": [1, 3], "indicators": ["iq"]}]`` ties one mean across two classes.
    reverse : list of str
        Indicators to turn around.
    winsorize : float, optional
        Pull values in to this many standard deviations from the mean.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int or RandomState
        Seed of the starts and of all resampling.

    Attributes
    ----------
    loglik_, aic_, bic_, sabic_, caic_, icl_, entropy_ : float
        Lower criteria are better. Entropy is NaN for one class.
    n_parameters_ : int
    labels_ : ndarray, shape (N,)
        Classes from 1, in the table's order; -1 for a row without values. Classes fall in
        size, except that restricted ones keep their numbers.
    posteriors_ : DataFrame, shape (N, K)
    weights_ : ndarray, shape (K,)
    means_, variances_ : ndarray, shape (K, J)
    covariances_ : ndarray, shape (K, J, J)
    profiles_ : DataFrame
        Each class's means in the table's own units, with 95% intervals.
    classes_ : DataFrame
        Each class's share, members, and their mean posterior.
    modes_ : DataFrame
        Every distinct maximum, best first, with the starts that reached it.
    statistics_ : dict
        The criteria, and the local optima in brief.
    cautions_ : list of str
        What speaks against trusting the fit.
    exclusions_ : DataFrame
        The rows without values.
    indicators_ : list of str
    n_features_in_ : int

    See Also
    --------
    explore_profiles : Chooses the number of profiles, and tests whether they exist.

    References
    ----------
    Arnett and Flaherty (2022). Journal of Neurodevelopmental Disorders.
    doi:10.1186/s11689-022-09454-w

    Examples
    --------
    >>> from bids_sgimme.simulate import simulate_profiles
    >>> table = simulate_profiles().filter(like="x")
    >>> LatentProfiles(n_classes=3, n_starts=20).fit(table).means_.shape
    (3, 5)
    """

    def __init__(
        self,
        n_classes: int = 3,
        *,
        structure: str = "pooled",
        n_starts: int = Profiles.profile_starts,
        standardize: bool = True,
        fixed_means: ByClass | None = None,
        fixed_variances: Mapping[str, float] | ByClass | None = None,
        equal_means: Sequence[Mapping[str, Sequence[Any]]] | None = None,
        reverse: Sequence[str] = (),
        winsorize: float | None = None,
        n_jobs: int | None = 1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_classes = n_classes
        self.structure = structure
        self.n_starts = n_starts
        self.standardize = standardize
        self.fixed_means = fixed_means
        self.fixed_variances = fixed_variances
        self.equal_means = equal_means
        self.reverse = reverse
        self.winsorize = winsorize
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, table: Any) -> Indicators:
        Profiles(winsorize=self.winsorize, standardize_indicators=self.standardize)
        return as_indicators(table, self.standardize, self.reverse, self.winsorize)

    def _smaller_model(self) -> GaussianModel:
        model = self._model
        return GaussianModel(model.data, self.n_classes - 1, self.structure, model.restrictions)

    def _model_of(self, data: Indicators) -> GaussianModel:
        self._check(PROFILE_STRUCTURES)
        given = (self.fixed_means, self.fixed_variances, self.equal_means)
        restrictions = Restrictions(*(() if item is None else item for item in given))  # type: ignore[arg-type]
        return GaussianModel(data, self.n_classes, self.structure, restrictions)

    def fit(self, table: Any, y: None = None) -> Self:
        """Estimate the profiles by maximum likelihood.

        Parameters
        ----------
        table : DataFrame or array, shape (N, J)
            Every column is an indicator, except ``participant_id``. NaN is missing at random.
        y : None
            Ignored.

        Returns
        -------
        LatentProfiles
            The fitted estimator.
        """
        if _is_array(table):
            table = validate_data(self, table, ensure_all_finite=False, ensure_min_samples=2)
        else:
            validate_data(self, as_frame(table), skip_check_array=True)
        with workers(self.n_jobs) as pool:
            self._fit_prepared(self._prepare(table), pool)
        self._warn()
        return self

    def _fit_prepared(self, data: Indicators, pool: Workers) -> Self:
        """Fit indicators that are already checked and scaled, without warnings."""
        self._model = model = self._model_of(data)
        self._search(model, data.rows, data.index, pool)
        self.indicators_, self.n_features_in_ = data.names, len(data.names)
        left = {"participant_id": data.index[self.labels_ == UNASSIGNED].to_list()}
        self.exclusions_ = pd.DataFrame(left).assign(
            excluded="participant", reason="No indicator has a value."
        )
        return self

    def _keep_parameters(self, theta: Floats) -> None:
        model, data = self._model, self._model.data
        self.means_ = data.origin + data.unit * model.means(theta)
        self.variances_ = data.unit**2 * model.variances(theta)
        self.covariances_ = np.outer(data.unit, data.unit) * model.covariances(theta)

    @property
    def classes_(self) -> pd.DataFrame:
        """Each class's share, members, and their mean posterior."""
        return self._classes()

    @property
    def modes_(self) -> pd.DataFrame:
        """A row for each class of each mode; means are z-scores."""
        check_is_fitted(self)
        means = self._model.means(self.solution_.thetas)
        return self._modes(means, [f"z_{name}" for name in self.indicators_])

    @property
    def profiles_(self) -> pd.DataFrame:
        """Each class's means in the table's own units, with 95% intervals."""
        check_is_fitted(self)
        model, theta, data = self._model, self.solution_.theta, self._model.data
        z, variances = model.means(theta), model.variances(theta)
        z_se = np.sqrt(model.means(np.einsum("kee->ke", self.solution_.covariance)))
        mean, se = data.centre + data.scale * z, np.abs(data.scale) * z_se
        columns = {"mean": mean, "se": se, "lower": mean - Z95 * se, "upper": mean + Z95 * se}
        columns |= {"sd": np.abs(data.scale) * np.sqrt(variances), "z": z, "z_se": z_se}
        columns |= {"residual_percent": 100 * variances / model.total}
        table = {
            "class": np.arange(1, len(z) + 1).repeat(model.size),
            "n": self._classes()["n"].to_numpy().repeat(model.size),
            "variable": data.names * len(z),
            **{name: values.ravel() for name, values in columns.items()},
            "fixed": (model.slots[:, 1 : 1 + model.size] < 0).ravel(),
        }
        return pd.DataFrame(table)

    def _model_for(self, table: Any) -> GaussianModel:
        """Return the fitted model, bound to new people on the fitted scale."""
        check_is_fitted(self)
        if _is_array(table):
            values = validate_data(self, table, reset=False, ensure_all_finite=False)
            table = pd.DataFrame(values, columns=self.indicators_)
        frame = as_frame(table)
        if lacking := [name for name in self.indicators_ if name not in frame]:
            raise DataError(f"The table lacks the indicator {lacking[0]}.")
        values = as_values(frame[self.indicators_])
        return self._model.on(self._model.data.rescaled(values, frame.index))

    def predict_proba(self, table: Any) -> Floats:
        """Return the class probabilities of new people.

        Parameters
        ----------
        table : DataFrame or array, shape (N, J)
            The indicators that were fitted.

        Returns
        -------
        ndarray, shape (N, K)
            NaN for a row without values.
        """
        model = self._model_for(table)
        chances = model.posteriors(self.solution_.theta)
        return by_person(chances, model.data.rows, model.data.index).to_numpy()

    def transform(self, table: Any) -> Floats:
        """Return the class probabilities, as features for a pipeline.

        Parameters
        ----------
        table : DataFrame or array, shape (N, J)
            The indicators that were fitted.

        Returns
        -------
        ndarray, shape (N, K)
            As for ``predict_proba``.
        """
        return self.predict_proba(table)

    def predict(self, table: Any) -> Ints:
        """Return the likeliest class of new people.

        Parameters
        ----------
        table : DataFrame or array, shape (N, J)
            The indicators that were fitted.

        Returns
        -------
        ndarray, shape (N,)
            Classes from 1; -1 for a row without values.
        """
        return labels_of(pd.DataFrame(self.predict_proba(table)))

    def score(self, table: Any, y: None = None) -> float:
        """Return the mean log-likelihood per person, in the units of ``loglik_``.

        With ``standardize`` those are the fitted sample's z-scores.

        Parameters
        ----------
        table : DataFrame or array, shape (N, J)
            The indicators that were fitted.
        y : None
            Ignored.

        Returns
        -------
        float
            Higher is better. Rows without values do not count.
        """
        return self._mean_loglik(self._model_for(table))

    def loglik_at(
        self, table: Any, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
    ) -> float:
        """Return the log-likelihood at given parameters, such as another program's.

        Parameters
        ----------
        table : DataFrame or array, shape (N, J)
            As for ``fit``.
        weights, means : array
            Shaped as ``weights_`` and ``means_``.
        variances : array
            Shaped as ``variances_``, or as ``covariances_`` for a full structure.

        Returns
        -------
        float
            Summed over people.
        """
        model = self._model_of(data := self._prepare(table))
        units = np.outer(data.unit, data.unit) if model.full else data.unit**2
        try:
            spread = (np.asarray(variances) / units).reshape(self.n_classes, -1)
            theta = np.c_[weights, (np.asarray(means) - data.origin) / data.unit, spread]
            theta = theta.reshape(1, *model.slots.shape)
        except ValueError:
            raise UsageError("The parameters do not have the shapes of this model's.") from None
        model.floors = np.full(model.size, 1e-300)
        return float(model.step(theta).loglik[0] + model.jacobian)
