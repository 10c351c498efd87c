"""What can be asked of a fitted ``SGIMME`` besides its paths and subgroups."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import UsageError
from bids_sgimme.gimme.analysis import Analysis, Result
from bids_sgimme.gimme.results import dynamics
from bids_sgimme.gimme.results.graphs import group_graph, person_graph
from bids_sgimme.gimme.results.instruments import latent_path_table, loading_table
from bids_sgimme.gimme.results.rtables import r_files
from bids_sgimme.limits import MAX_TIME_POINTS

#: By participant id: a table, or a list of tables for a person with several runs.
PerPerson = dict[str, Any]


def _tables(runs: list[Floats], names: list[str]) -> Any:
    tables = [pd.DataFrame(run, columns=names) for run in runs]
    return tables[0] if len(tables) == 1 else tables


class Fitted:
    """People whose fit did not converge are in none of these results."""

    _analysis: Analysis
    _result: Result

    def _fitted(self) -> Analysis:
        if not hasattr(self, "_analysis"):
            raise UsageError("Call fit first.")
        return self._analysis

    @property
    def covariances_(self) -> pd.DataFrame:
        """The residual covariances of a hybrid or VAR model."""
        return self._analysis.covariances()

    @property
    def responses_(self) -> pd.DataFrame | None:
        """Each person's response to each convolved event."""
        return self._analysis.responses

    @property
    def loadings_(self) -> pd.DataFrame | None:
        """Each person's measurement model."""
        return loading_table(self._analysis) if self._analysis.settings.latent else None

    @property
    def latent_paths_(self) -> pd.DataFrame | None:
        """The paths between factors, by model-implied instrumental variables."""
        return latent_path_table(self._analysis) if self._analysis.settings.latent else None

    @property
    def series_(self) -> PerPerson:
        """The modelled series: with factor scores, and with events convolved."""
        sample = self._analysis.people
        people = zip(sample.ids, sample.runs, strict=True)
        return {name: _tables(runs, sample.variables) for name, runs in people}

    def _each_run(self, task: Callable[[dynamics.Network, Floats], Floats]) -> PerPerson:
        return {
            own.name: _tables([task(own, run) for run in own.runs], own.layout.targets)
            for own in dynamics.networks(self._fitted())
        }

    def predict(self) -> PerPerson:
        """Predict each variable from its sources' observed values, row for row with the input."""
        return self._each_run(dynamics.Network.predictions)

    def residuals(self, standardize: bool = False) -> PerPerson:
        """Return the series less their predictions, if asked over the residuals' deviations."""
        return self._each_run(
            lambda own, run: own.residuals(run) / own.psi.diagonal() ** (0.5 * standardize)
        )

    def whiteness(self, lags: int | None = None) -> pd.DataFrame:
        """Test each person's residuals for autocorrelation, by default up to 10 lags."""
        return dynamics.whiteness_table(self._fitted(), lags)

    def simulate(self, n_timepoints: int | None = None, random_state: Any = 0) -> PerPerson:
        """Draw new series from each person's model, by default as long as their own.

        Exogenous variables keep their values, and repeat in a longer series.
        """
        if n_timepoints is not None and not 1 <= n_timepoints <= MAX_TIME_POINTS:
            raise UsageError(f"n_timepoints must be from 1 to {MAX_TIME_POINTS:,}.")
        return {
            own.name: _tables(
                dynamics.simulated_runs(own, n_timepoints, random_state), own.variables
            )
            for own in dynamics.networks(self._fitted())
        }

    def to_igraph(self, participant_id: str | None = None) -> Any:
        """Return one person's network or, by default, everyone's with counts."""
        pairs, paths, nodes = (
            self._fitted().covariances(),
            self._result.paths,
            self._result.variables,
        )
        if participant_id is None:
            return group_graph(paths, pairs, nodes)
        if str(participant_id) not in self._analysis.sample.ids:
            raise UsageError(f"{participant_id} was not modelled. See participants_ for the ids.")
        own = (table[table["participant_id"] == str(participant_id)] for table in (paths, pairs))
        return person_graph(next(own), next(own), nodes)

    def r_tables(self) -> dict[str, pd.DataFrame]:
        """Return R gimme's output files as tables, by their names."""
        return {name: table for name, table, _ in r_files(self._fitted(), self._result)}
