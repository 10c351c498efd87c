"""Fitted models as tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from bids_sgimme.compiled import Ints
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.kernel.adequacy import INDICES
from bids_sgimme.gimme.kernel.assess import ADEQUACY, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT
from bids_sgimme.gimme.moments import Moments

# By the codes of kernel.model. Everyone has the forced paths, so they are the group's.
LEVELS = np.array(["", "group", "group", "subgroup", "individual"], dtype=object)


def path_table(cohort: Cohort, moments: Moments, ids: list[str], names: list[str]) -> pd.DataFrame:
    """One row per free path of each person whose fit converged."""
    converged = cohort.assess(cohort.everyone, WEIGHTS | ADEQUACY)
    p = len(names)
    who, target, column = np.nonzero(cohort.level[converged] != ABSENT)
    who = converged[who]
    cells = (who, target, column)
    beta, se = cohort.scores.beta[cells], cohort.scores.se[cells]
    variables = pd.array(names, dtype="str")
    return pd.DataFrame(
        {
            "participant_id": pd.array(ids, dtype="str").take(who),
            "source": variables.take(column % p),
            "target": variables.take(target),
            "lag": column // p,
            "level": pd.array(LEVELS, dtype="str").take(cohort.level[cells]),
            "beta": cohort.model.theta[cells] * moments.sd[who, target] / moments.sd[who, column],
            "beta_std": beta,
            "se": se,
            "z": beta / se,
            "p": 2 * ndtr(-np.abs(beta / se)),
        },
        copy=False,
    )


def fit_columns(cohort: Cohort, moments: Moments) -> dict[str, Any]:
    """Each person's fit indices; NaN where they do not exist."""
    converged = cohort.assess(cohort.everyone, ADEQUACY)
    _, p, width = cohort.level.shape
    values = np.full_like(cohort.scores.indices, np.nan)
    values[converged] = cohort.scores.indices[converged]
    fit: dict[str, Any] = dict(zip(INDICES, values.T, strict=True))
    n_paths: Ints = (cohort.level != ABSENT).sum(axis=(1, 2))
    # As lavaan counts: means, and the covariances of the lagged block, are parameters too.
    npar = n_paths + p + width + (width - p) * (width - p + 1) // 2
    units = 2 * np.log(moments.sd).sum(axis=1)
    logl = -cohort.n / 2 * (fit.pop("discrepancy") + units + width * (1 + np.log(2 * np.pi)))
    return fit | {
        "pvalue": chdtrc(fit["df"], fit["chisq"]),
        "n_paths": n_paths,
        "npar": npar,
        "logl": logl,
        "aic": 2 * npar - 2 * logl,
        "bic": np.log(cohort.n) * npar - 2 * logl,
    }
