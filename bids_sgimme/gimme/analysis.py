"""A finished S-GIMME analysis: what the default and the published search have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.partitions import nullable
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.evidence import stability
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.evidence.summary import Stability, summarise
from bids_sgimme.gimme.inputs.rows import centred, usable_rows
from bids_sgimme.gimme.kernel.assess import ADEQUACY, STABILITY, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED, INDIVIDUAL
from bids_sgimme.gimme.results.tables import covariance_table, fit_columns
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.individual import STATUSES
from bids_sgimme.gimme.search.published import Partition
from bids_sgimme.gimme.shared_model import SharedModel


@dataclass(frozen=True, kw_only=True, eq=False)
class Analysis(ABC):
    """Everyone's paths and subgroups. Tables are in the order of ``data.sample``."""

    data: ModelData
    cohort: Cohort  #: everyone's unified SEM
    labels: Ints  #: subgroups from 1
    divided: bool  #: whether the subgroups are used
    partition: Partition
    status: Ints  #: positions in ``STATUSES``
    n_effective: Floats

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

    @abstractmethod
    def _subject(self) -> stability.Subject:
        """Return what resampling needs to repeat the search."""

    @cached_property
    def participants(self) -> pd.DataFrame:
        """One row per person."""
        data, gaps = self.data, self.data.observed.gaps
        columns: dict[str, Any] = {
            "participant_id": data.sample.ids,
            "subgroup": nullable(self.labels),
            "walktrap": nullable(self.partition.labels),
        }
        if data.given_names is not None:
            columns["subgroup_name"] = data.given_names
        columns["status"] = np.array(STATUSES, dtype=object)[self.status]
        columns["n_pairs"] = data.moments.n_pairs
        if any(gaps):
            columns["fiml"] = [own is not None for own in gaps]
        columns["n_effective"] = self.n_effective
        return pd.DataFrame(columns | fit_columns(self.cohort, data.moments))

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
        index = pd.Index(self.data.people.ids, name="participant_id")
        return pd.DataFrame(self.data.strengths, index, self.data.description.columns)

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """The reliability of each connection's strength."""
        return self.data.description.reliability(self.data.people)

    @cached_property
    def shared_model(self) -> SharedModel:
        """What applies to new people."""
        data, p = self.data, len(self.data.layout.targets)
        pooled = data.settings.scope == "pooled"
        labels = np.ones(len(data.people.ids), np.int64) if pooled else self.labels
        level = self.cohort.level[:, :, : 2 * p]
        held = level != ABSENT if len(level) == 1 else (level != ABSENT) & (level != INDIVIDUAL)
        first = [np.argmax(self.labels == k) for k in range(1, max(labels.max(), 1) + 1)]
        return SharedModel.fit(data.description, data.strengths, data.people, labels, held[first])

    def covariances(self) -> pd.DataFrame:
        """Return everyone's residual covariances."""
        return covariance_table(self.cohort, self.data.moments, self.data.sample.ids)

    def without_series(self) -> Self:
        """Return a copy that has all that was learnt from the series, but not the series."""
        learnt = {
            name: getattr(self, name) for name in ("weights", "test", "reliability", "shared_model")
        }
        light = replace(self, data=self.data.without_series())
        vars(light).update(learnt)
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
        subject, found = self._subject(), stability.chosen_paths(self.cohort.level)
        tally = run(subject, found.shape, np.arange(count), self.data.seed, workers)
        halves = stability.compare_halves(subject)
        return summarise(subject, tally, halves, found, self.data.sample.ids)


def undo_denoising(cohort: Cohort, data: ModelData) -> None:
    """Correct the autoregressions, each by as much as it rests on the region's own residual."""
    people = np.flatnonzero([own.expected is not None for own in data.denoising])
    if not len(people) or data.settings.scope == "pooled":
        return
    p, own = len(data.layout.targets), np.arange(len(data.layout.targets))
    for k in cohort.assess(people, WEIGHTS | ADEQUACY | STABILITY):
        estimates = cohort.model.theta[k, own, p + own]
        share = np.minimum(cohort.model.psi[k] / np.maximum(1 - estimates**2, 1e-9), 1)
        estimated = ~np.isin(cohort.level[k, own, p + own], (ABSENT, FIXED))
        change = np.where(estimated, share * data.denoising[k].correction(estimates), 0.0)
        cohort.model.theta[k, own, p + own] += change
        cohort.scores.beta[k, own, p + own] += change
    cohort.freeze(people)


def without_individual_errors(paths: pd.DataFrame) -> pd.DataFrame:
    """Blank the tests of individual paths, since the same data chose them for their size."""
    paths.loc[(paths["level"] == "individual").to_numpy(), ["se", "z", "p"]] = np.nan
    return paths


def group_rows(paths: pd.DataFrame) -> pd.DataFrame:
    """Return the group paths of a table, without its column of levels."""
    return paths[paths["level"] == "group"].drop(columns="level").reset_index(drop=True)
