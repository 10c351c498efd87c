"""The one driver of latent profiles and trajectories: fit, choose, test and relate classes."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple

import pandas as pd

from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.mixtures.existence.assessment import Sample
from bids_sgimme.mixtures.findings import Findings, check_auxiliary, fit_table
from bids_sgimme.mixtures.fitting.search import NoFitError
from bids_sgimme.mixtures.selection import M, select_model
from bids_sgimme.settings.mixtures import Classes


class Key(NamedTuple):
    """Names one of the models that are compared."""

    family: str  #: such as "restricted"
    structure: str
    n_classes: int


class ClassAnalysis(ABC, Generic[M]):
    """Fits 1 to ``max_classes`` classes, describes one model, and relates it to other variables.

    A subclass says which models there are, and adds the tables that only it has.
    """

    step: ClassVar[str]  #: what the progress bar calls the fitting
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
        self.settings, self.seed, self.auxiliary = settings, seed, auxiliary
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
    def sample(self) -> Sample:
        """Return the values in which to look for gaps between classes."""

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
        self.search(pool)
        self.add_details(pool)
        outcomes, covariates = self.auxiliary.get("outcome"), self.auxiliary.get("covariate")
        self.findings.relate(outcomes, covariates, self.settings.class_draws)
        return self.findings

    def search(self, pool: Workers = SERIAL) -> Findings:
        """Fit every model, and choose the one to describe."""
        keys = self.keys()
        for done, key in enumerate(keys, 1):
            try:
                self.fits[key] = fit = self.fit(key, pool)
                found = fit.statistics_ | {"caution": "; ".join(fit.cautions_)}
            except NoFitError as error:
                found = {"caution": str(error)}
            self.rows[key] = self.columns(key) | {"chosen": False} | found
            pool.progress(self.step, done, len(keys))
        wanted = [k for k in keys if self.is_eligible(k) and self.asked in (None, k.n_classes)]
        if not any(key in self.fits for key in wanted):
            raise NoFitError(self.rows[wanted[0]]["caution"])
        self._select()
        self._check_range()
        return self.findings

    def fit_table(self) -> pd.DataFrame:
        """Return a row for each model."""
        return fit_table(list(self.rows.values()))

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
        self.findings = Findings.of(selection)

    def _check_range(self) -> None:
        """Say if a model with one more class failed, or was not tried."""
        following = self.chosen._replace(n_classes=self.chosen.n_classes + 1)
        if following in self.rows and following not in self.fits:
            self.findings.cautions.append(self.rows[following]["caution"])
        elif following not in self.rows and not self.asked and self.chosen.n_classes > 1:
            self.findings.cautions.append(
                "BIC is lowest at the most classes tried; more may fit better."
            )
