"""What the estimators of profiles and of trajectories have in common."""

import copy
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.workers import Workers, workers
from bids_sgimme.mixtures.auxiliary.outcomes import Comparison, compare_outcomes
from bids_sgimme.mixtures.auxiliary.regression import Regression, one_step, three_step
from bids_sgimme.mixtures.auxiliary.variables import aligned
from bids_sgimme.mixtures.fitting.bootstrap import BootstrapTest, bootstrap_test
from bids_sgimme.mixtures.fitting.model import Model
from bids_sgimme.mixtures.fitting.search import Fit, search


def by_person(posteriors: Floats, rows: Ints, people: "pd.Index") -> pd.DataFrame:
    """Put a model's posteriors in the user's order, with NaN for those it left out."""
    table = np.full((len(people), posteriors.shape[1]), np.nan)
    table[rows] = posteriors
    return pd.DataFrame(table, index=people, columns=range(1, table.shape[1] + 1))


def labels_of(posteriors: pd.DataFrame) -> Ints:
    """Return the likeliest classes, from 1."""
    chances = posteriors.to_numpy()
    return np.where(np.isnan(chances[:, 0]), UNASSIGNED, chances.argmax(axis=1) + 1)


class Mixture(ClusterMixin, TransformerMixin, BaseEstimator):
    """A fitted mixture's criteria, its classification, and its ties to other variables."""

    n_classes: int
    structure: str
    n_starts: int
    n_jobs: int | None
    random_state: int | np.random.RandomState | None
    exclusions_: pd.DataFrame

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check(self, structures: tuple[str, ...]) -> None:
        if self.structure not in structures:
            raise UsageError(
                f"structure must be one of {', '.join(structures)}, not {self.structure!r}."
            )
        for name, value in (("n_classes", self.n_classes), ("n_starts", self.n_starts)):
            if not (isinstance(value, Integral) and 1 <= int(value) <= 100_000):
                raise UsageError(f"{name} must be a whole number from 1 to 100,000, not {value!r}.")

    def _search(self, model: Model, rows: Ints, people: "pd.Index", pool: Workers) -> None:
        """Fit a model whose people are these ``rows`` of ``people``, and set the attributes."""
        state = self.random_state
        self._seed = state.randint(2**31 - 1) if isinstance(state, np.random.RandomState) else state
        self._adopt(search(model, self.n_starts, self._seed, pool), rows, people)

    def _adopt(self, fit: Fit, rows: Ints, people: "pd.Index") -> None:
        self.solution_, self._rows = fit, rows
        self.statistics_ = found = fit.statistics
        self.loglik_, self.n_parameters_ = fit.loglik, fit.model.n_parameters
        self.aic_, self.bic_, self.sabic_ = found["aic"], found["bic"], found["sabic"]
        self.caic_, self.icl_, self.entropy_ = found["caic"], found["icl"], found["entropy"]
        self.weights_ = fit.model.weights(fit.theta)
        self.posteriors_ = by_person(fit.posteriors(), rows, people)
        self.labels_ = labels_of(self.posteriors_)
        self.cautions_ = fit.flaws + fit.doubts
        self._keep_parameters(fit.theta)

    def _keep_parameters(self, theta: Floats) -> None:
        """Set the attributes that hold the parameters in the user's units."""
        raise NotImplementedError

    def _smaller_model(self) -> Model:
        """Return the model of the same data with one class fewer."""
        raise NotImplementedError

    def _at_mode(self, rank: int) -> Self:
        """Return a copy that describes another local optimum."""
        other = copy.copy(self)
        other._adopt(replace(self.solution_, rank=rank), self._rows, self.posteriors_.index)
        return other

    def _warn(self) -> None:
        if len(left := self.exclusions_):
            shown = "\n".join(left["participant_id"].astype(str)[:10] + ": " + left["reason"][:10])
            warnings.warn(f"{len(left)} left out (see exclusions_):\n{shown}", stacklevel=3)
        if flaws := self.solution_.flaws:
            warnings.warn(
                f"The data may not hold {self.n_classes} classes: {'; '.join(flaws)}.", stacklevel=3
            )

    def _classes(self) -> pd.DataFrame:
        """Return each class's share, its expected and assigned members, and their certainty."""
        check_is_fitted(self)
        chances = self.posteriors_.dropna()
        members = chances.max(axis=1).groupby(chances.to_numpy().argmax(axis=1))
        table = pd.DataFrame({"class": chances.columns, "share": self.weights_})
        table["expected"] = table["share"] * len(chances)
        table["n"] = members.size().reindex(table.index, fill_value=0)
        return table.assign(certainty=members.mean())

    def _modes(self, means: Floats, names: list[str]) -> pd.DataFrame:
        """Return a row per mode and class, given mode × class × column means."""
        modes, classes = self.solution_.modes, self.n_classes
        table = {
            "mode": np.arange(1, len(modes) + 1).repeat(classes),
            "loglik": np.repeat([mode.loglik for mode in modes], classes),
            "starts": np.repeat([mode.starts for mode in modes], classes),
            "class": np.tile(np.arange(1, classes + 1), len(modes)),
            "share": self.solution_.model.weights(self.solution_.thetas).ravel(),
        }
        return pd.DataFrame(table | dict(zip(names, means.reshape(-1, len(names)).T, strict=True)))

    def _mean_loglik(self, model: Model) -> float:
        if not model.n:
            raise DataError("Nobody in the table has a value, so there is nothing to score.")
        return float(model.step(self.solution_.theta[None]).loglik[0] + model.jacobian) / model.n

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns that ``transform`` returns.

        Parameters
        ----------
        input_features : list of str, optional
            Ignored.

        Returns
        -------
        ndarray, shape (K,)
            ``posterior_1``, ``posterior_2`` and so on.
        """
        check_is_fitted(self)
        return np.array([f"posterior_{label}" for label in self.posteriors_.columns], object)

    def bootstrap_test(self, n_replicates: int = 99) -> BootstrapTest:
        """Test this number of classes against one fewer, by the bootstrap likelihood ratio.

        The null is a mixture of normals, so skew alone makes it reject.

        Parameters
        ----------
        n_replicates : int
            The most samples to draw from the model with a class fewer. Drawing stops once the
            test can no longer reject at 5%.

        Returns
        -------
        BootstrapTest
            With ``statistic`` and ``p_value``.
        """
        check_is_fitted(self)
        if self.n_classes < 2 or n_replicates < 1:
            raise UsageError("The test needs replicates, and a class that can be taken away.")
        with workers(self.n_jobs) as pool:
            null = search(self._smaller_model(), self.n_starts, self._seed, pool)
            return bootstrap_test(null, self.solution_, n_replicates, self._seed, pool)

    def compare(self, outcomes: Any, method: str = "bch", n_draws: int = 20) -> Comparison:
        """Compare outcomes between the classes.

        Parameters
        ----------
        outcomes : DataFrame or array
            Matched to people by ``participant_id`` or by index; an array is in the order of
            ``labels_``. Text is compared as proportions of its levels.
        method : {"bch", "draws"}
            BCH corrects for misclassification. Pseudo-class draws shrink real differences.
        n_draws : int
            Pseudo-class draws.

        Returns
        -------
        Comparison
            The tables ``means``, ``contrasts`` and ``tests``.
        """
        check_is_fitted(self)
        return compare_outcomes(self.posteriors_, outcomes, method, n_draws, self._seed)

    def regress(
        self, covariates: Any, method: str = "three_step", reference: int | None = None
    ) -> Regression:
        """Predict the classes from covariates, and detect separation.

        Parameters
        ----------
        covariates : DataFrame or array
            As for ``compare``. People who lack a covariate are left out.
        method : {"three_step", "one_step"}
            Three steps keep the classes as they are. One step estimates them anew with the
            covariates, which is latent class regression.
        reference : int, optional
            The class that the log odds are against; by default the first.

        Returns
        -------
        Regression
            The table ``coefficients``, and the covariates that are ``separated``.
        """
        check_is_fitted(self)
        if method == "three_step":
            return three_step(self.posteriors_, covariates, reference)
        if method != "one_step":
            raise UsageError(f"method must be 'three_step' or 'one_step', not {method!r}.")
        frame = aligned(covariates, self.posteriors_.index)
        return one_step(self.solution_, frame.iloc[self._rows], reference)
