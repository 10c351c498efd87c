"""Fit one given model to one person, without any search."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.series import as_sample
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.gimme.inputs.layout import Layout, Term, build_layout
from bids_sgimme.gimme.inputs.observed import missing_rule, observe
from bids_sgimme.gimme.kernel.assess import CANDIDATES, RAW_ERRORS
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED, FORCED
from bids_sgimme.gimme.results.tables import covariance_table, fit_columns, path_table
from bids_sgimme.settings.model import Modelling

OPTIONS = ("model", "lags", "ar", "exogenous", "outcome", "products", "center_products", "missing")


@dataclass(frozen=True)
class UnifiedSEM:
    """One person's fitted model."""

    #: As ``SGIMME.paths_``, with ``beta_se``, the standard error of ``beta``.
    paths: pd.DataFrame
    #: As ``SGIMME.covariances_``, with ``covariance_se``.
    covariances: pd.DataFrame
    #: ``source``, ``target``, ``lag``, ``mi`` and ``epc`` of each identified absent path.
    modification_indices: pd.DataFrame
    #: ``first``, ``second``, ``mi`` and ``epc`` of each identified absent residual covariance.
    covariance_indices: pd.DataFrame
    #: By variable, in the data's units.
    residual_variances: "pd.Series[float]"
    #: ``n_pairs``, ``chisq``, ``df``, ``rmsea``, ``srmr``, ``nnfi``, ``cfi`` and the rest.
    fit: dict[str, float]


def _with_paths(layout: Layout, paths: Iterable[tuple[str, str, int]]) -> None:
    for source, target, lag in paths:
        column = Term(source, lag)
        if target not in layout.targets or column not in layout.columns or column == (target, 0):
            raise UsageError(
                f"{(source, target, lag)} is no path. Give (source, target, lag) with a lag of 0 "
                f"to {layout.lags}, between two of {', '.join(layout.nodes)}."
            )
        layout.start[layout.targets.index(target), layout.columns.index(column)] = FORCED


def _candidates(layout: Layout, mi: Floats, epc: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
    targets, columns = np.nonzero(mi)
    names = np.array(layout.nodes)
    table = pd.DataFrame(
        {
            "source": names[layout.node[columns]],
            "target": names[targets],
            "lag": layout.lag[columns],
            "mi": mi[targets, columns],
            "epc": epc[targets, columns],
        }
    )
    directed = columns < len(layout.columns)
    pairs = table[~directed].rename(columns={"target": "first", "source": "second"})
    pairs = pairs[["first", "second", "mi", "epc"]]
    return table[directed].reset_index(drop=True), pairs.reset_index(drop=True)


def fit_usem(
    series: Any, paths: str | Iterable[tuple[str, str, int]] = (), **options: Any
) -> UnifiedSEM:
    """Estimate a unified SEM by maximum likelihood.

    Parameters
    ----------
    series : DataFrame or ndarray, shape (time, variable), or a list of them, one per run
        One person's series, taken as they are. NaN marks missing values.
    paths : str, or iterable of (source, target, lag)
        The paths besides the autoregressive ones; a text is in lavaan's syntax.
    **options
        ``model``, ``lags``, ``ar``, ``exogenous``, ``outcome``, ``products``,
        ``center_products`` and ``missing``, as in ``SGIMME``.

    Returns
    -------
    UnifiedSEM
        The weights with their standard errors, modification indices, and fit indices.

    References
    ----------
    Kim, J., Zhu, W., Chang, L., Bentler, P. M., and Ernst, T. (2007). Unified structural equation
    modeling approach for the analysis of multisubject, multivariate functional MRI data. Human
    Brain Mapping, 28, 85–93.

    Examples
    --------
    >>> from bids_sgimme.simulate import simulate_sgimme
    >>> series = simulate_sgimme(n_people=2).series["sub-01"]
    >>> len(fit_usem(series, [("V1", "V2", 0)]).paths)
    11
    """
    if unknown := sorted(set(options) - set(OPTIONS)):
        raise UsageError(f"fit_usem has no option {unknown[0]}. It has {', '.join(OPTIONS)}.")
    settings = Modelling(paths=paths if isinstance(paths, str) else None, **options)
    sample = as_sample({"series": series})
    layout = build_layout(sample.variables, settings)
    _with_paths(layout, () if isinstance(paths, str) else paths)
    observed, reasons = observe(sample, layout, missing_rule(settings, layout), SERIAL)
    if reasons:
        raise DataError(f"The series cannot be modelled: {reasons[0]}")
    moments = observed.moments
    cohort = observed.cohort(moments.n_pairs.astype(float), SERIAL)
    converged = len(cohort.assess(cohort.everyone, CANDIDATES | RAW_ERRORS))
    if not converged or not np.isfinite(cohort.scores.raw_se).all():
        raise DataError("The model did not converge, or is not identified. Free fewer paths.")

    scores, level, size = cohort.scores, cohort.level[0], len(layout.columns)
    units, own = layout.units(moments.sd)[0], ["participant_id", "level"]
    errors = np.where(level == FIXED, np.nan, scores.raw_se[0] * units)
    table = path_table(cohort, moments, sample.ids).drop(columns=own)
    table["beta_se"] = errors[:, :size][level[:, :size] != ABSENT]
    pairs = covariance_table(cohort, moments, sample.ids).drop(columns=own)
    pairs["covariance_se"] = errors[:, size:][level[:, size:] != ABSENT]
    fit = {name: float(values[0]) for name, values in fit_columns(cohort, moments).items()}
    return UnifiedSEM(
        table,
        pairs,
        *_candidates(layout, scores.mi[0], scores.epc[0] * units),
        pd.Series(cohort.model.psi[0] * moments.sd[0, : len(level)] ** 2, index=layout.targets),
        {"n_pairs": int(moments.n_pairs[0]), **fit},
    )
