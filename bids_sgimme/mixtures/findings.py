"""The tables of a whole analysis, and the part of it that relates classes to other variables."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.partitions import UNASSIGNED, nullable
from bids_sgimme.core.reasons import Named, Reason, shared_reason
from bids_sgimme.mixtures.auxiliary.outcomes import prediction_table
from bids_sgimme.mixtures.auxiliary.variables import UnclearClassesError, aligned, coded
from bids_sgimme.mixtures.estimator import Mixture
from bids_sgimme.mixtures.fitting.search import NoFitError
from bids_sgimme.mixtures.selection import Selection

#: Columns that hold whole numbers, or nothing.
_COUNTS = (
    *("n_parameters", "smallest_class", "n_starts", "starts_at_best", "starts_collapsed"),
    *("starts_unconverged", "starts_continued", "n_modes", "n", "lrt_samples"),
)


def fit_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Return a row per model; its cautions come last."""
    table = pd.DataFrame(rows)
    if "lowest_bic" in table:
        table["lowest_bic"] = table["lowest_bic"].eq(True)
    table["caution"] = table.pop("caution").replace("", None)
    return table.astype({name: "Int64" for name in _COUNTS if name in table})


def check_auxiliary(people: "pd.Index", **tables: Any) -> None:
    """Refuse unusable auxiliary variables before the long search, not after it."""
    for role, table in tables.items():
        for name, column in aligned(table, people).items() if table is not None else ():
            if not column.count():
                raise DataError(
                    Reason(
                        "a column has no values",
                        "The {role} {name} has no value for any of the people analysed.",
                        role=Named(role),
                        name=Named(name),
                    )
                )
            coded(column, role)


@dataclass
class Findings:
    """What an analysis of latent profiles or trajectories found.

    Attributes
    ----------
    model : LatentProfiles or GrowthMixture
        The chosen model; it has one class unless there is evidence of more.
    bic_model : LatentProfiles or GrowthMixture
        The model with the lowest BIC. Its partition is ``tables["members"]["bic_class"]``.
        Where no gaps separate people, its classes summarise a continuum. The outcomes and
        covariates are then related to those, and ``facts["Continuum"]`` is true.
    tables : dict of DataFrame
        By the names that the command's output files end in.
    cautions : list of str
        What a reader must know before trusting the chosen model.
    facts : dict
        Single figures, such as ``ClassesByBIC``, ``ClassesSupported`` and ``ExistenceP``.
    """

    model: Any
    bic_model: Any
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, selection: Selection[Any], asked: int | None) -> Self:
        """Tabulate the members of the classes, the gaps, and those left out."""
        model, by_bic = selection.described, selection.by_bic
        continuum = not asked and model.n_classes == 1 < by_bic.n_classes
        members = model.posteriors_.add_prefix("posterior_").reset_index(drop=True)
        members.insert(0, "class", nullable(model.labels_))
        members.insert(0, "participant_id", model.posteriors_.index.to_list())
        members["bic_class"] = nullable(by_bic.labels_)
        if continuum:
            chances = by_bic.posteriors_.add_prefix("bic_posterior_")
            members = members.join(chances.reset_index(drop=True))
        tables = {"members": members, "exclusions": model.exclusions_}
        if selection.existence and any(selection.existence.gaps.values()):
            tables["gaps"] = selection.existence.table()
        found = cls(model, by_bic, tables, facts=selection.facts() | {"Continuum": continuum})
        if doubts := found.shown.cautions_:
            which = "BIC's" if continuum else "the chosen"
            found.cautions.append(f"In {which} model, {'; '.join(doubts)}.")
        found.cautions += selection.cautions()
        return found

    @property
    def shown(self) -> Any:
        """The model whose classes are drawn and related to other variables."""
        return self.bic_model if self.facts["Continuum"] else self.model

    def _add(self, name: str, *parts: pd.DataFrame) -> None:
        """Keep a table about the shown classes, and say which column of the members holds them."""
        self.tables[name] = table = pd.concat(parts, ignore_index=True)
        table["partition"] = "bic_class" if self.facts["Continuum"] else "class"

    def _regress(self, covariates: pd.DataFrame) -> list[str]:
        """Run both regressions, and return the covariates that separate a class."""
        model: Mixture = self.shown
        parts, separated = [], []
        for method in ("three_step", "one_step"):
            try:
                found = model.regress(covariates, method)
            except (UnclearClassesError, NoFitError) as error:
                name = method.replace("_", "-")
                self.cautions.append(f"No {name} regression: {shared_reason(error)}")
                continue
            parts.append(found.coefficients)
            separated += [name for name in found.separated if name not in separated]
            if found.tests is not None:
                self._add("regressiontests", found.tests)
            else:
                self.facts["OneStep"] = {"Loglik": found.loglik, "Shift": found.shift}
        if parts:
            self._add("regression", *parts)
        if separated:
            self.cautions.append(
                f"Separation by {', '.join(separated)}: some class has nobody, or everybody, at "
                "some values, so its log odds are infinite. See the comparison by class instead."
            )
        return separated

    def _compare(self, outcomes: pd.DataFrame, n_draws: int) -> None:
        found = []
        for method in ("bch", "draws"):
            try:
                found.append(self.shown.compare(outcomes, method, n_draws))
            except UnclearClassesError as error:
                self.cautions.append(f"No comparison by {method}: {shared_reason(error)}")
        if found:
            self._add("outcomes", *(each.means for each in found))
            self._add("contrasts", *(each.contrasts for each in found))
            self._add("tests", found[0].tests)

    def record_lacking(self, covariates: pd.DataFrame) -> None:
        """List the people who cannot enter a model with these covariates."""
        lacking = covariates[self.model.labels_ != UNASSIGNED].isna()
        rows = [
            (name, "regression", f"No value of {', '.join(gaps.index[gaps])}.")
            for name, gaps in lacking[lacking.any(axis=1)].iterrows()
        ]
        if rows:
            left = pd.DataFrame(rows, columns=self.tables["exclusions"].columns)
            self.tables["exclusions"] = pd.concat([self.tables["exclusions"], left])

    def relate(
        self, outcomes: pd.DataFrame, covariates: pd.DataFrame, predictors: Floats, n_draws: int
    ) -> None:
        """Regress the shown classes on covariates, and compare outcomes between them.

        ``predictors`` are the values that the classes were made from, for those who have a class.
        """
        labels = self.shown.labels_
        if self.shown.n_classes > 1:
            for name in self._regress(covariates) if covariates.size else ():
                outcomes = outcomes.assign(**{name: covariates[name]})
            if outcomes.size:
                self._compare(outcomes, n_draws)
        if outcomes.size:
            used = labels != UNASSIGNED
            self._add("prediction", prediction_table(outcomes[used], labels[used], predictors))
