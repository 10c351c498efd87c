"""Fit one given model to one person, without any search."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.errors import DataError, UsageError
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.kernel.assess import CANDIDATES, RAW_ERRORS
from bids_sgimme.gimme.kernel.model import ABSENT, INDIVIDUAL
from bids_sgimme.gimme.moments import compute_moments
from bids_sgimme.gimme.tables import fit_columns, path_table
from bids_sgimme.series import as_sample
from bids_sgimme.workers import Workers


@dataclass(frozen=True)
class UnifiedSEM:
    """One person's fitted model."""

    #: As ``SGIMME.paths_``, with ``beta_se``, the standard error of ``beta``.
    paths: pd.DataFrame
    #: ``source``, ``target``, ``lag``, ``mi`` and ``epc`` of each identified absent path.
    modification_indices: pd.DataFrame
    #: By variable, in the data's units.
    residual_variances: "pd.Series[float]"
    #: ``n_pairs``, ``chisq``, ``df``, ``rmsea``, ``srmr``, ``nnfi``, ``cfi`` and the rest.
    fit: dict[str, float]


def fit_usem(series: Any, paths: Iterable[tuple[str, str, int]] = ()) -> UnifiedSEM:
    """Estimate a unified SEM by maximum likelihood.

    Parameters
    ----------
    series : DataFrame or ndarray, shape (time, variable), or a list of them, one per run
    paths : iterable of (source, target, lag)
        The free paths besides the autoregressive ones.
    """
    sample = as_sample({"series": series})
    names, p = sample.variables, len(sample.variables)
    moments, reasons = compute_moments(sample, Workers())
    if reasons:
        raise DataError(f"The series cannot be modelled: {reasons[0]}")
    cohort = Cohort(moments.correlation, moments.n_pairs.astype(float), Workers())
    for source, target, lag in paths:
        if not {source, target} <= set(names) or lag not in (0, 1) or (source, lag) == (target, 0):
            raise UsageError(
                f"{(source, target, lag)} is no path. Give (source, target, lag) with a lag of 0 "
                f"or 1, between two of {', '.join(names)}."
            )
        column = lag * p + names.index(source)
        cohort.set_path(cohort.everyone, names.index(target), column, INDIVIDUAL)
    if len(cohort.assess(cohort.everyone, CANDIDATES | RAW_ERRORS)) == 0:
        raise DataError("The model did not converge, or is not identified. Free fewer paths.")

    scores, sd = cohort.scores, moments.sd[0]
    units = sd[:p, None] / sd
    table = path_table(cohort, moments, sample.ids, names).drop(columns=["participant_id", "level"])
    table["beta_se"] = (scores.raw_se[0] * units)[cohort.level[0] != ABSENT]
    targets, columns = np.nonzero(scores.mi[0])
    candidates = {
        "source": np.array(names)[columns % p],
        "target": np.array(names)[targets],
        "lag": columns // p,
        "mi": scores.mi[0, targets, columns],
        "epc": (scores.epc[0] * units)[targets, columns],
    }
    fit = {name: float(values[0]) for name, values in fit_columns(cohort, moments).items()}
    return UnifiedSEM(
        table,
        pd.DataFrame(candidates),
        pd.Series(cohort.model.psi[0] * sd[:p] ** 2, index=names),
        {"n_pairs": int(moments.n_pairs[0]), **fit},
    )
