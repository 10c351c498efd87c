"""The tables of a whole analysis, and the part of it that relates classes to other variables."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.partitions import UNASSIGNED, nullable
from bids_sgimme.mixtures.auxiliary.variables import UnclearClassesError, aligned, coded
from bids_sgimme.mixtures.estimator import Mixture
from bids_sgimme.mixtures.fitting.search import NoFitError
from bids_sgimme.mixtures.selection import Selection

#: Columns that hold whole numbers, or nothing.
_COUNTS = (
    *("n_parameters", "smallest_class", "n_starts", "starts_at_best", "starts_collapsed"),
    *("starts_unconverged", "n_modes", "n"),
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
                raise DataError(f"The {role} {name} has no value for any of the people analysed.")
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
    def of(cls, selection: Selection[Any]) -> Self:
        """Tabulate the chosen model's classes and members, the gaps, and those left out."""
        model = selection.described
        members = model.posteriors_.add_prefix("posterior_").reset_index(drop=True)
        members.insert(0, "class", nullable(model.labels_))
        members.insert(0, "participant_id", model.posteriors_.index.to_list())
        members["bic_class"] = nullable(selection.by_bic.labels_)
        tables = {"classes": model.classes_, "members": members, "exclusions": model.exclusions_}
        if selection.existence and any(selection.existence.gaps.values()):
            tables["gaps"] = selection.existence.table()
        cautions = [f"In the chosen model, {'; '.join(model.cautions_)}."] * bool(model.cautions_)
        return cls(
            model, selection.by_bic, tables, cautions + selection.cautions(), selection.facts()
        )

    def _regress(self, covariates: pd.DataFrame) -> list[str]:
        """Run both regressions, and return the covariates that separate a class."""
        model: Mixture = self.model
        parts, separated = [], []
        for method in ("three_step", "one_step"):
            try:
                found = model.regress(covariates, method)
            except (UnclearClassesError, NoFitError) as error:
                self.cautions.append(f"No {method.replace('_', '-')} regression: {error}")
                continue
            parts.append(found.coefficients)
            separated += [name for name in found.separated if name not in separated]
            if method == "one_step":
                self.facts["OneStep"] = {"Loglik": found.loglik, "Shift": found.shift}
        if parts:
            self.tables["regression"] = pd.concat(parts, ignore_index=True)
        lacking = covariates[model.labels_ != UNASSIGNED].isna()
        rows = [
            (name, "regression", f"No value of {', '.join(gaps.index[gaps])}.")
            for name, gaps in lacking[lacking.any(axis=1)].iterrows()
        ]
        if rows:
            left = pd.DataFrame(rows, columns=self.tables["exclusions"].columns)
            self.tables["exclusions"] = pd.concat([self.tables["exclusions"], left])
        if separated:
            self.cautions.append(
                f"Separation by {', '.join(separated)}: some class has nobody, or everybody, at "
                "some values, so its log odds are infinite. See the comparison by class instead."
            )
        return separated

    def relate(self, outcomes: Any, covariates: Any, n_draws: int) -> None:
        """Regress the classes on covariates, and compare outcomes between them."""
        people = self.model.posteriors_.index
        outcomes, covariates = (
            pd.DataFrame(index=people) if table is None else aligned(table, people)
            for table in (outcomes, covariates)
        )
        if self.model.n_classes == 1:
            if outcomes.size or covariates.size:
                self.cautions.append("With one class, there are no classes to relate to anything.")
            return
        for name in self._regress(covariates) if covariates.size else ():
            outcomes = outcomes.assign(**{name: covariates[name]})
        found = []
        for method in ("bch", "draws") if outcomes.size else ():
            try:
                found.append(self.model.compare(outcomes, method, n_draws))
            except UnclearClassesError as error:
                self.cautions.append(f"No comparison by {method}: {error}")
        if found:
            self.tables["outcomes"] = pd.concat([each.means for each in found], ignore_index=True)
            self.tables["contrasts"] = pd.concat([e.contrasts for e in found], ignore_index=True)
            self.tables["tests"] = found[0].tests
