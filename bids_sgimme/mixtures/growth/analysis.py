"""Growth mixtures of a set of visits, beside the other methods of Martin and von Oertzen (2015)."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.partitions import nullable
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.core.workers import Progress, Workers, workers
from bids_sgimme.mixtures.analysis import ClassAnalysis, Key
from bids_sgimme.mixtures.existence.random_effects import RandomEffects
from bids_sgimme.mixtures.findings import Findings, fit_table
from bids_sgimme.mixtures.fitting.search import OTHER_STARTS, NoFitError
from bids_sgimme.mixtures.growth.curves import possible_curves, spline_knots
from bids_sgimme.mixtures.growth.estimator import GrowthMixture
from bids_sgimme.mixtures.growth.other_methods import Clustering, finite_mixtures, kmeans
from bids_sgimme.mixtures.growth.visits import Visits, as_visits
from bids_sgimme.mixtures.partitions import agreement
from bids_sgimme.settings.mixtures import Growth

#: A curve counts once it lowers BIC by this much, which is strong evidence.
CURVED = 6.0
METHODS = ("growth", "finite", "kmeans", "baseline")


def _impossible(error: DataError) -> Clustering:
    return Clustering([{"n_classes": 1, "chosen": False, "caution": shared_reason(error)}])


def _time_origin(visits: Visits, settings: Growth) -> float:
    """Return the time that intercepts refer to: by default, one at which people were seen."""
    if settings.time_origin is not None:
        return settings.time_origin
    last = float(visits.time.max())
    if visits.time.min() <= 0 <= last or settings.as_published:
        return 0.0
    usual = float(np.median(visits.time[np.unique(visits.person, return_index=True)[1]]))
    whole = float(math.ceil(usual))
    return whole if whole - usual <= (last - usual) / 4 else usual


class GrowthAnalysis(ClassAnalysis[GrowthMixture]):
    """Growth mixtures with every number of classes, beside three simpler methods."""

    title, family_column = "Trajectories", "curve"
    no_data = Reason("no visit has both a time and a value")
    settings: Growth

    def __init__(
        self, visits: Visits, settings: Growth, seed: int | None, auxiliary: dict[str, Any]
    ) -> None:
        self.origin_was_chosen = settings.time_origin is not None or settings.as_published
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
        curves = [self.settings.growth_curve]
        if curves == ["auto"]:
            curves = ["linear"] if self.settings.as_published else possible_curves(self.visits.time)
        return [
            Key(curve, structure, count)
            for curve in curves
            for structure in dict.fromkeys(self.settings.growth_structure or ["shared"])
            for count in range(1, self.max_classes + 1)
        ]

    def fit(self, key: Key, pool: Workers) -> GrowthMixture:
        """Fit one of them."""
        return GrowthMixture(
            key.n_classes,
            curve=key.family,
            structure=key.structure,
            n_starts=self.settings.growth_starts,
            random_state=self.seed,
        )._fit_prepared(self.visits, pool)

    def sample(self, model: GrowthMixture) -> RandomEffects:
        """Return people's own coefficients of the model's curve."""
        return RandomEffects(self.visits, model._model.data, self.seed)

    def predictors(self, model: GrowthMixture) -> Floats:
        """Return those for everyone, and their curve's value at their first and last visit."""
        return self.sample(model).summaries()

    def describe(self, model: GrowthMixture) -> dict[str, pd.DataFrame]:
        """Return the classes and their levels, at the user's own times."""
        classes, levels = model.classes_, model.levels_
        if not self.origin_was_chosen:  # an intercept is a level too
            seen = (classes["first_time"] <= 0) & (classes["last_time"] >= 0)
            seen &= classes["intercept"].between(self.visits.y.min(), self.visits.y.max())
            classes.loc[~seen, [f"intercept{end}" for end in ("", "_se", "_lower", "_upper")]] = (
                None
            )
        classes[["first_time", "last_time"]] += self.origin
        return {"classes": classes, "levels": levels.assign(time=levels["time"] + self.origin)}

    def add_details(self, pool: Workers) -> None:
        """Add the covariates' effects, the local optima, and the other three methods' classes."""
        self._check_origin()
        self._check_curve(pool)
        findings, tables = self.findings, self.findings.tables
        if any(key.family == "spline" for key in self.fits):
            findings.facts["Knots"] = (spline_knots(self.visits.time) + self.origin).tolist()
        if self.covariates.size:
            try:
                tables["effects"] = findings.model.covariate_effects(self.covariates).effects
            except NoFitError as error:
                findings.cautions.append(f"No effects of the covariates: {shared_reason(error)}")
        modes = [self.labelled(key, fit.modes_) for key, fit in self.fits.items()]
        tables["modes"] = pd.concat(modes, ignore_index=True)
        rows = [{"method": "growth"} | row for row in self.rows.values()]
        if self.settings.compare_methods:
            self._compare_methods(rows, pool)
        tables |= {"fit": fit_table(rows), "visits": self.visits.table()}

    def _check_origin(self) -> None:
        """Say if the intercepts refer to a time far from those observed."""
        time = self.visits.time
        self.findings.facts["TimeOrigin"] = self.origin
        if max(time.min(), -time.max()) > 0.1 * (time.max() - time.min()):
            self.findings.cautions.append(
                f"Intercepts refer to time {self.origin:g}, outside the observed "
                f"{time.min() + self.origin:g} to {time.max() + self.origin:g}. Give another "
                "--time-origin, or read the levels at the first and last time."
            )

    def _check_curve(self, pool: Workers) -> None:
        """Measure how much better a curve fits than a line, and say if lines were asked for."""
        bics = {}
        for curve in possible_curves(self.visits.time):
            with suppress(NoFitError):
                key = Key(curve, self.chosen.structure, 1)
                bics[curve] = (self.fits.get(key) or self.fit(key, pool)).bic_
        gain = bics.pop("linear", np.nan) - min(bics.values(), default=np.nan)
        self.findings.facts["CurveBICGain"] = gain
        if gain > CURVED and self.chosen.family == "linear":
            self.findings.cautions.append(
                f"The mean course is curved (for one class, BIC is {gain:.0f} lower with a curve), "
                "so a slope is an average over the observed times. See --growth-curve."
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

    The growth mixture has one class unless people's own curves are scarcer between classes than
    one population explains. BIC's classes are then described too, as a summary of a continuum.
    BIC also chooses among lines, quadratics and splines. ``n_trajectories=K`` describes K classes
    regardless, and ``as_published=True`` the straight lines with the lowest BIC.

    Parameters
    ----------
    long : DataFrame
        One row per visit.
    id, time, outcome : str
        The names of its columns.
    visit : str, optional
        A column that names the planned visits, for the three methods that ignore time.
    outcomes, covariates : DataFrame, optional
        One row per person, to relate to the growth mixture's classes. Covariates also act on the
        intercept and the slope.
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
