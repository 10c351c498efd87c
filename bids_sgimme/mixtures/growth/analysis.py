"""Growth mixtures of a set of visits, beside the other methods of Martin and von Oertzen (2015)."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.partitions import nullable
from bids_sgimme.core.workers import Progress, Workers, workers
from bids_sgimme.mixtures.analysis import ClassAnalysis, Key
from bids_sgimme.mixtures.existence.random_effects import RandomEffects
from bids_sgimme.mixtures.findings import Findings, fit_table
from bids_sgimme.mixtures.fitting.search import OTHER_STARTS
from bids_sgimme.mixtures.growth.estimator import GrowthMixture
from bids_sgimme.mixtures.growth.other_methods import Clustering, finite_mixtures, kmeans
from bids_sgimme.mixtures.growth.visits import Visits, as_visits
from bids_sgimme.mixtures.partitions import agreement
from bids_sgimme.settings.mixtures import Growth

#: A curve counts once it lowers BIC by this much, which is strong evidence.
CURVED = 6.0
METHODS = ("growth", "finite", "kmeans", "baseline")


def _impossible(error: DataError) -> Clustering:
    return Clustering([{"n_classes": 1, "chosen": False, "caution": str(error)}])


def _time_origin(visits: Visits, settings: Growth) -> float:
    """Return the time that intercepts refer to: by default, one within the observed times."""
    if settings.time_origin is not None:
        return settings.time_origin
    first, last = float(visits.time.min()), float(visits.time.max())
    if first <= 0 <= last or settings.as_published:
        return 0.0
    whole = float(math.ceil(first))
    return whole if whole - first <= (last - first) / 4 else first


class GrowthAnalysis(ClassAnalysis[GrowthMixture]):
    """Growth mixtures with every number of classes, beside three simpler methods."""

    step, family_column = "Fitting growth mixtures", "method"
    settings: Growth

    def __init__(
        self, visits: Visits, settings: Growth, seed: int | None, auxiliary: dict[str, Any]
    ) -> None:
        self.origin = origin = _time_origin(visits, settings)
        self.visits = replace(visits, time=visits.time - origin, ids_as_given=visits.ids)
        super().__init__(
            visits.ids,
            replace(settings, time_origin=origin),
            seed,
            auxiliary,
            asked=settings.n_trajectories,
            max_classes=settings.max_trajectories,
        )

    def keys(self) -> list[Key]:
        """List the models to fit."""
        return [
            Key("growth", structure, count)
            for structure in dict.fromkeys(self.settings.growth_structure or ["shared"])
            for count in range(1, self.max_classes + 1)
        ]

    def fit(self, key: Key, pool: Workers) -> GrowthMixture:
        """Fit one of them."""
        return GrowthMixture(
            key.n_classes,
            structure=key.structure,
            n_starts=self.settings.growth_starts,
            random_state=self.seed,
        )._fit_prepared(self.visits, pool)

    def sample(self) -> RandomEffects:
        """Return people's levels and slopes."""
        return self._effects

    def add_details(self, pool: Workers) -> None:
        """Add the local optima, the visits, and the classes by the other three methods."""
        self._check_time()
        tables = self.findings.tables
        modes = [self.labelled(key, fit.modes_) for key, fit in self.fits.items()]
        tables["modes"] = pd.concat(modes, ignore_index=True).drop(columns="method")
        n = self.findings.model.solution_.model.n
        rows = [
            self.columns(key) | {"chosen": False, "n": n if key in self.fits else None} | row
            for key, row in self.rows.items()
        ]
        if self.settings.compare_methods:
            self._compare_methods(rows, pool)
        tables |= {"fit": fit_table(rows), "visits": self.visits.table()}

    @cached_property
    def _effects(self) -> RandomEffects:
        return RandomEffects(self.visits, self.seed)

    def _check_time(self) -> None:
        """Say where intercepts and straight lines may mislead."""
        findings, time = self.findings, self.visits.time
        findings.facts["TimeOrigin"] = self.origin
        if max(time.min(), -time.max()) > 0.1 * (time.max() - time.min()):
            findings.cautions.append(
                f"Intercepts refer to time {self.origin:g}, outside the observed "
                f"{time.min() + self.origin:g} to {time.max() + self.origin:g}. Give another "
                "--time-origin, or read the levels at the first and last time."
            )
        if not self.settings.as_published:
            findings.facts["CurveBICGain"] = gain = self._effects.curve_bic_gain
            if gain > CURVED:
                findings.cautions.append(
                    f"The mean course is curved (BIC is {gain:.0f} lower with a curve), so a "
                    "slope is an average over the observed times."
                )

    def _other_methods(self, pool: Workers) -> dict[str, Clustering]:
        try:
            wide, self.findings.facts["VisitsMatchedBy"] = self.visits.by_visit()
        except DataError as error:
            return dict.fromkeys(METHODS[1:], _impossible(error))
        starts, values = min(self.settings.growth_starts, OTHER_STARTS), wide.to_numpy()
        counts = range(2, max(self.max_classes, 2) + 1)
        try:
            # A visit that only one person made has no variance to estimate.
            usable = wide.loc[:, wide.nunique() > 1]
            finite = finite_mixtures(
                usable, range(1, self.max_classes + 1), starts, self.seed, pool
            )
        except DataError as error:
            finite = _impossible(error)
        return {
            "finite": finite,
            "kmeans": kmeans(values, counts, starts, self.seed),
            "baseline": kmeans(values[:, :1], counts, starts, self.seed),
        }

    def _compare_methods(self, rows: list[dict[str, Any]], pool: Workers) -> None:
        """Cluster the same visits by the other three methods, and add their fits to ``rows``."""
        members, chosen = self.findings.tables["members"], []
        labels = {"growth": members["class"]}
        for method, found in self._other_methods(pool).items():
            rows += [{"method": method, **row} for row in found.rows]
            if found.labels is not None:
                members[f"{method}_class"] = nullable(found.labels)
                labels[method] = members[f"{method}_class"]
        for method in METHODS:
            own = [row for row in rows if row["method"] == method]
            row = next((row for row in own if row["chosen"]), {})
            summary = {name: row.get(name) for name in ("structure", "n_classes", "n")}
            if row:
                sizes = labels[method].value_counts().sort_index()
                summary |= {"sizes": ", ".join(map(str, sizes))}
                summary |= {"ari": agreement(labels["growth"], labels[method])[1]}
            caution = row.get("caution", "") if row else own[0]["caution"]
            if row and (left := rows[0]["n"] - row["n"]):
                caution = f"{left} people lack the visits that it needs. {caution}"
            chosen.append({"method": method, **summary, "caution": caution.strip()})
        self.findings.tables["methods"] = fit_table(chosen)


def compare_trajectories(
    long: Any,
    *,
    id: str = "participant_id",
    time: str = "time",
    outcome: str = "y",
    visit: str | None = None,
    outcomes: Any = None,
    covariates: Any = None,
    n_jobs: int | None = 1,
    random_state: int | None = 0,
    progress: Progress | None = None,
    **settings: Any,
) -> Findings:
    """Cluster trajectories by growth mixtures, finite mixtures, k-means and baseline k-means.

    The growth mixture has one class unless people's levels and slopes are scarcer between classes
    than one population explains. ``n_trajectories=K`` describes K classes regardless, and
    ``as_published=True`` those with the lowest BIC.

    Parameters
    ----------
    long : DataFrame
        One row per visit.
    id, time, outcome : str
        The names of its columns.
    visit : str, optional
        A column that names the planned visits, for the three methods that ignore time.
    outcomes, covariates : DataFrame, optional
        One row per person, to relate to the growth mixture's classes.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int
        Seed of the starts and of all resampling.
    progress : callable, optional
        Called as ``progress(step, done, total)``.
    **settings
        The options of ``sgimme growth``, such as ``max_trajectories=4``.

    Returns
    -------
    Findings
        ``model`` is the chosen ``GrowthMixture``; ``tables["methods"]`` compares the four.
        Its times count from ``facts["TimeOrigin"]``.

    References
    ----------
    Martin and von Oertzen (2015). Structural Equation Modeling 22(2), 264–275.

    Examples
    --------
    >>> from bids_sgimme.simulate import simulate_trajectories
    >>> long = simulate_trajectories(n_people=200, n_classes=2, distance=5)
    >>> compare_trajectories(long, max_trajectories=3, compare_methods=False).model.n_classes
    2
    """
    visits = as_visits(long, id, time, outcome, visit)
    auxiliary = {"outcome": outcomes, "covariate": covariates}
    analysis = GrowthAnalysis(visits, replace(Growth(), **settings), random_state, auxiliary)
    with workers(n_jobs, progress) as pool:
        return analysis.run(pool)
