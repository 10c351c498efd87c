"""Cluster people's visits without regard to time: k-means, and finite mixtures."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.reasons import shared_reason
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.mixtures.fitting.search import Fit, NoFitError, search
from bids_sgimme.mixtures.profiles.indicators import as_indicators
from bids_sgimme.mixtures.profiles.model import STRUCTURES, GaussianModel

#: The silhouette takes time as the square of the people, so it is computed on at most these.
SILHOUETTE_PEOPLE = 5000
#: A step with full covariances costs the patterns of gaps times the square of the visits.
FULL_WORK = 40_000


@dataclass
class Clustering:
    """One method's fit for each number of classes, and its choice."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    labels: Ints | None = None  #: from 1, largest class first; None if nothing could be fitted
    fit: Fit | None = None  #: of a finite mixture

    def choose(self, row: int, labels: Ints, people: Ints, n: int) -> None:
        """Mark a row as chosen, and keep its ``labels`` (from 0) of some of ``n`` people."""
        self.rows[row]["chosen"] = True
        self.labels = np.full(n, UNASSIGNED)
        self.labels[people] = labels + 1


def kmeans(values: Floats, counts: Iterable[int], n_starts: int, seed: int | None) -> Clustering:
    """Cluster the complete rows, unscaled, and choose by the largest mean silhouette."""
    people = np.flatnonzero(np.isfinite(values).all(axis=1))
    people = people[np.lexsort(values[people].T)]
    points, found, best = values[people], Clustering(), (-np.inf, 0, people)
    distinct = len(np.unique(points, axis=0))
    shown = np.linspace(0, len(points) - 1, min(len(points), SILHOUETTE_PEOPLE)).astype(int)
    # Several threads would add in an order of their own, and change the last digits.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for count in counts:
            row: dict[str, Any] = {"n_classes": count, "chosen": False, "n": len(points)}
            found.rows.append(row)
            if count > min(distinct, len(points) - 1):
                row["caution"] = f"Only {distinct} people who differ have all the values needed."
                continue
            fit = KMeans(count, n_init=n_starts, tol=0, random_state=seed).fit(points)
            sizes, part = np.bincount(fit.labels_), fit.labels_[shown]
            width = silhouette_score(points[shown], part) if np.ptp(part) else -1.0
            row |= {"within_ss": fit.inertia_, "silhouette": width, "smallest_class": sizes.min()}
            if width > best[0]:
                ranks = np.argsort(np.argsort(-sizes, kind="stable"))
                best = (width, len(found.rows) - 1, ranks[fit.labels_])
    if best[0] > -np.inf:
        found.choose(*best[1:], people, len(values))
    return found


def finite_mixtures(
    table: pd.DataFrame,
    counts: Iterable[int],
    n_starts: int,
    seed: int | None,
    pool: Workers = SERIAL,
) -> Clustering:
    """Fit spherical, diagonal and full covariances, shared or free, and choose by BIC."""
    data = as_indicators(table, standardize=False, one_scale=True)
    models = [(structure, count) for count in counts for structure in STRUCTURES]
    note = ""
    if len(np.unique(np.isnan(data.z), axis=0)) * len(data.names) ** 2 > FULL_WORK:
        models = [(name, k) for name, k in models if k == 1 or STRUCTURES[name][0] != "full"]
        note = "With so many patterns of missed visits, full covariances had only one class."
    found, fits = Clustering([{} for _ in models]), dict[int, Fit]()

    def task(items: Ints) -> None:
        for at in items:
            structure, count = models[at]
            row = {"structure": structure, "n_classes": count, "chosen": False, "n": len(data.z)}
            try:
                fits[at] = fit = search(GaussianModel(data, count, structure), n_starts, seed)
                found.rows[at] = row | fit.statistics | {"caution": "; ".join(fit.flaws)}
            except NoFitError as error:
                found.rows[at] = row | {"caution": shared_reason(error)}

    pool.run(task, np.arange(len(models)), "Fitting finite mixtures")
    if fits:
        # With one class, shared and free are the same model but for rounding.
        best = min(fits, key=lambda at: (round(fits[at].bic, 4), at))
        found.fit = fits[best]
        found.rows[best]["caution"] = f"{note} {found.rows[best]['caution']}".strip()
        found.choose(best, fits[best].posteriors().argmax(axis=1), data.rows, len(table))
    return found
