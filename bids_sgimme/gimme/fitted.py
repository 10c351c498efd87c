"""What can be asked of a fitted ``SGIMME`` besides its paths and subgroups."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from bids_sgimme.core.checks import repair_table
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.limits import MAX_TIME_POINTS
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.results import dynamics
from bids_sgimme.gimme.results.instruments import latent_path_table, loading_table
from bids_sgimme.gimme.results.rtables import r_files
from bids_sgimme.gimme.results.tables import group_graph, person_graph
from bids_sgimme.gimme.shared_model import SharedModel

#: By participant id: a table, or a list of tables for a person with several runs.
PerPerson = dict[str, Any]


def _tables(runs: list[Floats], names: list[str]) -> Any:
    tables = [pd.DataFrame(run, columns=names) for run in runs]
    return tables[0] if len(tables) == 1 else tables


class Fitted:
    """People whose fit did not converge are in none of these results."""

    _analysis: Analysis

    def _fitted(self) -> Analysis:
        if not hasattr(self, "_analysis"):
            raise NotFittedError("This SGIMME is not fitted yet. Call fit first.")
        return self._analysis

    def _with_series(self) -> Analysis:
        analysis = self._fitted()
        if not any(analysis.data.people.runs):
            raise UsageError(
                "This needs the series, which a pickled or copied model does not carry. Call fit "
                "again with them."
            )
        return analysis

    @property
    def subgroup_test_(self) -> SubgroupTest:
        """Whether subgroups exist."""
        return self._fitted().test

    @property
    def networks_(self) -> pd.DataFrame:
        """Everyone's estimate and 95% interval on every connection."""
        data = self._fitted().data
        return data.networks.table(data.people.ids)

    @property
    def held_out_(self) -> pd.DataFrame:
        """How well each person's network, and the group's, predict time points left out."""
        return self._fitted().held_out

    @property
    def measures_(self) -> pd.DataFrame:
        """A row per person: counts of paths, strengths, centrality, inertia and so on."""
        return self._fitted().measures

    @property
    def dimensions_(self) -> pd.DataFrame:
        """A row per person: their scores on the dimensions along which people differ reliably."""
        analysis = self._fitted()
        return analysis.dimensions.scores(analysis.strengths).reset_index()

    @property
    def dimension_summary_(self) -> pd.DataFrame:
        """Each dimension's reliability in held-out people, and its share of the variance."""
        return self._fitted().dimensions.summary()

    @property
    def dimension_patterns_(self) -> pd.DataFrame:
        """The change in each connection's strength per standard deviation of each dimension."""
        analysis = self._fitted()
        return analysis.dimensions.pattern_table(analysis.data.description.connections)

    @property
    def weights_(self) -> pd.DataFrame:
        """Everyone's weight on every shared path of a search that saw no given labels."""
        return self._fitted().weights

    @property
    def reliability_(self) -> pd.DataFrame:
        """The connections of ``transform``, in its order, with their split-half reliability."""
        return self._fitted().reliability

    @property
    def shared_model_(self) -> SharedModel:
        """All that ``transform``, ``predict`` and ``score`` need."""
        return self._fitted().shared_model

    @property
    def repairs_(self) -> pd.DataFrame:
        """What was mended in the series, besides their spikes."""
        return repair_table(self._fitted().data.given_series)

    @property
    def covariances_(self) -> pd.DataFrame:
        """The residual covariances of a hybrid or VAR model."""
        return self._fitted().covariances()

    @property
    def responses_(self) -> pd.DataFrame | None:
        """Each person's response to each convolved event."""
        return self._fitted().data.responses

    @property
    def loadings_(self) -> pd.DataFrame | None:
        """Each person's measurement model."""
        return loading_table(self._with_series()) if self._fitted().data.settings.latent else None

    @property
    def latent_paths_(self) -> pd.DataFrame | None:
        """The paths between factors, by model-implied instrumental variables."""
        return (
            latent_path_table(self._with_series().sem)
            if self._fitted().data.settings.latent
            else None
        )

    @property
    def series_(self) -> PerPerson:
        """The modelled series: with factor scores, and with events convolved."""
        sample = self._with_series().data.people
        people = zip(sample.ids, sample.runs, strict=True)
        return {name: _tables(runs, sample.variables) for name, runs in people}

    def _each_run(self, task: Callable[[dynamics.FittedPerson, Floats], Floats]) -> PerPerson:
        return {
            own.name: _tables([task(own, run) for run in own.runs], own.layout.targets)
            for own in self._with_series().fitted_people()
        }

    def fitted_values(self) -> PerPerson:
        """Predict each variable from the observed values of its sources.

        Returns
        -------
        dict
            By id, a table with the rows of the input, or a list of them for several runs.
        """
        return self._each_run(dynamics.FittedPerson.predictions)

    def residuals(self, standardize: bool = False) -> PerPerson:
        """Subtract the fitted values from the series.

        Parameters
        ----------
        standardize : bool
            Divide by the residuals' standard deviations.

        Returns
        -------
        dict
            As ``fitted_values``.
        """
        return self._each_run(
            lambda own, run: (
                own.residuals(run) / (np.sqrt(own.psi.diagonal()) if standardize else 1.0)
            )
        )

    def whiteness(self, lags: int | None = None) -> pd.DataFrame:
        """Test each person's residuals for autocorrelation.

        Parameters
        ----------
        lags : int, optional
            The longest lag that is tested; by default up to 10.

        Returns
        -------
        DataFrame
            Per person and region, the Ljung–Box and Box–Pierce statistics with their p values.
        """
        analysis = self._with_series()
        return dynamics.whiteness_table(analysis.fitted_people(), analysis.data.layout, lags)

    def simulate(self, n_timepoints: int | None = None, random_state: Any = 0) -> PerPerson:
        """Draw new series from each person's model.

        Parameters
        ----------
        n_timepoints : int, optional
            By default as many as the person's own. Exogenous variables keep their values, and
            repeat in a longer series.
        random_state : int or Generator
            Seed of the draws.

        Returns
        -------
        dict
            By id, a table, or a list of them for several runs.
        """
        if n_timepoints is not None and not 1 <= n_timepoints <= MAX_TIME_POINTS:
            raise UsageError(f"n_timepoints must be from 1 to {MAX_TIME_POINTS:,}.")
        return {
            own.name: _tables(
                dynamics.simulated_runs(own, n_timepoints, random_state), own.variables
            )
            for own in self._with_series().fitted_people()
        }

    def to_igraph(self, participant_id: str | None = None) -> Any:
        """Return a network as a graph.

        Parameters
        ----------
        participant_id : str, optional
            Whose network. By default everyone's paths, with the ``count`` of people.

        Returns
        -------
        igraph.Graph
            Directed, with the columns of ``paths_`` as attributes of its edges.
        """
        pairs = self._fitted().covariances()
        paths, nodes = self._analysis.paths, self._analysis.data.layout.nodes
        if participant_id is None:
            return group_graph(paths, pairs, nodes)
        if str(participant_id) not in self._analysis.data.sample.ids:
            raise UsageError(f"{participant_id} was not modelled. See participants_ for the ids.")
        own = (table[table["participant_id"] == str(participant_id)] for table in (paths, pairs))
        return person_graph(next(own), next(own), nodes)

    def r_tables(self) -> dict[str, pd.DataFrame]:
        """Lay the results out as R gimme does.

        Returns
        -------
        dict
            Its output files as tables, by their names.
        """
        return {name: table for name, table, _ in r_files(self._with_series().sem)}
