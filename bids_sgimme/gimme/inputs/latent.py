"""Latent-variable GIMME: factors in place of their indicators."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.inputs.rows import COPY, MIN_PAIRS, centred
from bids_sgimme.settings.model import Modelling

#: An indicator keeps at least this share of its variance as error, so that scores exist.
LEAST_ERROR = 0.005


class Instrumented(NamedTuple):
    """A two-stage least-squares fit."""

    estimates: Floats
    errors: Floats
    sargan: float = np.nan
    df: float = np.nan
    p: float = np.nan


class Factor(NamedTuple):
    """One person's measurement model of one factor."""

    scaling: int  #: the indicator whose loading is 1
    loadings: Floats
    errors: Floats  #: standard errors; NaN unless the estimator is miiv
    variance: float
    unique: Floats  #: error variances


def two_stage(outcome: Floats, predictors: Floats, instruments: Floats) -> Instrumented:
    """Regress centred columns with instruments; the estimates are NaN if not identified."""
    count, size = predictors.shape
    scale = np.sqrt((instruments**2).sum(axis=0))
    instruments = instruments / np.where(scale > 0, scale, 1.0)
    weights, _, rank, _ = np.linalg.lstsq(instruments, np.column_stack([predictors, outcome]))
    fitted = instruments @ weights
    if rank < size or count <= rank or np.linalg.matrix_rank(fitted[:, :size]) < size:
        return Instrumented(np.full(size, np.nan), np.full(size, np.nan))
    inverse = np.linalg.inv(fitted[:, :size].T @ fitted[:, :size])
    estimates = inverse @ fitted[:, :size].T @ outcome
    variance = np.mean((outcome - predictors @ estimates) ** 2)
    errors = np.sqrt(variance * np.diag(inverse))
    if rank == size:
        return Instrumented(estimates, errors)
    sargan = np.sum((fitted[:, size] - fitted[:, :size] @ estimates) ** 2) / variance
    return Instrumented(estimates, errors, sargan, rank - size, chdtrc(rank - size, sargan))


def whole_rows(runs: list[Floats], name: str) -> Floats:
    """Return the centred rows that have all of a factor's indicators."""
    rows = centred(
        [run[~np.isnan(run).any(axis=1)] for run in runs], runs[0].shape[1] if runs else 0
    )
    if len(rows) < MIN_PAIRS or not np.isfinite(rows).all():
        raise DataError(
            Reason(
                "too little usable data",
                "{count} time points have all indicators of {name}; at least {least} are needed. "
                "Supply a longer series.",
                count=len(rows),
                name=Named(name),
                least=MIN_PAIRS,
            )
        )
    if not np.ptp(rows, axis=0).all() or np.linalg.eigvalsh(np.corrcoef(rows.T))[0] < 1 - COPY:
        raise DataError(
            Reason(
                "an indicator is constant or repeats others",
                "an indicator of {name} is constant or repeats others. Leave it out.",
                name=Named(name),
            )
        )
    return rows


def explained(rows: Floats) -> Floats:
    """Return each indicator's R² from the others."""
    return 1 - 1 / np.diag(np.linalg.inv(np.corrcoef(rows.T)))


def _by_instruments(rows: Floats, scaling: int) -> tuple[Floats, Floats, float]:
    size = rows.shape[1]
    loadings, errors = np.ones(size), np.full(size, np.nan)
    for k in set(range(size)) - {scaling}:
        fit = two_stage(rows[:, k], rows[:, [scaling]], np.delete(rows, [k, scaling], axis=1))
        loadings[k], errors[k] = fit.estimates[0], fit.errors[0]
    # The factor's variance is the slope of the indicators' correlations on those it implies.
    upper, standard = np.triu_indices(size, 1), loadings / rows.std(axis=0)
    implied = np.outer(standard, standard)[upper]
    return loadings, errors, implied @ np.asarray(np.corrcoef(rows.T))[upper] / (implied @ implied)


def _by_likelihood(rows: Floats) -> Floats:
    from sklearn.decomposition import FactorAnalysis  # slow to import
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # Where an error variance tends to 0 the last digits take for ever, and do not matter.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = FactorAnalysis(1, tol=1e-8, svd_method="lapack").fit(rows)
    return model.components_[0]


def estimate_factor(rows: Floats, scaling: int, name: str, settings: Modelling) -> Factor:
    """Fit one factor to its indicators' centred rows."""
    sd = rows.std(axis=0)
    if settings.latent_estimator == "miiv":
        loadings, errors, variance = _by_instruments(rows, scaling)
    else:
        spectrum, vectors = np.linalg.eigh(np.corrcoef(rows.T))
        pml = settings.latent_estimator == "pml"
        raw = sd * (_by_likelihood(rows / sd) if pml else vectors[:, -1] * np.sqrt(spectrum[-1]))
        variance, errors = raw[scaling] ** 2, np.full(len(sd), np.nan)
        loadings = raw / (raw[scaling] or 1.0)
    if not variance > 0:
        raise DataError(
            Reason(
                "the indicators share no factor",
                "the indicators of {name} share no factor. Choose other indicators.",
                name=Named(name),
            )
        )
    unique = np.maximum(sd**2 - variance * loadings**2, LEAST_ERROR * sd**2)
    return Factor(scaling, loadings, errors, float(variance), unique)


def factor_scores(run: Floats, factor: Factor, method: str) -> Floats:
    """Score each time point from the indicators that it has; NaN if it has none."""
    seen, weights = ~np.isnan(run), factor.loadings / factor.unique
    precision = seen @ (weights * factor.loadings) + (method == "regression") / factor.variance
    total = np.where(seen, run - column_means(run), 0.0) @ weights
    return total / np.where(seen.any(axis=1), precision, np.nan)
