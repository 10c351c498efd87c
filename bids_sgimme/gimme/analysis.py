"""A finished S-GIMME analysis: what the default and the published search have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Codes, Floats, Ints
from bids_sgimme.core.partitions import nullable
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.description import split_half_reliability
from bids_sgimme.gimme.evidence import stability
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.evidence.summary import Stability, summarise
from bids_sgimme.gimme.inputs.rows import centred, usable_rows
from bids_sgimme.gimme.model.design import with_variables
from bids_sgimme.gimme.model.dimensions import Dimensions
from bids_sgimme.gimme.model.measures import item_measures, network_measures, path_measures
from bids_sgimme.gimme.model.validation import held_out_prediction
from bids_sgimme.gimme.results.dynamics import FittedPerson
from bids_sgimme.gimme.results.tables import covariance_table, no_covariances
from bids_sgimme.gimme.search.published import Partition
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.gimme.subgroups import partition

if TYPE_CHECKING:
    from bids_sgimme.gimme.published import PublishedAnalysis

ID = "participant_id"


@dataclass(frozen=True, kw_only=True, eq=False)
class Analysis(ABC):
    """Everyone's paths and subgroups. Tables are in the order of ``data.sample``."""

    data: ModelData
    level: Codes  #: (N, p, width) at which each person has each path
    labels: Ints  #: subgroups from 1
    divided: bool  #: whether the subgroups are used
    partition: Partition
    search_methods: Sequence[str] = ()  #: the refined search's account of what it did

    @property
    @abstractmethod
    def test(self) -> SubgroupTest:
        """Whether subgroups exist."""

    @property
    @abstractmethod
    def paths(self) -> pd.DataFrame:
        """One row per person and path."""

    @property
    @abstractmethod
    def weights(self) -> pd.DataFrame:
        """Everyone's weight on all group and subgroup paths of a search that saw no labels."""

    @property
    @abstractmethod
    def participants(self) -> pd.DataFrame:
        """One row per person."""

    @property
    @abstractmethod
    def sem(self) -> "PublishedAnalysis":
        """The same paths as each person's unified SEM, fitted by maximum likelihood."""

    @abstractmethod
    def fitted_people(self) -> Iterator[FittedPerson]:
        """Yield the model of each person who has one, with their series."""

    @abstractmethod
    def _original(self) -> stability.Original:
        """Return what resampling needs to repeat the search."""

    def _membership(self, walktrap: Ints) -> dict[str, Any]:
        """Return the first columns of ``participants``."""
        columns = {
            "participant_id": self.data.sample.ids,
            "subgroup": nullable(self.labels),
            "walktrap": nullable(walktrap),
        }
        names = self.data.given_names
        return columns if names is None else columns | {"subgroup_name": names}

    @cached_property
    def similarity(self) -> pd.DataFrame | None:
        """How alike each two people are, if subgroups were looked for."""
        partition, ids = self.partition, self.data.sample.ids
        if partition.compared is None:
            return None
        names = [ids[k] for k in partition.compared]
        table = pd.DataFrame(partition.similarity, index=names, columns=names, copy=False)
        whole = partition.sampled or len(names) == len(ids)
        return table if whole else table.reindex(index=ids, columns=ids)

    @property
    def clustering(self) -> str:
        """Whether everyone was clustered, "exact", or a sample of them, "sampled"."""
        return "sampled" if self.partition.sampled else "exact"

    @property
    def strengths(self) -> pd.DataFrame:
        """Each modelled person's strength on every connection."""
        description, index = self.data.description, pd.Index(self.data.people.ids, name=ID)
        return pd.DataFrame(self.data.estimates.strengths, index, description.columns)

    @cached_property
    def _reliable_differences(self) -> tuple[pd.DataFrame, Dimensions]:
        data, description = self.data, self.data.description
        halves = description.half_strengths(data.people)
        table = description.connections.assign(reliability=split_half_reliability(*halves))
        return table, Dimensions.fit(self.strengths.to_numpy(), halves, data.families, data.seed)

    @property
    def reliability(self) -> pd.DataFrame:
        """The reliability of each connection's strength."""
        return self._reliable_differences[0]

    @property
    def dimensions(self) -> Dimensions:
        """The dimensions along which people differ reliably."""
        return self._reliable_differences[1]

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """How well each person's network, and the group's, predict time points left out."""
        data = self.data
        divided = data.settings.finds_subgroups and data.subgroups[0].supported
        return held_out_prediction(
            data.description.design, data.people, divide=partition if divided else None
        )

    @cached_property
    def measures(self) -> pd.DataFrame:
        """One row per modelled person."""
        data, layout, ids = self.data, self.data.layout, self.data.people.ids
        atlas, parts = data.metadata.atlas, [pd.DataFrame({ID: ids})]
        if data.settings.scope != "pooled":
            parts.append(path_measures(self.paths, ids, layout.targets, layout.lags, atlas))
        parts.append(network_measures(data.networks, atlas))
        if data.description.design.lagged and data.settings.signal != "bold":
            given = data.given_series
            items = [name for name in given.variables if name not in data.settings.inputs]
            people = pd.Index(given.ids).get_indexer(pd.Index(ids)).tolist()
            parts.append(item_measures(with_variables(given.subset(people), items)))
        return pd.concat(parts, axis=1)

    @cached_property
    def shared_model(self) -> SharedModel:
        """What applies to new people, with this analysis's subgroups."""
        data = self.data
        if data.given is None and (data.settings.search == "refined" or not self.divided):
            return data.model
        return SharedModel.fit(data.description, data.estimates, self.labels)

    def covariances(self) -> pd.DataFrame:
        """Return everyone's residual covariances."""
        if not self.data.layout.has_covariances:
            return no_covariances()
        return covariance_table(self.sem.cohort, self.data.moments, self.data.sample.ids)

    def without_series(self) -> Self:
        """Return a copy that has all that was learnt from the series, but not the series."""
        for name in ("weights", "test", "reliability", "held_out", "measures", "shared_model"):
            getattr(self, name)
        data = self.data.without_series()
        light = replace(self, data=data)
        vars(light).update(vars(self), data=data)
        vars(light).pop("sem", None)
        return light

    def _rows(self, k: int) -> Floats:
        """Return a person's centred rows, in time order."""
        sample, layout = self.data.sample, self.data.layout
        partial = self.data.observed.gaps[k] is not None
        blocks = usable_rows(sample.runs[k], sample.variables, layout, partial)
        return np.ascontiguousarray(centred(blocks, len(layout.columns)))

    def default_resamples(self) -> int:
        """Return how often the search is repeated unless the user says."""
        data = self.data
        cost = (10 if any(data.observed.gaps) else 0) + (3 if data.layout.is_general else 0)
        regions = len(data.layout.columns) // 2
        return stability.default_resamples(len(data.sample.ids), regions * max(cost, 1))

    def resample(
        self, count: int, workers: Workers, run: Callable[..., stability.Tally] = stability.resample
    ) -> Stability:
        """Repeat the search ``count`` times on resampled data, and on the halves of the scans."""
        original, found = self._original(), stability.chosen_paths(self.level)
        halves = stability.compare_halves(original)
        tally = run(original, found.shape, np.arange(count), self.data.seed, workers)
        return summarise(original, tally, halves, found, self.data.sample.ids)


def without_individual_errors(paths: pd.DataFrame) -> pd.DataFrame:
    """Blank the tests of individual paths, since the same data chose them for their size."""
    paths.loc[(paths["level"] == "individual").to_numpy(), ["se", "z", "p"]] = np.nan
    return paths


def group_rows(paths: pd.DataFrame) -> pd.DataFrame:
    """Return the group paths of a table, without its column of levels."""
    return paths[paths["level"] == "group"].drop(columns="level").reset_index(drop=True)
