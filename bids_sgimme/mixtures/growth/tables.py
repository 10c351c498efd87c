"""What a fitted growth model says: each class's levels, and the effects of covariates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.statistics import fdr
from bids_sgimme.mixtures.auxiliary.outcomes import FEWEST, Z95
from bids_sgimme.mixtures.auxiliary.regression import Covariates, fit_jointly, wald_columns
from bids_sgimme.mixtures.fitting.search import Fit
from bids_sgimme.mixtures.growth.model import GrowthModel

MAX_TIMES = 25


def _times_seen(person: Ints, times: Floats) -> Floats:
    """Return times of these visits, with five people (or half) seen as early, and as late."""
    if not len(times):
        return times
    by_person = pd.Series(times).groupby(person)
    firsts, lasts = np.sort(by_person.min()), np.sort(by_person.max())
    count = min(FEWEST, (len(firsts) + 1) // 2)
    seen = np.unique(times[(firsts[count - 1] <= times) & (times <= lasts[-count])])
    if len(seen) <= MAX_TIMES:
        return seen
    even = np.searchsorted(seen, np.linspace(seen[0], seen[-1], MAX_TIMES))
    # The origin is kept, since the intercept is the level there.
    return np.union1d(seen[even], seen[seen == 0])


def class_levels(model: GrowthModel, fit: Fit, times: Floats) -> pd.DataFrame:
    """Return each class's mean at times at which its members were seen, given each visit's time.

    A curve knows no floor or ceiling. Where it leaves the range of the values, it gives no level.
    """
    data, entries, parts = model.data, model.curve_entries, []
    labels = fit.posteriors().argmax(axis=1)[data.person]
    for k, coefficients in enumerate(model.means(fit.theta)):
        seen = _times_seen(data.person[labels == k], times[labels == k])
        basis, covariance = data.curve.basis(seen), fit.covariance[k][np.ix_(entries, entries)]
        y, se = basis @ coefficients, data.scale * np.sqrt(np.vecdot(basis @ covariance, basis))
        mean = data.centre + data.scale * y
        bounds = {"lower": mean - Z95 * se, "upper": mean + Z95 * se}
        part = pd.DataFrame({"class": k + 1, "time": seen, "mean": mean, "se": se, **bounds})
        parts.append(part[(data.y.min() - 1e-9 <= y) & (y <= data.y.max() + 1e-9)])
    return pd.concat(parts, ignore_index=True)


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
