"""Latent profile analysis after Arnett and Flaherty (2022), with its checks of the profiles."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import OptionError
from bids_sgimme.core.partitions import nullable
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.core.workers import Progress, Workers, workers
from bids_sgimme.mixtures.analysis import ClassAnalysis, Key
from bids_sgimme.mixtures.auxiliary.variables import aligned
from bids_sgimme.mixtures.existence.copula import IndicatorSample
from bids_sgimme.mixtures.findings import Findings, fit_table
from bids_sgimme.mixtures.fitting.search import NoFitError, search
from bids_sgimme.mixtures.partitions import agreement, flow, match_classes
from bids_sgimme.mixtures.profiles.estimator import LatentProfiles
from bids_sgimme.mixtures.profiles.indicators import Indicators, as_frame, as_indicators
from bids_sgimme.mixtures.profiles.model import MAX_CORRELATED, UNRESTRICTED, GaussianModel
from bids_sgimme.mixtures.profiles.restrictions import (
    Restrictions,
    alternatives,
    parse_restrictions,
)
from bids_sgimme.settings.mixtures import Profiles


def _one_class_bic(data: Indicators) -> float:
    """Return the BIC of a single class of correlated indicators, or NaN if it has none."""
    n, size = data.z.shape
    if not 1 < size <= MAX_CORRELATED or n < 2 * size:
        return np.nan
    if np.isnan(data.z).any():
        try:
            return search(GaussianModel(data, 1, "shared_full"), 1, 0).bic
        except NoFitError:
            return np.nan
    sign, log_det = np.linalg.slogdet(
        2 * np.pi * np.e * np.cov(data.z * data.unit, rowvar=False, ddof=0)
    )
    return float(n * log_det + size * (size + 3) / 2 * np.log(n)) if sign > 0 else np.nan


class ProfileAnalysis(ClassAnalysis[LatentProfiles]):
    """Every number of profiles, with and without the analyst's restrictions."""

    title, family_column = "Latent profiles", "model"
    no_data = Reason("no indicator has a value")
    settings: Profiles

    def __init__(
        self, table: Any, settings: Profiles, seed: int | None, auxiliary: dict[str, Any]
    ) -> None:
        self.table, self.settings = as_frame(table), settings
        self.data = self._prepare(self.table)
        super().__init__(
            self.data.index,
            settings,
            seed,
            auxiliary,
            asked=settings.n_profiles,
            max_classes=settings.max_profiles,
        )
        self.second_modality = auxiliary.get("indicator")
        self.restrictions = parse_restrictions(settings)
        self.alternatives = alternatives(self.restrictions, settings.sensitivity_means)
        self.families = {"unrestricted": UNRESTRICTED}
        if self.restrictions:
            self.restrictions.means(self.data.names, self.asked or self.max_classes)
            self.families["restricted"] = self.restrictions

    def _prepare(self, table: pd.DataFrame) -> Indicators:
        settings = self.settings
        return as_indicators(
            table, settings.standardize_indicators, settings.reverse_indicators, settings.winsorize
        )

    def _fit(
        self, key: Key, restrictions: Restrictions, pool: Workers, data: Indicators | None = None
    ) -> LatentProfiles:
        settings = self.settings
        return LatentProfiles(
            key.n_classes,
            structure=key.structure,
            n_starts=settings.profile_starts,
            standardize=settings.standardize_indicators,
            reverse=settings.reverse_indicators,
            winsorize=settings.winsorize,
            random_state=self.seed,
            **vars(restrictions),
        )._fit_prepared(data or self.data, pool)

    def keys(self) -> list[Key]:
        """List the models to fit."""
        return [
            Key(family, structure, count)
            for family, restrictions in self.families.items()
            for structure in dict.fromkeys(self.settings.profile_structure or ["pooled"])
            for count in range(restrictions.fewest_classes, self.max_classes + 1)
        ]

    def fit(self, key: Key, pool: Workers) -> LatentProfiles:
        """Fit one of them."""
        return self._fit(key, self.families[key.family], pool)

    def is_eligible(self, key: Key) -> bool:
        """Choose among the restricted models, if there are any."""
        return key.family == "restricted" or not self.restrictions

    def sample(self, model: LatentProfiles) -> IndicatorSample:
        """Return the indicators."""
        return IndicatorSample(self.data, self.seed)

    def predictors(self, model: LatentProfiles) -> Floats:
        """Return the indicators, with a missing value replaced by the model's expectation."""
        fit = model.solution_
        expected = fit.posteriors() @ fit.model.means(fit.theta)
        return np.where(np.isnan(self.data.z), expected, self.data.z)

    def describe(self, model: LatentProfiles) -> dict[str, pd.DataFrame]:
        """Return the classes and their means."""
        return {"classes": model.classes_, "means": model.profiles_}

    def add_details(self, pool: Workers) -> None:
        """Add the refits, the joint model, the local optima and the flow."""
        self._compare_with_one_class()
        tables, flows = self.findings.tables, []
        if self.alternatives and self.shown.family == "restricted":
            tables["sensitivity"] = self._sensitivity(pool)
        if self.second_modality is not None:
            self._joint(aligned(self.second_modality, self.table.index), pool)
        tables["modes"] = pd.concat(map(self._modes, self.fits), ignore_index=True)
        for key, fit in self.fits.items():
            if after := self.fits.get(key._replace(n_classes=key.n_classes + 1)):
                flows.append(self.labelled(key, flow(fit.posteriors_, after.posteriors_)))
        if flows:
            tables["flow"] = pd.concat(flows, ignore_index=True)

    def _compare_with_one_class(self) -> None:
        """Say if one class, of independent or of correlated indicators, fits about as well."""
        key, chosen, cautions = self.chosen, self.fits[self.chosen], self.findings.cautions
        single = self.fits.get(Key("unrestricted", key.structure, 1))
        correlated = _one_class_bic(self.data)
        self.findings.facts |= {
            "OneCorrelatedClassBIC": correlated,
            "Winsorized": self.data.n_winsorized,
            "MissingValues": int(np.isnan(self.data.z).sum()),
        }
        if (
            key.n_classes > 1
            and single
            and min(single.bic_ - chosen.bic_, single.aic_ - chosen.aic_) < 2
        ):
            cautions.append("One class is not clearly worse by AIC and BIC.")
        elif key.n_classes > 1 and correlated < chosen.bic_:
            cautions.append(
                f"One class with correlated indicators has a lower BIC ({correlated:.1f} against "
                f"{chosen.bic_:.1f}), so the profiles may only be slices of a continuum."
            )

    def _agreement(self, other: LatentProfiles) -> float:
        pair = (pd.Series(nullable(fit.labels_)) for fit in (self.fits[self.shown], other))
        return agreement(*pair)[1]

    def _sensitivity(self, pool: Workers) -> pd.DataFrame:
        chosen = self.fits[self.shown]
        rows: list[dict[str, Any]] = []
        for name, restrictions in {"as chosen": None, **self.alternatives}.items():
            try:
                fit = (
                    self._fit(self.shown, restrictions, pool)
                    if restrictions is not None
                    else chosen
                )
            except NoFitError as error:
                rows.append({"refit": name, "caution": shared_reason(error)})
                continue
            row = {"refit": name, **fit.statistics_, "bic_change": fit.bic_ - chosen.bic_}
            rows.append(row | {"ari": self._agreement(fit), "caution": "; ".join(fit.cautions_)})
        return fit_table(rows)

    def _joint(self, second: pd.DataFrame, pool: Workers) -> None:
        """Fit both modalities together, and see whether the chosen classes survive."""
        if shared := [name for name in second.columns if name in self.table]:
            raise OptionError(
                f"{shared[0]} is an indicator already. Leave it out of the joint ones."
            )
        data = self._prepare(pd.concat([self.table, second], axis=1))
        try:
            joint = self._fit(self.shown, UNRESTRICTED, pool, data)
        except NoFitError as error:
            self.findings.cautions.append(f"No joint model: {shared_reason(error)}")
            return
        self.findings.tables["jointmeans"] = joint.profiles_
        self.findings.tables["jointflow"] = flow(
            self.fits[self.shown].posteriors_, joint.posteriors_
        )
        self.findings.facts["JointAgreement"] = self._agreement(joint)

    def _modes(self, key: Key) -> pd.DataFrame:
        """List a model's modes; the classes of the best two are matched with the chosen ones."""
        fit, chosen = self.fits[key].solution_, self.fits[self.shown].solution_
        restrictions = self.families[self.shown.family]
        pinned = restrictions.touches(self.data.names, self.shown.n_classes)
        pairs = [
            match_classes(
                means, chosen.model.means(chosen.theta), pinned & (key.family == self.shown.family)
            )
            for means in fit.model.means(fit.thetas[:2])
        ]
        matched = pd.DataFrame(np.concatenate(pairs, axis=1).T, columns=["like_class", "distance"])
        return self.labelled(key, self.fits[key].modes_).join(matched)


def explore_profiles(
    table: Any,
    *,
    outcomes: Any = None,
    covariates: Any = None,
    joint: Any = None,
    n_jobs: int | None = 1,
    random_state: int | None = 0,
    progress: Progress | None = None,
    **settings: Any,
) -> Findings:
    """Fit 1 to 8 profiles, test whether they exist, and relate them to auxiliary variables.

    Everyone is in one class unless people are scarcer between classes than one population
    explains. BIC's classes are then described too, as a summary of a continuum.
    ``n_profiles=K`` describes K classes regardless, and ``as_published=True`` BIC's.

    Parameters
    ----------
    table : DataFrame or array
        Person × indicator, as for ``LatentProfiles``.
    outcomes, covariates : DataFrame, optional
        To compare between the classes, and to predict them from.
    joint : DataFrame, optional
        Indicators of a second modality, for a joint model.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int
        Seed of the starts and of all resampling.
    progress : callable, optional
        Called as ``progress(step, done, total)``.
    **settings
        The options of ``sgimme profiles``, such as ``max_profiles=6`` or
        ``fixed_means=("-0.5", "0.5")``.

    Returns
    -------
    Findings
        ``model`` is the chosen ``LatentProfiles``; ``tables`` and ``cautions`` hold the rest.

    References
    ----------
    Arnett and Flaherty (2022). Journal of Neurodevelopmental Disorders.
    doi:10.1186/s11689-022-09454-w

    Examples
    --------
    Skewed scores are one population, whatever BIC says:

    >>> import numpy as np
    >>> scores = np.random.default_rng(0).lognormal(size=(200, 3))
    >>> found = explore_profiles(scores, max_profiles=3, profile_starts=20, lrt_replicates=0)
    >>> found.model.n_classes, found.bic_model.n_classes
    (1, 3)
    """
    auxiliary = {"outcome": outcomes, "covariate": covariates, "indicator": joint}
    analysis = ProfileAnalysis(table, replace(Profiles(), **settings), random_state, auxiliary)
    with workers(n_jobs, progress) as pool:
        return analysis.run(pool)
