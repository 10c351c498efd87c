"""Predict latent classes from covariates: in three steps, or jointly with the classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, log_softmax, ndtr

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import fdr
from bids_sgimme.mixtures.auxiliary.outcomes import FEWEST, Z95
from bids_sgimme.mixtures.auxiliary.variables import aligned, classification_matrix, coded, occupied
from bids_sgimme.mixtures.fitting.model import MAX_PARAMETERS, FreeParameters, Model
from bids_sgimme.mixtures.fitting.optimize import Objective, inverse_information, quasi_newton
from bids_sgimme.mixtures.fitting.search import Fit, NoFitError
from bids_sgimme.mixtures.profiles.indicators import check_varies

#: Log odds per standard deviation, or its standard error, past which an estimate is infinite.
_RUNAWAY = 25.0

#: From one point to its log-likelihood and gradient.
Likelihood = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class Regression:
    """A multinomial logit of class on covariates."""

    #: One row per class and term. Where ``separated``, no finite estimate exists.
    coefficients: pd.DataFrame
    loglik: float
    n_parameters: int
    #: The covariates that separate some class.
    separated: list[str]
    #: One step only: the largest move of a class mean, in standard deviations.
    shift: float = np.nan
    #: Three steps only: a likelihood-ratio test of each covariate, which survives separation.
    tests: pd.DataFrame | None = None


class Covariates:
    """The standardised covariates of the people who have them all."""

    def __init__(self, frame: pd.DataFrame) -> None:
        columns = []
        self.terms: list[tuple[str, str | None]] = [("intercept", None)]
        self.complete: Flags = frame.notna().all(axis=1).to_numpy()
        if not self.complete.any():
            raise DataError(
                Reason(
                    "nobody has all of the covariates",
                    "Nobody has all of the covariates {names}. Leave one out.",
                    names=Named(", ".join(frame.columns)),
                )
            )
        for name in frame.columns:
            values, levels = coded(frame[name][self.complete], "covariate")
            check_varies(values[:, 0], name, "covariate")
            first = 1 if len(levels) > 1 else 0  # the first category is the baseline
            columns.append(values[:, first:])
            self.terms += [(name, level) for level in levels[first:]]
        raw = np.concatenate(columns, axis=1)
        centre, scale = raw.mean(axis=0), raw.std(axis=0)
        self.z = np.c_[np.ones(len(raw)), (raw - centre) / scale]
        #: From standardised coefficients to the user's.
        self.to_units = np.diag(np.r_[1, 1 / scale])
        self.to_units[0, 1:] = -centre / scale
        pivots = np.abs(np.diag(np.linalg.qr(self.z, mode="r"))) / np.sqrt(len(raw))
        if len(pivots) < len(self.terms) or pivots.min() < 1e-4:
            raise DataError(
                Reason(
                    "a covariate follows from the others",
                    "The covariate {name} follows from the others among the {n} people who have "
                    "them all. Leave one out.",
                    name=Named(self.terms[pivots.argmin()][0]),
                    n=len(raw),
                )
            )

    def log_priors(self, point: Floats, free: Flags) -> Floats:
        """Return person × class log probabilities; only the ``free`` classes have coefficients."""
        logits = np.zeros((len(self.z), len(free)))
        logits[:, free] = self.z @ point.reshape(-1, len(self.terms)).T
        return log_softmax(logits, axis=1)

    def gradient(self, posteriors: Floats, log_priors: Floats, free: Flags) -> Floats:
        """Return the score of the coefficients."""
        return ((posteriors - np.exp(log_priors))[:, free].T @ self.z).ravel()

    def start(self, shares: Floats, free: Flags) -> Floats:
        """Return the coefficients under which the covariates do nothing."""
        return np.outer(np.log(shares[free] / shares[~free]), np.eye(len(self.terms))[0]).ravel()


def wald_columns(estimate: Floats, se: Floats) -> dict[str, Floats]:
    """Return estimates with their 95% intervals and two-sided p values."""
    bounds = {"lower": estimate - Z95 * se, "upper": estimate + Z95 * se}
    return {"estimate": estimate, "se": se, **bounds, "p": 2 * ndtr(-np.abs(estimate / se))}


class Maximum(NamedTuple):
    """The estimates of a regression; the coefficients of the classes come last."""

    point: Floats
    loglik: float
    objective: Objective

    def covariance(self) -> Floats:
        """Return the inverse of the observed information."""
        return inverse_information(self.objective, self.point)


def _maximize(likelihood: Likelihood, start: Floats, n: int) -> Maximum:
    def objective(points: Floats) -> tuple[Floats, Floats]:
        values, gradients = zip(*map(likelihood, points), strict=True)
        return np.array(values), np.array(gradients)

    top = quasi_newton(objective, start[None], n)
    if np.isnan(top.loglik[0]):
        raise NoFitError(
            Reason("the model collapsed", "A class collapsed when the covariates were added.")
        )
    return Maximum(top.theta[0], float(top.loglik[0]), objective)


def _table(design: Covariates, top: Maximum, labels: list[int], method: str) -> pd.DataFrame:
    """Return the coefficients in the user's units; the last label is the reference."""
    size, parts = len(design.terms), []
    count = (len(labels) - 1) * size
    point, covariance = top.point[-count:], top.covariance()[-count:, -count:]
    for k, label in enumerate(labels[:-1]):
        own = slice(k * size, (k + 1) * size)
        lost = ~(np.diag(covariance)[own] < _RUNAWAY**2) | (np.abs(point[own]) > _RUNAWAY)
        lost[0] = lost.any()
        spread = design.to_units @ np.nan_to_num(covariance[own, own]) @ design.to_units.T
        estimate = np.where(lost, np.nan, design.to_units @ point[own])
        se = np.sqrt(np.where(lost, np.nan, np.diag(spread)))
        part = pd.DataFrame(design.terms, columns=["variable", "level"])
        part = part.assign(**{"class": label}, reference=labels[-1], n=len(design.z))
        parts.append(part.assign(**wald_columns(estimate, se), separated=lost))
    table = pd.concat(parts, ignore_index=True)
    table.insert(0, "method", method)
    return table


def _separated(table: pd.DataFrame) -> list[str]:
    slopes = table[table.groupby("class").cumcount() > 0]
    return list(dict.fromkeys(slopes["variable"][slopes["separated"]]))


def _roles(posteriors: pd.DataFrame, reference: int | None) -> tuple[Flags, list[int]]:
    """Return which classes have coefficients, and the labels with the reference last."""
    reference = posteriors.columns[0] if reference is None else reference
    if reference not in posteriors.columns:
        raise UsageError(
            f"The reference class {reference} is not one of {[*posteriors.columns]}.",
            Reason("the reference class is not one of the classes"),
        )
    free = posteriors.columns.to_numpy() != reference
    return free, [*posteriors.columns[free], reference]


def _fit_assigned(
    design: Covariates, evidence: Floats, shares: Floats, free: Flags, zero: Flags | bool = False
) -> Maximum:
    """Fit the third step. ``evidence`` is the chance of each person's assignment in each class."""

    def likelihood(point: Floats) -> tuple[float, Floats]:
        log_priors = design.log_priors(point, free)
        joint = np.exp(log_priors) * evidence + 1e-300
        total = joint.sum(axis=1, keepdims=True)
        gradient = design.gradient(joint / total, log_priors, free)
        return float(np.log(total).sum()), np.where(zero, 0.0, gradient)

    return _maximize(likelihood, design.start(shares, free), len(design.z))


def _tests(design: Covariates, evidence: Floats, shares: Floats, members: Ints) -> pd.DataFrame:
    """Test each covariate by the likelihood ratio, among classes of five or more.

    Nearly any covariate separates a class of a few people, which is no evidence of anything.
    """
    free = np.arange(len(members)) != members.argmax()
    full, rows = _fit_assigned(design, evidence, shares, free).loglik, []
    for name in dict.fromkeys(variable for variable, _ in design.terms[1:]):
        own = [at > 0 and variable == name for at, (variable, _) in enumerate(design.terms)]
        zero = np.outer(members[free] >= FEWEST, own).ravel()
        ratio = max(2 * (full - _fit_assigned(design, evidence, shares, free, zero).loglik), 0.0)
        rows.append((name, len(design.z), ratio if zero.any() else np.nan, zero.sum()))
    table = pd.DataFrame(rows, columns=["variable", "n", "statistic", "df"])
    table["p"] = chdtrc(table["df"], table["statistic"])
    return table.assign(p_fdr=fdr(table["p"]))


def three_step(posteriors: pd.DataFrame, table: Any, reference: int | None = None) -> Regression:
    """Regress assigned classes on covariates, allowing for misclassification (Vermunt, 2010).

    Parameters
    ----------
    posteriors : DataFrame, shape (N, K)
        Each person's class probabilities.
    table : DataFrame or array
        Covariates. Text is coded against its first level. People who lack one are left out.
    reference : int, optional
        The class that the log odds are against; by default the first.
    """
    design = Covariates(aligned(table, posteriors.index)[posteriors.notna().all(axis=1).to_numpy()])
    posteriors = occupied(posteriors)
    free, labels = _roles(posteriors, reference)
    chances = posteriors.to_numpy()
    assigned, shares = chances.argmax(axis=1)[design.complete], chances.mean(axis=0)
    evidence = classification_matrix(chances).T[assigned]
    top = _fit_assigned(design, evidence, shares, free)
    found = _table(design, top, labels, "three_step")
    tests = _tests(design, evidence, shares, np.bincount(assigned, minlength=len(shares)))
    return Regression(found, top.loglik, len(top.point), _separated(found), tests=tests)


def fit_jointly(
    model: Model, theta: Floats, design: Covariates, free: Flags
) -> tuple[FreeParameters, Maximum]:
    """Estimate a model, from ``theta``, together with the regression of its classes.

    The first entries of the maximum's point are those of the free parameters.
    """
    if model.empty(theta).any() or model.n_parameters > MAX_PARAMETERS:
        raise NoFitError(
            Reason(
                "a class is empty, or the model is too large",
                "A joint model takes no empty class, and at most {most:,} parameters.",
                most=MAX_PARAMETERS,
            )
        )
    held = np.zeros(model.slots.shape, bool)
    held[:, 0] = True
    around, shares = FreeParameters(model, theta, held), model.weights(theta)

    def likelihood(point: Floats) -> tuple[float, Floats]:
        log_priors = design.log_priors(point[around.size :], free)
        offsets = np.ascontiguousarray((log_priors - np.log(shares)).T)
        posteriors = np.zeros(offsets.shape)
        step = model.step(around.theta(point[None]), offsets, posteriors)
        slopes = design.gradient(posteriors.T, log_priors, free)
        return step.loglik[0] + model.jacobian, np.r_[around.gradient(step.score)[0], slopes]

    start = np.r_[np.zeros(around.size), design.start(shares, free)]
    return around, _maximize(likelihood, start, model.n)


def one_step(fit: Fit, frame: pd.DataFrame, reference: int | None = None) -> Regression:
    """Estimate the classes and their regression together, from the classes of ``fit``.

    ``frame`` has the covariates in the model's order of people.
    """
    design, classes = Covariates(frame), fit.model.n_classes
    if classes < 2:
        raise NoFitError(Reason("there is one class", "The regression needs two or more classes."))
    model = fit.model.subset(np.flatnonzero(design.complete))
    free, labels = _roles(pd.DataFrame(columns=range(1, classes + 1)), reference)
    around, top = fit_jointly(model, fit.theta, design, free)
    found = _table(design, top, labels, "one_step")
    moved = model.means(around.theta(top.point[None])[0]) - model.means(fit.theta)
    shift = float(np.abs(moved).max())
    return Regression(found, top.loglik, len(top.point), _separated(found), shift)
