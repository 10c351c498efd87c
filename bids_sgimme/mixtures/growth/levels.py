"""The mean level of each growth class, only where the data support one."""

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.mixtures.auxiliary.outcomes import FEWEST, Z95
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
