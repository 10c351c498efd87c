"""The effects of covariates on people's intercepts and slopes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.statistics import fdr
from bids_sgimme.mixtures.auxiliary.regression import Covariates, fit_jointly, wald_columns
from bids_sgimme.mixtures.growth.model import GrowthModel


class GrowthEffects(NamedTuple):
    """A growth model in which covariates act on the intercept and the slope."""

    effects: pd.DataFrame  #: a row for each covariate and each of the two
    loglik: float
    n_parameters: int


def growth_effects(
    model: GrowthModel, theta: Floats, covariates: pd.DataFrame, predictors: pd.DataFrame
) -> GrowthEffects:
    """Refit from ``theta`` with covariates, and predictors of class, in the model's order."""
    complete = covariates.notna().all(axis=1) & predictors.notna().all(axis=1)
    direct, of_class = Covariates(covariates[complete]), Covariates(predictors[complete])
    data = model.data.subset(np.flatnonzero(complete)).with_covariates(direct.z[:, 1:])
    larger, count = GrowthModel(data, model.n_classes, model.structure), len(direct.terms) - 1
    start = np.pad(theta, ((0, 0), (0, 2 * count)))
    around, top = fit_jointly(larger, start, of_class, np.arange(model.n_classes) > 0)
    slots = around.slots[0, -2 * count :]
    # From standardised time, values and covariates to the user's.
    to_units = np.kron(model.to_units[:2, :2], direct.to_units[1:, 1:])
    se = np.sqrt(np.diag(to_units @ top.covariance()[np.ix_(slots, slots)] @ to_units.T))
    table = pd.DataFrame(2 * direct.terms[1:], columns=["variable", "level"])
    table = table.assign(term=np.repeat(["intercept", "slope"], count), n=larger.n)
    table = table.assign(**wald_columns(to_units @ top.point[slots], se))
    return GrowthEffects(table.assign(p_fdr=fdr(table["p"])), top.loglik, len(top.point))
