"""Predict latent classes from covariates: in three steps, or jointly with the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use
from scipy.special import log_softmax

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.mixtures.auxiliary.outcomes import Z95
from bids_sgimme.mixtures.auxiliary.variables import aligned, classification_matrix, coded, occupied
from bids_sgimme.mixtures.fitting.model import MAX_PARAMETERS, FreeParameters
from bids_sgimme.mixtures.fitting.optimize import Objective, inverse_information, quasi_newton
from bids_sgimme.mixtures.fitting.search import Fit, NoFitError
from bids_sgimme.mixtures.profiles.indicators import check_varies

#: Log odds per standard deviation, or its standard error, past which an estimate is infinite.
_RUNAWAY = 25.0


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


class _Design:
    """The standardised covariates of the people who have them all."""

    def __init__(self, frame: pd.DataFrame) -> None:
        columns = []
        self.terms: list[tuple[str, str | None]] = [("intercept", None)]
        self.complete: Flags = frame.notna().all(axis=1).to_numpy()
        if not self.complete.any():
            raise DataError(f"Nobody has all of the covariates {', '.join(frame.columns)}.")
        for name in frame.columns:
            values, levels = coded(frame[name][self.complete], "covariate")
            check_varies(values[:, 0], name, "covariate")
            columns.append(values[:, len(levels) > 1 :])
            self.terms += [(name, level) for level in levels[len(levels) > 1 :]]
        raw = np.concatenate(columns, axis=1)
        centre, scale = raw.mean(axis=0), raw.std(axis=0)
        self.z = np.c_[np.ones(len(raw)), (raw - centre) / scale]
        #: From standardised coefficients to the user's.
        self.to_units = np.diag(np.r_[1, 1 / scale])
        self.to_units[0, 1:] = -centre / scale
        pivots = np.abs(np.diag(np.linalg.qr(self.z, mode="r"))) / np.sqrt(len(raw))
        if len(pivots) < len(self.terms) or pivots.min() < 1e-4:
            raise DataError(
                f"The covariate {self.terms[pivots.argmin()][0]} follows from the others among "
                f"the {len(raw)} people who have them all. Leave one out."
            )

    def log_priors(self, point: Floats, free: Flags) -> Floats:
        """Return person × class log probabilities; only the ``free`` classes have coefficients."""
        logits = np.zeros((len(self.z), len(free)))
        logits[:, free] = self.z @ point.reshape(free.sum(), -1).T
        return log_softmax(logits, axis=1)

    def gradient(self, posteriors: Floats, log_priors: Floats, free: Flags) -> Floats:
        """Return the score of the coefficients."""
        return ((posteriors - np.exp(log_priors))[:, free].T @ self.z).ravel()

    def start(self, shares: Floats, free: Flags) -> Floats:
        """Return the coefficients under which the covariates do nothing."""
        return np.outer(np.log(shares[free] / shares[~free]), np.eye(len(self.terms))[0]).ravel()


def _table(design: _Design, point: Floats, covariance: Floats, labels: list[int]) -> pd.DataFrame:
    """Return the coefficients in the user's units; the last label is the reference."""
    size, parts = len(design.terms), []
    for k, label in enumerate(labels[:-1]):
        own = slice(k * size, (k + 1) * size)
        lost = ~(np.diag(covariance)[own] < _RUNAWAY**2) | (np.abs(point[own]) > _RUNAWAY)
        lost[0] = lost.any()
        spread = design.to_units @ np.nan_to_num(covariance[own, own]) @ design.to_units.T
        b = np.where(lost, np.nan, design.to_units @ point[own])
        se = np.sqrt(np.where(lost, np.nan, np.diag(spread)))
        part = pd.DataFrame(design.terms, columns=["variable", "level"])
        part = part.assign(**{"class": label}, reference=labels[-1], n=len(design.z), estimate=b)
        part = part.assign(se=se, lower=b - Z95 * se, upper=b + Z95 * se)
        parts.append(part.assign(p=2 * scipy.stats.norm.sf(np.abs(b / se)), separated=lost))
    return pd.concat(parts, ignore_index=True)


def _solve(
    single: Any, start: Floats, design: _Design, labels: list[int], method: str
) -> tuple[pd.DataFrame, float, Floats]:
    """Maximise a function of one point, whose last entries are the coefficients."""

    def many(points: Floats) -> tuple[Floats, Floats]:
        values, gradients = zip(*map(single, points), strict=True)
        return np.array(values), np.array(gradients)

    objective: Objective = many
    top = quasi_newton(objective, start[None], len(design.z))
    if np.isnan(top.loglik[0]):
        raise NoFitError("A class collapsed when the covariates were added. Use three steps.")
    count = (len(labels) - 1) * len(design.terms)
    covariance = inverse_information(objective, top.theta[0])[-count:, -count:]
    table = _table(design, top.theta[0, -count:], covariance, labels)
    table.insert(0, "method", method)
    return table, float(top.loglik[0]), top.theta[0, :-count]


def _separated(table: pd.DataFrame) -> list[str]:
    slopes = table[table.groupby("class").cumcount() > 0]
    return list(dict.fromkeys(slopes["variable"][slopes["separated"]]))


def _roles(posteriors: pd.DataFrame, reference: int | None) -> tuple[Flags, list[int]]:
    """Return which classes have coefficients, and the labels with the reference last."""
    reference = posteriors.columns[0] if reference is None else reference
    if reference not in posteriors.columns:
        raise UsageError(f"The reference class {reference} is not one of {[*posteriors.columns]}.")
    free = posteriors.columns.to_numpy() != reference
    return free, [*posteriors.columns[free], reference]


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
    design = _Design(aligned(table, posteriors.index)[posteriors.notna().all(axis=1).to_numpy()])
    posteriors = occupied(posteriors)
    free, labels = _roles(posteriors, reference)
    chances = posteriors.to_numpy()
    evidence = classification_matrix(chances).T[chances.argmax(axis=1)[design.complete]]

    def single(point: Floats) -> tuple[float, Floats]:
        log_priors = design.log_priors(point, free)
        joint = np.exp(log_priors) * evidence + 1e-300
        total = joint.sum(axis=1, keepdims=True)
        return float(np.log(total).sum()), design.gradient(joint / total, log_priors, free)

    start = design.start(chances.mean(axis=0), free)
    found, loglik, _ = _solve(single, start, design, labels, "three_step")
    return Regression(found, loglik, len(start), _separated(found))


def one_step(fit: Fit, frame: pd.DataFrame, reference: int | None = None) -> Regression:
    """Estimate the classes and their regression together, from the classes of ``fit``.

    ``frame`` has the covariates in the model's order of people.
    """
    design, classes = _Design(frame), fit.model.n_classes
    if classes < 2 or fit.model.empty(fit.theta).any() or fit.model.n_parameters > MAX_PARAMETERS:
        raise NoFitError(
            "The one-step regression needs two or more classes, none of them empty, and at most "
            f"{MAX_PARAMETERS:,} parameters. Use three steps."
        )
    model = fit.model.subset(np.flatnonzero(design.complete))
    free, labels = _roles(pd.DataFrame(columns=range(1, classes + 1)), reference)
    held = np.zeros(model.slots.shape, bool)
    held[:, 0] = True
    around, shares = FreeParameters(fit.model, fit.theta, held), model.weights(fit.theta)

    def single(point: Floats) -> tuple[float, Floats]:
        log_priors = design.log_priors(point[around.size :], free)
        offsets = np.ascontiguousarray((log_priors - np.log(shares)).T)
        posteriors = np.zeros(offsets.shape)
        step = model.step(around.theta(point[None]), offsets, posteriors)
        slopes = design.gradient(posteriors.T, log_priors, free)
        return step.loglik[0], np.r_[around.gradient(step.score)[0], slopes]

    start = np.r_[np.zeros(around.size), design.start(shares, free)]
    found, loglik, moved = _solve(single, start, design, labels, "one_step")
    means = model.means(around.theta(np.r_[moved, 0][None])[0])
    shift = float(np.abs(means - model.means(fit.theta)).max())
    return Regression(found, loglik + model.jacobian, len(start), _separated(found), shift)
