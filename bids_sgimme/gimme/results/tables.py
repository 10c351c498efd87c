"""Fitted models as tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from bids_sgimme.core.compiled import Flags, Ints
from bids_sgimme.gimme.inputs.moments import Moments
from bids_sgimme.gimme.kernel.assess import ADEQUACY, WEIGHTS
from bids_sgimme.gimme.kernel.indices import INDICES
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED
from bids_sgimme.gimme.search.cohort import Cohort

# By the codes of kernel.model. Everyone has the forced and fixed paths, so they are the group's.
LEVELS = np.array(["", "group", "group", "subgroup", "individual", "group"], dtype=object)
DIRECTIONS = ["undetermined", "supported"]


def _cell_table(
    cohort: Cohort,
    moments: Moments,
    ids: list[str],
    names: list[str],
    part: slice,
    supported: Flags | None = None,
) -> pd.DataFrame:
    converged = cohort.assess(cohort.everyone, WEIGHTS | ADEQUACY)
    layout = cohort.layout
    who, target, column = np.nonzero(cohort.level[converged, :, part] != ABSENT)
    who, column = converged[who], column + part.start
    cells = (who, target, column)
    beta = cohort.scores.beta[cells]
    se = np.where(cohort.level[cells] == FIXED, np.nan, cohort.scores.se[cells])
    variables, direction = pd.array(names, dtype="str"), {}
    if supported is not None:
        direction["direction"] = pd.array(DIRECTIONS, dtype="str").take(
            supported[cells].astype(int)
        )
    return pd.DataFrame(
        {
            "participant_id": pd.array(ids, dtype="str").take(who),
            "source": variables.take(layout.node[column]),
            "target": variables.take(target),
            "lag": layout.lag[column],
            "level": pd.array(LEVELS, dtype="str").take(cohort.level[cells]),
            **direction,
            "beta": cohort.model.theta[cells] * layout.units(moments.sd)[cells],
            "beta_std": beta,
            "se": se,
            "z": beta / se,
            "p": 2 * ndtr(-np.abs(beta / se)),
        },
        copy=False,
    )


def path_table(
    cohort: Cohort,
    moments: Moments,
    ids: list[str],
    names: list[str],
    supported: Flags | None = None,
) -> pd.DataFrame:
    """One row per path of each person whose fit converged; ``names`` are the layout's nodes.

    With ``supported``, shaped like the cohort's levels, there is a column ``direction``.
    """
    return _cell_table(cohort, moments, ids, names, slice(0, len(cohort.layout.columns)), supported)


def covariance_table(cohort: Cohort, moments: Moments, ids: list[str]) -> pd.DataFrame:
    """One row per residual covariance of each person whose fit converged."""
    layout = cohort.layout
    table = _cell_table(cohort, moments, ids, layout.nodes, slice(len(layout.columns), None))
    names = {"target": "first", "source": "second", "beta": "covariance", "beta_std": "correlation"}
    table = table.rename(columns=names)
    return table[["participant_id", "first", "second", *table.columns[4:]]]


def fit_columns(cohort: Cohort, moments: Moments) -> dict[str, Any]:
    """Each person's fit indices; NaN where they do not exist."""
    converged = cohort.assess(cohort.everyone, ADEQUACY)
    p, width = len(cohort.layout.targets), len(cohort.layout.columns)
    values = np.full_like(cohort.scores.indices, np.nan)
    values[converged] = cohort.scores.indices[converged]
    fit: dict[str, Any] = dict(zip(INDICES, values.T, strict=True))
    n_paths: Ints = ((cohort.level != ABSENT) & (cohort.level != FIXED)).sum(axis=(1, 2))
    # As lavaan counts: means, and the covariances of the lagged block, are parameters too.
    npar = n_paths + p + width + (width - p) * (width - p + 1) // 2
    constants = 2 * np.log(moments.sd) + 1 + np.log(2 * np.pi)
    for k, gaps in enumerate(cohort.gaps):
        if gaps is not None:
            constants[k] *= gaps.seen
    logl = -cohort.n / 2 * (fit.pop("discrepancy") + constants.sum(axis=1))
    return fit | {
        "pvalue": chdtrc(fit["df"], fit["chisq"]),
        "n_paths": n_paths,
        "npar": npar,
        "logl": logl,
        "aic": 2 * npar - 2 * logl,
        "bic": np.log(cohort.n) * npar - 2 * logl,
    }
