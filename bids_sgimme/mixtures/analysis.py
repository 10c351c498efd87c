"""The one driver of latent profiles and trajectories: fit, choose, test and relate classes."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.mixtures.auxiliary.variables import aligned
from bids_sgimme.mixtures.existence.assessment import Sample
from bids_sgimme.mixtures.findings import Findings, check_auxiliary, fit_table
from bids_sgimme.mixtures.fitting.bootstrap import ALPHA, bootstrap_test
from bids_sgimme.mixtures.fitting.search import NoFitError
from bids_sgimme.mixtures.selection import M, select_model
from bids_sgimme.settings.mixtures import Classes

#: The bootstrap test runs by default for up to this many people, with this many samples.
TESTED_PEOPLE, REPLICATES = 1000, 99


class Key(NamedTuple):
    """Names one of the models that are compared."""

    family: str  #: such as "restricted", or "quadratic"
    structure: str
    n_classes: int


class ClassAnalysis(ABC, Generic[M]):
    """Fits 1 to ``max_classes`` classes, describes one model, and relates it to other variables.

    A subclass says which models there are, and adds the tables that only it has.
    """

    title: ClassVar[str]
    no_data: ClassVar[Reason]  #: why somebody has no class
    family_column: ClassVar[str]  #: the column of the tables that holds ``Key.family``

    def __init__(
        self,
        people: "pd.Index",
        settings: Classes,
        seed: int | None,
        auxiliary: dict[str, Any],
        *,
        asked: int | None,
        max_classes: int,
    ) -> None:
        check_auxiliary(people, **auxiliary)
        self.settings, self.seed = settings, seed
        self.outcomes, self.covariates = (
            pd.DataFrame(index=people) if table is None else aligned(table, people)
            for table in map(auxiliary.get, ("outcome", "covariate"))
        )
        self.asked, self.max_classes = asked, max(max_classes, asked or 1)
        self.fits: dict[Key, M] = {}
        #: The rows of the table of fits, including the models that could not be fitted.
        self.rows: dict[Key, dict[str, Any]] = {}

    @abstractmethod
    def keys(self) -> list[Key]:
        """List the models to fit."""

    @abstractmethod
    def fit(self, key: Key, pool: Workers) -> M:
        """Fit one of them, or raise ``NoFitError``."""

    @abstractmethod
    def sample(self, model: M) -> Sample:
        """Return the values in which to look for gaps between a model's classes."""

    @abstractmethod
    def predictors(self, model: M) -> Floats:
        """Return those values without gaps, in the model's order of people."""

    @abstractmethod
    def describe(self, model: M) -> dict[str, pd.DataFrame]:
        """Return the tables that describe a model's classes."""

    @abstractmethod
    def add_details(self, pool: Workers) -> None:
        """Add the tables and cautions that only this kind of analysis has."""

    def is_eligible(self, key: Key) -> bool:
        """Say whether a model can be chosen, or is only shown for comparison."""
        return True

    def columns(self, key: Key) -> dict[str, Any]:
        """Return the columns that name a model in the tables."""
        family, structure, n_classes = key
        return {self.family_column: family, "structure": structure, "n_classes": n_classes}

    def labelled(self, key: Key, table: pd.DataFrame) -> pd.DataFrame:
        """Put those columns in front of one model's table."""
        return pd.DataFrame(self.columns(key), table.index).join(table)

    def run(self, pool: Workers = SERIAL) -> Findings:
        """Run the whole analysis."""
        findings = self.search(pool)
        findings.tables |= self.describe(findings.model)
        if findings.facts["Continuum"]:
            findings.tables |= {f"bic{k}": v for k, v in self.describe(findings.shown).items()}
        self._bootstrap(pool)
        findings.tables["fit"] = fit_table(list(self.rows.values()))
        self.add_details(pool)
        if self.outcomes.size or self.covariates.size:
            predictors = self.predictors(findings.shown)[np.argsort(findings.shown._rows)]
            findings.relate(self.outcomes, self.covariates, predictors, self.settings.class_draws)
        if findings.tables.keys() & {"regression", "effects"}:
            findings.record_lacking(self.covariates)
        elif self.covariates.size and findings.shown.n_classes == 1:
            findings.cautions.append("With one class, there is no class for covariates to predict.")
        return findings

    def search(self, pool: Workers = SERIAL) -> Findings:
        """Fit every model, and choose the one to describe."""
        keys = self.keys()
        for done, key in enumerate(keys, 1):
            try:
                self.fits[key] = fit = self.fit(key, pool)
                found = fit.statistics_ | {"caution": "; ".join(fit.cautions_)}
            except NoFitError as error:
                found = {"caution": shared_reason(error)}
            self.rows[key] = self.columns(key) | {"chosen": False} | found
            pool.progress(f"Fitting {self.title.lower()}", done, len(keys))
        wanted = [k for k in keys if self.is_eligible(k) and self.asked in (None, k.n_classes)]
        if not any(key in self.fits for key in wanted):
            raise NoFitError(self.rows[wanted[0]]["caution"])
        self._select()
        self._check_range()
        return self.findings

    def _select(self) -> None:
        selection = select_model(
            [fit for key, fit in self.fits.items() if self.is_eligible(key)],
            one_class=[fit for key, fit in self.fits.items() if key.n_classes == 1],
            asked=self.asked,
            sample=None if self.settings.as_published else self.sample,
            seed=self.seed,
        )
        for key, fit in self.fits.items():
            self.rows[key] |= selection.columns(fit)
        keys = {id(fit): key for key, fit in self.fits.items()}
        self.chosen, self.by_bic = keys[id(selection.chosen)], keys[id(selection.by_bic)]
        self.fits[self.chosen] = selection.described
        self.findings = Findings.of(selection, self.asked)
        self.findings.facts["MostClassesTried"] = self.max_classes
        #: The model whose classes are drawn: the chosen one, or BIC's summary of a continuum.
        self.shown = self.by_bic if self.findings.facts["Continuum"] else self.chosen

    def _check_range(self) -> None:
        """Say if a model with one more class failed, or was not tried."""
        following = self.shown._replace(n_classes=self.shown.n_classes + 1)
        if following in self.rows and following not in self.fits:
            self.findings.cautions.append(self.rows[following]["caution"])
        elif following not in self.rows and not self.asked and self.shown.n_classes > 1:
            self.findings.cautions.append(
                f"BIC is lowest with {self.max_classes} classes, the most that were tried; more "
                "may fit better."
            )

    def _bootstrap(self, pool: Workers) -> None:
        """Test each number of classes against one fewer, up to the first that is not preferred.

        The tests go on at least to the number that was asked for, or else to BIC's.
        """
        replicates = self.settings.lrt_replicates
        if replicates is None:
            replicates = REPLICATES if self.rows[self.chosen]["n"] <= TESTED_PEOPLE else 0
        self.findings.facts["Replicates"] = replicates
        furthest = self.chosen if self.asked else self.by_bic
        family = self.shown if self.shown.n_classes > 1 else furthest
        for count in range(2, self.max_classes + 1) if replicates else ():
            keys = family._replace(n_classes=count - 1), family._replace(n_classes=count)
            if not all(key in self.fits for key in keys):
                continue
            null, larger = (replace(self.fits[key].solution_, rank=0) for key in keys)
            test = bootstrap_test(null, larger, replicates, self.seed, pool)
            found = {"lrt": test.statistic, "lrt_p": test.p_value}
            self.rows[keys[1]] |= found | {"lrt_samples": len(test.simulated)}
            if not test.p_value <= ALPHA and count >= furthest.n_classes:
                break
